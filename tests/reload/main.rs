//! Hot reload, as a host, a script and a user of the command see it.

mod command;
mod compiled_code;
mod definitions;
mod failures;
mod following;
mod functions;
mod library;
mod loops;
mod memory;
mod registrations;
mod registry;
mod reports;
mod restart;
#[path = "../support/mod.rs"]
mod support;
mod top_level;
mod watcher;
mod world;
