//! What the collector must be told: marks, and the write barrier.

use super::Context;
use crate::heap::Gc;
use crate::object::{Table, Value};

/// The guard of an object that is scanned again after a store.
pub(crate) const RESCAN: u8 = 1;
/// The guard of a table that is too large for that.
pub(crate) const SHADE_VALUES: u8 = 2;

impl Context {
    /// Marks a value, which keeps it until the next major collection starts.
    #[inline(always)]
    pub fn shade(&mut self, value: Value) {
        if value.is_collectable() && self.heap.mark(value.bits() as usize) {
            crate::platform::prefetch(value.bits() as usize);
            self.collector.gray.push(value);
        }
    }

    #[inline]
    pub(crate) fn is_marked(&self, value: Value) -> bool {
        !value.is_collectable() || self.heap.is_marked(value.bits() as usize)
    }

    /// Tells the collector that `value` has been stored in `owner`.
    #[cfg_attr(debug_build, inline)]
    #[cfg_attr(not(debug_build), inline(always))]
    pub fn barrier(&mut self, owner: Value, value: Value) {
        if value.is_collectable() && owner.header().is_some_and(|header| header.guard.get() != 0) {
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
            self.collector.remembered.push(owner);
        }
    }

    /// Tells the collector that values have moved within a table, which a scan in pieces could miss.
    #[inline]
    pub fn after_moving_values(&mut self, table: Gc<Table>) {
        if self.heap.is_marking() {
            self.remember(table.into());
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
