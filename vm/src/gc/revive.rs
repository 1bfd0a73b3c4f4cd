//! The way of an object that has a finalizer: from being found dead, through being revived, to being due.

use super::Collector;
use super::census::Census;
use super::work::Work;
use crate::heap::Queue;
use crate::object::Value;

/// How many objects are shaded at a time, so that scanning can prefetch them.
const BATCH: usize = 256;

/// The objects whose `__gc` has yet to run, but for those that got it since a collection last looked.
#[derive(Default)]
pub(super) struct Finalizers {
    listed: Census,
    /// Found dead by this collection, oldest first, and not yet marked.
    dead: Queue<Value>,
    /// Marked again, youngest first. They wait for the collection to end.
    revived: Queue<Value>,
    /// Due, in the order in which they will run. A major collection has yet to mark the second part.
    due: Queue<Value>,
    due_unmarked: Queue<Value>,
    /// How many of those may run at the next poll.
    released: usize,
}

impl Finalizers {
    pub(super) fn len(&self) -> usize {
        self.listed.len() + self.dead.len() + self.revived.len() + self.due_count()
    }

    #[inline]
    pub(super) fn due_count(&self) -> usize {
        self.due.len() + self.due_unmarked.len()
    }

    #[inline]
    pub(super) fn released(&self) -> usize {
        self.released
    }

    /// Whether some are due that have not been released.
    pub(super) fn has_backlog(&self) -> bool {
        self.due_count() > self.released
    }

    /// Lets up to `count` of those that are due run at the next poll.
    pub(super) fn release(&mut self, count: usize) {
        self.released = self.released.max(count.min(self.due_count()));
    }

    pub(super) fn release_all(&mut self) {
        self.release(usize::MAX);
    }

    pub(super) fn pop_due(&mut self) -> Option<Value> {
        self.released = self.released.saturating_sub(1);
        self.due.pop_front().or_else(|| self.due_unmarked.pop_front())
    }

    pub(super) fn begin_major(&mut self) {
        self.listed.begin_major();
        self.due_unmarked.append(&mut self.due);
    }

    /// Takes on the `young` objects, once marking has converged.
    pub(super) fn begin_separation(&mut self, young: &mut Queue<Value>) {
        self.listed.begin_sweep(young);
    }

    pub(super) fn end_collection(&mut self) {
        self.due.append(&mut self.revived);
    }
}

impl Collector<'_> {
    /// Marks the objects that earlier collections have left due, and says whether that is done.
    pub(super) fn shade_due(&mut self, work: &mut Work) -> bool {
        self.shade_batches(work, |finalizers| {
            finalizers.due_unmarked.pop_front().inspect(|&object| finalizers.due.push_back(object))
        })
    }

    /// Finds the dead, and says whether all have been looked at. None is marked until then, since one may reach another.
    pub(super) fn separate_finalizable(&mut self, work: &mut Work) -> bool {
        let Finalizers { listed, dead, .. } = &mut self.state.finalizers;
        while let Some(object) = listed.next_dead(&self.objects.heap, work) {
            dead.push_back(object);
        }
        listed.is_sorted()
    }

    /// Marks the dead, and says whether that is done. Objects that have got a finalizer since the separation are marked too,
    /// and left for the next major collection to judge.
    pub(super) fn revive_finalizable(&mut self, work: &mut Work) -> bool {
        while let Some(object) = self.objects.lists.finalizable.pop_front() {
            self.objects.shade(object);
            self.state.finalizers.listed.add_survivor(object);
        }
        self.shade_batches(work, |finalizers| {
            finalizers.dead.pop_back().inspect(|&object| finalizers.revived.push_back(object))
        })
    }

    /// Marks from the objects that `next` gives, and says whether it has run out.
    fn shade_batches(&mut self, work: &mut Work, mut next: impl FnMut(&mut Finalizers) -> Option<Value>) -> bool {
        while work.remains() {
            for _ in 0..BATCH {
                let Some(object) = next(&mut self.state.finalizers) else { return true };
                self.objects.shade(object);
            }
            work.spend(BATCH * Work::VISIT);
            self.drain_strong(work);
        }
        false
    }

    /// Makes every finalizer due, the youngest first.
    pub(super) fn make_all_due(&mut self) {
        self.finish_collection();
        let finalizers = &mut self.state.finalizers;
        finalizers.begin_separation(&mut self.objects.lists.finalizable);
        while let Some(object) = finalizers.listed.pop() {
            self.objects.shade(object);
            finalizers.due.push_back(object);
        }
        finalizers.release_all();
    }
}
