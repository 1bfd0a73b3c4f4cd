//! The journal of a reload: what tables and cells held before it, so that a failure can be undone.
//!
//! It costs nothing while it is closed. While it is open, the coroutines that take part run as if they had a debug hook, so
//! they are interpreted, and stop before each instruction and each native function. `exec::observe` records there.

use foldhash::{HashMap, HashSet};

use super::layout::Layout;
use super::{Context, Root};
use crate::heap::Gc;
use crate::object::{Closure, LuaCell, Pending, Proto, Slot, Table, Thread, Value};

/// See the module.
pub(crate) struct Journal {
    entries: Vec<Undo>,
    /// The owner and the key of each thing that has been recorded. Only its first content matters.
    recorded: HashSet<(usize, Option<(u8, u64)>)>,
    /// The tables whose keys have moved, and where those were at first.
    layouts: HashMap<Gc<Table>, Layout>,
    threads: Vec<Gc<Thread>>,
    /// A list of the objects that the entries name, which keeps them alive.
    kept: Gc<Table>,
    roots: Vec<Root>,
    /// The collector's count at the start.
    collections: u32,
    /// Whether it was opened by a finalizer.
    is_finalizing: bool,
}

/// One thing to put back.
pub(super) enum Undo {
    Cell(Gc<LuaCell>, Value),
    Entry(Gc<Table>, Value, Value),
    /// All that a table held.
    Table(Gc<Table>, Vec<(Value, Value)>),
    Metatable(Gc<Table>, Option<Gc<Table>>),
    /// An old function, and the one that superseded it.
    Succession(Gc<Proto>, Gc<Proto>),
    /// A closure, and the code that it had.
    Forwarded(Gc<Closure>, Gc<Proto>),
}

impl Undo {
    fn objects(&self) -> impl Iterator<Item = Value> {
        let (fixed, pairs): ([Value; 3], &[_]) = match *self {
            Self::Cell(cell, value) => ([cell.into(), value, Value::NIL], &[]),
            Self::Entry(table, key, value) => ([table.into(), key, value], &[]),
            Self::Table(table, ref pairs) => ([table.into(), Value::NIL, Value::NIL], pairs),
            Self::Metatable(table, metatable) => ([table.into(), metatable.into(), Value::NIL], &[]),
            Self::Succession(old, new) => ([old.into(), new.into(), Value::NIL], &[]),
            Self::Forwarded(closure, proto) => ([closure.into(), proto.into(), Value::NIL], &[]),
        };
        fixed.into_iter().chain(pairs.iter().flat_map(|&(key, value)| [key, value]))
    }
}

impl Context {
    pub(crate) fn has_journal(&self) -> bool {
        self.journal.is_some()
    }

    pub(crate) fn open_journal(&mut self) {
        let kept = self.new_table(0, 0);
        self.journal = Some(Box::new(Journal {
            entries: Vec::new(),
            recorded: HashSet::default(),
            layouts: HashMap::default(),
            threads: vec![self.thread],
            kept,
            roots: vec![self.roots.add(kept.into())],
            collections: self.collector.count,
            is_finalizing: self.is_finalizing(),
        }));
        self.thread.set_journalled(true);
    }

    pub(crate) fn close_journal(&mut self) {
        let Some(journal) = self.journal.take() else { return };
        journal.threads.iter().for_each(|thread| thread.set_journalled(false));
        journal.roots.into_iter().for_each(|root| _ = self.roots.release(root));
        // An errand may have had to wait.
        self.request_poll();
    }

    /// Puts back all that has been recorded.
    pub(crate) fn roll_back_journal(&mut self) {
        // A key that comes back needs no more room than it had, unless the table has been rebuilt. If even that is refused,
        // the rest is still put back.
        while let Some(undo) = self.journal.as_mut().and_then(|journal| journal.entries.pop()) {
            match undo {
                Undo::Cell(cell, value) => self.set_cell(cell, value),
                Undo::Entry(table, key, value) => _ = self.try_set(table, key, value),
                Undo::Table(table, pairs) => {
                    let cleared = self.pairs_of(table).into_iter().map(|(key, _)| (key, Value::NIL));
                    cleared.chain(pairs).for_each(|(key, value)| _ = self.try_set(table, key, value));
                }
                Undo::Metatable(table, metatable) => self.set_metatable(table.into(), metatable),
                Undo::Succession(old, new) => self.make_newest(old, new),
                Undo::Forwarded(closure, proto) => {
                    // The rejected code must not go on taking this closure for its only one.
                    self.count_closure(closure.proto.replace(proto), None);
                    self.remember(closure.into());
                }
            }
        }
        // Code that was compiled meanwhile may have taken a closure for one of the new code.
        self.start_over();
        let layouts = self.journal.as_mut().map(|journal| std::mem::take(&mut journal.layouts));
        for (table, layout) in layouts.into_iter().flatten() {
            // Without the memory, the table still has all that it held.
            _ = self.restore_layout(table, &layout);
        }
    }

