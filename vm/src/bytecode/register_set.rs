//! A set of the registers of one frame.

use std::fmt;
use std::ops::{BitOr, BitOrAssign, Range};

use super::{MAX_FRAME_SIZE, Register};

pub(super) const WORD_BITS: usize = u64::BITS as usize;

/// A set of registers below [`MAX_FRAME_SIZE`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RegisterSet(pub(super) [u64; MAX_FRAME_SIZE / WORD_BITS]);

impl RegisterSet {
    /// Whether `register` is a member.
    #[inline]
    pub fn contains(&self, register: Register) -> bool {
        let index = usize::from(register);
        self.0.get(index / WORD_BITS).is_some_and(|word| word >> (index % WORD_BITS) & 1 == 1)
    }

    /// Adds `register`.
    #[inline]
    pub fn insert(&mut self, register: Register) {
        self.0[usize::from(register) / WORD_BITS] |= 1 << (usize::from(register) % WORD_BITS);
    }

    /// Takes `register` out.
    #[inline]
    pub fn remove(&mut self, register: Register) {
        self.0[usize::from(register) / WORD_BITS] &= !(1 << (usize::from(register) % WORD_BITS));
    }

    /// Adds each of `registers`.
    pub fn insert_range(&mut self, registers: Range<Register>) {
        registers.for_each(|register| self.insert(register));
    }

    /// How many members it has.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.iter().filter(|&&word| word != 0).map(|word| word.count_ones() as usize).sum()
    }

    /// Whether it has no members.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The members of either set.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }

    /// The members that `other` lacks.
    #[must_use]
    pub fn difference(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & !other.0[index]))
    }

    /// The members, lowest first.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Register> + use<> {
        let mut words = self.0;
        let mut index = 0;
        std::iter::from_fn(move || {
            while *words.get(index)? == 0 {
                index += 1;
            }
            let bit = words[index].trailing_zeros() as usize;
            words[index] &= words[index] - 1;
            Some((index * WORD_BITS + bit) as Register)
        })
    }
}

impl BitOr for RegisterSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.union(other)
    }
}

impl BitOrAssign for RegisterSet {
    fn bitor_assign(&mut self, other: Self) {
        *self = self.union(other);
    }
}

impl FromIterator<Register> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> Self {
        let mut set = Self::default();
        registers.into_iter().for_each(|register| set.insert(register));
        set
    }
}

impl fmt::Debug for RegisterSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.iter()).finish()
    }
}
