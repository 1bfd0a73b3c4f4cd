//! The memory limit.
//!
//! What a script asks for by size is refused before it is allocated. Small objects are not: they may pass the limit by a
//! little, and the next poll throws unless a full collection makes room. Each such refusal leaves the same slack again, so that
//! the script can handle the error. A script that keeps catching it in order to grow further is halted. If
//! the heap still grows, call after call, every poll comes to refuse.

use super::Collector;
use crate::Context;
use crate::heap::{Heap, OutOfMemory};
use crate::limits::Halt;
use crate::object::{Pending, Value};
use crate::objects::SLACK;

/// How far the heap may grow after the first refusal before a refusal is a halt.
const OVERSHOOT_UNTIL_HALT: usize = 256 << 10;
/// How far it may grow before every poll refuses. That takes many calls, each of which keeps all of its slack.
const OVERSHOOT_UNTIL_FULL: usize = 2 << 20;

impl Collector<'_> {
    /// Sets the most bytes that scripts may hold.
    pub fn set_memory_limit(&mut self, limit: usize) {
        self.objects.heap.limit = limit;
        self.objects.heap.first_refusal = None;
        self.renew_budget();
    }

    /// Measures the runtime's own tables, and what the heap wastes.
    pub(super) fn measure_overhead(&mut self) {
        let objects = self.objects.lists.places()
            + self.state.finalizers.len()
            + self.state.owners.len()
            + self.state.coroutines.len();
        let listed = (objects + self.state.rescanned.capacity()) * size_of::<Value>();
        // The interner's table shrinks late, and garbage must not count for long.
        let interned = self.objects.interner_footprint();
        let tables = listed + interned + self.objects.shapes.footprint();
        self.objects.heap.measure_overhead(tables, listed + interned.min(self.objects.heap.size() / 2));
    }

    /// How much of a `wanted` budget may be allocated before the next look at the limit.
    pub(super) fn review_limit(&mut self, wanted: usize) -> isize {
        self.measure_overhead();
        if self.objects.heap.has_room(0) {
            self.objects.heap.first_refusal = None;
        } else if overshoot(&self.objects.heap) > OVERSHOOT_UNTIL_FULL {
            return -1;
        }
        wanted.min(self.objects.heap.headroom(wanted).saturating_add(SLACK)).min(isize::MAX as usize) as isize
    }
}

impl Context {
    /// Fails a poll that has found the heap over the limit after a full collection.
    #[cold]
    pub(crate) fn refuse_memory(&mut self) -> Pending {
        self.objects.heap.first_refusal.get_or_insert(self.objects.heap.counted());
        // Once the error is caught, a stack that was to blame can shrink.
        self.stack.shrink_soon();
        self.interrupts().request_poll();
        if overshoot(&self.objects.heap) > OVERSHOOT_UNTIL_HALT {
            self.raise_halt(Halt::Memory)
        } else {
            self.out_of_memory()
        }
    }

    /// Makes sure that `bytes` more can be allocated, before a buffer of a script's choosing is. It may collect.
    #[inline]
    pub fn reserve(&mut self, bytes: usize) -> Result<(), Pending> {
        self.retry_after_collecting(
            |context| if context.objects.heap.has_room(bytes) { Ok(()) } else { Err(OutOfMemory) },
        )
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

    /// It looks for a halt first, since code with no loop and no call reaches no poll, yet may need any number of collections.
    #[cold]
    fn collect_for_room(&mut self) -> Result<(), Pending> {
        if !self.dispatchers.is_idle() {
            self.check_halt()?;
        }
        self.collector().collect_fully();
        Ok(())
    }
}

/// How far the heap has grown since a poll first found it over the limit.
fn overshoot(heap: &Heap) -> usize {
    heap.first_refusal.map_or(0, |first| heap.counted().saturating_sub(first))
}
