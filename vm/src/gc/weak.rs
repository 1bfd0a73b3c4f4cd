//! Weak tables and ephemerons.
//!
//! An ephemeron's value waits in a map under its key, and is shaded when the key is scanned. So a chain of any length is
//! traced in one pass.

use super::Collector;
use crate::heap::{Gc, Header};
use crate::object::{Event, HashPart, Item, Slot, Table, Tag, Value};

/// The allocation that pays for scanning an entry of a weak table. An empty place must earn far less than an object takes,
/// or a cache would grow with the nursery, and the nursery with it.
const BYTES_PER_LIVE: usize = 30;
const BYTES_PER_PLACE: usize = 2;

/// What a weak table holds weakly.
#[derive(Clone, Copy)]
pub(super) struct WeakMode {
    keys: bool,
    values: bool,
}

impl Collector<'_> {
    #[inline(always)]
    pub(super) fn weak_mode(&mut self, table: Gc<Table>, metatable: Gc<Table>) -> Option<WeakMode> {
        if self.objects.shapes.class_of(table.shape()).lacks(Event::Mode) {
            return None;
        }
        let mode = self.objects.get_short(metatable, self.objects.event_name(Event::Mode)).as_string()?;
        let mode = WeakMode { keys: mode.bytes().contains(&b'k'), values: mode.bytes().contains(&b'v') };
        (mode.keys || mode.values).then_some(mode)
    }

    /// Strings are values, not objects, so they are never cleared.
    fn shade_unless_weak(&mut self, value: Value, is_weak: bool) {
        if !is_weak || value.tag() == Tag::String {
            self.objects.shade(value);
        }
    }

    #[inline(never)]
    pub(super) fn scan_weak(&mut self, table: Gc<Table>, mode: WeakMode, fields: &[Slot]) {
        self.state.weak.push((table, mode));
        for value in fields.iter().map(Slot::get).chain(table.array_from_zero().values()) {
            self.shade_unless_weak(value, mode.values);
        }
        let Some(hash) = table.hash.get() else { return };
        for entry in hash.entries() {
            let (key, value) = (entry.key(), entry.value().get());
            if value.is_nil() {
                self.scan_removed(key);
                continue;
            }
            if mode.keys && mode.values && key.as_string().is_some_and(|key| !key.is_short()) {
                // The key is kept later, if its value is.
                self.shade_unless_weak(value, true);
                continue;
            }
            self.shade_unless_weak(key, mode.keys);
            match key.header().filter(|_| !self.objects.is_marked(key)) {
                None => self.shade_unless_weak(value, mode.values),
                Some(header) if (!mode.values || value.tag() == Tag::String) && !self.objects.is_marked(value) => {
                    header.set(Header::AWAITED);
                    self.state.awaiting.add(header.address(), value);
                }
                Some(_) => {}
            }
        }
    }

    #[cold]
    pub(super) fn release_awaiting(&mut self, key: Value) {
        let Some(header) = key.header() else { return };
        header.clear(Header::AWAITED);
        let awaiting = std::mem::take(&mut self.state.awaiting);
        awaiting.values_of(header.address()).for_each(|value| self.objects.shade(value));
        self.state.awaiting = awaiting;
    }

    fn clear_if_dead(&mut self, place: Item) {
        if !self.objects.is_marked(place.get()) {
            place.set(Value::NIL);
            self.state.cleared_weak_entry = true;
        }
    }

    /// Ends what classes and compiled code assume of the fields that a table is about to lose.
    #[cold]
    fn fire_dying_fields(&mut self, table: Gc<Table>) {
        let (keys, hash): (Vec<_>, _) = (self.objects.shapes.keys_backwards(table.shape()).collect(), table.hash.get());
        let hashed = hash.iter().flat_map(|hash| hash.entries()).filter(|entry| !entry.value().is_nil());
        for key in keys.into_iter().chain(hashed.filter_map(|entry| entry.key().as_string())) {
            let value = if key.header.has(Header::OBSERVED) { self.objects.get_short(table, key) } else { Value::NIL };
            if !self.objects.is_marked(value) {
                self.objects.before_observed_store(table, key, Value::NIL);
            }
        }
    }

    /// Clears the dead values of the weak tables that have been scanned, from the `first` on.
    pub(super) fn clear_weak_values(&mut self, first: usize) {
        for index in first..self.state.weak.len() {
            let (table, mode) = self.state.weak[index];
            if !mode.values {
                continue;
            }
            if table.header.has(Header::OBSERVED) {
                self.fire_dying_fields(table);
            }
            let fields = self.objects.shapes.fields_of(&table).iter().map(Item::from);
            fields.chain(table.array_from_zero().iter()).for_each(|place| self.clear_if_dead(place));
            if let Some(hash) = table.hash.get() {
                hash.entries().iter().for_each(|entry| self.clear_if_dead(entry.value().into()));
            }
        }
    }

    /// Removes the entries whose keys are dead. It is the last that a collection does with weak tables.
    pub(super) fn clear_weak_keys(&mut self) {
        self.state.pace.weak_bytes = 0;
        while let Some((table, _)) = self.state.weak.pop() {
            let hash = table.hash.get();
            let entries = hash.as_deref().map_or(&[][..], HashPart::entries);
            let mut live = table.array().iter().filter(|item| !item.is_nil()).count();
            for entry in entries {
                if entry.key().tag() == Tag::String && entry.is_live() {
                    self.objects.shade(entry.key());
                } else if !self.objects.is_marked(entry.key()) {
                    self.state.cleared_weak_entry |= entry.is_live();
                    hash.inspect(|hash| hash.kill(entry));
                }
                live += usize::from(entry.is_live());
            }
            self.state.pace.weak_bytes +=
                live * BYTES_PER_LIVE + (table.array().len() + entries.len()) * BYTES_PER_PLACE;
        }
        self.drain(usize::MAX);
        self.state.awaiting = Default::default();
    }
}
