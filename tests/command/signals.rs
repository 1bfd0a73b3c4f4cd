//! Ctrl-C, and output that nobody reads.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Output, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::run::{assert_contains, perilune};
use crate::support::MODES;

/// Starts a script, and waits for the first line that it prints.
fn start(mode: &str, script: &str) -> Child {
    let mut run = perilune([mode, "-e", script]);
    let mut child = run.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_for_line(&mut child);
    child
}

fn wait_for_line(child: &mut Child) {
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
}

fn interrupt(mut child: Child) -> Output {
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    let _open_input = child.stdin.take();
    child.wait_with_output().unwrap()
}

#[test]
fn ctrl_c_interrupts_a_hot_loop() {
    let script = "local function spin(n) while n ~= 0 do n = n - 1 end end
                  for _ = 1, 2000 do spin(100) end
                  print 'ready' spin(-1)";
    for mode in MODES {
        let finished = interrupt(start(mode, script));
        assert_eq!(finished.status.code(), Some(1));
        assert_contains(&String::from_utf8_lossy(&finished.stderr), "interrupted!\nstack traceback:\n");
    }
}

#[test]
fn a_script_can_catch_ctrl_c() {
    let script = "local _, caught = pcall(function() print 'ready' while true do end end) io.stderr:write(caught)";
    for mode in MODES {
        let finished = interrupt(start(mode, script));
        assert_eq!((finished.status.code(), &finished.stderr[..]), (Some(0), &b"interrupted!"[..]));
    }
}

#[test]
fn a_second_ctrl_c_ends_a_script_that_caught_the_first() {
    let mut child = start("-no-jit", "while true do pcall(function() print 'ready' while true do end end) end");
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    wait_for_line(&mut child);
    assert_eq!(interrupt(child).status.signal(), Some(Signal::SIGINT as i32));
}

#[test]
#[cfg(target_os = "linux")]
fn ctrl_c_interrupts_a_wait_for_input() {
    let child = start("-no-jit", "print 'ready' io.read()");
    while !std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap().contains("(sleeping)") {
        std::thread::yield_now();
    }
    assert_contains(&String::from_utf8_lossy(&interrupt(child).stderr), "interrupted!");
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    for mode in MODES {
        for write in ["print 'line'", "pcall(io.write, 'line\\n')"] {
            let mut child = start(mode, &format!("while true do {write} end"));
            child.stdout = None;
            let finished = child.wait_with_output().unwrap();
            assert_eq!((finished.status.code(), &finished.stderr[..]), (Some(141), &b""[..]));
        }
    }
}

#[test]
fn ctrl_c_during_os_execute_belongs_to_the_command() {
    let script = "print(os.execute 'kill -QUIT $PPID; kill -INT $PPID $$')
                  print(pcall(function() io.popen('kill -INT $PPID'):close() while true do end end))";
    assert_eq!(perilune(["-e", script]).output(), "nil\tsignal\t2\nfalse\tinterrupted!\n");
}
