//! The platform on Unix and Windows.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "windows.rs")]
mod family;

use std::fs::File;
use std::io;
use std::time::SystemTime;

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
    let zone = system_zone();
    move |timestamp| {
        // Time zone code fails in years far from the present, where the rules repeat with the calendar anyway.
        let cycle = timestamp.div_euclid(CYCLE).clamp(-10, 10);
        zone(cycle * CYCLE + timestamp.rem_euclid(CYCLE))
    }
}

/// Has C's `exit` call `handler`.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a safe function that cannot unwind.
    unsafe { libc::atexit(handler) };
}

/// A new file without a name, gone once it is closed.
pub fn temporary_file() -> io::Result<File> {
    tempfile::tempfile()
}

/// A fresh name for a file. As in C, Unix creates that file, and Windows does not.
pub fn temporary_name() -> io::Result<Vec<u8>> {
    let mut path = tempfile::Builder::new().prefix("lua_").tempfile()?.into_temp_path();
    path.disable_cleanup(cfg!(unix));
    Ok(path.as_os_str().as_encoded_bytes().to_vec())
}
