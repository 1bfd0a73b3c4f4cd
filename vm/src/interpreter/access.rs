//! The slow paths of table accesses. They fill inline caches and record feedback, and compiled code calls them too.

use crate::Context;
use crate::bytecode::Opcode;
use crate::heap::{Gc, Header};
use crate::number::float_to_integer;
use crate::object::{
    Event, FieldPath, HashPart, IndexPath, Kind, LuaStr, Op, OperatorPath, Pending, ShapeId, Slot, Table, Value,
};
use crate::objects::{Objects, find_in};
use crate::stack::Frame;

/// How many tables of one constructor are looked at to learn its sizes, and the most fields and items that it learns.
const SAMPLED_TABLES: u16 = 12;
const MAX_LEARNED_FIELDS: u8 = 32;
const MAX_LEARNED_ITEMS: usize = 12;
/// The room that the first has for fields that are added later, so that all instances of a class have one layout.
const SPARE_FIELDS: usize = 12;

/// Whether comparing with this value may take long, and so must first look for a halt: code with no loop and no call may
/// hold any number of comparisons.
#[inline(always)]
pub(super) fn is_long_string(value: Value) -> bool {
    value.as_string().is_some_and(|string| !string.is_short())
}

impl Context {
    /// `object.key` for a load of a named field.
    #[inline(never)]
    pub(crate) fn get_field(&mut self, op: &Op, object: Value) -> Result<Value, Pending> {
        self.get_field_inline(op, object)
    }

    #[cfg_attr(debug_build, inline)]
    #[cfg_attr(not(debug_build), inline(always))]
    pub(super) fn get_field_inline(&mut self, op: &Op, object: Value) -> Result<Value, Pending> {
        let key = op.key_unchecked();
        let holder = match object.kind() {
            Kind::Table(table) => {
                self.record_layout(op, &table);
                let lookup = self.objects.shapes.lookup(table.shape(), key);
                if let index @ 0.. = lookup.field
                    && op.opcode() == Opcode::GetField
                {
                    op.cache_field(table.layout.get(), index);
                }
                match find_in(&table, key, lookup) {
                    Some(slot) if !slot.is_nil() => return Ok(slot.get()),
                    Some(_) => op.field().take(FieldPath::NIL),
                    None if lookup.field == crate::object::Lookup::IN_HASH => op.field().take(FieldPath::NIL),
                    None => {}
                }
                if lookup.is_final {
                    return Ok(Value::NIL);
                }
                if lookup.parent.is_none()
                    && let Some(handler) = self.function_for(table, Event::Index)
                {
                    op.field().take(FieldPath::METAMETHOD);
                    return self.call_index(handler, object, key);
                }
                self.objects.parent(table, lookup)
            }
            Kind::String(_) => {
                op.field().take(FieldPath::STRING);
                self.objects.metamethod(object, Event::Index).as_table()
            }
            _ => {
                self.record_other_object(op, object);
                match self.objects.metamethod(object, Event::Index) {
                    handler if handler.is_function() => return self.call_index(handler, object, key),
                    handler => handler.as_table(),
                }
            }
        };
        if let Some(value) = holder.and_then(|holder| self.objects.inherited(holder, key)) {
            return Ok(value);
        }
        op.field().take(FieldPath::METAMETHOD);
        self.index(object, key.into())
    }

