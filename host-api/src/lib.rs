//! Lua 5.4 for Rust hosts: pure Rust, with a JIT, and the API that mlua users know.
//!
//! ```
//! use perilune::{Function, Lua};
//!
//! let lua = Lua::new();
//! lua.globals().set("shout", lua.create_function(|_, text: String| Ok(text.to_uppercase()))?)?;
//! let greet: Function = lua.load("function(name) return shout('hello, ' .. name) end").eval()?;
//! assert_eq!(greet.call::<String>("moon")?, "HELLO, MOON");
//! # perilune::Result::Ok(())
//! ```
//!
//! Start from [`Lua`]. Values cross the boundary through [`IntoLua`] and [`FromLua`], and failures as an [`Error`].

#![warn(missing_docs)]

mod boundary;
pub mod chunk;
mod convert;
pub mod error;
mod lua;
mod state;
mod types;
pub mod userdata;

pub use bstr::BString;
pub use either::Either;

pub use chunk::{AsChunk, Chunk, ChunkMode};
pub use convert::{FromLua, FromLuaMulti, IntoLua, IntoLuaMulti, MultiValue, Variadic};
pub use error::{Error, ErrorContext, ExternalError, ExternalResult, Result, Thrown, Traceback, TracebackFrame};
pub use lua::{
    AppDataRef, AppDataRefMut, CompiledUnit, ExitCount, GcGenParams, GcIncParams, GcMode, JitMode, JitStage, JitStats,
    LuaOptions, RegistryKey, StdLib,
};
pub use state::{InterruptHandle, Lua, MaybeSend, MaybeSync, WeakLua};
pub use types::function::{self, Function};
pub use types::object::ObjectLike;
pub use types::string::{self, BorrowedBytes, BorrowedStr, LuaString};
pub use types::table::{self, Table};
pub use types::thread::{self, Thread, ThreadStatus};
pub use types::value::Value::Nil;
pub use types::value::{Integer, LightUserData, Number, Value};
pub use userdata::AnyUserData;

/// The name that [`LuaString`] has in older versions of mlua.
#[doc(hidden)]
pub type String = LuaString;

/// Keeps the traits that only this crate may implement closed.
mod sealed {
    pub trait Sealed {}
}
