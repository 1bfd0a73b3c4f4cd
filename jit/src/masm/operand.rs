//! What instructions work on: registers, memory, constants, conditions and labels.

use dynasmrt::DynamicLabel;

use crate::ir::{Cond, Test, Width};

/// A machine register of either kind, by a number below [`Register::COUNT`] that the target chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u8);

impl Register {
    pub const COUNT: usize = perilune_vm::compiled::MACHINE_REGISTERS;

    /// Its place in a list that has an element for each register.
    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..Self::COUNT as u8).map(Self)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet(u64);

impl RegisterSet {
    pub fn iter(self) -> impl Iterator<Item = Register> {
        let rests = std::iter::successors(Some(self.0), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(|rest| Register(rest.trailing_zeros() as u8))
    }
}

impl FromIterator<Register> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> Self {
        Self(registers.into_iter().fold(0, |set, register| set | 1 << register.0))
    }
}

/// How much memory is accessed, and how a load extends it. A float is a `Word` whose register is a float's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    U8,
    U16,
    I16,
    U32,
    I32,
    Word,
}

impl From<Width> for Size {
    fn from(width: Width) -> Self {
        match width {
            Width::U8 => Self::U8,
            Width::U32 => Self::U32,
            Width::I32 => Self::I32,
            Width::Word | Width::Float => Self::Word,
        }
    }
}

/// The memory at `base + index * scale + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    pub size: Size,
    pub base: Register,
    /// With its scale, which is 1, 2, 4 or 8.
    pub index: Option<(Register, u8)>,
    pub offset: i32,
}

impl Memory {
    pub fn indexed(self, index: Register, scale: u8) -> Self {
        Self { index: Some((index, scale)), ..self }
    }
}

macro_rules! memory_of_each_size {
    ($($name:ident $size:ident)*) => {$(
        pub const fn $name(base: Register, offset: i32) -> Memory {
            Memory { size: Size::$size, base, index: None, offset }
        }
    )*};
}

memory_of_each_size!(u8_at U8 u16_at U16 i16_at I16 u32_at U32 i32_at I32 word_at Word);

/// Where an instruction takes a value from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Register(Register),
    Memory(Memory),
    /// The sum of a register and an offset.
    Address(Register, i32),
    Word(i64),
    /// The bits of a float.
    Float(u64),
}

impl Source {
    /// The value of a constant that any instruction can hold.
    pub fn small_constant(self) -> Option<i32> {
        if let Self::Word(word) = self { word.try_into().ok() } else { None }
    }

    /// The address of Rust's code or data.
    pub fn pointer<T>(pointer: *const T) -> Self {
        Self::Word(pointer as i64)
    }
}

impl From<Register> for Source {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<Memory> for Source {
    fn from(memory: Memory) -> Self {
        Self::Memory(memory)
    }
}

impl From<i32> for Source {
    fn from(constant: i32) -> Self {
        Self::Word(constant.into())
    }
}

/// A comparison, or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition {
    pub cond: Cond,
    pub is_negated: bool,
}

impl From<Test> for Condition {
    fn from(test: Test) -> Self {
        Self { cond: test.cond, is_negated: test.is_negated }
    }
}

pub const EQUAL: Condition = Condition { cond: Cond::Equal, is_negated: false };
pub const NOT_EQUAL: Condition = Condition { cond: Cond::Equal, is_negated: true };
pub const LESS: Condition = Condition { cond: Cond::Less, is_negated: false };
pub const BELOW: Condition = Condition { cond: Cond::Below, is_negated: false };
pub const BELOW_EQUAL: Condition = Condition { cond: Cond::BelowEqual, is_negated: false };
pub const ABOVE: Condition = Condition { cond: Cond::BelowEqual, is_negated: true };
pub const ABOVE_EQUAL: Condition = Condition { cond: Cond::Below, is_negated: true };
pub const DISJOINT: Condition = Condition { cond: Cond::Disjoint, is_negated: false };

/// A condition with its left and right operands.
#[derive(Clone, Copy, Debug)]
pub struct Comparison(pub Condition, pub Source, pub Source);

/// What the result of an operation can be tested for, at no cost where the operation sets flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Zero,
    NotZero,
    Negative,
}

/// A place in the code.
#[derive(Clone, Copy, Debug)]
pub struct Label {
    pub id: DynamicLabel,
    /// Every jump to it is at most a dozen instructions away, and so may have a short encoding.
    pub is_near: bool,
}
