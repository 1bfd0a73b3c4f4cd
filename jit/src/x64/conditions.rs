//! Comparisons, and the jumps and conditional moves that follow from them.

use super::assembler::in_place;
use super::encode::{self, Alu, AnySize, Extension, Form, Rm};
use super::{Assembler, RAX, RCX, XMM14};
use crate::ir::Cond;
use crate::masm::{Comparison, Condition, Label, MacroAssembler, Outcome, Register, Size, Source};

/// A condition code, by the processor's number for it.
#[derive(Clone, Copy)]
pub(super) struct Flags(u8);

impl Flags {
    const BELOW: Self = Self(2);
    const ABOVE_EQUAL: Self = Self(3);
    const EQUAL: Self = Self(4);
    const BELOW_EQUAL: Self = Self(6);
    const ABOVE: Self = Self(7);
    const SIGN: Self = Self(8);
    const LESS: Self = Self(12);
    const LESS_EQUAL: Self = Self(14);

    /// The code for the same comparison of integers with its operands exchanged.
    fn swapped(self) -> Self {
        match self.0 {
            2 | 3 | 6 | 7 => Self(self.0 ^ 5),
            12..=15 => Self(self.0 ^ 3),
            _ => self,
        }
    }

    pub fn negated_if(self, is_negated: bool) -> Self {
        Self(self.0 ^ u8::from(is_negated))
    }
}

impl From<Condition> for Flags {
    fn from(condition: Condition) -> Self {
        let flags = match condition.cond {
            Cond::Equal | Cond::Disjoint | Cond::FloatEqual => Self::EQUAL,
            Cond::Less => Self::LESS,
            Cond::LessEqual => Self::LESS_EQUAL,
            Cond::Below | Cond::Among => Self::BELOW,
            Cond::BelowEqual => Self::BELOW_EQUAL,
            Cond::FloatLess => Self::ABOVE,
            Cond::FloatLessEqual => Self::ABOVE_EQUAL,
        };
        flags.negated_if(condition.is_negated)
    }
}

impl From<Outcome> for Flags {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Zero => Self::EQUAL,
            Outcome::NotZero => Self::EQUAL.negated_if(true),
            Outcome::Negative => Self::SIGN,
        }
    }
}

/// Whether comparing memory at its own size gives the answer that comparing the loaded word would.
fn compares_in_place(size: Size, cond: Cond, constant: i32) -> bool {
    let is_unsigned = !matches!(cond, Cond::Less | Cond::LessEqual);
    match size {
        Size::U8 => is_unsigned && u8::try_from(constant).is_ok(),
        Size::U32 => is_unsigned && constant >= 0,
        Size::U16 | Size::I16 => false,
        Size::I32 | Size::Word => true,
    }
}

impl Assembler {
    /// Sets the flags from integer operands that need no other register.
    pub(super) fn compare(&mut self, cond: Cond, left: Rm, right: Source) {
        if let Some(constant) = right.small_constant() {
            return self.compare_constant(cond, left.size(), left, constant);
        }
        match (left, in_place(right)) {
            (other, Rm::Register(register)) | (Rm::Register(register), other) if cond == Cond::Disjoint => {
                self.put(AnySize::TEST.of(other.size()), register, other)
            }
            (Rm::Register(left), right) => self.put(Alu::Cmp.form(right.size()), left, right),
            (left, Rm::Register(right)) => self.put(AnySize::COMPARE_MEMORY.of(left.size()), right, left),
            _ => unreachable!("memory is not compared with memory"),
        }
    }

    pub(super) fn compare_constant(&mut self, cond: Cond, size: Size, left: Rm, constant: i32) {
        match (left, size) {
            _ if cond == Cond::Disjoint => {
                encode::with_constant(&mut self.code, AnySize::TEST_CONSTANT, Extension(0), size, left, constant)
            }
            (Rm::Register(RAX), Size::U8) => asm!(self.code; cmp al, constant as i8),
            (Rm::Register(register), Size::Word) if constant == 0 => self.put(AnySize::TEST.of(size), register, left),
            _ => encode::alu_constant(&mut self.code, Alu::Cmp, size, left, constant),
        }
    }

    /// Compares them backwards, because "above" is false for NaN and "below" is not.
    pub(super) fn compare_floats(&mut self, left: Source, right: Source) {
        let right = self.in_register(right, XMM14);
        self.with_float_operand(encode::UCOMISD, right, left);
    }

    /// Sets the flags from any operands, and gives the code under which the comparison holds.
    pub(super) fn compare_any(&mut self, Comparison(condition, left, right): Comparison) -> Flags {
        let cond = condition.cond;
        match (cond, right.small_constant()) {
            (Cond::FloatEqual | Cond::FloatLess | Cond::FloatLessEqual, _) => {
                self.compare_floats(left, right);
                if cond == Cond::FloatEqual {
                    asm!(self.code; setp al; setne cl; or al, cl);
                }
            }
            (Cond::Among, Some(set @ 1..)) if (set >> set.trailing_zeros()).trailing_ones() == set.count_ones() => {
                // A run of tags takes a comparison, which the processor fuses with its jump.
                let tag = self.in_register(left, RAX);
                self.load(RAX, Source::Address(tag, -(set.trailing_zeros() as i32)));
                self.compare_constant(Cond::Below, Size::Word, Rm::Register(RAX), set.count_ones() as i32);
            }
            (Cond::Among, _) => {
                let (bit, set) = (self.in_register(left, RAX), self.in_register(right, RCX));
                self.put(encode::BIT_TEST, bit, Rm::Register(set));
            }
            (_, Some(constant)) => {
                let left = match left {
                    Source::Memory(memory) if compares_in_place(memory.size, cond, constant) => Rm::Memory(memory),
                    _ => Rm::Register(self.in_register(left, RAX)),
                };
                self.compare(cond, left, right);
            }
            (Cond::Disjoint, None) => {
                let (left, right) = (self.rm(left, RAX), self.in_register(right, RCX));
                self.compare(cond, left, right.into());
            }
            (_, None) if left.small_constant().is_some() && matches!(right, Source::Register(_)) => {
                self.compare(cond, in_place(right), left);
                return Flags::from(condition).swapped();
            }
            (_, None) => {
                let left = self.in_register(left, RAX);
                self.with_word_operand(Alu::Cmp.form(Size::Word), left, right);
            }
        }
        condition.into()
    }

    pub(super) fn jump_on(&mut self, flags: Flags, to: Label) {
        // dynasm has no way to take the condition as an operand.
        macro_rules! jumps {
            ($($number:literal $mnemonic:ident)*) => {
                match (flags.0, to.is_near) {
                    $(
                        ($number, true) => asm!(self.code; $mnemonic BYTE =>to.id),
                        ($number, false) => asm!(self.code; $mnemonic =>to.id),
                    )*
                    _ => unreachable!("no comparison has this code"),
                }
            };
        }
        jumps!(2 jb 3 jae 4 je 5 jne 6 jbe 7 ja 8 js 12 jl 13 jge 14 jle 15 jg);
    }

    pub(super) fn move_on(&mut self, flags: Flags, to: Register, from: Rm) {
        const OPCODES: [[u8; 2]; 16] = {
            let (mut opcodes, mut number) = ([[0x0F, 0x40]; 16], 0);
            while number < 16 {
                opcodes[number][1] += number as u8;
                number += 1;
            }
            opcodes
        };
        self.put(Form(0, true, &OPCODES[usize::from(flags.0)]), to, from);
    }
}
