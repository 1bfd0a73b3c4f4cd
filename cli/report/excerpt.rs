//! Finds the line of source that a failure is about.

use std::borrow::Cow;
use std::path::Path;

use perilune::error::line_of_source;
use perilune::{LuaVersion, Module, TracebackFrame};

use super::{ADDED_RETURN, Failure, Source};

/// A line of source, and the message that goes with it.
pub struct Excerpt<'a> {
    pub chunk: Cow<'a, str>,
    pub line: u32,
    pub text: Vec<u8>,
    /// The message, less the place if it began with that.
    pub message: &'a [u8],
}

/// The line that the message names, or else the one that the innermost script function had reached.
pub fn find(failure: &Failure) -> Option<Excerpt<'_>> {
    named_in_message(failure).or_else(|| {
        let frame = frames(failure).find(|frame| !frame.is_native())?;
        let (chunk, line, text) = (frame.chunk()?.into(), frame.line()?, as_written(frame.source_line()?));
        Some(Excerpt { chunk, line, text, message: &failure.message })
    })
}

/// The version of Lua that takes the source which the default one has refused with this failure.
pub fn version_that_compiles(failure: &Failure, chunk: &str) -> Option<LuaVersion> {
    let source = source_of(failure, chunk)?;
    let source = if source.starts_with(b"#") { [b"--", &source[..]].concat().into() } else { source };
    let compile = |version| Module::compile_for(version, chunk, &source[..]);
    let refusal = compile(LuaVersion::default()).err()?.message();
    let is_this_failure = String::from_utf8_lossy(&failure.message).contains(&refusal);
    LuaVersion::ALL.into_iter().find(|&version| is_this_failure && compile(version).is_ok())
}

fn as_written(line: &[u8]) -> Vec<u8> {
    line.strip_prefix(ADDED_RETURN).unwrap_or(line).to_vec()
}

fn frames(failure: &Failure) -> impl Iterator<Item = TracebackFrame<'_>> {
    failure.traceback().into_iter().flat_map(|traceback| traceback.frames())
}

/// The place may be on the second line, as it is when `require` meets a syntax error.
fn named_in_message(failure: &Failure) -> Option<Excerpt<'_>> {
    failure.message.split(|&byte| byte == b'\n').take(2).enumerate().find_map(|(index, part)| {
        let (chunk, line, length) = leading_place(part.trim_ascii_start())?;
        let text = as_written(line_of_source(&source_of(failure, &chunk)?, line)?);
        let is_at_start = index == 0 && !part[0].is_ascii_whitespace();
        Some(Excerpt { chunk, line, text, message: &failure.message[if is_at_start { length } else { 0 }..] })
    })
}

/// Reads `chunk:line: `, and gives its length too.
fn leading_place(text: &[u8]) -> Option<(Cow<'_, str>, u32, usize)> {
    (0..text.len()).filter(|&colon| text[colon] == b':').find_map(|colon| {
        let rest = &text[colon + 1..];
        let (digits, after) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let line = str::from_utf8(digits).ok()?.parse().ok().filter(|&line| line > 0 && after.starts_with(b": "))?;
        Some((String::from_utf8_lossy(&text[..colon]), line, colon + digits.len() + 3))
    })
}

fn source_of<'a>(failure: &'a Failure, chunk: &str) -> Option<Cow<'a, [u8]>> {
    match (failure.source.as_deref(), frames(failure).find(|frame| frame.chunk().as_deref() == Some(chunk))) {
        (Some(Source::Text(text)), _) => Some(text.into()),
        (Some(Source::File(path)), _) => read_source(path),
        (None, Some(frame)) => frame.source().map(Cow::from),
        (None, None) => read_source(Path::new(chunk)),
    }
}

/// Only a regular file can be read a second time.
fn read_source(path: &Path) -> Option<Cow<'static, [u8]>> {
    let bytes = path.is_file().then(|| std::fs::read(path).ok())??;
    Some(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec().into())
}
