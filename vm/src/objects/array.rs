//! How the array part of a table grows, and how it sheds its holes.
//!
//! It keeps the rules at the top of `grow`.

use std::ptr::NonNull;

use super::Objects;
use crate::heap::{Gc, MAX_SMALL, OutOfMemory};
use crate::object::{Entry, HashPart, KeySet, Origin, Table, Value, count_table_work};

/// The most items in an array part.
pub const MAX_ARRAY_LENGTH: usize = 1 << if cfg!(target_pointer_width = "64") { 30 } else { 27 };
/// From this size on a buffer grows in place if it can. The items move within it, so for a smaller one that is a second copy.
const MIN_REALLOCATED: usize = 64 << 10;
/// How many entries are worth looking at for each that has moved to the array part.
const ENTRIES_PER_MOVE: usize = 16;

impl Objects {
    /// Appends a value that is not nil, where the array is full or the hash part may hold the keys that follow.
    #[inline(never)]
    pub(crate) fn append_slowly(&mut self, table: Gc<Table>, value: Value) -> Result<(), OutOfMemory> {
        let length = table.array().len();
        if self.shed_holes_before_growing(table, length + 1)? {
            return self.try_set_integer(table, length as i64 + 1, value);
        }
        let may_join = |hash: Gc<HashPart>| length < KeySet::LAST || hash.find((length as i64 + 2).into()).is_some();
        if table.scattered_part().is_some_and(may_join) {
            return self.extend_with(table, length + 1, length + 1, value);
        }
        if length == table.array_capacity() {
            self.reserve_array(table, capacity_for(length + 1))?;
        }
        // SAFETY: the length is below the capacity.
        unsafe { table.push_item(value) };
        self.barrier(table.into(), value);
        Ok(())
    }

    /// Stores under the key 0.
    pub(crate) fn set_zero(&mut self, table: Gc<Table>, value: Value) -> Result<(), OutOfMemory> {
        if !table.has(Table::HAS_ZERO) {
            if value.is_nil() {
                return Ok(());
            }
            self.reserve_array(table, table.array_capacity().max(capacity_for(1)))?;
            table.set_flags(Table::HAS_ZERO);
        }
        table.array_from_zero().at(0).set(value);
        self.barrier(table.into(), value);
        Ok(())
    }

    /// Adds a small integer that is absent, and that leaves a gap after the array part.
    pub(super) fn insert_after_gap(&mut self, table: Gc<Table>, key: usize, value: Value) -> Result<(), OutOfMemory> {
        let items = KeySet::up_to(table.array().len()).filter(|key| !table.get_integer(key).is_nil());
        let hashed = table.scattered_part().map_or_else(KeySet::default, |hash| hash.small_keys());
        let end = (items | hashed | KeySet::of((key as i64).into())).list_end();
        if end >= key {
            return self.extend_with(table, end, key, value);
        }
        self.insert(table, (key as i64).into(), value)?;
        self.extend_array(table, end)
    }

    #[inline(always)]
    fn extend_with(&mut self, table: Gc<Table>, length: usize, key: usize, value: Value) -> Result<(), OutOfMemory> {
        self.extend_array(table, length)?;
        table.array().at(key - 1).set(value);
        self.barrier(table.into(), value);
        Ok(())
    }

    /// Makes the array part at least `length` long. New places hold nil, or what the hash part had for them.
    pub(crate) fn extend_array(&mut self, table: Gc<Table>, length: usize) -> Result<(), OutOfMemory> {
        let length = self.reserve_extension(table, length)?;
        self.take_into_array(table, length);
        Ok(())
    }

    /// Makes room for `length` items and those that follow them in the hash part, and gives how many that is.
    #[inline(always)]
    pub(super) fn reserve_extension(&mut self, table: Gc<Table>, length: usize) -> Result<usize, OutOfMemory> {
        if length <= table.array().len() {
            return Ok(table.array().len());
        }
        let length = table.scattered_part().map_or(length, |hash| with_following(&hash, length));
        if length > table.array_capacity() {
            self.reserve_array(table, capacity_for(length))?;
        }
        Ok(length)
    }

    /// Lengthens the array part to what [`Objects::reserve_extension`] gave.
    #[inline(always)]
    pub(super) fn take_into_array(&mut self, table: Gc<Table>, length: usize) {
        let (old, hash) = (table.array().len(), table.scattered_part());
        if length <= old {
            return;
        }
        assert!(length <= table.array_capacity());
        if hash.is_some() {
            self.before_moving_keys(table);
        }
        count_table_work(length - old);
        let mut taken = 0;
        let mut take = |key: usize| {
            let hash = hash?;
            let entry = hash.find((key as i64).into())?;
            taken += 1;
            let value = entry.value().get();
            // A traversal must never take this entry for the key's place.
            hash.unlink(entry);
            Some(value)
        };
        for key in old + 1..=length {
            // SAFETY: the key is at most the capacity.
            unsafe { table.array.get().write(key, take(key).unwrap_or(Value::NIL)) };
        }
        table.length.set(length as u32);
        if let Some(hash) = hash {
            take(length + 1);
            // Appends are simple again once the last such key has gone.
            if hash.entries().len() <= taken * ENTRIES_PER_MOVE && !hash.entries().iter().any(Entry::is_scattered) {
                table.clear_scattered();
            }
            self.after_moving_values(table);
        }
    }

