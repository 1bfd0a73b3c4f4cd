//! The collector: precise, non-moving, and generational by sticky marks.
//!
//! A marked object is old. A **minor** collection keeps the marks, so it traces only young objects, from the roots and from
//! the old objects that were written to. A **major** one starts with no marks. Either works in **steps** of bounded length,
//! between which the script runs, though most minor ones take a single step. `cycle` has their phases.
//!
//! One invariant serves both: *an object whose `guard` is set points to nothing that the collector has yet to hear of*.
//! Scanning sets the guard. The write barrier restores the invariant in one of two ways. A small object loses its guard and
//! is remembered, to be scanned again. A large table keeps it, and the stored value is marked instead, so that one store
//! never costs a scan of a million slots. Stacks have no barrier: the running coroutines are roots, and one that yields is
//! remembered.
//!
//! A step's length does not depend on the size of the heap, but for what has to be done while the script stands still: scanning
//! the roots, clearing the weak values that have died, and sweeping shapes, code, prototypes and interned strings.
//!
//! Shapes, classes and compiled code hold objects weakly. Only a major collection looks at most
//! of those, so whoever makes such a pointer shades its target, which keeps it until then.
//!
//! Collections run only at polls, and where a function says that it may collect. They take a [`Collector`], which only the
//! whole context can give. The write barrier itself is a method of [`Objects`], since every store needs it.

mod awaiting;
mod census;
mod code;
mod coroutines;
mod cycle;
mod finalize;
mod limit;
mod mark;
mod owners;
mod pace;
mod revive;
mod shrink;
mod strings;
mod weak;
mod work;

use census::Census;
use cycle::Cycle;
use pace::Pace;
pub use pace::{GcMode, GcSettings};
use revive::Finalizers;
use weak::Weak;

use crate::Context;
use crate::heap::Gc;
use crate::interrupts::{Activity, Interrupts};
use crate::object::{Foreign, Table, Value};
use crate::objects::Objects;
use crate::stack::Stack;

/// The collector's own state, between and during collections.
#[derive(Default)]
pub struct GcState {
    settings: GcSettings,
    pace: Pace,
    cycle: Cycle,
    /// Remembered objects that this collection has yet to scan again.
    rescanned: Vec<Value>,
    /// Large tables, each with the index that its scan has reached.
    unfinished: Vec<(Gc<Table>, usize)>,
    weak: Weak,
    /// A buffer for the values of a compiled frame.
    scanned: Vec<Value>,
    finalizers: Finalizers,
    /// The userdata and native functions that own Rust data.
    owners: Census,
    coroutines: Census,
    /// How many of the listed prototypes have survived a collection.
    old_protos: usize,
    /// The Rust data of dead objects. Dropping it may use the context, so that waits for the step to end.
    undropped: Vec<Box<dyn Foreign>>,
    /// Tables and coroutines that hold far more memory than they use. Moving that waits for the step to end, too.
    oversized: Vec<Value>,
    is_finalizing: bool,
    verifies_heap: bool,
}

impl GcState {
    pub fn settings(&self) -> GcSettings {
        self.settings
    }

    /// Whether a `__gc` is running. Those that fall due meanwhile wait for it.
    pub fn is_finalizing(&self) -> bool {
        self.is_finalizing
    }

    /// Whether a collection has left work for a point where script code may run.
    #[inline]
    fn has_deferred_work(&self) -> bool {
        self.finalizers.released() + self.undropped.len() + self.oversized.len() > 0
    }

    /// Whether [`Context::run_finalizers`] has anything to do.
    #[inline]
    pub(crate) fn has_finalizers_due(&self) -> bool {
        !self.is_finalizing && self.has_deferred_work()
    }

    /// Whether a weak table has lost an entry since this was last asked.
    pub(crate) fn take_cleared_weak_entry(&mut self) -> bool {
        std::mem::take(&mut self.weak.has_cleared)
    }

    /// Has a checked build trace the whole heap again after each collection.
    pub(crate) fn set_verifies_heap(&mut self, verifies: bool) {
        self.verifies_heap = verifies;
    }
}

/// The parts of a runtime that a collection works on. It cannot run script code, and runs none of the host's.
pub struct Collector<'a> {
    state: &'a mut GcState,
    objects: &'a mut Objects,
    stack: &'a mut Stack,
    interrupts: &'a Interrupts,
    /// The payload of the signal in flight, which is a root.
    in_flight: Value,
    /// How many dispatchers are running.
    dispatchers: u32,
}

impl Collector<'_> {
    /// Has a profile count `work` as collecting.
    fn timed<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.interrupts.begin_interlude(Activity::Collecting);
        let outcome = work(self);
        self.interrupts.set_activity(before);
        outcome
    }
}

impl Context {
    #[inline]
    pub fn collector(&mut self) -> Collector<'_> {
        Collector {
            state: &mut self.gc,
            objects: &mut self.objects,
            stack: &mut self.stack,
            interrupts: &self.shared_interrupts,
            in_flight: self.pending.payload(),
            dispatchers: self.dispatchers.depth(),
        }
    }
}
