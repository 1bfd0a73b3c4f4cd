//! `math`.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Intrinsic, Seen, Tag};
use perilune_vm::stdlib::math::{DEGREES_PER_RADIAN, RADIANS_PER_DEGREE};

use crate::build::Builder;
use crate::build::lower::{arithmetic, compare, division, results};
use crate::build::state::{NIL, constant};
use crate::helpers::Helper;
use crate::ir::{Args, Cond, FloatOp, IntOp, Op, Reason, Rep, Rounding};

pub(super) fn round_to_integer(builder: &mut Builder, number: Place, is_down: bool) {
    let number = builder.expect_tags(number, Seen::NUMBER, Reason::Argument);
    let integers = builder.branch_on_tag(number, Tag::Float);
    let float = builder.float(number);
    let integer = is_down.then(|| division::floor_of_quotient(builder, float)).flatten().unwrap_or_else(|| {
        let rounded = arithmetic::round(builder, if is_down { Rounding::Down } else { Rounding::Up }, float);
        builder.float_to_int(rounded)
    });
    results::give(builder, &[Place::Tagged(Tag::Integer, integer)]);
    builder.resume(integers);
    results::give(builder, &[builder.resolve(number)]);
}

/// Guards an argument to be a number of the kind that the call has given.
fn like_result(builder: &mut Builder, number: Place) -> Place {
    let seen = builder.op().result_tags() & Seen::NUMBER;
    let is_likely = builder.may_speculate(Reason::ArgumentKind) && builder.tags(number).0 & seen.0 != 0;
    let (tags, reason) = if is_likely { (seen, Reason::ArgumentKind) } else { (Seen::NUMBER, Reason::Argument) };
    builder.expect_tags(number, tags, reason)
}

pub(super) fn absolute(builder: &mut Builder, number: Place) {
    let number = like_result(builder, number);
    let floats = builder.branch_on_tag(number, Tag::Integer);
    let (integer, zero) = (builder.bits(number), builder.graph.word(0));
    let negated = builder.ir().int(IntOp::Sub, zero, integer);
    let magnitude = builder.ir().select(Cond::Less, [integer, zero], negated, integer);
    results::give(builder, &[Place::Tagged(Tag::Integer, magnitude)]);
    builder.resume(floats);
    let (float, mask) = (builder.float(number), builder.graph.real(f64::from_bits(u64::MAX >> 1)));
    let magnitude = builder.ir().real_op(FloatOp::And, float, mask);
    results::give(builder, &[Place::Tagged(Tag::Float, magnitude)]);
}

fn integer_extreme(builder: &mut Builder, first: Place, second: Place, is_max: bool) -> Place {
    let [kept, beyond] = [first, second].map(|number| builder.bits(number));
    let ordered = if is_max { [kept, beyond] } else { [beyond, kept] };
    Place::Tagged(Tag::Integer, builder.ir().select(Cond::Less, ordered, beyond, kept))
}

fn float_extreme(builder: &mut Builder, first: Place, second: Place, is_max: bool) -> Place {
    let [kept, beyond] = [first, second].map(|number| builder.float(number));
    Place::Tagged(Tag::Float, builder.ir().real_op(if is_max { FloatOp::Max } else { FloatOp::Min }, beyond, kept))
}

/// `math.min` or `math.max`, which keeps the first unless the second is beyond it.
pub(super) fn extreme(builder: &mut Builder, first: Place, second: Place, is_max: bool) {
    let [first, second] = [first, second].map(|number| like_result(builder, number));
    let ordered = if is_max { [first, second] } else { [second, first] };
    let floats = vec![builder.branch_on_tag(first, Tag::Integer), builder.branch_on_tag(second, Tag::Integer)];
    let best = integer_extreme(builder, first, second, is_max);
    results::give(builder, &[best]);
    builder.join(floats);
    if builder.is(first, Tag::Float) && builder.is(second, Tag::Float) {
        let best = float_extreme(builder, first, second, is_max);
        return results::give(builder, &[best]);
    }
    compare::check_exact(builder, false, first);
    compare::check_exact(builder, false, second);
    let [low, high] = ordered.map(|number| builder.float(number));
    let stays = builder.branch(Cond::FloatLess, low, high);
    results::give(builder, &[second]);
    builder.resume(stays);
    results::give(builder, &[first]);
}

/// The same for more numbers, if they are all of one kind.
pub(super) fn extreme_of_many(builder: &mut Builder, numbers: &[Place], is_max: bool) {
    let Some(tag @ (Tag::Integer | Tag::Float)) =
        builder.op().result_tags().only().filter(|_| builder.may_speculate(Reason::ArgumentKind))
    else {
        return;
    };
    if !numbers.iter().all(|&number| builder.tags(number).contains(tag)) {
        return;
    }
    let mut best = builder.expect(numbers[0], tag, Reason::ArgumentKind);
    for &number in &numbers[1..] {
        let number = builder.expect(number, tag, Reason::ArgumentKind);
        best = if tag == Tag::Float { float_extreme } else { integer_extreme }(builder, best, number, is_max);
    }
    results::give(builder, &[best]);
}

