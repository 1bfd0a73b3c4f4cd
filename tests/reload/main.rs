//! Hot reload, as a host, a script and a user of the command see it.

mod command;
mod definitions;
mod failures;
mod functions;
mod library;
mod memory;
mod registry;
mod reports;
#[path = "../support/mod.rs"]
mod support;
mod top_level;
mod watcher;
mod world;
