//! What is particular to Windows.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::os::windows::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Instant;

use windows_sys::Win32::Foundation::{
    ERROR_INVALID_HANDLE, ERROR_NEGATIVE_SEEK, ERROR_SEEK_ON_DEVICE, ERROR_SHARING_VIOLATION,
};
use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar};
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, GetFileType, MOVEFILE_COPY_ALLOWED, MoveFileExW};

use crate::platform::device::Misuse;
pub use crate::platform::portable::*;
use crate::text::date::ZoneRule;

/// A script's string as a path, a command or a variable's name. What is not UTF-8 is in the system's code page, as for C.
pub fn os_string(bytes: &[u8]) -> OsString {
    std::str::from_utf8(bytes).map(OsString::from).unwrap_or_else(|_| {
        let length = i32::try_from(bytes.len()).unwrap_or(i32::MAX);
        let mut wide = vec![0; length as usize];
        // SAFETY: each buffer has at least that length.
        let written = unsafe { MultiByteToWideChar(CP_ACP, 0, bytes.as_ptr(), length, wide.as_mut_ptr(), length) };
        OsString::from_wide(&wide[..written as usize])
    })
}

/// Removes a file.
pub fn remove(path: &[u8]) -> io::Result<()> {
    std::fs::remove_file(os_string(path))
}

/// Renames a file or a directory. Unlike Rust's own function, and like C's, it replaces nothing.
pub fn rename(from: &[u8], to: &[u8]) -> io::Result<()> {
    if from.contains(&0) || to.contains(&0) {
        return Err(ErrorKind::InvalidInput.into());
    }
    let [from, to] = [from, to].map(|path| os_string(path).encode_wide().chain([0]).collect::<Vec<u16>>());
    // SAFETY: each name ends in a NUL.
    let is_moved = unsafe { MoveFileExW(from.as_ptr(), to.as_ptr(), MOVEFILE_COPY_ALLOWED) } != 0;
    if is_moved { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// The message and the number that Microsoft's C library has for an error, if it is one that scripts look for.
pub fn as_errno(error: &io::Error) -> Option<(&'static str, i32)> {
    Some(match (error.kind(), error.raw_os_error()?.cast_unsigned()) {
        (ErrorKind::NotFound, _) => ("No such file or directory", 2),
        (_, ERROR_INVALID_HANDLE) => ("Bad file descriptor", 9),
        (ErrorKind::PermissionDenied, _) | (_, ERROR_SHARING_VIOLATION) => ("Permission denied", 13),
        (ErrorKind::AlreadyExists, _) => ("File exists", 17),
        (ErrorKind::InvalidInput | ErrorKind::InvalidFilename, _) | (_, ERROR_NEGATIVE_SEEK) => {
            ("Invalid argument", 22)
        }
        (ErrorKind::StorageFull, _) => ("No space left on device", 28),
        (ErrorKind::NotSeekable, _) => ("Invalid seek", 29),
        (ErrorKind::BrokenPipe, _) => ("Broken pipe", 32),
        _ => return None,
    })
}

pub fn misuse(misuse: Misuse) -> io::Error {
    io::Error::from_raw_os_error(match misuse {
        Misuse::WrongDirection => ERROR_INVALID_HANDLE.cast_signed(),
        Misuse::NotSeekable => ERROR_SEEK_ON_DEVICE.cast_signed(),
    })
}

pub fn seek_standard(stream: impl AsHandle, to: SeekFrom) -> io::Result<u64> {
    // SAFETY: it only asks about the handle.
    let is_file = unsafe { GetFileType(stream.as_handle().as_raw_handle()) } == FILE_TYPE_DISK;
    // On a pipe, a seek would seem to succeed.
    if is_file {
        File::from(stream.as_handle().try_clone_to_owned()?).seek(to)
    } else {
        Err(misuse(Misuse::NotSeekable))
    }
}

/// Elapsed time, which is what C's `clock` gives on Windows.
pub fn cpu_seconds() -> Option<f64> {
    static FIRST_CALL: LazyLock<Instant> = LazyLock::new(Instant::now);
    Some(FIRST_CALL.elapsed().as_secs_f64())
}

pub fn system_zone() -> impl Fn(i64) -> ZoneRule {
    let zone = jiff::tz::TimeZone::try_system().unwrap_or(jiff::tz::TimeZone::UTC);
    move |timestamp| {
        let info = zone.to_offset_info(jiff::Timestamp::from_second(timestamp).expect("within 4,400 years of 1970"));
        ZoneRule {
            offset: info.offset().seconds().into(),
            leap_seconds: 0,
            daylight_saving: info.dst().is_dst(),
            abbreviation: info.abbreviation().to_owned(),
        }
    }
}

pub fn shell(line: &[u8]) -> Command {
    let mut command = Command::new(std::env::var_os("COMSPEC").unwrap_or_else(|| "cmd.exe".into()));
    command.arg("/C").raw_arg(os_string(line));
    command
}
