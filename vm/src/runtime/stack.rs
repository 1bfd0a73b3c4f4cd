//! The running coroutine's stack: its growth, its limit, and switching to another.

use super::nesting::UNCHECKED_STACK_BYTES;
use super::{Context, FRAME_HEADER, Frame, IS_CHECKED, Point};
use crate::heap::Gc;
use crate::object::{Pending, Slot, Status, Thread, Value};

/// The largest stack, unless compiled frames have taken more than half of it for themselves.
pub const MAX_STACK_BYTES: usize = 64 << 20;
/// What a stack can always hold in interpreted frames. It is twice PUC Lua's limit, whose frames have a smaller header.
const ASSURED_STACK_BYTES: usize = MAX_STACK_BYTES / 2;
/// The room past the limit in which a message handler can report an overflow.
const HANDLER_RESERVE: usize = 256 << 10;
/// The most that any one script frame reaches past its base, its varargs apart.
pub const MAX_FRAME_BYTES: usize = 32 << 10;
/// The most values that one call may take or give.
pub const MAX_RESULTS: usize = 999_980;
const FIRST_STACK_BYTES: usize = 224;
/// The largest stack that stress moves at every call. Past it, recursion would take quadratic time.
const MAX_MOVED_STACK_BYTES: usize = 32 << 10;

impl Thread {
    /// The top frame of a coroutine that is not running, or that has just been saved.
    pub fn top_frame(&self) -> Frame {
        self.frame_at(self.frame.get())
    }

    /// The frame at a position of the stack.
    fn frame_at(&self, position: u32) -> Frame {
        debug_assert!((FRAME_HEADER as u32..=self.capacity.get()).contains(&position));
        // SAFETY: positions come from frames of this stack.
        unsafe { Frame::at(self.stack.get().byte_add(position as usize)) }
    }

    pub(crate) fn bottom_frame(&self) -> Frame {
        self.frame_at(FRAME_HEADER as u32)
    }
}

impl Context {
    /// A coroutine that will run `function`.
    pub fn new_thread(&mut self, function: Value) -> Gc<Thread> {
        let stack = self.allocate(FIRST_STACK_BYTES).as_ptr().cast_const().cast();
        let thread = self.allocate_object(Thread {
            header: Default::default(),
            status: Status::Fresh.into(),
            resync: Default::default(),
            hook_state: Default::default(),
            stack: std::cell::Cell::new(stack),
            capacity: (FIRST_STACK_BYTES as u32).into(),
            frame: 0.into(),
            close_top: 0.into(),
            unyieldable_from: u32::MAX.into(),
            closing: None.into(),
            resumer: None.into(),
            suspended_callee: None.into(),
            error: Slot::new(Value::NIL),
            hook: Default::default(),
        });
        self.restart_thread(thread, function);
        thread
    }

    /// Gives a coroutine that is not active, and has nothing to close, a new function to run.
    pub fn restart_thread(&mut self, thread: Gc<Thread>, function: Value) {
        let bottom = thread.bottom_frame();
        bottom.function_slot().set(Value::NIL);
        bottom.link(bottom, Frame::BOUNDARY);
        bottom.set_point(Point::Native(1));
        bottom.slot(0).set(function);
        thread.frame.set(FRAME_HEADER as u32);
        thread.status.set(Status::Fresh);
        thread.error.set(Value::NIL);
        self.remember(thread.into());
    }

    /// The running coroutine, and those that wait for it.
    pub(crate) fn running_threads(&self) -> impl Iterator<Item = Gc<Thread>> + use<> {
        std::iter::successors(Some(self.thread), |thread| thread.resumer.get())
    }

    /// The position of `slot` in the running stack.
    #[inline(always)]
    pub fn position(&self, slot: *const Slot) -> u32 {
        (slot as usize - self.stack_base as usize) as u32
    }

    #[inline(always)]
    pub(crate) fn slot_at(&self, position: u32) -> *const Slot {
        self.stack_base.wrapping_byte_add(position as usize)
    }

    #[inline(always)]
    pub(crate) fn frame_at(&self, position: u32) -> Frame {
        // SAFETY: positions come from frames of this stack.
        unsafe { Frame::at(self.slot_at(position)) }
    }

    /// Whether `count` slots from `slot` on lie in the running stack.
    pub(crate) fn is_in_stack(&self, slot: *const Slot, count: usize) -> bool {
        self.stack_base <= slot && slot.wrapping_add(count) <= self.slot_at(self.thread.capacity.get())
    }

