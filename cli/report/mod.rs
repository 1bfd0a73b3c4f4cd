//! All that the command itself prints.
//!
//! A pipe gets Lua's own text, byte for byte. A terminal gets a diagnostic, and never a control character that a script
//! chose. A write that fails is ignored, since there is nowhere left to say so.

mod diagnostic;
pub mod escape;
mod excerpt;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use perilune::{Error, Traceback};

/// Makes a statement of an expression. The comment tells it from a `return` that the user wrote, so excerpts can leave it out.
pub const ADDED_RETURN: &[u8] = b"return --[[added]] ";

/// An error that has reached the command.
pub struct Failure {
    pub error: Error,
    message: Vec<u8>,
    source: Option<Box<Source>>,
}

/// The code that failed to compile.
pub enum Source {
    Text(Vec<u8>),
    File(PathBuf),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let bytes = error.thrown().and_then(|thrown| thrown.text());
        Self { message: bytes.map_or_else(|| error.message().into_bytes(), <[u8]>::to_vec), error, source: None }
    }
}

impl Failure {
    pub fn from_message(message: impl Into<Vec<u8>>) -> Self {
        let message = message.into();
        Self { error: Error::runtime(String::from_utf8_lossy(&message)), message, source: None }
    }

    /// Says which code the message's line number refers to.
    pub fn in_source(self, source: Source) -> Self {
        Self { source: Some(Box::new(source)), ..self }
    }

    /// Writes it to standard error. Plain text begins with the name of the `program`, if one is given.
    pub fn report(&self, program: Option<&Path>) {
        let mut text = Vec::new();
        if io::stderr().is_terminal() {
            text = diagnostic::render(self, wants_colour()).into_bytes();
        } else {
            text.extend(program.map_or(Vec::new(), |name| [name.as_os_str().as_encoded_bytes(), b": "].concat()));
            text.extend(&self.message);
            if let Some(traceback) = self.traceback().filter(|_| !self.describes_itself()) {
                text.extend(format!("\n{traceback}").bytes());
            }
            text.push(b'\n');
        }
        _ = io::stderr().write_all(&text);
    }

    fn traceback(&self) -> Option<&Traceback> {
        self.error.traceback().filter(|traceback| !traceback.is_empty())
    }

    /// Whether the message came from an object's `__tostring`, which `lua` prints with nothing added.
    fn describes_itself(&self) -> bool {
        self.error.thrown().is_some_and(|it| it.text().is_some() && !matches!(it.type_name(), "string" | "number"))
    }
}

fn wants_colour() -> bool {
    !anstyle_query::no_color()
        && std::env::var_os("TERM").is_none_or(|terminal| terminal != "dumb")
        // A console on Windows shows escapes as text until it is told otherwise.
        && anstyle_query::windows::enable_ansi_colors() != Some(false)
}

/// Writes to standard output.
pub fn print(text: &str) {
    write(io::stdout(), text.as_bytes());
}

/// Writes a line of input to standard output.
pub fn echo(line: &[u8]) {
    write(io::stdout(), &[line, b"\n"].concat());
}

/// Writes to standard error.
pub fn note(text: &[u8]) {
    write(io::stderr(), text);
}

fn write(mut stream: impl Write + IsTerminal, text: &[u8]) {
    let escaped = stream.is_terminal().then(|| escape::controls(text));
    _ = stream.write_all(escaped.as_ref().map_or(text, String::as_bytes)).and_then(|()| stream.flush());
}
