//! Files that both C and the `io` library use.
//!
//! A `luaL_Stream` is the truth about such a file, whoever made it: the library passes each operation to its `FILE`, and
//! takes it for closed once `closef` is null. A file of the library's gets its `FILE` when C first looks at it.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::io::{self, SeekFrom};
use std::os::fd::{AsFd, AsRawFd, IntoRawFd};
use std::process::Child;
use std::ptr::NonNull;
use std::sync::{Arc, Once};

use libc::FILE;
use perilune_vm::Context;
use perilune_vm::heap::Gc;
use perilune_vm::object::{Builtin, Userdata, Value};
use perilune_vm::platform::{Buffering, Device, Relay, SharedStream, Standard, Stream};
use perilune_vm::stdlib::io::{View, accept_foreign_files, close_file, view_of};

use crate::abi::{lua_CFunction, luaL_Stream};
use crate::function::{as_c_function, c_function};

unsafe extern "C" {
    static stdin: *mut FILE;
    static stdout: *mut FILE;
    static stderr: *mut FILE;
    fn flockfile(file: *mut FILE);
    fn funlockfile(file: *mut FILE);
    fn getc_unlocked(file: *mut FILE) -> c_int;
}

/// The `closef` of the library's files. Its caller has already made that null, so it puts that right.
static CLOSE: Builtin = Builtin::new("close", |call| {
    let mut stream = call.arg(1).as_userdata().and_then(stream_of).ok_or_else(|| call.bad_type(1, "FILE*"))?;
    // SAFETY: the view lives as long as its file, which the frame holds.
    unsafe { stream.as_mut() }.closef = own_closer();
    close_file(call)
});

fn own_closer() -> Option<lua_CFunction> {
    as_c_function((&CLOSE).into())
}

/// A `luaL_Stream`, which is kept alive by `owner` if it is the library's, and otherwise by the userdata that it lies in.
#[derive(Clone)]
struct CFile {
    stream: NonNull<luaL_Stream>,
    owner: Option<Arc<UnsafeCell<luaL_Stream>>>,
}

// SAFETY: a `FILE` has a lock of its own. Another thread comes here only to flush at exit, and writes nothing else.
unsafe impl Send for CFile {}

impl CFile {
    /// It is closed if `file` is null.
    fn new(file: *mut FILE) -> Self {
        #[allow(clippy::arc_with_non_send_sync, reason = "see the type's `Send`")]
        let owner =
            Arc::new(UnsafeCell::new(luaL_Stream { f: file, closef: own_closer().filter(|_| !file.is_null()) }));
        Self { stream: NonNull::from(&*owner).cast(), owner: Some(owner) }
    }

    fn fields(&self) -> luaL_Stream {
        // SAFETY: see the type.
        unsafe { self.stream.read() }
    }

    fn mark_closed(&self) {
        // SAFETY: see the type.
        unsafe { (*self.stream.as_ptr()).closef = None };
    }

    /// Whether closing it is the library's job.
    fn is_own(&self) -> bool {
        let address = |closer: Option<lua_CFunction>| closer.map(|closer| closer as usize);
        self.owner.is_some() && address(self.fields().closef) == address(own_closer())
    }

    fn file(&self) -> io::Result<*mut FILE> {
        let luaL_Stream { f, closef } = self.fields();
        if closef.is_none() || f.is_null() { Err(io::Error::from_raw_os_error(libc::EBADF)) } else { Ok(f) }
    }

    /// Runs `read` on the open file, which gives a count of bytes.
    fn reading(&self, read: impl FnOnce(*mut FILE) -> usize) -> io::Result<usize> {
        let file = self.file()?;
        // SAFETY: the file is open.
        unsafe { libc::clearerr(file) };
        let count = read(file);
        // SAFETY: as above.
        check(count > 0 || unsafe { libc::ferror(file) } == 0).map(|()| count)
    }
}

fn check(has_succeeded: bool) -> io::Result<()> {
    if has_succeeded { Ok(()) } else { Err(io::Error::last_os_error()) }
}