    /// `object.key = value` for a store to a named field. It may invalidate compiled code.
    #[inline(never)]
    pub(crate) fn set_field(&mut self, op: &Op, object: Value, value: Value) -> Result<(), Pending> {
        let key = op.key_unchecked();
        let Some(table) = object.as_table() else {
            self.record_other_object(op, object);
            return match self.objects.metamethod(object, Event::NewIndex) {
                handler if handler.is_function() => {
                    self.call_for_name(handler, key, &[object, key.into(), value]).map(drop)
                }
                _ => self.assign_key(object, key.into(), value, true),
            };
        };
        self.objects.refresh_shape(table);
        let (shape, layout) = (table.shape(), table.layout.get());
        self.record_layout(op, &table);
        let slot = self.objects.find_field(&table, key);
        let is_absent = slot.is_none_or(Slot::is_nil);
        if is_absent && (slot.is_some() || value.is_nil() || self.objects.shapes.get(shape).is_dictionary) {
            op.field().take(FieldPath::NIL);
        }
        if !is_absent {
            op.field().take(FieldPath::REPLACED);
        }
        if table.header.has(Header::OBSERVED) && key.header.has(Header::OBSERVED) {
            op.field().take(FieldPath::OBSERVED);
        }
        if op.opcode() == Opcode::InitField {
            self.retry_after_collecting(|context| context.objects.init_field(table, key, value))?;
        } else if is_absent && !self.objects.shapes.class_of(shape).lacks(Event::NewIndex) {
            op.field().take(FieldPath::METAMETHOD);
            return match self.function_for(table, Event::NewIndex) {
                Some(handler) => self.call(handler, &[object, key.into(), value]).map(drop),
                None => self.assign_key(object, key.into(), value, true),
            };
        } else {
            self.retry_after_collecting(|context| context.objects.try_set_short(table, key, value, true))?;
        }
        op.field().record_placement(&table);
        let next = table.shape();
        if op.opcode() != Opcode::SetGlobal
            && let index @ 0.. = self.objects.shapes.lookup(next, key).field
        {
            op.cache_field(layout, index);
            op.set_next_shape(if next == shape { ShapeId::EMPTY } else { next });
        }
        Ok(())
    }

    /// Never inlined, since a handler that had the arguments on its stack could not end with a jump.
    #[inline(never)]
    fn call_index(&mut self, handler: Value, object: Value, key: Gc<LuaStr>) -> Result<Value, Pending> {
        self.call_for_name(handler, key, &[object, key.into()])
    }

    /// Notes a table that an access to a named field has met. With the JIT off, the first is enough.
    #[inline(always)]
    fn record_layout(&self, op: &Op, table: &Table) {
        if self.jit.is_profiling || op.field().shapes().is_empty() {
            op.field().record_layout(table);
        }
    }

    /// Notes that an access to a named field has met what is no table.
    #[inline(always)]
    fn record_other_object(&mut self, op: &Op, object: Value) {
        op.field().take(FieldPath::NO_TABLE);
        if let Some(userdata) = object.as_userdata().filter(|_| self.jit.is_profiling) {
            op.field().shapes().record(self.objects.userdata_shape(userdata).0);
        }
    }

    /// The metamethod of a table in which a key was missing, if that is a function.
    #[inline(always)]
    fn function_for(&mut self, table: Gc<Table>, event: Event) -> Option<Value> {
        self.objects.refresh_shape(table);
        let handler = self.objects.get_short(table.metatable.get()?, self.objects.event_name(event));
        handler.is_function().then_some(handler)
    }

    /// `object[key]` for a load with a computed key.
    #[inline(never)]
    pub(crate) fn get_computed(&mut self, op: &Op, object: Value, key: Value) -> Result<Value, Pending> {
        if let Some((_, hash, key)) = hashed_integer(object, key) {
            op.index().take(IndexPath::HASH);
            return Ok(hash.get(key.into()));
        }
        if is_long_string(key) {
            self.check_halt()?;
        }
        let Some(table) = object.as_table() else {
            op.index().take(IndexPath::NO_TABLE);
            op.record_receiver(&[object]);
            return self.index(object, key);
        };
        op.index().take(path_of(table, key));
        self.record_name(op, table, key);
        let value = self.objects.get(table, key);
        if !value.is_nil() || table.metatable.get().is_none() {
            return Ok(value);
        }
        op.index().take(IndexPath::METATABLE);
        if self.objects.shapes.class_of(table.shape()).lacks(Event::Index) {
            return Ok(value);
        }
        op.index().take(IndexPath::METAMETHOD);
        op.record_receiver(&[object]);
        self.index(object, key)
    }

