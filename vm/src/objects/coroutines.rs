//! The list of a runtime's coroutines, in which a reload finds the frames of old code. It holds them weakly.

use crate::heap::{Gc, Heap};
use crate::object::Thread;

/// See the module. The oldest come first.
#[derive(Default)]
pub(crate) struct Coroutines {
    all: Vec<Gc<Thread>>,
    /// How many have been through a collection.
    old: usize,
}

impl Coroutines {
    pub(crate) fn add(&mut self, thread: Gc<Thread>) {
        self.all.push(thread);
    }

    /// Dead ones too, until a collection ends. Those may be read, but nothing of them may be stored during a collection.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Gc<Thread>> {
        self.all.iter().copied()
    }

    pub(super) fn capacity(&self) -> usize {
        self.all.capacity()
    }

    /// Forgets the dead, once marking has ended.
    pub(super) fn sweep(&mut self, major: bool, heap: &Heap) {
        let first = if major { 0 } else { self.old };
        self.all.extract_if(first.., |thread| !heap.is_marked(thread.address())).for_each(drop);
        self.old = self.all.len();
        if major {
            self.all.shrink_to(2 * self.old);
        }
    }
}