impl Relay for CFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // SAFETY: the file is open, and the buffer has that size.
        self.reading(|file| unsafe { libc::fread(buffer.as_mut_ptr().cast(), 1, buffer.len(), file) })
    }

    fn read_line(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // SAFETY: the file is open, and this thread holds its lock while it reads.
        self.reading(|file| unsafe {
            let mut count = 0;
            flockfile(file);
            while count < buffer.len() && buffer[..count].last() != Some(&b'\n') {
                let Ok(byte) = getc_unlocked(file).try_into() else { break };
                buffer[count] = byte;
                count += 1;
            }
            funlockfile(file);
            count
        })
    }

    fn unread(&mut self, byte: u8) -> bool {
        // SAFETY: the file is open.
        self.file().is_ok_and(|file| unsafe { libc::ungetc(byte.into(), file) } != libc::EOF)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        // SAFETY: the file is open, and there are that many bytes.
        check(unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), self.file()?) } == bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        // SAFETY: the file is open.
        check(unsafe { libc::fflush(self.file()?) } == 0)
    }

    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let (offset, base) = match to {
            SeekFrom::Start(offset) => (offset as i64, libc::SEEK_SET),
            SeekFrom::Current(offset) => (offset, libc::SEEK_CUR),
            SeekFrom::End(offset) => (offset, libc::SEEK_END),
        };
        let file = self.file()?;
        // SAFETY: the file is open.
        unsafe { check(libc::fseeko(file, offset, base) == 0).map(|()| libc::ftello(file) as u64) }
    }

    fn set_buffering(&mut self, buffering: Buffering) -> io::Result<()> {
        let mode = match buffering {
            Buffering::None => libc::_IONBF,
            Buffering::Line => libc::_IOLBF,
            Buffering::Full => libc::_IOFBF,
        };
        // SAFETY: the file is open, and makes its own buffer.
        check(unsafe { libc::setvbuf(self.file()?, std::ptr::null_mut(), mode, Stream::BUFFER_SIZE) } == 0)
    }

    fn close(self: Box<Self>) -> io::Result<()> {
        // The userdata of a file that C has made may have been freed by now.
        if self.owner.is_none() || !self.is_own() {
            return Ok(());
        }
        let file = self.file()?;
        self.mark_closed();
        // SAFETY: the file is open, and nothing uses it again.
        check(unsafe { libc::fclose(file) } == 0)
    }
}

impl View for CFile {
    fn address(&self) -> usize {
        self.stream.as_ptr().expose_provenance()
    }

    fn is_open(&self) -> bool {
        self.fields().closef.is_some()
    }

    fn take_closer(&self, context: &mut Context) -> Option<Value> {
        let closer = self.fields().closef.filter(|_| !self.is_own())?;
        self.mark_closed();
        // SAFETY: C has given it as the file's closer.
        Some(unsafe { c_function(context, closer) })
    }
}

/// Lets the `io` library take any `luaL_Stream`.
pub fn accept_streams(context: &mut Context) {
    accept_foreign_files(context, |userdata| {
        let block = userdata.block().filter(|block| block.len() >= size_of::<luaL_Stream>())?;
        let file = CFile { stream: block.cast(), owner: None };
        Some((Box::new(file.clone()), Box::new(file)))
    });
}

/// The `luaL_Stream` of a file that the library has made.
pub fn stream_of(userdata: Gc<Userdata>) -> Option<NonNull<luaL_Stream>> {
    let share =
        |stream: Option<&mut Stream>| Box::new(stream.map_or_else(|| CFile::new(std::ptr::null_mut()), share)) as _;
    NonNull::new(view_of(userdata, share)? as *mut luaL_Stream)
}

fn share(stream: &mut Stream) -> CFile {
    // SAFETY: the C library sets these before the program starts.
    let (input, output, error) = unsafe { (stdin, stdout, stderr) };
    let standard = match stream.device() {
        Device::StandardInput => input,
        Device::StandardOutput => output,
        Device::StandardError => error,
        // C cannot reach a stream of the host's, and gets the process's.
        Device::Reader(_) => return CFile::new(input),
        Device::Writer(_) => return CFile::new(output),
        device => {
            let file = CFile::new(reopen(device).unwrap_or_default());
            if file.is_open() {
                stream.relay_to(Box::new(file.clone()));
            }
            return file;
        }
    };
    // The stream is the whole process's, so what C does to one runtime's view must not close it.
    stream.relay_to(Box::new(CFile::new(standard)));
    CFile::new(standard)
}

/// A `FILE` for a second descriptor of a file or a pipe. Both are closed together.
fn reopen(device: &Device) -> Option<*mut FILE> {
    let (descriptor, mode) = match device {
        Device::File(file, mode) => (file.as_fd(), mode.text()),
        Device::Process(Child { stdin: Some(pipe), .. }, _) => (pipe.as_fd(), c"w"),
        Device::Process(Child { stdout: Some(pipe), .. }, _) => (pipe.as_fd(), c"r"),
        _ => return None,
    };
    let descriptor = descriptor.try_clone_to_owned().ok()?;
    // SAFETY: the descriptor is open, and the `FILE` takes it over.
    let file = NonNull::new(unsafe { libc::fdopen(descriptor.as_raw_fd(), mode.as_ptr()) })?;
    _ = descriptor.into_raw_fd();
    Some(file.as_ptr())
}

/// Sends the process's standard output through C's, so that what modules print keeps its order with what scripts do.
pub fn share_standard_output() {
    static SHARED: Once = Once::new();
    SHARED.call_once(|| drop(share(&mut SharedStream::standard(Standard::Output).lock())));
}
