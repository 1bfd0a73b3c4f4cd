//! Perilune's virtual machine: everything that runs Lua except the JIT.
//!
//! Hosts depend on the `perilune` crate. This one is its engine, and its API may change in any release.

pub mod bytecode;
pub mod chunk;
pub mod compiled;
pub mod compiler;
pub mod debugger;
pub mod exec;
pub mod gc;
pub mod heap;
pub mod interpreter;
mod interrupts;
pub mod limits;
pub mod native;
pub mod number;
pub mod object;
mod objects;
pub mod packed;
pub mod platform;
pub mod profile;
pub mod reload;
pub mod runtime;
mod signal;
mod stack;
pub mod stdlib;
pub mod syntax;
pub mod text;
pub mod version;

pub use runtime::{Context, Runtime};

/// Whether this is a checked build: one with debug assertions, in which every stress setting works.
pub const IS_CHECKED: bool = cfg!(debug_assertions);
