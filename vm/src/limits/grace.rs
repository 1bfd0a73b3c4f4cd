//! Cleanup that must end: the `__close` and `__gc` that run after a halt, and those of a runtime that is closing.
//!
//! All the cleanup of one halt shares one budget, which starts when the first of it does. While it runs the halt is put
//! aside. Any halt of the cleanup itself spends what is left.

use std::time::Duration;

use super::Budget;
use crate::Context;
use crate::runtime::{End, Halt};

/// What closing gets from a wary host that has set no time limit.
const CLOSING_TIME: Duration = Duration::from_secs(1);
/// What a microsecond counts as where there is no clock.
const STEPS_PER_MICROSECOND: u64 = 10;

impl Context {
    /// Sets how long the cleanup after a halt may take in all.
    pub fn set_grace(&mut self, length: Duration) {
        self.timer.grace.length = length;
    }

    fn end_after(&self, time: Duration) -> End {
        let steps = u64::try_from(time.as_micros()).unwrap_or(u64::MAX).saturating_mul(STEPS_PER_MICROSECOND);
        let end = self.timer.end_of(Budget::Time(time)).or_else(|_| self.timer.end_of(Budget::Steps(steps)));
        end.expect("steps need no clock")
    }

    /// Ends the halt, as the call that it ended returns to the host.
    pub fn take_halt(&mut self) -> Option<Halt> {
        if !self.timer.grace.is_running {
            (self.timer.grace.end, self.timer.grace.is_spent) = (None, false);
        }
        self.halt.take()
    }

    /// Runs one piece of the cleanup after a halt, unless there is no grace left or the halt is an exit.
    pub(crate) fn with_grace(&mut self, clean_up: impl FnOnce(&mut Self)) {
        let is_spent = self.timer.grace.is_spent;
        let Some(reason) = self.halt.take_if(|halt| !is_spent && !matches!(halt, Halt::Exit { .. })) else { return };
        if self.timer.grace.end.is_none() {
            self.timer.grace.end = Some(self.end_after(self.timer.grace.length));
        }
        let was_running = std::mem::replace(&mut self.timer.grace.is_running, true);
        self.review_timer();
        clean_up(self);
        self.timer.grace.is_running = was_running;
        let later = self.halt.replace(reason);
        self.timer.grace.is_spent |= later.is_some();
        later.into_iter().for_each(|later| self.set_halt(later));
        self.review_timer();
        self.request_poll();
    }

    /// Runs the cleanup of a runtime that is closing, as one call.
    pub(crate) fn while_closing(&mut self, clean_up: impl FnOnce(&mut Self)) {
        self.begin_entry();
        if self.timer.is_wary && self.timer.call.is_none() {
            self.timer.call = Some(self.end_after(CLOSING_TIME));
            self.review_timer();
        }
        clean_up(self);
        self.end_entry();
    }
}
