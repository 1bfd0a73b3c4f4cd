//! The syntax tree: plain `Copy` nodes in flat arrays, linked by index.
//!
//! A tree may be arbitrarily deep along [`ExpressionKind::left`], so walk that edge with a loop. Every other edge nests
//! at most [`MAX_DEPTH`](super::MAX_DEPTH) times, and so does the step from a non-logical operator to a logical one.
//!
//! Fields named `line`, `*_line` and `next` only say where a node was written. The rest is the program.

use std::ops::Index;

use super::{List, Nodes, Pool, Symbol, Symbols};
use crate::version::LuaVersion;

/// Where a token starts in the source text. It is 0 in a tree from a binary chunk.
pub type Offset = u32;

/// A parsed chunk.
#[derive(Debug, Default)]
pub struct Tree {
    pub version: LuaVersion,
    /// Whether it was read from a binary chunk, which may have left the declarations of its globals behind.
    pub is_excerpt: bool,
    pub symbols: Symbols,
    pub expressions: Nodes<Expression>,
    pub statements: Nodes<Statement>,
    pub declarations: Vec<Declaration>,
    /// In the order in which they end, so the last is the root.
    pub functions: Vec<Function>,
    pub expression_lists: Pool<ExpressionId>,
    pub statement_lists: Pool<StatementId>,
    pub field_lists: Pool<Field>,
    pub clause_lists: Pool<Clause>,
    /// The upvalues of the root. For a text, that is `_ENV` alone.
    pub upvalues: Declarations,
    /// In a long text, the functions directly inside the root, in order.
    pub branches: Vec<Branch>,
}

/// A function whose body is stored apart from the root's, so that it can be freed once it has been compiled.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    pub function: FunctionId,
    marks: [usize; 2],
}

impl Tree {
    /// Empties it for another chunk. Its arrays keep their room.
    pub(crate) fn clear(&mut self) {
        self.is_excerpt = false;
        self.symbols.clear();
        self.expressions.clear();
        self.statements.clear();
        self.declarations.clear();
        self.functions.clear();
        self.expression_lists.clear();
        self.statement_lists.clear();
        self.field_lists.clear();
        self.clause_lists.clear();
        self.upvalues = Declarations::default();
        self.branches.clear();
    }

    /// Starts the body of a branch.
    pub(super) fn open_branch(&mut self) {
        self.expressions.change_lanes();
        self.statements.change_lanes();
    }

    pub(super) fn close_branch(&mut self, function: FunctionId) {
        let marks = [self.expressions.change_lanes(), self.statements.change_lanes()];
        self.branches.push(Branch { function, marks });
    }

    /// Frees the bodies of the branches up to this one, which must not be read again.
    pub(crate) fn free_through(&mut self, branch: Branch) {
        self.expressions.free_up_to(branch.marks[0]);
        self.statements.free_up_to(branch.marks[1]);
    }

    /// The function that the chunk stands for.
    pub fn root(&self) -> FunctionId {
        FunctionId(self.functions.len() as u32 - 1)
    }

    /// Declares the table of a function's extra arguments.
    pub(crate) fn declare_varargs(&mut self, name: Symbol) -> VarargTable {
        let variable = self.add_declaration(Declaration { name, attribute: Attribute::Const });
        VarargTable { variable, count_key: self.symbols.intern(b"n") }
    }

    /// The declarations that were added since there were `first` of them.
    pub fn declarations_since(&self, first: usize) -> Declarations {
        Declarations { start: first as u32, end: self.declarations.len() as u32 }
    }
}

fn append<T>(nodes: &mut Vec<T>, node: T) -> usize {
    nodes.push(node);
    nodes.len() - 1
}

macro_rules! nodes {
    ($($id:ident: $node:ident in $array:ident by $add:ident, $push:path;)*) => {$(
        #[doc = concat!("An index into [`Tree::", stringify!($array), "`].")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $id(pub u32);

        impl $id {
            /// The index, for tables that run parallel to the tree.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$id> for Tree {
            type Output = $node;

            #[inline]
            fn index(&self, id: $id) -> &$node {
                &self.$array[id.index()]
            }
        }

        impl Tree {
            /// Stores a node.
            #[inline]
            pub fn $add(&mut self, node: $node) -> $id {
                $id($push(&mut self.$array, node) as u32)
            }
        }
    )*};
}

