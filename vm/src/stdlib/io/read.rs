//! Reading from a file by formats, once or as an iterator.

use std::io;

use super::file::File;
use crate::native::{Call, NativeResult};
use crate::object::{Pending, Slot, Value};
use crate::platform::{self, Device, Stream};
use crate::stdlib::buffer::Buffer;
use crate::stdlib::outcome::ret_failure;
use crate::stdlib::streams::show_prompt;

/// The most formats that an iterator takes.
const MAX_LINE_FORMATS: usize = 250;

// The upvalues of an iterator. Its formats follow.
const FILE: usize = 0;
const CLOSES_AT_END: usize = 1;

/// Why a read gave nothing.
enum Failure {
    System(io::Error),
    Signal(Pending),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::System(error)
    }
}

impl From<Pending> for Failure {
    fn from(pending: Pending) -> Self {
        Self::Signal(pending)
    }
}

/// Reads by the formats from argument `first` on.
pub(super) fn read(call: &mut Call, file: File, first: usize) -> NativeResult {
    let arguments = call.count();
    match push_items(call, file, first) {
        Ok(()) => call.ret_from(arguments),
        Err(Failure::System(error)) => ret_failure(call, &error, None),
        Err(Failure::Signal(pending)) => Err(pending),
    }
}

/// Returns an iterator over the file that is the first argument, by the formats that follow it.
pub(super) fn lines(call: &mut Call, closes_at_end: bool) -> NativeResult {
    call.check(call.count() - 1 <= MAX_LINE_FORMATS, MAX_LINE_FORMATS + 2, "too many arguments")?;
    let mut upvalues: Vec<Value> = call.stack.values().iter().map(Slot::get).collect();
    upvalues.insert(CLOSES_AT_END, closes_at_end.into());
    let results = [call.objects.new_native(next_line, &upvalues, None).into(), Value::NIL, Value::NIL, upvalues[FILE]];
    call.ret_all(if closes_at_end { &results } else { &results[..1] })
}

fn next_line(call: &mut Call) -> NativeResult {
    let file = call.upvalue(FILE);
    let file = File::of(call, file)?.filter(File::is_open).ok_or_else(|| call.error("file is already closed"))?;
    call.resize(1);
    call.closure().values()[CLOSES_AT_END + 1..].iter().for_each(|format| call.push(format.get()));
    let arguments = call.count();
    match push_items(call, file, 2) {
        Ok(()) if call.arg(arguments + 1).is_truthy() => return call.ret_from(arguments),
        Ok(()) if call.upvalue(CLOSES_AT_END).is_truthy() => _ = file.close(call)?,
        Ok(()) => {}
        Err(Failure::System(error)) => return Err(call.error(platform::describe(&error).0)),
        Err(Failure::Signal(pending)) => return Err(pending),
    }
    call.ret_none()
}

/// Pushes an item for each format, up to and including the first that is nil.
fn push_items(call: &mut Call, file: File, first: usize) -> Result<(), Failure> {
    let mut open = file.stream(call)?;
    let stream = &mut *open.lock();
    let outcome = push_items_of(call, stream, first);
    stream.end_read();
    outcome
}

#[inline]
fn push_items_of(call: &mut Call, stream: &mut Stream, first: usize) -> Result<(), Failure> {
    let last = call.count();
    if last < first {
        let line = read_line(call, stream, false)?;
        call.push(line);
        return Ok(());
    }
    if !call.make_room(last)? {
        return Err(call.error("stack overflow (too many arguments)").into());
    }
    for number in first..=last {
        let item = read_item(call, stream, number)?;
        call.push(item);
        if item.is_nil() {
            break;
        }
    }
    Ok(())
}

/// The input that is ready, for a read that is sure to take `wanted` bytes. An interrupt ends the wait for it.
#[inline]
fn fill<'a>(call: &mut Call, stream: &'a mut Stream, wanted: u64) -> Result<&'a [u8], Failure> {
    if !stream.has_input() && matches!(stream.device(), Device::StandardInput | Device::Reader(_)) {
        show_prompt(call);
    }
    stream.fill_unless(wanted.try_into().unwrap_or(usize::MAX), || Ok(call.check_halt()?))
}

fn read_item(call: &mut Call, stream: &mut Stream, number: usize) -> Result<Value, Failure> {
    if call.arg(number).as_number().is_some() {
        let count = call.integer(number)?;
        if count < 0 {
            return Err(call.out_of_memory().into());
        }
        return if fill(call, stream, 1)?.is_empty() { Ok(Value::NIL) } else { read_bytes(call, stream, count as u64) };
    }
    let format = call.text(number)?;
    match format.bytes().strip_prefix(b"*").unwrap_or(format.bytes()).first() {
        Some(b'l') => read_line(call, stream, false),
        Some(b'L') => read_line(call, stream, true),
        Some(b'a') => read_bytes(call, stream, u64::MAX),
        Some(b'n') => read_number(call, stream),
        _ => Err(call.bad_argument(number, "invalid format").into()),
    }
}

fn read_line(call: &mut Call, stream: &mut Stream, keeps_break: bool) -> Result<Value, Failure> {
    let mut line = Buffer::default();
    loop {
        let ready = fill(call, stream, Stream::A_LINE as u64)?;
        if let Some(end) = memchr::memchr(b'\n', ready) {
            let tail = &ready[..end + usize::from(keeps_break)];
            let string = if line.len() == 0 {
                call.new_string(tail)?
            } else {
                line.append(call, tail).and_then(|()| line.finish(call))?
            };
            stream.consume(end + 1);
            return Ok(string.into());
        }
        let length = ready.len();
        if length == 0 {
            return Ok(if line.len() == 0 { Value::NIL } else { line.finish(call)?.into() });
        }
        line.append(call, ready)?;
        stream.consume(length);
        call.check_halt()?;
    }
}

/// Reads `count` bytes, or as many as there are.
fn read_bytes(call: &mut Call, stream: &mut Stream, mut count: u64) -> Result<Value, Failure> {
    let mut bytes = Buffer::new(call);
    while count > 0 {
        let ready = fill(call, stream, count)?;
        let length = count.min(ready.len() as u64) as usize;
        if length == 0 {
            break;
        }
        bytes.append(call, &ready[..length])?;
        stream.consume(length);
        count -= length as u64;
        call.check_halt()?;
    }
    Ok(bytes.finish(call)?.into())
}

fn read_number(call: &mut Call, stream: &mut Stream) -> Result<Value, Failure> {
    loop {
        let ready = fill(call, stream, 1)?;
        let spaces = ready.iter().take_while(|&&byte| crate::number::is_space(byte)).count();
        let is_all_space = spaces > 0 && spaces == ready.len();
        if ready.is_empty() {
            return Ok(Value::NIL);
        }
        stream.consume(spaces);
        if !is_all_space {
            return Ok(stream.read_number()?.into());
        }
        call.check_halt()?;
    }
}
