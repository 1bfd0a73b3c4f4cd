//! The phases of a collection, in their order.
//!
//! Marking **converges** when nothing is gray and the script has not run since the roots were scanned. Only then is an unmarked
//! object known to be dead. A collection that fits in one step converges once. A longer one does so again after the script has
//! run, and gets past `Clear` and `Dismantle` only in a step in which it has.

use super::Collector;
use super::work::Work;

/// How many attempts to converge may gain nothing before the steps start to double, so that every collection ends.
const MAX_STALLS: u32 = 4;
/// The room that a list of objects keeps after a major collection.
const SPARE_PLACES: usize = 256;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    /// Marks what the roots reach, and then clears the dead values of weak tables.
    #[default]
    Mark,
    /// Finds the dead among the objects that have a finalizer.
    Separate,
    /// Marks what those reach, and what the script has made meanwhile.
    Revive,
    /// Removes dead keys. Until it has, a script can bring one back, by making its table strong.
    Clear,
    /// Takes the Rust data out of dead objects, and forgets dead coroutines.
    Dismantle,
}

/// How far the current collection has come.
#[derive(Default)]
pub(super) struct Cycle {
    phase: Phase,
    /// Whether the roots have been scanned in this step.
    has_current_roots: bool,
    /// How many objects were remembered when the roots were last scanned, if they have been.
    remembered: Option<usize>,
    /// How many attempts to converge have not halved that number.
    stalls: u32,
}

