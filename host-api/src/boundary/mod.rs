//! Crossing between the host and scripts, with raw values.
//!
//! Going in, a signal that ends the call becomes an [`Error`](crate::Error), and the slot and the stack are left as they
//! were found. Coming out, an `Err` or a panic becomes a signal. Neither direction allocates unless the call fails.

mod callback;
mod entry;
mod host_error;
mod results;

pub(crate) use callback::run_host_code;
pub(crate) use callback::{Given, Outcome, exclusive};
pub use entry::Entry;
pub(crate) use host_error::HostError;
pub use results::Results;
