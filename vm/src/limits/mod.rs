//! Limits on time: deadlines, time slices, and the grace that cleanup gets after a halt.
//!
//! Running code never reads a clock. It tests the one word that asks for a poll, and [`Limits`] sees to it that a poll is
//! asked for in time: by an alarm that another thread fires, or else by keeping the request standing and counting the polls.
//!
//! A **call** lasts from the opening of the outermost entry to its closing. The memory limit is the collector's business.

#[cfg(not(target_family = "wasm"))]
mod alarm;
mod grace;
mod halt;
mod pause;
mod slice;
mod timer;

use std::marker::PhantomPinned;
use std::time::Duration;

use grace::Grace;
pub use halt::Halt;
use timer::End;
pub use timer::{Budget, NoClock, OuterDeadline};

use crate::interrupts::SharedInterrupts;

/// A runtime's limits on time, and the halt that is in force. Times count from the clock's own origin.
pub struct Limits {
    halt: Option<Halt>,
    /// Where script code was when it last met a deadline or an interrupt, as `chunk:line: `.
    halt_position: Vec<u8>,
    /// How many entries are open.
    entries: u32,
    /// How many were open when the running task was carried on, or `u32::MAX`.
    task_entries: u32,
    task_takes_yields: bool,
    /// What each call gets.
    time_limit: Option<Duration>,
    /// The end that the time limit set for the latest call.
    call: Option<End>,
    deadline: Option<Duration>,
    /// The end of the running task's slice, and that of the slice around it.
    slices: [Option<End>; 2],
    grace: Grace,
    /// Whether the host has ever limited or interrupted a call, and so does not trust its scripts to end.
    was_ever_limited: bool,

    /// Whether running code must halt.
    is_late: bool,
    is_slice_over: bool,

    host_clock: Option<Box<dyn Fn() -> Duration>>,
    /// How long the limits have been paused in all, by which their clock is behind.
    paused_time: Duration,
    /// The time for which the timer thread has an alarm.
    alarm: Option<Duration>,
    steps: u64,
    /// The step at which to review, while polls are counted.
    next_review: Option<u64>,
    interrupts: SharedInterrupts,
    /// The host's clock may change a setting while this is borrowed to read it. See [`Context`](crate::Context).
    _reentered: PhantomPinned,
}

impl Limits {
    pub(crate) fn new(interrupts: SharedInterrupts) -> Self {
        Self {
            halt: None,
            halt_position: Vec::new(),
            entries: 0,
            task_entries: u32::MAX,
            task_takes_yields: false,
            time_limit: None,
            call: None,
            deadline: None,
            slices: [None; 2],
            grace: Grace::default(),
            was_ever_limited: false,
            is_late: false,
            is_slice_over: false,
            host_clock: None,
            paused_time: Duration::ZERO,
            alarm: None,
            steps: 0,
            next_review: None,
            interrupts,
            _reentered: PhantomPinned,
        }
    }
}

impl Drop for Limits {
    fn drop(&mut self) {
        self.withdraw_alarm();
    }
}

/// WebAssembly has neither a clock nor a second thread.
#[cfg(target_family = "wasm")]
mod alarm {
    use std::time::Duration;

    pub(super) fn now() -> Option<Duration> {
        None
    }

    pub(super) fn replace(_: &super::SharedInterrupts, _: Option<Duration>, _: Option<Duration>) -> bool {
        false
    }
}
