//! Comparisons, and the jumps and selections that follow from them. They change only the assembler's own registers.

use super::assembler::Reach;
use super::constants::{as_addend, is_mask};
use super::{ADDRESS, Assembler, LEFT_FLOAT, RIGHT_FLOAT, SP, VALUE};
use crate::ir::{Cond, IntOp};
use crate::masm::{Comparison, Condition, Label, MacroAssembler, Register, Source};

macro_rules! codes {
    ($($number:literal $mnemonic:ident)*) => {
        impl Assembler {
            // dynasm has no way to take the condition as an operand.
            fn put_branch(&mut self, flags: Flags, to: Label) {
                match flags.0 {
                    $($number => asm!(self.code; b.$mnemonic =>to.id),)*
                    _ => unreachable!("no comparison has this code"),
                }
            }

            /// `result = if flags { yes } else { no + increment }`
            pub(super) fn choose(&mut self, flags: Flags, result: Register, [yes, no]: [Register; 2], increment: bool) {
                match (flags.0, increment) {
                    $(
                        ($number, false) => asm!(self.code; csel X(result), X(yes), X(no), $mnemonic),
                        ($number, true) => asm!(self.code; csinc X(result), X(yes), X(no), $mnemonic),
                    )*
                    _ => unreachable!("no comparison has this code"),
                }
            }
        }
    };
}

codes!(0 eq 1 ne 2 hs 3 lo 4 mi 5 pl 6 vs 7 vc 8 hi 9 ls 10 ge 11 lt 12 gt 13 le);

/// A condition code, by the processor's number for it.
#[derive(Clone, Copy)]
pub(super) struct Flags(u8);

impl Flags {
    const EQUAL: Self = Self(0);
    const LOWER: Self = Self(3);
    const MINUS: Self = Self(4);
    pub const OVERFLOW: Self = Self(6);
    const LOWER_OR_SAME: Self = Self(9);
    const LESS: Self = Self(11);
    const LESS_EQUAL: Self = Self(13);

    fn of(cond: Cond) -> Self {
        match cond {
            Cond::Equal | Cond::Disjoint | Cond::FloatEqual => Self::EQUAL,
            Cond::Less => Self::LESS,
            Cond::LessEqual => Self::LESS_EQUAL,
            Cond::Below => Self::LOWER,
            // Unlike the signed codes, these are false for NaN.
            Cond::BelowEqual | Cond::FloatLessEqual => Self::LOWER_OR_SAME,
            Cond::FloatLess => Self::MINUS,
            Cond::Among => unreachable!("a set is tested in another way"),
        }
    }

    pub fn negated_if(self, is_negated: bool) -> Self {
        Self(self.0 ^ u8::from(is_negated))
    }
}

/// A test that a branch makes by itself.
#[derive(Clone, Copy)]
enum Direct {
    IsZero,
    IsClear(u32),
}

impl Direct {
    /// The one that a comparison with a constant comes to, and whether that is its negation.
    fn of(cond: Cond, right: Source) -> Option<(Self, bool)> {
        match (cond, right) {
            (Cond::Equal | Cond::BelowEqual, Source::Word(0)) | (Cond::Below, Source::Word(1)) => {
                Some((Self::IsZero, false))
            }
            (Cond::Less, Source::Word(0)) | (Cond::LessEqual, Source::Word(-1)) => Some((Self::IsClear(63), true)),
            (Cond::Disjoint, Source::Word(mask)) if mask.count_ones() == 1 => {
                Some((Self::IsClear(mask.trailing_zeros()), false))
            }
            _ => None,
        }
    }

    fn reach(self) -> Reach {
        if let Self::IsZero = self { Reach::Branches } else { Reach::BitTests }
    }
}

impl Assembler {
    /// Jumps if a comparison holds.
    pub(super) fn jump_when(&mut self, comparison: Comparison, to: Label) {
        let comparison @ Comparison(condition, left, right) = self.simplest(comparison);
        let direct = Direct::of(condition.cond, right).filter(|(test, _)| to.is_near || self.reach >= test.reach());
        let Some((test, is_opposite)) = direct else {
            let flags = self.compare(comparison);
            return self.jump_on(flags, to);
        };
        let left = self.in_register(left, VALUE);
        match (test, condition.is_negated != is_opposite) {
            (Direct::IsZero, false) => asm!(self.code; cbz X(left), =>to.id),
            (Direct::IsZero, true) => asm!(self.code; cbnz X(left), =>to.id),
            (Direct::IsClear(bit), false) => asm!(self.code; tbz X(left), bit, =>to.id),
            (Direct::IsClear(bit), true) => asm!(self.code; tbnz X(left), bit, =>to.id),
        }
    }

