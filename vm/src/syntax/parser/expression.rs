//! Expressions, by precedence climbing. Suffixes and left-associative operators are read in loops.

use super::{FunctionState, Parser};
use crate::syntax::token::Token;
use crate::syntax::{
    BinaryOperator, Expression, ExpressionId, ExpressionKind, Field, Function, FunctionId, List, Literal, Parsed,
    UnaryOperator, VarargTable,
};

const UNARY_PRECEDENCE: u8 = 11;

fn binary_operator(token: Token) -> Option<(BinaryOperator, u8)> {
    use BinaryOperator::*;
    Some(match token {
        Token::Or => (Or, 1),
        Token::And => (And, 2),
        Token::Equal => (Equal, 3),
        Token::NotEqual => (NotEqual, 3),
        Token::Less => (Less, 3),
        Token::LessEqual => (LessEqual, 3),
        Token::Greater => (Greater, 3),
        Token::GreaterEqual => (GreaterEqual, 3),
        Token::Bar => (BitOr, 4),
        Token::Tilde => (BitXor, 5),
        Token::Ampersand => (BitAnd, 6),
        Token::ShiftLeft => (ShiftLeft, 7),
        Token::ShiftRight => (ShiftRight, 7),
        Token::Concat => (Concat, 8),
        Token::Plus => (Add, 9),
        Token::Minus => (Subtract, 9),
        Token::Star => (Multiply, 10),
        Token::Slash => (Divide, 10),
        Token::DoubleSlash => (FloorDivide, 10),
        Token::Percent => (Modulo, 10),
        Token::Caret => (Power, 12),
        _ => return None,
    })
}

