//! Reading and writing tables, without metamethods. Nothing here collects, but a store may invalidate compiled code.

use std::cell::Cell;

use super::Objects;
use crate::compiled::Watch;
use crate::heap::{Gc, Header, OutOfMemory};
use crate::number::float_to_integer;
use crate::object::{Event, KeySet, Kind, Lookup, LuaStr, Marks, ShapeId, Slot, Table, Value};

/// How many `__index` tables a lookup follows by class before it asks the metatables.
pub const MAX_QUICK_CHAIN: usize = 8;

impl Objects {
    /// The slot of a short string, which may hold nil.
    #[inline(always)]
    pub(crate) fn find_field<'a>(&mut self, table: &'a Table, key: Gc<LuaStr>) -> Option<&'a Slot> {
        find_in(table, key, self.lookup(table, key))
    }

    #[inline(always)]
    fn lookup(&mut self, table: &Table, key: Gc<LuaStr>) -> Lookup {
        match table.shape() {
            ShapeId::DICTIONARY => Lookup::IN_DICTIONARY,
            shape => self.shapes.lookup(shape, key),
        }
    }

    /// `table[key]`, for a short string.
    #[inline(always)]
    pub fn get_short(&mut self, table: Gc<Table>, key: Gc<LuaStr>) -> Value {
        self.find_field(&table, key).map_or(Value::NIL, Slot::get)
    }

    /// The slot of `key`, which may hold nil. It is stale once the table gains a key. An item has no slot, so its value is
    /// copied to one that lasts until the next call.
    #[inline(always)]
    pub fn find<'a>(&'a mut self, table: &'a Table, key: Value) -> Option<&'a Slot> {
        let key = key.as_float().and_then(float_to_integer).map_or(key, Value::from);
        let Some(item) = key.as_integer().and_then(|key| table.get_item(key)) else {
            return self.find_outside_array(table, key);
        };
        self.found_item.set(item);
        Some(&self.found_item)
    }

    /// The field or the entry of a key, which is no float that equals an integer.
    #[inline(always)]
    pub(super) fn find_outside_array<'a>(&mut self, table: &'a Table, key: Value) -> Option<&'a Slot> {
        let slot: *const Slot = match key.kind() {
            Kind::String(key) if key.is_short() => return self.find_field(table, key),
            Kind::Nil => return None,
            _ => table.hash.get()?.find(key)?.value(),
        };
        // SAFETY: the hash part lives as long as the table has it.
        Some(unsafe { &*slot })
    }

    /// `table[key]` for a short string, through any `__index` tables. `None` if that may take a call.
    #[inline(always)]
    pub(crate) fn inherited(&mut self, table: Gc<Table>, key: Gc<LuaStr>) -> Option<Value> {
        Some(self.find_inherited(table, key)?.map_or(Value::NIL, Slot::get))
    }

    /// The slot that `Objects::inherited` reads, unless the value is nil.
    #[inline(always)]
    pub fn find_inherited(&mut self, mut table: Gc<Table>, key: Gc<LuaStr>) -> Option<Option<&Slot>> {
        let mut steps = MAX_QUICK_CHAIN;
        while steps > 0 {
            let lookup = self.shapes.lookup(table.shape(), key);
            match find_in(&table, key, lookup) {
                // SAFETY: no table is changed or freed while the objects are borrowed.
                Some(slot) if !slot.is_nil() => return Some(Some(unsafe { &*std::ptr::from_ref(slot) })),
                _ if lookup.is_final => return Some(None),
                _ => (table, steps) = (self.parent(table, lookup)?, steps - 1),
            }
        }
        None
    }

    /// The `__index` table of a table in which a key has been looked up, unless its class has been retired.
    #[inline(always)]
    pub(crate) fn parent(&mut self, table: Gc<Table>, lookup: Lookup) -> Option<Gc<Table>> {
        match lookup.asks_metatable {
            true => self.get_short(table.metatable.get()?, self.event_name(Event::Index)).as_table(),
            false => lookup.parent,
        }
    }

    /// Whether a reload is under way.
    #[inline(always)]
    pub(crate) fn is_reloading(&self) -> bool {
        self.checkpoint.is_some()
    }

    /// `table[name]`.
    pub fn get_named(&mut self, table: Gc<Table>, name: &str) -> Value {
        let key = self.string(name);
        self.get(table, key.into())
    }

    /// `table[key]`.
    #[inline]
    pub fn get(&mut self, table: Gc<Table>, key: Value) -> Value {
        match key.kind() {
            Kind::Integer(key) => table.get_integer(key),
            Kind::String(key) if key.is_short() => self.get_short(table, key),
            Kind::Nil => Value::NIL,
            _ => match key.as_float().and_then(float_to_integer) {
                Some(key) => table.get_integer(key),
                None => table.hash.get().map_or(Value::NIL, |hash| hash.get(key)),
            },
        }
    }

    /// `table[key] = value`, for a key that is neither nil nor NaN.
    #[inline]
    pub fn try_set(&mut self, table: Gc<Table>, key: Value, value: Value) -> Result<(), OutOfMemory> {
        match key.kind() {
            Kind::Integer(key) => self.try_set_integer(table, key, value),
            Kind::String(key) if key.is_short() => self.try_set_short(table, key, value, false),
            _ => match key.as_float().and_then(float_to_integer) {
                Some(key) => self.try_set_integer(table, key, value),
                None => self.set_in_hash(table, key, value),
            },
        }
    }

    #[inline(always)]
    pub fn try_set_integer(&mut self, table: Gc<Table>, key: i64, value: Value) -> Result<(), OutOfMemory> {
        if let Some(item) = table.item(key) {
            item.set(value);
        } else if key == 0 {
            return self.set_zero(table, value);
        } else if key != i64::from(table.length.get()) + 1 {
            return self.set_hashed_integer(table, key, value);
        } else if !value.is_nil() && !table.try_append(value) {
            return self.append_slowly(table, value);
        }
        self.barrier(table.into(), value);
        Ok(())
    }

    /// Stores under a short string. A new key gets a field only if the source spells it out or copies it: a table whose keys are
    /// computed is a map, and becomes a dictionary.
    #[inline]
    pub(crate) fn try_set_short(
        &mut self,
        table: Gc<Table>,
        key: Gc<LuaStr>,
        value: Value,
        is_named: bool,
    ) -> Result<(), OutOfMemory> {
        if table.header.has(Header::OBSERVED) && key.header.has(Header::OBSERVED) {
            self.before_observed_store(table, key, value);
        }
        let slot = match self.lookup(&table, key) {
            Lookup { field: Lookup::IN_HASH, .. } => return self.set_in_dictionary(table, key, value),
            lookup => find_in(&table, key, lookup),
        };
        match slot {
            Some(slot) => self.replace_field(table, slot, value),
            None if value.is_nil() => {}
            None => self.add_field(table, key, value, is_named)?,
        }
        Ok(())
    }

    #[inline(always)]
    fn set_in_dictionary(&mut self, table: Gc<Table>, key: Gc<LuaStr>, value: Value) -> Result<(), OutOfMemory> {
        let hash = table.hash.get();
        match hash.as_deref().and_then(|hash| hash.find_short(key)) {
            Some(entry) if entry.is_live() => self.replace_field(table, entry.value(), value),
            _ if value.is_nil() => {}
            Some(entry) => self.revive(table, entry, value)?,
            None => self.insert(table, key.into(), value)?,
        }
        Ok(())
    }

    #[inline(always)]
    fn replace_field(&mut self, table: Gc<Table>, slot: &Slot, value: Value) {
        // A store by a reload is no sign that the program changes the field.
        if !slot.is_nil() && !self.is_reloading() {
            slot.marks().update(|marks| marks | Marks::OVERWRITTEN);
        }
        slot.set(value);
        self.barrier(table.into(), value);
    }

    /// `table[key] = value`, if that needs no metamethod, no error and no invalidation. Says whether it was done.
    #[inline]
    pub fn try_assign(&mut self, table: Gc<Table>, key: Value, value: Value, is_named: bool) -> bool {
        let is_raw = table.metatable.get().is_none()
            || self.shapes.class_of(table.shape()).lacks(Event::NewIndex)
            || self.metamethod(table.into(), Event::NewIndex).is_nil()
            || !self.get(table, key).is_nil();
        is_raw && self.try_assign_raw(table, key, value, is_named)
    }

    /// [`Objects::try_assign`] for a named field, which is likely to be one that other tables of the shape have gained.
    #[inline(always)]
    pub fn try_assign_field(&mut self, table: Gc<Table>, key: Gc<LuaStr>, value: Value) -> bool {
        if let Some(next) = self.shapes.cached_lookup(table.shape(), key).and_then(Lookup::next_shape)
            && self.shapes.class_of(next).lacks(Event::NewIndex)
            && !table.header.has(Header::OBSERVED)
            && !value.is_nil()
        {
            self.push_field(table, next, value);
            return true;
        }
        self.try_assign(table, key.into(), value, true)
    }

    /// [`Objects::try_assign`] for a computed string, which is likely to be new to a dictionary.
    #[inline(always)]
    pub fn try_assign_string(&mut self, table: Gc<Table>, key: Gc<LuaStr>, value: Value) -> bool {
        if table.shape() == ShapeId::DICTIONARY && key.is_short() && !table.header.has(Header::OBSERVED) {
            return self.set_in_dictionary(table, key, value).is_ok();
        }
        self.try_assign(table, key.into(), value, false)
    }

    /// Whether a table keeps a function in a field of its own, as a module or a class does.
    pub fn has_own_method(&self, table: Gc<Table>) -> bool {
        self.shapes.fields_of(&table).iter().any(|field| field.get().is_function())
    }

    /// [`Objects::try_assign`], whatever metamethods there are.
    #[inline(always)]
    pub fn try_assign_raw(&mut self, table: Gc<Table>, key: Value, value: Value, is_named: bool) -> bool {
        match key.kind() {
            Kind::Nil => false,
            Kind::Float(float) if float.is_nan() => false,
            Kind::String(key) if key.is_short() => {
                let is_observed = table.header.has(Header::OBSERVED) && key.header.has(Header::OBSERVED);
                !(is_observed && self.code.is_watched(table, key))
                    && self.try_set_short(table, key, value, is_named).is_ok()
            }
            _ => self.try_set(table, key, value).is_ok(),
        }
    }

    /// Stores a constructor's field, which takes its place in the shape even if it is nil.
    pub fn init_field(&mut self, table: Gc<Table>, key: Gc<LuaStr>, value: Value) -> Result<(), OutOfMemory> {
        if self.find_field(&table, key).is_some() {
            self.try_set_short(table, key, value, true)
        } else {
            self.add_field(table, key, value, true)
        }
    }

    /// Ends the assumptions that storing `value` under `key` breaks.
    #[cold]
    pub(crate) fn before_observed_store(&mut self, table: Gc<Table>, key: Gc<LuaStr>, value: Value) {
        if self.get_short(table, key).is_identical(value) {
            return;
        }
        if let Some(event) = key.event().filter(|_| table.header.has(Header::METATABLE)) {
            self.note_event(event);
            self.before_metatable_change(table);
        }
        self.code.fire(Watch::Field(table, key));
        self.field_marks(&table, key).inspect(|marks| marks.update(|marks| marks.difference(Marks::WATCHED)));
    }

    /// Whether a table's value under a short string has ever been replaced.
    pub fn is_overwritten(&mut self, table: Gc<Table>, key: Gc<LuaStr>) -> bool {
        self.field_marks(&table, key).is_some_and(|marks| marks.get().contains(Marks::OVERWRITTEN))
    }

    /// The marks of a short string's field, or of its entry unless that has been removed.
    pub(super) fn field_marks<'a>(&mut self, table: &'a Table, key: Gc<LuaStr>) -> Option<&'a Cell<Marks>> {
        let is_dictionary = self.shapes.get(table.shape()).is_dictionary;
        self.find_field(table, key).filter(|slot| !(is_dictionary && slot.is_nil())).map(Slot::marks)
    }

    /// Stores under an integer that is neither in the array part nor the one after it, as a queue does.
    #[inline(never)]
    fn set_hashed_integer(&mut self, table: Gc<Table>, key: i64, value: Value) -> Result<(), OutOfMemory> {
        if self.try_set_hashed_integer(table, key, value).is_some() {
            return Ok(());
        }
        let is_new = table.hash.get().is_none_or(|hash| hash.find(key.into()).is_none());
        match key {
            _ if is_new && !KeySet::of(key.into()).is_empty() => self.insert_after_gap(table, key as usize, value),
            _ => self.set_in_hash(table, key.into(), value),
        }
    }

    /// The same, if no other key has to move. Says whether a value was replaced.
    #[inline(always)]
    pub(crate) fn try_set_hashed_integer(&mut self, table: Gc<Table>, key: i64, value: Value) -> Option<bool> {
        let Some(hash) = table.hash.get() else { return value.is_nil().then_some(false) };
        let mut is_replaced = false;
        match hash.find(key.into()) {
            Some(entry) if entry.can_revive() => {
                is_replaced = entry.is_live();
                entry.value().set(value);
            }
            _ if value.is_nil() => {}
            None if KeySet::of(key.into()).is_empty() && hash.takes_key() => table.push_entry(hash, key.into(), value),
            _ => return None,
        }
        self.barrier(table.into(), value);
        Some(is_replaced)
    }

    #[inline]
    fn set_in_hash(&mut self, table: Gc<Table>, key: Value, value: Value) -> Result<(), OutOfMemory> {
        let hash = table.hash.get();
        if value.is_nil() {
            hash.as_deref().and_then(|hash| hash.find(key)).inspect(|entry| entry.value().set(value));
            return Ok(());
        }
        match hash.as_deref().and_then(|hash| hash.find_or_revive(key)) {
            Some(entry) if entry.is_live() => {
                entry.value().set(value);
                self.barrier(table.into(), value);
                Ok(())
            }
            Some(entry) => self.revive(table, entry, value),
            None => self.insert(table, key, value),
        }
    }

    /// Stores `values` under the keys that follow `after`. Nils keep their places in the array part.
    pub(crate) fn set_list(&mut self, table: Gc<Table>, after: usize, values: &[Slot]) -> Result<(), OutOfMemory> {
        self.extend_array(table, after + values.len())?;
        for (item, value) in table.array().part(after..).iter().zip(values) {
            item.set(value.get());
        }
        if table.header.guard.get() != 0 {
            values.iter().for_each(|value| self.barrier(table.into(), value.get()));
        }
        Ok(())
    }
}

/// The slot of a short string, given where its shape has it.
#[inline(always)]
pub(crate) fn find_in(table: &Table, key: Gc<LuaStr>, lookup: Lookup) -> Option<&Slot> {
    let slot: *const Slot = match lookup.field {
        // SAFETY: the table's shape has this field.
        index @ 0.. => unsafe { table.field(index as usize) },
        Lookup::ABSENT => return None,
        _ => table.hash.get()?.find_short(key)?.value(),
    };
    // SAFETY: callers use the slot before the table changes or a collection runs.
    Some(unsafe { &*slot })
}
