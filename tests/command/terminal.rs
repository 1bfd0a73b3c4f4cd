//! The command on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Stdio};

use nix::pty::{Winsize, openpty};

use crate::run::{Run, assert_contains, perilune};

struct Terminal {
    screen: File,
    child: Child,
    _run: Run,
}

impl Terminal {
    fn start(mut run: Run) -> Self {
        let pty = openpty(&Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let end = || pty.slave.try_clone().unwrap();
        let child = run.command.env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        // The screen ends only once nobody but the child holds the other side.
        run.command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        Self { screen: pty.master.into(), child, _run: run }
    }

    /// What is shown up to `marker`, or up to the end.
    fn read_until(&mut self, marker: Option<&str>) -> String {
        let (mut shown, mut byte) = (Vec::new(), [0]);
        while !marker.is_some_and(|it| shown.ends_with(it.as_bytes())) && matches!(self.screen.read(&mut byte), Ok(1)) {
            shown.extend(byte);
        }
        String::from_utf8(shown).unwrap().replace("\r\n", "\n")
    }

    /// Types at the next prompt, and waits for the answer.
    #[track_caller]
    fn enter(&mut self, keys: &str, answer: &str) {
        self.read_until(Some("> "));
        self.screen.write_all(keys.as_bytes()).unwrap();
        assert_contains(&self.read_until(Some(answer)), answer);
    }

    fn finish(mut self) -> String {
        let shown = self.read_until(None);
        self.child.wait().unwrap();
        shown
    }
}

fn shown_without_colour(run: Run) -> String {
    Terminal::start(run.variable("NO_COLOR", "1")).finish()
}

#[test]
fn an_uncaught_error_shows_its_line_and_traceback() {
    let script = "local moon = {}\r\n\tprint(moon.orbit.height)\r\n";
    assert_eq!(
        shown_without_colour(perilune(["main.lua"]).file("main.lua", script)),
        "error: attempt to index a nil value (field 'orbit')\n \
         --> main.lua:2\n  |\n2 | print(moon.orbit.height)\n  |\n\
         stack traceback:\n    main.lua:2: in main chunk\n    [C]: in ?\n"
    );
}

#[test]
fn a_syntax_error_shows_its_line_wherever_the_source_came_from() {
    assert_contains(&shown_without_colour(perilune(["-e", "x = 1\nx = = 2"])), "2 | x = = 2\n");
    assert_contains(&shown_without_colour(perilune(["-l", "bad"]).file("bad.lua", "x = = 3")), "1 | x = = 3\n");
}

#[test]
fn only_an_error_at_newer_syntax_suggests_that_version() {
    let suggests = |options: &[&str], script: &str| {
        shown_without_colour(perilune([options, &["main.lua"]].concat()).file("main.lua", script))
            .contains("'--lua 5.5'")
    };
    assert!(suggests(&[], "#!/usr/bin/env lua\nglobal x = 1"));
    assert!(!suggests(&[], "global x = = 1"));
    assert!(!suggests(&["--lua", "5.5"], "global error; error 'at run time'"));
}

#[test]
fn an_error_without_a_place_shows_the_line_that_threw_it() {
    let name = format!("{}.lua", "long".repeat(30));
    assert_contains(&shown_without_colour(perilune([&name]).file(&name, "\nerror {}")), "2 | error {}\n");
}

#[test]
fn an_entry_that_fails_is_shown_as_it_was_typed() {
    let mut terminal = Terminal::start(perilune(["-W"]).variable("NO_COLOR", "1").variable("PERILUNE_HISTORY", ""));
    for entry in ["#nil", "error {}", "return #nil"] {
        terminal.enter(&format!("{entry}\r"), "1 | ");
        assert_eq!(terminal.read_until(Some("\n")), format!("{entry}\n"));
    }
    terminal.enter("\x04", "\n");
    terminal.finish();
}

#[test]
fn errors_are_in_colour_unless_that_is_refused() {
    let run = || perilune(["-e", "error 'bad'"]);
    assert_contains(&Terminal::start(run()).finish(), "\x1b[");
    assert!(!shown_without_colour(run()).contains('\x1b'));
}

#[test]
fn control_characters_of_a_script_do_not_reach_the_terminal() {
    let script = "warn '\\27[2J' error('\\27]0;title\\7\\u{9b}\\xff\\u{202e}') -- \x1b[2J\x08";
    let shown = shown_without_colour(perilune(["-W", "\x1b[1m.lua"]).file("\x1b[1m.lua", script));
    assert!(shown.chars().all(|it| it == '\n' || it == ' ' || it.is_ascii_graphic()), "{shown:?}");
    assert_contains(&shown, r"\x1b]0;title\x07\u{9b}\xff\u{202e}");
}

#[test]
fn the_editor_completes_continues_and_remembers_between_sessions() {
    let home = tempfile::tempdir().unwrap();
    let start = || Terminal::start(perilune(["-W"]).variable("PERILUNE_HISTORY", home.path().join("history")));
    let mut terminal = start();
    terminal.enter("string.upp\t(\r", "\n");
    terminal.enter("'moon')\r", "MOON");
    terminal.enter("\x04", "\n");
    terminal.finish();

    let mut terminal = start();
    terminal.enter("\x1b[A\r", "MOON");
    terminal.enter("\x04", "\n");
    terminal.finish();
}

#[test]
fn keys_that_come_just_before_the_prompt_are_kept() {
    let mut terminal = Terminal::start(perilune(["-W"]).variable("PERILUNE_HISTORY", ""));
    // The editor turns bracketed paste on as it takes the terminal, and then draws its prompt.
    terminal.read_until(Some("\x1b[?2004h"));
    terminal.screen.write_all(b"12 + 30\ros.exit()\r").unwrap();
    let shown = terminal.finish();
    assert_contains(&shown, "42\n");
    assert!(!shown.contains("\x1b[6n"), "a key could be taken for the answer to a query: {shown:?}");
}

#[test]
fn the_prompt_wraps_past_unfinished_output() {
    let mut terminal = Terminal::start(perilune(["-W"]).variable("PERILUNE_HISTORY", ""));
    terminal.enter("_ = io.write(6 * 7)\r", &format!("42{:80}\r", ""));
    terminal.enter("\x04", "\n");
    terminal.finish();
}

#[test]
fn a_table_shows_its_contents_within_bounds() {
    let mut terminal = Terminal::start(perilune(["-W"]).variable("PERILUNE_HISTORY", ""));
    terminal.enter("t = {1, 'a\\27', x = {y = true}, [2.5] = 0} t.t = t return t, 7\r", "\n");
    assert_contains(
        &terminal.read_until(Some("7\r\n")),
        "{1, \"a\\u{1b}\", x = {y = true}, t = <cycle>, [2.5] = 0}\t7",
    );
    terminal.enter("{{{{{{1}}}}}}\r", "{{{{{...}}}}}");
    terminal.enter("{('x'):rep(1e5):byte(1, -1)}\r", "120, ...,");
    terminal.enter("setmetatable({}, {__tostring = function() return 'its ' .. 'own' end})\r", "its own");
    terminal.enter("\x04", "\n");
    terminal.finish();
}
