//! What a stream reads from and writes to, without any buffering of its own.

use std::fs::{File, OpenOptions};
use std::io::{self, IsTerminal, Read, Seek, SeekFrom, Write};
use std::process::{Child, ExitStatus, Stdio};

use super::{Stream, crlf, system};

/// A source or a sink of bytes.
pub enum Device {
    /// An open file.
    File(File, OpenMode),
    /// A command, with a pipe to its input or from its output.
    Process(Child, OpenMode),
    /// The process's standard input.
    StandardInput,
    /// The process's standard output.
    StandardOutput,
    /// The process's standard error.
    StandardError,
    /// Input from the host.
    Reader(Box<dyn Read + Send>),
    /// Output to the host.
    Writer(Box<dyn Write + Send>),
    /// What closing leaves.
    Closed,
}

/// A mode of C's `fopen`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenMode {
    letter: u8,
    update: bool,
    is_binary: bool,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It exited with this status.
    Code(i32),
    /// This signal killed it.
    Signal(i32),
}

/// A request that a device cannot serve.
#[derive(Clone, Copy, Debug)]
pub enum Misuse {
    WrongDirection,
    NotSeekable,
}

impl OpenMode {
    /// `r`
    pub const READ: Self = Self { letter: b'r', update: false, is_binary: false };
    /// `w`
    pub const WRITE: Self = Self { letter: b'w', update: false, is_binary: false };
    /// `w+b`
    pub const SCRATCH: Self = Self { letter: b'w', update: true, is_binary: true };

    /// Reads `r`, `w` or `a`, then an optional `+`, then any number of `b`.
    pub fn parse(mode: &[u8]) -> Option<Self> {
        let (&letter, rest) = mode.split_first()?;
        let update = rest.first() == Some(&b'+');
        let flags = &rest[usize::from(update)..];
        (b"rwa".contains(&letter) && flags.iter().all(|&byte| byte == b'b')).then_some(Self {
            letter,
            update,
            is_binary: !flags.is_empty(),
        })
    }

    /// Reads a mode of `popen`: `r` or `w`, and on Windows an optional `b` or `t`.
    pub fn parse_for_command(mode: &[u8]) -> Option<Self> {
        let (&letter, flags) = mode.split_first()?;
        (b"rw".contains(&letter) && (flags.is_empty() || cfg!(windows) && matches!(flags, b"b" | b"t")))
            .then_some(Self { letter, update: false, is_binary: flags == b"b" })
    }

    /// As `fopen` takes it.
    pub fn text(self) -> &'static std::ffi::CStr {
        match (self.letter, self.update) {
            (b'r', false) => c"r",
            (b'w', false) => c"w",
            (_, false) => c"a",
            (b'r', true) => c"r+",
            (b'w', true) => c"w+",
            (_, true) => c"a+",
        }
    }

    fn reads(self) -> bool {
        self.update || self.letter == b'r'
    }

    fn writes(self) -> bool {
        self.update || self.letter != b'r'
    }
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        system::fatal_signal(status).map_or(Exit::Code(status.code().unwrap_or(-1)), Exit::Signal)
    }
}

/// Runs a shell command and waits for it.
pub fn execute(command: &[u8]) -> io::Result<Exit> {
    system::run_in_foreground(system::shell(command)).map(Exit::from)
}

impl Device {
    /// Opens a file.
    pub fn open(path: &[u8], mode: OpenMode) -> io::Result<Device> {
        let mut file = OpenOptions::new()
            .read(mode.reads())
            .write(mode.writes())
            .create(mode.letter != b'r')
            .truncate(mode.letter == b'w')
            .append(mode.letter == b'a')
            .open(system::os_string(path))?;
        if mode.letter == b'a' && !mode.update {
            // This only sets what `seek` reports, and a pipe or a terminal has no position.
            _ = file.seek(SeekFrom::End(0));
        }
        Ok(Device::File(file, mode))
    }

