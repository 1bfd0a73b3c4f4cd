//! Source text to bytecode, in three passes: parsing, scope resolution and code generation.
//!
//! Each pass takes time and memory in proportion to the text, and recurses only as deeply as the parser and the native
//! stack allow.

mod fold;
mod generate;
pub mod scope;
mod workspace;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

pub(crate) use self::generate::{Piece, Spans, generate_piece, generate_retaining};
pub(crate) use self::workspace::Workspace;
use crate::bytecode::{self, Prototype, Source};
use crate::platform::native_stack;
use crate::syntax::{Meter, Offset, SyntaxError};
use crate::version::LuaVersion;

/// Why a chunk could not be loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompileError {
    /// The whole text that Lua shows, such as `name:1: unexpected symbol near '*'`.
    pub message: Vec<u8>,
    /// 0 for a binary chunk.
    pub line: u32,
    /// Whether the text ended too soon, so that more of it could help.
    pub incomplete: bool,
}

impl CompileError {
    pub(crate) fn in_text(SyntaxError { message, line, incomplete }: SyntaxError, chunk_name: &[u8]) -> Self {
        let message =
            [bytecode::short_name(chunk_name).into_owned(), format!(":{line}: ").into_bytes(), message].concat();
        Self { message, line, incomplete }
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&String::from_utf8_lossy(&self.message))
    }
}

impl std::error::Error for CompileError {}

/// A rule of scope or a limit that a well-formed tree breaks.
#[derive(Debug)]
pub struct Fault {
    pub message: String,
    /// The token at which Lua notices it.
    pub offset: Offset,
    /// Whether the message goes on to quote that token, as those about limits do.
    pub names_token: bool,
}

impl Fault {
    pub(crate) fn in_text(&self, source: &Source) -> CompileError {
        let error = SyntaxError::at(&source.bytes, source.version, self.offset, &self.message, self.names_token);
        CompileError::in_text(*error, source.name())
    }

    #[cold]
    fn rule(message: String, offset: Offset) -> Box<Self> {
        Box::new(Self { message, offset, names_token: false })
    }

    /// Why a pass cannot go on, which is no fault of the text.
    #[cold]
    #[inline(never)]
    fn stop(message: &str) -> Box<Self> {
        Self::rule(message.into(), 0)
    }

    #[cold]
    fn limit(message: String, offset: Offset) -> Box<Self> {
        Box::new(Self { message, offset, names_token: true })
    }
}

type Checked<T = ()> = Result<T, Box<Fault>>;

/// Counts a step of a pass. Every cycle of its recursion has one.
#[inline]
fn step(meter: Option<&Meter>) -> Checked {
    if native_stack::is_exhausted() {
        return Err(Fault::stop(native_stack::OVERFLOW));
    }
    if meter.is_none_or(Meter::step) { Ok(()) } else { Err(Fault::stop("stopped")) }
}

/// Compiles a text of the default version into a vararg function whose one upvalue is `_ENV`.
///
/// ```
/// use perilune_vm::compiler::compile;
///
/// assert!(compile(b"return 1", b"=example").is_ok());
/// let error = compile(b"return *", b"=example").unwrap_err();
/// assert_eq!(error.to_string(), "example:1: unexpected symbol near '*'");
/// ```
pub fn compile(bytes: &[u8], chunk_name: &[u8]) -> Result<Arc<Prototype>, CompileError> {
    compile_metered(bytes.into(), chunk_name, LuaVersion::default(), &Meter::default())
}

/// [`compile`] for any version, and for as long as `meter` allows. The functions keep the text, so one that is owned saves a copy.
pub fn compile_metered(
    bytes: Cow<[u8]>,
    chunk_name: &[u8],
    version: LuaVersion,
    meter: &Meter,
) -> Result<Arc<Prototype>, CompileError> {
    Workspace::with(bytes.len(), |workspace| {
        workspace.parse(&bytes, version, meter).map_err(|error| CompileError::in_text(*error, chunk_name))?;
        let source = Arc::new(Source::new(chunk_name, bytes.into(), version));
        workspace.compile(&source, false, meter).map_err(|fault| fault.in_text(&source))
    })
}
