//! The instructions of numeric `for` loops.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Seen, Tag};

use super::{arithmetic, calls, generic_for, results};
use crate::build::Builder;
use crate::build::state::Values;
use crate::build::types::NOT_NIL;
use crate::helpers::Helper;
use crate::ir::{Cond, FloatOp, IntOp, Op, Reason, Rounding, Var};

pub(super) fn start(builder: &mut Builder) {
    let (feedback, a) = (builder.op().operator(), builder.instruction().a);
    let [start, limit, step] = [a, a + 1, a + 2].map(|register| builder.get(register));
    let is_typed = [start, limit, step].iter().all(|&place| builder.tags(place).is_within(Seen::NUMBER));
    let is_blind = builder.lacks_feedback(is_typed || feedback.has_run());
    let likely = [(start, feedback.left_tags()), (limit, feedback.right_tags()), (step, feedback.left_tags())]
        .map(|(place, seen)| (place, builder.likely_tags(place, seen)));
    let (is_integral, is_real) = (
        [0, 2].iter().all(|&index| likely[index].1 == Seen::of(Tag::Integer)),
        [0, 2].iter().any(|&index| likely[index].1 == Seen::of(Tag::Float)),
    );
    let prepared =
        if !is_blind && (is_integral || is_real) && likely.iter().all(|entry| entry.1.is_within(Seen::NUMBER)) {
            let numbers = likely.map(|(place, tags)| builder.expect_tags(place, tags, Reason::Type));
            if is_integral { start_integer_loop(builder, numbers) } else { start_float_loop(builder, numbers) }
        } else {
            let first = calls::perform(builder, Values::of(&[start, limit, step]));
            let skipped = builder.branch_on_tags(first, NOT_NIL);
            generic_for::leave_loop(builder, skipped);
            let values = results::take(builder, Values::open(first), 3);
            [values[0], values[1], values[2]]
        };
    (a..).zip(prepared).for_each(|(register, value)| builder.set(register, value));
    builder.set(a + 3, prepared[0]);
    builder.next();
}

fn start_integer_loop(builder: &mut Builder, [start, limit, step]: [Place; 3]) -> [Place; 3] {
    let (first, stride) = (builder.bits(start), builder.bits(step));
    let known = builder.graph.constant(stride).filter(|stride| stride.unsigned_abs().is_power_of_two());
    let last = if let Some(stride) = known
        && let Some(limit) = integer_limit(builder, limit, stride > 0)
    {
        let [low, high] = if stride > 0 { [first, limit] } else { [limit, first] };
        let skipped = builder.branch(Cond::LessEqual, low, high);
        generic_for::leave_loop(builder, skipped);
        let distance = builder.ir().int(IntOp::Sub, high, low);
        let excess = builder.ir().int_with(IntOp::And, distance, (stride.unsigned_abs() - 1) as i64);
        let last = builder.ir().int(if stride > 0 { IntOp::Sub } else { IntOp::Add }, limit, excess);
        builder.resolve(Place::Tagged(Tag::Integer, last))
    } else {
        builder.guard_with(!Cond::Equal, stride, 0, Reason::Number);
        let [tag, bits] = builder.words(limit);
        let tag = builder.helper(Helper::LastLoopValue, &[first, tag, bits, stride]);
        let last = builder.returned(tag);
        let skipped = builder.branch_on_tag(last, Tag::Integer);
        generic_for::leave_loop(builder, skipped);
        builder.resolve(last)
    };
    [start, last, step]
}

/// The limit of an integer loop as an integer, if it is of one kind. A float is guarded to be within their range.
fn integer_limit(builder: &mut Builder, limit: Place, is_rising: bool) -> Option<Var> {
    if builder.is(limit, Tag::Integer) {
        return Some(builder.bits(limit));
    }
    let is_endless = matches!(limit, Place::Constant(limit) if limit.as_float().is_some_and(f64::is_infinite));
    (builder.is(limit, Tag::Float) && !is_endless && builder.may_speculate(Reason::Number)).then(|| {
        let limit = builder.float(limit);
        let whole = arithmetic::round(builder, if is_rising { Rounding::Down } else { Rounding::Up }, limit);
        builder.float_to_int(whole)
    })
}

/// The two floats that must be in order for a loop with this step to go on.
fn float_bounds(builder: &mut Builder, index: Var, limit: Var, step: Var) -> [Var; 2] {
    // Negating both turns a loop that counts down into one that counts up.
    let sign = builder.graph.real(-0.0);
    let sign = match builder.graph[step].op {
        Op::Float(bits) => {
            return if f64::from_bits(bits) > 0.0 { [index, limit] } else { [limit, index] };
        }
        _ => builder.ir().real_op(FloatOp::And, step, sign),
    };
    [index, limit].map(|float| builder.ir().real_op(FloatOp::Xor, float, sign))
}

fn start_float_loop(builder: &mut Builder, numbers: [Place; 3]) -> [Place; 3] {
    let ([start, limit, step], zero) = (numbers.map(|number| builder.float(number)), builder.graph.real(0.0));
    let magnitude = builder.graph.real(f64::from_bits(u64::MAX >> 1));
    let magnitude = if let Op::Float(bits) = builder.graph[step].op {
        builder.graph.real(f64::from_bits(bits).abs())
    } else {
        builder.ir().real_op(FloatOp::And, step, magnitude)
    };
    builder.guard(Cond::FloatLess, zero, magnitude, Reason::Number);
    let [low, high] = float_bounds(builder, start, limit, step);
    let skipped = builder.branch(!Cond::FloatLess, high, low);
    generic_for::leave_loop(builder, skipped);
    [start, limit, step].map(|float| Place::Tagged(Tag::Float, float))
}

pub(super) fn step(builder: &mut Builder) {
    let (a, body, after) = (builder.instruction().a, builder.instruction().x as usize, builder.unit().pc + 1);
    let places = [a, a + 1, a + 2].map(|register| builder.get(register));
    let go_round = |builder: &mut Builder, done, index| {
        builder.send(done, after);
        builder.set(a, index);
        builder.set(a + 3, index);
        builder.goto(body);
    };
    let floats = builder.branch_on_tag(places[2], Tag::Integer);
    if !builder.state.is_dead {
        let [index, last, step] = places.map(|place| builder.bits(place));
        // Stepping first lets the test be the jump back. Both sums may wrap around.
        let (index, end) = (builder.ir().int(IntOp::Add, index, step), builder.ir().int(IntOp::Add, last, step));
        let done = builder.branch(!Cond::Equal, index, end);
        go_round(builder, done, Place::Tagged(Tag::Integer, index));
    }
    builder.resume(floats);
    let [index, limit, step] = places.map(|place| {
        let payload = builder.payload(place);
        builder.float(Place::Tagged(Tag::Float, payload))
    });
    let index = builder.ir().real_op(FloatOp::Add, index, step);
    let [low, high] = float_bounds(builder, index, limit, step);
    let done = builder.branch(Cond::FloatLessEqual, low, high);
    go_round(builder, done, Place::Tagged(Tag::Float, index));
}
