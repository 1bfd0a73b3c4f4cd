//! The time slice of a running task.

use super::timer::End;
use super::{Budget, Limits, NoClock};

/// The end of a slice that is about to start.
#[derive(Clone, Copy)]
pub(crate) struct Slice(End);

/// What [`Limits::begin_task`] replaced.
#[must_use = "a task must be ended"]
pub(crate) struct OuterTask {
    entries: u32,
    takes_yields: bool,
    /// `None` if the task has no slice of its own.
    slices: Option<[Option<End>; 2]>,
}

impl Limits {
    /// A slice that starts now.
    pub(crate) fn slice_of(&self, budget: Budget) -> Result<Slice, NoClock> {
        self.end_of(budget).map(Slice)
    }

    /// Notes that a task runs on the entry that was opened last.
    pub(crate) fn begin_task(&mut self, slice: Option<Slice>, takes_yields: bool) -> OuterTask {
        let slices = slice.map(|Slice(end)| {
            let outer = self.slices;
            self.was_ever_limited = true;
            self.slices = [Some(end), outer[1].or(outer[0])];
            self.review_timer();
            outer
        });
        let takes_yields = std::mem::replace(&mut self.task_takes_yields, takes_yields);
        OuterTask { takes_yields, entries: std::mem::replace(&mut self.task_entries, self.entries), slices }
    }

    pub(crate) fn end_task(&mut self, outer: OuterTask) {
        (self.task_entries, self.task_takes_yields) = (outer.entries, outer.takes_yields);
        if let Some(slices) = outer.slices {
            self.slices = slices;
            self.review_timer();
        }
    }

    /// Whether a task is running, with no entry between it and the top frame.
    #[inline]
    pub fn can_suspend(&self) -> bool {
        self.entries == self.task_entries
    }

    /// [`Limits::can_suspend`], if the task takes a yield for a suspension.
    pub(crate) fn can_suspend_for_yield(&self) -> bool {
        self.task_takes_yields && self.can_suspend()
    }

    /// Whether the running task has used up its slice, and can be suspended here.
    #[inline]
    pub(crate) fn must_suspend(&self) -> bool {
        self.is_slice_over && self.can_suspend()
    }
}
