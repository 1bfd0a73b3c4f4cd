//! The memory limit.
//!
//! What a script asks for by size is refused before it is allocated. Small objects are not: they may pass the limit by a
//! little, and the next poll throws unless a full collection makes room. Each such refusal leaves the same slack again, so that
//! the script can handle the error. One that uses that to creep on is halted, and in the end nothing more runs.

use crate::Context;
use crate::heap::OutOfMemory;
use crate::object::Pending;
use crate::runtime::{Halt, SLACK};

/// How far the heap may grow after the first refusal before a refusal is a halt.
const CREEP_UNTIL_HALT: usize = 256 << 10;
/// How far before every poll refuses. Only call after call that keeps all its slack gets there.
const CREEP_UNTIL_FULL: usize = 2 << 20;

impl Context {
    /// Sets the most bytes that scripts may hold.
    pub fn set_memory_limit(&mut self, limit: usize) {
        self.heap.limit = limit;
        self.collector.first_refusal = None;
        self.renew_budget();
    }

    /// Measures the runtime's own tables, and what the heap wastes.
    pub(super) fn measure_overhead(&mut self) {
        let listed = self.collector.footprint();
        // The interner's table shrinks late, and garbage must not count for long.
        let interned = self.strings.footprint();
        let tables = listed + interned + self.shapes.footprint();
        self.heap.measure_overhead(tables, listed + interned.min(self.heap.size() / 2));
    }

    /// How much of a `wanted` budget may be allocated before the next look at the limit.
    pub(super) fn review_limit(&mut self, wanted: usize) -> isize {
        self.measure_overhead();
        if self.heap.has_room(0) {
            self.collector.first_refusal = None;
        } else if self.creep() > CREEP_UNTIL_FULL {
            return -1;
        }
        wanted.min(self.heap.headroom(wanted).saturating_add(SLACK)).min(isize::MAX as usize) as isize
    }

    fn creep(&self) -> usize {
        self.collector.first_refusal.map_or(0, |first| self.heap.counted().saturating_sub(first))
    }

    /// Fails a poll that has found the heap over the limit after a full collection.
    #[cold]
    pub(crate) fn refuse_memory(&mut self) -> Pending {
        self.collector.first_refusal.get_or_insert(self.heap.counted());
        // Once the error is caught, a stack that was to blame can shrink.
        self.collector.is_stack_due_to_shrink = true;
        self.request_poll();
        if self.creep() > CREEP_UNTIL_HALT { self.raise_halt(Halt::Memory) } else { self.out_of_memory() }
    }

    /// Makes sure that `bytes` more can be allocated, before a buffer of a script's choosing is. It may collect.
    #[inline]
    pub fn reserve(&mut self, bytes: usize) -> Result<(), Pending> {
        self.retry_after_collecting(|context| if context.heap.has_room(bytes) { Ok(()) } else { Err(OutOfMemory) })
    }

    /// Runs `attempt`, and if it finds no memory, once more after a full collection.
    #[inline(always)]
    pub fn retry_after_collecting<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Self) -> Result<T, OutOfMemory>,
    ) -> Result<T, Pending> {
        let mut has_collected = false;
        loop {
            match attempt(self) {
                Ok(value) => return Ok(value),
                Err(OutOfMemory) if has_collected => return Err(self.out_of_memory()),
                Err(OutOfMemory) => self.collect_for_room()?,
            }
            has_collected = true;
        }
    }

    /// Code with no loop and no call may need any number of these collections.
    #[cold]
    fn collect_for_room(&mut self) -> Result<(), Pending> {
        if !self.is_idle() {
            self.check_halt()?;
        }
        self.collect_fully();
        Ok(())
    }
}
