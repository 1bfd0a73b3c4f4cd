//! Getting a poll by the time that something is due to end.
//!
//! Whoever changes a limit calls [`Limits::review_timer`]. An alarm that is set too early is left to fire for nothing, so a
//! run of short calls reads the clock but never takes the timer thread's lock.

use super::{Halt, Limits, alarm};
use crate::interrupts::Request;
use std::time::Duration;

/// How many steps pass between two readings of the clock, where no alarm can be set.
const STEPS_PER_READING: u64 = 256;

/// How long a call may run before it pauses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Budget {
    /// This much time. Code runs at full speed where there are threads.
    Time(Duration),
    /// About this many loop iterations and calls of functions. It needs no clock, but counting slows code down.
    Steps(u64),
}

/// When something ends.
#[derive(Clone, Copy)]
pub(super) enum End {
    Time(Duration),
    Step(u64),
}

/// The platform has no clock, and the host has supplied none.
#[derive(Clone, Copy, Debug)]
pub struct NoClock;

/// The deadline that [`Limits::narrow_deadline`] replaced.
#[must_use = "a deadline must be restored"]
pub struct OuterDeadline(Option<Duration>);

impl Limits {
    /// The time on the clock that limits are measured by.
    pub fn now(&self) -> Result<Duration, NoClock> {
        let now = self.host_clock.as_ref().map(|clock| clock()).or_else(alarm::now).ok_or(NoClock)?;
        Ok(now.saturating_sub(self.paused_time))
    }

    /// The end of a budget that starts now.
    pub(super) fn end_of(&self, budget: Budget) -> Result<End, NoClock> {
        Ok(match budget {
            Budget::Time(time) => End::Time(self.now()?.saturating_add(time)),
            Budget::Steps(steps) => End::Step(self.steps.saturating_add(steps)),
        })
    }

    /// Whether the request for a poll must stand.
    pub(crate) fn wants_polls(&self) -> bool {
        self.next_review.is_some() || self.is_late || self.is_slice_over
    }

    /// Measures limits by the host's clock, which is read every few polls. No call may be running.
    pub fn set_clock(&mut self, clock: Box<dyn Fn() -> Duration>) {
        self.withdraw_alarm();
        (self.host_clock, self.paused_time) = (Some(clock), Duration::ZERO);
    }

    /// What each call gets.
    pub fn time_limit(&self) -> Option<Duration> {
        self.time_limit
    }

    /// Gives each call from the next on this much time.
    pub fn set_time_limit(&mut self, limit: Option<Duration>) -> Result<(), NoClock> {
        if limit.is_some() {
            self.now()?;
        }
        self.time_limit = limit;
        Ok(())
    }

    /// Halts whatever runs once `time` has passed, until [`Limits::restore_deadline`]. An earlier deadline stands.
    pub fn narrow_deadline(&mut self, time: Duration) -> Result<OuterDeadline, NoClock> {
        let (outer, end) = (self.deadline, self.now()?.saturating_add(time));
        self.deadline = Some(outer.map_or(end, |outer| outer.min(end)));
        self.was_ever_limited = true;
        self.review_timer();
        Ok(OuterDeadline(outer))
    }

    /// Lifts a deadline, and the halt that it caused unless an outer one has passed too.
    pub fn restore_deadline(&mut self, outer: OuterDeadline) {
        self.deadline = outer.0;
        self.review_timer();
        if matches!(self.halt, Some(Halt::Deadline)) && !self.is_late && !self.grace.is_running {
            self.take_halt();
        }
    }

    /// Notes that an entry opens. The outermost starts a call.
    #[inline(always)]
    pub(crate) fn begin_entry(&mut self) {
        self.entries += 1;
        if (self.time_limit.is_some() || self.call.is_some()) && self.entries == 1 {
            self.start_call(self.time_limit);
        }
    }

    #[inline(always)]
    pub(crate) fn end_entry(&mut self) {
        self.entries -= 1;
    }

    #[inline(never)]
    fn start_call(&mut self, limit: Option<Duration>) {
        let now = self.now().ok();
        self.call = limit.zip(now).map(|(limit, now)| End::Time(now.saturating_add(limit)));
        self.review_timer_at(now);
    }

    /// Answers the alarm, or counts a step.
    #[inline]
    pub(crate) fn tick(&mut self) {
        if self.interrupts.take(Request::Alarm) {
            // The alarm that fired may have been replaced since.
            self.withdraw_alarm();
            self.review_timer();
        } else if let Some(review) = self.next_review {
            self.steps += 1;
            if self.steps >= review {
                self.review_timer();
            }
        }
    }

    /// Finds out what has ended, and arranges a poll for what ends next.
    pub(super) fn review_timer(&mut self) {
        self.review_timer_at(None);
    }

    fn review_timer_at(&mut self, mut now: Option<Duration>) {
        let ends = match self.grace.is_running {
            true => [self.grace.end, None],
            false => [self.call.filter(|_| self.entries > 0), self.deadline.map(End::Time)],
        };
        let (mut next_time, mut next_step) = (None, None);
        let mut has_passed = |end: &End| match *end {
            End::Time(time) => {
                now = now.or_else(|| self.now().ok());
                now >= Some(time) || keep_earliest(&mut next_time, time)
            }
            End::Step(step) => self.steps >= step || keep_earliest(&mut next_step, step),
        };
        let is_late = ends.iter().flatten().any(&mut has_passed);
        let is_slice_over = self.slices.iter().flatten().any(&mut has_passed);
        if next_time.is_some_and(|time| !self.set_alarm(time)) {
            keep_earliest(&mut next_step, self.steps + STEPS_PER_READING);
        }
        (self.is_late, self.is_slice_over, self.next_review) = (is_late, is_slice_over, next_step);
        if self.wants_polls() {
            self.interrupts.request_poll();
        }
    }

    /// Says whether an alarm will fire at `time` or before.
    fn set_alarm(&mut self, time: Duration) -> bool {
        let time = time.saturating_add(self.paused_time);
        if self.alarm.is_none_or(|alarm| time < alarm) {
            let is_set = self.host_clock.is_none() && alarm::replace(&self.interrupts, self.alarm, Some(time));
            self.alarm = is_set.then_some(time);
        }
        self.alarm.is_some()
    }

    pub(super) fn withdraw_alarm(&mut self) {
        if let Some(time) = self.alarm.take() {
            alarm::replace(&self.interrupts, Some(time), None);
        }
    }
}

/// Notes an end that has not passed, and so gives `false`.
fn keep_earliest<T: Ord + Copy>(earliest: &mut Option<T>, end: T) -> bool {
    *earliest = Some(earliest.map_or(end, |earliest| earliest.min(end)));
    false
}
