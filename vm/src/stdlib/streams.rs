//! The streams of a runtime: its three standard ones, which a host may redirect, and the files that are open.
//!
//! `print`, `loadfile` and the `io` library share them. No script code runs while a stream is borrowed.

use std::cell::{RefCell, RefMut};
use std::io::{self, Read, Write};
use std::ops::{Deref, DerefMut};
use std::rc::{Rc, Weak};

use crate::Context;
use crate::limits::Halt;
use crate::object::Pending;
pub use crate::platform::Standard;
use crate::platform::{Buffering, Device, Locked, SharedStream, Stream};

/// What a shell reports for a program that a closed pipe has ended.
const CLOSED_PIPE_STATUS: i32 = 141;

/// A runtime's reference to a stream, until that is closed.
#[derive(Clone)]
pub(super) struct Handle(Rc<RefCell<Option<Open>>>);

/// A stream that is open.
pub(super) struct Open {
    owner: Owner,
    /// Whether a script has been told that nobody reads it.
    is_broken: bool,
}

enum Owner {
    /// A host's stream, or one that is only read. It needs no lock.
    Runtime(Stream),
    Process(SharedStream),
    /// A standard stream that this runtime has not used, and so need never wait for.
    Unused(Standard),
}

/// The sole use of a stream.
pub(super) enum Access<'a> {
    Owned(&'a mut Stream),
    Locked(Locked<'a>),
}

struct Streams {
    standard: [Handle; 3],
    /// Where a standard stream goes on to, while it is copied.
    copied: [Option<Handle>; 3],
    opened: Vec<Weak<RefCell<Option<Open>>>>,
    exits_on_any_closed_pipe: bool,
}

impl Default for Streams {
    fn default() -> Self {
        let standard = [Standard::Input, Standard::Output, Standard::Error].map(Owner::Unused).map(Handle::new);
        Self { standard, copied: Default::default(), opened: Vec::new(), exits_on_any_closed_pipe: false }
    }
}

impl Handle {
    fn new(owner: Owner) -> Self {
        Self(Rc::new(RefCell::new(Some(Open::new(owner)))))
    }

    /// A new stream for a file or a command, which [`flush_all`] knows of.
    pub fn open(context: &mut Context, device: Device) -> Self {
        if !device.is_writable() {
            return Self::private(Stream::new(device));
        }
        let handle = Self::new(Owner::Process(SharedStream::new(device)));
        let opened = &mut context.extensions.get::<Streams>().opened;
        if opened.len() == opened.capacity() {
            opened.retain(|stream| stream.upgrade().is_some_and(|stream| Self(stream).is_open()));
            opened.reserve(opened.len());
        }
        opened.push(Rc::downgrade(&handle.0));
        handle
    }

    /// A stream that only this runtime uses.
    pub fn private(stream: Stream) -> Self {
        Self::new(Owner::Runtime(stream))
    }

    pub fn standard(context: &mut Context, which: Standard) -> Self {
        context.extensions.get::<Streams>().standard[which as usize].clone()
    }

    /// The stream, unless it is closed. To a host's writer that calls back into Lua, its own stream looks closed.
    #[inline]
    pub fn borrow(&self) -> Option<RefMut<'_, Open>> {
        RefMut::filter_map(self.0.try_borrow_mut().ok()?, Option::as_mut).ok()
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.borrow().is_some()
    }

    /// Takes the stream out to close it.
    pub fn take(&self) -> Option<Open> {
        // Closing a pipe that has failed is how a script handles that, so it is not held against the script.
        self.0.try_borrow_mut().ok()?.take().map(|open| Open::new(open.owner))
    }
}

impl Open {
    fn new(owner: Owner) -> Self {
        Self { owner, is_broken: false }
    }

    /// Waits until no other thread is using it.
    #[inline]
    pub fn lock(&mut self) -> Access<'_> {
        if let Owner::Unused(which) = self.owner {
            self.share(which);
        }
        match &mut self.owner {
            Owner::Runtime(stream) => Access::Owned(stream),
            Owner::Process(shared) => Access::Locked(shared.lock()),
            Owner::Unused(_) => unreachable!("it has just been shared"),
        }
    }

    #[cold]
    fn share(&mut self, which: Standard) {
        self.owner = Owner::Process(SharedStream::standard(which).clone());
    }

    /// The stream, unless another thread is using it.
    fn try_lock(&mut self) -> Option<Access<'_>> {
        match &mut self.owner {
            Owner::Runtime(stream) => Some(Access::Owned(stream)),
            Owner::Process(shared) => shared.try_lock().map(Access::Locked),
            Owner::Unused(which) => SharedStream::standard(*which).try_lock().map(Access::Locked),
        }
    }

    /// Passes on the outcome of anything that may have written to the stream. But if nobody reads it any more, the script may
    /// have to exit, as a C program would by `SIGPIPE`.
    #[inline]
    pub fn check<T>(&mut self, context: &mut Context, outcome: io::Result<T>) -> Result<io::Result<T>, Pending> {
        if let Err(error) = &outcome {
            self.check_failure(context, error)?;
        }
        Ok(outcome)
    }

    #[cold]
    fn check_failure(&mut self, context: &mut Context, error: &io::Error) -> Result<(), Pending> {
        if error.kind() == io::ErrorKind::BrokenPipe && matches!(self.owner, Owner::Process(_)) {
            let is_standard = matches!(self.lock().device(), Device::StandardOutput | Device::StandardError);
            // A host's script gets one chance to handle the failure of a pipe that it opened itself.
            let was_broken = std::mem::replace(&mut self.is_broken, true);
            if is_standard || was_broken || context.extensions.get::<Streams>().exits_on_any_closed_pipe {
                flush_all(context);
                return Err(context.raise_halt(Halt::Exit { code: CLOSED_PIPE_STATUS, close: false }));
            }
        }
        // A host's writer may have failed by asking for a halt.
        context.check_halt()
    }
}

