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

mod code;
mod cycle;
mod limit;
mod mark;
mod pace;
mod shrink;
mod strings;
mod weak;

pub use crate::runtime::{GcMode, GcSettings};
