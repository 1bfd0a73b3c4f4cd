//! Whether there is room for more: under the memory limit, and in the system.
//!
//! The limit counts objects, the runtime's own tables of them, and memory that is resident but holds nothing. Objects never
//! move, so a few survivors can keep any amount of that.
//!
//! Small objects and Rust's collections cannot fail. So the heap asks the system ahead for more than they may come to need,
//! and treats a refusal like the limit: as `not enough memory`, while there is still enough to handle that.

use std::cell::Cell;

use super::Heap;
use crate::platform;

/// The waste that does not count: this much, and a third of the limit.
const FREE_WASTE: usize = 1 << 20;
/// A heap of this size does not ask the system.
const SMALL_HEAP: usize = 1 << 20;
/// The least that is asked for ahead, and the least that is kept in hand beyond it.
const MIN_STEP: usize = 4 << 20;

/// What was last measured.
#[derive(Default)]
pub(super) struct Room {
    /// The bytes of the runtime's tables, and the waste, as far as they count.
    overhead: usize,
    /// The bytes of all those tables, which may have to double.
    tables: usize,
    /// The size of heap that the system has had memory for.
    assured: Cell<usize>,
}

impl Room {
    /// Others may have taken the memory since.
    pub(super) fn forget_assurance(&mut self) {
        self.assured.set(0);
    }
}

impl Heap {
    /// Whether `bytes` more can be had.
    #[inline]
    pub(crate) fn has_room(&self, bytes: usize) -> bool {
        let size = self.counted().saturating_add(bytes);
        size <= self.limit && (size <= self.assured() || self.ask_system(bytes)) && !self.shortage.refuses()
    }

    /// The bytes that count against the limit.
    #[inline]
    pub(crate) fn counted(&self) -> usize {
        self.held + self.external + self.room.overhead
    }

    /// The bytes that can be allocated before [`Heap::has_room`] has to be asked again. The caller would like `wanted`.
    pub(crate) fn headroom(&self, wanted: usize) -> usize {
        // Half, since the runtime's tables grow with what is allocated.
        let under_limit = self.limit.saturating_sub(self.counted()) / 2;
        let wanted = wanted.min(under_limit).min(self.counted() + MIN_STEP);
        if self.counted() + wanted > self.assured() {
            self.ask_system(wanted);
        }
        under_limit.min(self.assured().saturating_sub(self.counted()))
    }

    #[inline]
    fn assured(&self) -> usize {
        self.room.assured.get().max(SMALL_HEAP)
    }

    #[cold]
    fn ask_system(&self, bytes: usize) -> bool {
        // Growth doubles the tables, and the collector's work lists follow the heap.
        let step = (self.counted() / 8).max(MIN_STEP);
        let is_given = platform::can_allocate(bytes.saturating_add(2 * step + 2 * self.room.tables));
        if is_given {
            self.room.assured.set(self.counted() + bytes + step);
        }
        is_given
    }

    /// Takes the size of the runtime's `tables`, of which `counted` bytes count, and measures the waste.
    pub(crate) fn measure_overhead(&mut self, tables: usize, counted: usize) {
        (self.room.tables, self.room.overhead) = (tables, counted + self.excess_waste());
        if self.counted() > self.limit {
            self.reduce_waste();
            self.room.overhead = counted + self.excess_waste();
        }
    }

    fn excess_waste(&self) -> usize {
        let in_blocks = (self.pool.resident_bytes() + self.large.bytes).saturating_sub(self.held);
        in_blocks.saturating_add(self.large.waste).saturating_sub(self.limit / 3 + FREE_WASTE)
    }

    /// Gives the system all pages that hold nothing, if the waste counts.
    pub(super) fn reduce_waste(&mut self) {
        if self.excess_waste() > 0 {
            self.sweep();
            self.pool.discard_empty();
            self.large.discard_gaps();
        }
    }
}