    pub(super) fn jump_on(&mut self, flags: Flags, to: Label) {
        if to.is_near || self.reach >= Reach::Branches {
            return self.put_branch(flags, to);
        }
        let past = self.near_label();
        self.put_branch(flags.negated_if(true), past);
        self.jump(to);
        self.bind(past);
    }

    /// Sets the flags, and gives the code under which the comparison holds.
    pub(super) fn set_flags(&mut self, comparison: Comparison) -> Flags {
        let comparison = self.simplest(comparison);
        self.compare(comparison)
    }

    /// The same comparison with no set of tags, and with any constant on the right.
    fn simplest(&mut self, comparison @ Comparison(condition, left, right): Comparison) -> Comparison {
        let rewritten = |cond, is_opposite: bool| Condition { cond, is_negated: condition.is_negated != is_opposite };
        match (condition.cond, left, right) {
            (Cond::Among, _, Source::Word(set @ 1..))
                if (set >> set.trailing_zeros()).trailing_ones() == set.count_ones() =>
            {
                let (mut tag, first) = (self.in_register(left, VALUE), set.trailing_zeros());
                if first > 0 {
                    self.compute(IntOp::Sub, VALUE, tag, Source::Word(first.into()));
                    tag = VALUE;
                }
                Comparison(rewritten(Cond::Below, false), tag.into(), Source::Word(set.count_ones().into()))
            }
            (Cond::Among, ..) => {
                let (tag, set) = (self.in_register(left, VALUE), self.right_operand(right));
                asm!(self.code; lsr X(VALUE), X(set), X(tag));
                Comparison(rewritten(Cond::Disjoint, true), VALUE.into(), 1.into())
            }
            (cond, Source::Word(_), Source::Register(_) | Source::Memory(_)) => {
                let swapped = match cond {
                    Cond::Less => rewritten(Cond::LessEqual, true),
                    Cond::LessEqual => rewritten(Cond::Less, true),
                    Cond::Below => rewritten(Cond::BelowEqual, true),
                    Cond::BelowEqual => rewritten(Cond::Below, true),
                    Cond::Equal | Cond::Disjoint => condition,
                    _ => return comparison,
                };
                Comparison(swapped, right, left)
            }
            _ => comparison,
        }
    }

    /// The register that has an operand, where another may be in `VALUE`.
    pub(super) fn right_operand(&mut self, operand: Source) -> Register {
        if let Source::Word(word) = operand { self.constant(word) } else { self.in_register(operand, ADDRESS) }
    }

    fn compare(&mut self, Comparison(condition, left, right): Comparison) -> Flags {
        match condition.cond {
            Cond::FloatEqual | Cond::FloatLess | Cond::FloatLessEqual => self.compare_floats(left, right),
            Cond::Disjoint => self.test_bits(left, right),
            _ => self.compare_words(left, right),
        }
        Flags::of(condition.cond).negated_if(condition.is_negated)
    }

    fn compare_words(&mut self, left: Source, right: Source) {
        let left = self.in_register(left, VALUE);
        if let Source::Word(word) = right
            && let Some((bits, shift)) = as_addend(word.unsigned_abs())
        {
            return match word {
                0.. => asm!(self.code; cmp XSP(left), bits, lsl shift),
                _ => asm!(self.code; cmn XSP(left), bits, lsl shift),
            };
        }
        let right = self.right_operand(right);
        if left == SP { asm!(self.code; cmp sp, X(right), uxtx 0) } else { asm!(self.code; cmp X(left), X(right)) }
    }

    fn test_bits(&mut self, left: Source, right: Source) {
        let left = self.in_register(left, VALUE);
        match right {
            Source::Word(mask) if is_mask(mask as u64) => asm!(self.code; tst X(left), mask as u64),
            _ => {
                let right = self.right_operand(right);
                asm!(self.code; tst X(left), X(right));
            }
        }
    }

    fn compare_floats(&mut self, left: Source, right: Source) {
        let left = self.in_register(left, LEFT_FLOAT);
        if right == Source::Float(0) {
            return asm!(self.code; fcmp D(left), 0.0);
        }
        let right = self.in_register(right, RIGHT_FLOAT);
        asm!(self.code; fcmp D(left), D(right));
    }
}
