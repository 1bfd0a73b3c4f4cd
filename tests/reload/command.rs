//! `perilune --watch`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};

use tempfile::TempDir;

use crate::support::{MODES, perilune};
use crate::world::PATIENCE;

struct Watching {
    child: Child,
    /// Of standard error.
    lines: Receiver<String>,
    folder: TempDir,
}

impl Watching {
    fn start(mode: &str, files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        let mut command = perilune();
        let command = command.args([mode, "--watch", "main.lua", "argument"]).current_dir(&folder);
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let (errors, (sender, lines)) = (BufReader::new(child.stderr.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || errors.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines, folder }
    }

    fn edit(&self, name: &str, old: &str, new: &str) {
        let path = self.folder.path().join(name);
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(old, new)).unwrap();
    }

    /// Reads up to a line that has `part`.
    #[track_caller]
    fn expect(&self, part: &str) {
        let mut passed = Vec::new();
        while passed.last().is_none_or(|line: &String| !line.contains(part)) {
            passed.push(self.lines.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("{part:?} is not in {passed:#?}")));
        }
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn edits_to_the_script_and_its_modules_apply_while_it_runs() {
    let main = "local lib, changes, last = require 'lib', 0
        local function prefix() return 'a' end
        repeat
            local word = prefix() .. lib.word()
            if word ~= last then
                last, changes = word, changes + 1
                io.stderr:write(word, changes, '\\n')
            end
        until word == 'bz'";
    for mode in MODES {
        let watching =
            Watching::start(mode, &[("main.lua", main), ("lib.lua", "return { word = function() return 'x' end }")]);
        watching.expect("ax1");
        watching.edit("lib.lua", "'x'", "'y'");
        watching.expect("[watch] reloaded lib: patched (export).word");
        watching.expect("ay2");
        watching.edit("main.lua", "'a' end", "'b' end +");
        watching.expect("main.lua:2: unexpected symbol near '+'");
        watching.edit("main.lua", "end +", "end error('unfit')");
        watching.expect("main.lua:2: unfit (not reloaded)");
        watching.edit("main.lua", "error('unfit')", "");
        watching.expect("by3");
        watching.edit("lib.lua", "'y'", "'z'");
        watching.expect("[watch] main.lua ended; waiting for a save");
    }
}

#[test]
fn a_script_that_ends_or_fails_runs_afresh_after_the_next_save() {
    let main = "runs = (runs or 0) + 1 io.stderr:write(..., runs, '\\n') require 'lib' +";
    let watching = Watching::start(MODES[0], &[("main.lua", main), ("lib.lua", "error('first')")]);
    watching.expect("[watch] main.lua failed; waiting for a save");
    watching.edit("main.lua", "' +", "'");
    watching.expect("argument1");
    watching.expect("lib.lua:1: first");
    watching.expect("failed; waiting");
    watching.edit("lib.lua", "error('first')", "os.exit(3)");
    watching.expect("argument1");
    watching.expect("[watch] main.lua exited with status 3; waiting for a save");
}

#[test]
fn there_must_be_a_file_to_watch() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, message) in [
        (&["--watch"][..], "'--watch' needs the file of a script"),
        (&["--watch", "-i", "main.lua"], "'--watch' goes with neither"),
        (&["--watch", "absent.lua"], "cannot open absent.lua"),
    ] {
        let output = perilune().args(arguments).current_dir(&folder).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
    }
}
