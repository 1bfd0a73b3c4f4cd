//! Calls that pause and go on later: in time slices, or with the `async` feature while they wait for a future.

#[cfg(feature = "async")]
mod awaiting;
#[cfg(feature = "async")]
mod future;
#[cfg(feature = "async")]
mod thread;
#[cfg(feature = "async")]
mod yielding;

use std::fmt;
use std::marker::PhantomData;
use std::task::Poll;
use std::time::Duration;

#[cfg(feature = "async")]
pub use future::AsyncCallFuture;
use perilune_vm::exec::{Failure, TaskOutcome};
use perilune_vm::heap::Gc;
pub use perilune_vm::limits::Budget;
use perilune_vm::object::Thread;
#[cfg(feature = "async")]
pub use thread::AsyncThread;

use crate::boundary::Entry;
use crate::convert::Role;
use crate::limits::{Deadline, no_clock};
use crate::state::{Handle, Raw, Session};
use crate::{Error, FromLuaMulti, Function, IntoLuaMulti, Result, Traceback};

/// A call that runs a slice at a time. The script needs no `yield`, and cannot tell. Dropping it cancels the call, and runs
/// the `__close` handlers that are pending.
///
/// ```
/// use std::task::Poll;
///
/// use perilune::{Budget, Function, Lua};
///
/// let lua = Lua::new();
/// let sum: Function = lua.load("function(n) local sum = 0 for i = 1, n do sum = sum + i end return sum end").eval()?;
/// let mut task = sum.start::<i64>(100_000)?;
/// let total = loop {
///     match task.resume(Budget::Steps(1000))? {
///         Poll::Ready(total) => break total,
///         Poll::Pending => { /* draw a frame */ }
///     }
/// };
/// assert_eq!(total, 5_000_050_000);
/// # perilune::Result::Ok(())
/// ```
#[must_use = "a task does nothing until it is resumed"]
pub struct Task<R> {
    /// `None` once the call has ended.
    thread: Option<Handle>,
    time_left: Option<Duration>,
    results: PhantomData<fn() -> R>,
}

impl Function {
    /// Prepares a call that [`Task::resume`] runs.
    pub fn start<R: FromLuaMulti>(&self, arguments: impl IntoLuaMulti) -> Result<Task<R>> {
        Task::new(&*self.0.lua().enter()?, self.0.raw(), arguments)
    }
}

impl<R: FromLuaMulti> Task<R> {
    pub(crate) fn new(session: &Session, callee: Raw, arguments: impl IntoLuaMulti) -> Result<Self> {
        let _entry = Entry::open(session);
        session.with(|context| context.push_callee(callee));
        arguments.push_all(session)?;
        let thread = Handle::new(session, session.with(|context| context.new_task()).into());
        Ok(Self {
            thread: Some(thread),
            time_left: session.with(|context| context.limits.time_limit()),
            results: PhantomData,
        })
    }

    /// Runs the call until it returns or has used up `budget`. An error ends it, and so does its result: after either,
    /// this gives [`Error::CoroutineUnresumable`].
    pub fn resume(&mut self, budget: Budget) -> Result<Poll<R>> {
        let lua = self.lua()?.clone();
        let session = lua.enter_to_call()?;
        #[cfg(feature = "async")]
        let nothing_to_wake = &mut None::<awaiting::Waiting>;
        #[cfg(feature = "async")]
        let _lent = awaiting::Lent::new(&session, nothing_to_wake);
        self.run(&session, Some(budget), false)
    }

    fn run(&mut self, session: &Session, slice: Option<Budget>, takes_yields: bool) -> Result<Poll<R>> {
        let thread = self.thread.as_ref().map(object).ok_or(Error::CoroutineUnresumable)?;
        let _deadline = self.time_left.map(|time| Deadline::after(session, time)).transpose()?;
        let _entry = Entry::open(session);
        let now = || session.with(|context| context.limits.now()).ok();
        let started = self.time_left.and_then(|_| now());
        let outcome = session.with(|context| context.run_task(thread, slice, takes_yields)).map_err(no_clock)?;
        if let TaskOutcome::Suspended = outcome {
            let spent = started.and_then(|started| Some(now()?.saturating_sub(started)));
            self.time_left = self.time_left.map(|left| left.saturating_sub(spent.unwrap_or_default()));
            return Ok(Poll::Pending);
        }
        let _ended = self.thread.take();
        match outcome {
            TaskOutcome::Finished(returned) => {
                // SAFETY: nothing has run since the task.
                session.check(session.with_frame(|call| unsafe { call.push_results(returned) }))?
            }
            TaskOutcome::Failed(failure) => return Err(fail(session, thread, failure)),
            TaskOutcome::Suspended => {}
        }
        R::from_frame(session, 0, Role::Results).map(Poll::Ready)
    }
}

impl<R> Task<R> {
    /// Lets the call run for no more than `limit` in all from now on. It cannot have more than
    /// [`Lua::set_time_limit`](crate::Lua::set_time_limit) left it.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_left = Some(self.time_left.map_or(limit, |left| left.min(limit)));
        self
    }

    /// Whether the call has returned or failed.
    pub fn is_finished(&self) -> bool {
        self.thread.is_none()
    }

    fn lua(&self) -> Result<&crate::WeakLua> {
        self.thread.as_ref().map(Handle::lua).ok_or(Error::CoroutineUnresumable)
    }
}

fn object(thread: &Handle) -> Gc<Thread> {
    thread.raw().as_thread().expect("the handle holds a task")
}

/// Drops the frames of a task that has failed.
#[cold]
fn fail(session: &Session, thread: Gc<Thread>, failure: Failure) -> Error {
    if let Failure::Halt = failure {
        session.with(|context| context.run_finalizers());
        return session.error_from(failure, Traceback::default());
    }
    let (traceback, _kept) = (session.traceback_of(thread), session.keep(failure.value()));
    let later =
        session.with(|context| context.close_thread(thread)).filter(|last| !last.value().is_identical(failure.value()));
    session.error_from(later.unwrap_or(failure), traceback)
}

impl<R> Drop for Task<R> {
    fn drop(&mut self) {
        let Some(thread) = self.thread.take() else { return };
        let Ok(session) = thread.lua().enter_to_call() else { return };
        let _entry = Entry::open(&session);
        session.with(|context| context.cancel_task(object(&thread)));
        // A failure can no longer be reported, but a host function's panic resumes here.
        _ = session.check_halt();
    }
}

impl<R> fmt::Debug for Task<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Task").field("is_finished", &self.is_finished()).finish_non_exhaustive()
    }
}
