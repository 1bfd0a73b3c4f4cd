//! What `io` and `os` return for the outcome of a system call.

use std::io;

use crate::native::{Call, NativeResult};
use crate::object::{Pending, Value};
use crate::platform::{self, Exit};

/// Nil, the message, and the error's number. The message starts with `path`, if there is one. It may collect.
pub fn failure_values(call: &mut Call, error: &io::Error, path: Option<&[u8]>) -> Result<[Value; 3], Pending> {
    let (cause, number) = platform::describe(error);
    let message = path.map_or_else(|| cause.clone().into_bytes(), |path| [path, b": ", cause.as_bytes()].concat());
    Ok([Value::NIL, call.new_string(&message)?.into(), i64::from(number).into()])
}

#[cold]
pub(super) fn ret_failure(call: &mut Call, error: &io::Error, path: Option<&[u8]>) -> NativeResult {
    let values = failure_values(call, error, path)?;
    call.ret_all(&values)
}

/// Returns true, or the failure.
pub(super) fn ret_status(call: &mut Call, outcome: io::Result<()>, path: Option<&[u8]>) -> NativeResult {
    match outcome {
        Ok(()) => call.ret(true),
        Err(error) => ret_failure(call, &error, path),
    }
}

/// Whether a command succeeded, how it ended, and its status or signal.
pub fn exit_values(call: &mut Call, exit: Exit) -> [Value; 3] {
    let (how, number) = match exit {
        Exit::Code(code) => (call.objects.string("exit"), code),
        Exit::Signal(signal) => (call.objects.string("signal"), signal),
    };
    [(exit == Exit::Code(0)).then_some(true).into(), how.into(), i64::from(number).into()]
}

pub(super) fn ret_exit(call: &mut Call, exit: Exit) -> NativeResult {
    let values = exit_values(call, exit);
    call.ret_all(&values)
}
