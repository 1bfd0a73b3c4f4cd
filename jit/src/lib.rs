//! Perilune's JIT: a method compiler from bytecode, by way of SSA, to x86-64 or AArch64. For a platform that it does
//! not support, the crate is empty.
//!
//! Hosts depend on the `perilune` crate. This one's API may change in any release.

#![cfg(any(
    all(target_arch = "x86_64", any(unix, windows)),
    all(target_arch = "aarch64", any(target_os = "linux", target_os = "macos"))
))]

#[cfg(target_arch = "aarch64")]
mod a64;
mod branches;
mod build;
mod codegen;
mod compile;
mod driver;
mod effects;
mod exits;
mod foreign;
mod gates;
mod helpers;
mod history;
mod ir;
mod layout;
#[cfg(feature = "disassembler")]
mod listing;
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
#[cfg(target_arch = "x86_64")]
mod x64;

pub use driver::{Mode, set_dump, set_mode, stats, tune};
pub use report::{Attempts, CompiledUnit, ExitCount, Stage, Stats};
