//! Running code: calls, the dispatcher, protected calls, coroutines, and the operations that may call a metamethod.
//!
//! Every way of running a frame gives `Result<Returned, Pending>`. On `Ok`, the frame has gone and the top frame is its
//! caller. On `Err`, the slot holds a signal and all script frames are still there: only native frames have gone. The
//! dispatcher can carry on from the script frames alone, so whoever calls script code first records in its own frame what
//! to do with the results.

mod call;
mod callback;
mod close;
mod compiled;
mod coroutine;
mod deoptimise;
mod direct;
mod directory;
mod dispatch;
mod entry;
mod hook;
mod index;
mod locals;
mod loops;
mod metered;
mod nested;
mod operators;
mod poll;
mod protect;
mod routines;
mod task;
mod visit;

pub use callback::POLL_CALLBACK;
pub use compiled::{Compiler, JitLink, Trampoline};
pub use coroutine::{Refusal, Resumed};
pub use direct::NativeBody;
pub use dispatch::{Dispatchers, MAX_DEPTH, NESTED_WINDOW};
pub use entry::Entry;
pub use locals::Local;
pub use loops::last_loop_value;
pub use nested::{AfterYield, Mark};
pub(crate) use protect::protected_call;
pub(crate) use routines::ROUTINES;
pub use task::TaskOutcome;

pub use crate::signal::Failure;
