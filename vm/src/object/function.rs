//! Script functions, and the cells that hold the variables they capture.

use std::cell::Cell;

use super::{Proto, Slot, Value};
use crate::heap::{Gc, Header};

/// A captured variable. It doubles as a [`Slot`]: the header's first byte is the tag.
#[repr(C)]
pub struct LuaCell {
    pub header: Header,
    pub(crate) bits: Cell<u64>,
}

impl LuaCell {
    #[inline(always)]
    pub(crate) fn slot(&self) -> &Slot {
        // SAFETY: the layouts agree, the first byte only ever holds a tag, and a slot leaves the other header bytes alone.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    /// Whether a store has nothing to note: it is known to change, and no compiled code assumes otherwise.
    #[inline(always)]
    pub(crate) fn takes_plain_stores(&self) -> bool {
        self.header.flags.get() == Header::OVERWRITTEN
    }

    #[inline(always)]
    pub fn get(&self) -> Value {
        self.slot().get()
    }
}

/// A script function.
#[repr(C)]
pub struct Closure {
    /// Its `aux` and `extra` count the upvalues, of which a reload can leave more than 255.
    pub header: Header,
    /// The identifier of the prototype that it was made from, or [`Closure::FIRST`]. It never changes.
    pub(crate) family: u32,
    pub(crate) proto: Cell<Gc<Proto>>,
    /// Points just past this field, or to a buffer of its own if the closure has gained upvalues.
    pub(crate) cells: Cell<*const Cell<Gc<LuaCell>>>,
}

impl Closure {
    /// The family of a prototype's first closure, which is often its only one.
    pub(crate) const FIRST: u32 = u32::MAX;

    /// The bytes that a new closure with `count` upvalues takes.
    pub const fn size(count: usize) -> usize {
        size_of::<Self>() + count * size_of::<usize>()
    }

    #[inline(always)]
    pub fn proto(&self) -> Gc<Proto> {
        self.proto.get()
    }

    #[inline(always)]
    pub fn cells(&self) -> &[Cell<Gc<LuaCell>>] {
        // SAFETY: `cells` points to as many cells as the header says, which live as long as the closure.
        unsafe { std::slice::from_raw_parts(self.cells.get(), self.count()) }
    }

    #[inline(always)]
    fn count(&self) -> usize {
        u16::from_le_bytes([self.header.aux.get(), self.header.extra.get()]).into()
    }

    pub(crate) fn set_count(&self, count: u16) {
        let [low, high] = count.to_le_bytes();
        self.header.aux.set(low);
        self.header.extra.set(high);
    }
}
