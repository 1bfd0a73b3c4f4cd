//! The `perilune` command, as a shell sees it.

mod errors;
mod exits;
#[cfg(all(target_arch = "x86_64", unix))]
mod jit;
mod options;
mod repl;
mod run;
#[cfg(unix)]
mod signals;
#[cfg(unix)]
mod streams;
#[path = "../support/mod.rs"]
mod support;
#[cfg(unix)]
mod terminal;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod zones;
