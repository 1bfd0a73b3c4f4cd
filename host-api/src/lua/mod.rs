//! The methods of [`Lua`](crate::Lua), a file for each topic.

#[cfg(feature = "c-modules")]
mod c_modules;
mod clock;
mod create;
mod gc;
mod jit;
mod output;
mod registry;
mod setup;
mod standalone;
mod stress;
mod type_metatables;
mod warnings;

pub use gc::{GcGenParams, GcIncParams, GcMode};
pub use jit::{CompiledUnit, ExitCount, FunctionCost, JitMode, JitStage, JitStats};
pub use registry::RegistryKey;
pub use setup::{LuaOptions, StdLib};
