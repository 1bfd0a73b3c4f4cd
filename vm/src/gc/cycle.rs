//! The steps of a collection, in their order.

use super::Collector;
use crate::object::{Foreign, Kind, Value};

impl Collector<'_> {
    /// Collects everything that is dead now. Finalizers that fall due run at the next poll.
    pub fn collect_fully(&mut self) {
        if self.objects.heap.is_marking() {
            self.finish_collection();
        }
        self.begin_major();
        self.finish_collection();
        self.objects.heap.trim();
        self.renew_budget();
    }

    pub(super) fn begin_major(&mut self) {
        self.objects.heap.begin_major();
        self.objects.lists.gray.clear();
        self.objects.lists.remembered.clear();
        self.state.oversized.clear();
        self.state.pace.rounds = 0;
    }

    /// The pause: all of a minor collection, or the end of a major one.
    pub(super) fn finish_collection(&mut self) {
        let major = self.objects.heap.is_marking();
        self.shade_roots();
        self.take_remembered();
        self.drain(usize::MAX);

        // Weak values go before finalizers revive anything, and weak keys after.
        self.clear_weak_values(0);
        let cleared = self.state.weak.len();
        self.revive_finalizable(major);
        self.clear_weak_values(cleared);

        let heap = &self.objects.heap;
        let dying = self.objects.shapes.dying_classes(major, |value| value.is_marked_in(heap));
        self.objects.retire_classes(&dying);
        if major {
            self.sweep_code();
            self.sweep_shapes();
        }
        self.clear_weak_keys();
        self.kill_removed_keys();
        self.objects.sweep_caches(major);
        self.objects.discard_idle_ops(self.state.settings.stress);
        self.sweep_owners(major);
        if major {
            self.shrink_lists();
        }
        self.objects.heap.end_collection(self.state.settings.stress);
        self.objects.heap.collections = self.objects.heap.collections.wrapping_add(1);
        self.pace_after(major);
        if self.state.has_deferred_work() {
            self.interrupts.request_poll();
        }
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

    /// Queues the dead objects that have a finalizer, the youngest first, and keeps them alive for it.
    fn revive_finalizable(&mut self, major: bool) {
        let first = if major { 0 } else { self.state.old_finalizable };
        let heap = &self.objects.heap;
        let is_dead = |object: &mut Value| !heap.is_marked(object.bits() as usize);
        let (finalizable, due) = (&mut self.objects.lists.finalizable, &mut self.state.due);
        let waiting = due.len();
        due.extend(finalizable.extract_if(first.., is_dead));
        due.make_contiguous()[waiting..].reverse();
        self.state.old_finalizable = finalizable.len();
        for index in waiting..due.len() {
            self.objects.shade(self.state.due[index]);
            self.drain(usize::MAX);
        }
    }

    /// Gives back the room that the lists of objects no longer need.
    fn shrink_lists(&mut self) {
        let ample = |length: usize| length * 2 + 256;
        for list in self.objects.lists.all() {
            list.shrink_to(ample(list.len()));
        }
        self.state.due.shrink_to(ample(self.state.due.len()));
    }

    fn sweep_shapes(&mut self) {
        self.mark_cached_shapes();
        let (heap, before) = (&mut self.objects.heap, self.objects.shapes.footprint());
        self.objects.shapes.sweep(|key| {
            heap.mark(key.address());
        });
        self.objects.heap.refund(before - self.objects.shapes.footprint());
    }

    fn sweep_owners(&mut self, major: bool) {
        let first = if major { 0 } else { self.state.old_owners };
        let mut kept = first;
        for index in first..self.objects.lists.owners.len() {
            let owner = self.objects.lists.owners[index];
            if self.objects.is_marked(owner) {
                self.objects.lists.owners[kept] = owner;
                kept += 1;
            } else if let Some(data) = self.dismantle(owner) {
                self.state.undropped.push(data);
            }
        }
        self.objects.lists.owners.truncate(kept);
        self.state.old_owners = kept;
    }

    /// Takes the Rust data out of a dead object.
    pub(super) fn dismantle(&mut self, owner: Value) -> Option<Box<dyn Foreign>> {
        match owner.kind() {
            Kind::Proto(proto) => {
                self.objects.unlink(proto);
                // SAFETY: the object is dead, and leaves the list of owners, so it is dropped once.
                unsafe { (proto.address() as *mut crate::object::Proto).drop_in_place() };
                None
            }
            Kind::Native(native) => {
                self.objects.heap.refund(native.charged.get());
                // SAFETY: as above.
                unsafe { std::ptr::read(&native.data) }
            }
            Kind::Userdata(userdata) => {
                self.objects.heap.refund(userdata.charged.get());
                // SAFETY: as above.
                Some(unsafe { std::ptr::read(&userdata.data) })
            }
            _ => None,
        }
    }
}
