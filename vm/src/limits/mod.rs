//! Limits on time: deadlines, time slices, and the grace that cleanup gets after a halt.
//!
//! Running code never reads a clock. It tests the one word that asks for a poll, and the `Timer` sees to it that a poll is
//! asked for in time: by an alarm that another thread rings, or else by keeping the request standing and counting the polls.
//!
//! A **call** lasts from the opening of the outermost entry to its closing. The memory limit is the collector's business.

#[cfg(not(target_family = "wasm"))]
mod alarm;
mod grace;
mod halt;
mod timer;

pub use timer::{Budget, NoClock, OuterDeadline};

/// WebAssembly has neither a clock nor a second thread.
#[cfg(target_family = "wasm")]
mod alarm {
    use std::time::Duration;

    pub(super) fn now() -> Option<Duration> {
        None
    }

    pub(super) fn replace(_: &crate::Context, _: Option<Duration>, _: Option<Duration>) -> bool {
        false
    }
}
