//! The interactive loop: it reads an entry, runs it, and prints its values.

mod complete;
mod input;

use std::io::{self, IsTerminal};

use perilune::{Error, Function, Lua, MultiValue, ObjectLike, Value};

use crate::report::{self, ADDED_RETURN, Failure};
use crate::session::Session;
pub use complete::complete;
pub use input::{Completions, Input, Line};

/// An entry that is being typed.
#[derive(Default)]
pub struct Entry {
    pub text: Vec<u8>,
    /// Why the lines so far do not compile.
    unfinished: Option<Failure>,
}

impl Entry {
    /// What to ask for its next line with.
    pub fn prompt(&self, lua: &Lua) -> perilune::Result<String> {
        let (variable, default) = if self.unfinished.is_some() { ("_PROMPT2", ">> ") } else { ("_PROMPT", "> ") };
        Ok(match lua.globals().raw_get(variable)? {
            Value::Nil => default.to_owned(),
            custom => custom.to_string().unwrap_or_else(|_| default.to_owned()),
        })
    }

    /// Adds a line. Gives the outcome of compiling the entry, unless more lines could change that.
    pub fn add(&mut self, session: &Session, line: &[u8]) -> Option<Result<Function, Failure>> {
        let first_word = line.trim_ascii_start().split(u8::is_ascii_whitespace).next();
        if self.text.is_empty() && first_word == Some(b"local") && session.lua.version().rules().warns_of_locals {
            report::note(b"warning: locals do not survive across lines in interactive mode\n");
        }
        self.text.extend(line);
        let (compiled, may_continue) = compile(session, &self.text);
        if !may_continue {
            return Some(compiled);
        }
        self.unfinished = compiled.err();
        self.text.push(b'\n');
        None
    }
}

/// Runs until the input ends. Only `os.exit` and a fault of the terminal are failures.
pub fn run(session: &Session) -> Result<(), Failure> {
    let mut input = Input::open(|start: &str| complete(&session.lua, start))?;
    while let Some(entry) = read_entry(session, &mut input)? {
        evaluate(session, entry)?;
    }
    input.close();
    Ok(())
}

/// Runs an entry, and shows its values or its error. Only `os.exit` and a fault of the output are failures.
pub fn evaluate(session: &Session, entry: Result<Function, Failure>) -> Result<(), Failure> {
    match entry.and_then(|chunk| print(session, session.run_chunk(&chunk, MultiValue::new())?)) {
        Ok(()) => {}
        Err(exit @ Failure { error: Error::Exit { .. }, .. }) => return Err(exit),
        Err(failure) => {
            session.lua.flush_output()?;
            failure.report(None);
        }
    }
    Ok(())
}

/// Reads lines until they compile or cannot. Gives `None` at the end of the input.
fn read_entry(
    session: &Session,
    input: &mut Input<impl Completions>,
) -> Result<Option<Result<Function, Failure>>, Error> {
    let (lua, mut entry) = (&session.lua, Entry::default());
    loop {
        lua.flush_output()?;
        match input.read(&entry.prompt(lua)?, || lua.read_input_line())? {
            Line::Text(line) => {
                if let Some(compiled) = entry.add(session, &line) {
                    input.remember(&entry.text);
                    return Ok(Some(compiled));
                }
            }
            Line::Cancelled => entry = Entry::default(),
            Line::End => return Ok(entry.unfinished.map(Err)),
        }
    }
}

/// Compiles an entry as an expression or else as statements, and says whether more lines could mend a failure.
fn compile(session: &Session, text: &[u8]) -> (Result<Function, Failure>, bool) {
    let is_unfinished = |compiled: &Result<Function, Failure>| {
        matches!(compiled, Err(Failure { error: Error::SyntaxError { incomplete_input: true, .. }, .. }))
    };
    // Older versions of Lua needed `=` before an expression.
    let expression = session.compile(&[ADDED_RETURN, text.strip_prefix(b"=").unwrap_or(text)].concat(), "stdin");
    if expression.is_ok() && !text.trim_ascii_end().ends_with(b";") {
        return (expression, false);
    }
    let statements = session.compile(text, "stdin");
    let may_continue = statements.is_err() && (is_unfinished(&statements) || is_unfinished(&expression));
    (statements, may_continue)
}

/// The values, with each table as the text of its contents.
fn with_contents(session: &Session, values: MultiValue) -> perilune::Result<MultiValue> {
    // It runs as a call, so that Ctrl-C can end a `__tostring`.
    let show = session.lua.create_function(|lua, values: MultiValue| {
        let show = |value: Value| match lua.raw_metatable(&value).map(|it| it.raw_get("__tostring")).transpose()? {
            None | Some(Value::Nil) if value.is_table() => {
                lua.pack(report::escape::controls(value.preview().as_bytes()))
            }
            _ => Ok(value),
        };
        values.into_iter().map(show).collect::<perilune::Result<MultiValue>>()
    })?;
    session.call(&show, values)
}

/// Shows values with the script's own `print`. On a terminal, a table shows what it holds.
fn print(session: &Session, values: MultiValue) -> Result<(), Failure> {
    if values.is_empty() {
        return Ok(());
    }
    let values = if io::stdout().is_terminal() { with_contents(session, values)? } else { values };
    let outcome = match session.lua.globals().get("print")? {
        Value::Function(print) => session.call(&print, values).map(drop),
        Value::Table(callable) => callable.call(values),
        other => Err(Error::runtime(format_args!("attempt to call a {} value", other.type_name()))),
    };
    outcome.map_err(|error| match error {
        Error::Exit { .. } => error.into(),
        _ => Failure::from_message(format!("error calling 'print' ({})", error.message())),
    })
}
