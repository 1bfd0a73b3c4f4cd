//! Unary, arithmetic, comparison and concatenation operators, with their constant forms.

use super::Generator;
use super::builder::instruction;
use super::value::{Deferred, Value};
use crate::bytecode::{Opcode, Register};
use crate::compiler::Checked;
use crate::syntax::{BinaryOperator, ExpressionId, ExpressionKind, Literal, UnaryOperator};

fn number(value: Value) -> Option<Literal> {
    match value {
        Value::Literal(literal @ (Literal::Integer(_) | Literal::Float(_))) => Some(literal),
        _ => None,
    }
}

fn integer(value: Value) -> Option<Literal> {
    number(value).filter(|literal| matches!(literal, Literal::Integer(_)))
}

impl Generator<'_> {
    pub(super) fn unary(&mut self, operator: UnaryOperator, operand: ExpressionId, line: u32) -> Checked<Value> {
        let base = self.builder.free;
        let value = self.value(operand)?;
        let (opcode, line) = match (operator, value) {
            (UnaryOperator::Not, Value::Comparison(comparison)) => return Ok(Value::Comparison(comparison.negated())),
            (UnaryOperator::Not, _) => (Opcode::Not, self.builder.line),
            (UnaryOperator::Negate, _) => (Opcode::Neg, line),
            (UnaryOperator::BitNot, _) => (Opcode::BitNot, line),
            (UnaryOperator::Length, _) => (Opcode::Len, line),
        };
        Ok(Value::operation(opcode, self.operand(value, line)?, 0, 0, base, line))
    }

    pub(super) fn binary(
        &mut self,
        operator: BinaryOperator,
        left: Value,
        right: ExpressionId,
        base: Register,
        line: u32,
    ) -> Checked<Value> {
        if operator == BinaryOperator::Concat {
            return self.concat(left, right, line);
        }
        let left = self.hold(left)?;
        let right = self.value(right)?;
        let right = self.hold(right)?;
        if operator.is_comparison() {
            self.comparison(operator, left, right, base)
        } else {
            self.arithmetic(operator, left, right, base, line)
        }
    }

    fn arithmetic(
        &mut self,
        operator: BinaryOperator,
        left: Value,
        right: Value,
        base: Register,
        line: u32,
    ) -> Checked<Value> {
        use Opcode::*;
        let (plain, with_constant, constant) = match operator {
            BinaryOperator::Add => (Add, AddK, number(right)),
            BinaryOperator::Subtract => (Sub, SubK, number(right)),
            BinaryOperator::Multiply => (Mul, MulK, number(right)),
            BinaryOperator::Modulo => (Mod, ModK, number(right)),
            BinaryOperator::Power => (Pow, PowK, number(right)),
            BinaryOperator::Divide => (Div, DivK, number(right)),
            BinaryOperator::FloorDivide => (FloorDiv, FloorDivK, number(right)),
            BinaryOperator::BitAnd => (BitAnd, BitAndK, integer(right)),
            BinaryOperator::BitOr => (BitOr, BitOrK, integer(right)),
            BinaryOperator::BitXor => (BitXor, BitXorK, integer(right)),
            BinaryOperator::ShiftLeft => (Shl, ShlK, integer(right)),
            BinaryOperator::ShiftRight => (Shr, ShrK, integer(right)),
            _ => unreachable!("the other operators have their own code"),
        };
        let (opcode, b, c, x) = match (constant, number(left)) {
            (Some(constant), _) => (with_constant, self.operand(left, line)?, 0, self.constant(constant)),
            (None, Some(constant)) if matches!(plain, Add | Mul) => {
                (with_constant, self.operand(right, line)?, 1, self.constant(constant))
            }
            _ => (plain, self.operand(left, line)?, self.operand(right, line)?, 0),
        };
        Ok(Value::operation(opcode, b, c, x, base, line))
    }

    fn comparison(&mut self, operator: BinaryOperator, left: Value, right: Value, base: Register) -> Checked<Value> {
        use Opcode::*;
        let line = self.builder.line;
        let (left, right) = match operator {
            BinaryOperator::Greater | BinaryOperator::GreaterEqual => (right, left),
            _ => (left, right),
        };
        let (plain, constant_right, constant_left) = match operator {
            BinaryOperator::Equal | BinaryOperator::NotEqual => (Eq, EqK, EqK),
            BinaryOperator::Less | BinaryOperator::Greater => (Lt, LtK, GtK),
            _ => (Le, LeK, GeK),
        };
        let (opcode, a, b) = if let Some(constant) = self.compared_constant(right, plain) {
            (constant_right, self.register(left)?, constant)
        } else if let Some(constant) = self.compared_constant(left, plain) {
            (constant_left, self.register(right)?, constant)
        } else {
            (plain, self.register(left)?, self.register(right)?)
        };
        let instruction = instruction(opcode, a, b, u16::from(operator != BinaryOperator::NotEqual), 0);
        Ok(Value::Comparison(Deferred { instruction, line, base }))
    }

    fn compared_constant(&mut self, value: Value, comparison: Opcode) -> Option<u16> {
        let literal = match value {
            _ if comparison != Opcode::Eq => number(value)?,
            Value::Literal(Literal::String(_)) => self.short_string(value)?,
            Value::Literal(literal) => literal,
            _ => return None,
        };
        u16::try_from(self.constant(literal)).ok()
    }

    /// Joins `left .. right` in one instruction with the concatenations that `right` consists of.
    fn concat(&mut self, left: Value, mut right: ExpressionId, mut line: u32) -> Checked<Value> {
        let first = self.push(left)?;
        while let ExpressionKind::Binary { operator: BinaryOperator::Concat, left, right: rest, line: next_line } =
            self.tree[self.unparenthesized(right)].kind
        {
            self.push_expression(left)?;
            (right, line) = (rest, next_line);
        }
        let last = self.push_expression(right)?;
        Ok(Value::operation(Opcode::Concat, first, last - first + 1, 0, first, line))
    }

    pub(super) fn unparenthesized(&self, mut id: ExpressionId) -> ExpressionId {
        while let ExpressionKind::Parenthesized(inner) = self.tree[id].kind {
            id = inner;
        }
        id
    }
}
