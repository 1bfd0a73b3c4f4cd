//! Who owns a runtime, and who may touch it when. The crate's soundness rests on these rules.
//!
//! - Every [`Lua`] and every call in progress is an **owner**. When the last owner goes, the runtime **closes**: finalizers
//!   run and all Rust data is dropped. Handles keep only the heap's memory, so a handle inside a callback makes no cycle.
//! - The context is reached through a `Session`, which proves that this thread holds the lock. `Session::with`
//!   lends it for one step at a time, and nothing that is borrowed from it outlasts the step.
//! - A raw value is good only until something may collect. Host code may always collect, and a `Drop` is host code. So
//!   whatever must outlast host code lies in a frame, a `Handle` or a `Pin`. For what a host function returns,
//!   `Results` sees to that.
//! - Host code runs only while the signal slot is empty, and never unwinds into the vm. The vm owns host data only
//!   as `Guarded`, and never a panic's payload.

mod app_data;
mod guarded;
mod handle;
mod panics;
mod remote;
mod session;
mod shared;
mod sync;
mod weak_callback;

pub use app_data::{AppDataRef, AppDataRefMut};
pub(crate) use guarded::Guarded;
pub(crate) use handle::Handle;
pub use remote::InterruptHandle;
pub(crate) use remote::Pin;
pub(crate) use session::Session;
pub use shared::{Lua, WeakLua};
pub(crate) use sync::Ref;
use sync::{Lock, Locked};
pub use sync::{MaybeSend, MaybeSync};
pub(crate) use weak_callback::WeakCallback;

pub use crate::lua::{GcGenParams, GcIncParams, GcMode, LuaOptions};

/// A value as the vm has it.
pub(crate) type Raw = perilune_vm::object::Value;
