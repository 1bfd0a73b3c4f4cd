//! `perilune --watch`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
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
    fn start(option: &str, files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        let mut command = perilune();
        let command = command.args([option, "--watch", "main.lua", "argument"]).current_dir(&folder);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (errors, (sender, lines)) = (BufReader::new(child.stderr.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || errors.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines, folder }
    }

    fn edit(&self, name: &str, old: &str, new: &str) {
        let path = self.folder.path().join(name);
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(old, new)).unwrap();
    }

    fn enter(&self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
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
fn a_script_that_has_ended_runs_afresh_after_the_next_save() {
    let main = "runs = (runs or 0) + 1 io.stderr:write(..., runs, '\\n') require 'lib' +";
    let watching = Watching::start(MODES[0], &[("main.lua", main), ("lib.lua", "os.exit(3)")]);
    watching.expect("[watch] main.lua failed; waiting for a save");
    watching.edit("main.lua", "' +", "'");
    watching.expect("argument1");
    watching.expect("[watch] main.lua exited with status 3; waiting for a save");
    watching.edit("lib.lua", "3", "4");
    watching.expect("argument1");
    watching.expect("status 4");
}

#[test]
fn a_typo_costs_no_state() {
    let main = "local lib, frames = require 'lib', 0
        while true do
            frames = frames + 1
            lib.update(frames)
        end";
    let lib = "local M = { sum = 0 }
        function M.update(frame)
            if frame == 5000 then io.stderr:write('sum ', M.summ + 0, '\\n') os.exit(0) end
            M.sum = M.sum + 1
        end
        return M";
    for mode in MODES {
        let watching = Watching::start(mode, &[("main.lua", main), ("lib.lua", lib)]);
        watching.expect("lib.lua:3: attempt to perform arithmetic on a nil value (field 'summ')");
        watching.expect("[watch] main.lua failed; waiting for a save, with its state kept");
        watching.edit("lib.lua", "M.summ + 0", "M.sum + 0");
        watching.expect(&format!("[watch] going on from .{}lib.lua:2", std::path::MAIN_SEPARATOR));
        watching.expect("sum 4999");
    }
}

#[test]
fn a_module_that_does_not_compile_at_first_is_required_again() {
    let main = "runs = (runs or 0) + 1\nio.stderr:write(require 'lib', runs, '\\n')";
    let watching = Watching::start(MODES[0], &[("main.lua", main), ("lib.lua", "return 'found' +")]);
    watching.expect("with its state kept");
    watching.edit("lib.lua", " +", "");
    watching.expect("going on from main.lua:2");
    watching.expect("found1");
}

#[test]
fn the_prompt_sees_the_state_while_the_script_runs_waits_and_has_ended() {
    let main = "local stage = 'running' function show(...) io.stderr:write(table.concat({ ... }, ' '), '\\n') end
        local function check(limit) if stage == 'failing' then stage = 'done' .. limit + typo end end
        show('started') repeat check(7) until stage:find('done')";
    let mut watching = Watching::start("-i", &[("main.lua", main)]);
    watching.enter("show('stage', stage) stage = 'failing'");
    watching.expect("stage running");
    watching.expect("with its state kept (enter :r for a fresh start)");
    watching.enter("show('limit',\nlimit) typo = 1\n:c");
    watching.expect("limit 7");
    watching.expect("main.lua ended");
    watching.edit("main.lua", "' '", "'+'");
    watching.expect("reloaded main.lua: patched show");
    watching.enter("show('stage', stage)\n:r");
    watching.expect("stage+done8");
    watching.expect("started");
    watching.enter("os.exit(5)");
    assert_eq!(watching.child.wait().unwrap().code(), Some(5));
}

#[test]
fn there_must_be_a_file_to_watch() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, message) in [
        (&["--watch"][..], "'--watch' needs the file of a script"),
        (&["--watch", "--dump", "bytecode", "main.lua"], "runs nothing for '--watch'"),
        (&["--watch", "absent.lua"], "cannot open absent.lua"),
    ] {
        let output = perilune().args(arguments).current_dir(&folder).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
    }
}
