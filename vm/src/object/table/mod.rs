//! A table has three parts: fields laid out by its shape, an array for the keys `1..=length`, and a hash part.
//!
//! Storing nil changes no layout. The hash part never holds a value under a key in `1..=length + 1`, so a border of the
//! array is a border of the table. Traversal takes the key 0, the array, the fields and the hash part, the last two in the
//! order of insertion: it depends neither on hashes nor on addresses.

mod hash;
mod key_set;
mod work;

use std::cell::Cell;

pub use hash::{Entry, HashPart};
pub(crate) use key_set::KeySet;
pub(crate) use work::count_table_work;
pub use work::table_work;

use super::{ShapeId, Slot, Value};
use crate::heap::{Gc, Header};

/// See the module. Room for the first fields and items follows the table itself.
///
/// The header's `aux` is the capacity of `fields`, and its `extra` holds the flags below.
#[repr(C, align(8))]
pub struct Table {
    pub header: Header,
    pub(crate) shape: Cell<ShapeId>,
    pub metatable: Cell<Option<Gc<Table>>>,
    pub(crate) fields: Cell<*const Slot>,
    pub(crate) array: Cell<*const Slot>,
    pub(crate) length: Cell<u32>,
    /// The capacity of `array`, with [`Table::SCATTERED`] set while the hash part may have positive integer keys.
    pub(crate) capacity: Cell<u32>,
    pub(crate) hash: Cell<Option<Gc<HashPart>>>,
}

impl Table {
    /// Makes the capacity negative, so that one signed comparison says whether an append is simple.
    pub const SCATTERED: u32 = 1 << 31;
    /// The fields, and the array part, are buffers of their own.
    pub(crate) const OWNS_FIELDS: u8 = 1;
    pub(crate) const OWNS_ARRAY: u8 = 2;
    /// Keys have been dropped from the array part, which a traversal may still stand at.
    pub(crate) const TRIMMED: u8 = 4;
    /// It has, or has had, the key 0.
    pub const HAS_ZERO: u8 = 8;
    /// Traversals have spent too long on the holes of its array part. The next one to start sheds them.
    pub const SPARSE: u8 = 16;
    /// Up to this capacity, an array part is left as it is, however few items it has.
    pub(crate) const SMALL_ARRAY: usize = 256;

    /// The bytes that a new table takes.
    pub const fn size(fields: usize, items: usize) -> usize {
        size_of::<Self>() + (fields + items) * size_of::<Slot>()
    }

    /// Notes that it serves as a metatable, so that changes to its metamethods are noticed.
    #[inline]
    pub fn observe_as_metatable(&self) {
        self.header.set(Header::METATABLE | Header::OBSERVED);
    }

    #[inline(always)]
    pub fn shape(&self) -> ShapeId {
        self.shape.get()
    }

    /// The hash part. It is stale once the table gains a key.
    #[inline(always)]
    pub fn hash(&self) -> Option<Gc<HashPart>> {
        self.hash.get()
    }

    /// Whether any of `flags` is set.
    #[inline(always)]
    pub(crate) fn has(&self, flags: u8) -> bool {
        self.header.extra.get() & flags != 0
    }

    #[inline(always)]
    pub(crate) fn set_flags(&self, flags: u8) {
        self.header.extra.set(self.header.extra.get() | flags);
    }

    #[inline(always)]
    pub(crate) fn clear_flags(&self, flags: u8) {
        self.header.extra.set(self.header.extra.get() & !flags);
    }

    /// The array part, which may have holes. The slice is stale once the table gains a key or [`Table::border`] runs.
    #[inline(always)]
    pub fn array(&self) -> &[Slot] {
        // SAFETY: `array` is never null, and its first `length` slots are initialised.
        unsafe { std::slice::from_raw_parts(self.array.get(), self.length.get() as usize) }
    }

    #[inline(always)]
    pub fn array_capacity(&self) -> usize {
        (self.capacity.get() & !Self::SCATTERED) as usize
    }

    #[inline(always)]
    pub(crate) fn set_array_capacity(&self, capacity: usize) {
        self.capacity.set(capacity as u32 | self.capacity.get() & Self::SCATTERED);
    }

    /// The hash part, if it may have keys that belong in a longer array part.
    #[inline(always)]
    pub(crate) fn scattered_part(&self) -> Option<Gc<HashPart>> {
        self.hash.get().filter(|_| self.capacity.get() & Self::SCATTERED != 0)
    }

    /// The slot of `key`, if it lies in the array part.
    #[inline(always)]
    pub fn item(&self, key: i64) -> Option<&Slot> {
        let index = (key as u64).wrapping_sub(1);
        // SAFETY: the index is below the length.
        (index < u64::from(self.length.get())).then(|| unsafe { &*self.array.get().add(index as usize) })
    }

    /// The field at `index`.
    ///
    /// # Safety
    /// The index is below the capacity, and for a read below the shape's number of fields.
    #[inline(always)]
    pub(crate) unsafe fn field(&self, index: usize) -> &Slot {
        debug_assert!(index < self.header.aux.get().into());
        // SAFETY: as the caller promises.
        unsafe { &*self.fields.get().add(index) }
    }

    /// `t[key]` without metamethods.
    #[inline]
    pub fn get_integer(&self, key: i64) -> Value {
        match self.item(key) {
            Some(slot) => slot.get(),
            None => self.hash.get().map_or(Value::NIL, |hash| hash.get(key.into())),
        }
    }

    /// `#t` without metamethods. It drops the nils at the end of the array part.
    #[inline]
    pub fn border(&self) -> i64 {
        let length = self.array().iter().rposition(|slot| !slot.is_nil()).map_or(0, |last| last + 1);
        if length != self.array().len() {
            self.truncate(length);
        }
        length as i64
    }

    /// Shortens the array part. If that leaves it mostly unused, it loses capacity too, and the collector then gives the
    /// memory back.
    #[inline]
    pub(crate) fn truncate(&self, length: usize) {
        assert!(length <= self.array().len());
        self.length.set(length as u32);
        self.set_flags(Self::TRIMMED);
        if self.array_capacity() > (length * 4).max(Self::SMALL_ARRAY) {
            self.set_array_capacity((length * 2).next_power_of_two().max(Self::SMALL_ARRAY));
        }
    }

    /// Appends without a write barrier, if that takes no more than a store.
    #[inline(always)]
    pub(crate) fn try_append(&self, value: Value) -> bool {
        let length = self.length.get();
        let fits = (length as i32) < self.capacity.get() as i32;
        if fits {
            // SAFETY: the length is below the capacity.
            unsafe { self.array.get().add(length as usize).cast_mut().write(Slot::new(value)) };
            self.length.set(length + 1);
        }
        fits
    }

    /// Adds a key that is absent to `hash`, which is the table's own and has room. It has no write barrier.
    #[inline(always)]
    pub(crate) fn push_entry(&self, hash: Gc<HashPart>, key: Value, value: Value) {
        hash.push(key, value);
        match key.as_integer() {
            Some(1..) => self.capacity.set(self.capacity.get() | Self::SCATTERED),
            Some(0) => self.set_flags(Self::HAS_ZERO),
            _ => {}
        }
    }
}
