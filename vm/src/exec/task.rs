//! Tasks: calls that can be suspended, and carried on later.
//!
//! A task runs on a coroutine of its own, which stands in for the main one meanwhile, so scripts can neither yield out of it
//! nor resume it. A `Suspend` leaves it active, and also every coroutine that it was waiting for. Each of those then names
//! the next in its `suspended_callee`.

use super::{Failure, Resumed};
use crate::Context;
use crate::heap::Gc;
use crate::limits::{Budget, NoClock};
use crate::native::{Call, NativeResult};
use crate::object::{Builtin, Pending, Returned, Status, Thread, Value};
use crate::runtime::{Frame, Halt, Point, Signal};

/// The frame at the bottom of a task. It holds a call.
static START: Builtin = Builtin::hidden("task", start);

fn start(call: &mut Call) -> NativeResult {
    call.then(|call| call.ret_from(0)).call_at(0)?;
    call.ret_from(0)
}

/// How a run of a task ended.
pub enum TaskOutcome {
    /// The results lie in the task's stack, and must be taken before anything else runs.
    Finished(Returned),
    Suspended,
    /// After an error, its frames remain until [`Context::close_thread`].
    Failed(Failure),
}

impl Context {
    /// A task that will make the call that the top frame holds: [`Context::push_callee`], then the arguments.
    pub fn new_task(&mut self) -> Gc<Thread> {
        let (task, call) = (self.new_thread(Value::NIL), self.frame.slots(0, self.height()));
        task.bottom_frame().set_point(Point::Native(0));
        self.switch_to(task);
        let frame = Frame::for_callee(self.force_stack(self.frame.base(), call.len() + 2));
        frame.function_slot().set((&START).into());
        frame.link(self.frame, 0);
        self.start_native(frame, start, call.len());
        frame.slots(0, call.len()).iter().zip(call).for_each(|(slot, value)| slot.set(value.get()));
        self.switch_back(Status::Active);
        task
    }

    /// Runs a new or suspended task until it ends, awaits, or has used up `slice`. The top frame is an entry's, and the
    /// caller keeps the task alive. It may collect.
    pub fn run_task(&mut self, task: Gc<Thread>, slice: Option<Budget>) -> Result<TaskOutcome, NoClock> {
        let end = slice.map(|slice| self.timer.end_of(slice)).transpose()?;
        if !self.can_nest() {
            return Ok(TaskOutcome::Failed(Failure::Error(self.string("C stack overflow").into())));
        }
        let slices = self.timer.slices;
        if end.is_some() {
            self.timer.is_wary = true;
            self.timer.slices = [end, slices[1].or(slices[0])];
            self.review_timer();
        }
        let main_thread = std::mem::replace(&mut self.main_thread, task);
        let entries = std::mem::replace(&mut self.task_entries, self.timer.entries);
        let resumed = self.carry_on(task);
        (self.main_thread, self.task_entries) = (main_thread, entries);
        if end.is_some() {
            self.timer.slices = slices;
            self.review_timer();
        }
        Ok(match resumed {
            Ok(Resumed::Finished(returned)) => TaskOutcome::Finished(returned),
            Ok(Resumed::Failed(failure)) => TaskOutcome::Failed(failure),
            Ok(Resumed::Yielded(_) | Resumed::Refused(_)) => unreachable!("a task is not resumed, and cannot yield"),
            Err(pending) if self.pending.signal == Signal::Suspend => {
                self.take_signal(pending);
                self.thread.suspended_callee.set(None);
                TaskOutcome::Suspended
            }
            Err(pending) => TaskOutcome::Failed(self.take_failure(pending)),
        })
    }

    /// Whether a task is running, with no entry between it and the top frame.
    #[inline]
    pub fn can_suspend(&self) -> bool {
        self.timer.entries == self.task_entries
    }

    /// Suspends the running task, which [`Context::can_suspend`] must allow. The top frame is native, and runs its
    /// continuation when the task carries on.
    pub fn suspend(&mut self) -> Pending {
        debug_assert!(self.can_suspend());
        self.raise(Signal::Suspend, Value::NIL)
    }

    /// Ends a new or suspended task, and closes its variables within the grace. The top frame is an entry's, and the caller
    /// keeps the task alive. It may collect.
    pub fn cancel_task(&mut self, task: Gc<Thread>) {
        let is_active = |thread: &Gc<Thread>| thread.status.get() == Status::Active;
        let awaited = |thread: &Gc<Thread>| thread.suspended_callee.get().filter(is_active);
        let chain: Vec<_> = std::iter::successors(Some(task), awaited).collect();
        let was_halted = self.halt.is_some();
        self.set_halt(Halt::Cancelled);
        for thread in chain.into_iter().rev() {
            self.close_thread(thread);
        }
        if !was_halted && matches!(self.halt, Some(Halt::Cancelled)) {
            self.take_halt();
        }
    }
}
