//! Integer `//` and `%`. A positive constant divisor needs no division.

use perilune_vm::object::OperatorPath;

use crate::build::Builder;
use crate::ir::{Cond, IntOp, Reason, Var};

/// What a dividend is guarded to be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Range {
    /// From 0 to 2^32 - 1.
    Narrow,
    Natural,
    Any,
}

pub(super) fn divide(builder: &mut Builder, wants_remainder: bool, dividend: Var, divisor: Var) -> Var {
    let Some(by @ 1..) = builder.graph.constant(divisor) else {
        return builder.ir().int(if wants_remainder { IntOp::Mod } else { IntOp::FloorDiv }, dividend, divisor);
    };
    if by.count_ones() == 1 {
        return if wants_remainder {
            builder.ir().int_with(IntOp::And, dividend, by - 1)
        } else {
            builder.ir().int_with(IntOp::Sar, dividend, by.ilog2().into())
        };
    }
    let feedback = builder.op().operator();
    let range = if !builder.may_speculate(Reason::Number)
        || !feedback.has_run()
        || feedback.took(OperatorPath::NEGATIVE | OperatorPath::METAMETHOD)
    {
        Range::Any
    } else if feedback.took(OperatorPath::WIDE) || by > u32::MAX.into() {
        Range::Natural
    } else {
        Range::Narrow
    };
    divide_by_constant(builder, wants_remainder, dividend, by, range)
}

/// For a constant that is no power of two.
fn divide_by_constant(builder: &mut Builder, wants_remainder: bool, dividend: Var, by: i64, range: Range) -> Var {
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
        if range == Range::Natural { builder.graph.word(0) } else { builder.ir().int_with(IntOp::Sar, dividend, 63) };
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
