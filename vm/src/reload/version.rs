//! A compiled source of a reloadable module.

use std::sync::Arc;

use super::outline::{self, Outline};
use crate::bytecode::{self, Prototype, Source};
use crate::chunk;
use crate::compiler::scope::{self, Retention, Scopes};
use crate::compiler::{self, CompileError, Spans};
use crate::platform::native_stack;
use crate::syntax::{self, Tree};
use crate::version::LuaVersion;

/// One version of a module. It is immutable and belongs to no runtime.
#[derive(Debug)]
pub struct Version {
    name: Box<[u8]>,
    pub(super) tree: Tree,
    pub(super) code: Code,
    pub(super) outline: Outline,
}

/// A tree's bytecode, with the resolution that it was generated from.
#[derive(Clone, Debug)]
pub(super) struct Code {
    pub scopes: Arc<Scopes>,
    pub root: Arc<Prototype>,
    pub spans: Arc<Spans>,
}

impl Code {
    pub fn compile(tree: &Tree, retention: Retention, source: Arc<Source>) -> Result<Self, CompileError> {
        let compiled = scope::resolve_retaining(tree, retention).and_then(|scopes| {
            let (root, spans) = compiler::generate_retaining(tree, &scopes, source.clone())?;
            debug_assert_eq!(bytecode::verify(&root), Ok(()));
            Ok(Self { scopes: Arc::new(scopes), root, spans: Arc::new(spans) })
        });
        compiled.map_err(|fault| fault.in_text(&source))
    }
}

impl Version {
    /// Compiles the text of the module `name`. It runs nothing.
    pub fn compile(name: &[u8], text: &[u8], chunk_name: &[u8], lua: LuaVersion) -> Result<Self, CompileError> {
        let refusal = |problem: &str| {
            let message = [&bytecode::short_name(chunk_name)[..], b": ", problem.as_bytes()].concat();
            CompileError { message, line: 0, incomplete: false }
        };
        if chunk::is_binary(text) {
            return Err(refusal("a binary chunk cannot be reloadable"));
        }
        let mut tree = syntax::parse(text, lua).map_err(|error| CompileError::in_text(*error, chunk_name))?;
        let (retention, statements) = outline::survey(&mut tree);
        let code = Code::compile(&tree, retention, Arc::new(Source::new(chunk_name, text.into(), lua)))?;
        let outline = Outline::new(&tree, &code.scopes, &statements).ok_or_else(|| refusal(native_stack::OVERFLOW))?;
        Ok(Self { name: name.into(), tree, code, outline })
    }

    /// The module's name, as `require` takes it.
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// The text, and the name of the chunk.
    pub fn source(&self) -> &Source {
        &self.code.root.source
    }

    /// Whether a reload from one to the other has nothing to do.
    pub fn is_same_as(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || (self.source().name() == other.source().name() && self.source().bytes == other.source().bytes)
    }

    /// Roughly the bytes that the tree and the outline take.
    pub(super) fn size(&self) -> usize {
        self.tree.expressions.size() + self.tree.statements.size() + size_of_val(&*self.outline.items)
    }
}
