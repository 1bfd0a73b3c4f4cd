//! When to collect, and how much at a time.

use std::time::{Duration, Instant};

use super::Collector;
use super::weak::RescanCost;
use crate::heap::OutOfMemory;
use crate::object::Slot;

/// What is allocated between minor collections: small enough to stay in the processor's caches.
const NURSERY: usize = 2 << 20;
/// The nursery of a large heap in which much survives: small enough to sweep in one step.
const MAX_NURSERY: usize = 8 << 20;
/// It grows no further than to hold so many short strings, which take longer to sweep.
const MAX_YOUNG_STRINGS: usize = 128 << 10;
/// The most that weak tables can make the nursery.
const MAX_WEAK_NURSERY: usize = 4 * MAX_NURSERY;
/// The nursery of a small heap, so that a small program stays small.
const MIN_NURSERY: usize = 256 << 10;
/// What is allocated between two steps.
const STEP: usize = 128 << 10;
/// The slots that a step scans: sixteen times what was allocated, so that the heap grows little meanwhile.
const STEP_WORK: usize = STEP;
/// The most slots that a minor collection's step scans besides, for weak hash parts whose entries come and go.
const MAX_HASTE: usize = 32 * STEP_WORK;
/// The slots that the smallest step scans.
const MIN_STEP_WORK: usize = 512;
/// How many finalizers run at a time: three times as many objects as can be allocated between two steps.
const FINALIZER_BATCH: usize = STEP / 16;
const SHRINK_PERIOD: Duration = Duration::from_secs(1);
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
    /// The size of the heap after the last major collection, and after the last of either kind.
    live_after_major: usize,
    live: usize,
    /// What has been allocated since the last major collection, as of the last minor one.
    allocated: usize,
    nursery: usize,
    /// What may be allocated after the budget is spent and before the next collection starts. Until then, steps only do the
    /// chores that the last one has left.
    postponed: usize,
    /// What it takes to scan the weak tables of the last collection again.
    pub(super) weak: RescanCost,
    last_shrunk: Option<Instant>,
}

impl Pace {
    /// The size of the old generation that calls for a major collection.
    fn major_threshold(&self, settings: GcSettings) -> usize {
        self.live_after_major.saturating_add(percent(self.live_after_major, settings.major_multiplier).max(NURSERY))
    }
}

