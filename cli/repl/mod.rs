//! The interactive loop: it reads an entry, runs it, and prints its values.

mod complete;
mod input;

use std::io::{self, IsTerminal};

use perilune::{Error, Function, MultiValue, ObjectLike, Value};

use crate::report::{self, ADDED_RETURN, Failure};
use crate::session::Session;
use input::{Input, Line};

/// Runs until the input ends. Only `os.exit` and a fault of the terminal are failures.
pub fn run(session: &Session) -> Result<(), Failure> {
    let mut input = Input::open(&session.lua)?;
    while let Some(entry) = read_entry(session, &mut input)? {
        match entry.and_then(|chunk| print(session, session.run_chunk(&chunk, MultiValue::new())?)) {
            Ok(()) => {}
            Err(exit @ Failure { error: Error::Exit { .. }, .. }) => return Err(exit),
            Err(failure) => {
                session.lua.flush_output()?;
                failure.report(None);
            }
        }
    }
    input.close();
    Ok(())
}

/// Reads lines until they compile or cannot. Gives `None` at the end of the input.
fn read_entry(session: &Session, input: &mut Input) -> Result<Option<Result<Function, Failure>>, Error> {
    let (mut text, mut unfinished) = (Vec::new(), None);
    loop {
        let (variable, default) = if unfinished.is_some() { ("_PROMPT2", ">> ") } else { ("_PROMPT", "> ") };
        let prompt = match session.lua.globals().raw_get(variable)? {
            Value::Nil => default.to_owned(),
            custom => custom.to_string().unwrap_or_else(|_| default.to_owned()),
        };
        match input.read(&prompt)? {
            Line::Text(line) => text.extend(line),
            Line::Cancelled => {
                (text, unfinished) = (Vec::new(), None);
                continue;
            }
            Line::End => return Ok(unfinished.map(Err)),
        }
        let (compiled, may_continue) = compile(session, &text);
        if !may_continue {
            input.remember(&text);
            return Ok(Some(compiled));
        }
        unfinished = compiled.err();
        text.push(b'\n');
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
