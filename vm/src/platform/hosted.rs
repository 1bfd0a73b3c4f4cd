//! The platform on Unix and Windows.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, SeekFrom};
use std::process::{Command, ExitStatus};
use std::time::SystemTime;

use super::device::Misuse;
use crate::text::date::{DAYS_PER_CYCLE, ZoneRule};

pub use family::*;

/// Whether `os.execute` has a shell to run.
pub const HAS_SHELL: bool = true;

/// Seconds since 1970, if the system has a clock.
pub fn unix_time() -> Option<i64> {
    Some(match SystemTime::UNIX_EPOCH.elapsed() {
        Ok(since) => since.as_secs() as i64,
        Err(before) => -(before.duration().as_secs() as i64),
    })
}

/// The system's time zone, as the rule in force at each timestamp.
pub fn local_zone() -> impl Fn(i64) -> ZoneRule {
    const CYCLE: i64 = DAYS_PER_CYCLE * 86_400;
    let zone = jiff::tz::TimeZone::try_system().unwrap_or(jiff::tz::TimeZone::UTC);
    move |timestamp| {
        // The zone database ends at the year 9999. Far from the present, its rules repeat with the calendar.
        let cycle = timestamp.div_euclid(CYCLE).clamp(-10, 10);
        let near = jiff::Timestamp::from_second(cycle * CYCLE + timestamp.rem_euclid(CYCLE));
        let info = zone.to_offset_info(near.expect("within 4,400 years of 1970"));
        ZoneRule {
            offset: info.offset().seconds().into(),
            daylight_saving: info.dst().is_dst(),
            abbreviation: info.abbreviation().to_owned(),
        }
    }
}

/// A new file without a name, gone once it is closed.
pub fn temporary_file() -> io::Result<File> {
    tempfile::tempfile()
}

/// Creates an empty file with a fresh name, and returns that name.
pub fn temporary_name() -> io::Result<Vec<u8>> {
    let (_, path) = tempfile::Builder::new().prefix("lua_").tempfile()?.keep()?;
    Ok(path.into_os_string().into_encoded_bytes())
}

#[cfg(unix)]
mod family {
    use std::io::Seek;
    use std::os::unix::{ffi::OsStringExt, process::CommandExt, process::ExitStatusExt};

    use rustix::io::Errno;

    use super::*;

    /// A script's string as a path, a command or a variable's name.
    pub fn os_string(bytes: &[u8]) -> OsString {
        OsString::from_vec(bytes.to_vec())
    }

    /// The processor time that this process has used, if the system can tell.
    pub fn cpu_seconds() -> Option<f64> {
        let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
        Some((time.tv_sec as f64 * 1e6 + (time.tv_nsec / 1000) as f64) / 1e6)
    }

    pub fn shell(line: &[u8]) -> Command {
        let mut command = Command::new("/bin/sh");
        command.arg0("sh").arg("-c").arg(os_string(line));
        command
    }

    pub fn fatal_signal(status: ExitStatus) -> Option<i32> {
        status.signal()
    }

    pub fn seek_standard(stream: impl std::os::fd::AsFd, to: SeekFrom) -> io::Result<u64> {
        File::from(stream.as_fd().try_clone_to_owned()?).seek(to)
    }

    pub fn misuse(misuse: Misuse) -> io::Error {
        match misuse {
            Misuse::WrongDirection => Errno::BADF.into(),
            Misuse::NotSeekable => Errno::SPIPE.into(),
        }
    }
}

#[cfg(not(unix))]
mod family {
    use std::sync::LazyLock;
    use std::time::Instant;

    use super::*;

    /// A script's string as a path, a command or a variable's name.
    pub fn os_string(bytes: &[u8]) -> OsString {
        String::from_utf8_lossy(bytes).into_owned().into()
    }

    /// Elapsed time, which is what C's `clock` gives on Windows.
    pub fn cpu_seconds() -> Option<f64> {
        static FIRST_CALL: LazyLock<Instant> = LazyLock::new(Instant::now);
        Some(FIRST_CALL.elapsed().as_secs_f64())
    }

    pub fn shell(line: &[u8]) -> Command {
        let mut command = Command::new("cmd");
        std::os::windows::process::CommandExt::raw_arg(command.arg("/C"), os_string(line));
        command
    }

    pub fn fatal_signal(_: ExitStatus) -> Option<i32> {
        None
    }

    pub fn seek_standard<Stream>(_: Stream, _: SeekFrom) -> io::Result<u64> {
        Err(misuse(Misuse::NotSeekable))
    }

    pub fn misuse(misuse: Misuse) -> io::Error {
        io::Error::other(misuse.message())
    }
}
