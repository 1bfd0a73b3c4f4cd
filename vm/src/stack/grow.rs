//! How the running stack grows and shrinks, and when it overflows.

use super::nesting::UNCHECKED_STACK_BYTES;
use super::{Frame, Point, Stack};
use crate::compiled::Compiled;
use crate::object::{Pending, Slot, Value};
use crate::objects::Objects;
use crate::{Context, IS_CHECKED};

/// The largest stack, until compiled frames take more than half of it for themselves.
pub const MAX_STACK_BYTES: usize = 64 << 20;
/// What a stack can always hold in interpreted frames. It is twice PUC Lua's limit, whose frames have a smaller header.
const ASSURED_STACK_BYTES: usize = MAX_STACK_BYTES / 2;
/// The room past the limit in which a message handler can report an overflow.
const HANDLER_RESERVE: usize = 256 << 10;
/// The most that any one script frame reaches past its base, its varargs apart.
pub const MAX_FRAME_BYTES: usize = 32 << 10;
/// The most values that one call may take or give.
pub const MAX_RESULTS: usize = 999_980;
/// The largest stack that stress moves at every call. Past it, recursion would take quadratic time.
const MAX_MOVED_STACK_BYTES: usize = 32 << 10;

impl Stack {
    #[inline(always)]
    fn is_moved_by_stress(&self) -> bool {
        IS_CHECKED && self.moves_at_every_call && self.thread.capacity.get() as usize <= MAX_MOVED_STACK_BYTES
    }

    #[inline(always)]
    pub(super) fn reset_limit(&mut self) {
        let room = if self.is_moved_by_stress() { 0 } else { self.thread.capacity.get() };
        self.limit = self.slot_at(room.min(MAX_STACK_BYTES as u32));
    }

    /// How much less of the first [`MAX_STACK_BYTES`] the frames would take if all were interpreted.
    #[cold]
    fn compiled_excess(&self, code: &Compiled) -> usize {
        let callees = self.frame.downwards().skip_while(|frame| self.position(frame.base()) as usize > MAX_STACK_BYTES);
        let excess = callees.filter_map(|callee| {
            let Point::Compiled(site) = callee.caller().point() else { return None };
            let varargs = if callee.has(Frame::VARARG) { size_of_val(callee.varargs()) } else { 0 };
            (callee.header().back.get() as usize).checked_sub(code.site(site).state.innermost.callee_offset() + varargs)
        });
        excess.sum()
    }

    /// Whether `slots` slots from `frame` on lie where only interpreted frames may, since theirs is the size that is assured.
    pub fn is_too_deep_for_code(&self, frame: Frame, slots: usize) -> bool {
        self.position(frame.base()) as usize + slots * size_of::<Slot>() > MAX_STACK_BYTES
    }

    /// The next size of a stack that is too small for `needed` bytes.
    fn grown(&self, needed: usize) -> usize {
        let capacity = self.thread.capacity.get() as usize;
        let ample = if capacity < 1024 { capacity + capacity / 2 } else { capacity * 2 };
        needed.max(ample.min(self.max_bytes + HANDLER_RESERVE)).next_multiple_of(size_of::<Slot>())
    }

    /// Whether the stack is large and mostly unused.
    fn is_oversized(&self) -> bool {
        self.thread.capacity.get() / 8 > self.position(self.frame.base()).max(4 * MAX_FRAME_BYTES as u32)
    }

    /// Gives back most of a stack that deep recursion left behind.
    pub(crate) fn shrink(&mut self, objects: &mut Objects) {
        let used = self.position(self.frame.base().max(self.free_slot(&objects.code))) as usize + MAX_FRAME_BYTES;
        if self.thread.capacity.get() as usize > used * 4 {
            self.resize(objects, used * 2);
        }
    }

    /// Moves the stack, and every pointer into it that lies here.
    fn resize(&mut self, objects: &mut Objects, capacity: usize) -> bool {
        let (thread, old) = (self.thread, self.base as usize);
        let old_capacity = thread.capacity.get() as usize;
        let owned = (!self.is_moved_by_stress()).then_some(old);
        let Ok(new) = objects.resize_buffer(owned, old, old_capacity.min(capacity), capacity) else { return false };
        if owned.is_none() {
            // SAFETY: the old buffer has that size, and lasts until the next collection.
            unsafe { (old as *mut u8).write_bytes(0xDB, old_capacity) };
        }
        // A running coroutine is a root, so the next collection marks the new buffer.
        let moved = |slot: *const Slot| match (slot as usize).wrapping_sub(old) {
            offset if offset <= old_capacity => (new + offset) as *const Slot,
            _ => slot,
        };
        // SAFETY: the frame is at the same place in the copy.
        self.frame = unsafe { Frame::at(moved(self.frame.base())) };
        (self.top, self.results) = (moved(self.top), moved(self.results));
        thread.stack.set(new as *const Slot);
        thread.capacity.set(capacity as u32);
        self.base = thread.stack.get();
        self.reset_limit();
        true
    }

    /// Has every call move the stack and poison the old one, in a checked build.
    pub(crate) fn set_moves_at_every_call(&mut self, moves: bool) {
        self.moves_at_every_call = moves;
        self.reset_limit();
    }

    /// How often a stack has overflowed.
    pub(crate) fn overflows(&self) -> u32 {
        self.overflows
    }

