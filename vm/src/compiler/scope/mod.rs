//! Scope resolution: what each name means, which variables are captured, and where each `goto` lands.
//!
//! It also folds constants, since a `<const>` variable with a constant value is no variable at all. The results stand
//! beside the tree, which is never changed.

mod labels;
mod resolver;

use foldhash::HashMap;
use smallvec::SmallVec;

pub(super) use resolver::{Buffers, resolve_into};
pub use resolver::{resolve, resolve_metered, resolve_retaining};

use crate::platform::prefault;
use crate::syntax::{DeclarationId, ExpressionId, ExpressionKind, FunctionId, Literal, StatementId, Symbol, Tree};

/// The most upvalues that a function may have.
pub const MAX_UPVALUES: usize = 255;

/// What a reloadable module keeps that a plain chunk does not.
#[derive(Clone, Debug, Default)]
pub struct Retention {
    /// Locals of the root that become upvalues of it, after those that it has. Each is declared once in a run.
    pub variables: Vec<DeclarationId>,
    /// Before each of these statements, the root stores the number in the first of `variables`.
    pub checkpoints: HashMap<StatementId, u32>,
    /// Locals that a function captures, if they are in scope, although it does not use them.
    pub idle_captures: HashMap<FunctionId, Vec<Symbol>>,
}

/// What is known about a tree once its names are resolved.
#[derive(Debug, Default)]
pub struct Scopes {
    /// By expression.
    meanings: Vec<PackedMeaning>,
    /// By declaration.
    pub variables: Vec<Variable>,
    /// By function, in the order of first use.
    pub upvalues: Vec<SmallVec<[Captured; 4]>>,
    pub gotos: HashMap<StatementId, Destination>,
    /// For a constructor that initialises a local, how many more named fields the same block goes on to set.
    pub later_fields: HashMap<ExpressionId, usize>,
    /// For a name that was folded, the upvalue of the root that it stands for, if it is one.
    pub folded_names: HashMap<ExpressionId, u16>,
    pub retention: Retention,
    constants: Vec<Literal>,
}

impl Scopes {
    /// Empties it for another tree. Its arrays keep their room.
    pub(super) fn clear(&mut self) {
        self.meanings.clear();
        self.variables.clear();
        self.upvalues.clear();
        self.gotos.clear();
        self.later_fields.clear();
        self.folded_names.clear();
        self.constants.clear();
    }

    /// Makes an entry for each node of `tree`.
    fn cover(&mut self, tree: &Tree) {
        fn fill<T: Default>(entries: &mut Vec<T>, count: usize) {
            if entries.capacity() < count {
                entries.reserve(count);
                prefault(&mut entries.spare_capacity_mut()[..count]);
            }
            entries.resize_with(count, T::default);
        }
        fill(&mut self.meanings, tree.expressions.len());
        fill(&mut self.variables, tree.declarations.len());
        fill(&mut self.upvalues, tree.functions.len());
    }

    /// What resolution found out about an expression.
    #[inline]
    pub fn meaning(&self, id: ExpressionId) -> Meaning {
        self.meanings[id.index()].get()
    }

    fn set_meaning(&mut self, id: ExpressionId, meaning: Meaning) {
        self.meanings[id.index()] = PackedMeaning::new(meaning);
    }

    /// The value of an expression, if it is known without running it.
    #[inline]
    pub fn constant(&self, tree: &Tree, id: ExpressionId) -> Option<Literal> {
        match (self.meaning(id), &tree[id].kind) {
            (Meaning::Constant(index), _) => Some(self.constants[index as usize]),
            (_, &ExpressionKind::Literal(literal)) => Some(literal.get()),
            _ => None,
        }
    }
}

/// What resolution adds to an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    AsWritten,
    /// It was folded. [`Scopes::constant`] gives the value.
    Constant(u32),
    Local(DeclarationId),
    Upvalue(u16),
    /// A global, where `_ENV` is this local.
    GlobalInLocal(DeclarationId),
    /// A global, where `_ENV` is this upvalue.
    GlobalInUpvalue(u16),
}

/// A [`Meaning`] in one word. The limit on a chunk's size keeps an index within the upper 30 bits.
#[derive(Clone, Copy, Debug, Default)]
struct PackedMeaning(u32);

impl PackedMeaning {
    #[inline]
    fn new(meaning: Meaning) -> Self {
        Self(match meaning {
            Meaning::AsWritten => 0,
            Meaning::Constant(index) => index << 2 | 1,
            Meaning::Local(variable) => variable.0 << 2 | 2,
            Meaning::GlobalInLocal(variable) => variable.0 << 2 | 3,
            Meaning::Upvalue(index) => u32::from(index) << 4 | 4,
            Meaning::GlobalInUpvalue(index) => u32::from(index) << 4 | 8,
        })
    }

    #[inline]
    fn get(self) -> Meaning {
        match self.0 & 3 {
            1 => Meaning::Constant(self.0 >> 2),
            2 => Meaning::Local(DeclarationId(self.0 >> 2)),
            3 => Meaning::GlobalInLocal(DeclarationId(self.0 >> 2)),
            _ if self.0 & 4 != 0 => Meaning::Upvalue((self.0 >> 4) as u16),
            _ if self.0 & 8 != 0 => Meaning::GlobalInUpvalue((self.0 >> 4) as u16),
            _ => Meaning::AsWritten,
        }
    }
}

/// How a variable is used.
#[derive(Clone, Copy, Debug, Default)]
pub struct Variable {
    /// Set for a `<const>` variable that needs no storage.
    constant: Option<u32>,
    /// Its index among the upvalues of the root, if it is one.
    pub root_upvalue: Option<u16>,
    pub is_captured: bool,
    /// Whether it is a local function that refers to itself.
    pub is_recursive: bool,
    /// Whether it is the target of an assignment.
    pub is_assigned: bool,
    /// Whether anything names it. Reading a key of a function's own vararg table does not count.
    pub is_used_whole: bool,
}

impl Variable {
    /// Whether every use is replaced by its value.
    pub fn is_folded(&self) -> bool {
        self.constant.is_some()
    }
}

/// An upvalue of a function.
#[derive(Clone, Copy, Debug)]
pub struct Captured {
    pub variable: DeclarationId,
    /// Its index among the upvalues of the enclosing function, unless it is a local there.
    pub outer_index: Option<u16>,
}

/// Where a `goto` lands.
#[derive(Clone, Copy, Debug)]
pub struct Destination {
    pub label: StatementId,
    /// How many of the function's to-be-closed values are in scope there.
    pub open_values: usize,
}

/// Splits off the labels that end a block. They lie outside the scope of its variables.
pub(super) fn split_final_labels<'a>(tree: &Tree, all: &'a [StatementId]) -> (&'a [StatementId], &'a [StatementId]) {
    let last = all.iter().rposition(|&id| !labels::is_label(tree, id));
    all.split_at(last.map_or(0, |index| index + 1))
}
