//! What the collector must be told between its runs: marks, the write barrier, and which objects need care when they die.

use super::Objects;
use crate::heap::{Gc, Header, Heap};
use crate::object::{Table, Value};

/// The guard of an object that is scanned again after a store.
pub(crate) const RESCAN: u8 = 1;
/// The guard of a table that is too large for that.
pub(crate) const SHADE_VALUES: u8 = 2;

/// The lists that are filled here and worked off by the collector.
#[derive(Default)]
pub(crate) struct Worklists {
    /// Marked, but not yet scanned.
    pub(crate) gray: Vec<Value>,
    /// Objects that have lost their guard.
    pub(crate) remembered: Vec<Value>,
    /// Objects that own Rust data, oldest first.
    pub(crate) owners: Vec<Value>,
    /// Objects with a `__gc`, in the order in which they got it.
    pub(crate) finalizable: Vec<Value>,
    /// Whether the runtime is closing, so that no more objects become finalizable.
    pub(crate) is_closing: bool,
}

impl Worklists {
    pub(crate) fn all(&mut self) -> [&mut Vec<Value>; 4] {
        [&mut self.gray, &mut self.remembered, &mut self.owners, &mut self.finalizable]
    }
}

impl Value {
    /// Whether the collector must be told when `value` is stored in this object.
    #[inline(always)]
    pub(crate) fn is_guarded_against(self, value: Value) -> bool {
        value.is_collectable() && self.header().is_some_and(|header| header.guard.get() != 0)
    }

    /// Whether it is marked, or is no object.
    #[inline]
    pub(crate) fn is_marked_in(self, heap: &Heap) -> bool {
        !self.is_collectable() || heap.is_marked(self.bits() as usize)
    }
}

impl Objects {
    /// Marks a value, which keeps it until the next major collection starts.
    #[inline(always)]
    pub(crate) fn shade(&mut self, value: Value) {
        if value.is_collectable() && self.heap.mark(value.bits() as usize) {
            crate::platform::prefetch(value.bits() as usize);
            self.lists.gray.push(value);
        }
    }

    #[inline]
    pub(crate) fn is_marked(&self, value: Value) -> bool {
        value.is_marked_in(&self.heap)
    }

    /// Tells the collector that `value` has been stored in `owner`.
    #[cfg_attr(debug_build, inline)]
    #[cfg_attr(not(debug_build), inline(always))]
    pub fn barrier(&mut self, owner: Value, value: Value) {
        if owner.is_guarded_against(value) {
            self.guarded_store(owner, value);
        }
    }

    /// The barrier's slow path, for an owner whose guard is set.
    #[inline(never)]
    pub fn guarded_store(&mut self, owner: Value, value: Value) {
        if owner.header().is_some_and(|header| header.guard.get() == SHADE_VALUES) {
            self.shade(value);
        } else {
            self.remember(owner);
        }
    }

    /// Has the collector scan `owner` again, whatever was stored in it.
    #[inline(always)]
    pub fn remember(&mut self, owner: Value) {
        if let Some(header) = owner.header().filter(|header| header.guard.get() != 0) {
            header.guard.set(0);
            self.lists.remembered.push(owner);
        }
    }

    /// Tells the collector that values have moved within a table, which a scan in pieces could miss.
    #[inline]
    pub(crate) fn after_moving_values(&mut self, table: Gc<Table>) {
        if self.heap.is_marking() {
            self.remember(table.into());
        }
    }

    pub(super) fn register_finalizer(&mut self, object: Value) {
        if let Some(header) = object.header().filter(|header| !header.has(Header::FINALIZABLE))
            && !self.lists.is_closing
        {
            header.set(Header::FINALIZABLE);
            self.lists.finalizable.push(object);
        }
    }

    /// Tells the collector that a table has a new buffer.
    #[inline]
    pub(crate) fn adopt_buffer(&mut self, table: Gc<Table>, buffer: usize) {
        if table.header.guard.get() != 0 {
            self.heap.mark(buffer);
        }
    }
}
