//! Quicksort as a state machine that names each comparison and swap, so that its driver can stop between any two.
//!
//! The pivot is the median of three, and the scans run in the order that Lua's do. So equal elements end up where Lua
//! leaves them, and an inconsistent order is noticed where Lua notices it.

use crate::platform;

/// In a longer range, a pivot is taken at random once a partition has come out very uneven.
const MAX_FIXED_PIVOT_RANGE: u32 = 100;

/// What the driver is to do next. The numbers are keys.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    /// Answer whether the first element is less than the second.
    Less(u32, u32),
    Swap(u32, u32),
    /// The answers so far contradict each other.
    Invalid,
    Done,
}

/// Which step was named last.
#[derive(Clone, Copy)]
enum Phase {
    Start,
    ComparedEnds,
    OrderedEnds,
    ComparedMiddleWithLow,
    ComparedHighWithMiddle,
    OrderedThree,
    ScannedUp,
    ScannedDown,
    SwappedStrays,
    PlacedPivot,
}

pub(super) struct Quicksort {
    /// The step that was named last.
    pub step: Step,
    phase: Phase,
    /// The range being sorted, inclusive. While it is partitioned, its pivot lies at `high - 1`.
    low: u32,
    high: u32,
    middle: u32,
    up: u32,
    down: u32,
    /// The longer side of each partition waits here, so one entry for each bit of a key is enough.
    waiting: [(u32, u32); 32],
    waiting_count: usize,
    randomness: u32,
}

impl Quicksort {
    /// A sort of the keys from 1 to `length`, which is below 2^31.
    pub fn new(length: u32) -> Self {
        let (phase, waiting) = (Phase::Start, [(0, 0); 32]);
        Self {
            step: Step::Done,
            phase,
            low: 1,
            high: length,
            middle: 0,
            up: 0,
            down: 0,
            waiting,
            waiting_count: 0,
            randomness: 0,
        }
    }

    /// Names the next step. `is_less` answers the last one, if that was a comparison.
    #[inline(always)]
    pub fn advance(&mut self, is_less: bool) {
        let pivot = self.high - 1;
        match (self.phase, is_less) {
            (Phase::ScannedUp, true) if self.up == pivot => self.step = Step::Invalid,
            (Phase::ScannedUp, true) | (Phase::SwappedStrays, _) => {
                self.up += 1;
                self.then(Phase::ScannedUp, Step::Less(self.up, pivot))
            }
            (Phase::ScannedDown, true) if self.down < self.up => self.step = Step::Invalid,
            (Phase::ScannedUp, false) | (Phase::ScannedDown, true) => {
                self.down -= 1;
                self.then(Phase::ScannedDown, Step::Less(pivot, self.down))
            }
            (Phase::ScannedDown, false) if self.down < self.up => {
                self.then(Phase::PlacedPivot, Step::Swap(pivot, self.up))
            }
            (Phase::ScannedDown, false) => self.then(Phase::SwappedStrays, Step::Swap(self.up, self.down)),
            _ => self.between_partitions(is_less),
        }
    }

    fn between_partitions(&mut self, is_less: bool) {
        let Self { low, high, middle, .. } = *self;
        match (self.phase, is_less) {
            (Phase::ComparedEnds, true) => self.then(Phase::OrderedEnds, Step::Swap(low, high)),
            (Phase::ComparedEnds | Phase::OrderedEnds, _) if high - low == 1 => self.start_range(0, 0),
            (Phase::ComparedEnds | Phase::OrderedEnds, _) => {
                let quarter = (high - low) / 4;
                let is_random = self.randomness != 0 && high - low >= MAX_FIXED_PIVOT_RANGE;
                self.middle =
                    if is_random { low + quarter + self.randomness % (2 * quarter) } else { (low + high) / 2 };
                self.then(Phase::ComparedMiddleWithLow, Step::Less(self.middle, low))
            }
            (Phase::ComparedMiddleWithLow, true) => self.then(Phase::OrderedThree, Step::Swap(middle, low)),
            (Phase::ComparedMiddleWithLow, false) => self.then(Phase::ComparedHighWithMiddle, Step::Less(high, middle)),
            (Phase::ComparedHighWithMiddle, true) => self.then(Phase::OrderedThree, Step::Swap(middle, high)),
            (Phase::ComparedHighWithMiddle | Phase::OrderedThree, _) if high - low == 2 => self.start_range(0, 0),
            (Phase::ComparedHighWithMiddle | Phase::OrderedThree, _) => {
                (self.up, self.down) = (low, high - 1);
                self.then(Phase::SwappedStrays, Step::Swap(middle, high - 1))
            }
            (Phase::PlacedPivot, _) => {
                let (below, above) = ((low, self.up - 1), (self.up + 1, high));
                let (shorter, longer) = if self.up - low < high - self.up { (below, above) } else { (above, below) };
                if (longer.1 - longer.0) / 128 > shorter.1 + 1 - shorter.0 {
                    self.randomness = platform::entropy() as u32;
                }
                self.waiting[self.waiting_count] = longer;
                self.waiting_count += 1;
                self.start_range(shorter.0, shorter.1)
            }
            _ => self.start_range(low, high),
        }
    }

    /// Starts on this range, or on the next that waits if it has fewer than two elements.
    fn start_range(&mut self, mut low: u32, mut high: u32) {
        while low >= high {
            let Some(last) = self.waiting_count.checked_sub(1) else { return self.then(Phase::Start, Step::Done) };
            ((low, high), self.waiting_count) = (self.waiting[last], last);
        }
        (self.low, self.high) = (low, high);
        self.then(Phase::ComparedEnds, Step::Less(high, low))
    }

    #[inline(always)]
    fn then(&mut self, phase: Phase, step: Step) {
        (self.phase, self.step) = (phase, step);
    }
}
