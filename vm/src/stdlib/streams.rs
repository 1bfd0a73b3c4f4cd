//! The streams of a runtime: its three standard ones, which a host may redirect, and the files that are open.
//!
//! `print` and the `io` library share them. No script code runs while a stream is borrowed.

use std::cell::{RefCell, RefMut};
use std::io;
use std::rc::{Rc, Weak};

use crate::Context;
use crate::object::Pending;
use crate::platform::{Device, Stream};
use crate::runtime::Halt;

/// What a shell reports for a program that a closed pipe has ended.
const CLOSED_PIPE_STATUS: i32 = 141;

/// One of the streams that every runtime has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standard {
    /// What `io.stdin` reads.
    Input,
    /// Where `print` and `io.stdout` write.
    Output,
    /// Where `io.stderr` writes.
    Error,
}

/// A stream, until it is closed.
#[derive(Clone)]
pub(super) struct Shared(Rc<RefCell<Option<Stream>>>);

struct Streams {
    standard: [Shared; 3],
    opened: Vec<Weak<RefCell<Option<Stream>>>>,
}

impl Default for Streams {
    fn default() -> Self {
        let devices = [Device::StandardInput, Device::StandardOutput, Device::StandardError];
        Self { standard: devices.map(Shared::new), opened: Vec::new() }
    }
}

impl Shared {
    fn new(device: Device) -> Self {
        Self(Rc::new(RefCell::new(Some(Stream::new(device)))))
    }

    /// A new stream that [`flush_all`] knows of.
    pub fn open(context: &mut Context, device: Device) -> Self {
        let (shared, opened) = (Self::new(device), &mut context.extension::<Streams>().opened);
        if opened.len() == opened.capacity() {
            opened.retain(|stream| stream.upgrade().is_some_and(|stream| Self(stream).is_open()));
            opened.reserve(opened.len());
        }
        opened.push(Rc::downgrade(&shared.0));
        shared
    }

    pub fn standard(context: &mut Context, which: Standard) -> Self {
        context.extension::<Streams>().standard[which as usize].clone()
    }

    /// The stream, unless it is closed. To a host's writer that calls back into Lua, its own stream looks closed.
    #[inline]
    pub fn borrow(&self) -> Option<RefMut<'_, Stream>> {
        RefMut::filter_map(self.0.try_borrow_mut().ok()?, Option::as_mut).ok()
    }

    pub fn is_open(&self) -> bool {
        self.borrow().is_some()
    }

    /// Takes the stream out to close it.
    pub fn take(&self) -> Option<Stream> {
        self.0.try_borrow_mut().ok()?.take()
    }
}

/// Connects a standard stream of this runtime to `device`, after flushing it.
///
/// # Panics
/// If it is called by the device that it replaces.
pub fn redirect(context: &mut Context, which: Standard, device: Device) {
    Shared::standard(context, which).0.replace(Some(Stream::new(device)));
}

/// Hands all buffered output to its devices. A host that ends the process without dropping the runtime calls it first.
pub fn flush_all(context: &mut Context) {
    let streams = context.extension::<Streams>();
    let opened = streams.opened.iter().filter_map(Weak::upgrade).map(Shared);
    for shared in streams.standard.iter().cloned().chain(opened).collect::<Vec<_>>() {
        // As at the exit of a C program, nobody is left to hear of a failure.
        _ = shared.borrow().map(|mut stream| stream.flush());
    }
}

/// The next line of standard input with its line break, or its first `limit` bytes. It is empty at the end of the input.
pub fn read_line(context: &mut Context, limit: usize) -> Vec<u8> {
    let (input, mut line) = (Shared::standard(context, Standard::Input), Vec::new());
    while line.last() != Some(&b'\n')
        && line.len() < limit
        && let Some(mut stream) = input.borrow()
        && let Ok(&[byte, ..]) = stream.fill()
    {
        stream.consume(1);
        line.push(byte);
    }
    line
}

/// Writes part of a line of `print`, which ignores failures. The end of a line is flushed.
pub(super) fn print(context: &mut Context, bytes: &[u8], ends_line: bool) -> Result<(), Pending> {
    let output = Shared::standard(context, Standard::Output);
    let Some(mut stream) = output.borrow() else { return Ok(()) };
    let outcome = stream.write(bytes).and_then(|()| if ends_line { stream.flush() } else { Ok(()) });
    end_if_unread(context, stream, outcome).map(drop)
}

/// Passes on the outcome of a write. But if nobody reads the process's output any more, exits as a C program would.
#[inline]
pub(super) fn end_if_unread(
    context: &mut Context,
    stream: RefMut<Stream>,
    outcome: io::Result<()>,
) -> Result<io::Result<()>, Pending> {
    if outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        && matches!(stream.device(), Device::StandardOutput | Device::StandardError)
    {
        drop(stream);
        flush_all(context);
        return Err(context.raise_halt(Halt::Exit { code: CLOSED_PIPE_STATUS, close: false }));
    }
    if outcome.is_err() {
        // A host's writer may have failed by asking for a halt.
        context.check_halt()?;
    }
    Ok(outcome)
}
