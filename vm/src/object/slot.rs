//! Places that hold a value: in stacks, tables and other objects.

use std::cell::Cell;

use super::{Tag, Value};

/// A place that holds a value. It never touches the seven bytes after the tag, so their owner can use them.
#[repr(C)]
pub struct Slot {
    tag: Cell<Tag>,
    bits: Cell<u64>,
}

impl Slot {
    /// Where the payload lies. The tag lies at 0.
    pub const BITS_OFFSET: usize = std::mem::offset_of!(Self, bits);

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

    #[inline(always)]
    pub fn is_nil(&self) -> bool {
        self.get().is_nil()
    }
}
