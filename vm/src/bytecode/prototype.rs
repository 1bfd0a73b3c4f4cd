//! A compiled function, with what diagnostics and the debug library need to know about it.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::liveness::Liveness;
use super::{Instruction, Lines, Register};
use crate::syntax::Spelling;
use crate::version::LuaVersion;

/// The longest string that is interned, and so can be compared by address.
pub const MAX_SHORT_STRING: usize = 40;

/// The most registers that a function may use, call headers included.
pub const MAX_FRAME_SIZE: usize = 512;

/// A literal of a function.
#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    Nil,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    String(Spelling),
    Routine(Routine),
}

/// A function of the runtime's own that bytecode calls with one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    /// Gives the values in a vararg table.
    UnpackVarargs,
    /// Throws the error that the global of this name is already defined.
    RefuseRedefinition,
}

impl Routine {
    pub const COUNT: usize = 2;
}

const _: () = assert!(size_of::<Constant>() <= 16);

/// Where a new closure finds a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capture {
    /// In a register of the enclosing function.
    Local(Register),
    /// Among the upvalues of the enclosing function.
    Upvalue(u16),
}

/// A variable of an enclosing function.
#[derive(Clone, Debug)]
pub struct Upvalue {
    /// Absent in a stripped chunk.
    pub name: Option<Spelling>,
    pub capture: Capture,
}

/// A function's upvalues. A chunk has one, and so have many others.
pub type Upvalues = SmallVec<[Upvalue; 1]>;

/// A local variable, which is in scope for the instructions `start..end`. Its register is written before `start`.
#[derive(Clone, Debug)]
pub struct LocalVariable {
    /// Absent in a stripped chunk.
    pub name: Option<Spelling>,
    pub register: Register,
    pub start: u32,
    pub end: u32,
    /// Whether its register holds a cell, once the `NewCell` at the start of its scope has run.
    pub is_captured: bool,
    /// Whether it is a part of a loop's state that its version of Lua does not have, and so does not show.
    pub is_hidden: bool,
}

/// What the functions of one chunk share.
#[derive(Debug)]
pub struct Source {
    /// Absent if it is the same as the bytes, as it is unless `load` is given one.
    name: Option<Box<[u8]>>,
    /// The text or the binary chunk that was compiled.
    pub bytes: Box<[u8]>,
    pub version: LuaVersion,
}

impl Source {
    pub fn new(name: &[u8], bytes: Box<[u8]>, version: LuaVersion) -> Self {
        Self { name: (*name != *bytes).then(|| name.into()), bytes, version }
    }

    /// The chunk's name as given to `load`: `@file`, `=label`, or the text itself.
    pub fn name(&self) -> &[u8] {
        self.name.as_ref().unwrap_or(&self.bytes)
    }
}

/// A compiled function.
#[derive(Debug)]
pub struct Prototype {
    pub source: Arc<Source>,
    pub code: Box<[Instruction]>,
    /// Empty in a stripped chunk.
    pub lines: Lines,
    pub constants: Box<[Constant]>,
    pub upvalues: Upvalues,
    pub children: Box<[Arc<Prototype>]>,
    /// In the order of their declarations.
    pub locals: Box<[LocalVariable]>,
    pub parameters: u16,
    pub is_vararg: bool,
    /// Whether the local after its parameters holds a table of its extra arguments.
    pub makes_vararg_table: bool,
    pub frame_size: u16,
    /// 0 for a main chunk.
    pub first_line: u32,
    pub last_line: u32,
    /// Its index among the functions of the source's syntax tree.
    pub index: u32,
    /// About the bytes of its own bytecode and tables, and those of the functions inside it.
    pub(crate) footprint: usize,
    pub(crate) liveness: OnceLock<Liveness>,
}

impl Prototype {
    /// Works out the footprint, from those of its children.
    #[inline]
    pub(crate) fn measure(&mut self) {
        /// A name or a literal is an allocation of its own, whose bytes the source's length stands for.
        const TEXT: usize = 32;
        let tables = size_of_val(&*self.constants) + size_of_val(&*self.upvalues) + size_of_val(&*self.locals);
        let texts = (self.constants.len() + self.locals.len()) * TEXT;
        let children: usize = self.children.iter().map(|child| child.footprint).sum();
        self.footprint = size_of::<Self>() + size_of_val(&*self.code) + self.lines.size() + tables + texts + children;
    }

    /// This function and all those inside it, in the order of their source. It needs no native stack for their nesting.
    pub fn with_descendants(&self) -> impl Iterator<Item = &Self> {
        let mut waiting: Vec<&Self> = Vec::new();
        std::iter::successors(Some(self), move |last| {
            waiting.extend(last.children.iter().rev().map(Arc::as_ref));
            waiting.pop()
        })
    }
}

/// Without recursion, since a collection may drop it where little native stack is left.
impl Drop for Prototype {
    fn drop(&mut self) {
        let mut waiting = std::mem::take(&mut self.children).into_vec();
        while let Some(child) = waiting.pop() {
            if let Some(mut child) = Arc::into_inner(child) {
                waiting.extend(std::mem::take(&mut child.children));
            }
        }
    }
}