impl Access<'_> {
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Owned(stream) => stream.write(bytes),
            Self::Locked(stream) => stream.write(bytes),
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Owned(stream) => stream.flush(),
            Self::Locked(stream) => stream.flush(),
        }
    }
}

impl Deref for Access<'_> {
    type Target = Stream;

    #[inline]
    fn deref(&self) -> &Stream {
        match self {
            Self::Owned(stream) => stream,
            Self::Locked(stream) => stream,
        }
    }
}

impl DerefMut for Access<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Stream {
        match self {
            Self::Owned(stream) => stream,
            Self::Locked(stream) => stream,
        }
    }
}

/// Connects a standard stream of this runtime to a host's `device`, after flushing it.
///
/// # Panics
/// If it is called by the device that it replaces.
pub fn redirect(context: &mut Context, which: Standard, device: Device) {
    let copied = context.extensions.get::<Streams>().copied[which as usize].clone();
    let handle = copied.unwrap_or_else(|| Handle::standard(context, which));
    if which != Standard::Input {
        flush(&handle);
    }
    handle.0.replace(Some(Open::new(Owner::Runtime(Stream::new(device)))));
}

/// Has `copy` get all that is written to a standard stream from now on, in place of any earlier one.
pub fn copy_output(context: &mut Context, which: Standard, copy: Option<Box<dyn Write + Send>>) {
    let handle = Handle::standard(context, which);
    let copied = &mut context.extensions.get::<Streams>().copied[which as usize];
    // One that a script has closed stays so.
    if let Some(original) = copied.take().filter(|_| handle.is_open()) {
        handle.0.swap(&original.0);
    }
    if let Some((copy, open)) = copy.and_then(|copy| Some((copy, Handle::take(&handle)?))) {
        let original = copied.insert(Handle::new(open.owner)).clone();
        let tee = Stream::new(Device::Writer(Box::new(Tee { original, copy })));
        handle.0.replace(Some(Open::new(Owner::Runtime(tee))));
    }
}

/// A stream with a copy, whose failures are ignored.
struct Tee {
    original: Handle,
    copy: Box<dyn Write + Send>,
}

// SAFETY: it stays in a stream of one runtime, as do all other references to its handle, and they change threads together.
unsafe impl Send for Tee {}

impl Write for Tee {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        _ = self.copy.write_all(bytes);
        // Only this is flushed from now on, and it keeps nothing, so the original must not either.
        let written = self.original.borrow().map(|mut open| {
            let mut stream = open.lock();
            stream.write(bytes).and_then(|()| stream.flush())
        });
        written.unwrap_or(Ok(())).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.copy.flush()
    }
}

/// Makes the first write to any closed pipe exit, and not only one to standard output or error.
pub fn exit_on_any_closed_pipe(context: &mut Context) {
    context.extensions.get::<Streams>().exits_on_any_closed_pipe = true;
}

/// Hands all the buffered output of this runtime to its devices.
pub fn flush_all(context: &mut Context) {
    let Streams { standard: [_, output, error], opened, .. } = context.extensions.get();
    let opened = opened.iter().filter_map(Weak::upgrade).map(Handle);
    let handles: Vec<_> = [output.clone(), error.clone()].into_iter().chain(opened).collect();
    handles.iter().for_each(flush);
}

fn flush(handle: &Handle) {
    if let Some(mut open) = handle.borrow().filter(|open| !matches!(open.owner, Owner::Unused(_))) {
        // As at the exit of a C program, a failure can no longer be reported.
        _ = open.lock().flush();
    }
}

/// Flushes the unfinished line on a terminal, as C does before it waits for input.
pub(super) fn show_prompt(context: &mut Context) {
    if let Some(mut open) = Handle::standard(context, Standard::Output).borrow()
        && let Some(mut output) = open.try_lock()
        && output.buffering() == Some(Buffering::Line)
    {
        // A failure belongs to the output, not to the read.
        _ = output.flush();
    }
}

/// The next line of standard input with its line break, or its first `limit` bytes. It is empty at the end of the input.
pub fn read_line(context: &mut Context, limit: usize) -> Vec<u8> {
    let (input, mut line) = (Handle::standard(context, Standard::Input), Vec::new());
    let Some(mut open) = input.borrow() else { return line };
    let mut stream = open.lock();
    while line.last() != Some(&b'\n')
        && line.len() < limit
        && let Ok(&[byte, ..]) = stream.fill()
    {
        stream.consume(1);
        line.push(byte);
    }
    line
}

impl Read for Handle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(mut open) = self.borrow() else { return Ok(0) };
        let mut stream = open.lock();
        let on_signal = || Err(io::Error::from(io::ErrorKind::Interrupted));
        let length = stream.fill_unless(buffer.len(), on_signal)?.read(buffer)?;
        stream.consume(length);
        Ok(length)
    }
}

/// Writes part of a line of `print`, which ignores failures. The end of a line is flushed.
pub(super) fn print(context: &mut Context, bytes: &[u8], ends_line: bool) -> Result<(), Pending> {
    let output = Handle::standard(context, Standard::Output);
    let Some(mut open) = output.borrow() else { return Ok(()) };
    let outcome = {
        let mut stream = open.lock();
        stream.write(bytes).and_then(|()| if ends_line { stream.flush() } else { Ok(()) })
    };
    open.check(context, outcome).map(drop)
}
