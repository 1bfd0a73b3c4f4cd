//! Accesses with computed keys, and list constructors.

use perilune_vm::compiled::{Place, VirtualObject};
use perilune_vm::object::{Event, Seen, Tag, path};

use super::Builder;
use super::emit::{Address, at};
use super::facts::Alias;
use super::length::BORDER;
use super::objects::MAX_VIRTUAL_SLOTS;
use super::state::{NIL, State, constant};
use super::types::{ANY, NOT_NIL, overlap};
use crate::helpers::Helper;
use crate::ir::{Cond, IntOp, Op, Reason, Rep, Var, Width};
use crate::layout;

impl Builder<'_> {
    pub(super) fn array_length(&mut self, table: Var) -> Var {
        self.load_word(Alias::Array, Width::U32, table, layout::LENGTH)
    }

    /// The slot at an index of the array part, counting from 0.
    pub(super) fn item_slot(&mut self, table: Var, index: Var) -> Address {
        let array = self.load_word(Alias::Array, Width::Word, table, layout::ARRAY);
        let is_near = |amount: i64| amount.abs() < 1 << 20;
        if let Some(index) = self.graph.constant(index).filter(|&index| is_near(index.max(-1 << 30))) {
            return at(array, index as i32 * layout::SLOT);
        }
        let (index, more) =
            Some(self.split_sum(index)).filter(|sum| is_near(sum.1.max(-1 << 30))).unwrap_or((index, 0));
        // An address scales by at most eight.
        let doubled = self.int(IntOp::Add, index, index);
        at(array, more as i32 * layout::SLOT).indexed(doubled, 8)
    }

    /// Loads the item at an index that is in bounds.
    pub(super) fn load_item(&mut self, table: Var, index: Var, expected: Seen) -> Place {
        self.recall(Alias::Item, table, index.0).unwrap_or_else(|| {
            let slot = self.item_slot(table, index);
            let value = self.load_value(slot, expected);
            self.learn(Alias::Item, table, index.0, value);
            value
        })
    }

    /// Stores at an index that is below the capacity.
    pub(super) fn store_item(&mut self, table: Var, index: Var, value: Place) {
        let (slot, old) = (self.item_slot(table, index), self.recall(Alias::Item, table, index.0));
        self.store_value(slot, value, old.map_or(ANY, |old| self.tags(old)));
        self.barrier(table, Tag::Table, value);
        let parts = |builder: &Self, index| {
            builder.graph.constant(index).map_or(builder.split_sum(index), |known| (Var(u32::MAX), known))
        };
        let (stored, mut facts) = (parts(self, index), std::mem::take(&mut self.state.facts));
        facts.retain(|fact| {
            fact.alias != Alias::Item
                || fact.detail != BORDER
                    && matches!(parts(self, Var(fact.detail)), (base, more) if base == stored.0 && more != stored.1)
        });
        self.state.facts = facts;
        self.learn(Alias::Item, table, index.0, value);
    }

    /// Carries on where `index` lies in the array part.
    pub(super) fn check_bounds(&mut self, may_fail: bool, table: Var, index: Var) -> State {
        let length = self.array_length(table);
        if may_fail {
            // So that it is still known where the paths meet again.
            self.load_word(Alias::Array, Width::Word, table, layout::ARRAY);
        }
        self.check_index(may_fail, index, length)
    }

    /// Carries on where `index` is from 0 to below `length`, which takes at most 32 bits.
    pub(super) fn check_index(&mut self, may_fail: bool, index: Var, length: Var) -> State {
        if self.is_counted_within(index, length) {
            return State::default();
        }
        self.check(may_fail, Cond::Below, [index, length], Reason::Bounds)
    }

    /// The items of a table that is still virtual, and has no metamethod for `event`.
    pub(super) fn virtual_items(&mut self, table: Place, event: Event) -> Option<&mut Vec<Place>> {
        self.virtual_shape(table)?;
        let is_plain = self.known_to_lack(table, event);
        match self.virtual_object(table)? {
            VirtualObject::Table { items, .. } if is_plain => Some(items),
            _ => None,
        }
    }

    /// Guards the key of the current access to be of the kind that it has been. A float that was an index becomes one.
    fn expect_key(&mut self, key: Place) -> Place {
        let (op, tags) = (self.op(), self.likely_tags(key, self.op().seen_right()));
        if tags.only().is_none() && !tags.is_within(Seen::NUMBER) || self.failures() >= 2 {
            return key;
        }
        let key = self.expect_tags(key, tags, Reason::Type);
        let is_index = tags.contains(Tag::Float) && self.failures() == 0 && op.took(path::ARRAY | path::PAST_END);
        if is_index { Place::Tagged(Tag::Integer, self.exact_integer(key)) } else { key }
    }

    pub(super) fn get_item(&mut self, object: Place, key: Place) {
        let op = self.op();
        if let Place::Constant(known) = key
            && let Some(index) = known.as_integer()
            && let Some(items) = self.virtual_items(object, Event::Index)
        {
            let item = items.get(index.wrapping_sub(1) as usize).copied().unwrap_or(NIL);
            return self.finish(item);
        }
        if self.lacks_feedback(op.paths.get() != 0) || op.took(path::OTHER) {
            return self.finish_generically(&[object, key]);
        }
        let place = self.expect(object, Tag::Table, Reason::Type);
        if let Place::Constant(known) = key
            && let Some(name) = known.as_string().filter(|name| name.is_short())
            && let Some(shape) = self.shape_of(place)
        {
            let value = self.own_field(place, shape, name, Seen::default());
            return self.finish_item(place, key, value);
        }
        let (original, key) = (key, self.expect_key(key));
        let table = self.bits(place);
        let expected = if op.took(path::META) { Seen::default() } else { self.expected() };
        let is_plain = self.failures() == 0;
        if op.took(path::ARRAY | path::PAST_END) && self.tags(key).contains(Tag::Integer) {
            let mut others = vec![self.branch_on_tag(key, Tag::Integer)];
            let index = self.bits(key);
            let index = self.int_with(IntOp::Add, index, -1);
            let outside = self.check_bounds(op.took(path::PAST_END | path::HASH) || !is_plain, table, index);
            let value = self.load_item(table, index, expected);
            self.finish_item(place, original, value);
            self.resume(outside);
            if op.took(path::ARRAY) && op.took(path::HASH) {
                self.mark_cold();
            }
            if op.took(path::PAST_END) {
                let operands = [self.load(Width::Word, at(table, layout::HASH)), self.word(0)];
                others.push(self.check(op.took(path::HASH) || !is_plain, Cond::Equal, operands, Reason::Bounds));
                self.finish_item(place, original, NIL);
            }
            others.push(self.suspend());
            self.join(others);
        }
        let value = self.find_value(table, key, expected);
        self.finish_item(place, original, value);
    }

    /// What a table itself has under any key.
    pub(super) fn find_value(&mut self, table: Var, key: Place, expected: Seen) -> Place {
        let slot = self.find_slot(table, key);
        self.load_value(at(slot, 0), expected)
    }

    /// The address of a key's slot, or of a nil one.
    fn find_slot(&mut self, table: Var, key: Place) -> Var {
        let [tag, bits] = self.words(key);
        // A payload that is no constant goes with one tag, and so stands for the key.
        let is_named = self.is(key, Tag::String) || !self.graph[bits].op.is_immediate();
        if let Some(slot) =
            self.recall(Alias::Hash, table, bits.0).filter(|_| is_named && self.tags(key).only().is_some())
        {
            return self.bits(slot);
        }
        let op = if self.is(key, Tag::String) { Op::FindString } else { Op::Find };
        let slot = self.add(op, &[table, tag, bits], Rep::Word);
        if is_named && self.tags(key).only().is_some() {
            self.learn(Alias::Hash, table, bits.0, Place::Tagged(Tag::LightUserdata, slot));
        }
        slot
    }

    /// Ends the current store where it only replaces a value. The other cases are left on the current path.
    pub(super) fn replace_value(&mut self, table: Var, key: Place, value: Place) {
        let slot = self.find_slot(table, key);
        let old = self.load(Width::U8, at(slot, 0));
        let mut others = vec![self.branch_with(!Cond::Equal, old, Tag::Nil as i64)];
        let may_be_field = self.tags(key).contains(Tag::String);
        if may_be_field {
            others.push(self.check_unobserved(true, table));
        }
        self.store_value(at(slot, 0), value, ANY);
        self.barrier(table, Tag::Table, value);
        let may_be_item = overlap(self.tags(key), Seen::NUMBER);
        self.state.facts.retain(|fact| match fact.alias {
            Alias::Field(name) => !may_be_field || matches!(key, Place::Constant(_)) && key != constant(name),
            alias => alias != Alias::Item || !may_be_item,
        });
        self.next();
        self.join(others);
    }

    /// Ends the current load, given what the table itself has.
    fn finish_item(&mut self, table: Place, key: Place, value: Place) {
        let op = self.op();
        if !self.tags(value).contains(Tag::Nil) || self.known_to_lack(table, Event::Index) {
            return self.finish(value);
        }
        let needs_care = op.took(path::META | path::IRREGULAR) || self.failures() > 0;
        if !needs_care && op.seen.get().contains(Tag::Nil) {
            // One check of the metatable serves every later load, and a nil then needs no branch.
            self.expect_lacking(table, Event::Index);
            return self.finish(value);
        }
        let absent = self.check_tags(needs_care, value, NOT_NIL, Reason::Absent);
        self.finish(value);
        self.resume(absent);
        if op.took(path::META) || self.failures() >= 2 {
            return self.finish_generically(&[table, key]);
        }
        self.expect_lacking(table, Event::Index);
        self.finish(NIL);
    }

    pub(super) fn set_item(&mut self, object: Place, key: Place, value: Place) {
        let (op, tags) = (self.op(), self.tags(value));
        if let Place::Constant(known) = key
            && let Some(index) = known.as_integer().map(|key| key.wrapping_sub(1) as usize)
            && let Some(items) = self.virtual_items(object, Event::NewIndex)
            && (index < items.len() || index == items.len() && index < MAX_VIRTUAL_SLOTS && !tags.contains(Tag::Nil))
        {
            items.resize(items.len().max(index + 1), NIL);
            items[index] = value;
            return self.next();
        }
        if self.lacks_feedback(op.paths.get() != 0) || op.took(path::OTHER | path::META) {
            return self.store_generically(&[object, key, value]);
        }
        let place = self.expect(object, Tag::Table, Reason::Type);
        let original = key;
        let key = self.expect_key(key);
        let (table, value) = (self.bits(place), self.escape(value));
        if op.took(path::ARRAY | path::PAST_END) && self.tags(key).contains(Tag::Integer) {
            let mut others = vec![self.branch_on_tag(key, Tag::Integer)];
            let index = self.bits(key);
            let index = self.int_with(IntOp::Add, index, -1);
            let is_plain = self.failures() == 0;
            let may_add = op.took(path::PAST_END | path::HASH) || !is_plain;
            let is_raw = self.known_to_lack(place, Event::NewIndex)
                || is_plain && may_add && {
                    self.expect_lacking(place, Event::NewIndex);
                    true
                };
            let outside = self.check_bounds(may_add, table, index);
            if !is_raw && self.recall(Alias::Item, table, index.0).is_none_or(|old| self.tags(old).contains(Tag::Nil)) {
                if is_plain {
                    self.expect_lacking(place, Event::NewIndex);
                } else {
                    let old = self.load_item(table, index, Seen::default());
                    others.push(self.branch_on_tags(old, NOT_NIL));
                }
            }
            self.store_item(table, index, value);
            self.next();
            self.resume(outside);
            if op.took(path::PAST_END) && !self.state.is_dead {
                if !is_raw {
                    self.expect_lacking(place, Event::NewIndex);
                }
                let length = self.array_length(table);
                others.push(self.branch(Cond::Equal, index, length));
                others.extend(self.append(table, index, value));
                self.next();
            }
            others.push(self.suspend());
            self.join(others);
            if !op.took(path::HASH) {
                self.mark_cold();
            }
        }
        if op.took(path::REPLACED) && !self.state.is_dead {
            self.replace_value(table, key, value);
        }
        let refused = self.try_set(self.failures() >= 2, table, key, value);
        self.next();
        self.resume_cold(refused);
        self.store_generically(&[object, original, value]);
    }

    /// Stores at `index`, which is the length of the array part. Gives the paths on which that is not so simple.
    pub(super) fn append(&mut self, table: Var, index: Var, value: Place) -> [State; 2] {
        let nil = self.branch_on_tags(value, NOT_NIL);
        let capacity = self.load_word(Alias::Array, Width::I32, table, layout::CAPACITY);
        let full = self.branch(Cond::Less, index, capacity);
        // What is known of the old item at this index is of a slot that may since have been moved.
        self.state.facts.retain(|fact| !(fact.alias == Alias::Item && fact.detail == index.0));
        self.store_item(table, index, value);
        let length = self.int_with(IntOp::Add, index, 1);
        self.set_array_length(table, length);
        [nil, full]
    }

    pub(super) fn set_array_length(&mut self, table: Var, length: Var) {
        self.store(Width::U32, at(table, layout::LENGTH), length);
        self.forget_lengths();
        self.learn_word(Alias::Array, table, layout::LENGTH, length);
    }

    pub(super) fn forget_lengths(&mut self) {
        self.forget(Alias::Hash);
        self.state.facts.retain(|fact| !(fact.alias == Alias::Array && fact.detail == layout::LENGTH as u32));
    }

    /// Has a helper store under any key. Gives the path on which it refused, if that `may_fail`.
    pub(super) fn try_set(&mut self, may_fail: bool, table: Var, key: Place, value: Place) -> State {
        let args = [&[table][..], &self.words(key), &self.words(value)].concat();
        let operands = [self.runtime(Helper::TrySet, &args), self.word(0)];
        let refused = self.check(may_fail, !Cond::Equal, operands, Reason::Memory);
        if overlap(self.tags(key), Seen::of(Tag::String)) {
            self.forget_tables();
        } else {
            self.state.facts.retain(|fact| !matches!(fact.alias, Alias::Array | Alias::Item | Alias::Hash));
        }
        refused
    }

    pub(super) fn init_list(&mut self) {
        let instruction = self.instruction();
        let (table, mut values) = (self.get(instruction.a), self.operands(instruction.b, instruction.c));
        if let Some(VirtualObject::Table { items, .. }) = self.virtual_object(table)
            && values.rest.is_none()
            && items.is_empty()
            && instruction.x == 0
            && values.fixed.len() <= MAX_VIRTUAL_SLOTS
        {
            *items = values.fixed;
        } else {
            values.fixed.insert(0, table);
            self.perform(values);
        }
        self.state.open = None;
        self.next();
    }
}
