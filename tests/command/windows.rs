//! What only Windows has.

use std::io::{BufRead, BufReader};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::Stdio;

use windows_sys::Win32::System::Console::{
    AttachConsole, CTRL_C_EVENT, FreeConsole, GenerateConsoleCtrlEvent, SetConsoleCtrlHandler,
};
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use crate::run::{PROGRAM, assert_contains, perilune};
use crate::support;

#[test]
fn the_standard_streams_are_text() {
    let mut run = perilune(["-e", "print(#io.read 'l', #io.read 'a')"]).input("ab\r\ncd\r\n");
    assert_eq!(run.command.output().unwrap().stdout, b"2\t3\r\n");
}

#[test]
fn modules_are_looked_for_beside_the_program() {
    let folder = Path::new(PROGRAM).parent().unwrap().file_name().unwrap().to_str().unwrap();
    let path = |run: crate::run::Run| run.output().trim_end().split(';').map(str::to_owned).collect::<Vec<_>>();
    let default = path(perilune(["-e", "print(package.path)"]));
    assert!(default[0].ends_with(&format!(r"\{folder}\lua\?.lua")), "{default:?}");
    assert!(default[4].ends_with(&format!(r"\{folder}\..\share\lua\5.4\?.lua")), "{default:?}");
    assert_eq!(default[6..], [r".\?.lua", r".\?\init.lua"]);
    let given = path(perilune(["-e", "print(package.path)"]).variable("LUA_PATH", r"!\own\?.lua"));
    assert!(given[0].ends_with(&format!(r"\{folder}\own\?.lua")), "{given:?}");
}

#[test]
fn paths_are_utf8_or_else_in_the_code_page() {
    let script = b"io.write(arg[0], io.open('\xE6\x9C\x88.txt'):read 'a', io.open('caf\xE9.txt'):read 'a')";
    let run = perilune(["d\u{e9}j\u{e0} vu.lua"]).file("d\u{e9}j\u{e0} vu.lua", script);
    assert_eq!(
        run.file("\u{6708}.txt", " moon").file("caf\u{e9}.txt", " bar").output(),
        "d\u{e9}j\u{e0} vu.lua moon bar"
    );
}

/// Only a process that shares a console can send Ctrl-C to it, so the test starts itself again to do that.
#[test]
fn ctrl_c_throws_in_the_script() {
    const TARGET: &str = "PERILUNE_TEST_INTERRUPTS";
    if let Ok(process) = std::env::var(TARGET) {
        // SAFETY: these take no pointers, but for the absent handler by which this process ignores the event.
        let is_sent = unsafe {
            FreeConsole();
            AttachConsole(process.parse().unwrap()) != 0
                && SetConsoleCtrlHandler(None, 1) != 0
                && GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0) != 0
        };
        return assert!(is_sent);
    }
    let script = "print(pcall(function() print 'ready' io.flush() while true do end end))";
    let mut command = support::perilune();
    command.args(["--timeout=20", "-e", script]).creation_flags(CREATE_NO_WINDOW).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "ready");
    let mut sender = std::process::Command::new(std::env::current_exe().unwrap());
    sender.args(["--exact", std::thread::current().name().unwrap()]).env(TARGET, child.id().to_string());
    assert!(sender.output().unwrap().status.success());
    assert_contains(&lines.next().unwrap().unwrap(), "interrupted!");
    assert!(child.wait().unwrap().success());
}
