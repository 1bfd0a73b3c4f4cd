//! Blocks and statements.

use super::Parser;
use crate::syntax::token::Token;
use crate::syntax::{
    Attribute, Block, Clause, Declarations, ExpressionId, ExpressionKind, ForLoop, List, Parsed, Statement,
    StatementId, StatementKind,
};

impl Parser<'_> {
    fn at_block_end(&self) -> bool {
        matches!(self.token(), Token::EndKeyword | Token::Else | Token::Elseif | Token::Until | Token::End)
    }

    pub(super) fn block(&mut self) -> Parsed<Block> {
        let outer_locals = self.function.locals;
        let mark = self.tree.statement_lists.start();
        while !self.at_block_end() {
            if self.accept(Token::Semicolon)? {
                continue;
            }
            let is_return = self.token() == Token::Return;
            let statement = self.statement()?;
            self.tree.statement_lists.push(statement);
            if is_return {
                self.accept(Token::Semicolon)?;
                break;
            }
        }
        self.function.locals = outer_locals;
        Ok(Block { statements: self.tree.statement_lists.finish(mark), last_line: self.last_line })
    }

    fn statement(&mut self) -> Parsed<StatementId> {
        self.descend()?;
        let first_line = self.line();
        let read_rest = match self.token() {
            Token::Local => Self::local,
            Token::Function => Self::function_statement,
            Token::If => Self::if_statement,
            Token::While => Self::while_loop,
            Token::Repeat => Self::repeat_loop,
            Token::For => Self::for_loop,
            Token::Do => Self::do_block,
            Token::Return => Self::return_statement,
            Token::Break | Token::Goto => Self::jump,
            Token::DoubleColon => Self::label,
            _ => Self::assignment_or_call,
        };
        let kind = read_rest(self)?;
        self.depth -= 1;
        let line = if matches!(kind, StatementKind::Label(_)) { first_line } else { self.last_line };
        Ok(self.tree.add_statement(Statement { kind, line, next: self.current.start }))
    }

    /// Passes the keyword that opens a statement, and gives its line.
    fn keyword(&mut self) -> Parsed<u32> {
        let line = self.line();
        self.advance()?;
        Ok(line)
    }

    fn block_to_end(&mut self, opener: Token, line: u32) -> Parsed<Block> {
        let block = self.block()?;
        self.expect_closing(Token::EndKeyword, opener, line)?;
        Ok(block)
    }

    fn local(&mut self) -> Parsed<StatementKind> {
        self.advance()?;
        if self.accept(Token::Function)? {
            let variable = self.declare_name()?;
            return Ok(StatementKind::LocalFunction { variable, function: self.function(false, self.line())? });
        }
        let variables = self.local_names()?;
        let values = if self.accept(Token::Assign)? { self.expression_list()? } else { self.list_of(None) };
        Ok(StatementKind::Local { variables, values })
    }

    fn local_names(&mut self) -> Parsed<Declarations> {
        let first = self.tree.declarations.len();
        let mut closes = false;
        loop {
            let variable = self.declare_name()?;
            let attribute = self.attribute()?;
            if attribute == Attribute::Close && std::mem::replace(&mut closes, true) {
                return Err(self.lexer.error("multiple to-be-closed variables in local list"));
            }
            self.tree.declarations[variable.index()].attribute = attribute;
            if !self.accept(Token::Comma)? {
                return Ok(self.tree.declarations_since(first));
            }
        }
    }

    fn attribute(&mut self) -> Parsed<Attribute> {
        if !self.accept(Token::Less)? {
            return Ok(Attribute::None);
        }
        let name = self.name()?;
        self.expect(Token::Greater)?;
        match &*self.tree.symbols[name] {
            b"const" => Ok(Attribute::Const),
            b"close" => Ok(Attribute::Close),
            other => Err(self.lexer.error([b"unknown attribute '", other, b"'"].concat())),
        }
    }

    fn function_statement(&mut self) -> Parsed<StatementKind> {
        let line = self.keyword()?;
        let name = self.name()?;
        let mut target = self.node(ExpressionKind::Name(name));
        let mut is_method = false;
        while !is_method && matches!(self.token(), Token::Dot | Token::Colon) {
            is_method = self.token() == Token::Colon;
            target = self.field_of(target)?;
        }
        let function = self.function(is_method, line)?;
        self.take_here(target);
        Ok(StatementKind::Function { target, function })
    }

    fn if_statement(&mut self) -> Parsed<StatementKind> {
        let line = self.keyword()?;
        let mark = self.tree.clause_lists.start();
        loop {
            let condition = self.expression()?;
            self.expect(Token::Then)?;
            self.take_here(condition);
            let body = self.block()?;
            self.tree.clause_lists.push(Clause { condition, body });
            if !self.accept(Token::Elseif)? {
                break;
            }
        }
        let otherwise = if self.accept(Token::Else)? { Some(self.block()?) } else { None };
        self.expect_closing(Token::EndKeyword, Token::If, line)?;
        Ok(StatementKind::If { clauses: self.tree.clause_lists.finish(mark), otherwise })
    }

    fn while_loop(&mut self) -> Parsed<StatementKind> {
        let line = self.keyword()?;
        let condition = self.expression()?;
        self.expect(Token::Do)?;
        Ok(StatementKind::While { condition, body: self.block_to_end(Token::While, line)? })
    }

    fn repeat_loop(&mut self) -> Parsed<StatementKind> {
        let line = self.keyword()?;
        let body = self.block()?;
        self.expect_closing(Token::Until, Token::Repeat, line)?;
        Ok(StatementKind::Repeat { body, condition: self.expression()? })
    }

    fn for_loop(&mut self) -> Parsed<StatementKind> {
        let for_line = self.keyword()?;
        let outer_locals = self.function.locals;
        let first = self.tree.declarations.len();
        let name = self.name()?;
        let is_numeric = match self.token() {
            Token::Assign => true,
            Token::Comma | Token::In => false,
            _ => return Err(self.error("'=' or 'in' expected")),
        };
        // The loop's hidden state counts towards the limit.
        self.count_locals(if is_numeric { 3 } else { 4 })?;
        self.declare(name)?;
        while self.accept(Token::Comma)? {
            self.declare_name()?;
        }
        let variables = self.tree.declarations_since(first);
        self.expect(if is_numeric { Token::Assign } else { Token::In })?;
        let (line, values) =
            if is_numeric { (for_line, self.range()?) } else { (self.line(), self.expression_list()?) };
        self.expect(Token::Do)?;
        let do_line = self.last_line;
        let parts = ForLoop { variables, values, body: self.block_to_end(Token::For, for_line)?, line, do_line };
        self.function.locals = outer_locals;
        Ok(if is_numeric { StatementKind::NumericFor(parts) } else { StatementKind::GenericFor(parts) })
    }

    /// Reads the start, the limit and any step of a numeric loop.
    fn range(&mut self) -> Parsed<List<ExpressionId>> {
        let mark = self.tree.expression_lists.start();
        let start = self.expression()?;
        self.tree.expression_lists.push(start);
        self.expect(Token::Comma)?;
        let limit = self.expression()?;
        self.tree.expression_lists.push(limit);
        if self.accept(Token::Comma)? {
            let step = self.expression()?;
            self.tree.expression_lists.push(step);
        }
        Ok(self.tree.expression_lists.finish(mark))
    }

    fn do_block(&mut self) -> Parsed<StatementKind> {
        let line = self.keyword()?;
        self.block_to_end(Token::Do, line).map(StatementKind::Do)
    }

    fn return_statement(&mut self) -> Parsed<StatementKind> {
        self.advance()?;
        let is_empty = self.at_block_end() || self.token() == Token::Semicolon;
        Ok(StatementKind::Return(if is_empty { self.list_of(None) } else { self.expression_list()? }))
    }

    fn jump(&mut self) -> Parsed<StatementKind> {
        let is_break = self.token() == Token::Break;
        self.advance()?;
        if is_break { Ok(StatementKind::Break) } else { self.name().map(StatementKind::Goto) }
    }

    fn label(&mut self) -> Parsed<StatementKind> {
        self.advance()?;
        let name = self.name()?;
        self.expect(Token::DoubleColon)?;
        while self.accept(Token::Semicolon)? {}
        Ok(StatementKind::Label(name))
    }

    fn assignment_or_call(&mut self) -> Parsed<StatementKind> {
        let mut target = self.suffixed()?;
        if !matches!(self.token(), Token::Assign | Token::Comma) {
            let is_call = matches!(self.tree[target].kind, ExpressionKind::Call { .. });
            return if is_call { Ok(StatementKind::Call(target)) } else { Err(self.error("syntax error")) };
        }
        let depth = self.depth;
        let mark = self.tree.expression_lists.start();
        loop {
            if !self.tree[target].kind.is_assignable() {
                return Err(self.error("syntax error"));
            }
            self.tree.expression_lists.push(target);
            if !self.accept(Token::Comma)? {
                break;
            }
            target = self.suffixed()?;
            // As in Lua, each further target counts as a level of nesting.
            self.descend()?;
        }
        let targets = self.tree.expression_lists.finish(mark);
        self.expect(Token::Assign)?;
        let values = self.expression_list()?;
        self.depth = depth;
        Ok(StatementKind::Assign { targets, values })
    }
}
