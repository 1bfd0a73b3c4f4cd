//! Binary chunks: a function's syntax tree behind Lua's header.
//!
//! Loading checks the tree and compiles it like any other, so no chunk can produce bytecode that the compiler would
//! not. `docs/binary-chunks.md` describes the format.

mod envelope;
mod reader;
mod tags;
mod writer;

use std::sync::Arc;

use self::envelope::Flaw;
use crate::bytecode::{Prototype, Source};
use crate::compiler::{CompileError, Workspace, scope};
use crate::syntax::{self, FunctionId, Meter, Tree};
use crate::version::LuaVersion;

/// What the functions of a stripped chunk give as their source.
const STRIPPED_NAME: &[u8] = b"=?";

/// Whether `load` in Lua takes these bytes for a binary chunk, which it tells by the first alone.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.first() == envelope::SIGNATURE.first()
}

/// Checks and compiles a binary chunk of the default version. `chunk_name` appears only in errors: the function keeps the name it had.
pub fn load(bytes: &[u8], chunk_name: &[u8]) -> Result<Arc<Prototype>, CompileError> {
    load_metered(bytes, chunk_name, LuaVersion::default(), &Meter::default())
}

/// [`load`] for any version, and for as long as `meter` allows.
pub fn load_metered(
    bytes: &[u8],
    chunk_name: &[u8],
    version: LuaVersion,
    meter: &Meter,
) -> Result<Arc<Prototype>, CompileError> {
    let loaded = Workspace::with(bytes.len(), |workspace| {
        let source_name = reader::read(&mut workspace.tree, envelope::open(bytes, version)?, version, meter)?;
        let strip = source_name.is_none();
        let source = Source::new(source_name.as_deref().unwrap_or(STRIPPED_NAME), bytes.into(), version);
        workspace.compile(&Arc::new(source), strip, meter).map_err(|fault| Flaw::Damaged(fault.message.into()))
    });
    loaded.map_err(|flaw| {
        let name = match chunk_name {
            [b'@' | b'=', name @ ..] => name,
            _ if is_binary(chunk_name) => b"binary string",
            _ => chunk_name,
        };
        let message = [name, format!(": bad binary format ({flaw})").as_bytes()].concat();
        CompileError { message, line: 0, incomplete: false }
    })
}

/// Writes a function as a binary chunk. With `strip`, it leaves out lines and the names of the source and the variables.
///
/// This parses the function's whole source again, and panics if the native stack has no room for that.
///
/// ```
/// use perilune_vm::{chunk, compiler};
///
/// let function = compiler::compile(b"return 1", b"=example")?;
/// let copy = chunk::load(&chunk::dump(&function, false), b"=copy")?;
/// assert_eq!(copy.code, function.code);
/// # Ok::<(), compiler::CompileError>(())
/// ```
pub fn dump(prototype: &Prototype, strip: bool) -> Vec<u8> {
    dump_metered(prototype, strip, &Meter::default()).expect("a prototype's source has compiled before")
}

/// [`dump`] for as long as `meter` and the native stack allow.
pub fn dump_metered(prototype: &Prototype, strip: bool, meter: &Meter) -> Option<Vec<u8>> {
    let (name, bytes, version) = (prototype.source.name(), &prototype.source.bytes, prototype.source.version);
    let tree = if is_binary(bytes) {
        let mut tree = Tree::default();
        reader::read(&mut tree, envelope::open(bytes, version).ok()?, version, meter).ok()?;
        tree
    } else {
        syntax::parse_metered(bytes, version, meter).ok()?
    };
    let scopes = scope::resolve_metered(&tree, meter).ok()?;
    let source_name = (!strip && !prototype.lines.is_empty()).then_some(name);
    Some(envelope::seal(&writer::write(&tree, &scopes, FunctionId(prototype.index), source_name), version))
}

#[cfg(test)]
mod tests;