nodes! {
    ExpressionId: Expression in expressions by add_expression, Nodes::add;
    StatementId: Statement in statements by add_statement, Nodes::add;
    DeclarationId: Declaration in declarations by add_declaration, append;
    FunctionId: Function in functions by add_function, append;
}

macro_rules! lists {
    ($($item:ident in $pool:ident;)*) => {$(
        impl Index<List<$item>> for Tree {
            type Output = [$item];

            fn index(&self, list: List<$item>) -> &[$item] {
                &self.$pool[list]
            }
        }
    )*};
}

lists! {
    ExpressionId in expression_lists;
    StatementId in statement_lists;
    Field in field_lists;
    Clause in clause_lists;
}

/// A value that is written out in the source.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u64)] // With a narrow tag, copying one that has just been made stalls the processor.
pub enum Literal {
    Nil,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    String(Symbol),
}

impl Literal {
    /// Whether a condition takes it as true.
    pub fn is_truthy(self) -> bool {
        !matches!(self, Self::Nil | Self::Boolean(false))
    }
}

/// A [`Literal`] as a node holds it. Its numbers are unaligned, which makes every expression a quarter smaller.
#[derive(Clone, Copy, Debug)]
pub enum PackedLiteral {
    Nil,
    Boolean(bool),
    Integer([u8; 8]),
    Float([u8; 8]),
    String(Symbol),
}

impl PackedLiteral {
    /// The value.
    #[inline]
    pub fn get(self) -> Literal {
        match self {
            Self::Nil => Literal::Nil,
            Self::Boolean(boolean) => Literal::Boolean(boolean),
            Self::Integer(bytes) => Literal::Integer(i64::from_ne_bytes(bytes)),
            Self::Float(bytes) => Literal::Float(f64::from_ne_bytes(bytes)),
            Self::String(symbol) => Literal::String(symbol),
        }
    }
}

impl From<Literal> for ExpressionKind {
    #[inline]
    fn from(literal: Literal) -> Self {
        Self::Literal(match literal {
            Literal::Nil => PackedLiteral::Nil,
            Literal::Boolean(boolean) => PackedLiteral::Boolean(boolean),
            Literal::Integer(integer) => PackedLiteral::Integer(integer.to_ne_bytes()),
            Literal::Float(float) => PackedLiteral::Float(float.to_ne_bytes()),
            Literal::String(symbol) => PackedLiteral::String(symbol),
        })
    }
}

/// An operator with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOperator {
    Negate,
    BitNot,
    Not,
    Length,
}

/// An operator with two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOperator {
    Add,
    Subtract,
    Multiply,
    Modulo,
    Power,
    Divide,
    FloorDivide,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    Concat,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    And,
    Or,
}

impl BinaryOperator {
    /// Whether it is `and` or `or`.
    pub fn is_logical(self) -> bool {
        matches!(self, Self::And | Self::Or)
    }

    /// Whether it compares its operands.
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual | Self::Less | Self::LessEqual | Self::Greater | Self::GreaterEqual)
    }
}

/// An expression and its place.
#[derive(Clone, Copy, Debug)]
pub struct Expression {
    pub kind: ExpressionKind,
    /// The line on which the value is taken: that of its last token, or of the comma, operator or bracket after it.
    /// Lua reports a failed read of a variable or a field there.
    pub line: u32,
    /// The token after that one.
    pub next: Offset,
}

const _: () = assert!(size_of::<Expression>() == 24);

/// The forms of an expression.
#[derive(Clone, Copy, Debug)]
pub enum ExpressionKind {
    Literal(PackedLiteral),
    Vararg,
    Name(Symbol),
    Function(FunctionId),
    /// `line` is that of the token before the opening brace.
    Table {
        fields: List<Field>,
        line: u32,
        last_line: u32,
    },
    Parenthesized(ExpressionId),
    Unary {
        operator: UnaryOperator,
        operand: ExpressionId,
        line: u32,
    },
    Binary {
        operator: BinaryOperator,
        left: ExpressionId,
        right: ExpressionId,
        line: u32,
    },
    /// `object.name`
    Field {
        object: ExpressionId,
        name: Symbol,
    },
    /// `object[key]`
    Index {
        object: ExpressionId,
        key: ExpressionId,
    },
    /// `object:name`, which is always the callee of a call.
    Method {
        object: ExpressionId,
        name: Symbol,
    },
    Call {
        callee: ExpressionId,
        arguments: List<ExpressionId>,
        line: u32,
    },
}

