//! Integer `//` and `%`. A positive constant divisor needs no division.

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::Place;
use perilune_vm::object::{Tag, path};

use super::Builder;
use super::facts::Alias;
use crate::ir::{Cond, IntOp, Op, Reason, Var};

/// What a dividend is guarded to be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Range {
    /// From 0 to 2^32 - 1.
    Narrow,
    Natural,
    Any,
}

/// A sum of two numbers below this cannot overflow.
const MAX_TERM: i64 = 1 << 62;

impl Builder<'_> {
    pub(super) fn divide(&mut self, wants_remainder: bool, dividend: Var, divisor: Var) -> Var {
        let Some(by @ 1..) = self.graph.constant(divisor) else {
            return self.int(if wants_remainder { IntOp::Mod } else { IntOp::FloorDiv }, dividend, divisor);
        };
        if by.count_ones() == 1 {
            return if wants_remainder {
                self.int_with(IntOp::And, dividend, by - 1)
            } else {
                self.int_with(IntOp::Sar, dividend, by.ilog2().into())
            };
        }
        let op = self.op();
        let range = if self.failures() > 0 || op.seen.get().is_empty() || op.took(path::NEGATIVE | path::META) {
            Range::Any
        } else if op.took(path::WIDE) || by > u32::MAX.into() {
            Range::Natural
        } else {
            Range::Narrow
        };
        if wants_remainder
            && range != Range::Any
            && by < MAX_TERM
            && let Some((total, step)) = self.accumulation(dividend)
        {
            return self.accumulate(total, step, by, range);
        }
        self.divide_by_constant(wants_remainder, dividend, by, range)
    }

    /// For a constant that is no power of two.
    fn divide_by_constant(&mut self, wants_remainder: bool, dividend: Var, by: i64, range: Range) -> Var {
        if range == Range::Narrow {
            // For 32 bits, the fraction of a product with the reciprocal is enough to give the remainder.
            self.guard_with(Cond::BelowEqual, dividend, u32::MAX.into(), Reason::Number);
            let reciprocal = (u64::MAX / by as u64 + 1) as i64;
            if !wants_remainder {
                return self.int_with(IntOp::MulHigh, dividend, reciprocal);
            }
            let fraction = self.int_with(IntOp::Mul, dividend, reciprocal);
            return self.int_with(IntOp::MulHigh, fraction, by);
        }
        if range == Range::Natural {
            self.guard_with(!Cond::Less, dividend, 0, Reason::Number);
        }
        // The complement of a negative dividend is below 2^63, where one multiplication divides exactly, and the complement
        // of that quotient is the floor.
        let power = by.ilog2();
        let reciprocal = ((1u128 << (64 + power)) / by as u128 + 1) as i64;
        let sign = if range == Range::Natural { self.word(0) } else { self.int_with(IntOp::Sar, dividend, 63) };
        let magnitude = self.int(IntOp::Xor, dividend, sign);
        let product = self.int_with(IntOp::MulHigh, magnitude, reciprocal);
        let quotient = self.int_with(IntOp::Shr, product, power.into());
        let quotient = self.int(IntOp::Xor, quotient, sign);
        if !wants_remainder {
            return quotient;
        }
        let whole = self.int_with(IntOp::Mul, quotient, by);
        self.int(IntOp::Sub, dividend, whole)
    }

    /// The two terms, if the current instruction is the `%` of `total = (total + step) % constant`.
    fn accumulation(&self, dividend: Var) -> Option<(Var, Var)> {
        let (Op::Int(IntOp::Add), &[left, right]) = (self.graph[dividend].op, &self.graph[dividend].args[..]) else {
            return None;
        };
        let (result, next) = (self.instruction().a, self.unit().proto.prototype.code[self.unit().pc + 1]);
        let is_destination = |alias: Alias| match (next.opcode, alias) {
            (Opcode::SetField | Opcode::SetGlobal, Alias::Field(_))
            | (Opcode::SetItem | Opcode::SetIndex, Alias::Item)
            | (Opcode::SetUpvalue, Alias::Cell) => next.a == result,
            (Opcode::SetCell, Alias::Cell) => next.b == result,
            _ => false,
        };
        let is_replaced = |term: Var| {
            let term = Place::Tagged(Tag::Integer, term);
            self.get(result) == term
                || self.state.facts.iter().any(|fact| is_destination(fact.alias) && self.resolve(fact.value) == term)
        };
        [(left, right), (right, left)].into_iter().find(|terms| is_replaced(terms.0))
    }

    /// `(total + step) % by`, where the total is likely to be such a remainder itself. Only the step is divided, so the next
    /// total waits for a sum and a choice, and not for this one's multiplications.
    fn accumulate(&mut self, total: Var, step: Var, by: i64, range: Range) -> Var {
        self.guard_with(Cond::Below, total, by, Reason::Number);
        let step = match self.graph.constant(step) {
            Some(step) if step < MAX_TERM => self.word(step.rem_euclid(by)),
            _ => {
                if range != Range::Narrow {
                    self.guard_with(Cond::Below, step, MAX_TERM, Reason::Number);
                }
                self.divide_by_constant(true, step, by, range)
            }
        };
        let (sum, divisor) = (self.int(IntOp::Add, total, step), self.word(by));
        let less = self.int_with(IntOp::Add, sum, -by);
        self.select(Cond::Less, [sum, divisor], sum, less)
    }
}