impl Collector<'_> {
    pub fn set_settings(&mut self, settings: GcSettings) {
        self.state.settings = settings;
        self.renew_budget();
    }

    /// The collection has swept so many new short `strings`.
    pub(super) fn pace_after(&mut self, major: bool, strings: usize) {
        let (size, pace) = (self.objects.heap.size(), &mut self.state.pace);
        let survivors = size.saturating_sub(std::mem::replace(&mut pace.live, size));
        pace.allocated += pace.nursery;
        if major {
            self.stack.shrink_soon();
            (pace.live_after_major, pace.allocated) = (size, 0);
        } else {
            // Where much survives, a larger nursery gives it time to die.
            self.objects.heap.is_growing_fast = survivors * 3 > pace.nursery;
            let most = if survivors * 16 > pace.nursery { size.clamp(NURSERY, MAX_NURSERY) } else { NURSERY };
            // A weak table grows with the nursery, and its parts are what survives.
            let most = if pace.weak.work > STEP_WORK / 8 { NURSERY } else { most };
            let most = most.min((pace.nursery / strings.max(1)).saturating_mul(MAX_YOUNG_STRINGS).max(NURSERY));
            pace.nursery = (pace.nursery * 2).min(most.max(pace.nursery - pace.nursery / 8));
        }
        self.renew_budget();
    }

    /// Sets how much may be allocated before the collector next runs.
    pub(crate) fn renew_budget(&mut self) {
        let interval = self.interval();
        self.grant(interval);
    }

    /// What is allocated before the next collection starts, or the current one takes a step.
    fn interval(&mut self) -> usize {
        let (settings, pace) = (self.state.settings, &mut self.state.pace);
        pace.nursery = pace.nursery.max(MIN_NURSERY);
        if !settings.is_running {
            isize::MAX as usize
        } else if self.objects.lists.is_collecting {
            STEP
        } else if settings.mode == GcMode::Incremental {
            percent(pace.live_after_major, settings.pause).saturating_sub(self.objects.heap.size()).max(MIN_NURSERY / 4)
        } else {
            // Every minor collection scans the whole stack, all roots, and all of most weak tables that were written to.
            let listed = self.objects.roots.capacity() * size_of::<Slot>();
            let roots = self.stack.position(self.stack.frame().base()) as usize + listed;
            // The nursery takes the room that the old generation has yet to grow into, so it adds little to the peak.
            let room =
                pace.major_threshold(settings).saturating_add(pace.live_after_major / 4).saturating_sub(pace.live);
            pace.nursery.min(room.max(NURSERY)).max(roots * 4).max(pace.weak.bytes.min(MAX_WEAK_NURSERY))
        }
    }

    /// Sets the budget to an `interval`, or to its first step if there are chores.
    fn grant(&mut self, interval: usize) {
        let settings = self.state.settings;
        let is_stressed = settings.stress && self.stack.position(self.stack.frame().base()) < MAX_STRESSED_STACK;
        let has_chores = self.objects.heap.has_chores() || self.state.finalizers.has_backlog();
        let wanted = if has_chores && settings.is_running && !is_stressed { interval.min(STEP) } else { interval };
        self.state.pace.postponed = interval - wanted;
        let budget = self.review_limit(wanted);
        self.objects.heap.budget = if is_stressed { -1 } else { budget };
        self.objects.check_budget();
    }

    /// Does what the budget calls for. Fails if the heap is over its limit even after a full collection.
    #[inline]
    pub(crate) fn collect_if_due(&mut self) -> Result<(), OutOfMemory> {
        if self.objects.heap.budget >= 0 { Ok(()) } else { self.timed(Self::collect_overdraft) }
    }

    fn collect_overdraft(&mut self) -> Result<(), OutOfMemory> {
        let overdraft = self.objects.heap.budget.unsigned_abs();
        let mut postponed = self.state.pace.postponed.saturating_sub(overdraft);
        if self.state.settings.is_running {
            self.objects.heap.do_chores(1 + overdraft / STEP);
            if postponed == 0 {
                self.collect_some(overdraft);
            }
            // What finalizers allocate must not earn them another batch, or the script would wait for them all.
            if !self.state.is_finalizing {
                self.state.finalizers.release(FINALIZER_BATCH.saturating_mul(1 + overdraft / STEP));
            }
        }
        self.measure_overhead();
        if !self.objects.heap.has_room(0) {
            self.collect_fully();
            postponed = 0;
        }
        match postponed {
            0 => self.renew_budget(),
            _ => self.grant(postponed),
        }
        if self.objects.heap.has_room(0) { Ok(()) } else { Err(OutOfMemory) }
    }

    /// Takes a step, of a new collection if need be.
    fn collect_some(&mut self, overdraft: usize) {
        let settings = self.state.settings;
        if !self.objects.lists.is_collecting {
            match settings.mode {
                GcMode::Generational if !self.is_major_due(overdraft) => self.begin_minor(),
                _ => self.begin_major(),
            }
        }
        // What is stored in a weak table during a collection survives it, and would make a hash part grow without end.
        let haste = if self.objects.heap.is_marking() { 0 } else { (2 * self.state.pace.weak.work).min(MAX_HASTE) };
        let slots = percent(STEP_WORK + haste + overdraft, settings.step_multiplier.max(25));
        self.step(if settings.stress { MIN_STEP_WORK } else { slots });
    }

    fn is_major_due(&self, overdraft: usize) -> bool {
        let (pace, settings) = (&self.state.pace, self.state.settings);
        if settings.stress {
            return self.objects.heap.collections % 8 == 7;
        }
        pace.live + overdraft > pace.major_threshold(settings)
            // Old garbage must go in the end, even if nothing new grows old.
            || pace.allocated > pace.live_after_major.saturating_mul(32).saturating_add(8 * NURSERY)
    }

    /// Collects as if `bytes` had been allocated, or by one step for 0. Says whether a collection ended.
    pub fn collect_step(&mut self, bytes: usize) -> bool {
        let has_ended = if self.state.settings.mode == GcMode::Generational {
            self.finish_collection();
            self.begin_minor();
            self.step(usize::MAX)
        } else {
            if !self.objects.lists.is_collecting {
                self.begin_major();
            }
            self.step(MIN_STEP_WORK.saturating_add(bytes))
        };
        self.release_finalizers();
        self.renew_budget();
        has_ended
    }

    /// After a full collection, gives up the room that only more work would use. A program that did this a moment ago is
    /// still at work.
    pub(super) fn shrink_to_fit(&mut self) {
        let last = &mut self.state.pace.last_shrunk;
        if cfg!(not(target_family = "wasm")) && last.is_none_or(|last| last.elapsed() > SHRINK_PERIOD) {
            *last = Some(Instant::now());
            self.objects.heap.discard_empty_blocks();
            self.objects.shrink_interner();
        }
    }

    /// Has all finalizers that are due run at the next poll.
    pub(super) fn release_finalizers(&mut self) {
        self.state.finalizers.release_all();
        if self.state.has_deferred_work() {
            self.interrupts.request_poll();
        }
    }
}

fn percent(amount: usize, percent: u32) -> usize {
    (amount / 100).saturating_mul(percent as usize)
}
