//! The platform on WebAssembly, where `std` already answers every use of a file or a process with an error.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, SeekFrom};
use std::process::Command;

use super::device::Misuse;
pub use super::portable::*;
use crate::text::date::ZoneRule;

/// Whether `os.execute` has a shell to run.
pub const HAS_SHELL: bool = false;

/// Seconds since 1970, if the system has a clock.
pub fn unix_time() -> Option<i64> {
    None
}

/// The processor time that this process has used, if the system can tell.
pub fn cpu_seconds() -> Option<f64> {
    None
}

/// The system's time zone, as the rule in force at each timestamp.
pub fn local_zone() -> impl Fn(i64) -> ZoneRule {
    |_| ZoneRule::universal()
}

/// A new file without a name, gone once it is closed.
pub fn temporary_file() -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Creates an empty file with a fresh name, and returns that name.
pub fn temporary_name() -> io::Result<Vec<u8>> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Removes a file.
pub fn remove(_: &[u8]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Renames a file.
pub fn rename(_: &[u8], _: &[u8]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// A script's string as a path, a command or a variable's name.
pub fn os_string(bytes: &[u8]) -> OsString {
    String::from_utf8_lossy(bytes).into_owned().into()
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

pub fn shell(line: &[u8]) -> Command {
    Command::new(os_string(line))
}

pub fn at_exit(_: extern "C" fn()) {}