    /// Has the next poll give back what the stack does not use.
    pub(crate) fn shrink_soon(&mut self) {
        self.is_due_to_shrink = true;
    }

    /// Whether [`Stack::shrink_if_due`] would give back much.
    pub(crate) fn must_shrink(&self) -> bool {
        self.is_due_to_shrink && self.is_oversized()
    }

    pub(crate) fn shrink_if_due(&mut self, objects: &mut Objects) {
        if std::mem::take(&mut self.is_due_to_shrink) {
            self.shrink(objects);
        }
    }
}

impl Context {
    /// Makes the stack reach `count` slots past `slot`, and gives the slot's new address.
    #[inline(always)]
    pub(crate) fn ensure_stack(&mut self, slot: *const Slot, count: usize) -> Result<*const Slot, Pending> {
        if slot.wrapping_add(count) <= self.stack.limit { Ok(slot) } else { self.grow_stack(slot, count) }
    }

    #[cold]
    fn grow_stack(&mut self, slot: *const Slot, count: usize) -> Result<*const Slot, Pending> {
        let position = self.stack.position(slot);
        let needed = position as usize + count * size_of::<Slot>();
        if needed > self.stack.max_bytes {
            self.check_overflow(needed)?;
        }
        let capacity = self.stack.thread().capacity.get() as usize;
        self.check_nesting()?;
        if needed > capacity
            && !(self.objects.may_overdraw(self.stack.grown(needed) - capacity)
                && self.stack.resize(&mut self.objects, self.stack.grown(needed)))
        {
            return Err(self.out_of_memory());
        }
        if needed <= capacity && self.stack.is_moved_by_stress() {
            self.stack.resize(&mut self.objects, capacity);
        }
        self.stack.reset_limit();
        Ok(self.stack.slot_at(position))
    }

    /// Fails unless a stack may have `needed` bytes after all.
    #[cold]
    fn check_overflow(&mut self, needed: usize) -> Result<(), Pending> {
        let near_the_limit = |frame: &Frame| self.stack.position(frame.base()) as usize > MAX_STACK_BYTES / 2;
        if self.stack.frame().downwards().take_while(near_the_limit).any(|frame| frame.has(Frame::HANDLER)) {
            return if needed > self.stack.max_bytes + HANDLER_RESERVE { Err(self.error_in_handler()) } else { Ok(()) };
        }
        self.stack.max_bytes =
            self.stack.max_bytes.max(ASSURED_STACK_BYTES + self.stack.compiled_excess(&self.objects.code));
        if needed > self.stack.max_bytes { Err(self.overflow("stack overflow")) } else { Ok(()) }
    }

    /// Makes the top frame reach `slots` slots, as compiled code needs it to, and says whether it could.
    pub fn make_room_for_code(&mut self, slots: usize) -> bool {
        !self.stack.is_too_deep_for_code(self.stack.frame(), slots)
            && self.ensure_stack(self.stack.frame().base(), slots).map_err(|pending| self.pending.take(pending)).is_ok()
    }

    /// Throws `message`. The stack shrinks again once that is caught.
    pub(super) fn overflow(&mut self, message: &str) -> Pending {
        self.stack.overflows = self.stack.overflows.wrapping_add(1);
        self.stack.shrink_soon();
        self.interrupts().request_poll();
        self.runtime_error(message)
    }

    /// `Context::ensure_stack` for a few slots, which no limit refuses.
    #[inline(always)]
    pub fn force_stack(&mut self, slot: *const Slot, count: usize) -> *const Slot {
        if slot.wrapping_add(count) <= self.stack.limit { slot } else { self.force_growth(slot, count) }
    }

    /// Writes a few `values` to the running stack, from `start` up. Gives a view of them, which has no header.
    #[inline(always)]
    pub(crate) fn write_values(&mut self, start: *const Slot, values: &[Value]) -> Frame {
        let start = self.force_stack(start, values.len());
        debug_assert!(self.stack.is_in_stack(start, values.len()));
        // SAFETY: the stack reaches that far, and the header is not read.
        let view = unsafe { Frame::at(start) };
        view.slots(0, values.len()).iter().zip(values).for_each(|(slot, &value)| slot.set(value));
        view
    }

    #[cold]
    fn force_growth(&mut self, slot: *const Slot, count: usize) -> *const Slot {
        let position = self.stack.position(slot);
        let needed = position as usize + count * size_of::<Slot>();
        let limit = self.stack.position(self.stack.limit);
        let capacity = self.stack.thread().capacity.get() as usize;
        if needed > capacity {
            // Near the memory limit it takes little more than it must, and leaves the verdict to the next poll.
            let (ample, scant) = (self.stack.grown(needed), (needed + needed / 32).next_multiple_of(size_of::<Slot>()));
            if !(self.objects.heap.has_room(ample - capacity) && self.stack.resize(&mut self.objects, ample)
                || self.stack.resize(&mut self.objects, scant))
            {
                std::alloc::handle_alloc_error(std::alloc::Layout::new::<Slot>());
            }
        }
        if limit as usize > UNCHECKED_STACK_BYTES {
            // The next call takes the slow path, and makes the checks that this growth has skipped.
            self.stack.limit = self.stack.slot_at(limit);
        }
        self.stack.slot_at(position)
    }
}
