//! Writing to a file, and controlling its position and its buffer.

use std::io::{self, SeekFrom};

use super::file::File;
use crate::native::{Call, NativeResult};
use crate::object::Kind;
use crate::platform::{Buffering, Stream};
use crate::stdlib::outcome::{failure_values, ret_failure, ret_status};
use crate::stdlib::streams::Access;

/// Writes the arguments from `first` on, and returns the file.
#[inline]
pub(super) fn write(call: &mut Call, file: File, first: usize) -> NativeResult {
    let (mut open, mut outcome, mut total) = (file.stream(call)?, Ok(()), 0);
    let mut stream = open.lock();
    for number in first..=call.count() {
        let written = match call.arg(number).kind() {
            Kind::String(string) => stream.write(string.bytes()).map(|()| string.bytes().len()),
            Kind::Integer(_) | Kind::Float(_) => write_number(call, &mut stream, number),
            _ => return Err(call.bad_type(number, "string")),
        };
        call.check_halt()?;
        if outcome.is_ok() {
            outcome = written.map(|length| total += length as i64);
        }
    }
    drop(stream);
    match open.check(call, outcome)? {
        Ok(()) => call.ret(file),
        Err(error) if call.objects.version.rules().counts_failed_writes => {
            let [nil, message, number] = failure_values(call, &error, None)?;
            call.ret_all(&[nil, message, number, total.into()])
        }
        Err(error) => ret_failure(call, &error, None),
    }
}

fn write_number(call: &mut Call, stream: &mut Access, number: usize) -> io::Result<usize> {
    let (mut text, version) = (call.objects.take_buffer(), call.objects.version);
    call.arg(number).append_to(&mut text, version);
    let shown = text.strip_suffix(b".0").filter(|_| !version.rules().writes_integral_floats).unwrap_or(&text);
    let written = stream.write(shown).map(|()| shown.len());
    call.objects.recycle_buffer(text);
    written
}

pub(super) fn flush(call: &mut Call, file: File) -> NativeResult {
    let outcome = file.operate(call, Stream::synchronize)?;
    ret_status(call, outcome, None)
}

pub(super) fn seek(call: &mut Call) -> NativeResult {
    let file = File::open_argument(call)?;
    let bases = [("set", SeekFrom::Start(0)), ("cur", SeekFrom::Current(0)), ("end", SeekFrom::End(0))];
    let base = call.choice(2, Some(SeekFrom::Current(0)), &bases)?;
    let offset = call.optional(3, Call::integer)?.unwrap_or(0);
    let to = match base {
        // The system refuses a negative offset, which this cast keeps.
        SeekFrom::Start(_) => SeekFrom::Start(offset as u64),
        SeekFrom::Current(_) => SeekFrom::Current(offset),
        SeekFrom::End(_) => SeekFrom::End(offset),
    };
    match file.operate(call, |stream| stream.seek(to))? {
        Ok(position) => call.ret(position as i64),
        Err(error) => ret_failure(call, &error, None),
    }
}

pub(super) fn setvbuf(call: &mut Call) -> NativeResult {
    let file = File::open_argument(call)?;
    let buffering =
        call.choice(2, None, &[("no", Buffering::None), ("full", Buffering::Full), ("line", Buffering::Line)])?;
    // The size is only a hint, in C too.
    call.optional(3, Call::integer)?;
    let outcome = file.operate(call, |stream| stream.set_buffering(buffering))?;
    ret_status(call, outcome, None)
}
