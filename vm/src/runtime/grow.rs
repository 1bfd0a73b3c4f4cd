//! How a table gains a key: a new field, a longer array, or a rebuilt hash part.
//!
//! Which part a key lands in follows from the table's history alone, never from a capacity that an allocation site
//! learned. So `#` and the order of traversal are the same with and without the JIT. A change that is refused memory leaves
//! no trace either, so that it can be tried again after a collection.

use super::Context;
use crate::heap::{Gc, OutOfMemory};
use crate::object::{Entry, HashPart, LuaStr, MAX_FIELDS, ShapeId, Shapes, Slot, Table, Value};

/// The most items in an array part.
pub const MAX_ARRAY_LENGTH: usize = 1 << 30;
/// From this length on, an array that doubles is first checked for being mostly holes, as a queue leaves it.
const MIN_SPARSE_CHECK: usize = 256;
/// The size that a small hash part grows to if its keys come and go.
const CHURNING_KEYS: usize = 64;
const SLOT: usize = size_of::<Slot>();

impl Context {
    /// The shape that `shape` becomes with a field for `key`, if it can have one more.
    #[inline]
    pub fn shape_with_key(&mut self, shape: ShapeId, key: Gc<LuaStr>) -> Option<ShapeId> {
        self.shapes.usual_successor(shape, key).or_else(|| {
            let description = self.shapes.get(shape);
            if description.is_dictionary || usize::from(description.fields) == MAX_FIELDS {
                return None;
            }
            self.shade(key.into());
            Some(self.making_shapes(|shapes| shapes.with_key(shape, key)))
        })
    }

    /// Counts the shapes that `make` adds against the collector's budget.
    pub(crate) fn making_shapes<T>(&mut self, make: impl FnOnce(&mut Shapes) -> T) -> T {
        let before = self.shapes.count();
        let made = make(&mut self.shapes);
        self.charge((self.shapes.count() - before) * Shapes::BYTES_PER_SHAPE);
        made
    }

    /// Gives a table another shape. A major collection may have seen the old one, and must see this one.
    #[inline(always)]
    pub(crate) fn reshape(&mut self, table: Gc<Table>, shape: ShapeId) {
        table.shape.set(shape);
        self.remember(table.into());
    }

    /// Adds a short string that the table does not have.
    pub(crate) fn add_field(
        &mut self,
        table: Gc<Table>,
        key: Gc<LuaStr>,
        value: Value,
        is_named: bool,
    ) -> Result<(), OutOfMemory> {
        if !self.shapes.get(table.shape.get()).is_dictionary {
            if is_named && let Some(shape) = self.shape_with_key(table.shape.get(), key) {
                let index = usize::from(self.shapes.get(shape).fields) - 1;
                if index == usize::from(table.header.aux.get()) {
                    self.grow_fields(table);
                }
                self.reshape(table, shape);
                self.shapes.fields_of(&table)[index].set(value);
                return Ok(());
            }
            self.make_dictionary(table)?;
        }
        self.insert(table, key.into(), value)
    }

    /// Makes room for more fields in a table whose fields are all in use.
    pub fn grow_fields(&mut self, table: Gc<Table>) {
        let count = usize::from(table.header.aux.get());
        let capacity = (count * 2).clamp(4, MAX_FIELDS);
        let buffer = self.allocate(capacity * SLOT).as_ptr().cast::<Slot>();
        // SAFETY: the old fields are `count` slots, and the new buffer is larger.
        unsafe { buffer.copy_from_nonoverlapping(table.fields.get(), count) };
        table.fields.set(buffer);
        table.header.aux.set(capacity as u8);
        table.header.extra.set(table.header.extra.get() | Table::OWNS_FIELDS);
        self.adopt_buffer(table, buffer as usize);
    }

    /// Moves the fields to the front of the hash part.
    fn make_dictionary(&mut self, table: Gc<Table>) -> Result<(), OutOfMemory> {
        let shape = table.shape.get();
        let count = usize::from(self.shapes.get(shape).fields);
        if count > 0 {
            let hash = self.new_hash_part(count + 1 + table.hash.get().map_or(0, |old| old.entries().len()))?;
            for (&key, slot) in self.shapes.keys(shape).iter().zip(self.shapes.fields_of(&table)) {
                hash.push(key.into(), slot.get());
            }
            self.replace_hash_part(table, Some(hash));
        }
        self.reshape(table, self.shapes.class_of(shape).dictionary_shape);
        Ok(())
    }

    pub(crate) fn new_hash_part(&mut self, keys: usize) -> Result<Gc<HashPart>, OutOfMemory> {
        let capacity = keys.next_power_of_two().max(2);
        if capacity > HashPart::MAX_CAPACITY {
            return Err(OutOfMemory);
        }
        let cell = self.try_allocate(HashPart::size(capacity))?;
        // SAFETY: the cell is fresh and has that size.
        Ok(unsafe { HashPart::format(cell, capacity, self.strings.seed) })
    }

