//! Tracing: what each kind of object keeps alive.

use std::ops::Range;

use super::Collector;
use super::work::Work;
use crate::bytecode::Opcode;
use crate::heap::{Gc, Header, Heap};
use crate::object::{Closure, Entry, Foreign, Items, Kind, Proto, ShapeId, Slot, Status, Table, Tag, Thread, Value};
use crate::objects::{RESCAN, SHADE_VALUES};
use crate::platform::prefetch;
use crate::stack::{Frame, Point};

/// A table with more items and entries than this is scanned in pieces, and never scanned again for one store.
const LARGE_TABLE: usize = 256;
const PIECE: usize = 2048;
/// How many gray objects are being fetched from memory while another is scanned.
const LOOKAHEAD: usize = 16;
const CACHE_LINE: usize = 64;
/// The work of scanning a coroutine, besides its slots: its stack, its frames and their liveness lie apart.
const THREAD_WORK: usize = 8 * Work::MISS;

impl Collector<'_> {
    #[inline(always)]
    fn shade_slots(&mut self, slots: &[Slot]) {
        for slot in slots {
            self.objects.shade(slot.get());
        }
    }

    /// Shades the roots, and queues the remembered objects. The last that were queued have been scanned.
    pub(super) fn shade_roots(&mut self) {
        debug_assert!(self.state.rescanned.is_empty());
        std::mem::swap(&mut self.state.rescanned, &mut self.objects.lists.remembered);
        self.objects.shade_roots();
        self.objects.shade(self.in_flight);
        for thread in self.stack.running_threads() {
            self.objects.heap.mark(thread.address());
            self.scan(thread.into());
        }
    }

    /// Scans what is gray, and says whether nothing is left.
    pub(super) fn drain(&mut self, work: &mut Work) -> bool {
        while self.drain_strong(work) {
            if !work.remains() || !self.scan_weak_stretch(work) {
                return self.state.weak.is_scanned();
            }
        }
        false
    }

    /// The same, but for weak tables.
    pub(super) fn drain_strong(&mut self, work: &mut Work) -> bool {
        loop {
            if self.objects.lists.gray.len() + self.state.unfinished.len() + self.state.rescanned.len() == 0 {
                return true;
            } else if !work.remains() {
                return false;
            } else if !self.objects.lists.gray.is_empty() {
                self.scan_gray(work);
            } else if let Some((table, from)) = self.state.unfinished.pop() {
                work.spend(self.scan_piece(table, from));
            } else {
                // An unmarked one is scanned if and when it is reached.
                let first = self.state.rescanned.len().saturating_sub(PIECE);
                let owners = self.state.rescanned.drain(first..).filter(|owner| owner.is_marked_in(&self.objects.heap));
                self.objects.lists.gray.extend(owners);
                work.spend(1);
            }
        }
    }

    /// Works off the gray stack. An object waits in a short queue between its prefetch and its scan.
    #[inline(never)]
    fn scan_gray(&mut self, work: &mut Work) {
        let mut queue = [Value::NIL; LOOKAHEAD];
        let (mut first, mut end) = (0, 0);
        loop {
            while end - first < LOOKAHEAD
                && work.remains()
                && let Some(object) = self.objects.lists.gray.pop()
            {
                prefetch(object.bits() as usize);
                prefetch(object.bits() as usize + CACHE_LINE);
                queue[end % LOOKAHEAD] = object;
                end += 1;
            }
            if first == end {
                return;
            }
            if end - first > LOOKAHEAD / 2 {
                prefetch_parts(&self.objects.heap, queue[(first + LOOKAHEAD / 2) % LOOKAHEAD]);
            }
            work.spend(self.scan(queue[first % LOOKAHEAD]));
            first += 1;
        }
    }

    /// Shades what an object points to, and gives the work done, in slots.
    #[inline(always)]
    fn scan(&mut self, object: Value) -> usize {
        let Some(header) = object.header() else { return 0 };
        header.guard.set(RESCAN);
        if header.has(Header::AWAITED) {
            self.release_awaiting(object);
        }
        match object.kind() {
            Kind::Table(table) => return self.scan_table(table),
            Kind::String(string) => string.mark_buffers(&mut self.objects.heap),
            Kind::Closure(closure) => self.scan_closure(closure),
            Kind::Cell(cell) => self.objects.shade(cell.get()),
            Kind::Thread(thread) => return self.scan_thread(thread),
            Kind::Proto(proto) => return self.scan_proto(proto),
            Kind::Native(native) => self.scan_foreign(native.values(), native.owned.get()),
            Kind::Userdata(userdata) => {
                self.objects.shade(userdata.metatable.get().into());
                if self.objects.heap.is_marking() {
                    self.objects.shapes.mark(userdata.shape.get());
                }
                self.scan_foreign(userdata.values(), userdata.owned.get());
            }
            _ => {}
        }
        Work::VISIT
    }

    #[inline(always)]
    fn scan_table(&mut self, table: Gc<Table>) -> usize {
        let fields = self.objects.shapes.fields_of(&table);
        if self.objects.heap.is_marking() {
            self.objects.shapes.mark(table.shape());
        }
        if table.owns_fields() {
            self.objects.heap.mark(table.fields.get() as usize);
        }
        if let Some(buffer) = table.array_buffer() {
            self.objects.heap.mark(buffer);
            self.note_oversized_array(table);
        }
        let hash = table.hash.get();
        if let Some(hash) = hash {
            self.objects.heap.mark(hash.address());
        }
        let entries = hash.as_deref().map_or(&[][..], |hash| hash.entries());
        let (count, size) = (fields.len(), table.array().len() + entries.len());
        if size > LARGE_TABLE {
            table.header.guard.set(SHADE_VALUES);
        }
        if let Some(metatable) = table.metatable.get() {
            self.objects.shade(metatable.into());
            if let Some(mode) = self.weak_mode(table, metatable) {
                self.state.weak.defer(table, mode);
                return Work::MISS;
            }
        }
        self.shade_slots(fields);
        if size > LARGE_TABLE {
            self.state.unfinished.push((table, 0));
            return count + Work::VISIT;
        }
        if table.has(Table::HAS_ZERO) {
            self.objects.shade(table.array_from_zero().at(0).get());
        }
        self.shade_items(table.array());
        self.shade_entries(table, 0, entries);
        size + count + Work::VISIT
    }

    #[inline(always)]
    fn shade_items(&mut self, items: Items) {
        for item in items.iter() {
            self.objects.shade(item.get());
        }
    }

    /// Scans the same stretch of the array part and of the hash part.
    fn scan_piece(&mut self, table: Gc<Table>, from: usize) -> usize {
        let hash = table.hash.get();
        let entries = hash.as_deref().map_or(&[][..], |hash| hash.entries());
        let items = table.array_from_zero();
        if items.len().max(entries.len()) > from + PIECE {
            self.state.unfinished.push((table, from + PIECE));
        }
        let (items, entries) = (items.part(piece(from, items.len())), &entries[piece(from, entries.len())]);
        if items.has_collectable() {
            self.shade_items(items);
        }
        self.shade_entries(table, from, entries);
        items.len() + entries.len() * 2
    }

    /// Scans the `entries` of a table's piece, which starts at `from`.
    #[inline(always)]
    fn shade_entries(&mut self, table: Gc<Table>, from: usize, entries: &[Entry]) {
        for (index, entry) in entries.iter().enumerate() {
            if entry.is_live() {
                self.objects.shade(entry.key());
                self.objects.shade(entry.value().get());
            } else if !self.objects.is_marked(entry.key()) {
                self.scan_removed_key(table, from + index, entry.key());
            }
        }
    }

    #[inline]
    fn scan_closure(&mut self, closure: Gc<Closure>) {
        self.objects.shade(closure.proto.get().into());
        let cells = closure.cells.get() as usize;
        if cells != closure.address() + size_of::<Closure>() {
            self.objects.heap.mark(cells);
        }
        for cell in closure.cells() {
            self.objects.shade(cell.get().into());
        }
    }

    #[inline(never)]
    fn scan_foreign(&mut self, values: &[Slot], data: Option<&dyn Foreign>) {
        self.shade_slots(values);
        if let Some(data) = data {
            data.trace(&mut |value| self.objects.shade(value));
        }
    }

    #[inline(never)]
    fn scan_proto(&mut self, proto: Gc<Proto>) -> usize {
        self.objects.shade(proto.parent.get().into());
        proto
            .revision
            .get()
            .into_iter()
            .flat_map(|revision| revision.objects())
            .for_each(|object| self.objects.shade(object));
        let Some(linked) = proto.linked.get() else { return 8 };
        linked.strings.iter().for_each(|&string| self.objects.shade(string.into()));
        linked.children.iter().for_each(|&child| self.objects.shade(child.into()));
        8 + linked.strings.len()
    }

    /// Marks the shapes in the inline caches of the prototypes that survive.
    pub(super) fn mark_cached_shapes(&mut self) {
        for proto in self.objects.protos.iter().filter(|proto| self.objects.heap.is_marked(proto.address())) {
            for op in proto.ops() {
                if matches!(op.opcode(), Opcode::GetField | Opcode::SetField | Opcode::InitField | Opcode::Method)
                    && op.x.get() != ShapeId::NEVER.0
                {
                    self.objects.shapes.mark(ShapeId(op.x.get() & !Table::OWNS_FIELDS));
                    if matches!(op.opcode(), Opcode::SetField | Opcode::InitField) {
                        self.objects.shapes.mark(op.next_shape());
                    }
                }
            }
        }
    }

    #[inline(never)]
    fn scan_thread(&mut self, thread: Gc<Thread>) -> usize {
        self.objects.heap.mark(thread.stack.get() as usize);
        self.note_oversized_stack(thread);
        self.objects.shade(thread.closing.get().into());
        self.objects.shade(thread.suspended_callee.get().into());
        self.objects.shade(thread.error.get());
        self.objects.shade(thread.companion.get().into());
        // A call that failed may have overwritten its registers.
        let mut is_waiting = thread.status.get() == Status::Failed;
        for frame in thread.top_frame().downwards() {
            self.shade_slots(frame.varargs());
            match frame.point() {
                Point::Native(count) => {
                    self.objects.shade(frame.function());
                    self.shade_slots(frame.slots(0, count));
                }
                Point::Interpreted(_) => self.scan_interpreted(frame, is_waiting),
                Point::Compiled(site) => self.scan_compiled(frame, site),
            }
            is_waiting = !frame.has(Frame::BOUNDARY);
        }
        THREAD_WORK + thread.frame.get() as usize / size_of::<Slot>()
    }

    fn scan_interpreted(&mut self, frame: Frame, is_waiting: bool) {
        let proto = frame.proto();
        proto.has_had_frame.set(true);
        self.objects.shade(frame.function());
        self.objects.shade(proto.into());
        for register in proto.live_registers(proto.pc_of(frame.op()), is_waiting) {
            let value = frame.slot(register.into()).get();
            debug_assert!(Tag::ALL.contains(&value.tag()));
            self.objects.shade(value);
        }
    }
}

/// Prefetches what an object owns outside its own cell, which has been fetched by now.
#[inline(always)]
fn prefetch_parts(heap: &Heap, object: Value) {
    if let Some(table) = object.as_table() {
        let prefetch_buffer = |address| {
            prefetch(address);
            heap.prefetch_mark(address);
        };
        if table.has(Table::OWNS_ARRAY) {
            prefetch_buffer(table.array.get().address());
        }
        if table.owns_fields() {
            prefetch_buffer(table.fields.get() as usize);
        }
        if let Some(hash) = table.hash.get() {
            prefetch_buffer(hash.address());
            prefetch(hash.address() + CACHE_LINE);
        }
    } else if let Some(thread) = object.as_thread() {
        let top = thread.stack.get() as usize + thread.frame.get() as usize;
        (0..4).for_each(|line| prefetch(top.wrapping_sub(line * CACHE_LINE)));
    }
}

/// The indices of the piece that starts at `from`, among so many.
fn piece(from: usize, count: usize) -> Range<usize> {
    from.min(count)..(from + PIECE).min(count)
}
