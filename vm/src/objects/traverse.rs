//! Walking a table: the key 0, its array part, its fields, and then its hash part.
//!
//! A traversal takes time for the keys that it finds, and little for those that were removed. It ends though keys are added
//! as it goes, unless they lengthen the array part.

use super::Objects;
use crate::heap::Gc;
use crate::number::float_to_integer;
use crate::object::{Table, Value, count_table_work};

/// The shortest run of holes in an array part that is worth shedding.
const LONG_GAP: usize = 64;
/// How many holes traversals pass in such runs, for each place of an array part that they then move to the hash part.
const HOLES_PER_MOVE: usize = 8;

/// The next place to look in a traversal. Any cursor is safe to use on any table.
///
/// In the array part it is the last key. After that it packs the part, the index in it, and how many fields and entries the
/// table had when the traversal came to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor(pub u64);

impl Cursor {
    /// Before every key.
    pub const START: Self = Self(3 << 60);
    /// Before every key but 0.
    pub const ARRAY: Self = Self(0);
    pub const FIELDS: u64 = 1 << 60;
    pub const HASH: u64 = 2 << 60;
    pub const INDEX_BITS: u32 = 30;
    const INDEX: u64 = (1 << Self::INDEX_BITS) - 1;

    #[inline(always)]
    fn new(part: u64, index: usize, end: usize) -> Self {
        Self(part | (end as u64) << Self::INDEX_BITS | index as u64)
    }

    #[inline(always)]
    pub(crate) fn is_in_array(self) -> bool {
        self.0 < Self::FIELDS
    }

    /// Whether it has passed all the fields and entries that it set out to.
    #[inline(always)]
    fn is_at_end(self) -> bool {
        (Self::FIELDS..Self::START.0).contains(&self.0) && self.index() >= self.end()
    }

    #[inline(always)]
    fn index(self) -> usize {
        (self.0 & Self::INDEX) as usize
    }

    #[inline(always)]
    fn end(self) -> usize {
        (self.0 >> Self::INDEX_BITS & Self::INDEX) as usize
    }
}

/// What traversals remember from one step to the next.
#[derive(Default)]
pub(crate) struct Traversals {
    /// The holes that they have passed in long runs, in any table, since they last flagged one as sparse.
    holes: usize,
    /// Those of the last step, until they are counted.
    pub(super) passed: usize,
    /// The address of the table that `next` last stepped in, and the cursor that it left.
    latest: Option<(usize, Cursor)>,
}

impl Objects {
    /// Starts a traversal. The table may get other parts, so slices of those are stale afterwards.
    #[inline(always)]
    pub fn begin_traversal(&mut self, table: Gc<Table>) -> Cursor {
        if table.has(Table::SPARSE) {
            self.shed_long_gaps(table);
        }
        if table.has(Table::HAS_ZERO) { Cursor::START } else { Cursor::ARRAY }
    }

    #[cold]
    fn shed_long_gaps(&mut self, table: Gc<Table>) {
        table.clear_flags(Table::SPARSE);
        let mut run = 0;
        let is_in_long_gap = |value: Value| {
            run = if value.is_nil() { run + 1 } else { 0 };
            run == LONG_GAP
        };
        if let Some(last) = table.array().values().position(is_in_long_gap) {
            // Without the memory, traversals are only slower.
            _ = self.scatter_array(table, last + 1 - LONG_GAP);
        }
    }

    /// The next key and value, which moves `cursor` past them.
    #[inline(always)]
    pub fn advance(&mut self, table: Gc<Table>, cursor: &mut Cursor) -> Option<(Value, Value)> {
        let entry = self.advance_repeatably(table, cursor);
        self.count_passed_holes(table);
        entry
    }

    /// Adds the long run of holes that a step in `table` has just passed, if any, to the cost of traversals.
    #[inline]
    pub fn count_passed_holes(&mut self, table: Gc<Table>) {
        if self.traversals.passed == 0 {
            return;
        }
        self.traversals.holes += std::mem::take(&mut self.traversals.passed);
        if self.traversals.holes / HOLES_PER_MOVE >= table.array().len() {
            self.traversals.holes = 0;
            table.set_flags(Table::SPARSE);
        }
    }