    /// Moves the live entries of the hash part to the end of `new`, which has room for them.
    fn replace_hash_part(&mut self, table: Gc<Table>, new: Option<Gc<HashPart>>) {
        let mut is_scattered = false;
        if let Some(old) = table.hash.replace(new) {
            if let Some(new) = new {
                for entry in old.entries().iter().filter(|entry| !entry.value().is_nil()) {
                    is_scattered |= entry.key().as_integer().is_some_and(|key| key > 0);
                    new.push(entry.key(), entry.value().get());
                }
            }
            self.heap.release(old.address());
        }
        table.capacity.set(table.array_capacity() as u32 | if is_scattered { Table::SCATTERED } else { 0 });
        if let Some(new) = new {
            self.adopt_buffer(table, new.address());
        }
        self.after_moving_values(table);
    }

    /// Adds a key that is absent, and that is not the one after the array part.
    #[inline]
    pub(crate) fn insert(&mut self, table: Gc<Table>, key: Value, value: Value) -> Result<(), OutOfMemory> {
        let Some(hash) = table.hash.get().filter(|hash| !hash.is_full()) else {
            return self.insert_after_rebuilding(table, key, value);
        };
        table.push_entry(hash, key, value);
        self.barrier(table.into(), key);
        self.barrier(table.into(), value);
        Ok(())
    }

    #[inline(never)]
    fn insert_after_rebuilding(&mut self, table: Gc<Table>, key: Value, value: Value) -> Result<(), OutOfMemory> {
        let (old, mut live) = (table.length.get() as usize, live_entries(table));
        let dense = if table.capacity.get() & Table::SCATTERED == 0 { old } else { dense_length(table, key, live) };
        let mut length = self.reserve_extension(table, dense)?;
        if key.as_integer() == Some(length as i64 + 1) {
            length = self.reserve_extension(table, length + 1)?;
        }
        let is_item = |key: Value| key.as_integer().filter(|key| (1..=length as i64).contains(key));
        if length > old {
            live -= live_keys(&table.hash.get()).filter(|&key| is_item(key).is_some()).count();
        }
        let joins_array = is_item(key);
        live += usize::from(joins_array.is_none());
        // Spare room keeps a table whose keys come and go from being rebuilt each time.
        let used = table.hash.get().map_or(0, |hash| hash.entries().len());
        let keys = match used >= live {
            true if length == old => (live * 2).max((used * 2).min(CHURNING_KEYS)),
            true => live * 2,
            false => live,
        };
        let hash = if live == 0 { None } else { Some(self.new_hash_part(keys.max(4))?) };
        self.take_into_array(table, length);
        self.replace_hash_part(table, hash);
        match joins_array {
            Some(key) => self.try_set_integer(table, key, value),
            None => self.insert(table, key, value),
        }
    }

    /// Appends a value that is not nil, where the array is full or the hash part may hold the keys that follow.
    #[inline(never)]
    pub(crate) fn append_slowly(&mut self, table: Gc<Table>, value: Value) -> Result<(), OutOfMemory> {
        let length = table.length.get() as usize;
        if length == table.array_capacity()
            && length >= MIN_SPARSE_CHECK
            && table.array()[..length / 2].iter().all(Slot::is_nil)
            && table.array().iter().filter(|slot| !slot.is_nil()).count() < length / 4
        {
            self.scatter_array(table)?;
            return self.try_set_integer(table, length as i64 + 1, value);
        }
        self.extend_array(table, length + 1)?;
        table.array()[length].set(value);
        self.barrier(table.into(), value);
        Ok(())
    }

    /// Moves the items to the hash part. The first is nil.
    fn scatter_array(&mut self, table: Gc<Table>) -> Result<(), OutOfMemory> {
        let items = || (1i64..).zip(table.array()).filter(|(_, slot)| !slot.is_nil());
        let hash = self.new_hash_part((items().count() + live_entries(table) + 1) * 2)?;
        items().for_each(|(key, slot)| hash.push(key.into(), slot.get()));
        self.replace_hash_part(table, Some(hash));
        if table.header.extra.get() & Table::OWNS_ARRAY != 0 {
            self.heap.release(table.array.get() as usize);
        }
        table.header.extra.set(table.header.extra.get() & !Table::OWNS_ARRAY);
        table.array.set(std::ptr::dangling());
        table.length.set(0);
        table.capacity.set(Table::SCATTERED);
        Ok(())
    }

