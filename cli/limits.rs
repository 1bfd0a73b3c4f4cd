//! `--timeout`, `--memory-limit` and `--sandbox`.

use std::path::Path;
use std::time::Duration;

use perilune::{Error, Lua, Result};

use crate::report::Failure;

/// The status with which `timeout` ends too.
pub const TIMED_OUT: i32 = 124;

/// How long after the timeout a run that is stuck in the system, reading input for example, is ended from outside.
const PATIENCE: Duration = Duration::from_secs(1);

/// The limits that the user asked for.
#[derive(Default)]
pub struct Limits {
    pub timeout: Option<Duration>,
    pub memory: Option<usize>,
    pub is_sandbox: bool,
}

impl Limits {
    /// Confines a runtime. The timeout replaces the sandbox's, and is for each call until [`Limits::over_whole_run`].
    pub fn apply(&self, lua: &Lua) -> Result<()> {
        if self.is_sandbox {
            lua.sandbox()?;
        }
        if self.timeout.is_some() {
            lua.set_time_limit(self.timeout)?;
        }
        self.memory.map_or(Ok(()), |bytes| lua.set_memory_limit(bytes).map(drop))
    }

    /// Makes all the calls of `run`, which gives the exit status, share the timeout.
    pub fn over_whole_run(&self, lua: &Lua, program: &Path, run: impl FnOnce() -> i32) -> Result<i32> {
        let Some(timeout) = self.timeout else { return Ok(run()) };
        let program = program.to_owned();
        std::thread::Builder::new().spawn(move || {
            std::thread::sleep(timeout.saturating_add(PATIENCE));
            Failure::from(Error::TimedOut).report(Some(&program));
            std::process::exit(TIMED_OUT);
        })?;
        lua.with_timeout(timeout, || Ok(run()))
    }
}

/// Reads a positive number of seconds, which may have a fraction.
pub fn parse_seconds(text: &[u8]) -> std::result::Result<Duration, String> {
    let text = String::from_utf8_lossy(text);
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero())
        .ok_or_else(|| format!("'--timeout' takes a positive number of seconds, such as 0.5, not '{text}'"))
}

/// Reads a positive number of bytes, or of KiB, MiB or GiB after a `K`, `M` or `G`.
pub fn parse_size(text: &[u8]) -> std::result::Result<usize, String> {
    let text = String::from_utf8_lossy(text);
    let scaled = |(unit, shift): (char, u32)| Some((text.strip_suffix([unit, unit.to_ascii_lowercase()])?, shift));
    let (number, shift) = [('K', 10), ('M', 20), ('G', 30)].into_iter().find_map(scaled).unwrap_or((&text, 0));
    let bytes = number.parse::<usize>().ok().and_then(|number| number.checked_mul(1 << shift));
    bytes
        .filter(|&bytes| bytes > 0)
        .ok_or_else(|| format!("'--memory-limit' takes a positive size, such as 4096, 64K, 256M or 2G, not '{text}'"))
}
