//! When to collect, and how much at a time.

use super::Collector;
use crate::heap::OutOfMemory;
use crate::object::Slot;

/// What is allocated between minor collections: small enough to stay in the processor's caches.
const NURSERY: usize = 2 << 20;
/// The nursery of a large heap in which much survives: small enough to trace in a few milliseconds.
const MAX_NURSERY: usize = 8 << 20;
/// The nursery of a small heap, so that a small program stays small.
const MIN_NURSERY: usize = 256 << 10;
/// What is allocated between two increments of a major collection.
const STEP: usize = 128 << 10;
/// The slots that an increment scans: sixteen times what was allocated, so that the heap grows little meanwhile.
const STEP_WORK: usize = STEP;
/// The slots that the smallest step scans.
const MIN_STEP_WORK: usize = 512;
/// How often the remembered objects are scanned again before the final pause takes what is left.
const MAX_ROUNDS: u32 = 3;
/// The depth, in bytes, past which stress would make recursion take quadratic time.
const MAX_STRESSED_STACK: u32 = 32 << 10;

/// Which collections run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GcMode {
    /// Minor collections, and now and then a major one.
    Generational,
    /// Only major collections.
    Incremental,
}

/// What `collectgarbage` can change. The percentages mean what they do in Lua's manual.
#[derive(Clone, Copy, Debug)]
pub struct GcSettings {
    pub mode: GcMode,
    pub is_running: bool,
    pub pause: u32,
    pub step_multiplier: u32,
    pub major_multiplier: u32,
    /// Collects at every poll and poisons what it frees, to bring out faults in the runtime.
    pub stress: bool,
}

impl Default for GcSettings {
    fn default() -> Self {
        let mode = GcMode::Generational;
        Self { mode, is_running: true, pause: 200, step_multiplier: 100, major_multiplier: 100, stress: false }
    }
}

/// What decides when the next collection runs.
#[derive(Default)]
pub(super) struct Pace {
    pub(super) rounds: u32,
    /// The size of the heap after the last major collection, and after the last of either kind.
    live_after_major: usize,
    live: usize,
    /// What has been allocated since the last major collection, as of the last minor one.
    allocated: usize,
    nursery: usize,
    /// The allocation that pays for scanning the weak tables of the last collection again.
    pub(super) weak_bytes: usize,
}

impl Collector<'_> {
    pub fn set_settings(&mut self, settings: GcSettings) {
        self.state.settings = settings;
        self.renew_budget();
    }

    pub(super) fn pace_after(&mut self, major: bool) {
        let (size, pace) = (self.objects.heap.size(), &mut self.state.pace);
        let survivors = size.saturating_sub(std::mem::replace(&mut pace.live, size));
        pace.allocated += pace.nursery;
        if major {
            self.stack.shrink_soon();
            (pace.live_after_major, pace.allocated) = (size, 0);
        } else {
            // Where much survives, a larger nursery gives it time to die.
            let most = if survivors * 16 > pace.nursery { (size / 4).clamp(NURSERY, MAX_NURSERY) } else { NURSERY };
            pace.nursery = (pace.nursery * 2).min(most.max(pace.nursery - pace.nursery / 8));
        }
        self.renew_budget();
    }

    /// Sets how much may be allocated before the collector next runs.
    pub(crate) fn renew_budget(&mut self) {
        let (settings, size) = (self.state.settings, self.objects.heap.size());
        let pace = &mut self.state.pace;
        pace.nursery = pace.nursery.max(MIN_NURSERY);
        let budget = if !settings.is_running {
            isize::MAX as usize
        } else if self.objects.heap.is_marking() {
            STEP
        } else if settings.mode == GcMode::Incremental {
            percent(pace.live_after_major, settings.pause).saturating_sub(size).max(MIN_NURSERY / 4)
        } else {
            // Every minor collection scans the whole stack, all roots, and all of each weak table that was written to.
            let listed = (self.objects.roots.values().len() + self.state.due.len()) * size_of::<Slot>();
            let roots = self.stack.position(self.stack.frame().base()) as usize + listed;
            pace.nursery.max(roots * 4).max(pace.weak_bytes)
        };
        let budget = self.review_limit(budget);
        let is_stressed = settings.stress && self.stack.position(self.stack.frame().base()) < MAX_STRESSED_STACK;
        self.objects.heap.budget = if is_stressed { -1 } else { budget };
        self.objects.check_budget();
    }

    /// Does what the budget calls for. Fails if the heap is over its limit even after a full collection.
    #[inline]
    pub(crate) fn collect_if_due(&mut self) -> Result<(), OutOfMemory> {
        if self.objects.heap.budget >= 0 { Ok(()) } else { self.collect_overdraft() }
    }

    fn collect_overdraft(&mut self) -> Result<(), OutOfMemory> {
        if self.state.settings.is_running {
            self.collect_some();
        }
        self.measure_overhead();
        if !self.objects.heap.has_room(0) {
            self.collect_fully();
        }
        self.renew_budget();
        if self.objects.heap.has_room(0) { Ok(()) } else { Err(OutOfMemory) }
    }

    /// Runs a minor collection or an increment of a major one.
    fn collect_some(&mut self) {
        let settings = self.state.settings;
        let overdraft = self.objects.heap.budget.min(0).unsigned_abs();
        if !self.objects.heap.is_marking() && settings.mode == GcMode::Generational && !self.is_major_due(overdraft) {
            self.finish_collection();
            self.objects.heap.sweep(2048);
        } else if settings.stress {
            self.collect_with(MIN_STEP_WORK);
        } else {
            self.collect_with(percent(STEP_WORK + overdraft, settings.step_multiplier.max(25)));
        }
    }

    /// Does this much work of a major collection, starting one if need be. Says whether it ended.
    fn collect_with(&mut self, work: usize) -> bool {
        if !self.objects.heap.is_marking() {
            self.begin_major();
            self.shade_roots();
        }
        self.stack.save_thread();
        while self.drain(work) {
            self.state.pace.rounds += 1;
            if self.state.pace.rounds > MAX_ROUNDS || self.objects.lists.remembered.len() < 1024 {
                self.finish_collection();
                return true;
            }
            self.take_remembered();
        }
        self.renew_budget();
        false
    }

    fn is_major_due(&self, overdraft: usize) -> bool {
        let (pace, settings) = (&self.state.pace, self.state.settings);
        if settings.stress {
            return self.objects.heap.collections % 8 == 7;
        }
        let base = pace.live_after_major;
        pace.live + overdraft > base + percent(base, settings.major_multiplier).max(NURSERY)
            // Old garbage must go in the end, even if nothing new grows old.
            || pace.allocated > base.saturating_mul(32).saturating_add(8 * NURSERY)
    }

    /// Collects as if `bytes` had been allocated, or by one step for 0. Says whether a collection ended.
    pub fn collect_step(&mut self, bytes: usize) -> bool {
        if self.state.settings.mode == GcMode::Generational {
            self.finish_collection();
            return true;
        }
        self.collect_with(MIN_STEP_WORK + bytes)
    }
}

fn percent(amount: usize, percent: u32) -> usize {
    (amount / 100).saturating_mul(percent as usize)
}
