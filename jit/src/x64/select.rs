//! Instruction selection for the nodes that compute. It uses `rax`, `rcx`, `rdx`, `xmm14` and `xmm15` for scratch.

use dynasmrt::DynasmApi;

use super::assembler::{alu, shift_extension};
use super::encode::{self, Extension, Form, Rm};
use super::{Assembler, RAX, RCX, RDX, XMM14, XMM15};
use crate::ir::{Cond, FloatOp, IntOp, Rounding};
use crate::masm::{Comparison, Condition, Label, MacroAssembler, Memory, Register, Selector, Size, Source, word_at};

/// Orders the operands of a two-operand instruction, and gives the register to compute in: the result's own, unless that
/// would overwrite the second operand.
fn two_address(
    result: Register,
    [left, right]: [Source; 2],
    commutes: bool,
    scratch: Register,
) -> (Source, Source, Register) {
    match right == result.into() && left != right {
        true if commutes => (right, left, result),
        true => (left, right, scratch),
        false => (left, right, result),
    }
}

/// The address that is the sum of two operands, if an addition would need a move first.
fn as_address(result: Register, left: Source, right: Source) -> Option<Memory> {
    match (left, right) {
        (Source::Register(base), _) if base == result => None,
        (Source::Register(base), Source::Register(index)) if index != result => {
            Some(word_at(base, 0).indexed(index, 1))
        }
        (Source::Register(base), _) => Some(word_at(base, right.small_constant()?)),
        _ => None,
    }
}

impl Selector for Assembler {
    fn integer(&mut self, op: IntOp, result: Register, left: Source, right: Source) {
        match op {
            IntOp::Add => match as_address(result, left, right) {
                Some(sum) => self.put(encode::LEA, result, Rm::Memory(sum)),
                None => self.binary(op, result, left, right),
            },
            IntOp::Sub if left == Source::Word(0) => {
                self.load(result, right);
                self.put(encode::UNARY, Extension(3), Rm::Register(result));
            }
            IntOp::Sub | IntOp::And | IntOp::Or | IntOp::Xor | IntOp::Mul => self.binary(op, result, left, right),
            IntOp::Shl | IntOp::Shr | IntOp::Sar => self.shift(op, result, left, right),
            IntOp::MulHigh => {
                self.load(RAX, right);
                let factor = self.rm(left, RCX);
                self.put(encode::UNARY, Extension(4), factor);
                self.load(result, RDX);
            }
            IntOp::FloorDiv | IntOp::Mod => {
                self.divide(left, right);
                self.load(result, if op == IntOp::Mod { RDX } else { RAX });
            }
            IntOp::Div32 | IntOp::Mod32 => {
                self.load(RCX, right);
                self.load(RAX, left);
                asm!(self.code; xor edx, edx; div ecx);
                self.load(result, if op == IntOp::Mod32 { RDX } else { RAX });
            }
        }
    }

    fn real(&mut self, op: FloatOp, result: Register, left: Source, right: Source) {
        // Sums and products keep their order if both may be NaN, since of two NaNs the first one's sign survives.
        let is_number = matches!(left, Source::Float(bits) if !f64::from_bits(bits).is_nan());
        let commutes =
            matches!(op, FloatOp::And | FloatOp::Xor) || is_number && matches!(op, FloatOp::Add | FloatOp::Mul);
        let (left, right, register) = two_address(result, [left, right], commutes, XMM14);
        self.load(register, left);
        match op {
            FloatOp::Add => self.with_float_operand(encode::ADDSD, register, right),
            FloatOp::Sub => self.with_float_operand(encode::SUBSD, register, right),
            FloatOp::Mul => self.with_float_operand(encode::MULSD, register, right),
            FloatOp::Div => self.with_float_operand(encode::DIVSD, register, right),
            FloatOp::Min => self.with_float_operand(encode::MINSD, register, right),
            FloatOp::Max => self.with_float_operand(encode::MAXSD, register, right),
            // These would read sixteen aligned bytes of memory.
            FloatOp::And | FloatOp::Xor => {
                let right = Rm::Register(self.in_register(right, XMM15));
                self.put(if op == FloatOp::And { encode::ANDPS } else { encode::XORPS }, register, right);
            }
        }
        self.load(result, register);
    }

    fn square_root(&mut self, result: Register, float: Source) {
        self.float_function(encode::SQRTSD, result, float);
    }

    fn round(&mut self, rounding: Rounding, result: Register, float: Source) {
        self.float_function(encode::ROUNDSD, result, float);
        self.code.push(if rounding == Rounding::Down { 9 } else { 10 });
    }

    fn widen(&mut self, result: Register, single: Source) {
        self.float_function(encode::CVTSS2SD, result, single);
    }

    fn narrow(&mut self, result: Register, float: Source) {
        self.float_function(encode::CVTSD2SS, result, float);
    }

    fn int_to_float(&mut self, result: Register, integer: Source) {
        let integer = self.rm(integer, RAX);
        // The conversion keeps the upper half of its register, and so would wait for whatever wrote that.
        self.put(encode::XORPS, result, Rm::Register(result));
        self.put(encode::CVTSI2SD, result, integer);
    }

