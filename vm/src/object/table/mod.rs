//! A table has three parts: fields laid out by its shape, an array for the keys `0..=length`, and a hash part.
//!
//! Storing nil changes no layout. The hash part never holds a value under a key in `0..=length + 1`, so a border of the
//! array is a border of the table. Traversal takes the array, the fields and the hash part, the last two in the
//! order of insertion: it depends neither on hashes nor on addresses.

mod hash;
mod items;
mod key_set;
mod work;

use std::cell::Cell;

pub use hash::{Entry, HashPart};
pub use items::{Item, Items, Origin};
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
    /// The number of its shape, with [`Table::OWNS_FIELDS`].
    pub(crate) layout: Cell<u32>,
    pub metatable: Cell<Option<Gc<Table>>>,
    pub(crate) fields: Cell<*const Slot>,
    pub(crate) array: Cell<Origin>,
    pub(crate) length: Cell<u32>,
    /// The capacity of `array`, with [`Table::SCATTERED`] set while the hash part may have positive integer keys.
    pub(crate) capacity: Cell<u32>,
    pub(crate) hash: Cell<Option<Gc<HashPart>>>,
}

impl Table {
    /// Makes the capacity negative, so that one signed comparison says whether an append is simple.
    pub const SCATTERED: u32 = 1 << 31;
    /// The fields have outgrown the table's own cell. It lies beside the shape, so that one comparison says where a field is.
    pub const OWNS_FIELDS: u32 = 1 << 30;
    /// The array part is a buffer of its own.
    pub(crate) const OWNS_ARRAY: u8 = 2;
    /// Keys have been dropped from the array part, which a traversal may still stand at.
    pub(crate) const TRIMMED: u8 = 4;
    /// It has, or has had, the key 0, and so has room for items.
    pub const HAS_ZERO: u8 = 8;
    /// Traversals have spent too long on the holes of its array part. The next one to start sheds them.
    pub const SPARSE: u8 = 16;
    /// Up to this capacity, an array part is left as it is, however few items it has.
    pub(crate) const SMALL_ARRAY: usize = 256;

    /// The bytes that a new table takes.
    pub const fn size(fields: usize, items: usize) -> usize {
        size_of::<Self>() + fields * size_of::<Slot>() + Origin::size(items)
    }

    /// Notes that it serves as a metatable, so that changes to its metamethods are noticed.
    #[inline]
    pub fn observe_as_metatable(&self) {
        self.header.set(Header::METATABLE | Header::OBSERVED);
    }

    #[inline(always)]
    pub fn shape(&self) -> ShapeId {
        ShapeId(self.layout.get() & !Self::OWNS_FIELDS)
    }

    #[inline(always)]
    pub(crate) fn set_shape(&self, shape: ShapeId) {
        self.layout.set(self.layout.get() & Self::OWNS_FIELDS | shape.0);
    }

    #[inline(always)]
    pub fn owns_fields(&self) -> bool {
        self.layout.get() & Self::OWNS_FIELDS != 0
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

    /// The items from the key 1 on, which may have holes. They are stale once the table gains a key or [`Table::border`] runs.
    #[inline(always)]
    pub fn array(&self) -> Items<'_> {
        // SAFETY: the keys up to `length` are initialised.
        unsafe { self.array.get().items(1..self.length.get() as usize + 1) }
    }

    /// The same with the key 0 before them. Only an item that has a value may be written.
    #[inline(always)]
    pub(crate) fn array_from_zero(&self) -> Items<'_> {
        // SAFETY: as above.
        unsafe { self.array.get().items(0..self.length.get() as usize + 1) }
    }

    /// The buffer of the array part, unless that lies in the table's own cell.
    #[inline(always)]
    pub(crate) fn array_buffer(&self) -> Option<usize> {
        // SAFETY: the flag is set when the items move to a buffer.
        self.has(Self::OWNS_ARRAY).then(|| unsafe { self.array.get().buffer() })
    }

    #[inline(always)]
    pub fn array_capacity(&self) -> usize {
        (self.capacity.get() & !Self::SCATTERED) as usize
    }

    /// Notes that the hash part has no positive integer key.
    #[inline(always)]
    pub(crate) fn clear_scattered(&self) {
        self.capacity.set(self.array_capacity() as u32);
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

    /// The item under `key`, if that is from 1 up and lies in the array part.
    #[inline(always)]
    pub fn item(&self, key: i64) -> Option<Item<'_>> {
        // SAFETY: the key is at most the length.
        ((key as u64).wrapping_sub(1) < self.length.get().into())
            .then(|| unsafe { self.array.get().item(key as usize) })
    }

    /// What the array part has under `key`, which may be 0, if it belongs there.
    #[inline(always)]
    pub fn get_item(&self, key: i64) -> Option<Value> {
        // SAFETY: as above.
        (key as u64 <= self.length.get().into()).then(|| unsafe { self.array.get().item(key as usize) }.get())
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
        self.get_item(key).unwrap_or_else(|| self.hash.get().map_or(Value::NIL, |hash| hash.get(key.into())))
    }

    /// `#t` without metamethods. It drops the nils at the end of the array part.
    #[inline]
    pub fn border(&self) -> i64 {
        let length = self.array().iter().rposition(|item| !item.is_nil()).map_or(0, |last| last + 1);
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
        let fits = (self.length.get() as i32) < self.capacity.get() as i32;
        if fits {
            // SAFETY: the length is below the capacity.
            unsafe { self.push_item(value) };
        }
        fits
    }

    /// # Safety
    /// The array part is not full.
    #[inline(always)]
    pub(crate) unsafe fn push_item(&self, value: Value) {
        let key = self.length.get() + 1;
        // SAFETY: the key is at most the capacity.
        unsafe { self.array.get().write(key as usize, value) };
        self.length.set(key);
    }

    /// Adds a key that is absent to `hash`, which is the table's own and has room. It has no write barrier.
    #[inline(always)]
    pub(crate) fn push_entry(&self, hash: Gc<HashPart>, key: Value, value: Value) {
        hash.push(key, value);
        if let Some(1..) = key.as_integer() {
            self.capacity.set(self.capacity.get() | Self::SCATTERED);
        }
    }
}
