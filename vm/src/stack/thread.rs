//! The stack of a coroutine that is not running.

use super::{FRAME_HEADER, Frame, Point};
use crate::heap::Gc;
use crate::object::{HookEvents, Pause, Slot, Status, Thread, Value};
use crate::objects::Objects;

const FIRST_STACK_BYTES: usize = 224;

impl Thread {
    /// The top frame of a coroutine that is not running, or that has just been saved.
    pub(crate) fn top_frame(&self) -> Frame {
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

impl Objects {
    /// A coroutine that will run `function`.
    pub fn new_thread(&mut self, function: Value) -> Gc<Thread> {
        let stack = self.allocate(FIRST_STACK_BYTES).as_ptr().cast_const().cast();
        let thread = self.allocate_object(Thread {
            header: Default::default(),
            status: Status::Fresh.into(),
            resync: Default::default(),
            hook_state: Default::default(),
            is_journalled: false.into(),
            stack: std::cell::Cell::new(stack),
            capacity: (FIRST_STACK_BYTES as u32).into(),
            frame: 0.into(),
            close_top: 0.into(),
            unyieldable_from: u32::MAX.into(),
            closing: None.into(),
            resumer: None.into(),
            suspended_callee: None.into(),
            companion: None.into(),
            error: Slot::new(Value::NIL),
            hook: Default::default(),
        });
        if self.default_hook != HookEvents::default() {
            thread.set_hook_events(self.default_hook);
        }
        self.restart_thread(thread, function);
        self.lists.coroutines.push_back(thread.into());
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
        if thread.has_hook() {
            thread.set_pause(Pause::None);
        }
        self.remember(thread.into());
    }
}
