//! Arithmetic and bitwise operators.

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::Place;
use perilune_vm::number::{self, ArithOp};
use perilune_vm::object::{OperatorPath, Seen, Tag};

use super::metamethods::OBJECT;
use super::{division, generic, metamethods};
use crate::branches::Question;
use crate::build::Builder;
use crate::build::state::{State, constant};
use crate::helpers::Helper;
use crate::ir::{Cond, FloatOp, IntOp, Op, Reason, Rep, Rounding, Var};
use crate::target::TARGET;

const INTEGER: Seen = Seen::of(Tag::Integer);
/// The share of an operator's runs that numbers must have for the other values to be kept out of their way.
const MIN_NUMBERS: f32 = 0.25;

pub(super) fn operate(builder: &mut Builder, left: Place, right: Place) {
    let (feedback, instruction) = (builder.op().operator(), builder.instruction());
    let Some(operator) = instruction.opcode.operator() else { unreachable!("the instruction is an operator") };
    if let (Place::Constant(left), Place::Constant(right)) = (left, right)
        && let Some(Ok(result)) =
            left.as_number().zip(right.as_number()).map(|(left, right)| number::arith(operator, left, right))
    {
        return builder.finish(constant(result));
    }
    let is_typed = builder.tags(left).is_within(Seen::NUMBER) && builder.tags(right).is_within(Seen::NUMBER);
    let is_blind = builder.lacks_feedback(is_typed || feedback.has_run());
    let (left_tags, right_tags) = match is_blind {
        true => (builder.tags(left), builder.tags(right)),
        false => (builder.likely_tags(left, feedback.left_tags()), builder.likely_tags(right, feedback.right_tags())),
    };
    let may_fail =
        is_blind || feedback.took(OperatorPath::METAMETHOD) || !(left_tags | right_tags).is_within(Seen::NUMBER);
    let mut others = Vec::new();
    if left_tags.overlaps(Seen::NUMBER) && right_tags.overlaps(Seen::NUMBER) {
        others = check_numbers(builder, may_fail, [(left, left_tags), (right, right_tags)]);
        on_numbers(builder, operator, left, right, may_fail, &mut others);
    }
    builder.join(others);
    // An operand of a metamethod that was always of one type needs no path for the others.
    for (place, tags) in [(left, left_tags), (right, right_tags)] {
        if tags.only().is_some() && builder.op().receiver().is_some() && builder.may_speculate(Reason::Type) {
            builder.expect_tags(place, tags, Reason::Type);
        }
    }
    let is_flipped = matches!(instruction.opcode, Opcode::AddK | Opcode::MulK) && instruction.c != 0;
    let operands = if is_flipped { [right, left] } else { [left, right] };
    if left_tags.overlaps(OBJECT) && (!is_flipped || builder.heap.numbers_lack_metatable()) {
        metamethods::call(builder, left, operator.into(), &operands, |builder, result| builder.finish(result));
    }
    if right_tags.overlaps(OBJECT) && left_tags.overlaps(Seen::NUMBER) && builder.heap.numbers_lack_metatable() {
        let other = builder.branch_on_tags(left, Seen::NUMBER);
        metamethods::call(builder, right, operator.into(), &operands, |builder, result| builder.finish(result));
        builder.join(vec![other]);
    }
    generic::finish(builder, &operands);
}

/// Carries on where two operands are numbers of their likely tags. Gives the other paths if that `may_fail`. If
/// not, one that may be of both kinds is left for [`for_each_kind`] or [`expect_numbers`] to check.
pub(super) fn check_numbers(builder: &mut Builder, may_fail: bool, operands: [(Place, Seen); 2]) -> Vec<State> {
    let check = |(index, (place, tags)): (u8, (Place, Seen))| {
        if !may_fail && tags == Seen::NUMBER {
            return State::default();
        }
        let mut other = builder.check_tags(may_fail, place, tags & Seen::NUMBER, Reason::Type);
        builder.profile(Question::IsNumber(index), &other);
        // Numbers lose far more by the company of objects than objects do on a cold path.
        if !builder.state.is_dead && builder.share(Question::IsNumber(index)).is_none_or(|share| share > MIN_NUMBERS) {
            builder.on_path(&mut other, Builder::mark_cold);
        }
        other
    };
    (0..).zip(operands).map(check).collect()
}

