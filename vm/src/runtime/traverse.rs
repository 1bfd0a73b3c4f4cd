//! Walking a table: its array part, then its fields, then its hash part.

use super::Context;
use crate::heap::Gc;
use crate::number::float_to_integer;
use crate::object::{Table, Value};

/// The next place to look in a traversal: the part in the high half, and an index in the low half. Any cursor is safe to
/// use on any table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor(pub u64);

impl Cursor {
    const FIELDS: u64 = 1 << 32;
    const HASH: u64 = 2 << 32;

    #[inline(always)]
    pub(crate) fn is_in_array(self) -> bool {
        self.0 < Self::FIELDS
    }
}

impl Context {
    /// The next key and value, which moves `cursor` past them.
    #[inline(always)]
    pub fn advance(&self, table: Gc<Table>, cursor: &mut Cursor) -> Option<(Value, Value)> {
        while cursor.0 < Cursor::FIELDS {
            cursor.0 += 1;
            match table.item(cursor.0 as i64) {
                Some(slot) if slot.is_nil() => {}
                Some(slot) => return Some(((cursor.0 as i64).into(), slot.get())),
                None => cursor.0 = Cursor::FIELDS,
            }
        }
        if cursor.0 < Cursor::HASH {
            for (index, slot) in self.shapes.fields_of(&table).iter().enumerate().skip(cursor.0 as u32 as usize) {
                if !slot.is_nil() {
                    cursor.0 = Cursor::FIELDS + index as u64 + 1;
                    return Some((self.shapes.keys(table.shape.get())[index].into(), slot.get()));
                }
            }
            cursor.0 = Cursor::HASH;
        }
        let hash = table.hash.get()?;
        while let Some(entry) = hash.entries().get(cursor.0 as u32 as usize) {
            cursor.0 += 1;
            if !entry.value().is_nil() {
                return Some((entry.key(), entry.value().get()));
            }
        }
        None
    }

    /// The cursor just past `key`, or the first one for nil. `None` if the table never had that key.
    pub fn cursor_after(&mut self, table: Gc<Table>, key: Value) -> Option<Cursor> {
        if key.is_nil() {
            return Some(Cursor::default());
        }
        let key = key.as_float().and_then(float_to_integer).map_or(key, Value::from);
        if let Some(index) = key.as_integer().filter(|&index| table.item(index).is_some()) {
            return Some(Cursor(index as u64));
        }
        if let Some(name) = key.as_string().filter(|name| name.is_short())
            && let index @ 0.. = self.shapes.lookup(table.shape.get(), name).field
        {
            return Some(Cursor(Cursor::FIELDS + index as u64 + 1));
        }
        match table.hash.get().and_then(|hash| hash.position(key)) {
            Some(index) => Some(Cursor(Cursor::HASH + index as u64 + 1)),
            // `#` may have dropped the key from the end of the array part.
            None => (key.as_integer()? > 0 && table.header.extra.get() & Table::TRIMMED != 0)
                .then_some(Cursor(Cursor::FIELDS)),
        }
    }
}
