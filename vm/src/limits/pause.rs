//! Stopping the clock of the limits, while a debugger has stopped the script.

use std::time::Duration;

use super::Limits;
use super::timer::End;

/// The limits that [`Limits::pause`] has put aside.
#[must_use = "the limits must be resumed"]
pub(crate) struct Paused {
    since: Option<Duration>,
    steps: u64,
    call: Option<End>,
    deadline: Option<Duration>,
    slices: [Option<End>; 2],
    was_ever_limited: bool,
}

impl Limits {
    /// Lifts the limits in force. What runs meanwhile may have a deadline of its own.
    pub(crate) fn pause(&mut self) -> Paused {
        let (call, deadline, slices) = (self.call.take(), self.deadline.take(), std::mem::take(&mut self.slices));
        self.review_timer();
        let (since, steps, was_ever_limited) = (self.now().ok(), self.steps, self.was_ever_limited);
        Paused { since, steps, call, deadline, slices, was_ever_limited }
    }

    /// Puts the limits back, and the clock to where it stood.
    pub(crate) fn resume(&mut self, paused: Paused) {
        self.withdraw_alarm();
        if let Some((now, since)) = self.now().ok().zip(paused.since) {
            self.paused_time += now.saturating_sub(since);
        }
        (self.call, self.deadline, self.slices) = (paused.call, paused.deadline, paused.slices);
        (self.steps, self.was_ever_limited) = (paused.steps, paused.was_ever_limited);
        self.review_timer();
    }
}
