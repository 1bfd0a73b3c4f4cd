//! Lua's standard library. It is safe Rust, written against [`crate::native`].

pub mod base;
mod buffer;
pub mod coroutine;
pub mod debug;
pub mod io;
mod kept;
pub mod math;
pub mod os;
pub mod outcome;
pub mod package;
pub mod position;
pub mod sandbox;
pub mod streams;
pub mod string;
pub mod table;
pub mod utf8;

use crate::Context;
use crate::object::Pending;

/// Adds one library to a runtime.
pub type Opener = fn(&mut Context) -> Result<(), Pending>;

/// Every library by its name, in the order of opening.
pub const LIBRARIES: &[(&str, Opener)] = &[
    ("_G", base::open),
    ("package", package::open),
    ("coroutine", coroutine::open),
    ("table", table::open),
    ("io", io::open),
    ("os", os::open),
    ("string", string::open),
    ("math", math::open),
    ("utf8", utf8::open),
    ("debug", debug::open),
];