    /// `object[key] = value` for a store with a computed key, which gets a field if it `is_named`. It may invalidate compiled code.
    #[inline(never)]
    pub(crate) fn set_computed(
        &mut self,
        op: &Op,
        object: Value,
        key: Value,
        value: Value,
        is_named: bool,
    ) -> Result<(), Pending> {
        if let Some((table, _, key)) = hashed_integer(object, key)
            && let Some(is_replaced) = self.objects.try_set_hashed_integer(table, key, value)
        {
            op.index().take(IndexPath::HASH | if is_replaced { IndexPath::REPLACED } else { IndexPath::INSERTED });
            return Ok(());
        }
        if is_long_string(key) {
            self.check_halt()?;
        }
        let name = key.as_string().filter(|name| is_named && name.is_short());
        let Some(table) = object.as_table() else {
            op.index().take(IndexPath::NO_TABLE);
            op.record_receiver(&[object]);
            return self.assign_key(object, key, value, name.is_some());
        };
        let is_append = key.as_integer() == Some(i64::from(table.length.get()) + 1);
        let is_zero = key.raw_equals(0.into());
        op.index().take(match path_of(table, key) {
            _ if is_append => IndexPath::PAST_END,
            IndexPath::ARRAY if is_zero && !table.has(Table::HAS_ZERO) => IndexPath::PAST_END | IndexPath::ZERO,
            IndexPath::ARRAY if is_zero => IndexPath::ARRAY | IndexPath::ZERO,
            IndexPath::PAST_END => IndexPath::HASH,
            path => path,
        });
        self.record_name(op, table, key);
        if self.jit.is_profiling && !(is_append || is_zero) {
            let found = self.objects.find(&table, key).map(Slot::is_nil);
            op.index().take(match found {
                Some(false) => IndexPath::REPLACED,
                Some(true) if !value.is_nil() && key.as_number().is_none() => IndexPath::INSERTED | IndexPath::REVIVED,
                _ => IndexPath::INSERTED,
            });
        }
        if table.metatable.get().is_some() && self.objects.get(table, key).is_nil() {
            op.index().take(IndexPath::METATABLE);
            if !self.objects.shapes.class_of(table.shape()).lacks(Event::NewIndex) {
                op.index().take(IndexPath::METAMETHOD);
                op.record_receiver(&[object]);
                return self.assign_key(object, key, value, name.is_some());
            }
        }
        if is_append && !value.is_nil() && table.try_append(value) {
            self.objects.barrier(object, value);
            return Ok(());
        }
        if key.is_nil() || key.as_float().is_some_and(f64::is_nan) {
            op.index().take(IndexPath::METAMETHOD);
            self.check_key(key)?;
        }
        self.retry_after_collecting(|context| match name {
            Some(name) => context.objects.try_set_short(table, name, value, true),
            None => context.objects.try_set(table, key, value),
        })
    }

    /// Notes where a computed key is looked for, if it is a short string.
    #[inline(always)]
    fn record_name(&self, op: &Op, table: Gc<Table>, key: Value) {
        if self.jit.is_profiling && key.as_string().is_some_and(|key| key.is_short()) {
            if self.objects.shapes.get(table.shape()).is_dictionary {
                op.index().take(IndexPath::DICTIONARY);
            } else if table.shape() != ShapeId::EMPTY {
                op.index().take(IndexPath::SHAPED);
                op.record_receiver(&[table.into()]);
            }
        }
    }

    /// `#value` for the instruction `op`, where that is no string.
    #[inline(never)]
    pub(super) fn length_at(&mut self, op: &Op, value: Value) -> Result<Value, Pending> {
        op.record_receiver(&[value]);
        let has_handler = !self.objects.metamethod(value, Event::Len).is_nil();
        op.operator().take(if has_handler { OperatorPath::METAMETHOD } else { OperatorPath::METATABLE });
        self.length(value)
    }