impl Collector<'_> {
    /// Collects everything that is dead now. Finalizers that fall due run at the next poll.
    pub fn collect_fully(&mut self) {
        self.finish_collection();
        self.begin_major();
        self.finish_collection();
        self.timed(|collector| collector.objects.heap.trim());
        self.shrink_to_fit();
        self.release_finalizers();
        self.renew_budget();
    }

    pub(super) fn begin_minor(&mut self) {
        self.objects.lists.is_collecting = true;
    }

    pub(super) fn begin_major(&mut self) {
        self.objects.heap.begin_major();
        self.objects.lists.gray.clear();
        self.objects.lists.remembered.clear();
        self.objects.lists.is_collecting = true;
        self.state.oversized.clear();
        self.state.finalizers.begin_major();
        self.state.owners.begin_major();
        self.state.coroutines.begin_major();
        self.shade_kept();
    }

    /// Does all that is left of the current collection, if there is one.
    pub(crate) fn finish_collection(&mut self) {
        if self.objects.lists.is_collecting {
            self.step(usize::MAX);
        }
    }

    /// Does about so many `slots` of work on the current collection, and says whether that ended it.
    pub(super) fn step(&mut self, slots: usize) -> bool {
        let doublings = self.state.cycle.stalls.saturating_sub(MAX_STALLS);
        let slots = slots.saturating_mul(2usize.saturating_pow(doublings));
        self.stack.save_thread();
        self.state.cycle.has_current_roots = false;
        let has_ended = self.timed(|collector| collector.run_phases(&mut Work::new(slots), slots / 2));
        if has_ended {
            self.timed(Self::end_collection);
        } else {
            self.objects.lists.hides_dead_keys = self.state.cycle.phase != Phase::Mark;
        }
        has_ended
    }

    fn run_phases(&mut self, work: &mut Work, reserve: usize) -> bool {
        loop {
            let phase = self.state.cycle.phase;
            self.state.cycle.phase = match phase {
                Phase::Mark if self.shade_due(work) && self.converge(work, reserve) => {
                    // Weak values go before finalizers revive anything, and weak keys after.
                    self.clear_weak_values();
                    self.state.finalizers.begin_separation(&mut self.objects.lists.finalizable);
                    self.state.cycle.stalls = 0;
                    Phase::Separate
                }
                Phase::Separate if self.separate_finalizable(work) => Phase::Revive,
                Phase::Revive if self.revive_finalizable(work) && self.converge(work, reserve) => {
                    self.clear_weak_values();
                    Phase::Clear
                }
                Phase::Clear if self.clear_dead_keys(work) => match self.state.cycle.has_current_roots {
                    true => {
                        self.state.owners.begin_sweep(&mut self.objects.lists.owners);
                        self.state.coroutines.begin_sweep(&mut self.objects.lists.coroutines);
                        Phase::Dismantle
                    }
                    false => Phase::Revive,
                },
                Phase::Dismantle if self.sweep_owners(work) && self.sweep_coroutines(work) => {
                    match self.state.cycle.has_current_roots {
                        true => return true,
                        false => Phase::Revive,
                    }
                }
                _ => return false,
            };
        }
    }

    /// Marks, and says whether that has converged. An attempt from the roots gets the `reserve` of work at least, since one
    /// that is cut short has to be made again.
    fn converge(&mut self, work: &mut Work, reserve: usize) -> bool {
        if !self.state.cycle.has_current_roots {
            // The first attempt starts from the roots, so that weak tables are scanned when most objects have been marked.
            if self.state.cycle.remembered.is_some() && !self.drain(work) {
                return false;
            }
            let (cycle, remembered) = (&mut self.state.cycle, self.objects.lists.remembered.len());
            cycle.stalls += u32::from(cycle.remembered.replace(remembered).is_some_and(|last| remembered >= last / 2));
            cycle.has_current_roots = true;
            work.raise_to(reserve);
            self.shade_roots();
        }
        self.drain(work)
    }

    /// Sweeps all that cannot wait, and frees what is unmarked.
    fn end_collection(&mut self) {
        let major = self.objects.heap.is_marking();
        // Only strings can be gray.
        self.drain(&mut Work::unlimited());
        let heap = &self.objects.heap;
        let dying = self.objects.shapes.dying_classes(major, |value| value.is_marked_in(heap));
        self.objects.retire_classes(&dying);
        if major {
            self.sweep_code();
            self.sweep_shapes();
        }
        let strings = self.objects.young_short_strings();
        self.objects.sweep_caches(major);
        self.objects.discard_idle_ops(self.state.settings.stress);
        self.sweep_protos(major);
        if major {
            self.shrink_lists();
        }
        self.state.finalizers.end_collection();
        self.state.pace.weak = self.state.weak.end_collection(major);
        self.state.cycle = Cycle::default();
        (self.objects.lists.is_collecting, self.objects.lists.hides_dead_keys) = (false, false);
        self.objects.heap.end_collection(self.state.settings.stress);
        self.objects.heap.collections = self.objects.heap.collections.wrapping_add(1);
        self.pace_after(major, strings);
        if crate::IS_CHECKED && self.state.verifies_heap && !self.objects.heap.is_verifying {
            self.verify_heap();
        }
    }

    /// Traces everything afresh. Whatever that reaches, the collection that has just ended must have kept, though it
    /// relied on the write barrier.
    fn verify_heap(&mut self) {
        self.objects.heap.is_verifying = true;
        self.begin_major();
        self.finish_collection();
        self.objects.heap.is_verifying = false;
        // Stress picks the kind of each collection by its number, which this one would leave always odd.
        self.objects.heap.collections = self.objects.heap.collections.wrapping_add(1);
    }

    /// Gives back the room that the lists of objects no longer need.
    fn shrink_lists(&mut self) {
        let lists = &mut self.objects.lists;
        for list in [&mut lists.gray, &mut lists.remembered, &mut self.state.rescanned] {
            list.shrink_to(SPARE_PLACES);
        }
        lists.protos.shrink_to(lists.protos.len() * 2 + SPARE_PLACES);
    }

    fn sweep_shapes(&mut self) {
        self.mark_cached_shapes();
        let (heap, before) = (&mut self.objects.heap, self.objects.shapes.footprint());
        self.objects.shapes.sweep(|key| {
            heap.mark(key.address());
            key.mark_buffers(heap);
        });
        self.objects.heap.refund(before - self.objects.shapes.footprint());
    }
}
