//! The steps of a collection, in their order.

use crate::Context;
use crate::object::{Foreign, Kind, Value};
use crate::runtime::Collector;

impl Context {
    /// Collects everything that is dead now. Finalizers that fall due run at the next poll.
    pub fn collect_fully(&mut self) {
        if self.heap.is_marking() {
            self.finish_collection();
        }
        self.begin_major();
        self.finish_collection();
        self.heap.trim();
        self.renew_budget();
    }

    pub(super) fn begin_major(&mut self) {
        self.heap.begin_major();
        self.collector.gray.clear();
        self.collector.remembered.clear();
        self.collector.oversized.clear();
        self.collector.pace.rounds = 0;
    }

    /// The pause: all of a minor collection, or the end of a major one.
    pub(super) fn finish_collection(&mut self) {
        let major = self.heap.is_marking();
        self.shade_roots();
        self.take_remembered();
        self.drain(usize::MAX);

        // Weak values go before finalizers revive anything, and weak keys after.
        self.clear_weak_values(0);
        let cleared = self.collector.weak.len();
        self.revive_finalizable(major);
        self.clear_weak_values(cleared);

        let heap = &self.heap;
        let is_live = |value: Value| !value.is_collectable() || heap.is_marked(value.bits() as usize);
        let dying = self.shapes.dying_classes(major, is_live);
        self.retire_classes(&dying);
        if major {
            self.sweep_code();
            self.sweep_shapes();
            for proto in self.protos() {
                proto.sole_closure.set(proto.sole_closure.get().filter(|&closure| self.is_marked(closure.into())));
            }
        }
        self.clear_weak_keys();
        self.kill_removed_keys();
        let heap = &self.heap;
        self.strings.sweep(major, |string| heap.is_marked(string.address()));
        self.discard_idle_ops();
        self.sweep_owners(major);
        if major {
            self.collector.shrink_lists();
        }
        self.class_policy.after_collection(major);
        self.heap.end_collection(self.collector.settings.stress);
        self.collector.count = self.collector.count.wrapping_add(1);
        self.pace_after(major);
        if self.collector.has_chores() {
            self.request_poll();
        }
        if crate::runtime::IS_CHECKED && self.stress.verifies_heap && !self.heap.is_verifying {
            self.verify_heap();
        }
    }

    /// Traces everything afresh. Whatever that reaches, the collection that has just ended must have kept, though it
    /// relied on the write barrier.
    fn verify_heap(&mut self) {
        self.heap.is_verifying = true;
        self.begin_major();
        self.finish_collection();
        self.heap.is_verifying = false;
        // Stress picks the kind of each collection by its number, which this one would leave always odd.
        self.collector.count = self.collector.count.wrapping_add(1);
    }

    /// Queues the dead objects that have a finalizer, the youngest first, and keeps them alive for it.
    fn revive_finalizable(&mut self, major: bool) {
        let first = if major { 0 } else { self.collector.old_finalizable };
        let heap = &self.heap;
        let is_dead = |object: &mut Value| !heap.is_marked(object.bits() as usize);
        let Collector { finalizable, old_finalizable, due, .. } = &mut self.collector;
        let waiting = due.len();
        due.extend(finalizable.extract_if(first.., is_dead));
        due.make_contiguous()[waiting..].reverse();
        *old_finalizable = finalizable.len();
        for index in waiting..due.len() {
            self.shade(self.collector.due[index]);
            self.drain(usize::MAX);
        }
    }

    fn sweep_shapes(&mut self) {
        self.mark_cached_shapes();
        let (heap, before) = (&mut self.heap, self.shapes.footprint());
        self.shapes.sweep(|key| {
            heap.mark(key.address());
        });
        self.heap.refund(before - self.shapes.footprint());
    }

    fn sweep_owners(&mut self, major: bool) {
        let first = if major { 0 } else { self.collector.old_owners };
        let mut kept = first;
        for index in first..self.collector.owners.len() {
            let owner = self.collector.owners[index];
            if self.is_marked(owner) {
                self.collector.owners[kept] = owner;
                kept += 1;
            } else if let Some(data) = self.dismantle(owner) {
                self.collector.doomed.push(data);
            }
        }
        self.collector.owners.truncate(kept);
        self.collector.old_owners = kept;
    }

    /// Takes the Rust data out of a dead object.
    fn dismantle(&mut self, owner: Value) -> Option<Box<dyn Foreign>> {
        match owner.kind() {
            Kind::Proto(proto) => {
                self.unlink(proto);
                self.protos[proto.place.get() as usize] = None;
                self.free_protos.push(proto.place.get());
                // SAFETY: the object is dead, and leaves the list of owners, so it is dropped once.
                unsafe { (proto.address() as *mut crate::object::Proto).drop_in_place() };
                None
            }
            Kind::Native(native) => {
                self.heap.refund(native.charged.get());
                // SAFETY: as above.
                unsafe { std::ptr::read(&native.data) }
            }
            Kind::Userdata(userdata) => {
                self.heap.refund(userdata.charged.get());
                // SAFETY: as above.
                Some(unsafe { std::ptr::read(&userdata.data) })
            }
            _ => None,
        }
    }

    /// Drops the Rust data of every object. Strings and tables can still be read.
    ///
    /// # Safety
    /// Afterwards nothing runs or collects, and no function or userdata is looked into.
    pub unsafe fn drop_all_objects(&mut self) {
        drop(std::mem::take(&mut self.collector.doomed));
        while let Some(owner) = self.collector.owners.pop() {
            self.dismantle(owner);
        }
    }
}
