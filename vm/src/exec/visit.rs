//! Working on the stack of a coroutine that is not running, as Lua's C API does.
//!
//! A **visit** makes any coroutine the running one for a while, with a native frame on top, and then leaves it as it was but for
//! that frame's values. Even one that waits for a resume can be visited: it leaves its place in the chain of resumers meanwhile.

use crate::Context;
use crate::heap::Gc;
use crate::object::{Builtin, Pending, Status, Thread, Value};
use crate::stack::{Frame, Point};

/// Holds values above the script frame in which a coroutine has stopped.
static SCRATCH: Builtin = Builtin::label("scratch");

impl Context {
    /// Runs `action` in `thread`, which is not the running coroutine. It cannot yield. A signal drops the frames that it has
    /// left there, and goes on in the running coroutine.
    #[inline]
    pub fn visit<T>(
        &mut self,
        thread: Gc<Thread>,
        action: impl FnOnce(&mut Self) -> Result<T, Pending>,
    ) -> Result<T, Pending> {
        let visit = self.begin_visit(thread);
        let mark = self.mark(self.stack.height());
        let outcome = action(self).map_err(|pending| self.recover(mark, pending));
        self.end_visit(visit);
        outcome.map_err(|failure| self.pending.raise_failure(failure))
    }

    fn begin_visit(&mut self, thread: Gc<Thread>) -> Visit {
        debug_assert!(thread != self.stack.thread());
        let status = thread.status.get();
        let mut chain = self.stack.running_threads().take_while(|_| status == Status::Active);
        let awaited = chain.find(|other| other.resumer.get() == Some(thread));
        if let Some(awaited) = awaited {
            awaited.resumer.set(thread.resumer.get());
        }
        self.switch_to(thread);
        if !matches!(self.stack.point(), Point::Native(_)) {
            let frame = Frame::for_callee(self.force_stack(self.stack.free_slot(&self.objects.code), 2));
            frame.function_slot().set((&SCRATCH).into());
            // A frame that has failed waits in its instruction, and one that a hook has paused stands before it.
            frame.link(self.stack.frame(), if status == Status::Failed { 0 } else { Frame::BOUNDARY });
            self.stack.start_native(frame, SCRATCH.function, 0);
        }
        let was_yieldable = !self.stack.frame().has(Frame::NO_YIELD);
        self.stack.refuse_yields();
        Visit { status, awaited, was_yieldable }
    }

    fn end_visit(&mut self, Visit { status, awaited, was_yieldable }: Visit) {
        let thread = self.stack.thread();
        if was_yieldable {
            self.stack.frame().clear_flags(Frame::NO_YIELD);
        }
        self.switch_back(match status {
            // A coroutine with no calls in progress can start if it has a value to call.
            Status::Fresh | Status::Finished if self.stack.height() > 0 => Status::Fresh,
            Status::Fresh => Status::Finished,
            other => other,
        });
        if let Some(awaited) = awaited {
            thread.resumer.set(awaited.resumer.replace(Some(thread)));
        }
    }

    /// Uncovers the script frame in which the running coroutine had stopped, if it has been visited since.
    pub(super) fn drop_scratch_frame(&mut self) {
        if matches!(self.stack.point(), Point::Native(_)) {
            self.stack.return_to(self.stack.frame().caller());
        }
    }

    /// Makes a new coroutine the main one, so that the old one can be resumed like any other. No call is in progress.
    pub fn retire_main_thread(&mut self) {
        debug_assert!(self.dispatchers.is_idle());
        let successor = self.objects.new_thread(Value::NIL);
        let retired = self.stack.replace_main_thread(successor);
        retired.status.set(if self.stack.height() > 0 { Status::Fresh } else { Status::Finished });
        self.stack.save_thread();
        self.objects.remember(retired.into());
        successor.status.set(Status::Active);
        self.stack.load_thread(successor);
    }
}

/// What a visit has changed.
struct Visit {
    status: Status,
    /// The coroutine that the visited one waits for.
    awaited: Option<Gc<Thread>>,
    was_yieldable: bool,
}