    /// `left == right` for the instruction `op`, where they are two different tables or userdata.
    #[inline]
    pub(super) fn equals_at(&mut self, op: &Op, left: Value, right: Value) -> Result<bool, Pending> {
        let mut may_have = |value: Value| match value.as_table() {
            Some(table) if self.objects.shapes.class_of(table.shape()).lacks(Event::Eq) => false,
            _ => !self.objects.metamethod(value, Event::Eq).is_nil(),
        };
        if !may_have(left) && !may_have(right) {
            return Ok(false);
        }
        op.operator().record_metamethod(left, right);
        self.equals(left, right)
    }

    /// Stores the list items of a constructor. It does not collect.
    #[inline]
    pub(crate) fn init_list(&mut self, object: Value, after: usize, items: &[Slot]) -> Result<(), Pending> {
        match object.as_table() {
            Some(table) => self.objects.set_list(table, after, items).map_err(|_| self.out_of_memory()),
            None => Err(self.runtime_error("a table under construction was replaced")),
        }
    }
}

impl Objects {
    /// A table for the constructor `op`, with room for what its first tables came to hold.
    #[inline(always)]
    pub(super) fn new_table_at(&mut self, op: &Op, frame: Frame) -> Gc<Table> {
        if op.c.get() < SAMPLED_TABLES {
            return self.new_table_while_learning(op, frame);
        }
        let [fields, items] = op.aux.get().to_le_bytes();
        self.new_table(fields.into(), items.into())
    }

    #[inline(never)]
    fn new_table_while_learning(&mut self, op: &Op, frame: Frame) -> Gc<Table> {
        let (fields, items) = self.learned_sizes(op);
        op.aux.set(u16::from_le_bytes([fields as u8, items as u8]));
        // A chunk runs once, and may be a file of data.
        let may_be_instance = op.c.get() == 0 && items == 0 && frame.proto().prototype.first_line > 0;
        let table = self.new_table(if may_be_instance { fields + SPARE_FIELDS } else { fields }, items);
        op.c.set(op.c.get() + 1);
        op.k.set(if op.c.get() < SAMPLED_TABLES { table.address() as u64 } else { 0 });
        op.x.set(self.heap.collections);
        table
    }

    /// How many fields and items the tables of the constructor `op` should have room for.
    pub fn learned_sizes(&self, op: &Op) -> (usize, usize) {
        assert_eq!(op.opcode(), Opcode::NewTable);
        let [mut fields, mut items] = op.aux.get().to_le_bytes();
        if op.k.get() != 0 && op.x.get() == self.heap.collections {
            // SAFETY: the instruction made this table, and nothing has been freed since.
            let last = unsafe { Gc::<Table>::from_address(op.k.get() as usize) };
            fields = fields.max(self.shapes.get(last.shape()).fields.min(MAX_LEARNED_FIELDS));
            items = items.max(if last.array().len() <= MAX_LEARNED_ITEMS { last.array().len() as u8 } else { 0 });
        }
        (fields.into(), items.into())
    }
}

/// The parts of an access under an integer that belongs in the hash part of a table with no metatable.
#[inline(always)]
fn hashed_integer(object: Value, key: Value) -> Option<(Gc<Table>, Gc<HashPart>, i64)> {
    let (table, key) = (object.as_table()?, key.as_integer()?);
    let is_hashed = key as u64 > u64::from(table.length.get()) + 1 && table.metatable.get().is_none();
    Some((table, table.hash.get().filter(|_| is_hashed)?, key))
}

/// Which part of a table an access under `key` goes to.
#[inline(always)]
fn path_of(table: Gc<Table>, key: Value) -> IndexPath {
    match key.as_integer().or_else(|| float_to_integer(key.as_float()?)) {
        Some(key) if table.get_item(key).is_some() => IndexPath::ARRAY,
        Some(_) if table.hash.get().is_none() => IndexPath::PAST_END,
        _ => IndexPath::HASH,
    }
}

/// Whether the source of an [`IndexPath::COPY`] has only fields and items.
#[inline(always)]
pub(super) fn is_record(source: Value) -> bool {
    source.as_table().is_some_and(|table| table.hash.get().is_none())
}
