//! Making objects. Nothing here collects: passing the budget only asks for a poll.

use std::cell::Cell;
use std::ptr::NonNull;

use super::Objects;
use crate::compiled::Watch;
use crate::heap::{Gc, Header, MAX_SMALL, OutOfMemory, size_class};
use crate::object::{Closure, LuaCell, Origin, Proto, ShapeId, Slot, Table, Value};

/// The most fields that a table has room for in its own cell.
const MAX_INLINE_FIELDS: usize = (MAX_SMALL - size_of::<Table>()) / size_of::<Slot>();
/// How far small allocations may pass the limit before a poll sees it.
pub(crate) const SLACK: usize = 64 << 10;

impl Objects {
    /// A cell of a size that the runtime chose, which no limit refuses.
    #[inline(always)]
    pub(crate) fn allocate(&mut self, size: usize) -> NonNull<u8> {
        if size <= MAX_SMALL {
            let class = size_class(size);
            return self.heap.bump(class).unwrap_or_else(|| self.refill(class));
        }
        self.allocate_large(size).unwrap_or_else(|_| std::alloc::handle_alloc_error(std::alloc::Layout::new::<u8>()))
    }

    /// Allocates from a size class whose run is empty.
    #[inline(never)]
    pub fn refill(&mut self, class: usize) -> NonNull<u8> {
        let cell = self.heap.refill(class);
        self.check_budget();
        cell
    }

    #[inline(never)]
    fn allocate_large(&mut self, size: usize) -> Result<NonNull<u8>, OutOfMemory> {
        let cell = self.heap.allocate_large(size);
        self.check_budget();
        cell
    }

    /// A cell that only the system can refuse. The limit is the caller's to ask.
    #[inline]
    pub(super) fn allocate_any(&mut self, size: usize) -> Result<NonNull<u8>, OutOfMemory> {
        if size > MAX_SMALL { self.allocate_large(size) } else { Ok(self.allocate(size)) }
    }

    /// A cell of a size that a script chose.
    #[inline]
    pub(crate) fn try_allocate(&mut self, size: usize) -> Result<NonNull<u8>, OutOfMemory> {
        match size {
            ..=MAX_SMALL => Ok(self.allocate(size)),
            _ if self.heap.has_room(size) => self.allocate_large(size),
            _ => Err(OutOfMemory),
        }
    }

    /// Whether `bytes` may be allocated at a point that cannot collect. What is in the way may be garbage, so this allows one
    /// allocation past the limit, and leaves the verdict to the next poll.
    pub(crate) fn may_overdraw(&self, bytes: usize) -> bool {
        let is_first =
            self.heap.first_refusal.is_none() && self.heap.counted() <= self.heap.limit.saturating_add(2 * SLACK);
        self.heap.has_room(bytes) || is_first && bytes <= self.heap.limit / 2
    }

    /// A buffer of `size` bytes that starts with the `kept` bytes at `source`. The buffer `owned`, if there is one, is
    /// that source, and is given up. The limit is the caller's to ask.
    pub(crate) fn resize_buffer(
        &mut self,
        owned: Option<usize>,
        source: usize,
        kept: usize,
        size: usize,
    ) -> Result<usize, OutOfMemory> {
        if size > MAX_SMALL
            && let Some(cell) = owned.filter(|address| address & 8 != 0).and_then(|cell| NonNull::new(cell as *mut u8))
        {
            let cell = self.heap.resize_large(cell, size)?;
            self.check_budget();
            return Ok(cell.as_ptr() as usize);
        }
        let cell = self.allocate_any(size)?;
        // SAFETY: the source has `kept` bytes, and the new cell is at least that large.
        unsafe { std::ptr::copy_nonoverlapping(source as *const u8, cell.as_ptr(), kept) };
        if let Some(owned) = owned {
            self.heap.release(owned);
        }
        Ok(cell.as_ptr() as usize)
    }

    #[inline]
    pub(crate) fn check_budget(&self) {
        if self.heap.budget < 0 {
            self.interrupts.request_poll();
        }
    }

