//! Loading chunks from strings, functions and files.

use std::borrow::Cow;
use std::io::{ErrorKind, Read};
use std::sync::Arc;

use crate::bytecode::Prototype;
use crate::compiler::{self, CompileError};
use crate::native::{Call, NativeResult};
use crate::object::{Builtin, LuaStr, Pending, Value};
use crate::stdlib::buffer::Buffer;
use crate::stdlib::kept::Kept;
use crate::{Context, chunk, platform};

// The frame of `load`.
const READER: usize = 1;
const NAME: usize = 2;
const MODE: usize = 3;
const ENVIRONMENT: usize = 4;
const TEXT: usize = 5;

/// How much of a file is read between two looks at the limits.
const FILE_PIECE: usize = 16 << 10;

static PROTECT_READER: Builtin = Builtin::hidden("reader", super::errors::pcall);

/// The outcome of a load that no limit stopped.
pub type Loaded<Error> = Result<Arc<Prototype>, Error>;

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

/// Compiles text or a binary chunk, within the limits. It may collect, so no argument may lie in an unrooted object.
pub fn compile_chunk(
    context: &mut Context,
    bytes: &[u8],
    name: &[u8],
    mode: Mode,
) -> Result<Loaded<CompileError>, Pending> {
    compile_bytes(context, bytes.into(), name, mode)
}

fn compile_bytes(
    context: &mut Context,
    bytes: Cow<[u8]>,
    name: &[u8],
    mode: Mode,
) -> Result<Loaded<CompileError>, Pending> {
    let is_binary = chunk::is_binary(&bytes);
    let kind = if is_binary { "binary" } else { "text" };
    if !mode.contains(&kind.as_bytes()[0]) {
        let message = [b"attempt to load a ", kind.as_bytes(), b" chunk (mode is '", mode, b"')"].concat();
        return Ok(Err(CompileError { message, line: 0, incomplete: false }));
    }
    context.metered(bytes.len() + name.len() / 2, |meter| match is_binary {
        true => chunk::load_metered(&bytes, name, meter),
        false => compiler::compile_metered(bytes, name, meter),
    })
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

/// Reads a file, or standard input, within the limits. It may collect.
pub(crate) fn read_file(context: &mut Context, path: Option<&[u8]>) -> Result<Result<Vec<u8>, LoadError>, Pending> {
    let failure = |action: &str, error| {
        let (cause, _) = platform::describe(&error);
        let message = [b"cannot ", action.as_bytes(), b" ", path.unwrap_or(b"stdin"), b": ", cause.as_bytes()];
        Ok(Err(LoadError::File(message.concat())))
    };
    let mut file: Box<dyn Read> = match path.map(|path| std::fs::File::open(platform::os_string(path))) {
        Some(Ok(file)) => Box::new(file),
        Some(Err(error)) => return failure("open", error),
        None => Box::new(std::io::stdin()),
    };
    let (mut text, mut piece) = (Buffer::default(), vec![0; FILE_PIECE]);
    loop {
        context.check_halt()?;
        match file.read(&mut piece) {
            Ok(0) => break,
            Ok(length) => text.append(context, &piece[..length])?,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return failure("read", error),
        }
    }
    Ok(Ok(text.into_bytes()))
}

/// Compiles a file, or standard input, within the limits. It may collect.
pub fn compile_file(context: &mut Context, path: Option<&[u8]>, mode: Mode) -> Result<Loaded<LoadError>, Pending> {
    let mut text = match read_file(context, path)? {
        Ok(text) => text,
        Err(error) => return Ok(Err(error)),
    };
    let name = path.map_or(b"=stdin".to_vec(), |path| [b"@", path].concat());
    text.drain(..text.len() - without_preamble(&text).len());
    Ok(compile_bytes(context, text.into(), &name, mode)?.map_err(LoadError::Compile))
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
    let globals = call.globals;
    load_into(call, globals.into())
}

/// `load`, whose chunks get `environment` unless it is given another.
pub(in crate::stdlib) fn load_into(call: &mut Call, environment: Value) -> NativeResult {
    call.optional(NAME, Call::text)?;
    call.optional(MODE, Call::text)?;
    let (source, environment) = (call.arg(READER), call.given(ENVIRONMENT).unwrap_or(environment));
    let is_text = source.as_string().is_some() || source.as_number().is_some();
    if !is_text {
        call.function(READER)?;
    }
    call.resize(ENVIRONMENT);
    call.set_arg(ENVIRONMENT, environment);
    if is_text {
        let text = call.text(READER)?;
        return load_text(call, text.bytes(), text.bytes());
    }
    Kept::push(call, Buffer::default());
    read_pieces(call)
}

fn load_text(call: &mut Call, text: &[u8], default_name: &[u8]) -> NativeResult {
    let (name, mode) = (call.optional(NAME, Call::text)?, call.optional(MODE, Call::text)?);
    let name = name.as_deref().map_or(default_name, LuaStr::bytes);
    let loaded = compile_chunk(call, text, name, mode.as_deref().map_or(b"bt", LuaStr::bytes))?;
    ret_loaded(call, loaded.map_err(|error| error.message), call.arg(ENVIRONMENT))
}

/// Takes in the outcome of the reader's last call, if the frame holds one, and calls it until it ends.
fn read_pieces(call: &mut Call) -> NativeResult {
    let kept = Kept::<Buffer>::at(call, TEXT);
    let mut text = kept.borrow();
    loop {
        if let Some(has_returned) = call.given(TEXT + 1) {
            let (piece, before) = (call.arg(TEXT + 2), text.len());
            if !has_returned.is_truthy() {
                return call.ret_all(&[Value::NIL, piece]);
            }
            kept.set_size(call, 0);
            if !piece.is_nil() && !text.append_text(call, piece)? {
                let pending = call.error("reader function must return a string");
                let error = call.take_failure(pending).value();
                return call.ret_all(&[Value::NIL, error]);
            }
            kept.set_size(call, text.len());
            if text.len() == before {
                let returned = load_text(call, text.bytes(), b"=(load)");
                *text = Buffer::default();
                kept.set_size(call, 0);
                return returned;
            }
            call.truncate(TEXT);
        }
        let (index, reader) = (call.push_callee((&PROTECT_READER).into()), call.arg(READER));
        call.push(reader);
        call.then(read_pieces).call_at(index)?;
    }
}

pub(super) fn loadfile(call: &mut Call) -> NativeResult {
    let (path, mode) = (call.optional(1, Call::text)?, call.optional(2, Call::text)?);
    let environment = call.given(3).unwrap_or(call.globals.into());
    let loaded = compile_file(call, path.as_deref().map(LuaStr::bytes), mode.as_deref().map_or(b"bt", LuaStr::bytes))?;
    ret_loaded(call, loaded.map_err(LoadError::into_message), environment)
}

pub(super) fn dofile(call: &mut Call) -> NativeResult {
    let path = call.optional(1, Call::text)?;
    let prototype = compile_file(call, path.as_deref().map(LuaStr::bytes), b"bt")?
        .map_err(|error| call.throw_message(error.into_message()))?;
    let globals = call.globals;
    let function = call.instantiate(prototype, globals.into());
    call.truncate(0);
    call.push_callee(function.into());
    call.then_yieldable(|call| call.ret_from(0)).call_at(0)?;
    call.ret_from(0)
}
