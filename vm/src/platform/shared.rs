//! The streams that belong to the process as well as to a runtime: the three standard ones, and every file that is open for
//! writing. As in C, they are flushed when the process exits, whichever thread ends it.

use std::io::{self, StderrLock, StdoutLock};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Once, OnceLock, Weak};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::{Device, Stream, system};

/// How long an exit waits for a stream that another thread is using. One that takes longer is stuck in the system.
const EXIT_PATIENCE: Duration = Duration::from_millis(100);

/// In the order of their opening.
static OPEN: Mutex<Vec<Weak<Mutex<Stream>>>> = Mutex::new(Vec::new());

static STANDARD: OnceLock<[SharedStream; 3]> = OnceLock::new();

/// One of the streams that every process has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standard {
    /// What `io.stdin` reads.
    Input,
    /// Where `print` and `io.stdout` write.
    Output,
    /// Where `io.stderr` writes.
    Error,
}

/// A stream that any thread may use.
#[derive(Clone)]
pub struct SharedStream(Arc<Mutex<Stream>>);

impl SharedStream {
    /// A stream that the process's exit will flush. The device must not be a host's, which only its runtime may call.
    pub fn new(device: Device) -> Self {
        static HOOK: Once = Once::new();
        extern "C" fn on_exit() {
            flush_before_exit();
        }
        HOOK.call_once(|| system::at_exit(on_exit));

        let (stream, mut open) = (Arc::new(Mutex::new(Stream::new(device))), OPEN.lock());
        if open.len() == open.capacity() {
            open.retain(|stream| stream.strong_count() > 0);
            let kept = open.len();
            open.reserve(kept);
        }
        open.push(Arc::downgrade(&stream));
        Self(stream)
    }

    /// The process's one stream of this kind.
    pub fn standard(which: Standard) -> &'static Self {
        let open = || [Device::StandardInput, Device::StandardOutput, Device::StandardError].map(Self::new);
        &STANDARD.get_or_init(open)[which as usize]
    }

    /// Waits until no other thread is using it.
    #[inline]
    pub fn lock(&self) -> Locked<'_> {
        Locked::new(self.0.lock())
    }

    /// The stream, unless another thread is using it.
    pub fn try_lock(&self) -> Option<Locked<'_>> {
        self.0.try_lock().map(Locked::new)
    }
}

/// The sole use of a shared stream.
///
/// Writing to standard output or error takes the lock that `std` has for it, which a host may hold while it runs a script. So
/// that lock must be taken first, and mutable access does so.
pub struct Locked<'a> {
    stream: MutexGuard<'a, Stream>,
    output: Option<StdoutLock<'static>>,
    error: Option<StderrLock<'static>>,
}

impl<'a> Locked<'a> {
    #[inline]
    fn new(stream: MutexGuard<'a, Stream>) -> Self {
        Self { stream, output: None, error: None }
    }

    /// [`Stream::write`], which takes no second lock while the buffer has room.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.stream.append(bytes) { Ok(()) } else { self.deref_mut().write(bytes) }
    }

    /// [`Stream::flush`], which takes no second lock if nothing is waiting.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.has_output() { self.deref_mut().flush() } else { Ok(()) }
    }
}

impl Deref for Locked<'_> {
    type Target = Stream;

    #[inline]
    fn deref(&self) -> &Stream {
        &self.stream
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Stream {
        match self.stream.device() {
            Device::StandardOutput if self.output.is_none() => {
                self.output = Some(MutexGuard::unlocked(&mut self.stream, || io::stdout().lock()));
            }
            Device::StandardError if self.error.is_none() => {
                self.error = Some(MutexGuard::unlocked(&mut self.stream, || io::stderr().lock()));
            }
            _ => {}
        }
        &mut self.stream
    }
}

/// Flushes every shared stream, and gives unread input back to whoever reads standard input next.
pub fn flush_before_exit() {
    let open: Vec<_> = OPEN.lock().iter().filter_map(Weak::upgrade).collect();
    let mut may_block = Vec::new();
    // A failure can no longer be reported. Files go first, so that a pipe which is never read cannot hold them up.
    for shared in &open {
        let is_input = STANDARD.get().is_some_and(|[input, ..]| Arc::ptr_eq(shared, &input.0));
        // A thread that is blocked on input holds the lock, but then there is no buffered input to give back.
        match shared.try_lock_for(if is_input { Duration::ZERO } else { EXIT_PATIENCE }) {
            Some(stream) if stream.has_output() && stream.device().may_block() => may_block.push(shared),
            Some(mut stream) => _ = stream.synchronize(),
            None => {}
        }
    }
    for stream in may_block.into_iter().filter_map(|shared| shared.try_lock_for(EXIT_PATIENCE)) {
        _ = Locked::new(stream).flush();
    }
}
