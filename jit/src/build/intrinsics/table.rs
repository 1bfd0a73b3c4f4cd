//! `table`.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Event, Seen, Tag};

use crate::build::Builder;
use crate::build::state::NIL;
use crate::ir::{Cond, IntOp, Reason, Var};

/// The most items that `table.unpack` loads one by one.
const MAX_UNPACKED: usize = 8;

impl Builder<'_> {
    /// A list that has no metamethod for `events`, and its length.
    fn plain_list(&mut self, list: Place, events: &[Event]) -> (Var, Var) {
        let list = self.expect(list, Tag::Table, Reason::Argument);
        events.iter().for_each(|&event| self.expect_lacking(list, event));
        let table = self.bits(list);
        (table, self.border(table))
    }

    pub(super) fn push_item(&mut self, list: Place, value: Place) {
        let value = self.escape(value);
        let (table, length) = self.plain_list(list, &[Event::Len, Event::NewIndex]);
        let others = self.append(table, length, value);
        self.give(&[]);
        self.join(others.into());
        self.mark_cold();
        let key = self.int_with(IntOp::Add, length, 1);
        self.try_set(false, table, Place::Tagged(Tag::Integer, key), value);
        self.give(&[]);
    }

    pub(super) fn pop_item(&mut self, list: Place) {
        let (table, length) = self.plain_list(list, &[Event::Len]);
        let operands = [length, self.word(0)];
        let empty = self.check(
            self.failures() > 0 || self.op().seen.get().contains(Tag::Nil),
            !Cond::Equal,
            operands,
            Reason::Bounds,
        );
        let index = self.int_with(IntOp::Add, length, -1);
        let item = self.load_item(table, index, Seen::default());
        self.store_item(table, index, NIL);
        self.give(&[item]);
        self.resume(empty);
    }

    pub(super) fn unpack(&mut self, list: Place) {
        let Some(count) = self.op().usual_result_count().filter(|&count| count <= MAX_UNPACKED && self.failures() == 0)
        else {
            return;
        };
        if let Some(items) = self.virtual_items(list, Event::Len).cloned()
            && items.iter().all(|&item| !self.tags(item).contains(Tag::Nil))
        {
            return self.give(&items);
        }
        let (table, length) = self.plain_list(list, &[Event::Len, Event::Index]);
        self.guard_with(Cond::Equal, length, count as i64, Reason::Argument);
        let mut items = Vec::new();
        for index in 0..count {
            let index = self.word(index as i64);
            items.push(self.load_item(table, index, Seen::default()));
        }
        self.give(&items);
    }
}
