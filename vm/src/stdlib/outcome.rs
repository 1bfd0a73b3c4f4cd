//! What `io` and `os` return for the outcome of a system call.

use std::io;

use crate::native::{Call, NativeResult};
use crate::object::Value;
use crate::platform::{self, Exit};

/// Returns nil, the message, and the error's number. The message starts with `path`, if there is one.
#[cold]
pub(super) fn ret_failure(call: &mut Call, error: &io::Error, path: Option<&[u8]>) -> NativeResult {
    let (cause, number) = platform::describe(error);
    let message = path.map_or_else(|| cause.clone().into_bytes(), |path| [path, b": ", cause.as_bytes()].concat());
    let message = call.new_string(&message)?;
    call.ret_all(&[Value::NIL, message.into(), i64::from(number).into()])
}

/// Returns true, or the failure.
pub(super) fn ret_status(call: &mut Call, outcome: io::Result<()>, path: Option<&[u8]>) -> NativeResult {
    match outcome {
        Ok(()) => call.ret(true),
        Err(error) => ret_failure(call, &error, path),
    }
}

/// Returns whether a command succeeded, how it ended, and its status or signal.
pub(super) fn ret_exit(call: &mut Call, exit: Exit) -> NativeResult {
    let (how, number) = match exit {
        Exit::Code(code) => (call.objects.string("exit"), code),
        Exit::Signal(signal) => (call.objects.string("signal"), signal),
    };
    call.ret_all(&[(exit == Exit::Code(0)).then_some(true).into(), how.into(), i64::from(number).into()])
}
