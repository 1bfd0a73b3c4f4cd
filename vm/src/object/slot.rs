//! Places that hold a value: in stacks, tables and other objects.

use std::cell::Cell;

use super::{Tag, Value};

bitflags::bitflags! {
    /// What is known of one field of one table, or of one entry.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Marks: u16 {
        /// A value in it has been replaced, so it is a poor guess for a constant.
        const OVERWRITTEN = 1;
        /// Compiled code may take it for a constant.
        const WATCHED = 2;
    }
}

/// A place that holds a value. Storing one leaves the seven bytes after the tag alone, so their owner can use them.
#[repr(C)]
pub struct Slot {
    pub(super) tag: Cell<Tag>,
    pub(super) bits: Cell<u64>,
}

impl Slot {
    /// Where the payload lies. The tag lies at 0.
    pub const BITS_OFFSET: usize = std::mem::offset_of!(Self, bits);

    /// Where a field, or an entry, has its [`Marks`].
    pub const MARKS_OFFSET: usize = 2;

    #[inline(always)]
    pub const fn new(value: Value) -> Self {
        Self { tag: Cell::new(value.tag), bits: Cell::new(value.bits) }
    }

    #[inline(always)]
    pub fn get(&self) -> Value {
        // SAFETY: a tag is one byte. The read is volatile, or the compiler would take its range on trust.
        let byte = || unsafe { self.tag.as_ptr().cast::<u8>().read_volatile() };
        debug_assert!(byte() <= Tag::Proto as u8, "a slot holds no value");
        Value { tag: self.tag.get(), bits: self.bits.get() }
    }

    /// Stores without a write barrier.
    #[inline(always)]
    pub fn set(&self, value: Value) {
        self.tag.set(value.tag);
        self.bits.set(value.bits);
    }

    /// [`Slot::set`] for a field of a table, which gets these marks. It is how a field is first written.
    #[inline(always)]
    pub(crate) fn set_field(&self, value: Value, marks: Marks) {
        self.set(value);
        self.marks().set(marks);
    }

    /// The marks of a field, or of an entry that has a value.
    #[inline(always)]
    pub(crate) fn marks(&self) -> &Cell<Marks> {
        // SAFETY: the bytes lie in the slot, and a field's or an entry's are written before they are read.
        unsafe { &*std::ptr::from_ref(self).byte_add(Self::MARKS_OFFSET).cast() }
    }

    #[inline(always)]
    pub fn is_nil(&self) -> bool {
        self.get().is_nil()
    }
}
