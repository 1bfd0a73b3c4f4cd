//! The ephemeron tables whose values wait for their keys to be reached.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::work::Work;
use crate::heap::Gc;
use crate::object::Table;

/// Addresses are grouped in pages, each of as many lines as a mask has bits.
const LINE: usize = 64;
const PAGE: usize = LINE * u64::BITS as usize;

/// Tables, each with the mask of the lines in which it has such keys.
type Waiters = SmallVec<[(Gc<Table>, u64); 1]>;

/// Finds the tables that may have a key, from its address. It is a tree, so that it never stops to rehash.
#[derive(Default)]
pub(super) struct Awaiting(BTreeMap<usize, Waiters>);

fn line_of(key: usize) -> u64 {
    1 << (key % PAGE / LINE)
}

impl Awaiting {
    pub(super) fn add(&mut self, key: usize, table: Gc<Table>) {
        let waiters = self.0.entry(key / PAGE).or_default();
        match waiters.last_mut() {
            Some((last, lines)) if *last == table => *lines |= line_of(key),
            _ => waiters.push((table, line_of(key))),
        }
    }

    /// The tables that wait for `key`, or for a neighbour of it.
    pub(super) fn tables(&self, key: usize) -> impl Iterator<Item = Gc<Table>> {
        let waiters = self.0.get(&(key / PAGE)).into_iter().flatten();
        waiters.filter(move |(_, lines)| lines & line_of(key) != 0).map(|&(table, _)| table)
    }

    /// Forgets tables, and says whether none is left.
    pub(super) fn clear(&mut self, work: &mut Work) -> bool {
        while work.remains() && self.0.pop_last().is_some() {
            work.spend(Work::FREE);
        }
        self.0.is_empty()
    }
}
