//! What a reload compares: a module's functions, and its top level as a flat list of definitions and effects.
//!
//! Code is compared by hashes, which leave out lines, comments and the bodies of nested functions.

mod digest;
mod items;
mod labels;
mod landmarks;
mod survey;

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

pub(super) use landmarks::{LocalOutline, LoopKind, LoopOutline};
pub(super) use survey::{EXPORT, PROGRESS, survey};

use self::survey::TopStatement;
use crate::bytecode::Register;
use crate::compiler::scope::Scopes;
use crate::syntax::{ExpressionId, FunctionId, Literal, StatementId, Symbol, Tree};

/// Continues `hash` with `more`.
pub(super) fn mix(hash: u64, more: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one((hash, more))
}

/// See the module.
#[derive(Debug)]
pub(super) struct Outline {
    /// By function.
    pub functions: Vec<FunctionOutline>,
    /// In the order in which they run. The fields of a constructor follow it.
    pub items: Vec<Item>,
}

/// What a function is recognised by.
#[derive(Clone, Debug, Default)]
pub(super) struct FunctionOutline {
    /// Where its parent puts it, such as `M.update` or `events.on("tick")`.
    pub label: String,
    /// The conditions that it is written under, and the strings beside it in a constructor.
    pub surroundings: u64,
    /// All the conditions that decide whether its parent makes a closure of it, or 0 for none.
    pub conditions: u64,
    /// The item that it lies directly in, or 0.
    pub statement: u64,
    pub role: Role,
    pub parameters: u64,
    /// Its own code.
    pub body: u64,
    /// Its code and that of every function in it.
    pub whole: u64,
    pub parent: Option<FunctionId>,
    pub children: Vec<FunctionId>,
    /// Outer loops come before those in them.
    pub loops: Vec<LoopOutline>,
    pub locals: Vec<LocalOutline>,
}

/// What the statement that a function is written in does with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Role {
    /// Passes it to a call.
    Argument,
    /// Passes a table that holds it, or adds it to the end of a list.
    Entry,
    /// Gives it to a local.
    Local,
    #[default]
    Other,
}

/// A variable, or a field that is reached from one by fixed keys. A global is a field of `_ENV`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place {
    /// An upvalue of the root.
    pub variable: u16,
    /// The hash of the keys, or 0 for none.
    pub keys: u64,
}

impl Place {
    pub fn of(variable: u16) -> Self {
        Self { variable, keys: 0 }
    }

    fn field(self, key: u64) -> Self {
        Self { keys: mix(self.keys, key), ..self }
    }
}

/// A summary of some code.
#[derive(Clone, Debug, Default)]
pub(super) struct Digest {
    pub hash: u64,
    /// The functions that lie directly in it.
    pub functions: Vec<FunctionId>,
    /// The places that it reads, and those on the way to them. It is empty for the code of a function.
    pub reads: Vec<Read>,
    /// Whether it calls a function or makes an object, so that running it twice differs from running it once.
    pub is_opaque: bool,
    /// Whether it calls `require` with a literal, which counts as a read and not as a call.
    pub requires: bool,
}

/// A read of a place by the top level.
#[derive(Clone, Copy, Debug)]
pub(super) struct Read {
    pub place: Place,
    pub path: Path,
    pub usage: Usage,
}

/// What is done with the value of a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Usage {
    Argument,
    Length,
    Other,
}

/// How a read finds its value. The numbers are those of earlier reads in the same digest.
#[derive(Clone, Copy, Debug)]
pub(super) enum Path {
    Variable,
    Field {
        object: usize,
        key: Literal,
    },
    Index {
        object: usize,
        key: usize,
    },
    /// In `package.loaded`.
    Module(Symbol),
}

/// A statement of the top level, or a part of one that defines one place.
#[derive(Debug)]
pub(super) struct Item {
    pub statement: StatementId,
    /// What the root stores in [`PROGRESS`] before that statement.
    pub checkpoint: u32,
    /// How many registers the root has in use there.
    pub registers: Register,
    /// Whether it can run apart from the rest of the root.
    pub is_runnable: bool,
    pub line: u32,
    /// Of the value if it is a definition, and otherwise of the statement.
    pub digest: Digest,
    /// The loops of the root that lie in it.
    pub loops: Range<usize>,
    /// `None` for an effect.
    pub definition: Option<Definition>,
}

/// Gives a place its first value.
#[derive(Debug)]
pub(super) struct Definition {
    pub place: Place,
    /// The places on the way to it, unless it is a field of a constructor.
    pub bases: Vec<Place>,
    pub target: Target,
    pub initial: Initial,
    /// How many of the following items are its fields, or theirs.
    pub fields: usize,
    /// Whether no other statement of the module assigns to it.
    pub is_only_store: bool,
}

/// How a definition reaches its place.
#[derive(Clone, Copy, Debug)]
pub(super) enum Target {
    /// The variable of the place itself.
    Variable,
    /// The left side of an assignment.
    Assigned(ExpressionId),
    /// In the table that the item with this index defines.
    Field(usize, Key),
}

/// A key in a constructor.
#[derive(Clone, Copy, Debug)]
pub(super) enum Key {
    Literal(Literal),
    /// A variable or a field of one.
    Computed(ExpressionId),
    /// The second argument in `setmetatable({...}, metatable)`.
    Metatable,
}

/// The value of a definition.
#[derive(Clone, Copy, Debug)]
pub(super) enum Initial {
    Nothing,
    Expression(ExpressionId),
    Function(FunctionId),
    /// A constructor that is compared field by field.
    Table(ExpressionId),
    /// One of several results, which only the whole statement can give.
    Shared,
}

impl Outline {
    /// Gives `None` if the native stack is too small for the tree.
    pub fn new(tree: &Tree, scopes: &Scopes, statements: &[TopStatement]) -> Option<Self> {
        items::Lister::new(tree, scopes).list(statements)
    }

    pub fn root(&self) -> &FunctionOutline {
        self.functions.last().expect("the root ends last")
    }
}
