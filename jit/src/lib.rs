//! Perilune's JIT: a method compiler from bytecode, by way of SSA, to x86-64. It builds only for x86-64 Unix.
//!
//! Hosts depend on the `perilune` crate. This one's API may change in any release.

mod driver;
mod report;

pub use driver::{Mode, set_dump, set_mode, stats};
pub use report::{CompiledUnit, ExitCount, Stage, Stats};