    /// Starts a shell command, to write to its input or else to read its output.
    pub fn spawn(command: &[u8], mode: OpenMode) -> io::Result<Device> {
        let mut shell = system::shell(command);
        let shell = if mode.writes() { shell.stdin(Stdio::piped()) } else { shell.stdout(Stdio::piped()) };
        Ok(Device::Process(shell.spawn()?, mode))
    }

    /// Whether its lines end in CRLF, which a script sees as LF. They do on Windows, unless it was opened as binary.
    pub(super) fn has_crlf(&self) -> bool {
        cfg!(windows)
            && match self {
                Device::File(_, mode) | Device::Process(_, mode) => !mode.is_binary,
                Device::StandardInput | Device::StandardOutput | Device::StandardError => true,
                Device::Reader(_) | Device::Writer(_) | Device::Closed => false,
            }
    }

    /// Whether it takes output.
    pub fn is_writable(&self) -> bool {
        match self {
            Device::File(_, mode) | Device::Process(_, mode) => mode.writes(),
            Device::StandardOutput | Device::StandardError | Device::Writer(_) => true,
            Device::StandardInput | Device::Reader(_) | Device::Closed => false,
        }
    }

    pub(super) fn is_terminal(&self) -> bool {
        match self {
            Device::File(file, _) => file.is_terminal(),
            Device::StandardOutput => io::stdout().is_terminal(),
            Device::StandardError => io::stderr().is_terminal(),
            _ => false,
        }
    }

    /// Whether a write to it may wait for a reader.
    pub(super) fn may_block(&self) -> bool {
        !matches!(self, Device::File(file, _) if file.metadata().is_ok_and(|metadata| metadata.is_file()))
    }

    /// It leaves line ends as they are.
    pub(super) fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Device::File(file, mode) if mode.reads() => file.read(buffer),
            Device::Process(Child { stdout: Some(pipe), .. }, _) => pipe.read(buffer),
            Device::StandardInput if buffer.len() < Stream::BUFFER_SIZE => system::read_standard_exactly(buffer),
            Device::StandardInput => io::stdin().read(buffer),
            Device::Reader(reader) => reader.read(buffer),
            _ => Err(system::misuse(Misuse::WrongDirection)),
        }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if !self.has_crlf() {
            return self.write_raw(bytes);
        }
        let text = crlf::expand(bytes);
        // A console refuses what is not UTF-8.
        match std::str::from_utf8(&text) {
            Err(_) if self.is_terminal() => self.write_raw(String::from_utf8_lossy(&text).as_bytes()),
            _ => self.write_raw(&text),
        }
    }

    fn write_raw(&mut self, bytes: &[u8]) -> io::Result<()> {
        let sink: &mut dyn Write = match self {
            Device::File(file, _) => file,
            Device::Process(Child { stdin: Some(pipe), .. }, _) => pipe,
            Device::StandardOutput => &mut io::stdout().lock(),
            Device::StandardError => &mut io::stderr().lock(),
            Device::Writer(writer) => writer,
            _ => return Err(system::misuse(Misuse::WrongDirection)),
        };
        sink.write_all(bytes)?;
        sink.flush()
    }

    pub(super) fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match self {
            Device::File(file, _) => file.seek(to),
            Device::StandardInput => system::seek_standard(io::stdin(), to),
            Device::StandardOutput => system::seek_standard(io::stdout(), to),
            Device::StandardError => system::seek_standard(io::stderr(), to),
            _ => Err(system::misuse(Misuse::NotSeekable)),
        }
    }

    /// Closes it. For a command, waits and tells how it ended.
    pub(super) fn close(&mut self) -> io::Result<Option<Exit>> {
        match std::mem::replace(self, Device::Closed) {
            Device::File(file, _) => system::close(file).map(|()| None),
            Device::Process(mut child, _) => {
                child.stdout = None;
                child.wait().map(|status| Some(status.into()))
            }
            _ => Ok(None),
        }
    }
}
