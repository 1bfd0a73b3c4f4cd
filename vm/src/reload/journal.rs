//! The journal of a reload: what tables and cells held before it, so that a failure can be undone.
//!
//! It costs nothing while it is closed. While it is open, the coroutines that take part run as if they had a debug hook. So
//! they are interpreted, and take a slow path before each instruction and each native function, where `observe` records.
//! The places of keys within tables are saved by a checkpoint of the objects, which lasts as long as the journal.

use foldhash::HashSet;

use crate::Context;
use crate::heap::{Gc, OutOfMemory};
use crate::object::{Closure, HookEvents, LuaCell, Pending, Proto, Resync, Slot, Table, Thread, Value};
use crate::objects::Objects;

/// See the module.
pub(crate) struct Journal {
    entries: Vec<Undo>,
    /// The owner and the key of each thing that has been recorded. Only its first content matters.
    recorded: HashSet<(usize, Option<(u8, u64)>)>,
    threads: Vec<Gc<Thread>>,
    /// A list of the objects that the entries name, which keeps them alive.
    kept: Gc<Table>,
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
    /// The events that a coroutine's hook had.
    Hook(Gc<Thread>, HookEvents),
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
            Self::Hook(thread, _) => ([thread.into(), Value::NIL, Value::NIL], &[]),
            Self::Succession(old, new) => ([old.into(), new.into(), Value::NIL], &[]),
            Self::Forwarded(closure, proto) => ([closure.into(), proto.into(), Value::NIL], &[]),
        };
        fixed.into_iter().chain(pairs.iter().flat_map(|&(key, value)| [key, value]))
    }
}

impl Objects {
    fn undo(&mut self, undo: Undo) {
        // A key that comes back needs no more room than it had, unless the table has been rebuilt. If even that is refused,
        // the rest is still put back.
        match undo {
            Undo::Cell(cell, value) => self.set_cell(cell, value),
            Undo::Entry(table, key, value) => _ = self.try_set(table, key, value),
            Undo::Table(table, pairs) => {
                let cleared = self.pairs_of(table).into_iter().map(|(key, _)| (key, Value::NIL));
                cleared.chain(pairs).for_each(|(key, value)| _ = self.try_set(table, key, value));
            }
            Undo::Metatable(table, metatable) => self.set_metatable(table.into(), metatable),
            Undo::Hook(thread, events) => {
                thread.set_hook_events(events);
                self.code.resync.add(Resync::HOOK);
            }
            Undo::Succession(old, new) => self.make_newest(old, new),
            Undo::Forwarded(closure, proto) => {
                // The rejected code must not go on taking this closure for its only one.
                self.count_closure(closure.proto.replace(proto), None);
                self.remember(closure.into());
            }
        }
    }
}

/// An open journal, beside the objects that it records.
pub(super) struct Recorder<'a> {
    journal: &'a mut Journal,
    objects: &'a mut Objects,
    /// Whether the code that runs is the reload's, and not a finalizer that has interrupted it.
    is_reloading: bool,
}

