//! What is particular to Unix.

use std::ffi::{CStr, OsString, c_int};
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::fd::{AsFd, IntoRawFd};
use std::os::unix::{ffi::OsStringExt, process::CommandExt, process::ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{mem, ptr};

use parking_lot::Mutex;
use rustix::io::Errno;

use crate::platform::device::Misuse;
use crate::text::date::ZoneRule;

/// A script's string as a path, a command or a variable's name.
pub fn os_string(bytes: &[u8]) -> OsString {
    OsString::from_vec(bytes.to_vec())
}

/// Removes a file or an empty directory.
pub fn remove(path: &[u8]) -> io::Result<()> {
    let path = os_string(path);
    if std::fs::symlink_metadata(&path)?.is_dir() { std::fs::remove_dir(path) } else { std::fs::remove_file(path) }
}

/// Renames a file or a directory.
pub fn rename(from: &[u8], to: &[u8]) -> io::Result<()> {
    std::fs::rename(os_string(from), os_string(to))
}

/// The processor time that this process has used, if the system can tell.
pub fn cpu_seconds() -> Option<f64> {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    Some((time.tv_sec as f64 * 1e6 + (time.tv_nsec / 1000) as f64) / 1e6)
}

/// The zone as the system's C library has it. Much of what `TZ` means is left to that library, so only it can say.
pub fn system_zone() -> impl Fn(i64) -> ZoneRule {
    unsafe extern "C" {
        fn tzset();
    }
    // Noticing that the zone has changed takes a system call, so it is done once in a second.
    static CHECKED_AT: AtomicU32 = AtomicU32::new(0);
    let now = super::unix_time().unwrap_or(0) as u32;
    if CHECKED_AT.swap(now, Ordering::Relaxed) != now {
        // SAFETY: it is thread-safe unless the environment changes meanwhile, which callers of `set_var` must rule out.
        unsafe { tzset() };
    }
    |timestamp| rule_at(timestamp).unwrap_or_else(ZoneRule::universal)
}

#[allow(clippy::useless_conversion, reason = "C's types are narrower on some targets")]
fn rule_at(timestamp: i64) -> Option<ZoneRule> {
    let time = timestamp.clamp(libc::time_t::MIN.into(), libc::time_t::MAX.into());
    let mut fields = mem::MaybeUninit::zeroed();
    // SAFETY: both pointers are valid, the result is null or the second, and threads are as for `tzset`.
    let fields = unsafe { libc::localtime_r(&(time as libc::time_t), fields.as_mut_ptr()).as_ref() }?;
    // SAFETY: a name that is not null is a C string, which lasts while the zone is in force.
    let name = (!fields.tm_zone.is_null()).then(|| unsafe { CStr::from_ptr(fields.tm_zone) });
    let offset = i64::from(fields.tm_gmtoff);
    Some(ZoneRule {
        offset,
        leap_seconds: (time + offset - i64::from(fields.tm_sec)).rem_euclid(60),
        daylight_saving: fields.tm_isdst > 0,
        abbreviation: name.unwrap_or_default().to_string_lossy().into_owned(),
    })
}

pub fn shell(line: &[u8]) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg0("sh").arg("-c").arg(os_string(line));
    command
}

/// Runs a command to its end. Meanwhile Ctrl-C and Ctrl-\ affect only the command, as with C's `system`.
pub fn run_in_foreground(mut command: Command) -> io::Result<ExitStatus> {
    /// The commands that are running on any thread, and what the signals did before the first of them.
    static RUNNING: Mutex<(usize, Option<[Muted; 2]>)> = Mutex::new((0, None));
    {
        let (count, muted) = &mut *RUNNING.lock();
        *count += 1;
        muted.get_or_insert_with(|| [libc::SIGINT, libc::SIGQUIT].map(Muted::new));
    }
    let status = command.status();
    let (count, muted) = &mut *RUNNING.lock();
    *count -= 1;
    muted.take_if(|_| *count == 0);
    status
}

/// A signal that has no effect on this process until this is dropped.
struct Muted {
    signal: c_int,
    previous: libc::sigaction,
}

impl Muted {
    fn new(signal: c_int) -> Self {
        extern "C" fn do_nothing(_: c_int) {}
        // A child would inherit `SIG_IGN`, whereas a handler gives way to the default.
        let previous = Self::set_handler(signal, Some(do_nothing));
        if previous.sa_sigaction == libc::SIG_IGN {
            Self::set_handler(signal, None);
        }
        Self { signal, previous }
    }

    /// Without a handler, the signal is ignored. Gives the action that it had.
    fn set_handler(signal: c_int, handler: Option<extern "C" fn(c_int)>) -> libc::sigaction {
        // SAFETY: zero is valid in every field, both pointers are valid, and the one handler here does nothing.
        unsafe {
            let [mut action, mut previous]: [libc::sigaction; 2] = mem::zeroed();
            action.sa_sigaction = handler.map_or(libc::SIG_IGN, |handler| handler as libc::sighandler_t);
            action.sa_flags = libc::SA_RESTART;
            libc::sigaction(signal, &action, &mut previous);
            previous
        }
    }
}

impl Drop for Muted {
    fn drop(&mut self) {
        // This discards one that is still on its way to another thread.
        Self::set_handler(self.signal, None);
        // SAFETY: this puts back what the process had.
        unsafe { libc::sigaction(self.signal, &self.previous, ptr::null_mut()) };
    }
}

pub fn fatal_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Closes a file. Some file systems report a failed write only now.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: the file gives up its descriptor, so nothing uses or closes that again.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Reads standard input past the buffer of `std`, which would take more than is asked for.
pub fn read_standard_exactly(buffer: &mut [u8]) -> io::Result<usize> {
    Ok(rustix::io::read(io::stdin(), buffer)?)
}

pub fn seek_standard(stream: impl AsFd, to: SeekFrom) -> io::Result<u64> {
    File::from(stream.as_fd().try_clone_to_owned()?).seek(to)
}

pub fn misuse(misuse: Misuse) -> io::Error {
    match misuse {
        Misuse::WrongDirection => Errno::BADF.into(),
        Misuse::NotSeekable => Errno::SPIPE.into(),
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::fd::FromRawFd;

    use super::*;
    use crate::platform::{Device, OpenMode, Stream};

    #[test]
    fn a_stream_reports_that_the_system_could_not_close_it() {
        // SAFETY: no descriptor can have this number, so closing it affects nothing else.
        let file = unsafe { File::from_raw_fd(c_int::MAX) };
        let (outcome, _) = Stream::new(Device::File(file, OpenMode::WRITE)).close();
        assert_eq!(outcome.unwrap_err().raw_os_error(), Some(libc::EBADF));
    }
}
