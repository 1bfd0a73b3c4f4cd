//! Lists of values: arguments, results and varargs.

use perilune_vm::bytecode::{OPEN, Opcode};
use perilune_vm::compiled::Place;
use perilune_vm::object::Seen;

use super::{calls, variables};
use crate::build::facts::Scope;
use crate::build::state::{NIL, Open, Outcome, State, Values};
use crate::build::types::ANY;
use crate::build::{Builder, Effort};
use crate::effects::Regions;
use crate::helpers::{Helper, NIL_SLOT};
use crate::ir::{Base, Cond, IntOp, Op, Reason, Rep, Var, Width, at, fixed};
use crate::layout;

/// The most open values that are given registers on the strength of feedback.
const MAX_EXPECTED: usize = 8;
/// The most numbers of values that each get a path, while the graph has fewer nodes than the second.
const MAX_COUNTS: usize = 3;
const MAX_SPLIT_SIZE: usize = 2000;
/// Where the varargs end, from their frame.
const VARARGS_END: i32 = layout::VARARG_COUNT - layout::SLOT_BITS;

/// The values that the current instruction takes from `start` on.
pub(super) fn operands(builder: &Builder, start: u16, count: u16) -> Values {
    let open =
        builder.state.open.filter(|_| count == OPEN).unwrap_or(Open { end: start.saturating_add(count), rest: None });
    Values { fixed: (start..open.end).map(|register| builder.get(register)).collect(), rest: open.rest }
}

/// Ends the current path as an outcome.
pub(super) fn outcome(builder: &mut Builder, values: Values) -> Option<Outcome> {
    let state = builder.suspend();
    (!state.is_dead).then_some(Outcome { state, values })
}

pub(super) fn result_count(builder: &mut Builder) -> Var {
    let count = builder.in_context(layout::RESULT_COUNT);
    builder.load(Width::U32, count)
}

fn results_address(builder: &mut Builder) -> Var {
    let results = builder.in_context(layout::RESULTS);
    builder.load(Width::Word, results)
}

/// The open result at `index`, which is not the first.
pub(super) fn later_result(builder: &mut Builder, index: Var, count: Option<Var>) -> Place {
    let results = results_address(builder);
    result_among(builder, results, index, count)
}

/// It is nil if there is a `count` and the index is not below that.
fn result_among(builder: &mut Builder, results: Var, index: Var, count: Option<Var>) -> Place {
    let offset = builder.ir().int_with(IntOp::Mul, index, layout::SLOT.into());
    let (mut base, offset) = match builder.graph.constant(offset).and_then(|offset| i32::try_from(offset).ok()) {
        Some(offset) => (results, offset),
        None => (builder.ir().int(IntOp::Add, results, offset), 0),
    };
    if let Some(count) = count {
        let nil = builder.graph.word(NIL_SLOT.as_ptr() as i64 - i64::from(offset));
        base = builder.ir().select(Cond::Below, [index, count], base, nil);
    }
    builder.load_value(at(Regions::RUNTIME, base, offset), Seen::default())
}

/// The first `wanted` open results, of which there are `count`, or else enough.
fn first_results(builder: &mut Builder, first: Place, wanted: usize, count: Option<Var>) -> Vec<Place> {
    let (mut values, results) = (vec![first; wanted.min(1)], results_address(builder));
    for index in 1..wanted {
        let index = builder.graph.word(index as i64);
        values.push(result_among(builder, results, index, count));
    }
    values
}

/// Exactly `wanted` values.
pub(super) fn take(builder: &mut Builder, values: Values, wanted: usize) -> Vec<Place> {
    let Values { mut fixed, rest } = values;
    if let Some(first) = rest.filter(|_| fixed.len() < wanted) {
        let count = result_count(builder);
        fixed.extend(first_results(builder, first, wanted - fixed.len(), Some(count)));
    }
    fixed.resize(wanted, NIL);
    fixed
}

/// Ends one outcome of the current call, tail call or `...`, with its results.
pub(super) fn land(builder: &mut Builder, mut values: Values) {
    let instruction = builder.instruction();
    let wanted = if instruction.opcode == Opcode::TailCall { OPEN } else { instruction.c };
    builder.state.open = None;
    if wanted != OPEN {
        values = Values::of(&take(builder, values, wanted.into()));
    } else if let (Some(first), true) = (values.rest, values.fixed.is_empty() && instruction.opcode == Opcode::Call)
        && let Some(counts) = expected_counts(builder)
    {
        let count = result_count(builder);
        for expected in counts {
            let other = builder.branch_with(Cond::Equal, count, expected as i64);
            let values = first_results(builder, first, expected, None);
            give(builder, &values);
            builder.resume(other);
        }
        return hand_results_over(builder, first);
    }
    (instruction.a..).zip(&values.fixed).for_each(|(register, &value)| builder.set(register, value));
    builder.state.open =
        (wanted == OPEN).then_some(Open { end: instruction.a + values.fixed.len() as u16, rest: values.rest });
    builder.next();
}

/// Ends one outcome of the current call.
pub(super) fn give(builder: &mut Builder, results: &[Place]) {
    land(builder, Values::of(results));
}

/// The numbers of results that the current instruction has given, if they are few and small.
fn expected_counts(builder: &Builder) -> Option<Vec<usize>> {
    let counts: Vec<usize> = builder.op().result_counts().collect();
    let most =
        if builder.request.effort == Effort::Thorough && builder.size() < MAX_SPLIT_SIZE { MAX_COUNTS } else { 1 };
    (*counts.first()? <= MAX_EXPECTED && counts.len() <= most && builder.may_speculate(Reason::ResultCount))
        .then_some(counts)
}

