//! The values of ephemerons that wait for their keys to be reached.

use crate::object::{HashPart, Value};

struct Waiter {
    key: usize,
    value: Value,
    /// The index of the next of its bucket, or one past any.
    next: u32,
}

/// A chained multimap from addresses, which only grows. Neighbours in the heap are neighbours here, since a chain of
/// ephemerons is too long for the processor's caches.
#[derive(Default)]
pub(super) struct Awaiting {
    waiters: Vec<Waiter>,
    buckets: Vec<u32>,
}

impl Awaiting {
    fn bucket(&self, key: usize) -> usize {
        let mask = self.buckets.len() as u32 - 1;
        (HashPart::spread((key >> 4) as u64, mask, 0) & mask) as usize
    }

    fn chain(&mut self, index: usize) {
        let bucket = self.bucket(self.waiters[index].key);
        self.waiters[index].next = std::mem::replace(&mut self.buckets[bucket], index as u32);
    }

    pub(super) fn add(&mut self, key: usize, value: Value) {
        if self.waiters.len() == self.buckets.len() {
            self.buckets = vec![u32::MAX; (self.buckets.len() * 2).max(16)];
            (0..self.waiters.len()).for_each(|index| self.chain(index));
        }
        self.waiters.push(Waiter { key, value, next: u32::MAX });
        self.chain(self.waiters.len() - 1);
    }

    pub(super) fn values_of(&self, key: usize) -> impl Iterator<Item = Value> {
        let waiter = |index: u32| self.waiters.get(index as usize);
        let first = if self.buckets.is_empty() { None } else { waiter(self.buckets[self.bucket(key)]) };
        std::iter::successors(first, move |last| waiter(last.next)).filter(move |it| it.key == key).map(|it| it.value)
    }
}