pub(super) fn real_function(builder: &mut Builder, function: Intrinsic, number: Place) {
    let number = builder.expect_tags(number, Seen::NUMBER, Reason::Argument);
    let float = builder.float(number);
    let (op, factor) = match function {
        Intrinsic::MathSin => (Op::Helper(Helper::Sin), None),
        Intrinsic::MathCos => (Op::Helper(Helper::Cos), None),
        Intrinsic::MathTan => (Op::Helper(Helper::Tan), None),
        Intrinsic::MathExp => (Op::Helper(Helper::Exp), None),
        Intrinsic::MathLog => (Op::Helper(Helper::Log), None),
        Intrinsic::MathDeg => (Op::Real(FloatOp::Mul), Some(DEGREES_PER_RADIAN)),
        Intrinsic::MathRad => (Op::Real(FloatOp::Mul), Some(RADIANS_PER_DEGREE)),
        _ => (Op::Sqrt, None),
    };
    let args: Args = [float].into_iter().chain(factor.map(|factor| builder.graph.real(factor))).collect();
    let result = builder.ir().pure(op, &args, Rep::Float);
    results::give(builder, &[Place::Tagged(Tag::Float, result)]);
}

fn give_helper_of_floats(builder: &mut Builder, helper: Helper, numbers: [Place; 2]) {
    let floats = numbers.map(|number| builder.float(number));
    let result = builder.ir().pure(Op::Helper(helper), &floats, Rep::Float);
    results::give(builder, &[Place::Tagged(Tag::Float, result)]);
}

pub(super) fn arc_tangent(builder: &mut Builder, y: Place, x: Place) {
    let numbers = [y, x].map(|number| builder.expect_tags(number, Seen::NUMBER, Reason::Argument));
    give_helper_of_floats(builder, Helper::Atan, numbers);
}

/// `math.fmod`, which is `%` on integers that are not negative.
pub(super) fn truncated_remainder(builder: &mut Builder, dividend: Place, divisor: Place) {
    let numbers = [dividend, divisor].map(|number| builder.expect_tags(number, Seen::NUMBER, Reason::Argument));
    let floats = numbers.map(|number| builder.branch_on_tag(number, Tag::Integer));
    let [dividend, divisor] = numbers.map(|number| builder.bits(number));
    builder.guard_with(!Cond::Less, dividend, 0, Reason::Argument);
    builder.guard_with(!Cond::Less, divisor, 1, Reason::Argument);
    let remainder = division::remainder_of_natural(builder, dividend, divisor);
    results::give(builder, &[Place::Tagged(Tag::Integer, remainder)]);
    builder.join(floats.into());
    give_helper_of_floats(builder, Helper::TruncatedMod, numbers);
}

/// `math.modf`, of a number whose whole part is an integer.
pub(super) fn split(builder: &mut Builder, number: Place) {
    let number = builder.expect_tags(number, Seen::NUMBER, Reason::Argument);
    let integers = builder.branch_on_tag(number, Tag::Float);
    let (float, zero) = (builder.float(number), builder.graph.real(0.0));
    let negative = builder.branch(Cond::FloatLessEqual, zero, float);
    for (rounding, next) in [(Rounding::Down, negative), (Rounding::Up, integers)] {
        let whole = arithmetic::round(builder, rounding, float);
        let integer = builder.float_to_int(whole);
        let fraction = builder.ir().real_op(FloatOp::Sub, float, whole);
        results::give(builder, &[Place::Tagged(Tag::Integer, integer), Place::Tagged(Tag::Float, fraction)]);
        builder.resume(next);
    }
    results::give(builder, &[builder.resolve(number), constant(0.0)]);
}

/// `math.tointeger`, where that has always given an integer.
pub(super) fn to_integer(builder: &mut Builder, value: Place) {
    if builder.op().result_tags() == Seen::of(Tag::Integer) {
        let number = builder.expect_tags(value, Seen::NUMBER, Reason::Argument);
        let integer = arithmetic::exact_integer(builder, number);
        results::give(builder, &[Place::Tagged(Tag::Integer, integer)]);
    }
}

pub(super) fn subtype(builder: &mut Builder, value: Place) {
    for (tag, name) in [(Tag::Integer, "integer"), (Tag::Float, "float")] {
        let other = builder.branch_on_tag(value, tag);
        let name = builder.heap.string(name.as_bytes());
        results::give(builder, &[constant(name)]);
        builder.resume(other);
    }
    results::give(builder, &[NIL]);
}
