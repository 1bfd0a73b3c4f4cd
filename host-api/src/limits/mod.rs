//! Limits on what scripts may take. `docs/limits.md` says what they guarantee.

mod sandbox;

use std::time::{Duration, Instant};

use perilune_vm::limits::{NoClock, OuterDeadline};

use crate::state::Session;
use crate::{Error, Lua, MaybeSend, Result};

pub(crate) fn no_clock(_: NoClock) -> Error {
    Error::ClockUnavailable
}

/// A deadline that is in force until this is dropped, by a panic too.
pub(crate) struct Deadline<'a> {
    session: &'a Session,
    outer: Option<OuterDeadline>,
}

impl<'a> Deadline<'a> {
    pub(crate) fn after(session: &'a Session, time: Duration) -> Result<Self> {
        Ok(Self {
            session,
            outer: Some(session.with(|context| context.limits.narrow_deadline(time)).map_err(no_clock)?),
        })
    }
}

impl Drop for Deadline<'_> {
    fn drop(&mut self) {
        if let Some(outer) = self.outer.take() {
            self.session.with(|context| context.limits.restore_deadline(outer));
        }
    }
}

impl Lua {
    /// Sets the most bytes that scripts may make the runtime hold, or no limit for 0, and gives the limit before. Reaching it
    /// is Lua's "not enough memory", and [`Error::MemoryError`] if no script catches that.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// lua.set_memory_limit(1 << 20)?;
    /// let outcome = lua.load("local text = 'x' while true do text = text .. text end").exec();
    /// assert!(matches!(outcome, Err(perilune::Error::MemoryError(_))));
    /// # perilune::Result::Ok(())
    /// ```
    pub fn set_memory_limit(&self, limit: usize) -> Result<usize> {
        let session = self.0.enter_to_call()?;
        let before = session.with(|context| context.objects.heap.limit);
        session.with(|context| context.collector().set_memory_limit(if limit == 0 { usize::MAX } else { limit }));
        Ok(if before == usize::MAX { 0 } else { before })
    }

    /// Gives each call from the host this much time, and closing the runtime too. One that takes longer ends with
    /// [`Error::TimedOut`], which no script can catch. A call that pauses is charged only for the time that it runs.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// lua.set_time_limit(Some(std::time::Duration::from_millis(10)))?;
    /// let outcome = lua.load("repeat until pcall(function() while true do end end)").exec();
    /// assert!(matches!(outcome, Err(perilune::Error::TimedOut)));
    /// # perilune::Result::Ok(())
    /// ```
    pub fn set_time_limit(&self, limit: Option<Duration>) -> Result<()> {
        self.0.enter_to_call()?.with(|context| context.limits.set_time_limit(limit)).map_err(no_clock)
    }

    /// Runs `action`, all of whose calls must end within `time` from now. Those that do not, fail with
    /// [`Error::TimedOut`]. In a host function it can only tighten the limits around it, and the script that called that
    /// function goes on afterwards unless those have passed too.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// let outcome = lua.with_timeout(std::time::Duration::from_millis(10), || lua.load("while true do end").exec());
    /// assert!(matches!(outcome, Err(perilune::Error::TimedOut)));
    /// ```
    pub fn with_timeout<R>(&self, time: Duration, action: impl FnOnce() -> Result<R>) -> Result<R> {
        let session = self.0.enter_to_call()?;
        let _deadline = Deadline::after(&session, time)?;
        action()
    }

    /// [`Lua::with_timeout`] up to a moment of the system's clock.
    pub fn with_deadline<R>(&self, deadline: Instant, action: impl FnOnce() -> Result<R>) -> Result<R> {
        self.with_timeout(deadline.saturating_duration_since(Instant::now()), action)
    }

    /// Where the script was, as `chunk:line`, when a call last timed out or was interrupted.
    pub fn last_halt_position(&self) -> Option<String> {
        self.0.inspect().with(|context| context.limits.halt_position())
    }

    /// Sets how long all the `__close` and `__gc` handlers together may take after a call has timed out, or been interrupted
    /// or cancelled. It is 100 ms at first.
    pub fn set_cleanup_grace(&self, grace: Duration) {
        self.0.inspect().with(|context| context.limits.set_grace(grace));
    }

    /// Measures limits and time slices by `clock`, which gives the time since any fixed moment. No thread is used then: running
    /// code counts its loops and calls, and reads the clock every few hundred. Set it before any call that it is to limit.
    ///
    /// This is how limits on time work on WebAssembly, which has no clock of its own.
    pub fn set_limit_clock(&self, clock: impl Fn() -> Duration + MaybeSend + 'static) -> Result<()> {
        let session = self.0.enter_to_call()?;
        // A clock that has panicked or gone ends everything that it measures.
        session.lend_weakly(clock, |clock| {
            session.with(|context| {
                context.limits.set_clock(Box::new(move || clock.isolate(|read| read()).unwrap_or(Duration::MAX)))
            });
        });
        Ok(())
    }
}
