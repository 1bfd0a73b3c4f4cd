//! Sets of tags: what an instruction has seen, and what the JIT knows a value can be.

use std::ops::{BitAnd, BitOr, Not};

use super::Tag;

/// A set of tags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Seen(pub u16);

impl Seen {
    pub const NUMBER: Self = Self::of(Tag::Integer).with(Tag::Float);

    #[inline(always)]
    pub const fn of(tag: Tag) -> Self {
        Self(1 << tag as u8)
    }

    #[inline(always)]
    pub const fn with(self, tag: Tag) -> Self {
        Self(self.0 | Self::of(tag).0)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, tag: Tag) -> bool {
        self.0 & Self::of(tag).0 != 0
    }

    /// Whether they have a tag in common.
    pub fn overlaps(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    pub fn is_within(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }

    /// The tag, if there is exactly one.
    pub fn only(self) -> Option<Tag> {
        Tag::ALL.get(self.0.trailing_zeros() as usize).copied().filter(|_| self.0.is_power_of_two())
    }
}

impl BitAnd for Seen {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Seen {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Not for Seen {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}
