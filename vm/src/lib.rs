//! Perilune's virtual machine: everything that runs Lua except the JIT.
//!
//! Hosts depend on the `perilune` crate. This one is its engine, and its API may change in any release.

pub mod bytecode;
pub mod chunk;
pub mod compiler;
pub mod number;
pub mod platform;
pub mod syntax;
pub mod text;
