//! The memory of an array part: a run of tags and a run of payloads, which grow away from one point.
//!
//! ```text
//!                          origin
//!                            v
//! | .. tag 1 | tag 0 | front | payload 0 | payload 1 | ..
//! ```
//!
//! So an item takes nine bytes, one pointer reaches both runs, and several numbers or their tags can be read at once. `front` is
//! the distance from the start of a buffer to its origin.

use std::cell::Cell;
use std::ops::{Range, RangeBounds};

use crate::object::{Slot, Tag, Value};

/// The origin of an array part.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Origin(*const u8);

/// What tables with no room for items point into. It has a nil under the key 0, and is never written.
static NO_ITEMS: [u64; 2] = [0; 2];

impl Origin {
    /// Where the tag of the key 0 lies. Each later one lies a byte lower.
    pub const TAG_OFFSET: isize = -1 - size_of::<u32>() as isize;
    pub const PAYLOAD_SIZE: usize = size_of::<u64>();

    /// The origin of the tables that have no room for items.
    #[inline(always)]
    pub fn none() -> Self {
        Self(NO_ITEMS.as_ptr().wrapping_add(1).cast())
    }

    /// The bytes before the origin, with room for the keys up to `capacity`.
    #[inline(always)]
    pub const fn front(capacity: usize) -> usize {
        (capacity + Self::TAG_OFFSET.unsigned_abs()).next_multiple_of(Self::PAYLOAD_SIZE)
    }

    /// The bytes on both sides of it.
    #[inline(always)]
    pub const fn size(capacity: usize) -> usize {
        if capacity == 0 { 0 } else { Self::front(capacity) + (capacity + 1) * Self::PAYLOAD_SIZE }
    }

    /// Makes an empty array part.
    ///
    /// # Safety
    /// `start` is aligned, and has [`Origin::size`] bytes that nothing else uses.
    #[inline(always)]
    pub(crate) unsafe fn format(start: *mut u8, capacity: usize) -> Self {
        if capacity == 0 {
            return Self::none();
        }
        let origin = Self(start.wrapping_add(Self::front(capacity)));
        // SAFETY: there is room for the key 0.
        unsafe { origin.write(0, Value::NIL) };
        origin
    }

    /// Moves the keys up to `length` to a buffer of `capacity`, which they may lie in already.
    ///
    /// # Safety
    /// Those keys are initialised, and `buffer` is as for [`Origin::format`].
    pub(crate) unsafe fn move_to(self, length: usize, buffer: *mut u8, capacity: usize) -> Self {
        let (before, front) = (length + Self::TAG_OFFSET.unsigned_abs(), Self::front(capacity));
        // SAFETY: the two runs are one stretch of memory, which fits.
        unsafe {
            let origin = buffer.add(front);
            origin.sub(before).copy_from(self.0.sub(before), before + (length + 1) * Self::PAYLOAD_SIZE);
            origin.cast::<u32>().sub(1).write(front as u32);
            Self(origin)
        }
    }

    /// The start of its buffer.
    ///
    /// # Safety
    /// It came from [`Origin::move_to`].
    #[inline(always)]
    pub(crate) unsafe fn buffer(self) -> usize {
        // SAFETY: that wrote the distance.
        self.address() - unsafe { self.0.cast::<u32>().sub(1).read() } as usize
    }

    /// The same origin, after its buffer has moved from `old` to `new`.
    pub(crate) fn relocated(self, old: usize, new: *mut u8) -> Self {
        Self(new.wrapping_add(self.address() - old))
    }

    pub fn address(self) -> usize {
        self.0 as usize
    }

    #[inline(always)]
    fn tag(self, key: usize) -> *const Cell<Tag> {
        self.0.wrapping_offset(Self::TAG_OFFSET).wrapping_sub(key).cast()
    }

    #[inline(always)]
    fn payload(self, key: usize) -> *const Cell<u64> {
        self.0.cast::<Cell<u64>>().wrapping_add(key)
    }

    /// Gives a key its first value.
    ///
    /// # Safety
    /// There is room for it.
    #[inline(always)]
    pub(crate) unsafe fn write(self, key: usize, value: Value) {
        // SAFETY: as the caller promises.
        unsafe {
            self.tag(key).cast_mut().write(Cell::new(value.tag));
            self.payload(key).cast_mut().write(Cell::new(value.bits));
        }
    }