impl Parser<'_> {
    #[inline]
    pub(super) fn node(&mut self, kind: ExpressionKind) -> ExpressionId {
        self.tree.add_expression(Expression { kind, line: self.last_line, next: self.current.start })
    }

    /// Notes that the value of `id` is taken at the token just passed.
    pub(super) fn take_here(&mut self, id: ExpressionId) {
        let expression = &mut self.tree.expressions[id.index()];
        expression.line = self.last_line;
        expression.next = self.current.start;
    }

    pub(super) fn expression(&mut self) -> Parsed<ExpressionId> {
        self.operators_above(0)
    }

    pub(super) fn expression_list(&mut self) -> Parsed<List<ExpressionId>> {
        let mark = self.tree.expression_lists.start();
        loop {
            let item = self.expression()?;
            self.tree.expression_lists.push(item);
            if !self.accept(Token::Comma)? {
                return Ok(self.tree.expression_lists.finish(mark));
            }
            self.take_here(item);
        }
    }

    pub(super) fn list_of(&mut self, item: Option<ExpressionId>) -> List<ExpressionId> {
        let mark = self.tree.expression_lists.start();
        if let Some(item) = item {
            self.tree.expression_lists.push(item);
        }
        self.tree.expression_lists.finish(mark)
    }

    /// Reads an expression whose operators bind more tightly than `floor`.
    fn operators_above(&mut self, floor: u8) -> Parsed<ExpressionId> {
        self.descend()?;
        let mut left = self.operand()?;
        while let Some((operator, precedence)) = binary_operator(self.token())
            && precedence > floor
        {
            let line = self.line();
            self.advance()?;
            self.take_here(left);
            let groups_right = matches!(operator, BinaryOperator::Concat | BinaryOperator::Power);
            let right = self.operators_above(precedence - u8::from(groups_right))?;
            left = self.node(ExpressionKind::Binary { operator, left, right, line });
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Parsed<ExpressionId> {
        let kind = match self.token() {
            Token::Minus => return self.unary(UnaryOperator::Negate),
            Token::Tilde => return self.unary(UnaryOperator::BitNot),
            Token::Not => return self.unary(UnaryOperator::Not),
            Token::Hash => return self.unary(UnaryOperator::Length),
            Token::OpenBrace => return self.table(),
            Token::Function => {
                self.advance()?;
                let function = self.function(false, self.line())?;
                return Ok(self.node(ExpressionKind::Function(function)));
            }
            Token::Number | Token::String => ExpressionKind::from(self.current.value),
            Token::Nil => ExpressionKind::from(Literal::Nil),
            Token::True => ExpressionKind::from(Literal::Boolean(true)),
            Token::False => ExpressionKind::from(Literal::Boolean(false)),
            Token::Ellipsis if self.function.is_vararg => ExpressionKind::Vararg,
            Token::Ellipsis => return Err(self.error("cannot use '...' outside a vararg function")),
            _ => return self.suffixed(),
        };
        self.advance()?;
        Ok(self.node(kind))
    }

    fn unary(&mut self, operator: UnaryOperator) -> Parsed<ExpressionId> {
        let line = self.line();
        self.advance()?;
        let operand = self.operators_above(UNARY_PRECEDENCE)?;
        Ok(self.node(ExpressionKind::Unary { operator, operand, line }))
    }

    fn primary(&mut self) -> Parsed<ExpressionId> {
        let kind = match self.token() {
            Token::Name => ExpressionKind::Name(self.name()?),
            Token::OpenParen => {
                let line = self.line();
                self.advance()?;
                let inner = self.expression()?;
                self.expect_closing(Token::CloseParen, Token::OpenParen, line)?;
                self.take_here(inner);
                ExpressionKind::Parenthesized(inner)
            }
            _ => return Err(self.error("unexpected symbol")),
        };
        Ok(self.node(kind))
    }

    pub(super) fn suffixed(&mut self) -> Parsed<ExpressionId> {
        let mut object = self.primary()?;
        loop {
            object = match self.token() {
                Token::Dot => self.field_of(object)?,
                Token::OpenBracket => {
                    let key = self.bracketed_key()?;
                    self.node(ExpressionKind::Index { object, key })
                }
                Token::Colon => {
                    self.advance()?;
                    let name = self.name()?;
                    self.take_here(object);
                    let method = self.node(ExpressionKind::Method { object, name });
                    self.call(method)?
                }
                Token::OpenParen | Token::OpenBrace | Token::String => self.call(object)?,
                _ => return Ok(object),
            };
        }
    }

    /// Reads a dot or a colon, and the name after it.
    pub(super) fn field_of(&mut self, object: ExpressionId) -> Parsed<ExpressionId> {
        self.advance()?;
        let name = self.name()?;
        Ok(self.node(ExpressionKind::Field { object, name }))
    }

    fn bracketed_key(&mut self) -> Parsed<ExpressionId> {
        self.advance()?;
        let key = self.expression()?;
        self.expect(Token::CloseBracket)?;
        Ok(key)
    }

    fn call(&mut self, callee: ExpressionId) -> Parsed<ExpressionId> {
        let line = self.line();
        let arguments = match self.token() {
            Token::OpenParen => {
                self.advance()?;
                let list = if self.token() == Token::CloseParen { self.list_of(None) } else { self.expression_list()? };
                self.expect_closing(Token::CloseParen, Token::OpenParen, line)?;
                if let Some(&last) = self.tree[list].last() {
                    self.take_here(last);
                }
                list
            }
            Token::OpenBrace | Token::String => {
                let argument = self.operand()?;
                self.list_of(Some(argument))
            }
            _ => return Err(self.error("function arguments expected")),
        };
        Ok(self.node(ExpressionKind::Call { callee, arguments, line }))
    }

    fn table(&mut self) -> Parsed<ExpressionId> {
        let (line, brace_line) = (self.last_line, self.line());
        self.advance()?;
        let mark = self.tree.field_lists.start();
        while self.token() != Token::CloseBrace {
            let field = self.table_field()?;
            self.tree.field_lists.push(field);
            if !matches!(self.token(), Token::Comma | Token::Semicolon) {
                break;
            }
            self.advance()?;
            if let Field::Item(item) = field {
                self.take_here(item);
            }
        }
        self.expect_closing(Token::CloseBrace, Token::OpenBrace, brace_line)?;
        let fields = self.tree.field_lists.finish(mark);
        if let Some(&Field::Item(last)) = self.tree[fields].last() {
            self.take_here(last);
        }
        Ok(self.node(ExpressionKind::Table { fields, line, last_line: self.last_line }))
    }

    fn table_field(&mut self) -> Parsed<Field> {
        if self.token() == Token::OpenBracket {
            let key = self.bracketed_key()?;
            self.expect(Token::Assign)?;
            Ok(Field::Keyed { key, value: self.expression()? })
        } else if self.token() == Token::Name && self.look_ahead()? == Token::Assign {
            let name = self.name()?;
            self.advance()?;
            Ok(Field::Named { name, value: self.expression()? })
        } else {
            self.expression().map(Field::Item)
        }
    }

    /// Reads from the parameter list to the `end`.
    pub(super) fn function(&mut self, is_method: bool, first_line: u32) -> Parsed<FunctionId> {
        let state = FunctionState { first_line, ..FunctionState::default() };
        let outer = std::mem::replace(&mut self.function, state);
        if outer.has_branches {
            self.tree.open_branch();
        }
        let first = self.tree.declarations.len();
        self.parameters(is_method)?;
        let parameters = self.tree.declarations_since(first);
        let vararg_table = self.vararg_table()?;
        self.expect(Token::CloseParen)?;
        let body = self.block()?;
        let last_line = self.line();
        self.expect_closing(Token::EndKeyword, Token::Function, first_line)?;
        let is_vararg = std::mem::replace(&mut self.function, outer).is_vararg;
        let next = self.current.start;
        let id =
            self.tree.add_function(Function { parameters, is_vararg, vararg_table, body, first_line, last_line, next });
        if outer.has_branches {
            self.tree.close_branch(id);
        }
        Ok(id)
    }

    fn parameters(&mut self, is_method: bool) -> Parsed<()> {
        self.expect(Token::OpenParen)?;
        if is_method {
            let name = self.tree.symbols.intern(b"self");
            self.declare(name)?;
        }
        let mut more = self.token() != Token::CloseParen;
        while more {
            if self.accept(Token::Ellipsis)? {
                self.function.is_vararg = true;
                break;
            }
            if self.token() != Token::Name {
                return Err(self.error("<name> or '...' expected"));
            }
            self.declare_name()?;
            more = self.accept(Token::Comma)?;
        }
        Ok(())
    }

    /// Reads the name after a `...`, if there is one.
    fn vararg_table(&mut self) -> Parsed<Option<VarargTable>> {
        if !self.function.is_vararg || !self.rules.has_vararg_tables {
            return Ok(None);
        }
        let name = if self.token() == Token::Name { self.name()? } else { self.tree.symbols.intern(b"(vararg table)") };
        self.count_locals(1)?;
        Ok(Some(self.tree.declare_varargs(name)))
    }
}
