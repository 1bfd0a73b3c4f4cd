//! The numbers that stand for the forms of a tree. Stored chunks depend on them: add to them, and never change one.

use crate::syntax::{Attribute, BinaryOperator, UnaryOperator};

/// The forms that start an expression.
pub(super) mod start {
    pub const NIL: u8 = 0;
    pub const FALSE: u8 = 1;
    pub const TRUE: u8 = 2;
    pub const INTEGER: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const STRING: u8 = 5;
    pub const VARARG: u8 = 6;
    pub const NAME: u8 = 7;
    pub const FUNCTION: u8 = 8;
    pub const TABLE: u8 = 9;
    pub const PARENTHESIZED: u8 = 10;
    pub const UNARY: u8 = 11;
}

/// The forms that extend the expression before them.
pub(super) mod link {
    pub const BINARY: u8 = 0;
    pub const FIELD: u8 = 1;
    pub const INDEX: u8 = 2;
    pub const METHOD: u8 = 3;
    pub const CALL: u8 = 4;
}

pub(super) mod field {
    pub const ITEM: u8 = 0;
    pub const NAMED: u8 = 1;
    pub const KEYED: u8 = 2;
}

pub(super) mod statement {
    pub const LOCAL: u8 = 0;
    pub const LOCAL_FUNCTION: u8 = 1;
    pub const FUNCTION: u8 = 2;
    pub const ASSIGN: u8 = 3;
    pub const CALL: u8 = 4;
    pub const DO: u8 = 5;
    pub const WHILE: u8 = 6;
    pub const REPEAT: u8 = 7;
    pub const IF: u8 = 8;
    pub const NUMERIC_FOR: u8 = 9;
    pub const GENERIC_FOR: u8 = 10;
    pub const RETURN: u8 = 11;
    pub const BREAK: u8 = 12;
    pub const GOTO: u8 = 13;
    pub const LABEL: u8 = 14;
    pub const GLOBAL: u8 = 15;
}

/// A symbol is spelled out where it first occurs, and numbered in that order.
pub(super) mod symbol {
    pub const NEW: u64 = 0;
    pub const NEW_ANONYMOUS: u64 = 1;
    pub const FIRST_KNOWN: u64 = 2;
}

// Each of these is stored as its place in the list.

pub(super) const FLAGS: [bool; 2] = [false, true];

pub(super) const ATTRIBUTES: [Attribute; 3] = [Attribute::None, Attribute::Const, Attribute::Close];

pub(super) const UNARY_OPERATORS: [UnaryOperator; 4] =
    [UnaryOperator::Negate, UnaryOperator::BitNot, UnaryOperator::Not, UnaryOperator::Length];

pub(super) const BINARY_OPERATORS: [BinaryOperator; 21] = {
    use BinaryOperator::*;
    [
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
    ]
};