    /// # Safety
    /// The key is initialised, and stays where it is for `'a`.
    #[inline(always)]
    pub(super) unsafe fn item<'a>(self, key: usize) -> Item<'a> {
        // SAFETY: as the caller promises.
        unsafe { Item { tag: &*self.tag(key), bits: &*self.payload(key) } }
    }

    /// # Safety
    /// As for [`Origin::item`], for each of the keys.
    #[inline(always)]
    pub(super) unsafe fn items<'a>(self, keys: Range<usize>) -> Items<'a> {
        let (count, last) = (keys.end - keys.start, keys.end - 1);
        // SAFETY: as the caller promises.
        unsafe {
            let tags = std::slice::from_raw_parts(self.tag(last), count);
            Items { tags, payloads: std::slice::from_raw_parts(self.payload(keys.start), count) }
        }
    }
}

/// A place that holds a value, whose tag and payload may lie apart.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    tag: &'a Cell<Tag>,
    bits: &'a Cell<u64>,
}

impl Item<'_> {
    #[inline(always)]
    pub fn get(self) -> Value {
        Value { tag: self.tag.get(), bits: self.bits.get() }
    }

    /// Stores without a write barrier.
    #[inline(always)]
    pub fn set(self, value: Value) {
        self.tag.set(value.tag);
        self.bits.set(value.bits);
    }

    #[inline(always)]
    pub fn is_nil(self) -> bool {
        self.tag.get() == Tag::Nil
    }
}

impl<'a> From<&'a Slot> for Item<'a> {
    #[inline(always)]
    fn from(slot: &'a Slot) -> Self {
        Self { tag: &slot.tag, bits: &slot.bits }
    }
}

/// A stretch of an array part.
#[derive(Clone, Copy)]
pub struct Items<'a> {
    /// The last comes first.
    tags: &'a [Cell<Tag>],
    payloads: &'a [Cell<u64>],
}

impl<'a> Items<'a> {
    #[inline(always)]
    pub fn len(self) -> usize {
        self.payloads.len()
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.payloads.is_empty()
    }

    /// The item at an index of the stretch.
    ///
    /// # Panics
    /// If there is none.
    #[inline(always)]
    pub fn at(self, index: usize) -> Item<'a> {
        Item { bits: &self.payloads[index], tag: &self.tags[self.len() - 1 - index] }
    }

    /// The items at these indices, if it has them all.
    #[inline(always)]
    pub fn get(self, range: impl RangeBounds<usize>) -> Option<Self> {
        let payloads = self.payloads.get((range.start_bound().cloned(), range.end_bound().cloned()))?;
        let skipped = (payloads.as_ptr() as usize - self.payloads.as_ptr() as usize) / Origin::PAYLOAD_SIZE;
        Some(Self { tags: &self.tags[self.len() - skipped - payloads.len()..self.len() - skipped], payloads })
    }

    /// [`Items::get`] for indices that it must have.
    #[inline(always)]
    pub fn part(self, range: impl RangeBounds<usize>) -> Self {
        self.get(range).expect("the array part has these items")
    }

    #[inline(always)]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Item<'a>> + ExactSizeIterator + Clone {
        self.tags.iter().rev().zip(self.payloads).map(|(tag, bits)| Item { tag, bits })
    }

    #[inline(always)]
    pub fn values(self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + Clone {
        self.iter().map(Item::get)
    }

    #[inline]
    pub fn has_nil(self) -> bool {
        self.tags.iter().any(|tag| tag.get() == Tag::Nil)
    }

    /// How many are not nil. It looks at many tags at a time.
    #[inline]
    pub fn count_values(self) -> usize {
        let count = |tags: &[Cell<Tag>]| tags.iter().map(|tag| u8::from(tag.get() != Tag::Nil)).sum::<u8>();
        self.tags.chunks(128).map(|tags| usize::from(count(tags))).sum()
    }

    /// Whether any is an object. It looks at many tags at a time.
    #[inline]
    pub fn has_collectable(self) -> bool {
        self.tags.iter().fold(0, |most, tag| most.max(tag.get() as u8)) >= Tag::FIRST_COLLECTABLE as u8
    }

    /// Takes the values of as many items, which may overlap these, without a write barrier.
    #[inline]
    pub fn copy_from(self, source: Items) {
        assert_eq!(self.len(), source.len());
        // SAFETY: the slices are equally long, and cells may be written through any reference.
        unsafe {
            self.tags.as_ptr().cast_mut().copy_from(source.tags.as_ptr(), self.len());
            self.payloads.as_ptr().cast_mut().copy_from(source.payloads.as_ptr(), self.len());
        }
    }
}