    /// Counts memory that an object owns outside the heap.
    pub(crate) fn charge(&mut self, bytes: usize) {
        self.heap.charge(bytes);
        self.check_budget();
    }

    #[inline(always)]
    pub(crate) fn allocate_object<T>(&mut self, object: T) -> Gc<T> {
        // SAFETY: the cell is fresh and large enough.
        unsafe { Gc::emplace(self.allocate(size_of::<T>()), object) }
    }

    /// How many of the `fields` and `items` that were asked for a new table has room for in its own cell.
    #[inline(always)]
    pub fn inline_capacities(fields: usize, items: usize) -> (usize, usize) {
        let fields = fields.min(MAX_INLINE_FIELDS);
        (fields, if items <= MAX_SMALL && Table::size(fields, items) <= MAX_SMALL { items } else { 0 })
    }

    /// An empty table. The numbers of named fields and of list items are hints, followed only while they are small.
    #[inline(always)]
    pub fn new_table(&mut self, fields: usize, items: usize) -> Gc<Table> {
        let (fields, items) = Self::inline_capacities(fields, items);
        let cell = self.allocate(Table::size(fields, items));
        let first = cell.as_ptr().wrapping_add(size_of::<Table>()).cast_const().cast::<Slot>();
        let table = Table {
            header: Header::new(fields as u8, 0),
            layout: Cell::new(ShapeId::EMPTY.0),
            metatable: Cell::new(None),
            fields: Cell::new(first),
            // SAFETY: the cell has room for the items after the fields.
            array: Cell::new(unsafe { Origin::format(first.wrapping_add(fields).cast_mut().cast(), items) }),
            length: Cell::new(0),
            capacity: Cell::new(items as u32),
            hash: Cell::new(None),
        };
        // SAFETY: the cell is fresh and large enough.
        unsafe { Gc::emplace(cell, table) }
    }

    /// An empty table that is meant as a map, with room for a small number of `keys`.
    pub fn new_dictionary(&mut self, keys: usize) -> Gc<Table> {
        let table = self.new_table(0, 0);
        table.set_shape(ShapeId::DICTIONARY);
        table.hash.set(self.new_hash_part(keys.min(1024)).ok());
        table
    }

    #[inline(always)]
    pub fn new_cell(&mut self, value: Value) -> Gc<LuaCell> {
        self.allocate_object(LuaCell { header: Header::new(value.tag() as u8, 0), bits: Cell::new(value.bits()) })
    }

    /// A closure of `proto`, with the cell that `capture` gives for each upvalue.
    #[inline(always)]
    pub fn new_closure(&mut self, proto: Gc<Proto>, mut capture: impl FnMut(usize) -> Gc<LuaCell>) -> Gc<Closure> {
        let count = proto.prototype.upvalues.len();
        let cell = self.allocate(Closure::size(count));
        // SAFETY: the cell is fresh, and has room for the closure and its cells.
        let closure = unsafe {
            let cells = cell.as_ptr().add(size_of::<Closure>()).cast::<Cell<Gc<LuaCell>>>();
            for index in 0..count {
                cells.add(index).write(Cell::new(capture(index)));
            }
            let (header, cells) = (Header::default(), Cell::new(cells.cast_const()));
            let family = if proto.closures.get() == 0 { Closure::FIRST } else { proto.id };
            Gc::emplace(cell, Closure { header, family, proto: Cell::new(proto), cells })
        };
        closure.set_count(count as u16);
        if proto.closures.get() < 2 {
            self.count_closure(proto, Some(closure));
        }
        closure
    }

    /// Notes a new closure of `proto`, or with `None` that there will be any number.
    #[cold]
    pub(crate) fn count_closure(&mut self, proto: Gc<Proto>, closure: Option<Gc<Closure>>) {
        let sole = closure.filter(|_| proto.closures.get() == 0);
        proto.closures.set(if sole.is_some() { 1 } else { 2 });
        proto.sole_closure.set(sole);
        match sole {
            Some(_) => self.protos.note_sole_closure(proto),
            None => self.code.fire(Watch::SoleClosure(proto)),
        }
    }
}
