//! What Windows and WebAssembly do in place of the calls that only Unix has.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, SeekFrom};
use std::process::{Command, ExitStatus};

use super::device::Misuse;

/// A script's string as a path, a command or a variable's name.
pub fn os_string(bytes: &[u8]) -> OsString {
    String::from_utf8_lossy(bytes).into_owned().into()
}

pub fn run_in_foreground(mut command: Command) -> io::Result<ExitStatus> {
    command.status()
}

pub fn fatal_signal(_: ExitStatus) -> Option<i32> {
    None
}

pub fn close(_: File) -> io::Result<()> {
    Ok(())
}

pub fn read_standard_exactly(buffer: &mut [u8]) -> io::Result<usize> {
    io::stdin().read(buffer)
}

pub fn seek_standard<Stream>(_: Stream, _: SeekFrom) -> io::Result<u64> {
    Err(misuse(Misuse::NotSeekable))
}

pub fn misuse(misuse: Misuse) -> io::Error {
    io::Error::other(match misuse {
        Misuse::WrongDirection => "Bad file descriptor",
        Misuse::NotSeekable => "Illegal seek",
    })
}
