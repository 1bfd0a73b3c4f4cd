//! Sets of small integer keys, and how far the list goes that such a set makes.
//!
//! Any border is a right answer for `#`, but programs lean on those that PUC Lua gives: they fill a list by stores, leave a
//! nil in it, and unpack it. Its answer depends on when it last resized the table. Ours is the longest that it could give
//! for the same keys, so no value is lost that it keeps, and a key that it never reaches stays out of the list.

use crate::object::Value;

/// Some of the keys from 1 to [`KeySet::LAST`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct KeySet(u32);

impl KeySet {
    pub(crate) const LAST: usize = u32::BITS as usize;

    /// The set of `key` alone, which is empty unless that is a small integer.
    #[inline(always)]
    pub(crate) fn of(key: Value) -> Self {
        let index = key.as_integer().map_or(u64::MAX, |key| key.wrapping_sub(1) as u64);
        Self(if index < Self::LAST as u64 { 1 << index } else { 0 })
    }

    /// The keys from 1 to `last`.
    #[inline]
    pub(crate) fn up_to(last: usize) -> Self {
        Self(((1u64 << last.min(Self::LAST)) - 1) as u32)
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline]
    pub(crate) fn filter(self, is_kept: impl Fn(i64) -> bool) -> Self {
        let (mut rest, mut kept) = (self.0, 0);
        while rest != 0 {
            kept |= u32::from(is_kept(i64::from(rest.trailing_zeros()) + 1)) << rest.trailing_zeros();
            rest &= rest - 1;
        }
        Self(kept)
    }

    fn has(self, key: usize) -> bool {
        !Self(self.0 & Self::of((key as i64).into()).0).is_empty()
    }

    /// The last key of the list. It goes on past a gap in two cases: within a power of two of places of which more than
    /// half are used, and where a search from the end of such a stretch, or from the start, steps over the gap.
    pub(crate) fn list_end(self) -> usize {
        let mut end = if self.has(1) { self.search_from(1) } else { 0 };
        for places in (1..=Self::LAST.ilog2()).map(|power| 1 << power) {
            let used = self.0 & Self::up_to(places).0;
            if used.count_ones() as usize * 2 > places {
                let goes_on = self.has(places) && self.has(places + 1);
                end = end.max(if goes_on { self.search_from(places) } else { used.ilog2() as usize + 1 });
            }
        }
        end
    }

    /// The border that an exponential search finds from `start`, which is a key and a power of two.
    fn search_from(self, start: usize) -> usize {
        let mut found = start;
        while self.has(found * 2) {
            found *= 2;
        }
        let steps = (0..found.ilog2()).rev().map(|power| 1 << power);
        steps.fold(found, |found, step| if self.has(found + step) { found + step } else { found })
    }
}

impl std::ops::BitOr for KeySet {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
