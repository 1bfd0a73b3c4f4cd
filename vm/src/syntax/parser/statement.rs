//! Blocks and statements.

use super::Parser;
use crate::syntax::token::Token;
use crate::syntax::{
    Attribute, Block, Clause, ExpressionId, ExpressionKind, ForLoop, List, Parsed, Statement, StatementId,
    StatementKind, limit_message,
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
            Token::Name if self.rules.has_global_declarations && self.at_global()? => Self::global,
            _ => Self::assignment_or_call,
        };
        let kind = read_rest(self)?;
        self.depth -= 1;
        let line = if matches!(kind, StatementKind::Label(_)) { first_line } else { self.last_line };
        Ok(self.tree.add_statement(Statement { kind, line, next: self.current.start }))
    }

    /// Passes the keyword that opens a statement, and gives its line.
    pub(super) fn keyword(&mut self) -> Parsed<u32> {
        let line = self.line();
        self.advance()?;
        Ok(line)
    }

    fn loop_body(&mut self) -> Parsed<Block> {
        self.function.loops += 1;
        let body = self.block()?;
        self.function.loops -= 1;
        Ok(body)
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
        if !self.rules.blames_last_token {
            self.take_here(target);
        }
        Ok(StatementKind::Function { target, function })
    }

    fn if_statement(&mut self) -> Parsed<StatementKind> {
        let line = self.keyword()?;
        let mark = self.tree.clause_lists.start();
        loop {
            let condition = self.expression()?;
            self.expect(Token::Then)?;
            if self.rules.tests_at_then {
                self.take_here(condition);
            }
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
        let body = self.loop_body()?;
        self.expect_closing(Token::EndKeyword, Token::While, line)?;
        Ok(StatementKind::While { condition, body })
    }

    fn repeat_loop(&mut self) -> Parsed<StatementKind> {
        let line = self.keyword()?;
        let body = self.loop_body()?;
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
        self.count_locals(if is_numeric { 3 } else { 4 } - usize::from(self.rules.shares_loop_state))?;
        let control = self.declare(name)?;
        if self.rules.has_const_loop_variables {
            self.tree.declarations[control.index()].attribute = Attribute::Const;
        }
        while self.accept(Token::Comma)? {
            self.declare_name()?;
        }
        let variables = self.tree.declarations_since(first);
        self.expect(if is_numeric { Token::Assign } else { Token::In })?;
        let (line, values) =
            if is_numeric { (for_line, self.range()?) } else { (self.line(), self.expression_list()?) };
        self.expect(Token::Do)?;
        let do_line = self.last_line;
        let parts = ForLoop { variables, values, body: self.loop_body()?, line, do_line };
        self.expect_closing(Token::EndKeyword, Token::For, for_line)?;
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
        let (line, block) = (self.keyword()?, self.block()?);
        self.expect_closing(Token::EndKeyword, Token::Do, line)?;
        Ok(StatementKind::Do(block))
    }

    fn return_statement(&mut self) -> Parsed<StatementKind> {
        self.advance()?;
        let is_empty = self.at_block_end() || self.token() == Token::Semicolon;
        let values = if is_empty { self.list_of(None) } else { self.expression_list()? };
        if self.tree[values].len() > self.rules.max_returns {
            // Lua's limit is on one more than their number.
            return Err(self.error(&limit_message("returns", self.rules.max_returns + 1, self.function.first_line)));
        }
        Ok(StatementKind::Return(values))
    }

    fn jump(&mut self) -> Parsed<StatementKind> {
        let is_break = self.token() == Token::Break;
        if is_break && self.function.loops == 0 && self.rules.refuses_break_at_once {
            return Err(self.error("break outside loop"));
        }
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
