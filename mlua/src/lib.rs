//! Perilune under the name `mlua`. One line moves a whole workspace, with the crates that it depends on:
//!
//! ```toml
//! [patch.crates-io]
//! mlua = { path = "path/to/perilune/mlua" }
//! ```
//!
//! A patch must have a version that its dependents accept, so `mlua/0.11` is this crate again for those that ask for 0.11.

pub use perilune::*;