    /// Makes room for `capacity` items.
    #[inline]
    pub fn reserve_array(&mut self, table: Gc<Table>, capacity: usize) -> Result<(), OutOfMemory> {
        if capacity <= table.array_capacity() {
            return Ok(());
        }
        if capacity > MAX_ARRAY_LENGTH {
            return Err(OutOfMemory);
        }
        let size = Origin::size(capacity);
        if let Some(more @ 1..) = size.checked_sub(self.array_bytes(table)) {
            if size > MAX_SMALL && !self.heap.has_room(more) {
                return Err(OutOfMemory);
            }
            self.resize_array(table, capacity)?;
        }
        table.set_array_capacity(capacity);
        Ok(())
    }

    /// The memory that the array part has, which is more than its capacity needs once it has been truncated.
    #[inline]
    pub(crate) fn array_bytes(&self, table: Gc<Table>) -> usize {
        let owned = table.array_buffer().and_then(|buffer| self.heap.large_size(buffer));
        owned.unwrap_or(Origin::size(table.array_capacity()))
    }

    /// Gives back the memory that the array part has beyond its capacity.
    pub(crate) fn shrink_array(&mut self, table: Gc<Table>) {
        // If the system refuses, the table keeps what it has.
        _ = self.resize_array(table, table.array_capacity());
    }

    #[inline]
    fn resize_array(&mut self, table: Gc<Table>, capacity: usize) -> Result<(), OutOfMemory> {
        let (size, mut origin, mut old) = (Origin::size(capacity), table.array.get(), table.array_buffer());
        let is_worth_keeping = |&mut old: &mut usize| {
            self.heap.large_size(old).is_some_and(|old_size| (MIN_REALLOCATED..size).contains(&old_size))
        };
        let buffer = match old.take_if(is_worth_keeping).and_then(|kept| NonNull::new(kept as *mut u8)) {
            Some(kept) => {
                let buffer = self.heap.resize_large(kept, size)?;
                origin = origin.relocated(kept.as_ptr() as usize, buffer.as_ptr());
                self.check_budget();
                buffer
            }
            None => self.allocate_any(size)?,
        };
        // SAFETY: the keys up to the length are initialised, and the buffer has the size for the capacity.
        table.array.set(unsafe { origin.move_to(table.array().len(), buffer.as_ptr(), capacity) });
        old.into_iter().for_each(|old| self.heap.release(old));
        table.set_flags(Table::OWNS_ARRAY);
        self.adopt_buffer(table, buffer.as_ptr() as usize);
        Ok(())
    }

    /// Cuts the array part at its first hole if `length` items would outgrow it while it is mostly holes, as a queue or
    /// rising identifiers leave it. Says whether it did.
    #[inline]
    pub(crate) fn shed_holes_before_growing(&mut self, table: Gc<Table>, length: usize) -> Result<bool, OutOfMemory> {
        let (array, capacity) = (table.array(), table.array_capacity());
        let is_sparse =
            length > capacity && array.len() >= Table::SMALL_ARRAY && array.count_values() <= array.len() / 4;
        if is_sparse {
            self.scatter_array(table, array.iter().take_while(|item| !item.is_nil()).count())?;
        }
        Ok(is_sparse)
    }

    /// Moves the items after the first `kept` to the hash part. The first of their places is a hole. Traversals that are
    /// under way notice nothing.
    pub(super) fn scatter_array(&mut self, table: Gc<Table>, kept: usize) -> Result<(), OutOfMemory> {
        let items = || (1i64..).zip(table.array().values()).skip(kept).filter(|(_, value)| !value.is_nil());
        self.before_moving_keys(table);
        count_table_work(table.array().len());
        if let count @ 1.. = items().count() {
            let old = table.hash.get();
            let (old_items, others) =
                old.as_deref().map_or_else(Default::default, |old| old.entries().split_at(old.items.get() as usize));
            let old_items = old_items.iter().filter(|entry| entry.is_live());
            let hash = self.new_hash_part((count + old_items.clone().count()) * 3 / 2 + others.len() + 1)?;
            items().for_each(|(key, value)| table.push_entry(hash, key.into(), value));
            old_items.for_each(|entry| hash.push(entry.key(), entry.value().get()));
            hash.items.set(hash.used.get());
            hash.push_copies(others);
            self.install_hash_part(table, Some(hash));
        }
        table.truncate(kept);
        Ok(())
    }
}

/// The capacity that an array part grows to. It is the same whatever room the table started with, since a long one is checked for
/// holes when it is full. Two sizes are skipped, where growing costs more than the items do.
fn capacity_for(length: usize) -> usize {
    match length.checked_next_power_of_two().unwrap_or(usize::MAX) {
        ..=4 => 4,
        skipped @ (32 | 128) => skipped * 2,
        capacity => capacity,
    }
}

/// How far the list reaches if the array part has `length` places and takes the keys that follow from `hash`. Holes count
/// as used, since a store into one takes the fast path and would not move those keys.
#[inline(never)]
fn with_following(hash: &HashPart, mut length: usize) -> usize {
    if length < KeySet::LAST
        && let hashed = hash.small_keys()
        && !hashed.is_empty()
    {
        while let end = (KeySet::up_to(length) | hashed).list_end()
            && end > length
        {
            length = end;
        }
    }
    while !hash.get((length as i64 + 1).into()).is_nil() {
        length += 1;
    }
    length
}
