//! Loading chunks from strings, functions and files.

use std::io::Read;
use std::sync::Arc;

use crate::bytecode::Prototype;
use crate::compiler::{self, CompileError};
use crate::native::{Call, NativeResult};
use crate::object::{LuaStr, Pending, Value};
use crate::{chunk, platform};

/// The kinds of chunk that a load accepts, as `load` spells them: `b`, `t` or `bt`.
pub type Mode<'a> = &'a [u8];

/// Why a file did not give a function.
#[derive(Debug)]
pub enum LoadError {
    /// It could not be read. This is the whole message.
    File(Vec<u8>),
    Compile(CompileError),
}

impl LoadError {
    /// The message as a script sees it.
    pub fn into_message(self) -> Vec<u8> {
        match self {
            Self::File(message) | Self::Compile(CompileError { message, .. }) => message,
        }
    }
}

/// Compiles text or a binary chunk.
pub fn compile_chunk(bytes: &[u8], name: &[u8], mode: Mode) -> Result<Arc<Prototype>, CompileError> {
    let is_binary = chunk::is_binary(bytes);
    let kind = if is_binary { "binary" } else { "text" };
    if !mode.contains(&kind.as_bytes()[0]) {
        let message = [b"attempt to load a ", kind.as_bytes(), b" chunk (mode is '", mode, b"')"].concat();
        return Err(CompileError { message, line: 0, incomplete: false });
    }
    if is_binary { chunk::load(bytes, name) } else { compiler::compile(bytes, name) }
}

/// What a file holds after its byte order mark and its `#` line, whose line break stays so that lines keep their numbers.
pub fn without_preamble(bytes: &[u8]) -> &[u8] {
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    if !bytes.starts_with(b"#") {
        return bytes;
    }
    let rest = &bytes[memchr::memchr(b'\n', bytes).unwrap_or(bytes.len())..];
    rest.get(1..).filter(|rest| chunk::is_binary(rest)).unwrap_or(rest)
}

/// Reads a file, or standard input.
pub(crate) fn read_file(path: Option<&[u8]>) -> Result<Vec<u8>, LoadError> {
    let failure = |action: &str, error| {
        let (cause, _) = platform::describe(&error);
        LoadError::File(
            [b"cannot ", action.as_bytes(), b" ", path.unwrap_or(b"stdin"), b": ", cause.as_bytes()].concat(),
        )
    };
    let mut bytes = Vec::new();
    match path {
        Some(path) => std::fs::File::open(platform::os_string(path))
            .map_err(|error| failure("open", error))?
            .read_to_end(&mut bytes),
        None => std::io::stdin().read_to_end(&mut bytes),
    }
    .map_err(|error| failure("read", error))?;
    Ok(bytes)
}

/// Compiles a file, or standard input.
pub fn compile_file(path: Option<&[u8]>, mode: Mode) -> Result<Arc<Prototype>, LoadError> {
    let bytes = read_file(path)?;
    let name = path.map_or(b"=stdin".to_vec(), |path| [b"@", path].concat());
    compile_chunk(without_preamble(&bytes), &name, mode).map_err(LoadError::Compile)
}

fn ret_loaded(call: &mut Call, loaded: Result<Arc<Prototype>, Vec<u8>>, environment: Value) -> NativeResult {
    match loaded {
        Ok(prototype) => {
            let function = call.instantiate(prototype, environment);
            call.ret(function)
        }
        Err(message) => {
            let message = call.new_string(&message)?;
            call.ret_all(&[Value::NIL, message.into()])
        }
    }
}

pub(super) fn load(call: &mut Call) -> NativeResult {
    let (name, mode) = (call.optional(2, Call::text)?, call.optional(3, Call::text)?);
    let environment = call.given(4).unwrap_or(call.globals.into());
    let (name, mode) = (name.as_deref().map(LuaStr::bytes), mode.as_deref().map_or(&b"bt"[..], LuaStr::bytes));
    let source = call.arg(1);
    let loaded = if source.as_string().is_some() || source.as_number().is_some() {
        let text = call.text(1)?;
        compile_chunk(text.bytes(), name.unwrap_or(text.bytes()), mode)
    } else {
        call.function(1)?;
        match read_pieces(call, source)? {
            Ok(text) => compile_chunk(&text, name.unwrap_or(b"=(load)"), mode),
            Err(error) => return call.ret_all(&[Value::NIL, error]),
        }
    };
    ret_loaded(call, loaded.map_err(|error| error.message), environment)
}

/// Calls a reader until it ends, and gives all that it said or the error that it threw.
fn read_pieces(call: &mut Call, reader: Value) -> Result<Result<Vec<u8>, Value>, Pending> {
    let mut text = Vec::new();
    loop {
        let piece = match call.call_protected(reader, &[]) {
            Ok(piece) => piece,
            Err(crate::exec::Failure::Halt) => return Err(call.raise_failure(crate::exec::Failure::Halt)),
            Err(failure) => return Ok(Err(failure.value())),
        };
        let before = text.len();
        if !piece.is_nil() && !piece.append_to(&mut text) {
            let pending = call.error("reader function must return a string");
            return Ok(Err(call.take_failure(pending).value()));
        }
        if text.len() == before {
            return Ok(Ok(text));
        }
        call.reserve(text.len())?;
    }
}

pub(super) fn loadfile(call: &mut Call) -> NativeResult {
    let (path, mode) = (call.optional(1, Call::text)?, call.optional(2, Call::text)?);
    let environment = call.given(3).unwrap_or(call.globals.into());
    let loaded = compile_file(path.as_deref().map(LuaStr::bytes), mode.as_deref().map_or(b"bt", LuaStr::bytes));
    ret_loaded(call, loaded.map_err(LoadError::into_message), environment)
}

pub(super) fn dofile(call: &mut Call) -> NativeResult {
    let path = call.optional(1, Call::text)?;
    let prototype = compile_file(path.as_deref().map(LuaStr::bytes), b"bt")
        .map_err(|error| call.throw_message(error.into_message()))?;
    let globals = call.globals;
    let function = call.instantiate(prototype, globals.into());
    call.truncate(0);
    call.push_callee(function.into());
    call.then_yieldable(|call| call.ret_from(0)).call_at(0)?;
    call.ret_from(0)
}
