//! The files and the standard streams that runtimes share with their process.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;

use perilune::{Error, Lua};

/// Runs `host` in a process of its own, which then exits with no cleanup, and gives what it wrote to standard error and output.
fn written_by(input: &str, host: impl FnOnce()) -> (String, String) {
    const MARK: &str = "PERILUNE_TEST_IS_CHILD";
    if std::env::var_os(MARK).is_some() {
        println!("{MARK}");
        host();
        // There, this way of exiting tells no one.
        if cfg!(windows) {
            Lua::flush_before_exit();
        }
        std::process::exit(0);
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(MARK, "");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut open_input = child.stdin.take().unwrap();
    open_input.write_all(input.as_bytes()).unwrap();
    let finished = child.wait_with_output().unwrap();
    let [output, errors] =
        [finished.stdout, finished.stderr].map(|it| String::from_utf8(it).unwrap().replace("\r\n", "\n"));
    assert!(finished.status.success(), "{errors}");
    (errors, output.split_once(&format!("{MARK}\n")).unwrap().1.to_owned())
}

fn run_and_keep(script: &str) {
    let lua = Lua::new();
    lua.load(script).exec().unwrap();
    std::mem::forget(lua);
}

#[test]
fn an_exit_flushes_the_runtimes_of_every_thread() {
    let written = written_by("", || {
        let (sender, has_written) = mpsc::channel();
        thread::spawn(move || {
            let lua = Lua::new();
            let copy = if cfg!(windows) { "more >&2" } else { "cat >&2" };
            lua.load("pipe = io.popen(..., 'w'):write 'piped' io.write 'a'").call::<()>(copy).unwrap();
            sender.send(()).unwrap();
            lua.load("io.read()").exec()
        });
        has_written.recv().unwrap();
        run_and_keep("io.write 'b'");
    });
    assert_eq!((written.0.trim_end(), &*written.1), ("piped", "ab"));
}

#[test]
fn runtimes_take_turns_at_the_standard_streams() {
    let written = written_by("a\nb\nc\n", || {
        run_and_keep("io.write(io.read())");
        Lua::new().load("print(io.read())").exec().unwrap();
        thread::spawn(|| run_and_keep("io.write(io.read())")).join().unwrap();
    });
    assert_eq!(written.1, "ab\nc");
}

#[test]
fn a_host_may_hold_standard_output_while_scripts_print() {
    let written = written_by("", || {
        let other = thread::spawn(|| run_and_keep("for _ = 1, 2000 do print 'x' end"));
        let lua = Lua::new();
        for _ in 0..2000 {
            let _held = io::stdout().lock();
            lua.load("print 'x'").exec().unwrap();
        }
        other.join().unwrap();
    });
    assert_eq!(written.1.matches('x').count(), 4000);
}

#[test]
fn a_script_is_told_once_that_its_pipe_has_closed() {
    let lua = Lua::new();
    let until_failure =
        "pipe = io.popen('exit 3', 'w') local ok, why repeat ok, why = pipe:write 'x' until not ok return why";
    assert_eq!(lua.load(until_failure).eval::<String>().unwrap(), "Broken pipe");
    assert_eq!(lua.load("select(3, pipe:write 'x':close())").eval::<i32>().unwrap(), 3);
    let outcome = lua.load("pipe = io.popen('true', 'w') for _ = 1, 1e7 do pipe:write 'x' end").exec();
    assert!(matches!(outcome, Err(Error::Exit { code: 141, close: false })), "{outcome:?}");
}

#[test]
fn a_chunk_from_standard_input_comes_from_the_hosts_reader() {
    let lua = Lua::new();
    lua.set_stdin(&b"return 42"[..]).unwrap();
    assert_eq!(lua.load("dofile()").eval::<i32>().unwrap(), 42);
}
