//! `local` and `global`, and their attributes.

use super::Parser;
use crate::syntax::token::Token;
use crate::syntax::{
    Attribute, Declaration, Declarations, ExpressionKind, Literal, Parsed, Statement, StatementId, StatementKind,
};

impl Parser<'_> {
    pub(super) fn local(&mut self) -> Parsed<StatementKind> {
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
        let shared = if self.rules.has_leading_attributes { self.attribute(Attribute::None)? } else { Attribute::None };
        let mut closes = false;
        loop {
            let variable = self.declare_name()?;
            let attribute = self.attribute(shared)?;
            if attribute == Attribute::Close && std::mem::replace(&mut closes, true) {
                return Err(self.error_behind("multiple to-be-closed variables in local list"));
            }
            self.tree.declarations[variable.index()].attribute = attribute;
            if !self.accept(Token::Comma)? {
                return Ok(self.tree.declarations_since(first));
            }
        }
    }

    fn attribute(&mut self, default: Attribute) -> Parsed<Attribute> {
        if !self.accept(Token::Less)? {
            return Ok(default);
        }
        let name = self.name()?;
        self.expect(Token::Greater)?;
        match &*self.tree.symbols[name] {
            b"const" => Ok(Attribute::Const),
            b"close" => Ok(Attribute::Close),
            other => Err(self.error_behind([b"unknown attribute '", other, b"'"].concat())),
        }
    }

    /// Whether a declaration of globals starts here. As in Lua's standard build, `global` is a name everywhere else.
    #[inline(never)]
    pub(super) fn at_global(&mut self) -> Parsed<bool> {
        let is_word = matches!(self.current.value, Literal::String(name) if *self.tree.symbols[name] == *b"global");
        Ok(is_word && matches!(self.look_ahead()?, Token::Less | Token::Name | Token::Star | Token::Function))
    }

    pub(super) fn global(&mut self) -> Parsed<StatementKind> {
        let (line, first) = (self.keyword()?, self.tree.declarations.len());
        if self.accept(Token::Function)? {
            return self.global_function(line);
        }
        let shared = self.global_attribute(Attribute::None)?;
        if self.accept(Token::Star)? {
            let name = self.tree.symbols.intern(Declaration::ALL_GLOBALS);
            self.tree.add_declaration(Declaration { name, attribute: shared });
            return Ok(StatementKind::Global { variables: self.tree.declarations_since(first), definition: None });
        }
        loop {
            let (name, attribute) = (self.name()?, self.global_attribute(shared)?);
            self.tree.add_declaration(Declaration { name, attribute });
            if !self.accept(Token::Comma)? {
                break;
            }
        }
        let variables = self.tree.declarations_since(first);
        let definition = if self.accept(Token::Assign)? { Some(self.global_values(variables)?) } else { None };
        Ok(StatementKind::Global { variables, definition })
    }

    fn global_attribute(&mut self, default: Attribute) -> Parsed<Attribute> {
        match self.attribute(default)? {
            Attribute::Close => Err(self.error_behind("global variables cannot be to-be-closed")),
            attribute => Ok(attribute),
        }
    }

    fn global_values(&mut self, variables: Declarations) -> Parsed<StatementId> {
        let (depth, mark) = (self.depth, self.tree.expression_lists.start());
        for variable in variables.iter() {
            let target = self.node(ExpressionKind::Name(self.tree[variable].name));
            self.tree.expression_lists.push(target);
            self.descend()?;
        }
        let (targets, values) = (self.tree.expression_lists.finish(mark), self.expression_list()?);
        self.depth = depth;
        Ok(self.definition(StatementKind::Assign { targets, values }))
    }

    fn global_function(&mut self, line: u32) -> Parsed<StatementKind> {
        let (first, name) = (self.tree.declarations.len(), self.name()?);
        self.tree.add_declaration(Declaration { name, attribute: Attribute::None });
        let (variables, target) = (self.tree.declarations_since(first), self.node(ExpressionKind::Name(name)));
        self.tree.expressions[target.index()].line = line;
        self.descend()?;
        let function = self.function(false, self.line())?;
        self.depth -= 1;
        let definition = Some(self.definition(StatementKind::Function { target, function }));
        Ok(StatementKind::Global { variables, definition })
    }

    fn definition(&mut self, kind: StatementKind) -> StatementId {
        self.tree.add_statement(Statement { kind, line: self.last_line, next: self.current.start })
    }
}
