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
#![cfg_attr(feature = "send", allow(clippy::arc_with_non_send_sync, reason = "the runtime's lock guards them"))]

mod boundary;
pub mod chunk;
mod convert;
pub mod debug;
#[cfg(feature = "debugger")]
mod debugger;
mod definitions;
pub mod error;
mod features;
mod limits;
mod lua;
mod object;
pub mod prelude;
mod profile;
pub mod reload;
mod scope;
#[cfg(feature = "serde")]
pub mod serde;
// It is public only for paths that were written for mlua, such as `state::GcMode`.
#[doc(hidden)]
#[allow(rustdoc::private_intra_doc_links, reason = "its documentation is for this crate's own readers")]
pub mod state;
mod task;
mod types;
pub mod userdata;

pub use bstr::BString;
pub use either::Either;
#[cfg(feature = "c-modules")]
pub use perilune_c_api::ffi::{self, lua_CFunction, lua_State};

pub use chunk::{AsChunk, Chunk, ChunkMode};
#[doc(hidden)]
pub use convert::Deferred;
pub use convert::{FromLua, FromLuaMulti, IntoLua, IntoLuaMulti, MultiValue, Variadic};
pub use debug::{HookTriggers, VmState};
#[cfg(feature = "debugger")]
pub use debugger::{Debugger, Launch, OutputStream, Parting};
pub use definitions::Definitions;
#[doc(hidden)]
pub use definitions::Type as DefinedType;
#[cfg(feature = "schemars")]
pub use definitions::Typed;
pub use error::{Error, ErrorContext, ExternalError, ExternalResult, Result, Thrown, Traceback, TracebackFrame};
use features::LIKE_MLUA;
pub use lua::{
    CompiledUnit, ExitCount, FunctionCost, GcGenParams, GcIncParams, GcMode, JitMode, JitStage, JitStats, LuaOptions,
    RegistryKey, StdLib,
};
pub use object::ObjectLike;
pub use perilune_vm::version::LuaVersion;
pub use profile::{FunctionTime, LineTime, Profile};
#[cfg(feature = "watch")]
pub use reload::Watcher;
pub use reload::{Module, Registry, ReloadNote, ReloadReport};
pub use scope::Scope;
pub use state::{AppDataRef, AppDataRefMut, InterruptHandle, Lua, MaybeSend, MaybeSync, WeakLua};
#[cfg(feature = "async")]
pub use task::{AsyncCallFuture, AsyncThread};
pub use task::{Budget, Task};
pub use types::function::{self, Function};
pub use types::string::{self, BorrowedBytes, BorrowedStr, LuaString};
pub use types::table::{self, Table};
pub use types::thread::{self, Thread, ThreadStatus};
pub use types::value::Value::Nil;
pub use types::value::{Integer, LightUserData, Number, Value};
pub use userdata::{
    AnyUserData, Class, Held, MetaMethod, UserData, UserDataFields, UserDataMethods, UserDataOwned, UserDataRef,
    UserDataRefMut, UserDataRegistry,
};

#[cfg(feature = "serde")]
pub use self::serde::{DeserializeOptions, LuaSerdeExt, SerializableValue, SerializeOptions};

/// A userdata converts to the type by a clone of its value.
#[cfg(feature = "macros")]
pub use perilune_macros::FromLua;
/// Each named field becomes a field in Lua, and [`userdata_impl`] adds the methods.
///
/// | `#[lua(...)]` on a field | Meaning |
/// |---|---|
/// | `get`, `set` | Only this access. A field that is read must be `Clone`. |
/// | `name = "..."` | Its name in Lua. |
/// | `skip` | Scripts do not see it. |
///
/// ```
/// use perilune::{Lua, UserData, userdata_impl};
///
/// #[derive(UserData)]
/// struct Circle {
///     radius: f64,
/// }
///
/// #[userdata_impl]
/// impl Circle {
///     #[lua(infallible)]
///     fn new(radius: f64) -> Self {
///         Self { radius }
///     }
///
///     #[lua(getter, infallible)]
///     fn diameter(&self) -> f64 {
///         self.radius * 2.0
///     }
/// }
///
/// let lua = Lua::new();
/// lua.globals().set("Circle", lua.create_proxy::<Circle>()?)?;
/// assert_eq!(lua.load("Circle.new(4).diameter").eval::<f64>()?, 8.0);
/// # perilune::Result::Ok(())
/// ```
#[cfg(feature = "macros")]
pub use perilune_macros::UserData;
/// Lua code that is written in place, where `$name` moves a Rust variable in.
///
/// The code must also be valid as Rust tokens: strings take double quotes, and `//` starts a comment.
///
/// ```
/// let (lua, name) = (perilune::Lua::new(), "moon");
/// assert_eq!(lua.load(perilune::chunk! { return "hello, " .. $name }).eval::<String>()?, "hello, moon");
/// # perilune::Result::Ok(())
/// ```
#[cfg(feature = "macros")]
pub use perilune_macros::chunk;
/// It is for the `impl` blocks of a type that derives [`UserData`](macro@UserData). A generic type can have only one.
///
/// A function returns a [`Result`], and is a method if it takes `self` in any form. A `&Lua` parameter is supplied, and
/// `&str`, `&[u8]`, `&T` and `&mut T` borrow from the script's argument. A constant becomes a constant.
///
/// | `#[lua(...)]` on an item | Meaning |
/// |---|---|
/// | `infallible` | It returns a plain value. |
/// | `getter`, `setter` | It reads or writes a field. |
/// | `field` | It is called once, and its plain result is a constant. |
/// | `meta` | It goes in the metatable. |
/// | `name = "..."` | Its name in Lua. |
/// | `skip` | Scripts do not see it. |
#[cfg(feature = "macros")]
pub use perilune_macros::userdata_impl;

/// The name that [`LuaString`] has in older versions of mlua.
#[doc(hidden)]
pub type String = LuaString;

/// Keeps the traits that only this crate may implement closed.
mod sealed {
    pub trait Sealed {}
}
