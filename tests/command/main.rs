//! The `perilune` command, as a shell sees it.

mod errors;
mod exits;
mod options;
mod repl;
mod run;
#[cfg(unix)]
mod signals;
#[path = "../support/mod.rs"]
mod support;
#[cfg(unix)]
mod terminal;
