//! The collector's state. `gc` acts on it, and states its invariant.

use super::Context;
use super::awaiting::Awaiting;
use crate::heap::{Gc, Header};
use crate::object::{Foreign, Table, Value};

/// The collector's state between and during collections.
#[derive(Default)]
pub(crate) struct Collector {
    pub(crate) settings: GcSettings,
    /// Marked, but not yet scanned.
    pub(crate) gray: Vec<Value>,
    /// Large tables, each with the index that its scan has reached.
    pub(crate) unfinished: Vec<(Gc<Table>, usize)>,
    /// Objects that have lost their guard.
    pub(crate) remembered: Vec<Value>,
    /// The weak tables that this collection has scanned.
    pub(crate) weak: Vec<(Gc<Table>, WeakMode)>,
    /// For each unmarked key of an ephemeron table, the values that it would keep alive.
    pub(crate) awaiting: Awaiting,
    /// The tables in which this collection has passed over a removed key, each with the index that the piece starts at.
    pub(crate) passed_over: Vec<(Gc<Table>, usize)>,
    /// Objects that own Rust data, oldest first.
    pub(crate) owners: Vec<Value>,
    pub(crate) old_owners: usize,
    /// Objects with a `__gc`, in the order in which they got it.
    pub(crate) finalizable: Vec<Value>,
    pub(crate) old_finalizable: usize,
    /// Dead objects whose `__gc` is due.
    pub(crate) due: std::collections::VecDeque<Value>,
    /// The Rust data of dead objects. Dropping it may use the context, so that waits for the collection to end.
    pub(crate) doomed: Vec<Box<dyn Foreign>>,
    /// Tables and coroutines that hold far more memory than they use. Moving that waits for the collection to end, too.
    pub(crate) oversized: Vec<Value>,
    pub(crate) is_finalizing: bool,
    pub(crate) is_closing: bool,
    /// Whether a major collection has ended since a poll last looked at the running stack's size.
    pub(crate) is_stack_due_to_shrink: bool,
    /// Whether a weak entry has gone since this was last taken.
    pub(crate) cleared_weak_entry: bool,
    /// How many collections have ended. A pointer that nothing marks is good while this stays the same.
    pub(crate) count: u32,
    /// The size of the heap when a poll first found it over the limit, while it still is.
    pub(crate) first_refusal: Option<usize>,
    pub(crate) pace: Pace,
}

impl Collector {
    /// The bytes of its lists of objects.
    pub(crate) fn footprint(&self) -> usize {
        let lists = [&self.gray, &self.remembered, &self.owners, &self.finalizable];
        (lists.map(Vec::capacity).iter().sum::<usize>() + self.due.capacity()) * size_of::<Value>()
    }

    /// Gives back the room that its lists no longer need.
    pub(crate) fn shrink_lists(&mut self) {
        let ample = |length: usize| length * 2 + 256;
        for list in [&mut self.gray, &mut self.remembered, &mut self.owners, &mut self.finalizable] {
            list.shrink_to(ample(list.len()));
        }
        self.due.shrink_to(ample(self.due.len()));
    }

    /// Whether a collection has left work for a point where script code may run.
    #[inline]
    pub(crate) fn has_chores(&self) -> bool {
        self.due.len() + self.doomed.len() + self.oversized.len() > 0
    }
}

/// Which collections run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GcMode {
    /// Minor collections, and now and then a major one.
    Generational,
    /// Only major collections.
    Incremental,
}

/// What `collectgarbage` can change. The percentages mean what they do in Lua's manual.
#[derive(Clone, Copy, Debug)]
pub struct GcSettings {
    pub mode: GcMode,
    pub is_running: bool,
    pub pause: u32,
    pub step_multiplier: u32,
    pub major_multiplier: u32,
    /// Collects at every poll and poisons what it frees, to bring out faults in the runtime.
    pub stress: bool,
}

impl Default for GcSettings {
    fn default() -> Self {
        let mode = GcMode::Generational;
        Self { mode, is_running: true, pause: 200, step_multiplier: 100, major_multiplier: 100, stress: false }
    }
}

/// What decides when the next collection runs.
#[derive(Default)]
pub(crate) struct Pace {
    pub(crate) rounds: u32,
    /// The size of the heap after the last major collection, and after the last of either kind.
    pub(crate) live_after_major: usize,
    pub(crate) live: usize,
    /// What has been allocated since the last major collection, as of the last minor one.
    pub(crate) allocated: usize,
    pub(crate) nursery: usize,
    /// The allocation that pays for scanning the weak tables of the last collection again.
    pub(crate) weak_bytes: usize,
}

/// What a weak table holds weakly.
#[derive(Clone, Copy)]
pub(crate) struct WeakMode {
    pub(crate) keys: bool,
    pub(crate) values: bool,
}

impl Context {
    pub(crate) fn register_finalizer(&mut self, object: Value) {
        if let Some(header) = object.header().filter(|header| !header.has(Header::FINALIZABLE))
            && !self.collector.is_closing
        {
            header.set(Header::FINALIZABLE);
            self.collector.finalizable.push(object);
        }
    }

    /// Whether a `__gc` is running. Those that fall due meanwhile wait for it.
    pub fn is_finalizing(&self) -> bool {
        self.collector.is_finalizing
    }
}
