//! The running coroutine's stack: its frames, its values, and the results in transit.
//!
//! While a coroutine runs, [`Stack`] has the truth about its top frame, and [`Stack::save_thread`] writes that back. A stack
//! moves when it grows or shrinks, which any call, push or poll may cause. Only the pointers in [`Stack`] are then updated,
//! so all others are taken again, or kept as **positions**: offsets in bytes from the stack's start.

mod activation;
mod frame;
mod grow;
mod nesting;
mod thread;

use std::mem::offset_of;

pub use activation::Activation;
pub(crate) use activation::HOOK;
pub use frame::{FRAME_HEADER, Frame, FrameHeader, Point};
pub use grow::{MAX_FRAME_BYTES, MAX_RESULTS, MAX_STACK_BYTES};
pub use nesting::UNCHECKED_STACK_BYTES;

use crate::compiled::Compiled;
use crate::heap::Gc;
use crate::object::{NativeFn, Returned, Slot, Status, Thread, Value};

/// See the module.
#[repr(C)]
pub struct Stack {
    /// A frame that reaches past this takes the slow path.
    limit: *const Slot,
    base: *const Slot,
    frame: Frame,
    top: *const Slot,
    results: *const Slot,
    thread: Gc<Thread>,
    main_thread: Gc<Thread>,
    /// The size at which a stack overflows. It never falls, or a stack that had grown to it would have no room for a message
    /// handler.
    max_bytes: usize,
    result_count: u32,
    overflows: u32,
    is_due_to_shrink: bool,
    moves_at_every_call: bool,
}

impl Stack {
    pub const LIMIT_OFFSET: usize = offset_of!(Self, limit);
    pub const BASE_OFFSET: usize = offset_of!(Self, base);
    pub const FRAME_OFFSET: usize = offset_of!(Self, frame);
    pub const TOP_OFFSET: usize = offset_of!(Self, top);
    pub const RESULTS_OFFSET: usize = offset_of!(Self, results);
    pub const RESULT_COUNT_OFFSET: usize = offset_of!(Self, result_count);
    pub const THREAD_OFFSET: usize = offset_of!(Self, thread);

    /// The stack of a new runtime, in which `main_thread` runs.
    pub(crate) fn new(main_thread: Gc<Thread>) -> Self {
        let base = main_thread.stack.get();
        let mut stack = Self {
            limit: base,
            base,
            frame: main_thread.top_frame(),
            top: base,
            results: base,
            thread: main_thread,
            main_thread,
            max_bytes: MAX_STACK_BYTES,
            result_count: 0,
            overflows: 0,
            is_due_to_shrink: false,
            moves_at_every_call: false,
        };
        main_thread.status.set(Status::Active);
        stack.load_thread(main_thread);
        stack
    }

    /// The top frame. The interpreter and compiled code store it before they call the runtime.
    #[inline(always)]
    pub(crate) fn frame(&self) -> Frame {
        self.frame
    }

    /// Where the top frame stands.
    pub fn point(&self) -> Point {
        self.frame.point()
    }

    /// The position of the top frame.
    #[inline(always)]
    pub fn frame_position(&self) -> u32 {
        self.position(self.frame.base())
    }

    /// The function that the top frame was pushed for.
    pub fn function(&self) -> Value {
        self.frame.function()
    }

    /// [`Stack::return_to`] for a caller that sets the top itself, or has no use for it.
    #[inline(always)]
    pub(crate) fn set_frame(&mut self, frame: Frame) {
        self.frame = frame;
    }

    /// The end of the top frame's values if it is native, or of the open results that an instruction left.
    #[inline(always)]
    pub fn top(&self) -> *const Slot {
        self.top
    }

    #[inline(always)]
    pub(crate) fn set_top(&mut self, top: *const Slot) {
        self.top = top;
    }

    /// The address that a frame may reach without the slow path.
    #[inline(always)]
    pub(crate) fn limit(&self) -> *const Slot {
        self.limit
    }

    /// The results of the function that has just returned. Only valid if there are several.
    #[inline(always)]
    pub fn results(&self) -> *const Slot {
        self.results
    }

    #[inline(always)]
    pub fn result_count(&self) -> u32 {
        self.result_count
    }

    /// Notes that a function returns one value.
    #[inline(always)]
    pub(crate) fn returning_one(&mut self, value: Value) -> Returned {
        self.result_count = 1;
        Returned(value)
    }

    /// Notes that a function returns nothing.
    #[inline(always)]
    pub(crate) fn returning_none(&mut self) -> Returned {
        self.result_count = 0;
        Returned(Value::NIL)
    }

    /// The running coroutine.
    #[inline(always)]
    pub fn thread(&self) -> Gc<Thread> {
        self.thread
    }

    /// The coroutine that scripts take for the main one: a task's, while that runs.
    #[inline]
    pub(crate) fn main_thread(&self) -> Gc<Thread> {
        self.main_thread
    }

