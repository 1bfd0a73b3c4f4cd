//! Hot reload: new code for a running program, which keeps its state.
//!
//! A [`Module`] is one version of a source. [`Lua::boot`](crate::Lua::boot) runs it, and
//! [`Lua::reload`](crate::Lua::reload) brings that run up to another version. A [`Registry`] shares versions between
//! runtimes, and with the feature `watch` a `Watcher` publishes them as files are saved.
//!
//! ```
//! use perilune::{Function, Lua, Module};
//!
//! let version = |step| format!("local n = 0 return {{ next = function() n = n + {step} return n end }}");
//! let lua = Lua::new();
//! lua.boot(&Module::compile("counter", version(1))?)?;
//! let next: Function = lua.export("counter", "next")?;
//! assert_eq!(next.call::<i64>(())?, 1);
//!
//! lua.reload(&Module::compile("counter", version(10))?)?;
//! assert_eq!(next.call::<i64>(())?, 11);
//! # perilune::Result::Ok(())
//! ```
//!
//! `docs/hot-reload.md` in the repository has the rules.

mod module;
mod registry;
mod restart;
#[cfg(feature = "watch")]
mod watcher;

pub use module::Module;
pub use perilune_vm::reload::{Note as ReloadNote, Report as ReloadReport};
pub use registry::Registry;
#[cfg(feature = "watch")]
pub use watcher::Watcher;
