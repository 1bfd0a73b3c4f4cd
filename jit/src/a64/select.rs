//! Instruction selection for the nodes that compute. No product is fused with a sum, which would round differently.

use super::conditions::Flags;
use super::constants::{as_addend, is_mask};
use super::{Assembler, LEFT_FLOAT, RIGHT_FLOAT, VALUE, ZERO, x};
use crate::ir::{Cond, FloatOp, IntOp, Op, Rounding};
use crate::masm::{Comparison, Label, MacroAssembler, Register, Selector, Source};

const SIGN: u64 = 1 << 63;

/// See [`ConstantTest`](crate::masm::ConstantTest). A wrong answer costs only time.
pub(super) fn needs_register(op: Op, index: usize, bits: u64) -> bool {
    let is_addend = as_addend(bits.cast_signed().unsigned_abs()).is_some();
    match (op, index) {
        (Op::Int(IntOp::Sub), 0) | (Op::Store(_), 1) | (Op::Select(_), 2..) => bits != 0,
        (Op::Int(IntOp::Add | IntOp::Sub), 1) => !is_addend,
        (Op::Int(IntOp::And | IntOp::Or | IntOp::Xor), 1) => !is_mask(bits) && bits != u64::MAX,
        (Op::Int(IntOp::Shl | IntOp::Shr | IntOp::Sar), 1) => false,
        (Op::Int(IntOp::Mul), 1) => !bits.wrapping_sub(1).is_power_of_two(),
        (Op::Real(FloatOp::And | FloatOp::Xor), 1) => bits != SIGN && bits != !SIGN,
        (Op::Int(_) | Op::Real(_) | Op::Load(_) | Op::Store(_), _) => true,
        (Op::Guard(test) | Op::Branch(test, ..) | Op::Select(test) | Op::HelperIf(test, _), 0 | 1) => match test.cond {
            Cond::FloatEqual | Cond::FloatLess | Cond::FloatLessEqual => bits != 0 || index == 0,
            Cond::Disjoint => !is_mask(bits),
            Cond::Among => false,
            _ => !is_addend,
        },
        _ => false,
    }
}

impl Selector for Assembler {
    fn integer(&mut self, op: IntOp, result: Register, left: Source, right: Source) {
        match op {
            IntOp::FloorDiv | IntOp::Mod => self.divide(op, result, left, right),
            IntOp::Div32 | IntOp::Mod32 => {
                let [dividend, divisor] = [(left, x(0)), (right, x(1))].map(|(it, spare)| self.in_register(it, spare));
                if op == IntOp::Div32 {
                    asm!(self.code; udiv W(result), W(dividend), W(divisor));
                } else {
                    asm!(self.code; udiv W(VALUE), W(dividend), W(divisor); msub W(result), W(VALUE), W(divisor), W(dividend));
                }
            }
            IntOp::Sub if left == Source::Word(0) => {
                let right = self.in_register(right, VALUE);
                asm!(self.code; neg X(result), X(right));
            }
            _ => {
                let left = self.in_register(left, x(0));
                self.compute(op, result, left, right);
            }
        }
    }

    fn real(&mut self, op: FloatOp, result: Register, left: Source, right: Source) {
        let left = self.in_register(left, LEFT_FLOAT);
        match (op, right) {
            (FloatOp::Xor, Source::Float(SIGN)) => return asm!(self.code; fneg D(result), D(left)),
            (FloatOp::And, Source::Float(mask)) if mask == !SIGN => return asm!(self.code; fabs D(result), D(left)),
            _ => {}
        }
        let right = self.in_register(right, RIGHT_FLOAT);
        match op {
            FloatOp::Add => asm!(self.code; fadd D(result), D(left), D(right)),
            FloatOp::Sub => asm!(self.code; fsub D(result), D(left), D(right)),
            FloatOp::Mul => asm!(self.code; fmul D(result), D(left), D(right)),
            FloatOp::Div => asm!(self.code; fdiv D(result), D(left), D(right)),
            // `fmin` and `fmax` have other rules for NaN and for the signs of zero.
            FloatOp::Min => asm!(self.code; fcmp D(left), D(right); fcsel D(result), D(left), D(right), mi),
            FloatOp::Max => asm!(self.code; fcmp D(left), D(right); fcsel D(result), D(left), D(right), gt),
            FloatOp::And => asm!(self.code; and V(result).B8, V(left).B8, V(right).B8),
            FloatOp::Xor => asm!(self.code; eor V(result).B8, V(left).B8, V(right).B8),
        }
    }

