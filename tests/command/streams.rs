//! Input and output that the command shares with other processes.

use std::fs::File;
use std::io::{Seek, Write};
use std::process::Stdio;

use crate::run::perilune;

#[test]
fn a_timeout_keeps_the_writes_of_a_script_that_is_blocked() {
    // These wait for input, for a command, and for room in a pipe. Each command ends with the process that started it.
    let idle = "'exec >&- 2>&-; while kill -0 $PPID; do sleep 0.1; done'";
    let waits = [
        "io.read()".to_owned(),
        format!("os.execute({idle})"),
        "pipe:write(('x'):rep(1 << 20))".to_owned(),
        "for _ = 1, 65 do pipe:write(('x'):rep(1024)) end io.read()".to_owned(),
    ];
    std::thread::scope(|scope| {
        for wait in &waits {
            scope.spawn(move || {
                let writes = "log = io.open('log', 'w'):write 'kept' io.write 'shown'";
                let script = format!("pipe = io.popen({idle}, 'w') {writes} {wait}");
                let (mut run, (input, _open)) = (perilune(["--timeout", "1", "-e", &script]), std::io::pipe().unwrap());
                run.command.stdin(input);
                let outcome = run.finish();
                assert_eq!(
                    (outcome.code, &*outcome.file("log"), &*outcome.output),
                    (Some(124), "kept", "shown"),
                    "{wait}"
                );
            });
        }
    });
}

#[test]
fn an_unbuffered_read_leaves_the_rest_of_a_pipe() {
    let (input, mut feed) = std::io::pipe().unwrap();
    feed.write_all(b"line\n123rest").unwrap();
    drop(feed);
    let mut run = perilune(["-e", "io.stdin:setvbuf 'no' print(io.read('l', 3)) os.execute 'cat'"]);
    run.command.stdin(input);
    assert_eq!(run.output(), "line\t123\nrest");
}

#[test]
fn unread_input_goes_back_to_its_file_at_a_flush_and_at_the_exit() {
    assert_eq!(perilune(["-e", "io.read() io.stdin:flush() os.execute 'cat'"]).input("a\nb\n").output(), "b\n");

    let mut file: File = tempfile::tempfile().unwrap();
    file.write_all(b"a\nb\n").and_then(|()| file.rewind()).unwrap();
    let mut run = perilune(["-e", "io.read()"]);
    run.command.stdin(Stdio::from(file.try_clone().unwrap()));
    run.output();
    assert_eq!(file.stream_position().unwrap(), 2);
}

#[test]
fn a_chunk_from_standard_input_starts_where_reading_stopped() {
    assert_eq!(perilune(["-e", "print(io.read()) dofile()"]).input("data\nprint 'code'").output(), "data\ncode\n");
}

#[test]
fn any_write_to_a_command_that_has_gone_ends_the_program() {
    let gone = "log = io.open('log', 'w')
        pipe = io.popen('exec <&-; : > gone', 'w') repeat until io.open 'gone' log:write 'kept' pipe:write 'x'";
    let writes =
        ["for _ = 1, 1e6 do pipe:write 'x' end", "pipe:flush()", "pipe:seek()", "pipe:setvbuf 'no'", "pipe:close()"];
    for write in writes {
        let outcome = perilune(["-e", &format!("{gone} {write} print 'reached'")]).finish();
        assert_eq!((outcome.code, &*outcome.output, &*outcome.file("log")), (Some(141), "", "kept"), "{write}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn closing_a_file_reports_what_went_wrong() {
    let script = "print(io.open('/dev/full', 'w'):write 'x':close())";
    assert_eq!(perilune(["-e", script]).output(), "nil\tNo space left on device\t28\n");
}
