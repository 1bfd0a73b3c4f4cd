//! Frame states: what the interpreter would hold, in terms of the graph's variables.

use std::rc::Rc;

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::{Body, FrameState, InlinedFrame, Place};

use super::{Builder, Effort};
use crate::effects::Regions;
use crate::ir::{Cond, IntOp, Op, Reason, Rep, Safepoint, Snapshot, SnapshotId, Var, Width, at};
use crate::layout;

impl Builder<'_> {
    /// The innermost function as a frame: about to run its instruction, or waiting in it.
    pub(super) fn frame(&self, is_waiting: bool) -> Rc<InlinedFrame> {
        let unit = self.unit();
        let mut registers = Vec::with_capacity(unit.proto.prototype.live_in(unit.pc).len());
        registers.extend(unit.proto.live_registers(unit.pc, is_waiting).map(|register| (register, self.get(register))));
        if let Some(open) = self.state.open.filter(|_| !is_waiting) {
            debug_assert!(open.rest.is_none() || self.state.is_dead, "no exit comes before open values are used");
            let start = unit.proto.prototype.code[unit.pc - 1].a;
            registers.extend((start..open.end).map(|register| (register, self.get(register))));
        }
        let body = Body::Script { proto: unit.proto, pc: unit.pc as u32, registers, varargs: unit.varargs.clone() };
        Rc::new(InlinedFrame {
            caller: unit.caller.clone(),
            function: unit.function,
            offset: unit.offset,
            is_tail: unit.is_tail,
            body,
        })
    }

    /// The slots that the innermost function reaches, from the start of the compiled frame.
    pub(super) fn extent(&self) -> u32 {
        let size = self.unit().proto.prototype.frame_size.max(self.state.open.map_or(0, |open| open.end));
        self.unit().base + u32::from(size)
    }

    /// The slots below a callee of the innermost function.
    pub(super) fn extent_when_waiting(&self) -> u32 {
        let instruction = self.instruction();
        match instruction.opcode {
            Opcode::Call | Opcode::TailCall => self.unit().base + u32::from(instruction.a),
            Opcode::ForIn => self.unit().base + u32::from(instruction.a) + 4,
            _ => self.extent(),
        }
    }

    pub(super) fn snapshot_of(
        &mut self,
        innermost: Rc<InlinedFrame>,
        extent: u32,
        open_end: Option<u16>,
    ) -> SnapshotId {
        let roots = innermost.outwards().flat_map(InlinedFrame::places).copied();
        let numbers = self.state.objects.reachable(roots);
        let objects =
            numbers.into_iter().filter_map(|number| Some((number, self.state.objects.get(number)?.clone()))).collect();
        let state = FrameState { innermost, objects, open_end };
        let mut variables = Vec::with_capacity(extent as usize * 2);
        state.places().for_each(|&place| match place {
            Place::Tagged(_, bits) => variables.push(bits),
            Place::Dynamic(tag, bits) => variables.extend([tag, bits]),
            // The code is invalid once this has died, so that no exit can bring it back.
            Place::Constant(value) if value.is_collectable() => drop(self.payload(place)),
            _ => {}
        });
        variables.sort_unstable();
        variables.dedup();
        self.graph.snapshots.push(Snapshot { state: Rc::new(state), variables, needed: 0..0, extent });
        SnapshotId(self.graph.snapshots.len() as u32 - 1)
    }

    pub(super) fn set_safepoint(&mut self, node: Var, snapshot: SnapshotId, reason: Reason) {
        self.graph[node].safepoint = Some(Safepoint { snapshot, reason });
    }

    /// Makes a node deoptimise to the start of the current instruction when it exits.
    pub(super) fn exits_here(&mut self, node: Var, reason: Reason) {
        if !self.state.is_dead {
            let snapshot = self.current_snapshot();
            self.set_safepoint(node, snapshot, reason);
        }
    }

    /// The frame state at the start of the current instruction.
    pub(super) fn current_snapshot(&mut self) -> SnapshotId {
        let snapshot = self.current.unwrap_or_else(|| {
            let (frame, extent) = (self.frame(false), self.extent());
            self.snapshot_of(frame, extent, self.state.open.map(|open| open.end))
        });
        *self.current.insert(snapshot)
    }

    /// Polls before the current instruction.
    pub(super) fn poll(&mut self) {
        let poll = self.add(Op::Poll, &[], Rep::Nothing);
        self.exits_here(poll, Reason::Poll);
        self.state.long_operations = 0;
        self.check_count();
        if self.request.effort != Effort::Thorough {
            let reason = if self.request.effort == Effort::Quick { Reason::VeryHot } else { Reason::Unprofiled };
            let heat = at(Regions::RUNTIME, self.graph.word(self.request.proto.address() as i64), layout::PROTO_HEAT);
            let old = self.load(Width::I32, heat);
            self.guard_with(!Cond::Less, old, 1, reason);
            let new = self.ir().int_with(IntOp::Add, old, -1);
            self.store(Width::U32, heat, new);
        }
    }
}
