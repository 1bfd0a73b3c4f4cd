//! Shared metatables.
//!
//! `setmetatable(object, { __index = Class })` gives each object a metatable of its own, which nobody can tell from the others
//! without asking for it. So compiled code gives all of them one, which never changes, and an object gets a copy when it is asked.

use super::Objects;
use crate::compiled::Watch;
use crate::heap::{Gc, Header};
use crate::object::{LuaStr, Marks, ShapeId, Slot, Table, Value};

impl Objects {
    /// A shared metatable with these fields, which are few.
    pub fn new_shared_metatable(&mut self, fields: &[(Gc<LuaStr>, Value)]) -> Option<Gc<Table>> {
        let shape = fields.iter().try_fold(ShapeId::EMPTY, |shape, field| self.shape_with_key(shape, field.0))?;
        let metatable = self.new_metatable(shape, fields.iter().map(|field| field.1));
        metatable.header.set(Header::SHARED);
        Some(metatable)
    }

    #[cold]
    pub(super) fn unshare_metatable(&mut self, table: Gc<Table>, shared: Gc<Table>) -> Gc<Table> {
        let copy = self.new_metatable(shared.shape(), self.shapes.fields_of(&shared).iter().map(Slot::get));
        self.backdate(copy.into());
        table.metatable.set(Some(copy));
        self.remember(table.into());
        self.code.fire(Watch::SharedMetatables);
        copy
    }

    fn new_metatable(&mut self, shape: ShapeId, values: impl ExactSizeIterator<Item = Value>) -> Gc<Table> {
        let metatable = self.new_table(values.len(), 0);
        assert!(
            values.len() == self.shapes.get(shape).fields.into() && values.len() <= metatable.header.aux.get().into()
        );
        metatable.set_shape(shape);
        self.shapes
            .fields_of(&metatable)
            .iter()
            .zip(values)
            .for_each(|(slot, value)| slot.set_field(value, Marks::empty()));
        metatable.observe_as_metatable();
        metatable
    }

    /// Once marking has ended, keeps an object that code holds if it is a shared metatable whose metamethods live. No table may
    /// have it just now, but the code will make more that do.
    pub(crate) fn keep_if_shared_metatable(&mut self, object: Value) {
        if let Some(table) = object.as_table().filter(|table| table.header.has(Header::SHARED))
            && self.shapes.fields_of(&table).iter().all(|field| self.is_marked(field.get()))
        {
            self.heap.mark(table.address());
            self.shapes.mark(table.shape());
        }
    }
}
