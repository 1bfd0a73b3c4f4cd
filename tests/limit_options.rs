//! `--timeout`, `--memory-limit` and `--sandbox`.
//!
//! These tests have a process of their own, since a child's peak memory includes its parent's at the time of the fork.

#![cfg(unix)]

mod support;

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use nix::sys::resource::{Resource, UsageWho, getrusage, setrlimit};

use support::MODES;

/// The command, under caps that end it by a signal if its own limits fail.
fn capped() -> Command {
    let mut command = support::perilune();
    let cap = |resource, amount| setrlimit(resource, amount, amount);
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(move || Ok(cap(Resource::RLIMIT_CPU, 20).and(cap(Resource::RLIMIT_DATA, 2 << 30))?)) };
    command
}

/// The exit status, the output and the errors.
fn run(arguments: &[&str]) -> (Option<i32>, String, String) {
    let finished = capped().args(arguments).output().unwrap();
    let [output, errors] = [finished.stdout, finished.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    (finished.status.code(), output, errors)
}

#[test]
fn every_runaway_script_ends_cleanly() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/limits/scripts");
    for script in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = script.file_name().unwrap().to_str().unwrap();
        let statuses: &[i32] = match name {
            _ if name.starts_with("endless-loop") || name.starts_with("slow") => &[124],
            _ if name.starts_with("deeply") => &[0],
            // Which limit these reach first depends on the machine.
            _ if name.starts_with("endless") => &[1, 124],
            _ => &[0, 1, 124],
        };
        for mode in MODES {
            let (status, _, errors) =
                run(&[mode, "--timeout", "0.5", "--memory-limit", "256M", script.to_str().unwrap()]);
            assert!(status.is_some_and(|status| statuses.contains(&status)), "{name} {mode}: {status:?} {errors}");
            if cfg!(target_os = "linux") {
                let kilobytes = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss();
                assert!(kilobytes < 340 << 10, "{name} {mode} took {kilobytes} KiB");
            }
        }
    }
}

#[test]
fn a_timeout_is_reported_after_the_output_and_the_cleanup() {
    let script = "local _ <close> = setmetatable({}, { __close = function(_, error) io.write(error) end })
        io.write('started, ') while true do end";
    let (status, output, errors) = run(&["--timeout=0.3", "-e", script]);
    assert_eq!((status, output.as_str()), (Some(124), "started, time limit exceeded"));
    assert!(errors.ends_with(": time limit exceeded\n"), "{errors}");
}

#[test]
fn cleanup_cannot_change_the_status_of_a_timeout() {
    let script = "kept = setmetatable({}, { __gc = function() os.exit(0) end })
        local _ <close> = setmetatable({}, { __close = function() os.exit(0) end }) while true do end";
    assert_eq!(run(&["--timeout", "0.1", "-e", script]).0, Some(124));
}

#[test]
fn the_last_finalizers_are_under_the_timeout() {
    let script = "kept = setmetatable({}, { __gc = function() while true do end end })";
    assert_eq!(run(&["--timeout", "0.1", "-e", script]).0, Some(124));
}

#[test]
fn a_wait_for_input_ends_too() {
    let mut command = capped();
    command.args(["--timeout", "0.1", "-e", "io.read()"]).stdin(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let _open_input = child.stdin.take();
    assert_eq!(child.wait().unwrap().code(), Some(124));
}

#[test]
fn reaching_the_memory_limit_is_an_error() {
    let (status, _, errors) =
        run(&["--memory-limit", "2m", "-e", "print(#('x'):rep(1 << 20)) print(('x'):rep(3 << 20))"]);
    assert_eq!(status, Some(1));
    assert!(errors.contains("not enough memory"), "{errors}");
}

#[test]
fn the_sandbox_has_no_way_out_and_has_a_memory_limit() {
    let script = "print(io, debug, require, dofile, os.getenv, pcall(string.rep, 'x', 300 << 20))";
    assert_eq!(run(&["--sandbox", "-e", script]).1, "nil\tnil\tnil\tnil\tnil\tfalse\tnot enough memory\n");
}

#[test]
fn bad_limits_are_refused_by_name() {
    let cases = [["--timeout", "soon"], ["--timeout", "0"], ["--timeout", "nan"], ["--timeout", "1e99"]];
    let sizes = ["", "0", "12X", "1.5M", "99999999999999999G"].map(|size| ["--memory-limit", size]);
    for [option, value] in cases.into_iter().chain(sizes) {
        let (status, _, errors) = run(&[option, value, "-e", ""]);
        assert_eq!(status, Some(1));
        assert!(
            errors.contains(&format!("'{option}' takes")) && errors.contains(&format!("not '{value}'")),
            "{errors}"
        );
    }
}