    pub(crate) fn replace_main_thread(&mut self, thread: Gc<Thread>) -> Gc<Thread> {
        std::mem::replace(&mut self.main_thread, thread)
    }

    /// The running coroutine, and those that wait for it.
    pub fn running_threads(&self) -> impl Iterator<Item = Gc<Thread>> + use<> {
        std::iter::successors(Some(self.thread), |thread| thread.resumer.get())
    }

    /// The position of `slot` in the running stack.
    #[inline(always)]
    pub fn position(&self, slot: *const Slot) -> u32 {
        (slot as usize - self.base as usize) as u32
    }

    #[inline(always)]
    pub(crate) fn slot_at(&self, position: u32) -> *const Slot {
        self.base.wrapping_byte_add(position as usize)
    }

    #[inline(always)]
    pub(crate) fn frame_at(&self, position: u32) -> Frame {
        // SAFETY: positions come from frames of this stack.
        unsafe { Frame::at(self.slot_at(position)) }
    }

    /// Whether `count` slots from `slot` on lie in the running stack.
    pub(crate) fn is_in_stack(&self, slot: *const Slot, count: usize) -> bool {
        self.base <= slot && slot.wrapping_add(count) <= self.slot_at(self.thread.capacity.get())
    }

    /// How many values the top frame holds, if it is native.
    #[inline(always)]
    pub(crate) fn height(&self) -> usize {
        (self.top as usize - self.frame.base() as usize) / size_of::<Slot>()
    }

    /// Makes the running coroutine's own record true, so that it can be walked like any other.
    #[inline(always)]
    pub(crate) fn save_thread(&self) {
        if let Point::Native(_) = self.frame.point() {
            self.frame.set_point(Point::Native(self.height()));
        }
        self.thread.frame.set(self.position(self.frame.base()));
    }

    #[inline(always)]
    pub(crate) fn load_thread(&mut self, thread: Gc<Thread>) {
        self.thread = thread;
        self.base = thread.stack.get();
        self.reset_limit();
        self.return_to(thread.top_frame());
    }

    /// Makes `frame` the top frame.
    #[inline(always)]
    pub(crate) fn return_to(&mut self, frame: Frame) {
        self.frame = frame;
        if let Point::Native(count) = frame.point() {
            self.top = frame.base().wrapping_add(count);
        }
    }

    /// The first slot that the top frame does not use.
    #[inline(always)]
    pub(crate) fn free_slot(&self, code: &Compiled) -> *const Slot {
        match self.frame.point() {
            Point::Interpreted(_) => self.frame.base().wrapping_byte_add(self.frame.proto().frame_bytes as usize),
            Point::Compiled(site) => self.frame.base().wrapping_byte_add(code.site(site).extent as usize),
            Point::Native(_) => self.top,
        }
    }

    /// Drops all but the first `count` values of the top frame, which is native.
    #[inline(always)]
    pub fn truncate(&mut self, count: usize) {
        self.top = self.top.min(self.frame.base().wrapping_add(count));
    }

    /// The values of the top frame, which is native. The slice is stale after a push or a call.
    #[inline(always)]
    pub fn values(&self) -> &[Slot] {
        self.frame.slots(0, self.height())
    }

    /// Notes that a function returns `values`, which must stay where they are until its caller has them.
    #[inline(always)]
    pub(crate) fn returning(&mut self, values: &[Slot]) -> Returned {
        (self.results, self.result_count) = (values.as_ptr(), values.len() as u32);
        Returned(values.first().map_or(Value::NIL, Slot::get))
    }

    /// Notes that the top frame, which is native, cannot be yielded across.
    #[inline(always)]
    pub(crate) fn refuse_yields(&mut self) {
        self.frame.set_flags(Frame::NO_YIELD);
        let lowest = &self.thread.unyieldable_from;
        lowest.set(lowest.get().min(self.position(self.frame.base())));
    }

    /// Whether a yield could leave the frames of `thread`.
    #[inline]
    pub fn is_yieldable(&self, thread: Gc<Thread>) -> bool {
        let lowest = thread.unyieldable_from.get();
        if thread == self.main_thread {
            return false;
        }
        if lowest != u32::MAX {
            let top = if thread == self.thread { self.frame } else { thread.top_frame() };
            let is_above = |frame: &Frame| frame.base() as usize - thread.stack.get() as usize >= lowest as usize;
            if top.downwards().take_while(is_above).any(|frame| frame.has(Frame::NO_YIELD)) {
                return false;
            }
            thread.unyieldable_from.set(u32::MAX);
        }
        true
    }

    #[inline(always)]
    pub(crate) fn start_native(&mut self, frame: Frame, function: NativeFn, count: usize) {
        debug_assert!(self.is_in_stack(frame.base(), count));
        frame.set_point(Point::Native(count));
        frame.set_continuation(function);
        self.frame = frame;
        self.top = frame.base().wrapping_add(count);
    }
}