    fn square_root(&mut self, result: Register, float: Source) {
        let float = self.in_register(float, result);
        asm!(self.code; fsqrt D(result), D(float));
    }

    fn round(&mut self, rounding: Rounding, result: Register, float: Source) {
        let float = self.in_register(float, result);
        match rounding {
            Rounding::Down => asm!(self.code; frintm D(result), D(float)),
            Rounding::Up => asm!(self.code; frintp D(result), D(float)),
        }
    }

    fn widen(&mut self, result: Register, single: Source) {
        let single = self.in_register(single, result);
        asm!(self.code; fcvt D(result), S(single));
    }

    fn narrow(&mut self, result: Register, float: Source) {
        let float = self.in_register(float, result);
        asm!(self.code; fcvt S(result), D(float));
    }

    fn int_to_float(&mut self, result: Register, integer: Source) {
        let integer = self.in_register(integer, VALUE);
        asm!(self.code; scvtf D(result), X(integer));
    }

    fn float_to_int(&mut self, float: Source, inexact: Label) {
        let float = self.in_register(float, LEFT_FLOAT);
        asm!(self.code
            ; fcvtzs x0, D(float)
            ; scvtf D(RIGHT_FLOAT), x0
            ; fcmp D(RIGHT_FLOAT), D(float)
            // 2^63 saturates to the greatest integer, which converts back to it. So that, like a difference, sets "overflow".
            ; ccmn x0, 1, 0b0001, eq
        );
        self.jump_on(Flags::OVERFLOW, inexact);
    }

    fn jump_if(&mut self, comparison: Comparison, to: Label) {
        self.jump_when(comparison, to);
    }

    fn select(&mut self, comparison: Comparison, result: Register, yes: Source, no: Source) {
        let flags = self.set_flags(comparison);
        let mut operand = |value, spare| if value == Source::Word(0) { ZERO } else { self.in_register(value, spare) };
        match (yes, no) {
            // As the tags of the two booleans are.
            (Source::Word(yes), Source::Word(no)) if yes.abs_diff(no) == 1 => {
                let lesser = operand(Source::Word(yes.min(no)), VALUE);
                self.choose(flags.negated_if(yes > no), result, [lesser; 2], true);
            }
            _ => {
                let operands = [operand(yes, VALUE), operand(no, x(0))];
                self.choose(flags, result, operands, false);
            }
        }
    }
}

impl Assembler {
    /// The processor rounds towards zero, and never traps. That is one too high where a remainder is left whose sign is not the
    /// divisor's.
    fn divide(&mut self, op: IntOp, result: Register, dividend: Source, divisor: Source) {
        let (dividend, divisor) = (self.in_register(dividend, VALUE), self.right_operand(divisor));
        asm!(self.code
            ; sdiv x0, X(dividend), X(divisor)
            ; msub x1, x0, X(divisor), X(dividend)
            ; eor x2, x1, X(divisor)
            ; cmp x1, 0
            ; ccmp x2, 0, 0b0000, ne
        );
        if op == IntOp::Mod {
            asm!(self.code; add x2, x1, X(divisor); csel X(result), x2, x1, mi);
        } else {
            asm!(self.code; sub x2, x0, 1; csel X(result), x2, x0, mi);
        }
    }
}