    fn float_to_int(&mut self, float: Source, inexact: Label) {
        let float = Rm::Register(self.in_register(float, XMM14));
        self.put(encode::CVTTSD2SI, RAX, float);
        self.int_to_float(XMM15, RAX.into());
        self.put(encode::UCOMISD, XMM15, float);
        asm!(self.code; jne =>inexact.id; jp =>inexact.id);
    }

    fn whole_to_int(&mut self, float: Source, too_large: Label) {
        let float = Rm::Register(self.in_register(float, XMM14));
        self.put(encode::CVTTSD2SI, RAX, float);
        // What does not fit becomes the least integer, from which alone 1 cannot be taken.
        asm!(self.code; cmp rax, 1; jo =>too_large.id);
    }

    fn jump_if(&mut self, comparison: Comparison, to: Label) {
        if let Comparison(Condition { cond: Cond::FloatEqual, is_negated }, left, right) = comparison {
            self.compare_floats(left, right);
            return match is_negated {
                true => asm!(self.code; jne =>to.id; jp =>to.id),
                false => asm!(self.code; jp BYTE >unordered; je =>to.id; unordered:),
            };
        }
        let flags = self.compare_any(comparison);
        self.jump_on(flags, to);
    }

    fn select(&mut self, comparison: Comparison, result: Register, yes: Source, no: Source) {
        let flags = self.compare_any(comparison);
        // Starts with whichever the result's register has already, if either.
        let is_reversed = yes == result.into();
        let (first, other) = if is_reversed { (yes, no) } else { (no, yes) };
        self.load(result, first);
        let other = self.rm(other, RAX);
        self.move_on(flags.negated_if(is_reversed), result, other);
    }
}

impl Assembler {
    /// An operand as a register or a word of memory: where it is, or else in `scratch`.
    pub(super) fn rm(&mut self, operand: Source, scratch: Register) -> Rm {
        match operand {
            Source::Memory(memory) if memory.size == Size::Word => Rm::Memory(memory),
            _ => Rm::Register(self.in_register(operand, scratch)),
        }
    }

    /// An instruction that takes a word from anywhere. It may use `rcx`.
    pub(super) fn with_word_operand(&mut self, form: Form, register: Register, operand: Source) {
        if let Source::Word(word) = operand {
            return self.put_pooled(form, register, word as u64);
        }
        let operand = self.rm(operand, RCX);
        self.put(form, register, operand);
    }

    /// An instruction that takes a float from anywhere. It may use `xmm15`.
    pub(super) fn with_float_operand(&mut self, form: Form, register: Register, operand: Source) {
        if let Source::Float(bits) = operand {
            return self.put_pooled(form, register, bits);
        }
        let operand = self.rm(operand, XMM15);
        self.put(form, register, operand);
    }

    /// An operation of the common family, or a product.
    fn binary(&mut self, op: IntOp, result: Register, left: Source, right: Source) {
        let (left, right, register) = two_address(result, [left, right], op != IntOp::Sub, RAX);
        match (op, right.small_constant()) {
            (IntOp::Mul, Some(factor)) => return self.multiply_by(factor, result, left),
            (_, Some(_)) => {
                self.load(register, left);
                self.update(op, register, right);
            }
            (_, None) => {
                self.load(register, left);
                self.with_word_operand(alu(op).map_or(encode::IMUL, |op| op.form(Size::Word)), register, right);
            }
        }
        self.load(result, register);
    }

    fn multiply_by(&mut self, factor: i32, result: Register, value: Source) {
        if let 3 | 5 | 9 = factor {
            let base = self.in_register(value, RAX);
            return self.put(encode::LEA, result, Rm::Memory(word_at(base, 0).indexed(base, factor as u8 - 1)));
        }
        let value = self.rm(value, RAX);
        self.put(encode::IMUL_CONSTANT, result, value);
        self.code.push_i32(factor);
    }

    fn shift(&mut self, op: IntOp, result: Register, value: Source, count: Source) {
        if count.small_constant().is_some() {
            self.load(result, value);
            return self.update(op, result, count);
        }
        self.load(RCX, count);
        self.load(result, value);
        self.put(encode::SHIFT_BY_CL, shift_extension(op), Rm::Register(result));
    }

    /// Puts the quotient, rounded down, in `rax` and the remainder in `rdx`.
    fn divide(&mut self, dividend: Source, divisor: Source) {
        self.load(RCX, divisor);
        self.load(RAX, dividend);
        asm!(self.code
            // Small operands that are not negative need no adjustment, and a shorter division.
            ; mov rdx, rax
            ; or rdx, rcx
            ; shr rdx, 32
            ; jnz BYTE >wide
            ; div ecx
            ; jmp BYTE >done
            ; wide:
            // The least integer divided by -1 would trap.
            ; cmp rcx, -1
            ; jne BYTE >divide
            ; neg rax
            ; xor edx, edx
            ; jmp BYTE >done
            ; divide:
            ; cqo
            ; idiv rcx
            ; test rdx, rdx
            ; jz BYTE >done
            ; xor rdx, rcx
            ; js BYTE >adjust
            ; xor rdx, rcx
            ; jmp BYTE >done
            ; adjust:
            ; xor rdx, rcx
            ; add rdx, rcx
            ; dec rax
            ; done:
        );
    }

    /// Computes in place, so that the instruction does not wait for what its register held before.
    fn float_function(&mut self, form: Form, result: Register, float: Source) {
        self.load(result, float);
        self.put(form, result, Rm::Register(result));
    }
}