impl ExpressionKind {
    /// The operand that is written before the operator or suffix.
    pub fn left(&self) -> Option<ExpressionId> {
        match *self {
            Self::Binary { left, .. } | Self::Call { callee: left, .. } => Some(left),
            Self::Field { object, .. } | Self::Index { object, .. } | Self::Method { object, .. } => Some(object),
            _ => None,
        }
    }

    /// Whether it can give any number of values.
    pub fn is_multiple(&self) -> bool {
        matches!(self, Self::Call { .. } | Self::Vararg)
    }

    /// Whether it can stand on the left of an assignment.
    pub fn is_assignable(&self) -> bool {
        matches!(self, Self::Name(_) | Self::Field { .. } | Self::Index { .. })
    }

    /// Whether it is an `and` or an `or`.
    pub fn is_logical(&self) -> bool {
        matches!(self, Self::Binary { operator, .. } if operator.is_logical())
    }
}

/// An entry of a table constructor.
#[derive(Clone, Copy, Debug)]
pub enum Field {
    Item(ExpressionId),
    Named { name: Symbol, value: ExpressionId },
    Keyed { key: ExpressionId, value: ExpressionId },
}

/// What stands in angle brackets in a declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    None,
    Const,
    Close,
}

/// The introduction of a variable.
#[derive(Clone, Copy, Debug)]
pub struct Declaration {
    pub name: Symbol,
    pub attribute: Attribute,
}

impl Declaration {
    /// The name that `global *` declares.
    pub const ALL_GLOBALS: &[u8] = b"*";
}

/// The local that follows the parameters of a vararg function, in a version that has one.
#[derive(Clone, Copy, Debug)]
pub struct VarargTable {
    pub variable: DeclarationId,
    /// `n`
    pub count_key: Symbol,
}

/// Variables that are declared together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Declarations {
    start: u32,
    end: u32,
}

impl Declarations {
    /// From left to right.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = DeclarationId> + Clone {
        (self.start..self.end).map(DeclarationId)
    }

    /// How many there are.
    pub fn count(self) -> usize {
        (self.end - self.start) as usize
    }
}

/// A function's parameters and body. A method has `self` as its first parameter.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    pub parameters: Declarations,
    pub is_vararg: bool,
    pub vararg_table: Option<VarargTable>,
    pub body: Block,
    /// 0 for a main chunk, like `last_line`.
    pub first_line: u32,
    pub last_line: u32,
    pub next: Offset,
}

/// Statements with a scope of their own. Empty statements are left out.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub statements: List<StatementId>,
    /// The line of the last token before the keyword that ends the block.
    pub last_line: u32,
}

/// An `if` or an `elseif`.
#[derive(Clone, Copy, Debug)]
pub struct Clause {
    pub condition: ExpressionId,
    pub body: Block,
}

/// A `for` of either kind. A numeric one has one variable, and two or three values.
#[derive(Clone, Copy, Debug)]
pub struct ForLoop {
    pub variables: Declarations,
    pub values: List<ExpressionId>,
    pub body: Block,
    /// The line of each step.
    pub line: u32,
    pub do_line: u32,
}

/// A statement and its place.
#[derive(Clone, Copy, Debug)]
pub struct Statement {
    pub kind: StatementKind,
    /// The line of its last token, or of a label's first.
    pub line: u32,
    pub next: Offset,
}

/// The forms of a statement.
#[derive(Clone, Copy, Debug)]
pub enum StatementKind {
    Local {
        variables: Declarations,
        values: List<ExpressionId>,
    },
    LocalFunction {
        variable: DeclarationId,
        function: FunctionId,
    },
    /// `global`. Its definition gives the variables their values: an `Assign` to their names, or a `Function`.
    Global {
        variables: Declarations,
        definition: Option<StatementId>,
    },
    /// `function target() end`, where the target is a name or a field.
    Function {
        target: ExpressionId,
        function: FunctionId,
    },
    Assign {
        targets: List<ExpressionId>,
        values: List<ExpressionId>,
    },
    Call(ExpressionId),
    Do(Block),
    While {
        condition: ExpressionId,
        body: Block,
    },
    Repeat {
        body: Block,
        condition: ExpressionId,
    },
    If {
        clauses: List<Clause>,
        otherwise: Option<Block>,
    },
    NumericFor(ForLoop),
    GenericFor(ForLoop),
    Return(List<ExpressionId>),
    Break,
    Goto(Symbol),
    Label(Symbol),
}
