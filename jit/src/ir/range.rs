//! The ranges of integers, as far as the nodes that compute them show.

use super::{Cond, Graph, IntOp, Op, Var, Width};

/// How many nodes deep a range is followed.
const MAX_DEPTH: u32 = 4;

impl Graph {
    /// Whether a comparison holds, if the range of its left operand decides that against a constant.
    pub(super) fn decide_by_range(&self, cond: Cond, left: Var, right: Var) -> Option<bool> {
        let bound = self.constant(right)?;
        match cond {
            Cond::Below => (self.most(left, MAX_DEPTH) < bound as u64).then_some(true),
            Cond::BelowEqual => (self.most(left, MAX_DEPTH) <= bound as u64).then_some(true),
            Cond::Less if bound <= 0 => i64::try_from(self.most(left, MAX_DEPTH)).ok().map(|_| false),
            _ => None,
        }
    }

    /// The most that a word can be, taken as unsigned.
    fn most(&self, var: Var, depth: u32) -> u64 {
        let node = &self[var];
        let op = match node.op {
            Op::Word(word) => return word,
            Op::Load(access) if access.width == Width::U8 => return u8::MAX.into(),
            Op::Load(access) if access.width == Width::U32 => return u32::MAX.into(),
            Op::Int(op) if depth > 0 => op,
            _ => return u64::MAX,
        };
        let [left, right] = [0, 1].map(|index| self.most(node.args[index], depth - 1));
        let count = self.constant(node.args[1]).map(|count| count as u32 % u64::BITS);
        match (op, count) {
            (IntOp::Add, _) => left.saturating_add(right),
            (IntOp::Mul, _) => left.saturating_mul(right),
            (IntOp::MulHigh, _) => ((u128::from(left) * u128::from(right)) >> u64::BITS) as u64,
            (IntOp::And, _) => left.min(right),
            (IntOp::Or | IntOp::Xor, _) => u64::MAX.unbounded_shr((left | right).leading_zeros()),
            (IntOp::Shl, Some(count)) => left.saturating_mul(1 << count),
            (IntOp::Shr, Some(count)) => left >> count,
            (IntOp::Sar, Some(count)) if i64::try_from(left).is_ok() => left >> count,
            (IntOp::Div32 | IntOp::Mod32, _) => u32::MAX.into(),
            _ => u64::MAX,
        }
    }
}
