//! How a table gains a key outside its array part: a new field, or an entry of the hash part, which may be rebuilt.
//!
//! Which part a key lands in follows from the table's history alone, never from a capacity that an allocation site
//! learned. So `#` and the order of traversal are the same with and without the JIT. A change that is refused memory leaves
//! no trace either, so that it can be tried again after a collection.

use super::{MAX_ARRAY_LENGTH, Objects};
use crate::heap::{Gc, OutOfMemory};
use crate::object::{
    Entry, HashPart, Lookup, LuaStr, MAX_FIELDS, Marks, ShapeId, Shapes, Slot, Table, Value, count_table_work,
};

/// The size that a small hash part grows to if its keys come and go.
const CHURNING_KEYS: usize = 64;
const MIN_KEYS: usize = 4;
const SLOT: usize = size_of::<Slot>();

impl Objects {
    /// The shape that `shape` becomes with a field for `key`, if it can have one more.
    #[inline]
    pub fn shape_with_key(&mut self, shape: ShapeId, key: Gc<LuaStr>) -> Option<ShapeId> {
        self.shapes.cached_lookup(shape, key).and_then(Lookup::next_shape).or_else(|| {
            let description = self.shapes.get(shape);
            if description.is_dictionary || usize::from(description.fields) == MAX_FIELDS {
                return None;
            }
            self.shade(key.into());
            Some(self.making_shapes(|shapes| shapes.with_key(shape, key)))
        })
    }

    /// Charges the memory that `make` adds to the shapes.
    pub(crate) fn making_shapes<T>(&mut self, make: impl FnOnce(&mut Shapes) -> T) -> T {
        let before = self.shapes.footprint();
        let made = make(&mut self.shapes);
        self.charge(self.shapes.footprint() - before);
        made
    }

    /// The keys of a shape's fields, in order.
    #[inline]
    pub(crate) fn field_keys(&mut self, shape: ShapeId) -> &[Gc<LuaStr>] {
        if self.shapes.listed_keys(shape).is_none() {
            self.making_shapes(|shapes| shapes.list_keys(shape));
        }
        self.shapes.listed_keys(shape).unwrap_or_default()
    }

    /// Gives a table another shape. A major collection may have seen the old one, and must see this one.
    #[inline(always)]
    pub(crate) fn reshape(&mut self, table: Gc<Table>, shape: ShapeId) {
        table.set_shape(shape);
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
        if !self.shapes.get(table.shape()).is_dictionary {
            if is_named && let Some(shape) = self.shape_with_key(table.shape(), key) {
                self.push_field(table, shape, value);
                return Ok(());
            }
            self.make_dictionary(table)?;
        }
        self.insert(table, key.into(), value)
    }

    /// Gives a table the last field of `shape`, which is its own with one more.
    #[inline(always)]
    pub(super) fn push_field(&mut self, table: Gc<Table>, shape: ShapeId, value: Value) {
        let index = usize::from(self.shapes.get(shape).fields) - 1;
        if index == usize::from(table.header.aux.get()) {
            self.grow_fields(table);
        }
        self.reshape(table, shape);
        self.shapes.fields_of(&table)[index].set_field(value, Marks::empty());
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
        table.layout.set(table.layout.get() | Table::OWNS_FIELDS);
        self.adopt_buffer(table, buffer as usize);
    }

    /// Moves the fields to the front of the hash part.
    fn make_dictionary(&mut self, table: Gc<Table>) -> Result<(), OutOfMemory> {
        let shape = table.shape();
        let count = usize::from(self.shapes.get(shape).fields);
        self.before_moving_keys(table);
        if count > 0 {
            let hash = self.new_hash_part(count + 1 + table.hash.get().map_or(0, |old| old.entries().len()))?;
            let fields = self.shapes.fields_of(&table);
            for (&key, slot) in self.field_keys(shape).iter().zip(fields) {
                hash.push(key.into(), slot.get());
                hash.copy_marks(slot);
            }
            self.replace_hash_part(table, Some(hash));
        }
        if table.owns_fields() {
            table.fields.set((table.address() + size_of::<Table>()) as *const Slot);
            table.header.aux.set(0);
            table.layout.set(shape.0);
        }
        self.reshape(table, self.shapes.class_of(shape).dictionary_shape);
        Ok(())
    }

    #[inline]
    pub(crate) fn new_hash_part(&mut self, keys: usize) -> Result<Gc<HashPart>, OutOfMemory> {
        let capacity = keys.next_power_of_two().max(2);
        if capacity > HashPart::MAX_CAPACITY {
            return Err(OutOfMemory);
        }
        let cell = self.try_allocate(HashPart::size(capacity))?;
        // SAFETY: the cell is fresh and has that size.
        Ok(unsafe { HashPart::format(cell, capacity, self.strings.seed) })
    }

    /// Gives an empty dictionary room for so many `keys`.
    pub(crate) fn make_hash_part(&mut self, table: Gc<Table>, keys: usize) -> Result<(), OutOfMemory> {
        self.new_hash_part(keys).map(|hash| self.replace_hash_part(table, Some(hash)))
    }

