//! The embedding API as a host uses it. Most tests run in every JIT mode.

mod boundary;
mod classes;
mod collector;
mod conversions;
mod debugger;
mod definitions;
mod errors;
mod formatting;
mod hooks;
mod inspection;
mod macros;
mod memory;
mod panics;
mod plain_fields;
mod profile;
mod reentry;
mod runtime;
mod scope;
#[cfg(feature = "send")]
mod send;
mod serde;
mod settings;
#[cfg(unix)]
mod storage;
mod streams;
mod support;
mod thread_events;
mod userdata;
mod values;
mod versions;