fn expect_numbers(builder: &mut Builder, operands: [Place; 2]) -> [Place; 2] {
    operands.map(|place| builder.expect_tags(place, Seen::NUMBER, Reason::Type))
}

/// Ends the outcomes on two numbers. If `may_fail`, those that throw go on, or to `others`, instead of being exits.
fn on_numbers(
    builder: &mut Builder,
    operator: ArithOp,
    left: Place,
    right: Place,
    may_fail: bool,
    others: &mut Vec<State>,
) {
    use ArithOp::*;
    let is_bitwise = matches!(operator, BitAnd | BitOr | BitXor | Shl | Shr | BitNot);
    if is_bitwise && !may_fail {
        let [left, right] = expect_numbers(builder, [left, right]).map(|place| exact_integer(builder, place));
        let result = on_integers(builder, operator, left, right);
        return builder.finish(Place::Tagged(Tag::Integer, result));
    }
    let may_be_integers = builder.tags(left).overlaps(INTEGER) && builder.tags(right).overlaps(INTEGER);
    if !may_be_integers || matches!(operator, Div | Pow) || !is_bitwise && expect_a_float(builder, left, right) {
        if !is_bitwise {
            expect_numbers(builder, [left, right]);
            finish_floats(builder, operator, left, right);
        }
        return;
    }
    for_each_kind(builder, [left, right], |builder| {
        if builder.is(left, Tag::Integer) && builder.is(right, Tag::Integer) {
            let (left, right) = (builder.bits(left), builder.bits(right));
            if matches!(operator, Mod | FloorDiv) {
                let zero = builder.graph.word(0);
                others.push(builder.check(may_fail, !Cond::Equal, [right, zero], Reason::Number));
            }
            let result = on_integers(builder, operator, left, right);
            builder.finish(Place::Tagged(Tag::Integer, result));
        } else if is_bitwise {
            others.push(builder.suspend());
        } else {
            finish_floats(builder, operator, left, right);
        }
    });
}

/// Has `end` end a path for each way in which two numbers can be integers and floats.
pub(super) fn for_each_kind(builder: &mut Builder, [left, right]: [Place; 2], mut end: impl FnMut(&mut Builder)) {
    let floats = branch_on_kind(builder, 0, left);
    for mut path in [builder.suspend(), floats] {
        let floats = builder.on_path(&mut path, |builder| branch_on_kind(builder, 1, right));
        for path in [path, floats].into_iter().filter(|path| !path.is_dead) {
            builder.resume(path);
            end(builder);
        }
    }
}

/// Carries on where the operand with this `index` is an integer, and gives the path on which it is a float.
fn branch_on_kind(builder: &mut Builder, index: u8, number: Place) -> State {
    // The likelier kind takes one test. The other takes a guard too, unless the operand is known to be a number.
    let question = Question::IsInteger(index);
    let is_float_first = builder.share(question).is_some_and(|share| share < 0.5);
    let mut other = builder.branch_on_tag(number, if is_float_first { Tag::Float } else { Tag::Integer });
    if is_float_first {
        std::mem::swap(&mut builder.state, &mut other);
    }
    builder.profile(question, &other);
    builder.expect_tags(number, Seen::NUMBER, Reason::Type);
    builder.on_path(&mut other, |builder| builder.expect_tags(number, Seen::NUMBER, Reason::Type));
    other
}