    /// [`Objects::advance`] without [`Objects::count_passed_holes`], for a step that an exit may have the interpreter take again.
    /// Counting it twice would shed holes earlier, and so change the order of later keys.
    #[inline(always)]
    pub fn advance_repeatably(&mut self, table: Gc<Table>, cursor: &mut Cursor) -> Option<(Value, Value)> {
        if *cursor == Cursor(table.length.get().into()) && table.scattered_part().is_none() {
            let places = self.other_places(table);
            let has_fields = !self.shapes.fields_of(&table).is_empty();
            *cursor = Cursor::new(if has_fields { Cursor::FIELDS } else { Cursor::HASH }, 0, places);
        }
        if cursor.is_at_end() {
            return None;
        }
        match self.entry_at(&table, *cursor) {
            Some(entry) if !self.is_hidden(entry.0) => {
                cursor.0 += 1;
                Some(entry)
            }
            _ => self.search_from(table, cursor),
        }
    }

    /// The key and the value at the very place of a cursor, if there is one. The next place is that of the next number.
    #[inline(always)]
    fn entry_at(&mut self, table: &Table, cursor: Cursor) -> Option<(Value, Value)> {
        let index = cursor.index();
        let (key, value) = match cursor.0 & Cursor::START.0 {
            Cursor::HASH => {
                let hash = table.hash.get()?;
                let entry = hash.entries().get(hash.items.get() as usize + index)?;
                (entry.key(), entry.value().get())
            }
            Cursor::FIELDS => {
                let key = self.shapes.traversed_key(table.shape(), index)?;
                (key.into(), self.shapes.fields_of(table)[index].get())
            }
            0 => ((cursor.0 as i64 + 1).into(), table.item(cursor.0 as i64 + 1)?.get()),
            _ => return None,
        };
        (!value.is_nil()).then_some((key, value))
    }

    /// [`Objects::advance`] in full: past holes and removed keys, and from one part to the next.
    #[inline(never)]
    fn search_from(&mut self, table: Gc<Table>, cursor: &mut Cursor) -> Option<(Value, Value)> {
        if *cursor == Cursor::START {
            *cursor = Cursor::ARRAY;
            let value = table.get_integer(0);
            if !value.is_nil() {
                return Some((0.into(), value));
            }
        }
        if cursor.is_in_array() {
            let key = cursor.0 as i64 + 1;
            let item = match table.item(key) {
                Some(item) if !item.is_nil() => Some((key, item.get())),
                None if table.scattered_part().is_none() => None,
                _ => self.item_after_gap(table, cursor.0),
            };
            if let Some((key, value)) = item {
                cursor.0 = key as u64;
                return Some((key.into(), value));
            }
            *cursor = Cursor::new(Cursor::FIELDS, 0, self.other_places(table));
        }
        if cursor.0 < Cursor::HASH {
            let fields = self.shapes.fields_of(&table);
            if let Some((index, slot)) = fields.iter().enumerate().skip(cursor.index()).find(|field| !field.1.is_nil())
            {
                *cursor = Cursor::new(Cursor::FIELDS, index + 1, cursor.end());
                return Some((self.field_keys(table.shape())[index].into(), slot.get()));
            }
            // If it has become a dictionary meanwhile, its fields are now the first entries.
            *cursor = Cursor::new(Cursor::HASH, if fields.is_empty() { cursor.index() } else { 0 }, cursor.end());
        }
        let hash = table.hash.get()?;
        let first = hash.items.get() as usize;
        let (index, entry) = self.next_visible(&hash, first + cursor.index(), first + cursor.end())?;
        *cursor = Cursor::new(Cursor::HASH, index + 1 - first, cursor.end());
        Some((entry.key(), entry.value().get()))
    }

    /// How many places a traversal may have to look at.
    pub fn places(&self, table: Gc<Table>) -> usize {
        let items = table.array().len() + table.hash.get().map_or(0, |hash| hash.items.get() as usize);
        usize::from(table.has(Table::HAS_ZERO)) + items + self.other_places(table)
    }

    /// How many fields and entries a traversal has to look at after the items.
    #[inline(always)]
    fn other_places(&self, table: Gc<Table>) -> usize {
        let entries = table.hash.get().map_or(0, |hash| hash.used.get() - hash.items.get());
        self.shapes.fields_of(&table).len() + entries as usize
    }

