//! Frame states: what the interpreter would hold, in terms of the graph's variables.

use std::rc::Rc;

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::{Body, FrameState, InlinedFrame, Place, VirtualObject};

use super::state::State;
use super::{Builder, Effort};
use crate::ir::{Cond, IntOp, Op, Reason, Rep, Snapshot, Stop, StopId, Var, Width};
use crate::layout;

impl Builder<'_> {
    /// The innermost function as a frame: about to run its instruction, or waiting in it.
    pub(super) fn frame(&self, is_waiting: bool) -> Rc<InlinedFrame> {
        let unit = self.unit();
        let mut registers: Vec<_> =
            unit.proto.live_registers(unit.pc, is_waiting).map(|register| (register, self.get(register))).collect();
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

    /// The numbers of the objects that `roots` lead to, sorted.
    pub(super) fn reachable(state: &State, roots: impl Iterator<Item = Place>) -> Vec<u32> {
        let mut found = Vec::new();
        if state.objects.is_empty() {
            return found;
        }
        let mut waiting: Vec<Place> = roots.filter(|place| matches!(place, Place::Object(_))).collect();
        while let Some(place) = waiting.pop() {
            if let Place::Object(number) = place
                && let Err(index) = found.binary_search(&number)
            {
                found.insert(index, number);
                waiting.extend(state.object(number).into_iter().flat_map(VirtualObject::places));
            }
        }
        found
    }

    pub(super) fn snapshot_of(
        &mut self,
        innermost: Rc<InlinedFrame>,
        extent: u32,
        open_end: Option<u16>,
    ) -> Rc<Snapshot> {
        let roots = innermost.outwards().flat_map(InlinedFrame::places).copied();
        let numbers = Self::reachable(&self.state, roots);
        let objects =
            numbers.into_iter().filter_map(|number| Some((number, self.state.object(number)?.clone()))).collect();
        let state = FrameState { innermost, objects, open_end };
        let mut variables = Vec::new();
        for &place in state.places() {
            match place {
                Place::Tagged(_, bits) => variables.push(bits),
                Place::Dynamic(tag, bits) => variables.extend([tag, bits]),
                // The code is invalid once this has died, so that no exit can bring it back.
                Place::Constant(value) if value.is_collectable() => drop(self.payload(place)),
                _ => {}
            }
        }
        variables.sort_unstable();
        variables.dedup();
        Rc::new(Snapshot { state: Rc::new(state), variables, extent })
    }

    pub(super) fn stop_at(&mut self, node: Var, snapshot: Rc<Snapshot>, reason: Reason) {
        self.graph[node].stop = Some(StopId(self.graph.stops.len() as u32));
        self.graph.stops.push(Stop { snapshot, reason });
    }

    /// Makes a node go back to the start of the current instruction when it stops.
    pub(super) fn stop_here(&mut self, node: Var, reason: Reason) {
        if self.state.is_dead {
            return;
        }
        let snapshot = self.current.clone().unwrap_or_else(|| {
            let (frame, extent) = (self.frame(false), self.extent());
            self.snapshot_of(frame, extent, self.state.open.map(|open| open.end))
        });
        self.current = Some(snapshot.clone());
        self.stop_at(node, snapshot, reason);
    }

    /// Polls before the current instruction.
    pub(super) fn poll(&mut self) {
        let poll = self.add(Op::Poll, &[], Rep::Nothing);
        self.stop_here(poll, Reason::Poll);
        self.forget(super::facts::Alias::Young);
        if self.request.effort != Effort::Thorough {
            let reason = if self.request.effort == Effort::Quick { Reason::VeryHot } else { Reason::Unprofiled };
            let heat = super::emit::at(self.word(self.request.proto.address() as i64), layout::PROTO_HEAT);
            let old = self.load(Width::I32, heat);
            self.guard_with(!Cond::Less, old, 1, reason);
            let new = self.int_with(IntOp::Add, old, -1);
            self.store(Width::U32, heat, new);
        }
    }
}
