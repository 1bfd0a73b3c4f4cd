//! The memory that the passes work in. For a short chunk, allocating it would cost as much as compiling.
//!
//! So each thread keeps one workspace, which only short chunks use. That bounds what lingers, however many runtimes there
//! are. A compilation takes it away while it runs, so one that a meter starts meanwhile makes its own.

use std::cell::Cell;
use std::sync::Arc;

use super::scope::{self, Scopes};
use super::{Checked, generate};
use crate::bytecode::{self, Prototype, Source};
use crate::syntax::{self, Meter, SyntaxError, Tree};
use crate::version::LuaVersion;

/// The longest chunk that uses the thread's workspace.
const SHORT_CHUNK: usize = 4 << 10;

thread_local! {
    static IDLE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

/// A tree, and the buffers of each pass.
#[derive(Default)]
pub(crate) struct Workspace {
    pub tree: Tree,
    scopes: Scopes,
    lexer: syntax::Buffers,
    resolver: scope::Buffers,
    generator: generate::Buffers,
}

impl Workspace {
    /// Lends `work` an empty workspace for a chunk of `length` bytes.
    pub fn with<T>(length: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        let is_short = length <= SHORT_CHUNK;
        // A thread that is ending may have dropped its own.
        let idle = if is_short { IDLE.try_with(Cell::take).unwrap_or(None) } else { None };
        let mut workspace = idle.unwrap_or_else(Self::new);
        let outcome = work(&mut workspace);
        if is_short {
            workspace.clear();
            _ = IDLE.try_with(|idle| idle.set(Some(workspace)));
        }
        outcome
    }

    #[inline(never)] // Keeps a whole workspace out of the caller's frame.
    fn new() -> Box<Self> {
        Box::default()
    }

    fn clear(&mut self) {
        self.tree.clear();
        self.scopes.clear();
        self.generator.trim();
    }

    /// Fills the tree from a text.
    pub fn parse(&mut self, text: &[u8], version: LuaVersion, meter: &Meter) -> Result<(), Box<SyntaxError>> {
        self.tree.version = version;
        syntax::parse_into(&mut self.tree, text, meter, &mut self.lexer)
    }

    /// Compiles the root of the tree. With `strip`, the result has no lines and no names of variables.
    pub fn compile(&mut self, source: &Arc<Source>, strip: bool, meter: &Meter) -> Checked<Arc<Prototype>> {
        let Self { tree, scopes, resolver, generator, .. } = self;
        scope::resolve_into(scopes, tree, Some(meter), resolver)?;
        let prototype = generate::generate_metered(tree, scopes, source, strip, meter, generator)?;
        debug_assert_eq!(bytecode::verify(&prototype), Ok(()));
        Ok(prototype)
    }
}
