//! The table of a runtime's prototypes, through which feedback names a function by a number. It holds them weakly.

use crate::heap::{Gc, Heap};
use crate::object::Proto;

/// See the module. Each prototype lies at the index in its `place`.
#[derive(Default)]
pub struct Protos {
    places: Vec<Option<Gc<Proto>>>,
    free: Vec<u32>,
    /// Those that have been given a sole closure since the last collection.
    with_young_closure: Vec<Gc<Proto>>,
}

impl Protos {
    /// The prototype with this identifier, if there is one now.
    pub fn get(&self, id: u32) -> Option<Gc<Proto>> {
        // A revision that a reload has replaced, or rejected, keeps its identifier but lies under another.
        self.places.get(id as usize).copied().flatten().filter(|proto| proto.id == id)
    }

    /// Every prototype, dead ones too until a major collection.
    pub fn iter(&self) -> impl Iterator<Item = Gc<Proto>> {
        self.places.iter().copied().flatten()
    }

    pub(super) fn vacant_place(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.places.push(None);
            self.places.len() as u32 - 1
        })
    }

    pub(super) fn put(&mut self, proto: Gc<Proto>) {
        self.places[proto.place.get() as usize] = Some(proto);
    }

    pub(super) fn remove(&mut self, proto: Gc<Proto>) {
        self.places[proto.place.get() as usize] = None;
        self.free.push(proto.place.get());
    }

    pub(super) fn note_sole_closure(&mut self, proto: Gc<Proto>) {
        self.with_young_closure.push(proto);
    }

    /// Forgets the sole closures that are dead, once marking has ended. So a chunk that has run can die young.
    pub(super) fn sweep_sole_closures(&mut self, major: bool, heap: &Heap) {
        let sweep = |proto: Gc<Proto>| proto.sole_closure.update(|sole| sole.filter(|it| heap.is_marked(it.address())));
        std::mem::take(&mut self.with_young_closure).into_iter().for_each(sweep);
        if major {
            self.iter().for_each(sweep);
        }
    }

    /// Gives each of the two the other's place.
    pub(crate) fn swap(&mut self, one: Gc<Proto>, other: Gc<Proto>) {
        one.place.swap(&other.place);
        self.put(one);
        self.put(other);
    }
}