    /// How many values the top frame holds, if it is native.
    #[inline(always)]
    pub(crate) fn height(&self) -> usize {
        (self.top as usize - self.frame.base() as usize) / size_of::<Slot>()
    }

    /// Makes the running coroutine's own record true, so that it can be walked like any other.
    #[inline(always)]
    pub fn save_thread(&self) {
        if let Point::Native(_) = self.frame.point() {
            self.frame.set_point(Point::Native(self.height()));
        }
        self.thread.frame.set(self.position(self.frame.base()));
    }

    #[inline(always)]
    pub(crate) fn load_thread(&mut self, thread: Gc<Thread>) {
        self.thread = thread;
        self.stack_base = thread.stack.get();
        self.set_stack_limit();
        self.return_to(thread.top_frame());
    }

    #[inline(always)]
    fn is_stack_restless(&self) -> bool {
        IS_CHECKED && self.stress.moves_stack && self.thread.capacity.get() as usize <= MAX_MOVED_STACK_BYTES
    }

    #[inline(always)]
    pub(super) fn set_stack_limit(&mut self) {
        let room = if self.is_stack_restless() { 0 } else { self.thread.capacity.get() };
        self.stack_limit = self.slot_at(room.min(MAX_STACK_BYTES as u32));
    }

    /// Makes `frame` the top frame.
    #[inline(always)]
    pub(crate) fn return_to(&mut self, frame: Frame) {
        self.frame = frame;
        if let Point::Native(count) = frame.point() {
            self.top = frame.base().wrapping_add(count);
        }
    }

    /// Makes the stack reach `count` slots past `slot`, and gives the slot's new address.
    #[inline(always)]
    pub fn ensure_stack(&mut self, slot: *const Slot, count: usize) -> Result<*const Slot, Pending> {
        if slot.wrapping_add(count) <= self.stack_limit { Ok(slot) } else { self.grow_stack(slot, count) }
    }

    #[cold]
    fn grow_stack(&mut self, slot: *const Slot, count: usize) -> Result<*const Slot, Pending> {
        let position = self.position(slot);
        let needed = position as usize + count * size_of::<Slot>();
        if needed > self.max_stack_bytes {
            self.check_overflow(needed)?;
        }
        let capacity = self.thread.capacity.get() as usize;
        self.check_nesting()?;
        if needed > capacity
            && !(self.may_overdraw(self.grown(needed) - capacity) && self.resize_stack(self.grown(needed)))
        {
            return Err(self.out_of_memory());
        }
        if needed <= capacity && self.is_stack_restless() {
            self.resize_stack(capacity);
        }
        self.set_stack_limit();
        Ok(self.slot_at(position))
    }

    /// Fails unless a stack may have `needed` bytes after all.
    #[cold]
    fn check_overflow(&mut self, needed: usize) -> Result<(), Pending> {
        let near_the_limit = |frame: &Frame| self.position(frame.base()) as usize > MAX_STACK_BYTES / 2;
        if self.frame.downwards().take_while(near_the_limit).any(|frame| frame.has(Frame::HANDLER)) {
            return if needed > self.max_stack_bytes + HANDLER_RESERVE { Err(self.error_in_handler()) } else { Ok(()) };
        }
        self.max_stack_bytes = MAX_STACK_BYTES.max(ASSURED_STACK_BYTES + self.compiled_excess());
        if needed > self.max_stack_bytes { Err(self.overflow("stack overflow")) } else { Ok(()) }
    }

    /// How much less of the first [`MAX_STACK_BYTES`] the frames would take if all were interpreted.
    #[cold]
    fn compiled_excess(&self) -> usize {
        let callees = self.frame.downwards().skip_while(|frame| self.position(frame.base()) as usize > MAX_STACK_BYTES);
        let excess = callees.filter_map(|callee| {
            let Point::Compiled(site) = callee.caller().point() else { return None };
            let varargs = if callee.has(Frame::VARARG) { size_of_val(callee.varargs()) } else { 0 };
            (callee.header().back.get() as usize)
                .checked_sub(self.compiled.site(site).state.innermost.callee_offset() + varargs)
        });
        excess.sum()
    }

    /// Whether `slots` slots from `frame` on lie where only interpreted frames may, since theirs is the size that is assured.
    pub fn is_too_deep_for_code(&self, frame: Frame, slots: usize) -> bool {
        self.position(frame.base()) as usize + slots * size_of::<Slot>() > MAX_STACK_BYTES
    }

