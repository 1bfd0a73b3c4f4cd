//! The results of nodes whose operands are constants.

use perilune_vm::number::{floor_div, floor_mod};

use super::{Cond, IntOp};

pub fn fold(op: IntOp, left: i64, right: i64) -> i64 {
    match op {
        IntOp::Add => left.wrapping_add(right),
        IntOp::Sub => left.wrapping_sub(right),
        IntOp::Mul => left.wrapping_mul(right),
        IntOp::MulHigh => ((u128::from(left as u64) * u128::from(right as u64)) >> 64) as i64,
        IntOp::And => left & right,
        IntOp::Or => left | right,
        IntOp::Xor => left ^ right,
        IntOp::Shl => left.wrapping_shl(right as u32),
        IntOp::Shr => (left as u64).wrapping_shr(right as u32) as i64,
        IntOp::Sar => left.wrapping_shr(right as u32),
        // Only a dead path divides by zero.
        IntOp::FloorDiv | IntOp::Mod | IntOp::Div32 | IntOp::Mod32 if right == 0 => 0,
        IntOp::FloorDiv | IntOp::Div32 => floor_div(left, right),
        IntOp::Mod | IntOp::Mod32 => floor_mod(left, right),
    }
}

pub fn evaluate(cond: Cond, left: u64, right: u64) -> bool {
    match cond {
        Cond::Equal => left == right,
        Cond::Less => (left as i64) < right as i64,
        Cond::LessEqual => left as i64 <= right as i64,
        Cond::Below => left < right,
        Cond::BelowEqual => left <= right,
        Cond::Disjoint => left & right == 0,
        Cond::Among => right.wrapping_shr(left as u32) & 1 != 0,
        Cond::FloatEqual => f64::from_bits(left) == f64::from_bits(right),
        Cond::FloatLess => f64::from_bits(left) < f64::from_bits(right),
        Cond::FloatLessEqual => f64::from_bits(left) <= f64::from_bits(right),
    }
}
