//! Constant folding.
//!
//! It folds just what Lua 5.4 does, because that decides which `<const>` variables the debug library can see.

use crate::number::{self, ArithOp, Number};
use crate::syntax::{BinaryOperator, Literal, UnaryOperator};

pub(super) fn unary(operator: UnaryOperator, operand: Literal) -> Option<Literal> {
    match operator {
        UnaryOperator::Not => Some(Literal::Boolean(!operand.is_truthy())),
        UnaryOperator::Negate => arithmetic(ArithOp::Neg, operand, operand),
        UnaryOperator::BitNot => arithmetic(ArithOp::BitNot, operand, operand),
        UnaryOperator::Length => None,
    }
}

pub(super) fn binary(operator: BinaryOperator, left: Literal, right: Literal) -> Option<Literal> {
    use BinaryOperator::*;
    let operation = match operator {
        And => return left.is_truthy().then_some(right),
        Or => return (!left.is_truthy()).then_some(right),
        Concat | Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual => return None,
        Modulo | Divide | FloorDivide if as_number(right)?.to_float() == 0.0 => return None,
        Add => ArithOp::Add,
        Subtract => ArithOp::Sub,
        Multiply => ArithOp::Mul,
        Modulo => ArithOp::Mod,
        Power => ArithOp::Pow,
        Divide => ArithOp::Div,
        FloorDivide => ArithOp::FloorDiv,
        BitAnd => ArithOp::BitAnd,
        BitOr => ArithOp::BitOr,
        BitXor => ArithOp::BitXor,
        ShiftLeft => ArithOp::Shl,
        ShiftRight => ArithOp::Shr,
    };
    arithmetic(operation, left, right)
}

fn arithmetic(operation: ArithOp, left: Literal, right: Literal) -> Option<Literal> {
    match number::arith(operation, as_number(left)?, as_number(right)?).ok()? {
        Number::Integer(integer) => Some(Literal::Integer(integer)),
        Number::Float(float) => (float != 0.0 && !float.is_nan()).then_some(Literal::Float(float)),
    }
}

fn as_number(literal: Literal) -> Option<Number> {
    match literal {
        Literal::Integer(integer) => Some(Number::Integer(integer)),
        Literal::Float(float) => Some(Number::Float(float)),
        _ => None,
    }
}
