//! Integer `//` and `%`. A positive constant divisor needs no division.

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::Place;
use perilune_vm::object::{Intrinsic, OperatorPath};

use crate::build::Builder;
use crate::ir::{Cond, FloatOp, IntOp, Op, Reason, Var};

/// What a dividend is guarded to be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Range {
    /// From 0 to 2^32 - 1.
    Narrow,
    Natural,
    /// The same, with no guard.
    KnownNatural,
    Any,
}

pub(super) const EXACT_QUOTIENTS: i64 = 1 << 52;

pub(super) fn divide(builder: &mut Builder, wants_remainder: bool, dividend: Var, divisor: Var) -> Var {
    let (feedback, known) = (builder.op().operator(), builder.graph.constant(divisor));
    let range = if !builder.may_speculate(Reason::Number)
        || !feedback.has_run()
        || feedback.took(OperatorPath::NEGATIVE | OperatorPath::METAMETHOD)
    {
        Range::Any
    } else if feedback.took(OperatorPath::WIDE) || known.is_some_and(|by| by > u32::MAX.into()) {
        Range::Natural
    } else {
        Range::Narrow
    };
    match known {
        Some(by @ 1..) => divide_by_constant(builder, wants_remainder, dividend, by, range),
        None if range == Range::Narrow => {
            expect_narrow(builder, dividend, divisor, Reason::Number);
            builder.ir().int(if wants_remainder { IntOp::Mod32 } else { IntOp::Div32 }, dividend, divisor)
        }
        _ => builder.ir().int(if wants_remainder { IntOp::Mod } else { IntOp::FloorDiv }, dividend, divisor),
    }
}

/// Guards that both operands of a division are from 0 to 2^32 - 1.
fn expect_narrow(builder: &mut Builder, dividend: Var, divisor: Var, reason: Reason) {
    let both = builder.ir().int(IntOp::Or, dividend, divisor);
    builder.guard_with(Cond::BelowEqual, both, u32::MAX.into(), reason);
}

/// `%` of an integer that is not negative, by one that is positive.
pub(super) fn remainder_of_natural(builder: &mut Builder, dividend: Var, divisor: Var) -> Var {
    match builder.graph.constant(divisor) {
        Some(by @ 1..) => divide_by_constant(builder, true, dividend, by, Range::KnownNatural),
        _ => builder.ir().int(IntOp::Mod, dividend, divisor),
    }
}

/// Where the next instruction calls `math.floor`, makes the guard of [`floor_of_quotient`] now. No exit then needs the float.
pub(super) fn anticipate_floor(builder: &mut Builder, quotient: Var) {
    let call = builder.unit().proto.prototype.code[builder.unit().pc + 1];
    if matches!(call.opcode, Opcode::Call | Opcode::TailCall)
        && let Place::Constant(function) = builder.get(call.a)
        && function.as_builtin().is_some_and(|builtin| builtin.intrinsic == Some(Intrinsic::MathFloor))
    {
        floor_of_quotient(builder, quotient);
    }
}

/// `math.floor(a / b)`, if `a` is an integer and `b` an integer or a whole constant. Below 2^52 a quotient that is not whole
/// lies too far from the next integer to be rounded to it, so this is `a // b`.
pub(super) fn floor_of_quotient(builder: &mut Builder, quotient: Var) -> Option<Var> {
    let node = &builder.graph[quotient];
    let (Op::Real(operator), &[left, right]) = (node.op, &node.args[..]) else { return None };
    if builder.graph[left].op != Op::IntToFloat || !builder.may_speculate(Reason::ArgumentKind) {
        return None;
    }
    let dividend = builder.graph[left].args[0];
    let divisor = match (operator, builder.graph[right].op) {
        (FloatOp::Div, Op::IntToFloat) => {
            let divisor = builder.graph[right].args[0];
            builder.guard_nonzero(divisor, Reason::ArgumentKind);
            expect_narrow(builder, dividend, divisor, Reason::ArgumentKind);
            return Some(builder.ir().int(IntOp::Div32, dividend, divisor));
        }
        (FloatOp::Div, Op::Float(bits)) => f64::from_bits(bits),
        // A division by a power of two has become this.
        (FloatOp::Mul, Op::Float(bits)) if bits << 12 == 0 => f64::from_bits(bits).recip(),
        _ => return None,
    };
    let is_whole = divisor.fract() == 0.0 && (1.0..EXACT_QUOTIENTS as f64).contains(&divisor);
    is_whole.then(|| {
        builder.guard_with(Cond::Below, dividend, EXACT_QUOTIENTS, Reason::ArgumentKind);
        divide_by_constant(builder, false, dividend, divisor as i64, Range::KnownNatural)
    })
}

/// For a positive constant.
fn divide_by_constant(builder: &mut Builder, wants_remainder: bool, dividend: Var, by: i64, range: Range) -> Var {
    if by.count_ones() == 1 {
        return if wants_remainder {
            builder.ir().int_with(IntOp::And, dividend, by - 1)
        } else {
            builder.ir().int_with(IntOp::Sar, dividend, by.ilog2().into())
        };
    }
    if range == Range::Narrow {
        // For 32 bits, the fraction of a product with the reciprocal is enough to give the remainder.
        builder.guard_with(Cond::BelowEqual, dividend, u32::MAX.into(), Reason::Number);
        let reciprocal = (u64::MAX / by as u64 + 1) as i64;
        if !wants_remainder {
            return builder.ir().int_with(IntOp::MulHigh, dividend, reciprocal);
        }
        let fraction = builder.ir().int_with(IntOp::Mul, dividend, reciprocal);
        return builder.ir().int_with(IntOp::MulHigh, fraction, by);
    }
    if range == Range::Natural {
        builder.guard_with(!Cond::Less, dividend, 0, Reason::Number);
    }
    // The complement of a negative dividend is below 2^63, where one multiplication divides exactly, and the complement
    // of that quotient is the floor.
    let power = by.ilog2();
    let reciprocal = ((1u128 << (64 + power)) / by as u128 + 1) as i64;
    let sign =
        if range == Range::Any { builder.ir().int_with(IntOp::Sar, dividend, 63) } else { builder.graph.word(0) };
    let magnitude = builder.ir().int(IntOp::Xor, dividend, sign);
    let product = builder.ir().int_with(IntOp::MulHigh, magnitude, reciprocal);
    let quotient = builder.ir().int_with(IntOp::Shr, product, power.into());
    let quotient = builder.ir().int(IntOp::Xor, quotient, sign);
    if !wants_remainder {
        return quotient;
    }
    let whole = builder.ir().int_with(IntOp::Mul, quotient, by);
    builder.ir().int(IntOp::Sub, dividend, whole)
}
