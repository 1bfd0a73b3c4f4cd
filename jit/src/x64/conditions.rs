//! Tests, and the jumps and selections that follow from them.

use dynasmrt::{DynamicLabel, DynasmApi};

use super::encode::{self, Alu, Form, RAX, RCX, Rm, XMM14};
use super::{Emitter, Placed};
use crate::ir::{Access, BlockId, Cond, Test, Width};
use crate::regalloc::Operand;

/// A condition code, by its number. Flipping the lowest bit negates it.
type Flags = u8;
const BELOW: Flags = 2;
const ABOVE_EQUAL: Flags = 3;
const EQUAL: Flags = 4;
const BELOW_EQUAL: Flags = 6;
const ABOVE: Flags = 7;
const LESS: Flags = 12;
const LESS_EQUAL: Flags = 14;

impl Emitter<'_> {
    /// Sets the flags, and gives the code under which the test holds. It may use `rax` and `rcx`.
    fn test(&mut self, test: Test, args: &[Operand]) -> Flags {
        let (left, right) = (args[0], args[1]);
        let code = match test.cond {
            Cond::Equal | Cond::Disjoint | Cond::FloatEqual => EQUAL,
            Cond::Less => LESS,
            Cond::LessEqual => LESS_EQUAL,
            Cond::Below | Cond::Among => BELOW,
            Cond::BelowEqual => BELOW_EQUAL,
            Cond::FloatLess => ABOVE,
            Cond::FloatLessEqual => ABOVE_EQUAL,
        };
        match (test.cond, test.memory, self.small_constant(right)) {
            (_, Some(access), Some(constant)) => self.test_memory(test.cond, access, args, constant),
            (Cond::FloatEqual | Cond::FloatLess | Cond::FloatLessEqual, ..) => {
                // Backwards, because "above" is false for NaN and "below" is not.
                let right = self.in_register(right, XMM14);
                self.with_float_operand(encode::UCOMISD, right, left);
                if test.cond == Cond::FloatEqual {
                    asm!(self.code; setp al; setne cl; or al, cl);
                }
            }
            (Cond::Among, ..) => {
                let (tag, set) = (self.in_register(left, RAX), self.in_register(right, RCX));
                self.put(encode::BIT_TEST, tag, Rm::Register(set));
            }
            (Cond::Disjoint, ..) => {
                let (left, right) = (self.rm(left, RAX), self.in_register(right, RCX));
                self.put(encode::TEST, right, left);
            }
            (_, _, Some(constant)) => match self.source(left) {
                super::operands::Source::FrameByte(offset)
                    if test.cond == Cond::Equal && u8::try_from(constant).is_ok() =>
                {
                    self.put(Form(0, false, &[0x80]), Alu::Cmp as u8, encode::memory(encode::FRAME, offset));
                    self.code.push(constant as u8);
                }
                _ => {
                    let left = self.rm(left, RAX);
                    encode::alu_constant(&mut self.code, Alu::Cmp, true, left, constant);
                }
            },
            _ => {
                let left = self.in_register(left, RAX);
                self.with_word_operand(Alu::Cmp.form(), left, right);
            }
        }
        code ^ u8::from(test.is_negated)
    }

    fn test_memory(&mut self, cond: Cond, access: Access, args: &[Operand], constant: i32) {
        let (rm, is_wide) = (self.address(access, args), access.width == Width::Word);
        match (access.width == Width::U8, cond == Cond::Disjoint) {
            (true, is_mask) => {
                self.put(
                    Form(0, false, if is_mask { &[0xF6] } else { &[0x80] }),
                    if is_mask { 0 } else { Alu::Cmp as u8 },
                    rm,
                );
                self.code.push(constant as u8);
            }
            (false, true) => {
                self.put(Form(0, is_wide, &[0xF7]), 0, rm);
                self.code.push_i32(constant);
            }
            (false, false) => encode::alu_constant(&mut self.code, Alu::Cmp, is_wide, rm, constant),
        }
    }

    pub(super) fn jump_if(&mut self, test: Test, args: &[Operand], label: DynamicLabel) {
        match self.test(test, args) {
            2 => asm!(self.code; jb =>label),
            3 => asm!(self.code; jae =>label),
            4 => asm!(self.code; je =>label),
            5 => asm!(self.code; jne =>label),
            6 => asm!(self.code; jbe =>label),
            7 => asm!(self.code; ja =>label),
            12 => asm!(self.code; jl =>label),
            13 => asm!(self.code; jge =>label),
            14 => asm!(self.code; jle =>label),
            _ => asm!(self.code; jg =>label),
        }
    }

    pub(super) fn jump(&mut self, target: BlockId) {
        if Some(self.destination(target)) != self.following {
            let label = self.label(target);
            asm!(self.code; jmp =>label);
        }
    }

    pub(super) fn branch(&mut self, test: Test, yes: BlockId, no: BlockId, node: Placed) {
        let falls_to_yes = Some(self.destination(yes)) == self.following
            || self.graph[self.destination(no)].is_cold && Some(self.destination(no)) != self.following;
        let (test, taken, other) = if falls_to_yes { (!test, no, yes) } else { (test, yes, no) };
        let label = self.label(taken);
        self.jump_if(test, node.args, label);
        self.jump(other);
    }

    pub(super) fn select(&mut self, test: Test, node: Placed) {
        const MOVES_IF: [[u8; 2]; 16] = {
            let (mut opcodes, mut code) = ([[0x0F, 0x40]; 16], 0);
            while code < 16 {
                opcodes[code][1] += code as u8;
                code += 1;
            }
            opcodes
        };
        let code = self.test(test, node.args);
        // Starts with whichever the result's register has already, if either.
        let is_reversed = node.args[2] == Operand::Register(node.result());
        let (first, other) = if is_reversed { (node.args[2], node.args[3]) } else { (node.args[3], node.args[2]) };
        self.load_into(node.result(), first);
        let other = self.rm(other, RAX);
        self.put(Form(0, true, &MOVES_IF[usize::from(code ^ u8::from(is_reversed))]), node.result(), other);
    }
}
