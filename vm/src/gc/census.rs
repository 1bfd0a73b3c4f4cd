//! Lists of the objects that need care when they die.

use super::work::Work;
use crate::heap::{Heap, Queue};
use crate::object::Value;

/// Objects in the order in which they were listed, which collections sort into the living and the dead.
#[derive(Default)]
pub(super) struct Census {
    /// Marked, so only a major collection looks at them again.
    survivors: Queue<Value>,
    /// Younger than those.
    unsorted: Queue<Value>,
}

impl Census {
    pub(super) fn len(&self) -> usize {
        self.survivors.len() + self.unsorted.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Value> {
        self.survivors.iter().chain(self.unsorted.iter())
    }

    pub(super) fn begin_major(&mut self) {
        self.unsorted.append(&mut self.survivors);
    }

    /// Takes on the objects that have been listed since this was last done.
    pub(super) fn begin_sweep(&mut self, young: &mut Queue<Value>) {
        self.unsorted.append(young);
    }

    /// Lists an object that is marked.
    pub(super) fn add_survivor(&mut self, object: Value) {
        self.survivors.push_back(object);
    }

    /// Removes the oldest unmarked object, if it comes to one with this much work.
    #[inline]
    pub(super) fn next_dead(&mut self, heap: &Heap, work: &mut Work) -> Option<Value> {
        while work.remains() {
            let object = self.unsorted.pop_front()?;
            work.spend(Work::VISIT);
            if !object.is_marked_in(heap) {
                return Some(object);
            }
            self.survivors.push_back(object);
        }
        None
    }

    pub(super) fn is_sorted(&self) -> bool {
        self.unsorted.len() == 0
    }

    /// Removes the youngest object, dead or not.
    pub(super) fn pop(&mut self) -> Option<Value> {
        self.unsorted.pop_back().or_else(|| self.survivors.pop_back())
    }
}
