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

/// Scripts that hoard in different ways, for as long as they can.
const HOARDERS: [&str; 9] = [
    "for i = 1, 1e9 do kept = { kept } end",
    "for i = 1, 1e9 do kept[i] = 'name' .. i end",
    "for i = 1, 1e9 do kept[{}] = i end",
    "for i = 1, 1e9 do kept[i] = coroutine.create(print) end",
    "for i = 1, 1e9 do kept[i] = setmetatable({}, { __gc = true, __index = {} }) end",
    "local text = { 'local record, random = ...' }
     for i = 1, 127 do text[i + 1] = ('if random(9) > 1 then record.f%d = 1 next(record) end'):format(i) end
     local fill = load(table.concat(text, ' '))
     for i = 1, 1e9 do kept[i] = {} fill(kept[i], math.random) end",
    // One survivor in each page, for size after size.
    "for size = 44, 1e9, 16 do
       local batch, pad = {}, ('x'):rep(size)
       for i = 1, 1.2e7 // (size + 60) do batch[i] = pad .. i end
       for i = 1, #batch, 1 + 4000 // size do kept[#kept + 1] = batch[i] end
     end",
    "for power = 10, 30 do
       local batch, pad = {}, ('x'):rep(1 << power)
       for i = 1, 16 << 20 >> power do batch[i] = pad .. i end
       for i = 1, #batch, 6 do kept[#kept + 1] = batch[i] end
     end",
    "local function deep(...) return 1 + deep(table.unpack(kept)) end for i = 1, 200 do kept[i] = i end deep()",
];

/// A script that runs `hoarder` until it fails, lets go, and prints the error and its own peak memory in KiB.
fn hoarding(hoarder: &str) -> String {
    format!(
        "local _, message = pcall(function() local kept = {{}} {hoarder} end)
         collectgarbage()
         io.write(message, ':', io.open('/proc/self/status'):read('a'):match('VmHWM:%s*(%d+)'))"
    )
}

#[test]
#[cfg(target_os = "linux")]
fn resident_memory_stays_near_the_limit() {
    let peak = |hoarder: &str| {
        let (_, output, errors) = run(&["--memory-limit", "32M", "-e", &hoarding(hoarder)]);
        let kilobytes =
            output.strip_prefix("not enough memory:").unwrap_or_else(|| panic!("{hoarder}: {output}{errors}"));
        kilobytes.parse::<usize>().unwrap()
    };
    let empty = peak("for i = 1, 1e5 do kept[1] = {} end string.rep('x', 1 << 30)");
    for hoarder in HOARDERS {
        let kilobytes = peak(hoarder) - empty;
        assert!(kilobytes <= 48 << 10, "{hoarder}: {kilobytes} KiB");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn what_the_system_refuses_is_an_error() {
    for hoarder in &HOARDERS[..HOARDERS.len() - 1] {
        let mut command = support::perilune();
        // SAFETY: the closure only makes a system call.
        unsafe { command.pre_exec(|| Ok(setrlimit(Resource::RLIMIT_DATA, 80 << 20, 80 << 20)?)) };
        let finished = command.args(["-e", &hoarding(hoarder)]).output().unwrap();
        assert!(finished.stdout.starts_with(b"not enough memory:"), "{hoarder}: {finished:?}");
    }
}