impl Recorder<'_> {
    /// Keeps a value alive until the journal closes.
    pub(super) fn keep(&mut self, value: Value) -> Result<(), OutOfMemory> {
        let kept = self.journal.kept;
        if value.is_collectable() {
            self.objects.set_list(kept, kept.array().len(), &[Slot::new(value)])
        } else {
            Ok(())
        }
    }

    pub(super) fn push(&mut self, undo: Undo) -> Result<(), OutOfMemory> {
        undo.objects().try_for_each(|object| self.keep(object))?;
        self.journal.entries.push(undo);
        Ok(())
    }

    /// [`Recorder::push`] where no signal can be raised. A closure is forwarded only once, which bounds what this adds.
    pub(super) fn push_without_limit(&mut self, undo: Undo) {
        self.objects.keep_for_checkpoint(undo.objects());
        self.journal.entries.push(undo);
    }

    /// Whether a write to `owner` is the reload's doing, is the first of its kind, and may be to an object that is older.
    fn must_record(&mut self, owner: Value, key: Option<Value>) -> bool {
        let place = (owner.bits() as usize, key.map(|key| (key.tag() as u8, key.bits())));
        self.is_reloading && self.objects.may_predate_checkpoint(owner) && self.journal.recorded.insert(place)
    }

    pub(super) fn cell(&mut self, cell: Gc<LuaCell>) -> Result<(), OutOfMemory> {
        if self.must_record(cell.into(), None) { self.push(Undo::Cell(cell, cell.get())) } else { Ok(()) }
    }

    pub(super) fn entry(&mut self, table: Gc<Table>, key: Value) -> Result<(), OutOfMemory> {
        if key.is_nil() || key.as_float().is_some_and(f64::is_nan) || !self.must_record(table.into(), Some(key)) {
            return Ok(());
        }
        let value = self.objects.get(table, key);
        self.push(Undo::Entry(table, key, value))?;
        self.objects.save_length(table);
        Ok(())
    }

    pub(super) fn table(&mut self, table: Gc<Table>) -> Result<(), OutOfMemory> {
        if !self.must_record(table.into(), None) {
            return Ok(());
        }
        let pairs = self.objects.pairs_of(table);
        self.push(Undo::Table(table, pairs))?;
        self.objects.save_length(table);
        Ok(())
    }

    /// A coroutine's hook, whose function is its entry in `functions`. That table may be newer than the journal.
    fn hook(&mut self, thread: Gc<Thread>, functions: Gc<Table>) -> Result<(), OutOfMemory> {
        if !self.must_record(thread.into(), None) {
            return Ok(());
        }
        let function = self.objects.get(functions, thread.into());
        self.push(Undo::Entry(functions, thread.into(), function))?;
        self.push(Undo::Hook(thread, thread.hook.events()))
    }

    pub(super) fn metatable(&mut self, table: Gc<Table>) -> Result<(), OutOfMemory> {
        // No entry has the key nil.
        let must_record = self.must_record(table.into(), Some(Value::NIL));
        if must_record { self.push(Undo::Metatable(table, table.metatable.get())) } else { Ok(()) }
    }
}

impl Context {
    #[inline]
    pub(crate) fn has_journal(&self) -> bool {
        self.journal.is_some()
    }

    pub(super) fn recorder(&mut self) -> Option<Recorder<'_>> {
        let journal = self.journal.as_deref_mut()?;
        let is_reloading = journal.is_finalizing == self.gc.is_finalizing();
        Some(Recorder { journal, objects: &mut self.objects, is_reloading })
    }

    /// Has `write` record something if the journal is open, and throws if there is no memory for it.
    pub(super) fn record(
        &mut self,
        write: impl FnOnce(&mut Recorder) -> Result<(), OutOfMemory>,
    ) -> Result<(), Pending> {
        self.recorder().as_mut().map_or(Ok(()), write).map_err(|_| self.out_of_memory())
    }

    /// A script is about to change the hook of a coroutine.
    pub(crate) fn journal_hook(&mut self, thread: Gc<Thread>) -> Result<(), Pending> {
        if !self.has_journal() {
            return Ok(());
        }
        let functions = self.hook_functions()?;
        self.record(|journal| journal.hook(thread, functions))
    }

    /// Has the writes of a coroutine that is about to run recorded too.
    #[cold]
    pub(crate) fn journal_thread(&mut self, thread: Gc<Thread>) {
        if let Some(journal) = self.journal.as_mut().filter(|_| !thread.is_journalled.get()) {
            self.objects.keep_for_checkpoint([thread.into()]);
            journal.threads.push(thread);
            thread.set_journalled(true);
        }
    }

    pub(super) fn open_journal(&mut self) {
        self.objects.code.is_reloading = true;
        let (kept, is_finalizing) = (self.objects.new_table(0, 0), self.gc.is_finalizing());
        self.objects.begin_checkpoint();
        self.objects.keep_for_checkpoint([kept.into()]);
        let (entries, recorded, threads) = Default::default();
        self.journal = Some(Box::new(Journal { entries, recorded, threads, kept, is_finalizing }));
        self.journal_thread(self.stack.thread());
    }

    pub(super) fn close_journal(&mut self) {
        let Some(journal) = self.journal.take() else { return };
        journal.threads.iter().for_each(|thread| thread.set_journalled(false));
        self.objects.end_checkpoint();
        self.objects.code.is_reloading = false;
        self.with_compiler(|compiler, context| compiler.start_over(context));
        // The poll callback may have had to wait.
        self.interrupts().request_poll();
    }

    /// Puts back all that has been recorded.
    pub(super) fn roll_back_journal(&mut self) {
        while let Some(undo) = self.journal.as_mut().and_then(|journal| journal.entries.pop()) {
            self.objects.undo(undo);
        }
        self.objects.restore_layouts();
    }
}
