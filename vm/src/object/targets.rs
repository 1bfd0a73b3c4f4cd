//! The shapes that an access has seen, or the prototypes that a call has reached, in one word.

use std::cell::Cell;

use super::{Seen, Tag};

const UNUSED: u32 = u32::MAX;

/// The identifiers of a site that has seen several.
type List = [Cell<u32>; 8];

/// A few identifiers. The word is 0 for none, odd for one, `Targets::MANY` beside a sample, or else a boxed `List`.
///
/// An instruction that has no targets keeps a set of tags here, in the odd form.
#[derive(Default)]
#[repr(transparent)]
pub struct Targets(Cell<usize>);

impl Targets {
    const MANY: usize = 2;
    /// The bits that tell the forms apart.
    const FORM_BITS: u32 = 2;
    const FORM: usize = (1 << Self::FORM_BITS) - 1;

    #[inline(always)]
    fn odd(number: u32) -> usize {
        (number as usize) << 1 | 1
    }

    #[inline(always)]
    fn single(&self) -> Option<u32> {
        (self.0.get() & 1 == 1).then_some((self.0.get() >> 1) as u32)
    }

    #[inline(always)]
    fn list(&self) -> Option<*mut List> {
        (self.0.get() & Self::FORM == 0 && !self.is_empty()).then_some(self.0.get() as *mut List)
    }

    #[inline(always)]
    pub(crate) fn record(&self, identifier: u32) {
        if self.0.get() != Self::odd(identifier) && !self.are_many() {
            self.record_another(identifier);
        }
    }

    fn record_another(&self, identifier: u32) {
        if let Some(list) = self.list() {
            // SAFETY: the word owns the list.
            match unsafe { &*list }.iter().find(|place| [identifier, UNUSED].contains(&place.get())) {
                Some(place) => place.set(identifier),
                None => drop(Self(self.0.replace((identifier as usize) << Self::FORM_BITS | Self::MANY).into())),
            }
        } else if let Some(first) = self.single() {
            let list: List =
                std::array::from_fn(|index| *[first, identifier].get(index).unwrap_or(&UNUSED)).map(Cell::new);
            self.0.set(Box::into_raw(Box::new(list)) as usize);
        } else {
            self.0.set(Self::odd(identifier));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.get() == 0
    }

    /// Whether there were more than are kept.
    #[inline(always)]
    pub fn are_many(&self) -> bool {
        self.0.get() & Self::FORM == Self::MANY
    }

    /// One of them, if there were many.
    pub fn sample(&self) -> Option<u32> {
        self.are_many().then_some((self.0.get() >> Self::FORM_BITS) as u32)
    }

    /// The identifiers in the order in which they came, or none if there were many.
    pub fn iter(&self) -> impl Iterator<Item = u32> + use<> {
        // SAFETY: the word owns the list.
        let listed = self.list().map(|list| unsafe { &*list }.each_ref().map(Cell::get));
        self.single().into_iter().chain(listed.into_iter().flatten().filter(|&identifier| identifier != UNUSED))
    }

    #[inline(always)]
    pub(super) fn record_tag(&self, tag: Tag) {
        debug_assert!(self.list().is_none());
        self.0.set(self.0.get() | Self::odd(Seen::of(tag).0.into()));
    }

    pub(super) fn tags(&self) -> Seen {
        Seen(self.single().unwrap_or(0) as u16)
    }
}

impl Drop for Targets {
    #[inline]
    fn drop(&mut self) {
        if let Some(list) = self.list() {
            // SAFETY: the word came from a box, and owns it.
            drop(unsafe { Box::from_raw(list) });
        }
    }
}
