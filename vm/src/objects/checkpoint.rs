//! The checkpoint of a reload: which objects are older than it, and where each of its tables kept its keys.
//!
//! The reload's journal puts back what tables held. The keys must also return to their places, since a traversal may stand
//! among them. So while there is a checkpoint, a table's layout is saved before its keys first move. The length
//! of its array part is saved before its first write, since `#` cuts off the holes at the end without notice.

use std::mem::take;

use foldhash::HashMap;

use super::{Cursor, Objects, Root};
use crate::heap::{Gc, OutOfMemory};
use crate::object::{Entry, Item, LuaStr, Marks, Table, Value};

/// See the module.
#[derive(Default)]
pub(super) struct Checkpoint {
    layouts: HashMap<Gc<Table>, Layout>,
    lengths: HashMap<Gc<Table>, usize>,
    /// What is kept alive until the checkpoint ends.
    roots: Vec<Root>,
    /// The heap's count of collections at the start.
    collections: u32,
}

/// The keys of a table in their places, removed ones too.
struct Layout {
    /// `None` for a dictionary.
    fields: Option<Vec<Gc<LuaStr>>>,
    length: usize,
    /// Nil for a dead key.
    entries: Vec<Value>,
    /// How many of the entries were items.
    items: usize,
}

impl Layout {
    fn keys(&self) -> impl Iterator<Item = Value> {
        self.fields.iter().flatten().map(|&key| key.into()).chain(self.entries.iter().copied())
    }
}

impl Objects {
    pub(crate) fn begin_checkpoint(&mut self) {
        self.checkpoint = Some(Box::new(Checkpoint { collections: self.heap.collections, ..Checkpoint::default() }));
    }

    pub(crate) fn end_checkpoint(&mut self) {
        for root in self.checkpoint.take().into_iter().flat_map(|checkpoint| checkpoint.roots) {
            self.roots.release(root);
        }
    }

    /// Keeps values alive until the checkpoint ends. No limit refuses it.
    pub(crate) fn keep_for_checkpoint(&mut self, values: impl IntoIterator<Item = Value>) {
        if let Some(checkpoint) = &mut self.checkpoint {
            let objects = values.into_iter().filter(|value| value.is_collectable());
            checkpoint.roots.extend(objects.map(|object| self.roots.add(object)));
        }
    }

    /// Whether there is a checkpoint, and `object` may be older than it.
    pub(crate) fn may_predate_checkpoint(&self, object: Value) -> bool {
        // After a collection, every object that was there before it is marked.
        self.checkpoint.as_ref().is_some_and(|checkpoint| {
            checkpoint.collections == self.heap.collections || self.heap.is_marking() || self.is_marked(object)
        })
    }

    /// Has a new object count as older than the checkpoint: compiled code had made it, but not allocated it.
    pub(crate) fn backdate(&mut self, object: Value) {
        if self.checkpoint.is_some() {
            self.shade(object);
        }
    }

    /// Saves the length of the array part of a table that is about to be written. The caller keeps the table alive.
    pub(crate) fn save_length(&mut self, table: Gc<Table>) {
        if let Some(checkpoint) = self.checkpoint.as_mut().filter(|_| !table.array().is_empty()) {
            checkpoint.lengths.entry(table).or_insert(table.array().len());
        }
    }

    /// Saves the layout of a table if that is needed, as its keys are about to move.
    #[inline]
    pub(super) fn before_moving_keys(&mut self, table: Gc<Table>) {
        if self.checkpoint.is_some() {
            self.save_layout(table);
        }
    }

    #[cold]
    fn save_layout(&mut self, table: Gc<Table>) {
        let is_saved = self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.layouts.contains_key(&table));
        if !is_saved && self.may_predate_checkpoint(table.into()) {
            let layout = self.layout_of(table);
            self.keep_for_checkpoint(layout.keys().chain([table.into()]));
            if let Some(checkpoint) = &mut self.checkpoint {
                checkpoint.layouts.insert(table, layout);
            }
        }
    }

    /// Moves all keys back to where they were at the checkpoint. If a table has been rebuilt, all compiled code is
    /// invalidated, since its fields lose their marks.
    pub(crate) fn restore_layouts(&mut self) {
        let Some(checkpoint) = &mut self.checkpoint else { return };
        let (layouts, lengths) = (take(&mut checkpoint.layouts), take(&mut checkpoint.lengths));
        if !layouts.is_empty() {
            self.code.invalidate_all();
        }
        // Without the memory, a table still has all that it held.
        for (table, layout) in layouts {
            _ = self.restore_layout(table, &layout);
        }
        for (table, length) in lengths {
            _ = self.extend_array(table, length);
        }
    }

    pub(crate) fn pairs_of(&mut self, table: Gc<Table>) -> Vec<(Value, Value)> {
        let mut cursor = Cursor::START;
        std::iter::from_fn(|| self.advance(table, &mut cursor)).collect()
    }

    fn layout_of(&mut self, table: Gc<Table>) -> Layout {
        let (shape, hash) = (table.shape(), table.hash.get());
        let (items, others) =
            hash.as_deref().map_or_else(Default::default, |hash| hash.entries().split_at(hash.items.get() as usize));
        // A traversal finds its place among the items by their keys alone.
        let mut entries: Vec<Value> = items.iter().map(Entry::key).filter(|key| !key.is_nil()).collect();
        let items = entries.len();
        entries.extend(others.iter().map(Entry::key).map(|key| if self.is_hidden(key) { Value::NIL } else { key }));
        let fields = (!self.shapes.get(shape).is_dictionary).then(|| self.field_keys(shape).to_vec());
        Layout { fields, length: table.array().len(), entries, items }
    }

    /// Moves the keys of a table to their places in `layout`. Those that had none follow.
    fn restore_layout(&mut self, table: Gc<Table>, layout: &Layout) -> Result<(), OutOfMemory> {
        let pairs = self.pairs_of(table);
        let hash = self.new_hash_part(layout.entries.len() + pairs.len())?;
        self.reserve_array(table, layout.length.next_power_of_two())?;
        self.install_hash_part(table, Some(hash));
        table.clear_scattered();
        table.length.set(0);
        table.set_flags(Table::TRIMMED);
        self.take_into_array(table, layout.length);
        for &key in &layout.entries {
            if key.is_nil() { hash.push_dead() } else { table.push_entry(hash, key, Value::NIL) }
        }
        hash.items.set(layout.items as u32);
        if let Some(fields) = &layout.fields {
            while usize::from(table.header.aux.get()) < fields.len() {
                self.grow_fields(table);
            }
            let empty = self.shapes.class_of(table.shape()).empty_shape;
            let shape = fields.iter().try_fold(empty, |shape, &key| self.shape_with_key(shape, key));
            table.set_shape(shape.expect("a table has had these fields"));
            self.shapes.fields_of(&table).iter().for_each(|slot| slot.set_field(Value::NIL, Marks::empty()));
        }
        self.remember(table.into());
        let mut added = Vec::new();
        for (key, value) in pairs {
            let item = key.as_integer().and_then(|key| table.item(key));
            match item.or_else(|| self.find_outside_array(&table, key).map(Item::from)) {
                Some(place) => place.set(value),
                None => added.push((key, value)),
            }
        }
        added.into_iter().try_for_each(|(key, value)| self.try_set(table, key, value))
    }
}