    /// The first item after the key `last`: in the array part, or among those that it has given up.
    #[inline(never)]
    fn item_after_gap(&mut self, table: Gc<Table>, last: u64) -> Option<(i64, Value)> {
        let rest = table.array().part(last.min(table.length.get().into()) as usize..);
        let holes = rest.iter().take_while(|item| item.is_nil()).count();
        count_table_work(holes);
        if holes >= LONG_GAP && table.array().len() > Table::SMALL_ARRAY {
            self.traversals.passed = holes;
        }
        if holes < rest.len() {
            return Some((last as i64 + holes as i64 + 1, rest.at(holes).get()));
        }
        let hash = table.hash.get().filter(|hash| hash.items.get() > 0)?;
        let (_, entry) = hash.next_live(hash.item_after(last), hash.items.get() as usize)?;
        Some((entry.key().as_integer()?, entry.value().get()))
    }

    /// The cursor just past `key`, or a first one for nil, as [`Objects::begin_traversal`] gives it. `None` if the table
    /// never had that key.
    #[inline]
    pub fn cursor_after(&mut self, table: Gc<Table>, key: Value) -> Option<Cursor> {
        if key.is_nil() {
            return Some(self.begin_traversal(table));
        }
        let key = key.as_float().and_then(float_to_integer).map_or(key, Value::from);
        match key.as_integer() {
            Some(0) => return table.has(Table::HAS_ZERO).then_some(Cursor::ARRAY),
            Some(key) if table.item(key).is_some() => return Some(Cursor(key as u64)),
            _ => {}
        }
        if let Some(name) = key.as_string().filter(|name| name.is_short())
            && let index @ 0.. = self.shapes.lookup(table.shape(), name).field
        {
            return Some(self.resumed_cursor(table, Cursor::FIELDS, index as usize + 1));
        }
        let hash = table.hash.get();
        match hash.and_then(|hash| hash.position(key)?.checked_sub(hash.items.get() as usize)) {
            Some(index) => Some(self.resumed_cursor(table, Cursor::HASH, index + 1)),
            None => Some(Cursor(u32::try_from(key.as_integer()?).ok().filter(|_| table.has(Table::TRIMMED))?.into())),
        }
    }

    /// The cursor at an index of a part. Where that carries on from the last step of `next`, it keeps that step's end.
    #[inline]
    fn resumed_cursor(&self, table: Gc<Table>, part: u64, index: usize) -> Cursor {
        match self.traversals.latest {
            Some((address, cursor))
                if address == table.address() && cursor == Cursor::new(part, index, cursor.end()) =>
            {
                cursor
            }
            _ => Cursor::new(part, index, self.other_places(table)),
        }
    }

    /// [`Objects::advance`] for `next`, which has only a key to carry on from.
    #[inline]
    pub fn advance_once(&mut self, table: Gc<Table>, mut cursor: Cursor) -> Option<(Value, Value)> {
        let entry = self.advance(table, &mut cursor);
        self.traversals.latest = entry.map(|_| (table.address(), cursor));
        entry
    }

    /// What follows `key` in a plain list or a plain record, with no cursor. `None` for any other table, and at a hole.
    #[inline(always)]
    pub fn try_entry_after(&mut self, table: Gc<Table>, key: Value) -> Option<Option<(Value, Value)>> {
        if table.hash.get().is_some() || table.has(Table::HAS_ZERO | Table::SPARSE) {
            return None;
        }
        let (fields, length) = (self.shapes.fields_of(&table), i64::from(table.length.get()));
        let (key, value) = if fields.is_empty() {
            let last = if key.is_nil() { 0 } else { key.as_integer().filter(|key| (1..=length).contains(key))? };
            let Some(item) = table.item(last + 1) else { return Some(None) };
            ((last + 1).into(), item.get())
        } else {
            let index = match key.as_string() {
                Some(name) if name.is_short() => {
                    usize::try_from(self.shapes.lookup(table.shape(), name).field).ok()? + 1
                }
                _ if key.is_nil() && length == 0 => 0,
                _ => return None,
            };
            let Some(field) = fields.get(index) else { return Some(None) };
            (self.shapes.traversed_key(table.shape(), index)?.into(), field.get())
        };
        (!value.is_nil()).then_some(Some((key, value)))
    }
}
