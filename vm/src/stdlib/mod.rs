//! Lua's standard library. It is safe Rust, written against [`crate::native`].

pub mod base;
pub mod coroutine;

use crate::Context;
use crate::object::Pending;

/// Adds one library to a runtime.
pub type Opener = fn(&mut Context) -> Result<(), Pending>;

/// Every library by its name, in the order of opening.
pub const LIBRARIES: &[(&str, Opener)] = &[("_G", base::open), ("coroutine", coroutine::open)];
