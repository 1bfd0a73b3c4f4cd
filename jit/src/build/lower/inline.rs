//! Inlining: which functions, and how.

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::Place;
use perilune_vm::heap::Gc;
use perilune_vm::object::Proto;
use perilune_vm::runtime::MAX_FRAME_BYTES;

use super::calls::CallSite;
use crate::build::flow::Unit;
use crate::build::state::{NIL, Outcome, constant};
use crate::build::{Builder, Effort};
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

/// How often the current instruction calls, for each run of the root.
fn call_frequency(builder: &Builder) -> f32 {
    let unit = builder.unit();
    let is_in_loop = unit.loops.iter().any(|around| (around.first..=around.last).contains(&unit.pc));
    let count =
        matches!(builder.instruction().opcode, Opcode::Call | Opcode::TailCall).then(|| builder.op().call().count());
    let share = match count {
        Some(count) if count < u16::MAX => f32::from(count) / f32::from(unit.proto.calls.get().max(1)),
        _ if is_in_loop => 8.0,
        _ => 1.0,
    };
    unit.frequency * share
}

/// Whether a function is worth inlining at the current instruction, which reaches so many `targets`.
pub(super) fn is_inlinable(builder: &Builder, proto: Gc<Proto>, targets: usize) -> bool {
    let (size, frequency) = (proto.ops().len(), call_frequency(builder) / targets as f32);
    let copies = builder.units.iter().filter(|unit| unit.proto == proto).count();
    let is_thorough = builder.request.effort == Effort::Thorough;
    let limit = match copies {
        _ if builder.size() > BUDGET * 2
            || builder.units.len() >= builder.request.stack.of(MAX_DEPTH)
            || builder.request.effort == Effort::Unprofiled =>
        {
            0
        }
        0 if !is_thorough || builder.size() > BUDGET => TINY,
        0 => TINY.max((USUAL_SIZE * frequency.sqrt()).min(MAX_SIZE) as usize),
        1 if is_thorough && frequency > 0.2 && builder.size() < BUDGET / 4 => MAX_RECURSIVE_SIZE,
        _ => 0,
    };
    (1..=limit).contains(&size) && !proto.has_closed.get() && !proto.is_superseded.get() && !proto.is_trapped()
}

pub(super) fn may_inline(builder: &Builder, proto: Gc<Proto>, site: &CallSite) -> bool {
    // The varargs of a frame that is taken over would stay under the new function.
    let has_place = site.caller.is_some() || !builder.request.proto.prototype.is_vararg;
    has_place && site.offset + u32::from(proto.prototype.frame_size) < MAX_OFFSET && is_inlinable(builder, proto, 1)
}

/// Ends the current path by walking a function, and gives the ways in which that returns.
pub(super) fn walk(
    builder: &mut Builder,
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
    let registers = builder.saved_registers();
    builder.state.registers = arguments;
    builder.state.open = None;
    builder.bits(constant(proto));
    builder.inlined_calls += 1;
    builder.units.push(Unit {
        caller: site.caller.clone(),
        offset: site.offset,
        base: site.offset + moved,
        is_tail: site.is_tail,
        varargs: proto.prototype.is_vararg.then_some(extra),
        path: builder.site(),
        frequency: call_frequency(builder),
        ..Unit::root(proto, function)
    });
    builder.graph.inlined_slots = builder.graph.inlined_slots.max(builder.extent());
    builder.goto(0);
    builder.walk_unit();
    let mut outcomes = builder.units.pop().map(|unit| unit.returns).unwrap_or_default();
    builder.note_origin(None);
    outcomes.iter_mut().for_each(|outcome| outcome.state.registers.clone_from(&registers));
    outcomes
}