fn finish_floats(builder: &mut Builder, operator: ArithOp, left: Place, right: Place) {
    let (left, right) = (builder.float(left), builder.float(right));
    if operator == ArithOp::Mod {
        finish_simple_remainder(builder, left, right);
    }
    let result = on_floats(builder, operator, left, right);
    if operator == ArithOp::Div {
        division::anticipate_floor(builder, result);
    }
    builder.finish(Place::Tagged(Tag::Float, result));
}

/// Guards that two numbers are not both integers, if that is likely, and says whether it did.
fn expect_a_float(builder: &mut Builder, left: Place, right: Place) -> bool {
    if !(builder.tags(left) | builder.tags(right)).contains(Tag::Float) || !builder.expects_floats() {
        return false;
    }
    if builder.is(left, Tag::Integer) || builder.is(right, Tag::Integer) || left == right {
        builder.expect(if builder.is(left, Tag::Integer) { right } else { left }, Tag::Float, Reason::Integers);
    } else {
        let [left, right] = expect_numbers(builder, [left, right]).map(|number| builder.tag(number));
        const { assert!(Tag::Integer as u8 | Tag::Float as u8 != Tag::Integer as u8) };
        let both = builder.ir().int(IntOp::Or, left, right);
        builder.guard_with(!Cond::Equal, both, Tag::Integer as i64, Reason::Integers);
    }
    true
}

/// Whether a float is a constant power of two, of either sign, by whose reciprocal one can multiply instead of dividing.
fn is_power_of_two(builder: &Builder, float: Var) -> bool {
    let Op::Float(bits) = builder.graph[float].op else { return false };
    bits << 12 == 0 && f64::from_bits(bits).is_normal() && f64::from_bits(bits).recip().is_normal()
}

/// Ends the outcomes of `%` in which the dividend is positive and no step rounds: it is below the divisor, or that is a whole
/// power of two, or another whole number whose multiples are exact.
fn finish_simple_remainder(builder: &mut Builder, dividend: Var, divisor: Var) {
    let (zero, exact) = (builder.graph.real(0.0), builder.graph.real(division::EXACT_QUOTIENTS as f64));
    let is_whole = match builder.graph[divisor].op {
        Op::Float(bits) => f64::from_bits(bits) >= 1.0 && f64::from_bits(bits).fract() == 0.0,
        op => op == Op::IntToFloat,
    };
    let (is_exact, quotient) =
        (is_whole && is_power_of_two(builder, divisor), on_floats(builder, ArithOp::FloorDiv, dividend, divisor));
    let mut others = vec![builder.branch(Cond::FloatLess, zero, dividend)];
    if !is_exact {
        let larger = builder.branch(Cond::FloatLess, dividend, divisor);
        builder.finish(Place::Tagged(Tag::Float, dividend));
        builder.resume(larger);
    }
    if is_whole {
        let multiple = builder.ir().real_op(FloatOp::Mul, quotient, divisor);
        if !is_exact {
            others.push(builder.branch(Cond::FloatLess, zero, divisor));
            others.push(builder.branch(Cond::FloatLess, dividend, exact));
            // The quotient may have been rounded up.
            others.push(builder.branch(Cond::FloatLessEqual, multiple, dividend));
        }
        let remainder = builder.ir().real_op(FloatOp::Sub, dividend, multiple);
        builder.finish(Place::Tagged(Tag::Float, remainder));
    }
    builder.join(others);
}

/// A number as the integer that it equals, or an exit.
pub(super) fn exact_integer(builder: &mut Builder, place: Place) -> Var {
    match builder.resolve(place) {
        place if builder.is(place, Tag::Integer) => builder.bits(place),
        Place::Dynamic(tag, bits) => {
            // Converts a float, or a harmless zero in place of an integer, so that there is no branch.
            let (integer, zero) = (builder.graph.word(Tag::Integer as i64), builder.graph.word(0));
            let float = builder.ir().select(Cond::Equal, [tag, integer], zero, bits);
            let float = builder.ir().pure(Op::BitsFloat, &[float], Rep::Float);
            let converted = builder.float_to_int(float);
            builder.ir().select(Cond::Equal, [tag, integer], bits, converted)
        }
        place => {
            let float = builder.float(place);
            builder.float_to_int(float)
        }
    }
}

