//! The `perilune` command, as a shell sees it.

mod errors;
mod exits;
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_os = "linux")))]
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
#[cfg(windows)]
mod windows;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod zones;
