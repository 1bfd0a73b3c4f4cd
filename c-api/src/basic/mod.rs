//! The functions of `lua.h`, by topic. `export` says how they are written.

pub(crate) mod calls;
pub(crate) mod chunks;
mod collector;
mod coroutines;
mod debug;
mod hooks;
mod operators;
mod push;
pub(crate) mod read;
mod stack;
pub(crate) mod states;
mod tables;
pub(crate) mod texts;
mod variables;

pub use calls::{lua_callk, lua_pcallk, lua_yieldk};
pub use chunks::{lua_dump, lua_load};
pub use coroutines::*;
pub use debug::{lua_getinfo, lua_getstack};
pub use hooks::*;
pub use operators::*;
pub use push::*;
pub use read::*;
pub use stack::*;
pub use states::{
    lua_atpanic, lua_close, lua_getallocf, lua_ident, lua_newstate, lua_setallocf, lua_setcstacklimit, lua_setwarnf,
    lua_version, lua_warning, luaL_newstate,
};
pub use tables::*;
pub use variables::*;
