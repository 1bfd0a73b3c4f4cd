//! Loads of named fields, methods and globals.

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::{Place, VirtualObject, Watch};
use perilune_vm::heap::{Gc, Header};
use perilune_vm::object::{Event, Lookup, LuaStr, Seen, ShapeId, Table, Tag, Value, path};

use super::Builder;
use super::emit::{Address, at};
use super::facts::Alias;
use super::state::{NIL, constant};
use super::types::NOT_NIL;
use crate::ir::{Cond, Op, Reason, Rep, Var, Width};
use crate::layout;

/// The most `__index` tables that a load follows.
const MAX_CHAIN: u32 = 8;

impl Builder<'_> {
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
        if !self.state.is_dead {
            self.get_from_userdata(object);
        }
        self.finish_generically(&[object]);
    }

    fn get_string_method(&mut self, string: Place) {
        let metatable = self
            .context
            .objects
            .type_metatable(Tag::String)
            .filter(|_| !self.context.objects.code.is_broken(Watch::TypeMetatables));
        let index = self.context.objects.event_name(Event::Index);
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
        let value = self.context.objects.get_short(table, key);
        let is_dictionary = self.context.objects.shapes.get(table.shape.get()).is_dictionary;
        let is_steady = value.is_function()
            || key.event().is_some()
            || !key.header.has(Header::OVERWRITTEN)
            || value.is_nil() && is_dictionary;
        // A dictionary stays one, and stores to dictionaries always look.
        if !is_steady
            || key.header.has(Header::STORED_BLINDLY) && !is_dictionary
            || self.context.objects.code.is_broken(Watch::Field(table, key))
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
            self.context.objects.refresh_shape(known);
            let is_plain = !self.context.objects.code.is_broken(Watch::Metatable(known))
                && self.context.objects.shapes.class_of(known.shape.get()).is_known();
            if (is_plain || !self.context.objects.get_short(known, key).is_nil())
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
        let args = [self.bits(table), self.bits(constant(op.key())), self.word(op.key().hash.get().into())];
        // The interpreter has cached a shape if it has found the key among a table's own fields.
        let is_own = op.opcode == Opcode::GetField && op.x.get() != ShapeId::NEVER.0;
        let slot = self.add(Op::FindInherited, &args[..2 + usize::from(is_own)], Rep::Word);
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

    pub(super) fn field_slot(&mut self, table: Var, shape: ShapeId, index: usize) -> Address {
        at(self.load_word(Alias::Layout(shape), Width::Word, table, layout::FIELDS), index as i32 * layout::SLOT)
    }

    /// The address of a short string's slot in a dictionary, or of a nil one.
    pub(super) fn dictionary_slot(&mut self, table: Var, key: Gc<LuaStr>) -> Var {
        let name = self.bits(constant(key));
        if let Some(slot) = self.recall(Alias::Hash, table, name.0) {
            return self.bits(slot);
        }
        let args = [self.load(Width::Word, at(table, layout::HASH)), name, self.word((key.hash.get() as i32).into())];
        let slot = self.add(Op::FindEntry, &args, Rep::Word);
        self.learn(Alias::Hash, table, name.0, Place::Tagged(Tag::LightUserdata, slot));
        slot
    }

    /// What a table of `shape` has itself under `key`.
    pub(super) fn own_field(&mut self, table: Place, shape: ShapeId, key: Gc<LuaStr>, expected: Seen) -> Place {
        let field = self.context.objects.shapes.lookup(shape, key).field;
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
        let is_inherited = self.context.objects.shapes.get(shape).is_dictionary && op.opcode == Opcode::Method;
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
}
