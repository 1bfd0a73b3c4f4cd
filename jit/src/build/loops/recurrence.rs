//! Recurrences, as in `sums[i] = sums[i - 1] + x`: the number that one iteration stores is passed to the next, which would
//! otherwise wait for its load.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Seen, Tag};

use crate::build::Builder;
use crate::build::facts::Location;
use crate::ir::{BlockId, IntOp, Var};

/// The item that the previous iteration has stored.
#[derive(Clone, Copy)]
pub(super) struct Recurrence {
    table: Var,
    /// The register of the loop's index, and how far the item's key is from that.
    register: u16,
    offset: i64,
    pub param: Place,
}

impl Builder<'_> {
    /// If the current path has just stored a number beside the index in `register`, gives the `header` that it is about to enter a
    /// parameter for that.
    pub(super) fn find_recurrence(&mut self, register: u16, header: BlockId) -> Option<Recurrence> {
        let (table, key) = self.state.last_item_store?;
        let tags = self.tags(self.recall(Location::Item(table, key))?);
        let index = self.index_in(register)?;
        let offset = self.graph.difference(key, index).filter(|offset| offset.unsigned_abs() <= 2)?;
        let is_number = tags.only().is_some() && tags.is_within(Seen::NUMBER);
        is_number.then(|| Recurrence { table, register, offset, param: self.new_param(header, tags) })
    }

    fn index_in(&mut self, register: u16) -> Option<Var> {
        let index = self.get(register);
        self.is(index, Tag::Integer).then(|| self.bits(index))
    }

    /// Where the item is, for the index that the current path has.
    fn location_of(&mut self, Recurrence { table, register, offset, .. }: Recurrence) -> Option<Location> {
        let index = self.index_in(register)?;
        Some(Location::Item(table, self.ir().int_with(IntOp::Add, index, offset)))
    }

    /// At the header, notes that the item is the parameter.
    pub(super) fn enter_recurrence(&mut self, recurrence: Recurrence) {
        self.location_of(recurrence).into_iter().for_each(|location| self.learn(location, recurrence.param));
    }

    /// What a path that goes to the header gives the parameter, if it knows.
    pub(super) fn argument_of(&mut self, recurrence: Recurrence) -> Option<Place> {
        let location = self.location_of(recurrence)?;
        self.recall(location).filter(|&item| self.tags(item) == self.tags(recurrence.param))
    }
}
