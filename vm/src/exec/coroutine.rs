//! Coroutines. A resume is a nested dispatcher on another stack, and a yield is a signal that ends it.

use super::Failure;
use crate::Context;
use crate::heap::Gc;
use crate::limits::Halt;
use crate::object::{Pause, Pending, Returned, Slot, Status, Thread, Value};
use crate::signal::Signal;
use crate::stack::{Frame, Point};

/// How a resume ended. Results lie in the coroutine's stack, and must be taken before anything else runs.
pub enum Resumed {
    Yielded(Returned),
    Finished(Returned),
    /// The coroutine has died of this.
    Failed(Failure),
    /// The coroutine could not be resumed, and is as it was.
    Refused(Refusal),
}

/// Why a coroutine cannot be resumed.
#[derive(Clone, Copy)]
pub enum Refusal {
    TooDeep,
    NotSuspended,
    Dead,
}

impl Refusal {
    pub fn message(self) -> &'static str {
        match self {
            Self::TooDeep => "C stack overflow",
            Self::NotSuspended => "cannot resume non-suspended coroutine",
            Self::Dead => "cannot resume dead coroutine",
        }
    }
}

impl Context {
    /// Yields the values of the top frame, which is native. The next resume returns from that frame.
    #[inline]
    pub fn yield_values(&mut self) -> Pending {
        if !self.stack.is_yieldable(self.stack.thread()) {
            if self.yields_to_host() {
                self.stack.frame().set_continuation(|call| call.ret_none());
                return self.suspend();
            }
            let is_main = self.stack.thread() == self.stack.main_thread();
            return self.runtime_error(match is_main {
                true => "attempt to yield from outside a coroutine",
                false => "attempt to yield across a C-call boundary",
            });
        }
        if let Err(pending) = self.check_nesting() {
            return pending;
        }
        let first = self.stack.returning(self.stack.frame().slots(0, self.stack.height()));
        self.pending.raise(Signal::Yield, first.0)
    }

    #[inline(always)]
    pub(crate) fn switch_to(&mut self, thread: Gc<Thread>) {
        if self.has_journal() {
            self.journal_thread(thread);
        }
        self.stack.save_thread();
        thread.resumer.set(Some(self.stack.thread()));
        thread.status.set(Status::Active);
        self.stack.load_thread(thread);
    }

    #[inline(always)]
    pub(crate) fn switch_back(&mut self, status: Status) {
        let thread = self.stack.thread();
        self.stack.save_thread();
        thread.status.set(status);
        self.objects.remember(thread.into());
        self.stack.load_thread(thread.resumer.take().expect("a running coroutine has a resumer"));
    }

    /// Resumes a coroutine with the top frame's values from `first` on. The frame is native, and keeps the coroutine alive.
    /// It may collect.
    ///
    /// After a `Suspend`, the frame's continuation carries on with `Context::resume_again`.
    #[inline(always)]
    pub fn resume(&mut self, thread: Gc<Thread>, first: usize) -> Result<Resumed, Pending> {
        let status = thread.status.get();
        match status {
            Status::Fresh | Status::Yielded if self.dispatchers.can_nest() => {}
            Status::Fresh | Status::Yielded => return Ok(Resumed::Refused(Refusal::TooDeep)),
            Status::Active => return Ok(Resumed::Refused(Refusal::NotSuspended)),
            Status::Finished | Status::Failed => return Ok(Resumed::Refused(Refusal::Dead)),
        }
        let frame = self.stack.frame();
        let arguments = frame.slots(first, self.stack.height() - first);
        self.switch_to(thread);
        let outcome = self.dispatch(|context| {
            if status == Status::Fresh {
                return context.start_thread(arguments);
            }
            if thread.hook.pause.get() == Pause::Taken {
                context.drop_scratch_frame();
                return context.interpret();
            }
            let returned = context.stack.returning(arguments);
            context.pop_frame(returned)
        });
        self.leave_thread(outcome)
    }

    /// Carries on with the coroutine that the top frame was resuming when a `Suspend` passed through, and gives it too.
    pub(crate) fn resume_again(&mut self) -> Result<(Gc<Thread>, Resumed), Pending> {
        let thread = self.stack.thread().suspended_callee.take().expect("a suspended resumer names its coroutine");
        Ok((thread, self.continue_thread(thread)?))
    }

