//! Perilune's JIT: a method compiler from bytecode, by way of SSA, to x86-64. It builds only for x86-64 Unix.
//!
//! Hosts depend on the `perilune` crate. This one's API may change in any release.

#![cfg(all(target_arch = "x86_64", unix))]

mod build;
mod codegen;
mod compile;
mod driver;
mod effects;
mod exits;
mod gates;
mod helpers;
mod history;
mod ir;
mod layout;
mod masm;
mod memory;
mod passes;
mod perf_map;
mod regalloc;
mod rep;
mod report;
mod routines;
mod stack_share;
mod target;
mod tuning;
mod x64;

pub use driver::{Mode, set_dump, set_mode, stats, tune};
pub use report::{Attempts, CompiledUnit, ExitCount, Stage, Stats};