    /// Keeps a value alive until the journal closes.
    pub(crate) fn journal_keep(&mut self, value: Value) -> Result<(), Pending> {
        let Some(journal) = self.journal.as_ref().filter(|_| value.is_collectable()) else { return Ok(()) };
        let kept = journal.kept;
        self.set_list(kept, kept.array().len(), &[Slot::new(value)]).map_err(|_| self.out_of_memory())
    }

    pub(super) fn record(&mut self, undo: Undo) -> Result<(), Pending> {
        undo.objects().try_for_each(|object| self.journal_keep(object))?;
        if let Some(journal) = &mut self.journal {
            journal.entries.push(undo);
        }
        Ok(())
    }

    /// [`Context::record`] where no signal can be raised. A closure is forwarded only once, which bounds what this adds.
    pub(super) fn record_without_limit(&mut self, undo: Undo) {
        self.keep_without_limit(undo.objects());
        if let Some(journal) = &mut self.journal {
            journal.entries.push(undo);
        }
    }

    fn keep_without_limit(&mut self, values: impl Iterator<Item = Value>) {
        if let Some(journal) = &mut self.journal {
            journal.roots.extend(values.filter(|value| value.is_collectable()).map(|value| self.roots.add(value)));
        }
    }

    /// Whether a journal is open, and `object` may be older than it.
    fn may_predate_journal(&self, object: Value) -> bool {
        // After a collection, every object that was there before it is marked.
        self.journal.as_ref().is_some_and(|journal| {
            journal.collections == self.collector.count || self.heap.is_marking() || self.is_marked(object)
        })
    }

    /// Has an open journal take a new object for an old one: compiled code had made it, but not allocated it.
    pub(crate) fn backdate(&mut self, object: Value) {
        if self.has_journal() {
            self.shade(object);
        }
    }

    /// Whether a write to `owner` is the reload's doing, is the first of its kind, and may be to an object that is older.
    fn is_news(&mut self, owner: Value, key: Option<Value>) -> bool {
        let (is_finalizing, key) = (self.is_finalizing(), key.map(|key| (key.tag() as u8, key.bits())));
        self.may_predate_journal(owner)
            && self.journal.as_mut().is_some_and(|journal| {
                journal.is_finalizing == is_finalizing && journal.recorded.insert((owner.bits() as usize, key))
            })
    }

    /// Keys of a table are about to move.
    #[inline]
    pub(super) fn journal_layout(&mut self, table: Gc<Table>) {
        if self.has_journal() {
            self.record_layout(table);
        }
    }

    #[cold]
    fn record_layout(&mut self, table: Gc<Table>) {
        let is_known = self.journal.as_ref().is_some_and(|journal| journal.layouts.contains_key(&table));
        if !is_known && self.may_predate_journal(table.into()) {
            let layout = self.layout_of(table);
            self.keep_without_limit(layout.keys().chain([table.into()]));
            if let Some(journal) = &mut self.journal {
                journal.layouts.insert(table, layout);
            }
        }
    }

    pub(crate) fn journal_cell(&mut self, cell: Gc<LuaCell>) -> Result<(), Pending> {
        if self.is_news(cell.into(), None) { self.record(Undo::Cell(cell, cell.get())) } else { Ok(()) }
    }

    pub(crate) fn journal_entry(&mut self, table: Gc<Table>, key: Value) -> Result<(), Pending> {
        if key.is_nil() || key.as_float().is_some_and(f64::is_nan) || !self.is_news(table.into(), Some(key)) {
            return Ok(());
        }
        let value = self.get(table, key);
        self.record(Undo::Entry(table, key, value))
    }

    pub(crate) fn journal_table(&mut self, table: Gc<Table>) -> Result<(), Pending> {
        if !self.is_news(table.into(), None) {
            return Ok(());
        }
        let pairs = self.pairs_of(table);
        self.record(Undo::Table(table, pairs))
    }

    pub(crate) fn journal_metatable(&mut self, table: Gc<Table>) -> Result<(), Pending> {
        // No entry has the key nil.
        let is_news = self.is_news(table.into(), Some(Value::NIL));
        if is_news { self.record(Undo::Metatable(table, table.metatable.get())) } else { Ok(()) }
    }

    /// Has the writes of a coroutine that is about to run recorded too.
    #[cold]
    pub(crate) fn journal_thread(&mut self, thread: Gc<Thread>) {
        if !thread.hook.is_journalled.get() {
            self.keep_without_limit(std::iter::once(thread.into()));
            self.journal.iter_mut().for_each(|journal| journal.threads.push(thread));
            thread.set_journalled(true);
        }
    }
}
