//! `debug.debug`: runs the lines of standard input until one says `cont`.

use crate::exec::Failure;
use crate::native::{Call, NativeResult};
use crate::object::Pending;
use crate::stdlib::base::{compile_chunk, plain_text};
use crate::stdlib::streams::{self, Handle, Standard};

const MAX_COMMAND: usize = 64 << 10;

pub(super) fn debug(call: &mut Call) -> NativeResult {
    loop {
        report(call, b"lua_debug> ");
        let line = streams::read_line(call, MAX_COMMAND);
        if line.is_empty() || line == b"cont\n" {
            return call.ret_none();
        }
        if let Some(message) = run(call, &line)? {
            report(call, &[&message[..], b"\n"].concat());
        }
        call.poll()?;
    }
}

/// Runs a command, and gives the message of its error.
fn run(call: &mut Call, command: &[u8]) -> Result<Option<Vec<u8>>, Pending> {
    let prototype = match compile_chunk(call, command, b"=(debug command)", b"bt")? {
        Ok(prototype) => prototype,
        Err(error) => return Ok(Some(error.message)),
    };
    let globals = call.objects.globals();
    let function = call.objects.instantiate(prototype, globals.into());
    match call.call_protected(function.into(), &[]) {
        Ok(_) => Ok(None),
        Err(Failure::Halt) => Err(call.pending.raise_failure(Failure::Halt)),
        Err(failure) => Ok(Some(plain_text(call, failure.value()).bytes().to_vec())),
    }
}

fn report(call: &mut Call, text: &[u8]) {
    // There is nowhere to report a failure of standard error.
    _ = Handle::standard(call, Standard::Error).borrow().map(|mut open| {
        let mut stream = open.lock();
        stream.write(text).and(stream.flush())
    });
}
