//! Runs one process to its end, and measures it.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// What a process did.
pub struct Finished {
    pub status: ExitStatus,
    pub output: String,
    pub errors: String,
    pub elapsed: Duration,
    pub usage: Usage,
}

/// What the system charged a process with.
pub struct Usage {
    pub cpu_time: Duration,
    pub peak_bytes: u64,
}

/// Runs `command` with empty input, and kills it after `timeout` seconds. Its output goes to files, so that it never waits
/// for a reader.
pub fn run(mut command: Command, timeout: u32) -> io::Result<Finished> {
    let (output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(errors.try_clone()?);
    let started = Instant::now();
    let (status, usage) = spawn_and_wait(command, timeout)?;
    let elapsed = started.elapsed();
    Ok(Finished { status, output: read(output)?, errors: read(errors)?, elapsed, usage })
}

fn read(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(unix)]
fn spawn_and_wait(mut command: Command, timeout: u32) -> io::Result<(ExitStatus, Usage)> {
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    // SAFETY: `alarm` is async-signal-safe and touches no memory. The timer outlives `exec`.
    unsafe {
        command.pre_exec(move || {
            libc::alarm(timeout);
            Ok(())
        })
    };
    let id = command.spawn()?.id();
    let mut status = 0;
    // SAFETY: `rusage` holds only integers.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals.
    if unsafe { libc::wait4(id as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        return Err(io::Error::last_os_error());
    }
    if libc::WIFSIGNALED(status) && libc::WTERMSIG(status) == libc::SIGALRM {
        return Err(io::Error::new(io::ErrorKind::TimedOut, format!("still running after {timeout} s")));
    }
    let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let cpu_time = duration(usage.ru_utime) + duration(usage.ru_stime);
    let peak_bytes = usage.ru_maxrss as u64 * if cfg!(target_vendor = "apple") { 1 } else { 1024 };
    Ok((ExitStatus::from_raw(status), Usage { cpu_time, peak_bytes }))
}

#[cfg(not(unix))]
fn spawn_and_wait(_: Command, _: u32) -> io::Result<(ExitStatus, Usage)> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "measuring a process needs Unix"))
}
