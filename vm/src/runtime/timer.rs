//! What is due to end when. `limits` acts on it.

use std::time::Duration;

const DEFAULT_GRACE: Duration = Duration::from_millis(100);

/// When something ends.
#[derive(Clone, Copy)]
pub(crate) enum End {
    Time(Duration),
    Step(u64),
}

/// A runtime's limits on time. Times count from the clock's own origin.
#[derive(Default)]
pub(crate) struct Timer {
    /// How many entries are open.
    pub(crate) entries: u32,
    /// What each call gets.
    pub(crate) time_limit: Option<Duration>,
    /// The end that the time limit set for the latest call.
    pub(crate) call: Option<End>,
    pub(crate) deadline: Option<Duration>,
    /// The end of the running task's slice, and that of the slice around it.
    pub(crate) slices: [Option<End>; 2],
    pub(crate) grace: Grace,
    /// Whether the host has ever limited or stopped a call, and so does not trust its scripts to end.
    pub(crate) is_wary: bool,

    /// Whether running code must halt.
    pub(crate) is_late: bool,
    pub(crate) is_slice_over: bool,

    pub(crate) host_clock: Option<Box<dyn Fn() -> Duration>>,
    pub(crate) alarm: Option<Duration>,
    pub(crate) steps: u64,
    /// The step at which to review, while polls are counted.
    pub(crate) next_review: Option<u64>,
}

/// The budget of the cleanup after a halt.
pub(crate) struct Grace {
    pub(crate) length: Duration,
    /// Set once the cleanup of this halt has started.
    pub(crate) end: Option<End>,
    pub(crate) is_running: bool,
    pub(crate) is_spent: bool,
}

impl Default for Grace {
    fn default() -> Self {
        Self { length: DEFAULT_GRACE, end: None, is_running: false, is_spent: false }
    }
}
