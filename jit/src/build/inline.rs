//! Inlining: which functions, and how.

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::Place;
use perilune_vm::heap::Gc;
use perilune_vm::object::Proto;
use perilune_vm::runtime::MAX_FRAME_BYTES;

use super::calls::CallSite;
use super::flow::Unit;
use super::results::Outcome;
use super::state::{NIL, constant};
use super::{Builder, Effort};
use crate::layout;

/// A function of this many instructions takes no more code than a call of it.
const TINY: usize = 12;
/// The largest function, in instructions, that is inlined where it is called once for each run of the root; and at most.
const USUAL_SIZE: f32 = 80.0;
const MAX_SIZE: f32 = 200.0;
/// The largest function that is inlined in itself.
const MAX_RECURSIVE_SIZE: usize = 40;
/// Past this many nodes, only tiny functions are inlined.
const BUDGET: usize = 2000;
const MAX_DEPTH: usize = 10;
/// Inlined frames take at most half of the largest frame, which leaves the rest to spills and arguments.
const MAX_OFFSET: u32 = (MAX_FRAME_BYTES / layout::SLOT as usize / 2) as u32;

impl Builder<'_> {
    /// How often the current instruction calls, for each run of the root.
    fn frequency(&self) -> f32 {
        let (unit, count) = (self.unit(), self.op().aux.get());
        let is_in_loop = unit.loops.iter().any(|around| (around.first..=around.last).contains(&unit.pc));
        let share = match self.instruction().opcode {
            Opcode::Call | Opcode::TailCall if count < u16::MAX => {
                f32::from(count) / f32::from(unit.proto.calls.get().max(1))
            }
            _ if is_in_loop => 8.0,
            _ => 1.0,
        };
        unit.frequency * share
    }

    /// Whether a function is worth inlining at the current instruction, which reaches so many `targets`.
    pub(super) fn is_inlinable(&self, proto: Gc<Proto>, targets: usize) -> bool {
        let (size, frequency) = (proto.ops().len(), self.frequency() / targets as f32);
        let copies = self.units.iter().filter(|unit| unit.proto == proto).count();
        let is_thorough = self.request.effort == Effort::Thorough;
        let limit = match copies {
            _ if self.size() > BUDGET * 2
                || self.units.len() >= self.request.stack.of(MAX_DEPTH)
                || self.request.effort == Effort::Unprofiled =>
            {
                0
            }
            0 if !is_thorough || self.size() > BUDGET => TINY,
            0 => TINY.max((USUAL_SIZE * frequency.sqrt()).min(MAX_SIZE) as usize),
            1 if is_thorough && frequency > 0.2 && self.size() < BUDGET / 4 => MAX_RECURSIVE_SIZE,
            _ => 0,
        };
        (1..=limit).contains(&size) && !proto.has_closed.get() && !proto.is_superseded.get()
    }

    pub(super) fn may_inline(&self, proto: Gc<Proto>, site: &CallSite) -> bool {
        // The varargs of a frame that is taken over would stay under the new function.
        let has_place = site.caller.is_some() || !self.request.proto.prototype.is_vararg;
        has_place && site.offset + u32::from(proto.prototype.frame_size) < MAX_OFFSET && self.is_inlinable(proto, 1)
    }

    /// Ends the current path by walking a function, and gives the ways in which that returns.
    pub(super) fn inline(
        &mut self,
        proto: Gc<Proto>,
        function: Place,
        mut arguments: Vec<Place>,
        site: &CallSite,
    ) -> Vec<Outcome> {
        let parameters = usize::from(proto.parameters);
        arguments.resize(arguments.len().max(parameters), NIL);
        let moved = if proto.prototype.is_vararg { arguments.len() as u32 + 3 } else { 0 };
        let extra = arguments.split_off(parameters);
        arguments.resize(proto.prototype.frame_size.into(), NIL);
        let registers = self.saved_registers();
        self.state.registers = arguments;
        self.state.open = None;
        self.bits(constant(proto));
        self.built.inlined_calls += 1;
        self.units.push(Unit {
            caller: site.caller.clone(),
            offset: site.offset,
            base: site.offset + moved,
            is_tail: site.is_tail,
            varargs: proto.prototype.is_vararg.then_some(extra),
            path: self.site(),
            frequency: self.frequency(),
            ..Unit::root(proto, function)
        });
        self.graph.inlined_slots = self.graph.inlined_slots.max(self.extent());
        self.goto(0);
        self.walk_unit();
        let mut outcomes = self.units.pop().map(|unit| unit.returns).unwrap_or_default();
        outcomes.iter_mut().for_each(|outcome| outcome.state.registers.clone_from(&registers));
        outcomes
    }
}