    /// Makes the top frame reach `slots` slots, as compiled code needs it to, and says whether it could.
    pub fn make_room_for_code(&mut self, slots: usize) -> bool {
        !self.is_too_deep_for_code(self.frame, slots)
            && self.ensure_stack(self.frame.base(), slots).map_err(|pending| self.take_signal(pending)).is_ok()
    }

    /// Throws `message`. The stack shrinks again once that is caught.
    pub(super) fn overflow(&mut self, message: &str) -> Pending {
        self.overflows = self.overflows.wrapping_add(1);
        self.collector.is_stack_due_to_shrink = true;
        self.request_poll();
        self.runtime_error(message)
    }

    /// [`Context::ensure_stack`] for a few slots, which no limit refuses.
    #[inline(always)]
    pub fn force_stack(&mut self, slot: *const Slot, count: usize) -> *const Slot {
        if slot.wrapping_add(count) <= self.stack_limit { slot } else { self.force_growth(slot, count) }
    }

    /// Writes a few `values` to the running stack, from `start` up, and gives where they lie.
    #[inline(always)]
    pub(crate) fn lay_down<'a>(&mut self, start: *const Slot, values: &[Value]) -> &'a [Slot] {
        let start = self.force_stack(start, values.len());
        debug_assert!(self.is_in_stack(start, values.len()));
        // SAFETY: the stack reaches that far.
        let slots = unsafe { std::slice::from_raw_parts(start, values.len()) };
        slots.iter().zip(values).for_each(|(slot, &value)| slot.set(value));
        slots
    }

    #[cold]
    fn force_growth(&mut self, slot: *const Slot, count: usize) -> *const Slot {
        let position = self.position(slot);
        let needed = position as usize + count * size_of::<Slot>();
        let limit = self.position(self.stack_limit);
        let capacity = self.thread.capacity.get() as usize;
        if needed > capacity {
            // Near the memory limit it takes little more than it must, and leaves the verdict to the next poll.
            let (ample, scant) = (self.grown(needed), (needed + needed / 32).next_multiple_of(size_of::<Slot>()));
            if !(self.heap.has_room(ample - capacity) && self.resize_stack(ample) || self.resize_stack(scant)) {
                std::alloc::handle_alloc_error(std::alloc::Layout::new::<Slot>());
            }
        }
        if limit as usize > UNCHECKED_STACK_BYTES {
            // The next call takes the slow path, and makes the checks that this growth has skipped.
            self.stack_limit = self.slot_at(limit);
        }
        self.slot_at(position)
    }

    /// The next size of a stack that is too small for `needed` bytes.
    fn grown(&self, needed: usize) -> usize {
        let capacity = self.thread.capacity.get() as usize;
        let ample = if capacity < 1024 { capacity + capacity / 2 } else { capacity * 2 };
        needed.max(ample.min(self.max_stack_bytes + HANDLER_RESERVE)).next_multiple_of(size_of::<Slot>())
    }

    /// Whether the stack is large and mostly unused.
    pub(crate) fn is_stack_oversized(&self) -> bool {
        self.thread.capacity.get() / 8 > self.position(self.frame.base()).max(4 * MAX_FRAME_BYTES as u32)
    }

    /// Gives back most of a stack that deep recursion left behind.
    pub(crate) fn shrink_stack(&mut self) {
        let used = self.position(self.frame.base().max(self.free_slot())) as usize + MAX_FRAME_BYTES;
        if used < MAX_STACK_BYTES {
            self.max_stack_bytes = MAX_STACK_BYTES;
        }
        if self.thread.capacity.get() as usize > used * 4 {
            self.resize_stack(used * 2);
        }
    }

    /// Moves the stack, and every pointer into it that the context has.
    fn resize_stack(&mut self, capacity: usize) -> bool {
        let (thread, old) = (self.thread, self.stack_base as usize);
        let old_capacity = thread.capacity.get() as usize;
        let owned = (!self.is_stack_restless()).then_some(old);
        let Ok(new) = self.resize_buffer(owned, old, old_capacity.min(capacity), capacity) else { return false };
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
        self.stack_base = thread.stack.get();
        self.set_stack_limit();
        true
    }

    /// The first slot that the top frame does not use.
    #[inline(always)]
    pub(crate) fn free_slot(&self) -> *const Slot {
        match self.frame.point() {
            Point::Interpreted(_) => self.frame.base().wrapping_byte_add(self.frame.proto().frame_bytes as usize),
            Point::Compiled(site) => self.frame.base().wrapping_byte_add(self.compiled.site(site).extent as usize),
            Point::Native(_) => self.top,
        }
    }
}
