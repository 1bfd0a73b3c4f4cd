//! Tasks: calls that can be suspended, and carried on later.
//!
//! A task runs on a coroutine of its own, which stands in for the main one meanwhile, so scripts cannot resume it.
//! They cannot yield out of it either, unless its host takes a yield for a suspension.
//! A `Suspend` leaves it active, and also every coroutine that it was waiting for. Each of those then names
//! the next in its `suspended_callee`.

use super::{Failure, Resumed};
use crate::Context;
use crate::heap::Gc;
use crate::limits::{Budget, Halt, NoClock};
use crate::native::{Call, NativeResult};
use crate::object::{Builtin, Pending, Returned, Status, Thread, Value};
use crate::signal::Signal;
use crate::stack::{Frame, Point};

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

impl Thread {
    /// Whether it is a task's own. It must have calls in progress.
    pub fn is_task(&self) -> bool {
        Frame::for_callee(self.bottom_frame().base()).function().is_identical((&START).into())
    }
}

impl Context {
    /// A task that will make the call that the top frame holds: [`Context::push_callee`], then the arguments.
    pub fn new_task(&mut self) -> Gc<Thread> {
        let (task, caller) = (self.objects.new_thread(Value::NIL), self.stack.frame());
        let call = caller.slots(0, self.stack.height());
        task.bottom_frame().set_point(Point::Native(0));
        self.switch_to(task);
        let frame = Frame::for_callee(self.force_stack(self.stack.frame().base(), call.len() + 2));
        frame.function_slot().set((&START).into());
        frame.link(self.stack.frame(), 0);
        self.stack.start_native(frame, start, call.len());
        frame.slots(0, call.len()).iter().zip(call).for_each(|(slot, value)| slot.set(value.get()));
        self.switch_back(Status::Active);
        task
    }

    /// Runs a new or suspended task until it ends, awaits, or has used up `slice`. The top frame is an entry's, and the
    /// caller keeps the task alive. With `takes_yields`, a yield outside any coroutine suspends it. It may collect.
    pub fn run_task(
        &mut self,
        task: Gc<Thread>,
        slice: Option<Budget>,
        takes_yields: bool,
    ) -> Result<TaskOutcome, NoClock> {
        let slice = slice.map(|budget| self.limits.slice_of(budget)).transpose()?;
        if !self.dispatchers.can_nest() {
            return Ok(TaskOutcome::Failed(Failure::Error(self.objects.string("C stack overflow").into())));
        }
        let outer = self.limits.begin_task(slice, takes_yields);
        let main_thread = self.stack.replace_main_thread(task);
        let resumed = self.continue_thread(task);
        self.stack.replace_main_thread(main_thread);
        self.limits.end_task(outer);
        Ok(match resumed {
            Ok(Resumed::Finished(returned)) => TaskOutcome::Finished(returned),
            Ok(Resumed::Failed(failure)) => TaskOutcome::Failed(failure),
            Ok(Resumed::Yielded(_) | Resumed::Refused(_)) => unreachable!("a task is not resumed, and cannot yield"),
            Err(pending) if self.pending.signal() == Signal::Suspend => {
                self.pending.take(pending);
                self.stack.thread().suspended_callee.set(None);
                TaskOutcome::Suspended
            }
            Err(pending) => TaskOutcome::Failed(self.take_failure(pending)),
        })
    }

    /// Whether a yield here would leave a task that takes yields.
    pub(super) fn yields_to_host(&self) -> bool {
        self.stack.thread() == self.stack.main_thread() && self.limits.can_suspend_for_yield()
    }

    /// The running coroutine, or if that is a task's own, the one that runs the task.
    pub fn thread_outside_tasks(&self) -> Gc<Thread> {
        let runner = |thread: &Gc<Thread>| thread.resumer.get().filter(|_| thread.is_task());
        std::iter::successors(Some(self.stack.thread()), runner).last().unwrap_or(self.stack.thread())
    }

    /// Suspends the running task, which [`Limits::can_suspend`](crate::limits::Limits::can_suspend) must allow. The top frame is native, and runs its
    /// continuation when the task carries on.
    pub fn suspend(&mut self) -> Pending {
        debug_assert!(self.limits.can_suspend());
        self.pending.raise(Signal::Suspend, Value::NIL)
    }

    /// Ends a new or suspended task, and closes its variables within the grace. The top frame is an entry's, and the caller
    /// keeps the task alive. It may collect.
    pub fn cancel_task(&mut self, task: Gc<Thread>) {
        let is_active = |thread: &Gc<Thread>| thread.status.get() == Status::Active;
        let awaited = |thread: &Gc<Thread>| thread.suspended_callee.get().filter(is_active);
        let chain: Vec<_> = std::iter::successors(Some(task), awaited).collect();
        let was_halted = self.limits.halt().is_some();
        self.limits.set_halt(Halt::Cancelled);
        for thread in chain.into_iter().rev() {
            self.close_thread(thread);
        }
        if !was_halted && matches!(self.limits.halt(), Some(Halt::Cancelled)) {
            self.limits.take_halt();
        }
    }
}
