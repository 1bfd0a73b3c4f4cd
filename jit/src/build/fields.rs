//! Named fields, methods and globals.

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::{Place, VirtualObject, Watch};
use perilune_vm::heap::{Gc, Header};
use perilune_vm::object::{ClassId, Event, Lookup, LuaStr, Seen, ShapeId, Table, Tag, Value, path};

use super::Builder;
use super::emit::{Address, at};
use super::facts::Alias;
use super::objects::MAX_VIRTUAL_SLOTS;
use super::state::{NIL, State, constant};
use super::types::{ANY, NOT_NIL};
use crate::helpers::{Helper, NIL_SLOT};
use crate::ir::{Cond, Op, Reason, Rep, Var, Width};
use crate::layout;

/// The most `__index` tables that a load follows.
const MAX_CHAIN: u32 = 8;

impl Builder<'_> {
    /// The metamethod that tables of `shape` have, which may be nil, if their class knows. The code then relies on that.
    pub(super) fn class_metamethod(&mut self, shape: ShapeId, event: Event) -> Option<Value> {
        let class = self.context.shapes.get(shape).class;
        let metamethod = self.context.shapes.class(class).metamethod(event)?;
        if class != ClassId::NONE {
            self.built.shapes.insert(shape);
            self.assume(Watch::Class(class));
        }
        Some(metamethod)
    }

    /// The shape that a table is known to have.
    pub(super) fn shape_of(&mut self, table: Place) -> Option<ShapeId> {
        self.virtual_shape(table).or_else(|| match self.resolve(table) {
            table @ (Place::Tagged(Tag::Table, _) | Place::Constant(_)) => {
                let table = self.bits(table);
                self.known_shape(table)
            }
            _ => None,
        })
    }

    /// Carries on where a table has `shape`. Gives the other path if that `may_fail`.
    pub(super) fn check_shape(&mut self, may_fail: bool, table: Var, loaded: Var, shape: ShapeId) -> State {
        let expected = self.shape_word(shape);
        let other = self.check(may_fail, Cond::Equal, [loaded, expected], Reason::Shape);
        self.learn_shape(table, shape);
        other
    }

    pub(super) fn expect_shape(&mut self, table: Place, shape: ShapeId) {
        let table = self.unbox(table, Tag::Table, Reason::Type);
        let loaded = self.load(Width::U32, at(table, layout::SHAPE));
        self.check_shape(false, table, loaded, shape);
    }

    /// A function that is the metamethod of a table, given the table's shape or a guess at it.
    pub(super) fn known_metamethod(&mut self, table: Place, guess: Option<ShapeId>, event: Event) -> Option<Value> {
        let known = self.shape_of(table);
        let shape = known.or(guess).filter(|_| !self.state.is_dead)?;
        let metamethod = self.class_metamethod(shape, event).filter(|metamethod| metamethod.is_function())?;
        if known.is_none() {
            self.expect_shape(table, shape);
        }
        Some(metamethod)
    }

    pub(super) fn known_to_lack(&mut self, table: Place, event: Event) -> bool {
        self.shape_of(table).and_then(|shape| self.class_metamethod(shape, event)).is_some_and(Value::is_nil)
    }

    /// Guards that a table has no metamethod for `event`.
    pub(super) fn expect_lacking(&mut self, table: Place, event: Event) {
        if self.known_to_lack(table, event) {
            return;
        }
        let table = self.bits(table);
        if self.failures() == 0 && !self.op().took(path::IRREGULAR) {
            let metatable = self.load_word(Alias::Metatable, Width::Word, table, layout::METATABLE);
            return self.guard_with(Cond::Equal, metatable, 0, Reason::Metatable);
        }
        self.expect_class_lacking(table, event);
    }

    /// [`Builder::expect_lacking`] for a table that may well have a metatable.
    pub(super) fn expect_class_lacking(&mut self, table: Var, event: Event) {
        if self.recall(Alias::Metatable, table, u32::MAX - event as u32).is_none() {
            let metatable = self.load_word(Alias::Metatable, Width::Word, table, layout::METATABLE);
            let none = self.branch_with(!Cond::Equal, metatable, 0);
            let event_word = self.word(event as i64);
            let lacks = self.runtime(Helper::Lacks, &[table, event_word]);
            self.guard_with(!Cond::Equal, lacks, 0, Reason::Metatable);
            let lacking = self.suspend();
            self.join(vec![lacking, none]);
            self.learn(Alias::Metatable, table, u32::MAX - event as u32, NIL);
        }
    }

    /// The shapes that the current instruction has seen, if they are few.
    fn seen_shapes(&self) -> Option<Vec<ShapeId>> {
        let (targets, shapes) = (&self.op().targets, &self.context.shapes);
        let mut seen: Vec<ShapeId> = targets.iter().filter_map(|number| shapes.existing(number)).collect();
        let is_current =
            |shape: &ShapeId| shapes.class_of(*shape).is_known() || shapes.get(*shape).class == ClassId::OPAQUE;
        if self.failures() == 0 && seen.iter().any(is_current) {
            seen.retain(is_current);
        }
        (!targets.is_many() && !seen.is_empty() && self.failures() < 2).then_some(seen)
    }

    /// Builds an access once for each shape that a table is expected to have, or with none if there are too many.
    fn for_each_shape(&mut self, table: Place, mut build: impl FnMut(&mut Self, Option<ShapeId>)) {
        let constant = if let Place::Constant(value) = table { value.as_table() } else { None };
        let shapes = match self.shape_of(table) {
            Some(shape) => return build(self, Some(shape)),
            None if self.failures() == 0 && constant.is_some() => constant.map(|table| vec![table.shape.get()]),
            None => self.seen_shapes(),
        };
        let Some(shapes) = shapes else { return build(self, None) };
        let bits = self.bits(table);
        let loaded = self.load(Width::U32, at(bits, layout::SHAPE));
        for (index, &shape) in shapes.iter().enumerate() {
            let other = self.check_shape(index + 1 < shapes.len(), bits, loaded, shape);
            build(self, Some(shape));
            self.resume(other);
        }
    }

    fn has_accessed(&self) -> bool {
        self.op().targets.iter().next().is_some() || self.op().targets.is_many() || self.op().paths.get() != 0
    }

    pub(super) fn get_field(&mut self, object: Place) {
        let op = self.op();
        let is_known = matches!(object, Place::Object(_));
        let is_blind = self.lacks_feedback(is_known || self.has_accessed());
        if is_blind || self.state.is_dead {
            return self.finish_generically(&[object]);
        }
        let saw_tables = op.targets.iter().next().is_some() || op.targets.is_many() || self.is(object, Tag::Table);
        if op.took(path::STRING) || self.is(object, Tag::String) {
            let other =
                self.check_tags(saw_tables || op.took(path::OTHER), object, Seen::of(Tag::String), Reason::Type);
            self.get_string_method(object);
            self.resume(other);
        }
        let other = self.check_tags(op.took(path::OTHER), object, Seen::of(Tag::Table), Reason::Type);
        self.get_from(self.resolve(object), object, 0);
        self.resume(other);
        self.get_from_userdata(object);
        self.finish_generically(&[object]);
    }

    fn get_string_method(&mut self, string: Place) {
        let metatable =
            self.context.type_metatable(Tag::String).filter(|_| !self.context.is_broken(Watch::TypeMetatables));
        let index = self.context.event_name(Event::Index);
        match metatable
            .and_then(|metatable| self.constant_field(metatable, index))
            .filter(|library| library.tag() == Tag::Table)
        {
            Some(library) => {
                self.assume(Watch::TypeMetatables);
                self.get_from(constant(library), string, 1);
            }
            None => self.finish_generically(&[string]),
        }
    }

    /// What a known table has under `key`, if that is unlikely to change. The code then relies on it.
    pub(super) fn constant_field(&mut self, table: Gc<Table>, key: Gc<LuaStr>) -> Option<Value> {
        let value = self.context.get_short(table, key);
        let is_dictionary = self.context.shapes.get(table.shape.get()).is_dictionary;
        let is_steady = value.is_function()
            || key.event().is_some()
            || !key.header.has(Header::OVERWRITTEN)
            || value.is_nil() && is_dictionary;
        // A dictionary stays one, and stores to dictionaries always look.
        if !is_steady
            || key.header.has(Header::STORED_BLINDLY) && !is_dictionary
            || self.context.is_broken(Watch::Field(table, key))
        {
            return None;
        }
        if value.is_collectable() {
            // The collector clears a weak entry without telling anyone.
            self.class_metamethod(table.shape.get(), Event::Mode).filter(|mode| mode.is_nil())?;
            self.assume(Watch::Metatable(table));
        }
        key.header.set(Header::OBSERVED);
        self.assume(Watch::Field(table, key));
        Some(value)
    }

    /// Ends the current load, from `table`, which lies `depth` steps of `__index` from `object`.
    fn get_from(&mut self, table: Place, object: Place, depth: u32) {
        let key = self.op().key();
        if self.state.is_dead || depth > MAX_CHAIN {
            return self.finish_generically(&[object]);
        }
        if let Place::Constant(value) = table
            && let Some(known) = value.as_table()
        {
            self.context.refresh_shape(known);
            let is_plain = !self.context.is_broken(Watch::Metatable(known))
                && self.context.shapes.class_of(known.shape.get()).is_known();
            if (is_plain || !self.context.get_short(known, key).is_nil())
                && let Some(value) = self.constant_field(known, key)
            {
                if !value.is_nil() {
                    return self.finish(constant(value));
                }
                self.assume(Watch::Metatable(known));
                return self.get_missing(table, known.shape.get(), object, depth);
            }
            if depth > 0 && self.failures() > 0 {
                return self.get_from_any_shape(table, object);
            }
        }
        self.for_each_shape(table, |builder, shape| match shape {
            Some(shape) => builder.get_from_shape(table, shape, object, depth),
            None => builder.get_from_any_shape(table, object),
        });
    }

    fn get_from_any_shape(&mut self, table: Place, object: Place) {
        let op = self.op();
        let args = [self.bits(table), self.bits(constant(op.key()))];
        let slot = self.add(Op::FindInherited, &args, Rep::Word);
        self.finish_with_slot(slot, op.took(path::META) || self.failures() >= 2, object);
    }

    /// Ends the current load with what a slot holds. A null one leaves it to the vm, if that `may_fail`.
    pub(super) fn finish_with_slot(&mut self, slot: Var, may_fail: bool, object: Place) {
        let null = self.word(0);
        let other = self.check(may_fail, !Cond::Equal, [slot, null], Reason::Metatable);
        let value = self.load_value(at(slot, 0), Seen::default());
        self.finish(value);
        self.resume(other);
        self.finish_generically(&[object]);
    }

    fn field_slot(&mut self, table: Var, shape: ShapeId, index: usize) -> Address {
        at(self.load_word(Alias::Layout(shape), Width::Word, table, layout::FIELDS), index as i32 * layout::SLOT)
    }

    /// The address of a short string's slot in a dictionary, or of a nil one.
    fn dictionary_slot(&mut self, table: Var, key: Gc<LuaStr>) -> Var {
        let name = self.bits(constant(key));
        if let Some(slot) = self.recall(Alias::Hash, table, name) {
            return self.bits(slot);
        }
        let args = [self.load(Width::Word, at(table, layout::HASH)), name, self.word((key.hash.get() as i32).into())];
        let slot = self.add(Op::FindEntry, &args, Rep::Word);
        self.learn(Alias::Hash, table, name, Place::Tagged(Tag::LightUserdata, slot));
        slot
    }

    /// What a table of `shape` has itself under `key`.
    pub(super) fn own_field(&mut self, table: Place, shape: ShapeId, key: Gc<LuaStr>, expected: Seen) -> Place {
        let field = self.context.shapes.lookup(shape, key).field;
        if field == Lookup::ABSENT {
            return NIL;
        }
        if let Some(VirtualObject::Table { fields, .. }) = self.virtual_object(table) {
            let value = fields[field as usize];
            return self.resolve(value);
        }
        let table = self.bits(table);
        self.recall(Alias::Field(key), table, 0).unwrap_or_else(|| {
            let slot = match field {
                Lookup::IN_HASH => at(self.dictionary_slot(table, key), 0),
                index => self.field_slot(table, shape, index as usize),
            };
            let value = self.load_value(slot, expected);
            self.learn(Alias::Field(key), table, 0, value);
            value
        })
    }

    fn get_from_shape(&mut self, table: Place, shape: ShapeId, object: Place, depth: u32) {
        let op = self.op();
        let is_final = self.class_metamethod(shape, Event::Index).is_some_and(Value::is_nil);
        let is_inherited = self.context.shapes.get(shape).is_dictionary && op.opcode == Opcode::Method;
        let may_be_nil = op.took(path::IRREGULAR) || self.failures() > 0 || depth > 0 || is_inherited;
        let value = self.own_field(
            table,
            shape,
            op.key(),
            if is_final || !may_be_nil { self.expected() } else { Seen::default() },
        );
        if is_final {
            return self.finish(value);
        }
        let missing = self.check_tags(may_be_nil || value == NIL, value, NOT_NIL, Reason::Absent);
        self.finish(value);
        self.resume(missing);
        self.get_missing(table, shape, object, depth);
    }

    /// Ends the current load, given that `table` has nothing under its key.
    fn get_missing(&mut self, table: Place, shape: ShapeId, object: Place, depth: u32) {
        match self.class_metamethod(shape, Event::Index).filter(|_| !self.state.is_dead) {
            Some(handler) if handler.is_nil() => self.finish(NIL),
            Some(handler) if handler.tag() == Tag::Table => self.get_from(constant(handler), object, depth + 1),
            Some(handler) if handler.is_function() => {
                self.finish_with_metamethod(handler, &[table, constant(self.op().key())])
            }
            _ => self.finish_generically(&[object]),
        }
    }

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
        let field = self.context.shapes.lookup(shape, key).field;
        if field == Lookup::IN_HASH {
            return self.set_in_dictionary(table, is_raw, value);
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
        let Some(next) = self.context.shape_with_key(shape, key) else {
            return self.store_generically(&[table, value]);
        };
        if !is_init {
            let nil = self.check_tags(may_be_nil || value == NIL, value, NOT_NIL, Reason::Absent);
            self.send(nil, self.unit().pc + 1);
        }
        self.write_field(table, (shape, next), self.context.shapes.get(shape).fields.into(), value);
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

    fn set_in_dictionary(&mut self, place: Place, is_raw: bool, value: Place) {
        let (op, key) = (self.op(), self.op().key());
        if op.took(path::IRREGULAR | path::HASH) || self.failures() > 0 {
            return self.set_in_any_shape(place, value);
        }
        let (table, value) = (self.bits(place), self.escape(value));
        self.check_store_unobserved(table, true);
        let slot = self.dictionary_slot(table, key);
        let old = self.recall(Alias::Field(key), table, 0).map_or(ANY, |old| self.tags(old));
        if old.contains(Tag::Nil) && is_raw {
            self.guard_with(!Cond::Equal, slot, NIL_SLOT.as_ptr() as i64, Reason::Absent);
        } else if old.contains(Tag::Nil) {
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