/// Leaves the code, and hands the open results of the current call to the interpreter.
fn hand_results_over(builder: &mut Builder, first: Place) {
    if !builder.state.is_dead {
        let payload = builder.in_context(layout::PAYLOAD);
        builder.store_value(Scope::Any, payload, first, ANY);
        let snapshot = builder.snapshot_of(builder.frame(true), builder.extent(), None);
        builder.mark_cold();
        let exit = builder.terminate(Op::Exit, &[]);
        builder.set_safepoint(exit, snapshot, Reason::ResultCount);
    }
}

/// Stores values in the frame above `extent` slots, and gives its address and their count.
pub(super) fn store_outgoing(builder: &mut Builder, extent: u32, values: Values) -> (Var, Var) {
    let frame = builder.graph.base(Base::Outgoing(extent));
    let mut count = builder.graph.word(values.fixed.len() as i64);
    builder.graph.outgoing_slots = builder.graph.outgoing_slots.max(values.fixed.len() as u32);
    if let Some(first) = values.rest {
        // These go first, since they may lie where the others go.
        let [tag, bits] = builder.words(first);
        let more = builder.runtime(Helper::Gather, &[frame, count, tag, bits]);
        count = builder.ir().int(IntOp::Add, more, count);
    }
    for (offset, &value) in (0..).step_by(layout::SLOT as usize).zip(&values.fixed) {
        builder.store_value(Scope::Any, at(Regions::RUNTIME, frame, offset), value, ANY);
    }
    (frame, count)
}

pub(super) fn return_instruction(builder: &mut Builder) {
    let instruction = builder.instruction();
    let mut values = operands(builder, instruction.a, instruction.b);
    let (closing, position) =
        if instruction.c != 0 { variables::branch_on_closing(builder, 0) } else { (State::default(), NIL) };
    return_values(builder, values.clone());
    builder.resume(closing);
    values.fixed.insert(0, position);
    let first = calls::perform(builder, values);
    return_values(builder, Values::open(first));
}

/// Ends the current path by returning from the innermost function.
pub(super) fn return_values(builder: &mut Builder, values: Values) {
    builder.state.open = None;
    if builder.units.len() > 1 {
        let outcome = outcome(builder, values);
        return builder.unit_mut().returns.extend(outcome);
    }
    let first = values.fixed.first().copied().or(values.rest).unwrap_or(NIL);
    let (results, result_count) = (builder.in_context(layout::RESULTS), builder.in_context(layout::RESULT_COUNT));
    match (values.fixed.len(), values.rest) {
        (0, Some(_)) => {}
        (count @ ..=1, None) => builder.store_constant(Width::U32, result_count, count as i64),
        _ => {
            let (frame, count) = store_outgoing(builder, 0, values);
            builder.store(Width::Word, results, frame);
            builder.store(Width::U32, result_count, count);
        }
    }
    let words = builder.words(first);
    builder.charge_virtual_allocations();
    builder.terminate(Op::Return, &words);
}

/// How many varargs the outermost function has.
pub(super) fn vararg_count(builder: &mut Builder) -> Var {
    let frame = builder.graph.base(Base::Frame);
    builder.ir().load_fixed(Width::Word, fixed(frame, layout::VARARG_COUNT))
}

/// The address of the first of those. The stack may move, so no address in it is ever reused.
pub(super) fn first_vararg(builder: &mut Builder, count: Var) -> Var {
    let (frame, size) =
        (builder.graph.base(Base::Frame), builder.ir().int_with(IntOp::Mul, count, layout::SLOT.into()));
    let below = builder.add(Op::Int(IntOp::Sub), &[frame, size], Rep::Word);
    builder.ir().int_with(IntOp::Add, below, VARARGS_END.into())
}

pub(super) fn vararg_instruction(builder: &mut Builder) {
    if let Some(varargs) = builder.unit().varargs.clone() {
        return land(builder, Values::of(&varargs));
    }
    let (frame, count) = (builder.graph.base(Base::Frame), vararg_count(builder));
    if let Some(counts) = expected_counts(builder).filter(|_| builder.may_speculate(Reason::VarargCount)) {
        for &expected in &counts {
            let operands = [count, builder.graph.word(expected as i64)];
            let other = builder.check(Some(&expected) != counts.last(), Cond::Equal, operands, Reason::VarargCount);
            let slots =
                (-(expected as i32)..0).map(|index| at(Regions::RUNTIME, frame, VARARGS_END + index * layout::SLOT));
            let values: Vec<Place> = slots.map(|slot| builder.load_value(slot, Seen::default())).collect();
            give(builder, &values);
            builder.resume(other);
        }
        return;
    }
    let (start, zero, nil) =
        (first_vararg(builder, count), builder.graph.word(0), builder.graph.word(NIL_SLOT.as_ptr() as i64));
    let (results, result_count) = (builder.in_context(layout::RESULTS), builder.in_context(layout::RESULT_COUNT));
    builder.store(Width::Word, results, start);
    builder.store(Width::U32, result_count, count);
    let slot = builder.ir().select(Cond::Equal, [count, zero], nil, start);
    let first = builder.load_value(at(Regions::RUNTIME, slot, 0), Seen::default());
    land(builder, Values::open(first));
}
