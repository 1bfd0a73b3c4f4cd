//! Stores to named fields and globals.

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::{Place, VirtualObject};
use perilune_vm::heap::Header;
use perilune_vm::object::{Event, Lookup, Seen, ShapeId, Tag, Value, path};

use super::Builder;
use super::emit::at;
use super::facts::Alias;
use super::objects::MAX_VIRTUAL_SLOTS;
use super::state::{NIL, State, constant};
use super::types::{ANY, NOT_NIL};
use crate::helpers::Helper;
use crate::ir::{Cond, Reason, Var, Width};
use crate::layout;

impl Builder<'_> {
    pub(super) fn set_field(&mut self, object: Place, value: Place) {
        let op = self.op();
        let is_virtual = self.virtual_shape(object).is_some();
        let is_blind = self.lacks_feedback(is_virtual || self.has_accessed());
        if is_blind || op.took(path::OTHER) {
            if !is_blind {
                self.set_in_userdata(object, value);
            }
            return self.store_generically(&[object, value]);
        }
        let table = self.expect(object, Tag::Table, Reason::Type);
        if op.took(path::HASH) && op.key().event().is_some() && self.is(value, Tag::Table) {
            // As in `self.__index = self`, which constructors repeat.
            let (bits, new) = (self.bits(table), self.bits(value));
            let old = self.find_value(bits, constant(op.key()), Seen::default());
            let mut changed = vec![self.branch_on_tag(old, Tag::Table)];
            let old = self.bits(old);
            changed.push(self.branch(Cond::Equal, old, new));
            self.next();
            self.join(changed);
            self.mark_cold();
            return self.store_generically(&[object, value]);
        }
        self.for_each_shape(table, |builder, shape| match shape {
            Some(shape) if !builder.state.is_dead => builder.set_in_shape(table, shape, value),
            _ => builder.set_in_any_shape(table, value),
        });
    }

    fn set_in_any_shape(&mut self, table: Place, value: Place) {
        let op = self.op();
        if op.opcode == Opcode::InitField {
            return self.store_generically(&[table, value]);
        }
        let (bits, value) = (self.bits(table), self.escape(value));
        if op.took(path::REPLACED) {
            self.replace_value(bits, constant(op.key()), value);
        }
        let args = [[bits, self.bits(constant(op.key()))], self.words(value)].concat();
        let operands = [self.runtime(Helper::TrySetField, &args), self.word(0)];
        let may_fail = op.took(path::META | path::HASH) || self.failures() >= 2;
        let refused = self.check(may_fail, !Cond::Equal, operands, Reason::Observed);
        // A new key can rebuild the hash part, whose integer keys may then go to a new array.
        self.state.facts.retain(|fact| !matches!(fact.alias, Alias::Layout(_) | Alias::Hash | Alias::Array));
        self.forget(Alias::Field(op.key()));
        self.next();
        self.resume(refused);
        self.store_generically(&[table, value]);
    }

    fn set_in_shape(&mut self, table: Place, shape: ShapeId, value: Place) {
        let (op, key) = (self.op(), self.op().key());
        let is_init = op.opcode == Opcode::InitField;
        let is_raw = is_init || self.class_metamethod(shape, Event::NewIndex).is_some_and(Value::is_nil);
        let may_be_nil = op.took(path::IRREGULAR | path::META) || self.failures() > 0;
        if let Place::Object(number) = self.resolve(table)
            && self.objects[number as usize].is_metatable
        {
            return self.store_generically(&[table, value]);
        }
        let field = self.context.objects.shapes.lookup(shape, key).field;
        if field == Lookup::IN_HASH {
            return self.set_in_dictionary(table, value);
        }
        if !is_raw {
            let old = self.own_field(table, shape, key, Seen::default());
            let absent = self.check_tags(may_be_nil || old == NIL, old, NOT_NIL, Reason::Absent);
            self.write_field(table, (shape, shape), field.max(0) as usize, value);
            self.resume(absent);
            return match self.class_metamethod(shape, Event::NewIndex).filter(|handler| handler.is_function()) {
                Some(handler) => self.store_with_metamethod(handler, &[table, constant(key), value]),
                None => self.store_generically(&[table, value]),
            };
        }
        if field >= 0 {
            return self.write_field(table, (shape, shape), field as usize, value);
        }
        let Some(next) = self.context.objects.shape_with_key(shape, key) else {
            return self.store_generically(&[table, value]);
        };
        if !is_init {
            let nil = self.check_tags(may_be_nil || value == NIL, value, NOT_NIL, Reason::Absent);
            self.send(nil, self.unit().pc + 1);
        }
        self.write_field(table, (shape, next), self.context.objects.shapes.get(shape).fields.into(), value);
    }

    /// Carries on where a store under the current key needs to tell nobody. Gives the other path.
    fn check_store_unobserved(&mut self, table: Var, is_dictionary: bool) -> State {
        let (op, key) = (self.op(), self.op().key());
        let may_fail = op.took(path::HASH) || self.failures() > 0;
        if is_dictionary && self.recall(Alias::Unobserved, table, 0).is_none() {
            let (name, observed) = (self.bits(constant(key)), self.word(Header::OBSERVED.into()));
            let flags = [table, name].map(|object| self.load(Width::U8, at(object, layout::FLAGS)));
            let both = self.int(crate::ir::IntOp::And, flags[0], flags[1]);
            return self.check(may_fail, Cond::Disjoint, [both, observed], Reason::Observed);
        }
        if key.header.has(Header::OBSERVED) || self.recall(Alias::Unobserved, table, 0).is_some() {
            return self.check_unobserved(may_fail, table);
        }
        key.header.set(Header::STORED_BLINDLY);
        State::default()
    }

    /// Ends a store to a field, which takes the table from the first shape to the second.
    fn write_field(&mut self, place: Place, (shape, next): (ShapeId, ShapeId), index: usize, value: Place) {
        let key = self.op().key();
        if self.state.is_dead {
            return;
        }
        self.built.shapes.insert(next);
        if let Some(VirtualObject::Table { shape, fields, .. }) =
            self.virtual_object(place).filter(|_| index < MAX_VIRTUAL_SLOTS)
        {
            *shape = next;
            fields.resize(fields.len().max(index + 1), NIL);
            fields[index] = value;
            return self.next();
        }
        let (table, value) = (self.bits(place), self.escape(value));
        let observed = self.check_store_unobserved(table, false);
        if next != shape {
            let room = self.load(Width::U8, at(table, layout::AUX));
            self.runtime_if(Cond::BelowEqual, room, index as i64, Helper::GrowFields, &[table]);
            self.forget_aliases_of(Alias::Layout(shape), table);
            self.change_shape(table, next);
        }
        let slot = self.field_slot(table, next, index);
        let old = self.recall(Alias::Field(key), table, 0).filter(|_| next == shape).map_or(ANY, |old| self.tags(old));
        self.store_value(slot, value, old);
        if next == shape {
            self.barrier(table, Tag::Table, value);
        }
        self.forget_aliases_of(Alias::Field(key), table);
        self.learn(Alias::Field(key), table, 0, value);
        self.next();
        self.resume_cold(observed);
        self.store_generically(&[place, value]);
    }

    /// Stores a table's new shape. The collector scans the table again, so what is stored with it needs no barrier.
    pub(super) fn change_shape(&mut self, table: Var, shape: ShapeId) {
        let word = self.shape_word(shape);
        self.store(Width::U32, at(table, layout::SHAPE), word);
        self.learn_shape(table, shape);
        self.forget(Alias::Hash);
        if !self.is_young(table) {
            let guard = self.load(Width::U8, at(table, layout::GUARD));
            self.runtime_if(!Cond::Equal, guard, 0, Helper::Remember, &[table]);
        }
    }

    fn set_in_dictionary(&mut self, place: Place, value: Place) {
        let (op, key) = (self.op(), self.op().key());
        if op.took(path::IRREGULAR | path::HASH) || self.failures() > 0 {
            return self.set_in_any_shape(place, value);
        }
        let (table, value) = (self.bits(place), self.escape(value));
        self.check_store_unobserved(table, true);
        let slot = self.dictionary_slot(table, key);
        let old = self.recall(Alias::Field(key), table, 0).map_or(ANY, |old| self.tags(old));
        // Only the vm knows whether a removed key may have its entry again.
        if old.contains(Tag::Nil) {
            let tag = self.load(Width::U8, at(slot, 0));
            self.guard_with(!Cond::Equal, tag, Tag::Nil as i64, Reason::Absent);
        }
        self.store_value(at(slot, 0), value, old);
        self.barrier(table, Tag::Table, value);
        self.forget_aliases_of(Alias::Field(key), table);
        self.learn(Alias::Field(key), table, 0, value);
        self.next();
    }
}
