//! The collector: precise, non-moving, and generational by sticky marks.
//!
//! A marked object is old. A **minor** collection keeps the marks, so it traces only young objects, from the roots and from
//! the old objects that were written to. A **major** one starts with no marks, traces in increments between which the
//! script runs, and ends with one short pause. No minor runs meanwhile.
//!
//! One invariant serves both: *an object whose `guard` is set points to nothing that the collector has yet to hear of*.
//! Scanning sets the guard. The write barrier restores the invariant in one of two ways. A small object loses its guard and
//! is remembered, to be scanned again. A large table keeps it, and the stored value is marked instead, so that one store
//! never costs a scan of a million slots. Stacks have no barrier: the running coroutines are roots, and one that stops is
//! remembered.
//!
//! Shapes, classes, prototypes' sole closures and compiled code hold objects weakly. Only a major collection looks at most
//! of those, so whoever makes such a pointer shades its target, which keeps it until then.
//!
//! Collections run only at polls, and where a function says that it may collect.

mod barrier;
mod cycle;
mod finalize;
mod limit;
mod mark;
mod pace;
mod weak;

pub use pace::{GcMode, GcSettings};

use foldhash::HashMap;

use crate::heap::Gc;
use crate::object::{Foreign, Table, Value};

/// The collector's state between and during collections.
#[derive(Default)]
pub(crate) struct Collector {
    settings: GcSettings,
    /// Marked, but not yet scanned.
    gray: Vec<Value>,
    /// Large tables, each with the index that its scan has reached.
    unfinished: Vec<(Gc<Table>, usize)>,
    /// Objects that have lost their guard.
    remembered: Vec<Value>,
    /// The weak tables that this collection has scanned.
    weak: Vec<(Gc<Table>, weak::Mode)>,
    /// For each unmarked key of an ephemeron table, the values that it would keep alive.
    awaiting: HashMap<usize, Vec<Value>>,
    /// Objects that own Rust data, oldest first.
    pub(crate) owners: Vec<Value>,
    old_owners: usize,
    /// Objects with a `__gc`, in the order in which they got it.
    finalizable: Vec<Value>,
    old_finalizable: usize,
    /// Dead objects whose `__gc` is due.
    due: std::collections::VecDeque<Value>,
    /// The Rust data of dead objects. Dropping it may use the context, so that waits for the collection to end.
    doomed: Vec<Box<dyn Foreign>>,
    is_finalizing: bool,
    is_closing: bool,
    /// Whether a major collection has ended since a poll last looked at the running stack's size.
    pub(crate) is_stack_due_to_shrink: bool,
    /// Whether a weak entry has gone since this was last taken.
    pub(crate) cleared_weak_entry: bool,
    /// How many collections have ended. A pointer that nothing marks is good while this stays the same.
    pub(crate) count: u32,
    /// The size of the heap when a poll first found it over the limit, while it still is.
    first_refusal: Option<usize>,
    pace: pace::Pace,
}
