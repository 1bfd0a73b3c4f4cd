//! Operations on integers and floats.

use dynasmrt::DynasmApi;
use perilune_vm::object::Tag;

use super::encode::{self, Alu, Form, RAX, RCX, RDX, Rm, XMM14, XMM15, memory};
use super::{Emitter, Placed};
use crate::ir::{FloatOp, IntOp, Rounding};
use crate::regalloc::{Operand, Register};

/// Orders the operands of a two-operand instruction, and gives the register to compute in: the result's own, unless that
/// would overwrite the second operand.
fn two_address(node: Placed, commutes: bool, scratch: Register) -> (Operand, Operand, Register) {
    let (left, right, result) = (node.args[0], node.args[1], node.result());
    match right == Operand::Register(result) && left != right {
        true if commutes => (right, left, result),
        true => (left, right, scratch),
        false => (left, right, result),
    }
}

impl<'a> Emitter<'a> {
    pub(super) fn integer(&mut self, op: IntOp, node: Placed) {
        match op {
            IntOp::Add => self.add(node),
            IntOp::Sub => self.binary(Some(Alu::Sub), node),
            IntOp::And => self.binary(Some(Alu::And), node),
            IntOp::Or => self.binary(Some(Alu::Or), node),
            IntOp::Xor => self.binary(Some(Alu::Xor), node),
            IntOp::Mul => self.binary(None, node),
            IntOp::Shl => self.shift(4, node),
            IntOp::Shr => self.shift(5, node),
            IntOp::Sar => self.shift(7, node),
            IntOp::MulHigh => {
                self.load_into(RAX, node.args[1]);
                let rm = self.rm(node.args[0], RCX);
                self.put(encode::UNARY, 4, rm);
                self.copy(node.result(), RDX);
            }
            IntOp::FloorDiv | IntOp::Mod => self.divide(op == IntOp::Mod, node),
        }
    }

    fn add(&mut self, node: Placed) {
        let result = node.result();
        let sum = match (node.args[0], node.args[1], self.small_constant(node.args[1])) {
            (Operand::Register(base), _, Some(offset)) if base != result => memory(base, offset),
            (Operand::Register(base), Operand::Register(index), _) if base != result && index != result => {
                Rm::Memory { base, index: Some((index, 1)), offset: 0 }
            }
            _ => return self.binary(Some(Alu::Add), node),
        };
        self.put(encode::LEA, result, sum);
    }

    /// An operation of the common family, or with `None` a product.
    fn binary(&mut self, op: Option<Alu>, node: Placed) {
        let (left, right, register) = two_address(node, op != Some(Alu::Sub), RAX);
        if let (None, Some(factor @ (3 | 5 | 9))) = (op, self.small_constant(right)) {
            let base = self.in_register(left, RAX);
            let product = Rm::Memory { base, index: Some((base, factor as u8 - 1)), offset: 0 };
            return self.put(encode::LEA, node.result(), product);
        }
        if let (None, Some(factor)) = (op, self.small_constant(right)) {
            let rm = self.rm(left, RAX);
            self.put(encode::IMUL_CONSTANT, node.result(), rm);
            return self.code.push_i32(factor);
        }
        self.load_into(register, left);
        if let Some((op, constant)) = op.zip(self.small_constant(right)) {
            encode::alu_constant(&mut self.code, op, true, Rm::Register(register), constant);
        } else {
            self.with_word_operand(op.map_or(encode::IMUL, Alu::form), register, right);
        }
        self.copy(node.result(), register);
    }

    /// A shift, by the number that extends its opcode.
    fn shift(&mut self, kind: u8, node: Placed) {
        let (result, count) = (node.result(), self.small_constant(node.args[1]));
        if count.is_none() {
            self.load_into(RCX, node.args[1]);
        }
        self.load_into(result, node.args[0]);
        self.put(
            if count.is_some() { encode::SHIFT_CONSTANT } else { encode::SHIFT_BY_CL },
            kind,
            Rm::Register(result),
        );
        self.code.extend(count.map(|count| count as u8 & 63));
    }

    fn divide(&mut self, wants_remainder: bool, node: Placed) {
        self.load_into(RCX, node.args[1]);
        self.load_into(RAX, node.args[0]);
        asm!(self.code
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
        self.copy(node.result(), if wants_remainder { RDX } else { RAX });
    }

    pub(super) fn real(&mut self, op: FloatOp, node: Placed) {
        // Sums and products keep their order, since of two NaNs the first one's sign survives.
        let (left, right, register) = two_address(node, matches!(op, FloatOp::And | FloatOp::Xor), XMM14);
        self.load_into(register, left);
        match op {
            FloatOp::Add => self.with_float_operand(encode::ADDSD, register, right),
            FloatOp::Sub => self.with_float_operand(encode::SUBSD, register, right),
            FloatOp::Mul => self.with_float_operand(encode::MULSD, register, right),
            FloatOp::Div => self.with_float_operand(encode::DIVSD, register, right),
            // These would read sixteen aligned bytes of memory.
            FloatOp::And | FloatOp::Xor => {
                let right = Rm::Register(self.in_register(right, XMM15));
                self.put(if op == FloatOp::And { encode::ANDPS } else { encode::XORPS }, register, right);
            }
        }
        self.copy(node.result(), register);
    }

    pub(super) fn float_function(&mut self, form: Form, rounding: Option<Rounding>, node: Placed) {
        // In place, so that it does not wait for what the register held before.
        self.load_into(node.result(), node.args[0]);
        self.put(form, node.result(), Rm::Register(node.result()));
        self.code.extend(rounding.map(|rounding| if rounding == Rounding::Down { 9 } else { 10 }));
    }

    pub(super) fn int_to_float(&mut self, result: Register, integer: Operand) {
        let rm = self.rm(integer, RAX);
        self.put(encode::XORPS, result, Rm::Register(result));
        self.put(encode::CVTSI2SD, result, rm);
    }

    pub(super) fn number_to_float(&mut self, node: Placed) {
        self.load_into(node.result(), node.args[1]);
        let tag = self.rm(node.args[0], RAX);
        encode::alu_constant(&mut self.code, Alu::Cmp, false, tag, Tag::Float as i32);
        asm!(self.code; je BYTE >done);
        self.int_to_float(node.result(), node.args[1]);
        asm!(self.code; done:);
    }

    pub(super) fn float_to_int(&mut self, node: Placed<'a>) {
        let (float, exit) = (self.in_register(node.args[0], XMM14), self.exit_label(node));
        self.put(encode::CVTTSD2SI, RAX, Rm::Register(float));
        self.int_to_float(XMM15, Operand::Register(RAX));
        self.put(encode::UCOMISD, XMM15, Rm::Register(float));
        asm!(self.code; jne =>exit; jp =>exit);
        node.result.into_iter().for_each(|result| self.copy(result, RAX));
    }
}