    /// Runs a coroutine that a `Suspend` has passed through.
    pub(super) fn continue_thread(&mut self, thread: Gc<Thread>) -> Result<Resumed, Pending> {
        self.switch_to(thread);
        let outcome = self.dispatch(Self::restart);
        self.leave_thread(outcome)
    }

    /// Carries on with the running coroutine, which compiled code has switched to and run as far as `outcome`.
    pub(crate) fn resume_from(&mut self, outcome: Result<Returned, Pending>) -> Result<Resumed, Pending> {
        let outcome = self.dispatch(|_| outcome);
        self.leave_thread(outcome)
    }

    #[inline(never)]
    fn start_thread(&mut self, arguments: &[Slot]) -> Result<Returned, Pending> {
        // The function is the last value. Only C leaves others below it.
        let index = self.stack.height() - 1;
        let frame = Frame::for_callee(self.ensure_stack(self.stack.top().wrapping_sub(1), arguments.len() + 2)?);
        for (slot, argument) in frame.slots(0, arguments.len()).iter().zip(arguments) {
            slot.set(argument.get());
        }
        self.stack.frame().set_point(Point::Native(index));
        self.call_frame(frame, arguments.len(), 0)
    }

    #[inline(always)]
    fn leave_thread(&mut self, outcome: Result<Returned, Pending>) -> Result<Resumed, Pending> {
        match outcome {
            Ok(returned) => {
                self.stack.return_to(self.stack.frame());
                self.switch_back(Status::Finished);
                Ok(Resumed::Finished(returned))
            }
            Err(pending) if self.pending.signal() == Signal::Yield => {
                let (_, first) = self.pending.take(pending);
                self.switch_back(Status::Yielded);
                Ok(Resumed::Yielded(Returned(first)))
            }
            Err(pending) => self.leave_thread_abruptly(pending),
        }
    }

    #[inline(never)]
    fn leave_thread_abruptly(&mut self, pending: Pending) -> Result<Resumed, Pending> {
        let thread = self.stack.thread();
        if self.pending.signal() == Signal::Suspend {
            self.switch_back(Status::Active);
            self.stack.thread().suspended_callee.set(Some(thread));
            return Err(pending);
        }
        let failure = self.take_failure(pending);
        if self.limits.take_closing(thread.address()) {
            return Ok(match self.close_running(None) {
                None => Resumed::Finished(self.stack.returning(&[])),
                Some(failure) => Resumed::Failed(failure),
            });
        }
        if let Failure::Halt = failure {
            let reason = self.limits.halt().map(Halt::message).map(|reason| self.objects.string(reason));
            thread.error.set(reason.into());
            self.switch_back(Status::Failed);
            if thread.close_top.get() != 0 {
                self.close_thread(thread);
            }
            return Err(self.pending.raise_failure(failure));
        }
        self.stack.thread().error.set(failure.value());
        self.switch_back(Status::Failed);
        Ok(Resumed::Failed(failure))
    }

    /// Drops the frames of a coroutine that is not running, and closes their variables. Gives the error that it died of,
    /// or the last that a `__close` threw. It may collect.
    pub fn close_thread(&mut self, thread: Gc<Thread>) -> Option<Failure> {
        let failure = (thread.status.get() == Status::Failed).then(|| Failure::Error(thread.error.get()));
        thread.error.set(Value::NIL);
        thread.suspended_callee.set(None);
        self.switch_to(thread);
        self.close_running(failure)
    }

    /// [`Context::close_thread`] for the running coroutine, whose native frames have gone. It returns to the resumer.
    fn close_running(&mut self, mut failure: Option<Failure>) -> Option<Failure> {
        let thread = self.stack.thread();
        loop {
            thread.bottom_frame().set_point(Point::Native(0));
            self.stack.return_to(thread.bottom_frame());
            failure = self.close_abandoned(failure);
            if !self.limits.take_closing(thread.address()) {
                break;
            }
            // One of the variables has closed the coroutine again.
            failure = None;
        }
        self.stack.shrink(&mut self.objects);
        self.switch_back(Status::Finished);
        failure
    }
}
