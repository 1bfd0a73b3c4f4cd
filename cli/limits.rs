//! `--timeout`, `--memory-limit` and `--sandbox`.

use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use perilune::{Error, Lua, Result};

use crate::report::Failure;

/// The status with which `timeout` ends too.
pub const TIMED_OUT: i32 = 124;

/// How long after the timeout a run that is stuck in the system, reading input for example, is ended from outside.
const PATIENCE: Duration = Duration::from_secs(1);

/// How long the last writes of such a run may take, since they can get stuck too.
const LAST_WRITES: Duration = Duration::from_millis(500);
const FLUSH_ATTEMPTS: usize = 4;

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

    /// Makes all the calls of `run`, which gives the exit status, share the timeout. If it `is_watched`, it is ended
    /// from outside when it is stuck.
    pub fn over_whole_run(
        &self,
        lua: &Lua,
        program: &Path,
        is_watched: bool,
        run: impl FnOnce() -> i32,
    ) -> Result<i32> {
        let Some(timeout) = self.timeout else { return Ok(run()) };
        let program = program.to_owned();
        let watch = move || {
            thread::sleep(timeout.saturating_add(PATIENCE));
            // Each attempt passes over the pipes in which those before it are stuck.
            (0..FLUSH_ATTEMPTS).any(|_| attempt(Lua::flush_before_exit));
            attempt(move || Failure::from(Error::TimedOut).report(Some(&program)));
            exit_at_once(TIMED_OUT)
        };
        is_watched.then(|| thread::Builder::new().spawn(watch)).transpose()?;
        lua.with_timeout(timeout, || Ok(run()))
    }
}

/// Runs `writes`, but stops waiting for them after [`LAST_WRITES`]. Says whether they finished.
fn attempt(writes: impl FnOnce() + Send + 'static) -> bool {
    let (sender, done) = mpsc::channel();
    _ = thread::Builder::new().spawn(move || {
        writes();
        sender.send(())
    });
    done.recv_timeout(LAST_WRITES).is_ok()
}

/// Ends the process without another try at flushing.
fn exit_at_once(status: i32) -> ! {
    #[cfg(unix)]
    // SAFETY: it has no preconditions.
    unsafe {
        nix::libc::_exit(status)
    }
    #[cfg(windows)]
    // SAFETY: the handle is that of this process.
    unsafe {
        use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};
        TerminateProcess(GetCurrentProcess(), status.cast_unsigned());
    }
    #[cfg(not(unix))]
    std::process::exit(status)
}
