//! `math`.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Intrinsic, Seen, Tag};

use super::string;
use crate::build::Builder;
use crate::build::lower::{arithmetic, compare, results};
use crate::helpers::Helper;
use crate::ir::{Cond, FloatOp, IntOp, Op, Reason, Rep, Rounding};

pub(super) fn round_to_integer(builder: &mut Builder, number: Place, is_down: bool) {
    let number = builder.expect_tags(number, Seen::NUMBER, Reason::Argument);
    let integers = builder.branch_on_tag(number, Tag::Float);
    let float = builder.float(number);
    let rounded = arithmetic::round(builder, if is_down { Rounding::Down } else { Rounding::Up }, float);
    let integer = builder.float_to_int(rounded);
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

/// `math.min` or `math.max`, which keeps the first unless the second is beyond it.
pub(super) fn extreme(builder: &mut Builder, first: Place, second: Place, is_max: bool) {
    let [first, second] = [first, second].map(|number| like_result(builder, number));
    let ordered = if is_max { [first, second] } else { [second, first] };
    let floats = vec![builder.branch_on_tag(first, Tag::Integer), builder.branch_on_tag(second, Tag::Integer)];
    let (operands, [kept, beyond]) =
        (ordered.map(|number| builder.bits(number)), [first, second].map(|number| builder.bits(number)));
    let integer = builder.ir().select(Cond::Less, operands, beyond, kept);
    results::give(builder, &[Place::Tagged(Tag::Integer, integer)]);
    builder.join(floats);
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
        let ordered = if is_max { [best, number] } else { [number, best] };
        let (cond, operands) = match tag {
            Tag::Float => (Cond::FloatLess, ordered.map(|number| builder.float(number))),
            _ => (Cond::Less, ordered.map(|number| builder.bits(number))),
        };
        let [kept, beyond] = [best, number].map(|number| builder.bits(number));
        best = Place::Tagged(tag, builder.ir().select(cond, operands, beyond, kept));
    }
    results::give(builder, &[best]);
}

pub(super) fn random_float(builder: &mut Builder) {
    let bits = builder.runtime(Helper::RandomFloat, &[]);
    results::give(builder, &[Place::Tagged(Tag::Float, bits)]);
}

pub(super) fn random_integer(builder: &mut Builder, low: Place, high: Place) {
    let [low, high] = [low, high].map(|bound| string::integer_argument(builder, bound));
    builder.guard(Cond::LessEqual, low, high, Reason::Argument);
    let limit = builder.ir().int(IntOp::Sub, high, low);
    let offset = builder.runtime(Helper::RandomUpTo, &[limit]);
    let integer = builder.ir().int(IntOp::Add, offset, low);
    results::give(builder, &[Place::Tagged(Tag::Integer, integer)]);
}

pub(super) fn real_function(builder: &mut Builder, function: Intrinsic, number: Place) {
    let number = builder.expect_tags(number, Seen::NUMBER, Reason::Argument);
    let op = match function {
        Intrinsic::MathSin => Op::Helper(Helper::Sin),
        Intrinsic::MathCos => Op::Helper(Helper::Cos),
        Intrinsic::MathExp => Op::Helper(Helper::Exp),
        Intrinsic::MathLog => Op::Helper(Helper::Log),
        _ => Op::Sqrt,
    };
    let float = builder.float(number);
    let result = builder.ir().pure(op, &[float], Rep::Float);
    results::give(builder, &[Place::Tagged(Tag::Float, result)]);
}
