//! Where a table kept its keys, so that a failed reload can put them back under a traversal that stands among them.

use super::{Context, Cursor};
use crate::heap::{Gc, OutOfMemory};
use crate::object::{Entry, LuaStr, Marks, Table, Value};

/// The keys of a table in their places, removed ones too.
pub(super) struct Layout {
    /// `None` for a dictionary.
    fields: Option<Vec<Gc<LuaStr>>>,
    length: usize,
    /// Nil for a dead key.
    entries: Vec<Value>,
    /// How many of the entries were items.
    items: usize,
}

impl Layout {
    pub(super) fn keys(&self) -> impl Iterator<Item = Value> {
        self.fields.iter().flatten().map(|&key| key.into()).chain(self.entries.iter().copied())
    }
}

impl Context {
    pub(super) fn pairs_of(&mut self, table: Gc<Table>) -> Vec<(Value, Value)> {
        let mut cursor = Cursor::START;
        std::iter::from_fn(|| self.advance(table, &mut cursor)).collect()
    }

    pub(super) fn layout_of(&mut self, table: Gc<Table>) -> Layout {
        let (shape, hash) = (table.shape.get(), table.hash.get());
        let (items, others) =
            hash.as_deref().map_or_else(Default::default, |hash| hash.entries().split_at(hash.items.get() as usize));
        // A traversal finds its place among the items by their keys alone.
        let mut entries: Vec<Value> = items.iter().map(Entry::key).filter(|key| !key.is_nil()).collect();
        let items = entries.len();
        entries.extend(others.iter().map(Entry::key));
        let fields = (!self.shapes.get(shape).is_dictionary).then(|| self.field_keys(shape).to_vec());
        Layout { fields, length: table.array().len(), entries, items }
    }

    /// Moves the keys of a table to their places in `layout`. Those that had none follow. No compiled code is valid.
    pub(super) fn restore_layout(&mut self, table: Gc<Table>, layout: &Layout) -> Result<(), OutOfMemory> {
        let pairs = self.pairs_of(table);
        let hash = self.new_hash_part(layout.entries.len() + pairs.len())?;
        self.reserve_array(table, layout.length.next_power_of_two())?;
        self.install_hash_part(table, Some(hash));
        table.capacity.set(table.array_capacity() as u32);
        table.length.set(0);
        table.set_flags(Table::TRIMMED);
        self.take_into_array(table, layout.length);
        for &key in &layout.entries {
            if key.is_nil() { hash.push_dead() } else { table.push_entry(hash, key, Value::NIL) }
        }
        hash.items.set(layout.items as u32);
        if let Some(fields) = &layout.fields {
            let empty = self.shapes.class_of(table.shape.get()).empty_shape;
            let shape = fields.iter().try_fold(empty, |shape, &key| self.shape_with_key(shape, key));
            table.shape.set(shape.expect("a table has had these fields"));
            self.shapes.fields_of(&table).iter().for_each(|slot| slot.set_field(Value::NIL, Marks::empty()));
        }
        self.remember(table.into());
        let mut newcomers = Vec::new();
        for (key, value) in pairs {
            match self.find(&table, key) {
                Some(slot) => slot.set(value),
                None => newcomers.push((key, value)),
            }
        }
        newcomers.into_iter().try_for_each(|(key, value)| self.try_set(table, key, value))
    }
}