    /// Gives the hash part of a new table room for so many `keys`, if its first was a string. Says whether it has a hash part.
    pub fn reserve_keys(&mut self, table: Gc<Table>, keys: usize) -> bool {
        let Some(old) = table.hash.get() else { return false };
        let starts_with_name = old.entries().first().is_some_and(|entry| entry.key().as_string().is_some());
        // Without the memory, it grows as it is filled.
        if starts_with_name
            && keys > MIN_KEYS
            && let Ok(hash) = self.new_hash_part(keys.max(old.entries().len()))
        {
            self.replace_hash_part(table, Some(hash));
        }
        true
    }

    /// Moves the live entries of the hash part to the end of `new`, which has room for them.
    #[inline]
    fn replace_hash_part(&mut self, table: Gc<Table>, new: Option<Gc<HashPart>>) {
        table.clear_scattered();
        if let Some((old, new)) = table.hash.get().zip(new) {
            for entry in old.entries().iter().filter(|entry| entry.is_live()) {
                match entry.key().as_string().filter(|key| key.is_short()) {
                    Some(key) => new.push_short(key, entry.value().get()),
                    None => table.push_entry(new, entry.key(), entry.value().get()),
                }
                new.copy_marks(entry.value());
            }
        }
        self.install_hash_part(table, new);
    }

    /// Gives a table another hash part, and frees the old one.
    pub(super) fn install_hash_part(&mut self, table: Gc<Table>, new: Option<Gc<HashPart>>) {
        if let Some(old) = table.hash.replace(new) {
            count_table_work(old.entries().len());
            self.heap.release(old.address());
        }
        if let Some(new) = new {
            self.adopt_buffer(table, new.address());
        }
        self.after_moving_values(table);
    }

    /// Gives a value, which is not nil, to the key of an entry that has been removed.
    #[inline(always)]
    pub(super) fn revive(&mut self, table: Gc<Table>, entry: &Entry, value: Value) -> Result<(), OutOfMemory> {
        let key = entry.key();
        if !entry.can_revive() {
            return self.move_to_end(table, entry, value);
        }
        entry.value().set(value);
        // The collector has passed over the key while it was removed.
        self.barrier(table.into(), key);
        self.barrier(table.into(), value);
        Ok(())
    }

    #[inline(never)]
    fn move_to_end(&mut self, table: Gc<Table>, entry: &Entry, value: Value) -> Result<(), OutOfMemory> {
        let key = entry.key();
        self.before_moving_keys(table);
        table.hash.get().inspect(|hash| hash.unlink(entry));
        self.insert(table, key, value)
    }

    /// Adds a key that is absent, and that is not the one after the array part.
    #[inline(always)]
    pub(crate) fn insert(&mut self, table: Gc<Table>, key: Value, value: Value) -> Result<(), OutOfMemory> {
        let Some(hash) = table.hash.get().filter(|hash| hash.takes_key()) else {
            return self.insert_after_rebuilding(table, key, value);
        };
        self.push_new_key(table, hash, key, value);
        Ok(())
    }

    #[inline(always)]
    fn push_new_key(&mut self, table: Gc<Table>, hash: Gc<HashPart>, key: Value, value: Value) {
        table.push_entry(hash, key, value);
        self.barrier(table.into(), key);
        self.barrier(table.into(), value);
    }

    #[inline(never)]
    fn insert_after_rebuilding(&mut self, table: Gc<Table>, key: Value, value: Value) -> Result<(), OutOfMemory> {
        self.before_moving_keys(table);
        let (old, mut live) = (table.array().len(), live_keys(&table.hash.get()).count());
        let used = table.hash.get().map_or(0, |hash| hash.entries().len());
        if used == live && table.scattered_part().is_none() && key.as_integer().is_none() {
            let hash = self.new_hash_part((live + 1).max(MIN_KEYS))?;
            self.replace_hash_part(table, Some(hash));
            self.push_new_key(table, hash, key, value);
            return Ok(());
        }
        let dense = if table.scattered_part().is_some() { dense_length(table, key, live) } else { old };
        if self.shed_holes_before_growing(table, dense)? {
            return self.insert(table, key, value);
        }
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
        let keys = match used >= live {
            true if length == old => (live * 2).max((used * 2).min(CHURNING_KEYS)),
            true => live * 2,
            false => live,
        };
        let hash = if live == 0 { None } else { Some(self.new_hash_part(keys.max(MIN_KEYS))?) };
        self.take_into_array(table, length);
        self.replace_hash_part(table, hash);
        match joins_array {
            Some(key) => self.try_set_integer(table, key, value),
            None => self.insert(table, key, value),
        }
    }
}

fn live_keys(hash: &Option<Gc<HashPart>>) -> impl Iterator<Item = Value> {
    let entries = hash.as_deref().map_or(&[][..], HashPart::entries);
    entries.iter().filter(|entry| entry.is_live()).map(Entry::key)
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