    /// Makes the array part at least `length` long. New places hold nil, or what the hash part had for them.
    pub fn extend_array(&mut self, table: Gc<Table>, length: usize) -> Result<(), OutOfMemory> {
        let length = self.reserve_extension(table, length)?;
        self.take_into_array(table, length);
        Ok(())
    }

    /// Makes room for `length` items and those that follow them in the hash part, and gives how many that is.
    #[inline(always)]
    fn reserve_extension(&mut self, table: Gc<Table>, mut length: usize) -> Result<usize, OutOfMemory> {
        if length <= table.length.get() as usize {
            return Ok(table.length.get() as usize);
        }
        while scattered_part(table).is_some_and(|hash| !hash.get((length as i64 + 1).into()).is_nil()) {
            length += 1;
        }
        if length > table.array_capacity() {
            // The same whatever room the table started with, since a long array is checked for holes when it is full.
            self.reserve_array(table, length.checked_next_power_of_two().ok_or(OutOfMemory)?.max(4))?;
        }
        Ok(length)
    }

    /// Lengthens the array part to what [`Context::reserve_extension`] gave.
    #[inline(always)]
    fn take_into_array(&mut self, table: Gc<Table>, length: usize) {
        let (old, hash) = (table.length.get() as usize, scattered_part(table));
        if length <= old {
            return;
        }
        assert!(length <= table.array_capacity());
        let take = |key: usize| {
            let hash = hash?;
            let entry = hash.find((key as i64).into())?;
            let value = entry.value().get();
            // A traversal must never take this entry for the key's place.
            hash.kill(entry);
            Some(value)
        };
        for index in old..length {
            // SAFETY: the index is below the capacity.
            unsafe { table.array.get().add(index).cast_mut().write(Slot::new(take(index + 1).unwrap_or(Value::NIL))) };
        }
        table.length.set(length as u32);
        if hash.is_some() {
            take(length + 1);
            self.after_moving_values(table);
        }
    }

    /// Makes room for `capacity` items.
    pub fn reserve_array(&mut self, table: Gc<Table>, capacity: usize) -> Result<(), OutOfMemory> {
        let Some(more) = capacity.checked_sub(table.array_capacity()).filter(|&more| more > 0) else { return Ok(()) };
        let size = capacity.checked_mul(SLOT).filter(|_| capacity <= MAX_ARRAY_LENGTH).ok_or(OutOfMemory)?;
        if size > crate::heap::MAX_SMALL && !self.heap.has_room(more * SLOT) {
            return Err(OutOfMemory);
        }
        let source = table.array.get() as usize;
        let owned = (table.header.extra.get() & Table::OWNS_ARRAY != 0).then_some(source);
        let buffer = self.resize_buffer(owned, source, size_of_val(table.array()), size)?;
        table.array.set(buffer as *const Slot);
        table.capacity.set(capacity as u32 | table.capacity.get() & Table::SCATTERED);
        table.header.extra.set(table.header.extra.get() | Table::OWNS_ARRAY);
        self.adopt_buffer(table, buffer);
        Ok(())
    }
}

/// The hash part, if it may have keys that belong in a longer array part.
fn scattered_part(table: Gc<Table>) -> Option<Gc<HashPart>> {
    table.hash.get().filter(|_| table.capacity.get() & Table::SCATTERED != 0)
}

fn live_keys(hash: &Option<Gc<HashPart>>) -> impl Iterator<Item = Value> {
    let entries = hash.as_deref().map_or(&[][..], HashPart::entries);
    entries.iter().filter(|entry| !entry.value().is_nil()).map(Entry::key)
}

fn live_entries(table: Gc<Table>) -> usize {
    live_keys(&table.hash.get()).count()
}

/// The longest that the array part can be made, taking integer keys from the `live` ones of the hash part and `new_key`,
/// while more than a third of the new places are used.
fn dense_length(table: Gc<Table>, new_key: Value, live: usize) -> usize {
    let (length, hash) = (table.length.get() as usize, table.hash.get());
    // A key that is twice as far as all could reach lies in a bin that none of them can fill.
    let last = (length + (live + 1) * 6).min(MAX_ARRAY_LENGTH);
    // For each power of two: how many keys lie that far past the array, and the farthest of them.
    let mut bins = [(0usize, 0usize); 31];
    for key in live_keys(&hash).chain([new_key]).filter_map(Value::as_integer) {
        if key > length as i64 && key <= last as i64 {
            let distance = key as usize - length;
            let bin = &mut bins[distance.ilog2() as usize];
            *bin = (bin.0 + 1, bin.1.max(distance));
        }
    }
    let (mut count, mut best) = (0, 0);
    for (keys, farthest) in bins {
        count += keys;
        if keys > 0 && count * 3 > farthest {
            best = farthest;
        }
    }
    length + best
}
