//! Giving back the memory of array parts and stacks that were once large.
//!
//! A collection may start where native code holds a slice of either, so it only lists them. They move where finalizers run.
//! Only a major collection looks, so that what often grows again keeps its room for a while.

use super::Collector;
use crate::heap::Gc;
use crate::object::{Kind, Origin, Slot, Table, Thread, Value};
use crate::stack::{MAX_FRAME_BYTES, Point};

/// A stack of this size is never worth moving.
const SMALL_STACK: usize = 1 << 10;

impl Collector<'_> {
    #[inline(always)]
    pub(super) fn note_oversized_array(&mut self, table: Gc<Table>) {
        if table.has(Table::TRIMMED)
            && self.objects.heap.is_marking()
            && self.objects.array_bytes(table) > 2 * Origin::size(table.array_capacity())
        {
            self.state.oversized.push(table.into());
        }
    }

    pub(super) fn note_oversized_stack(&mut self, thread: Gc<Thread>) {
        if self.objects.heap.is_marking() && self.smaller_stack(thread).is_some() {
            self.state.oversized.push(thread.into());
        }
    }

    /// A better size for the stack of a coroutine, if it waits and uses little of it.
    fn smaller_stack(&self, thread: Gc<Thread>) -> Option<usize> {
        let (capacity, top) = (thread.capacity.get() as usize, thread.frame.get() as usize);
        if capacity <= (top * 4).max(SMALL_STACK) || self.stack.running_threads().any(|running| running == thread) {
            return None;
        }
        // A frame may reach past those above it.
        let frames =
            thread.top_frame().downwards().map(|frame| (frame, frame.base() as usize - thread.stack.get() as usize));
        let ends =
            frames.take_while(|&(_, base)| base + MAX_FRAME_BYTES > top).map(|(frame, base)| match frame.point() {
                Point::Interpreted(_) => base + frame.proto().frame_bytes as usize,
                Point::Compiled(site) => base + self.objects.code.code_at(site).frame_bytes,
                Point::Native(count) => base + count * size_of::<Slot>(),
            });
        ends.max().map(|used| used * 2).filter(|&size| size * 2 < capacity)
    }

    /// Shrinks what has been listed. Slices of array parts, and pointers into waiting stacks, are stale afterwards.
    pub(crate) fn shrink_oversized(&mut self) {
        for object in std::mem::take(&mut self.state.oversized) {
            match object.kind() {
                Kind::Table(table) => self.objects.shrink_array(table),
                Kind::Thread(thread) => self.shrink_waiting_stack(thread),
                _ => {}
            }
        }
    }

    fn shrink_waiting_stack(&mut self, thread: Gc<Thread>) {
        let stack = thread.stack.get() as usize;
        if let Some(size) = self.smaller_stack(thread)
            && let Ok(smaller) = self.objects.resize_buffer(Some(stack), stack, size, size)
        {
            thread.stack.set(smaller as *const Slot);
            thread.capacity.set(size as u32);
            self.objects.remember(Value::from(thread));
        }
    }
}