fn on_integers(builder: &mut Builder, operator: ArithOp, left: Var, right: Var) -> Var {
    let zero = builder.graph.word(0);
    match operator {
        ArithOp::Add => builder.ir().int(IntOp::Add, left, right),
        ArithOp::Sub => builder.ir().int(IntOp::Sub, left, right),
        ArithOp::Mul => builder.ir().int(IntOp::Mul, left, right),
        ArithOp::BitAnd => builder.ir().int(IntOp::And, left, right),
        ArithOp::BitOr => builder.ir().int(IntOp::Or, left, right),
        ArithOp::BitXor => builder.ir().int(IntOp::Xor, left, right),
        ArithOp::Neg => builder.ir().int(IntOp::Sub, zero, left),
        ArithOp::BitNot => builder.ir().int_with(IntOp::Xor, left, -1),
        ArithOp::Shl => shift(builder, IntOp::Shl, IntOp::Shr, left, right),
        ArithOp::Shr => shift(builder, IntOp::Shr, IntOp::Shl, left, right),
        ArithOp::Mod | ArithOp::FloorDiv => division::divide(builder, operator == ArithOp::Mod, left, right),
        ArithOp::Div | ArithOp::Pow => unreachable!("these work on floats"),
    }
}

/// Lua's shifts: a negative count goes the other way, and a large one leaves nothing.
fn shift(builder: &mut Builder, forwards: IntOp, backwards: IntOp, value: Var, count: Var) -> Var {
    let (zero, width) = (builder.graph.word(0), builder.graph.word(64));
    let negated = builder.ir().int(IntOp::Sub, zero, count);
    let (forwards, backwards) = (builder.ir().int(forwards, value, count), builder.ir().int(backwards, value, negated));
    let otherwise = builder.ir().select(Cond::Below, [negated, width], backwards, zero);
    builder.ir().select(Cond::Below, [count, width], forwards, otherwise)
}

pub(super) fn round(builder: &mut Builder, rounding: Rounding, float: Var) -> Var {
    let op = match rounding {
        _ if (TARGET.can_round)() => Op::Round(rounding),
        Rounding::Down => Op::Helper(Helper::Floor),
        Rounding::Up => Op::Helper(Helper::Ceil),
    };
    builder.ir().pure(op, &[float], Rep::Float)
}

fn on_floats(builder: &mut Builder, operator: ArithOp, left: Var, right: Var) -> Var {
    let known = if let Op::Float(bits) = builder.graph[right].op { f64::from_bits(bits) } else { f64::NAN };
    match operator {
        ArithOp::Add => builder.ir().real_op(FloatOp::Add, left, right),
        ArithOp::Sub => builder.ir().real_op(FloatOp::Sub, left, right),
        ArithOp::Mul => builder.ir().real_op(FloatOp::Mul, left, right),
        ArithOp::Div if is_power_of_two(builder, right) => {
            let reciprocal = builder.graph.real(known.recip());
            builder.ir().real_op(FloatOp::Mul, left, reciprocal)
        }
        ArithOp::Div => builder.ir().real_op(FloatOp::Div, left, right),
        ArithOp::FloorDiv => {
            let quotient = on_floats(builder, ArithOp::Div, left, right);
            round(builder, Rounding::Down, quotient)
        }
        ArithOp::Pow if known == 2.0 => builder.ir().real_op(FloatOp::Mul, left, left),
        ArithOp::Pow => builder.ir().pure(Op::Helper(Helper::Pow), &[left, right], Rep::Float),
        ArithOp::Mod => builder.ir().pure(Op::Helper(Helper::FloatMod), &[left, right], Rep::Float),
        _ => {
            let sign = builder.graph.real(-0.0);
            builder.ir().real_op(FloatOp::Xor, left, sign)
        }
    }
}
