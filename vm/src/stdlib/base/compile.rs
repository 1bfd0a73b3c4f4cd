//! Compiling strings and files within a runtime's limits, for scripts and for hosts.

use std::borrow::Cow;
use std::io::{ErrorKind, Read};
use std::sync::Arc;

use crate::bytecode::Prototype;
use crate::compiler::{self, CompileError};
use crate::object::Pending;
use crate::stdlib::buffer::Buffer;
use crate::stdlib::streams::{Handle, Standard};
use crate::{Context, chunk, platform};

/// How much of a file is read between two looks at the limits.
const FILE_PIECE: usize = 16 << 10;
/// The most room that is made for a file before it is read.
const MAX_EXPECTED: u64 = 4 << 20;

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
pub fn compile_chunk<'a>(
    context: &mut Context,
    bytes: impl Into<Cow<'a, [u8]>>,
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
    let version = context.objects.version;
    context.metered(bytes.len() + name.len() / 2, |meter| match is_binary {
        true => chunk::load_metered(&bytes, name, version, meter),
        false => compiler::compile_metered(bytes, name, version, meter),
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
    let (length, mut file): (_, Box<dyn Read>) = match path.map(|path| std::fs::File::open(platform::os_string(path))) {
        Some(Ok(file)) => (file.metadata().map_or(0, |about| about.len().min(MAX_EXPECTED) as usize), Box::new(file)),
        Some(Err(error)) => return failure("open", error),
        None => (0, Box::new(Handle::standard(context, Standard::Input))),
    };
    let (mut text, mut piece) = (Buffer::default(), vec![0; FILE_PIECE]);
    platform::prefault(&mut text.room(context, length)?.spare_capacity_mut()[..length]);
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
