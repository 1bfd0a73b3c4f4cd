//! Inlining: which functions, and how.

use perilune_vm::compiled::Place;
use perilune_vm::heap::Gc;
use perilune_vm::object::Proto;
use perilune_vm::runtime::MAX_FRAME_BYTES;

use super::Builder;
use super::calls::CallSite;
use super::flow::Unit;
use super::results::Outcome;
use super::state::{NIL, constant};
use crate::layout;

/// A function of this many instructions takes no more code than a call of it.
const TINY: usize = 12;
/// The largest function, in instructions, that is inlined where it is called often; and in a loop.
const MAX_SIZE: usize = 70;
const MAX_SIZE_IN_LOOP: usize = 160;
/// The largest function that is inlined in itself.
const MAX_RECURSIVE_SIZE: usize = 40;
/// Past this many nodes, only tiny functions are inlined.
const BUDGET: usize = 2500;
const MAX_DEPTH: usize = 10;
/// Inlined frames take at most half of the largest frame, which leaves the rest to spills and arguments.
const MAX_OFFSET: u32 = (MAX_FRAME_BYTES / layout::SLOT as usize / 2) as u32;

impl Builder<'_> {
    /// Whether a function is worth inlining at a site that reaches so many `targets`.
    pub(super) fn is_inlinable(&self, proto: Gc<Proto>, is_hot: bool, targets: usize) -> bool {
        let size = proto.ops().len();
        let copies = self.units.iter().filter(|unit| unit.proto == proto).count();
        let limit = match copies {
            _ if self.size() > BUDGET * 2 || self.units.len() >= MAX_DEPTH || self.request.is_unprofiled => 0,
            0 if !is_hot || self.size() > BUDGET => TINY,
            0 if self.units.iter().any(|unit| unit.loop_depth > 0) => MAX_SIZE_IN_LOOP / targets.isqrt(),
            0 => MAX_SIZE / targets.isqrt(),
            1 if is_hot && self.size() < BUDGET / 4 => MAX_RECURSIVE_SIZE,
            _ => 0,
        };
        (1..=limit).contains(&size) && !proto.has_closed.get()
    }

    pub(super) fn may_inline(&self, proto: Gc<Proto>, site: &CallSite) -> bool {
        // The varargs of a frame that is taken over would stay under the new function.
        let has_place = site.caller.is_some() || !self.request.proto.prototype.is_vararg;
        has_place
            && site.offset + u32::from(proto.prototype.frame_size) < MAX_OFFSET
            && self.is_inlinable(proto, site.is_hot, 1)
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
            ..Unit::root(proto, function)
        });
        self.goto(0);
        self.walk_unit();
        let mut outcomes = self.units.pop().map(|unit| unit.returns).unwrap_or_default();
        outcomes.iter_mut().for_each(|outcome| outcome.state.registers.clone_from(&registers));
        outcomes
    }
}
