//! Operations on words that take one instruction, once their right operand is in a form that it can hold.

use super::constants::{as_addend, is_mask};
use super::{Assembler, VALUE};
use crate::ir::IntOp;
use crate::masm::{MacroAssembler, Register, Source};

impl Assembler {
    /// `result = left op right`, for anything but a division. `left` is `VALUE` only if `right` is a constant.
    pub(super) fn compute(&mut self, op: IntOp, result: Register, left: Register, right: Source) {
        let Source::Word(word) = right else {
            let right = self.in_register(right, VALUE);
            return self.compute_in_registers(op, result, left, right);
        };
        let (bits, count) = (word as u64, word as u32 % u64::BITS);
        match op {
            IntOp::Add => self.add_constant(result, left, word),
            IntOp::Sub => self.add_constant(result, left, word.wrapping_neg()),
            IntOp::And if is_mask(bits) => asm!(self.code; and XSP(result), X(left), bits),
            IntOp::Or if is_mask(bits) => asm!(self.code; orr XSP(result), X(left), bits),
            IntOp::Xor if is_mask(bits) => asm!(self.code; eor XSP(result), X(left), bits),
            IntOp::Xor if word == -1 => asm!(self.code; mvn X(result), X(left)),
            IntOp::Shl => asm!(self.code; lsl X(result), X(left), count),
            IntOp::Shr => asm!(self.code; lsr X(result), X(left), count),
            IntOp::Sar => asm!(self.code; asr X(result), X(left), count),
            IntOp::Mul if bits.wrapping_sub(1).is_power_of_two() => {
                asm!(self.code; add X(result), X(left), X(left), lsl bits.wrapping_sub(1).ilog2())
            }
            _ => {
                let right = self.constant(word);
                self.compute_in_registers(op, result, left, right);
            }
        }
    }

    fn compute_in_registers(&mut self, op: IntOp, result: Register, left: Register, right: Register) {
        macro_rules! instructions {
            ($($op:ident $mnemonic:ident)*) => {
                match op {
                    $(IntOp::$op => asm!(self.code; $mnemonic X(result), X(left), X(right)),)*
                    _ => unreachable!("a division takes several instructions"),
                }
            };
        }
        instructions!(Add add Sub sub Mul mul MulHigh umulh And and Or orr Xor eor Shl lsl Shr lsr Sar asr);
    }

    pub(super) fn compute_in_32_bits(&mut self, op: IntOp, result: Register, left: Register, right: Register) {
        macro_rules! instructions {
            ($($op:ident $mnemonic:ident)*) => {
                match op {
                    $(IntOp::$op => asm!(self.code; $mnemonic W(result), W(left), W(right)),)*
                    _ => unreachable!("{op:?} takes whole words"),
                }
            };
        }
        instructions!(Add add Sub sub And and Or orr Xor eor);
    }

    /// `to = from + amount`. Either may be the stack pointer. It may change `CONSTANT` only if they are the same.
    pub(super) fn add_constant(&mut self, to: Register, from: Register, amount: i64) {
        match as_addend(amount.unsigned_abs()) {
            _ if amount == 0 => self.copy(to, from),
            Some((bits, shift)) if amount > 0 => asm!(self.code; add XSP(to), XSP(from), bits, lsl shift),
            Some((bits, shift)) => asm!(self.code; sub XSP(to), XSP(from), bits, lsl shift),
            None => {
                let amount =
                    if to == from { self.constant(amount) } else { self.in_register(Source::Word(amount), to) };
                asm!(self.code; add XSP(to), XSP(from), X(amount), uxtx 0);
            }
        }
    }
}
