//! Tracing: what each kind of object keeps alive.

use std::ops::Range;

use super::Collector;
use crate::bytecode::Opcode;
use crate::heap::{Gc, Header};
use crate::object::{Closure, Entry, Foreign, Kind, Proto, ShapeId, Slot, Status, Table, Tag, Thread, Value};
use crate::objects::{RESCAN, SHADE_VALUES};
use crate::stack::{Frame, Point};

/// A table with more items and entries than this is scanned in pieces, and never scanned again for one store.
const LARGE_TABLE: usize = 256;
const PIECE: usize = 2048;

impl Collector<'_> {
    #[inline(always)]
    fn shade_slots(&mut self, slots: &[Slot]) {
        for slot in slots {
            self.objects.shade(slot.get());
        }
    }

    pub(super) fn shade_roots(&mut self) {
        self.objects.shade_roots();
        self.objects.shade(self.in_flight);
        for &object in &self.state.due {
            self.objects.shade(object);
        }
        self.stack.save_thread();
        for thread in self.stack.running_threads() {
            self.objects.heap.mark(thread.address());
            self.scan(thread.into());
        }
    }

    /// Queues the remembered objects. An unmarked one is scanned if and when it is reached.
    pub(super) fn take_remembered(&mut self) {
        while let Some(owner) = self.objects.lists.remembered.pop() {
            if self.objects.is_marked(owner) {
                self.objects.lists.gray.push(owner);
            }
        }
    }

    /// Scans about `work` slots, and says whether nothing is left.
    pub(super) fn drain(&mut self, mut work: usize) -> bool {
        while work > 0 {
            let done = if let Some(object) = self.objects.lists.gray.pop() {
                self.scan(object)
            } else if let Some((table, from)) = self.state.unfinished.pop() {
                self.scan_piece(table, from)
            } else {
                return true;
            };
            work = work.saturating_sub(done);
        }
        false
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
            Kind::String(string) => {
                if let Some(buffer) = string.shared_buffer() {
                    self.objects.heap.mark(buffer);
                }
            }
            Kind::Closure(closure) => self.scan_closure(closure),
            Kind::Cell(cell) => self.objects.shade(cell.get()),
            Kind::Thread(thread) => return self.scan_thread(thread),
            Kind::Proto(proto) => return self.scan_proto(proto),
            Kind::Native(native) => self.scan_foreign(native.values(), native.data.as_deref()),
            Kind::Userdata(userdata) => {
                self.objects.shade(userdata.metatable.get().into());
                self.scan_foreign(userdata.values(), Some(&*userdata.data));
            }
            _ => {}
        }
        3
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
        if let Some(metatable) = table.metatable.get() {
            self.objects.shade(metatable.into());
            if let Some(mode) = self.weak_mode(table, metatable) {
                self.scan_weak(table, mode, fields);
                return size + count + 3;
            }
        }
        self.shade_slots(fields);
        if size > LARGE_TABLE {
            table.header.guard.set(SHADE_VALUES);
            self.state.unfinished.push((table, 0));
            return count + 3;
        }
        table.array_from_zero().values().for_each(|value| self.objects.shade(value));
        self.shade_entries(table, 0, entries);
        size + count + 3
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
            items.values().for_each(|value| self.objects.shade(value));
        }
        self.shade_entries(table, from, entries);
        items.len() + entries.len() * 2
    }

    /// Scans the `entries` of a table's piece, which starts at `from`.
    #[inline]
    fn shade_entries(&mut self, table: Gc<Table>, from: usize, entries: &[Entry]) {
        let mut has_passed_over = false;
        for entry in entries {
            if entry.value().is_nil() {
                has_passed_over |= !self.scan_removed(entry.key());
            } else {
                self.objects.shade(entry.key());
                self.objects.shade(entry.value().get());
            }
        }
        if has_passed_over {
            self.state.passed_over.push((table, from));
        }
    }

    /// Says whether a removed key is certain to survive. The table keeps only a short string alive, which is small and may
    /// be spelled again.
    pub(super) fn scan_removed(&mut self, key: Value) -> bool {
        if key.as_string().is_some_and(|key| key.is_short()) {
            self.objects.shade(key);
        }
        self.objects.is_marked(key)
    }

    /// Kills the removed keys that nothing has reached.
    pub(super) fn kill_removed_keys(&mut self) {
        for (table, from) in std::mem::take(&mut self.state.passed_over) {
            // If the hash part has been rebuilt, the table was scanned again.
            let Some(hash) = table.hash.get() else { continue };
            let is_dead = |entry: &&Entry| entry.value().is_nil() && !self.objects.is_marked(entry.key());
            hash.entries()[piece(from, hash.entries().len())].iter().filter(is_dead).for_each(|entry| hash.kill(entry));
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
        8 + thread.frame.get() as usize / size_of::<Slot>()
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

/// The indices of the piece that starts at `from`, among so many.
fn piece(from: usize, count: usize) -> Range<usize> {
    from.min(count)..(from + PIECE).min(count)
}
