//! Cleanup that must end: the `__close` and `__gc` that run after a halt, and those of a runtime that is closing.
//!
//! All the cleanup of one halt shares one budget, which starts when the first of it does. While it runs the halt is put
//! aside. Any halt of the cleanup itself spends what is left.

use super::timer::End;
use super::{Budget, Halt, Limits};
use crate::Context;
use std::time::Duration;

const DEFAULT_GRACE: Duration = Duration::from_millis(100);
/// What closing gets if the host has ever limited a call, but has set no time limit.
const CLOSING_TIME: Duration = Duration::from_secs(1);
/// What a microsecond counts as where there is no clock.
const STEPS_PER_MICROSECOND: u64 = 10;

/// The budget of the cleanup after a halt.
pub(super) struct Grace {
    length: Duration,
    /// Set once the cleanup of this halt has started.
    pub(super) end: Option<End>,
    pub(super) is_running: bool,
    is_spent: bool,
}

impl Default for Grace {
    fn default() -> Self {
        Self { length: DEFAULT_GRACE, end: None, is_running: false, is_spent: false }
    }
}

impl Limits {
    /// Sets how long the cleanup after a halt may take in all.
    pub fn set_grace(&mut self, length: Duration) {
        self.grace.length = length;
    }

    fn end_after(&self, time: Duration) -> End {
        let steps = u64::try_from(time.as_micros()).unwrap_or(u64::MAX).saturating_mul(STEPS_PER_MICROSECOND);
        let end = self.end_of(Budget::Time(time)).or_else(|_| self.end_of(Budget::Steps(steps)));
        end.expect("steps need no clock")
    }

    /// Ends the halt, as the call that it ended returns to the host.
    pub fn take_halt(&mut self) -> Option<Halt> {
        if !self.grace.is_running {
            (self.grace.end, self.grace.is_spent) = (None, false);
        }
        self.halt.take()
    }

    /// Puts the halt aside and gives it, unless there is no grace left or the halt is an exit.
    fn begin_grace(&mut self) -> Option<(Halt, bool)> {
        let reason = self.halt.take_if(|halt| !self.grace.is_spent && !matches!(halt, Halt::Exit { .. }))?;
        if self.grace.end.is_none() {
            self.grace.end = Some(self.end_after(self.grace.length));
        }
        let was_running = std::mem::replace(&mut self.grace.is_running, true);
        self.review_timer();
        Some((reason, was_running))
    }

    fn end_grace(&mut self, reason: Halt, was_running: bool) {
        self.grace.is_running = was_running;
        if let Some(later) = self.halt.replace(reason) {
            self.grace.is_spent = true;
            self.set_halt(later);
        }
        self.review_timer();
        self.interrupts.request_poll();
    }

    /// Starts the call in which a runtime closes. [`Limits::end_entry`] ends it.
    pub(crate) fn begin_closing(&mut self) {
        self.begin_entry();
        if self.was_ever_limited && self.call.is_none() {
            self.call = Some(self.end_after(CLOSING_TIME));
            self.review_timer();
        }
    }
}

impl Context {
    /// Runs one piece of the cleanup after a halt, unless there is no grace left or the halt is an exit.
    pub(crate) fn with_grace(&mut self, clean_up: impl FnOnce(&mut Self)) {
        if let Some((reason, was_running)) = self.limits.begin_grace() {
            clean_up(self);
            self.limits.end_grace(reason, was_running);
        }
    }
}
