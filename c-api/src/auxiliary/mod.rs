//! The functions of `lauxlib.h` and `lualib.h`, by topic. `export` says how they are written.

mod arguments;
mod buffer;
mod libraries;
mod metatables;
mod references;
mod results;

pub use arguments::*;
pub use buffer::*;
pub use libraries::*;
pub use metatables::*;
pub use references::*;
pub use results::*;
