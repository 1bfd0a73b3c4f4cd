//! Coroutines.

use perilune_vm::exec::Resumed;
use perilune_vm::heap::Gc;
use perilune_vm::object::{Status, Thread as RawThread};

pub use super::thread_events::{ThreadEvent, ThreadTriggers};
use crate::boundary::Entry;
use crate::state::{Handle, Session};
#[cfg(feature = "async")]
pub use crate::task::AsyncThread;
use crate::{Error, FromLuaMulti, Function, IntoLuaMulti, Result, Traceback};

/// A coroutine.
///
/// ```
/// let lua = perilune::Lua::new();
/// let body = lua.load("function(a) return a + coroutine.yield(a * 2) end").eval()?;
/// let thread = lua.create_thread(body)?;
/// assert_eq!(thread.resume::<i64>(10)?, 20);
/// assert_eq!(thread.resume::<i64>(1)?, 11);
/// assert!(thread.is_finished());
/// # perilune::Result::Ok(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Thread(pub(crate) Handle);

super::handle_methods!(Thread);

/// Where a coroutine is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadStatus {
    /// It has not started, or has yielded.
    Resumable,
    /// It is the one that runs.
    Running,
    /// It waits for a coroutine that it resumed.
    Normal,
    /// Its function has returned.
    Finished,
    /// An error killed it.
    Error,
}

macro_rules! status_tests {
    ($($name:ident $status:ident;)*) => {$(
        #[doc = concat!("Whether its status is [`ThreadStatus::", stringify!($status), "`].")]
        pub fn $name(&self) -> bool {
            self.status() == ThreadStatus::$status
        }
    )*};
}

impl Thread {
    #[inline(always)]
    pub(crate) fn object(&self) -> Gc<RawThread> {
        self.0.raw().as_thread().expect("the handle holds a thread")
    }

    /// Runs it until it yields or returns, and gives those values. `arguments` go to its function the first time, and are
    /// the results of its `yield` after that.
    pub fn resume<R: FromLuaMulti>(&self, arguments: impl IntoLuaMulti) -> Result<R> {
        let (session, thread) = (self.0.lua().enter()?, self.object());
        let entry = Entry::open(&session);
        arguments.push_all(&session)?;
        if matches!(thread.status(), Status::Fresh | Status::Yielded) {
            session.announce(ThreadEvent::Resume, self)?;
        }
        // The usual outcome goes through no `Result` with an `Error` in it, which would be copied in pieces and stall.
        let returned = match session.with(|context| context.resume(thread, 0)) {
            Ok(Resumed::Yielded(returned) | Resumed::Finished(returned)) => returned,
            other => return Err(self.resume_error(&session, entry.settle(other))),
        };
        session.check_halt()?;
        session.with(|context| context.stack.truncate(0));
        // SAFETY: nothing has run since the resume.
        session.check(session.with_frame(|call| unsafe { call.push_results(returned) }))?;
        if thread.status() == Status::Yielded {
            session.announce(ThreadEvent::Yield, self)?;
        }
        session.results()
    }

    #[cold]
    fn resume_error(&self, session: &Session, outcome: Result<Resumed>) -> Error {
        match outcome {
            Err(error) => error,
            Ok(Resumed::Failed(failure)) => session.error_from(failure, session.traceback_of(self.object())),
            Ok(Resumed::Refused(reason)) if self.is_resumable() => Error::runtime(reason.message()),
            Ok(_) => Error::CoroutineUnresumable,
        }
    }

    /// Where it is in its life.
    pub fn status(&self) -> ThreadStatus {
        let session = self.0.lua().inspect();
        match self.object().status() {
            Status::Fresh | Status::Yielded => ThreadStatus::Resumable,
            Status::Active if session.with(|context| context.stack.thread()) == self.object() => ThreadStatus::Running,
            Status::Active => ThreadStatus::Normal,
            Status::Finished => ThreadStatus::Finished,
            Status::Failed => ThreadStatus::Error,
        }
    }

    status_tests! {
        is_resumable Resumable;
        is_running Running;
        is_normal Normal;
        is_finished Finished;
        is_error Error;
    }

    /// Closes its pending variables, and makes it start `function` when it is next resumed. If a `__close` fails, the
    /// coroutine is left finished. Under the `lua54` feature that goes for one that had failed too, as in mlua.
    pub fn reset(&self, function: Function) -> Result<()> {
        let (session, thread) = (self.0.lua().enter()?, self.object());
        let body = function.0.raw_in(&session)?;
        if thread.status() == Status::Active {
            return Err(Error::runtime("cannot reset a running thread"));
        }
        let _entry = Entry::open(&session);
        let died_of = (thread.status() == Status::Failed && !crate::LIKE_MLUA).then(|| thread.error.get());
        let _kept = session.keep(died_of.into());
        let failure = session.with(|context| context.close_thread(thread));
        match failure.filter(|failure| died_of.is_none_or(|error| !error.is_identical(failure.value()))) {
            Some(failure) => return Err(session.error_from(failure, Traceback::default())),
            None => session.with(|context| context.objects.restart_thread(thread, body)),
        }
        session.check_halt()
    }
}
