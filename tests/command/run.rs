//! Runs the command in a folder of its own.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::process::Command;

use tempfile::TempDir;

use crate::support;

/// How the command names itself in messages.
pub const PROGRAM: &str = env!("CARGO_BIN_EXE_perilune");

/// A run being prepared.
pub struct Run {
    pub command: Command,
    folder: TempDir,
}

/// A run that has ended.
pub struct Outcome {
    pub code: Option<i32>,
    pub output: String,
    pub errors: String,
    folder: TempDir,
}

pub fn perilune<Argument: AsRef<OsStr>>(arguments: impl IntoIterator<Item = Argument>) -> Run {
    let (mut command, folder) = (support::perilune(), tempfile::tempdir().unwrap());
    command.args(arguments).current_dir(&folder);
    Run { command, folder }
}

impl Run {
    pub fn file(self, name: impl AsRef<OsStr>, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.folder.path().join(name.as_ref()), contents).unwrap();
        self
    }

    pub fn input(self, contents: impl AsRef<[u8]>) -> Self {
        let mut run = self.file("input", contents);
        run.command.stdin(File::open(run.folder.path().join("input")).unwrap());
        run
    }

    pub fn variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn finish(mut self) -> Outcome {
        let finished = self.command.output().unwrap();
        let [output, errors] =
            [finished.stdout, finished.stderr].map(|it| String::from_utf8_lossy(&support::with_lf(&it)).into_owned());
        Outcome { code: finished.status.code(), output, errors, folder: self.folder }
    }

    /// What a run prints that succeeds without complaint.
    #[track_caller]
    pub fn output(self) -> String {
        let outcome = self.finish();
        assert_eq!((outcome.code, outcome.errors.as_str()), (Some(0), ""));
        outcome.output
    }

    /// What a run that exits with 1 reports, after the program's name.
    #[track_caller]
    pub fn failure(self) -> String {
        let outcome = self.finish();
        assert_eq!(outcome.code, Some(1), "{}", outcome.errors);
        outcome.errors.strip_prefix(&format!("{PROGRAM}: ")).expect(&outcome.errors).to_owned()
    }
}

impl Outcome {
    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
