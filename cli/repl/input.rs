//! Where the interactive loop gets its lines: from a line editor on a terminal, and otherwise from standard input.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use perilune::{Error, Result};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Context, Editor, Helper, highlight, hint, validate};

use crate::report;

const HISTORY_SIZE: usize = 1000;

/// The answer to a prompt.
pub enum Line {
    /// Without its line break.
    Text(Vec<u8>),
    /// The user pressed Ctrl-C.
    Cancelled,
    End,
}

/// Takes a line up to the cursor. Gives where the word to complete starts, and what it could become.
pub trait Completions: Fn(&str) -> (usize, Vec<String>) {}

impl<F: Fn(&str) -> (usize, Vec<String>)> Completions for F {}

pub struct Input<C: Completions> {
    editor: Option<Editor<Names<C>, FileHistory>>,
    history: Option<PathBuf>,
}

impl<C: Completions> Input<C> {
    pub fn open(completions: C) -> Result<Self> {
        if !io::stdin().is_terminal() {
            return Ok(Self { editor: None, history: None });
        }
        // Except on Windows, asking where the cursor is means reading the answer, and a key that comes first would be lost.
        let config = Config::builder()
            .check_cursor_position(cfg!(windows))
            .completion_type(CompletionType::List)
            .max_history_size(HISTORY_SIZE);
        let mut editor = config.and_then(|config| Editor::with_config(config.build())).map_err(Error::external)?;
        editor.set_helper(Some(Names(completions)));
        let history = history_path();
        // A session does without history that is missing or cannot be read or written.
        _ = history.as_ref().map(|path| editor.load_history(path));
        Ok(Self { editor: Some(editor), history })
    }

    /// `read_plain` gives the next line if the input is no terminal.
    pub fn read(&mut self, prompt: &str, read_plain: impl FnOnce() -> Result<Option<Vec<u8>>>) -> Result<Line> {
        let Some(editor) = &mut self.editor else {
            report::print(prompt);
            let Some(line) = read_plain()? else { return Ok(Line::End) };
            // Nothing else shows it, and the output should read as the session would on a terminal.
            report::echo(&line);
            return Ok(Line::Text(line));
        };
        if let Some((columns, _)) = editor.dimensions().filter(|_| !cfg!(windows)) {
            start_fresh_line(columns.into());
        }
        match editor.readline(prompt) {
            Ok(line) => Ok(Line::Text(line.into_bytes())),
            Err(ReadlineError::Interrupted) => Ok(Line::Cancelled),
            Err(ReadlineError::Eof) => Ok(Line::End),
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                report::note(b"the line was dropped, since it is not UTF-8\n");
                Ok(Line::Cancelled)
            }
            Err(error) => Err(Error::external(error)),
        }
    }

    /// Adds an entry to the history. It is saved at once, since running it may end the process.
    pub fn remember(&mut self, entry: &[u8]) {
        if let Some(editor) = &mut self.editor {
            _ = editor.add_history_entry(String::from_utf8_lossy(entry));
            _ = self.history.as_ref().map(|path| editor.append_history(path));
        }
    }

    /// Ends the line of the last prompt, as the editor does by itself.
    pub fn close(self) {
        if self.editor.is_none() {
            report::print("\n");
        }
    }
}

/// Moves to the next line unless the cursor is at the start of one, so that the prompt does not cover unfinished output. A
/// line's worth of spaces wraps only if it starts beyond the first column.
fn start_fresh_line(columns: usize) {
    // On these the editor prints its prompt wherever the cursor is.
    let is_plain = std::env::var("TERM").is_ok_and(|name| ["dumb", "cons25", "emacs"].contains(&name.as_str()));
    if !is_plain {
        _ = write!(io::stdout(), "{:columns$}\r", "").and_then(|()| io::stdout().flush());
    }
}

fn history_path() -> Option<PathBuf> {
    match std::env::var_os("PERILUNE_HISTORY") {
        Some(path) => (!path.is_empty()).then(|| path.into()),
        None => Some(std::env::home_dir()?.join(".perilune_history")),
    }
}

/// Offers the editor the names in a runtime.
struct Names<C>(C);

impl<C: Completions> Completer for Names<C> {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.0(&line[..cursor]))
    }
}

impl<C> hint::Hinter for Names<C> {
    type Hint = String;
}

impl<C> highlight::Highlighter for Names<C> {}

impl<C> validate::Validator for Names<C> {}

impl<C: Completions> Helper for Names<C> {}
