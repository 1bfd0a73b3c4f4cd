//! One function of a tree to a payload.
//!
//! Constant expressions are written as their values, which frees the function from the `<const>` variables around it.

use super::tags::{self, field, link, start, statement, symbol};
use crate::compiler::scope::{Meaning, Scopes};
use crate::syntax::{
    Block, DeclarationId, Declarations, ExpressionId, ExpressionKind, Field, ForLoop, FunctionId, List, Literal,
    StatementId, StatementKind, Symbol, Tree,
};

/// Without a `source_name`, the payload is stripped.
pub(super) fn write(tree: &Tree, scopes: &Scopes, function: FunctionId, source_name: Option<&[u8]>) -> Vec<u8> {
    let mut writer = Writer {
        tree,
        scopes,
        strip: source_name.is_none(),
        out: Vec::new(),
        numbers: vec![[None; 2]; tree.symbols.count()],
        symbol_count: 0,
        line: 0,
        chain: Vec::new(),
    };
    writer.choice(writer.strip, &tags::FLAGS);
    if let Some(name) = source_name {
        writer.bytes(name);
    }
    writer.list(&scopes.upvalues[function.index()], |writer, upvalue| writer.declaration(upvalue.variable));
    writer.function(function);
    writer.out
}

struct Writer<'a> {
    tree: &'a Tree,
    scopes: &'a Scopes,
    strip: bool,
    out: Vec<u8>,
    /// By symbol: its number when it is spelled out, and its number when it is anonymous.
    numbers: Vec<[Option<u32>; 2]>,
    symbol_count: u32,
    line: u32,
    chain: Vec<ExpressionId>,
}

impl Writer<'_> {
    fn tag(&mut self, tag: u8) -> &mut Self {
        self.out.push(tag);
        self
    }

    fn choice<T: PartialEq>(&mut self, value: T, choices: &[T]) -> &mut Self {
        self.tag(choices.iter().take_while(|choice| **choice != value).count() as u8)
    }

    fn unsigned(&mut self, mut value: u64) -> &mut Self {
        while value >= 0x80 {
            self.out.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.tag(value as u8)
    }

    fn signed(&mut self, value: i64) -> &mut Self {
        self.unsigned(((value << 1) ^ (value >> 63)) as u64)
    }

    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.out.extend_from_slice(bytes);
        self
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.unsigned(bytes.len() as u64).raw(bytes)
    }

    fn list<T: Copy>(&mut self, items: &[T], write: impl Fn(&mut Self, T) -> &mut Self) -> &mut Self {
        self.unsigned(items.len() as u64);
        items.iter().fold(self, |writer, &item| write(writer, item))
    }

    fn line(&mut self, line: u32) -> &mut Self {
        let previous = std::mem::replace(&mut self.line, line);
        if self.strip { self } else { self.signed(i64::from(line) - i64::from(previous)) }
    }

    fn symbol(&mut self, symbol: Symbol, is_anonymous: bool) -> &mut Self {
        let number = &mut self.numbers[symbol.index()][usize::from(is_anonymous)];
        if let Some(number) = *number {
            return self.unsigned(symbol::FIRST_KNOWN + u64::from(number));
        }
        *number = Some(self.symbol_count);
        self.symbol_count += 1;
        let spelling = &self.tree.symbols[symbol];
        if is_anonymous { self.unsigned(symbol::NEW_ANONYMOUS) } else { self.unsigned(symbol::NEW).bytes(spelling) }
    }

    fn string(&mut self, symbol: Symbol) -> &mut Self {
        self.symbol(symbol, false)
    }

    /// The name of a variable or a label. `_ENV` is never stripped, since globals find it by name.
    fn private_name(&mut self, name: Symbol) -> &mut Self {
        self.symbol(name, self.strip && name != Symbol::ENVIRONMENT)
    }

    fn declaration(&mut self, variable: DeclarationId) -> &mut Self {
        self.private_name(self.tree[variable].name)
    }

    fn declarations(&mut self, variables: Declarations) -> &mut Self {
        self.unsigned(variables.count() as u64);
        variables.iter().fold(self, Self::declaration)
    }

    fn function(&mut self, id: FunctionId) -> &mut Self {
        let function = &self.tree[id];
        self.unsigned(function.first_line.into()).unsigned(function.last_line.into());
        self.choice(function.is_vararg, &tags::FLAGS).declarations(function.parameters);
        if function.is_vararg && self.tree.version.rules().has_vararg_tables {
            self.choice(function.vararg_table.is_some(), &tags::FLAGS);
            function.vararg_table.inspect(|table| _ = self.declaration(table.variable));
        }
        self.block(function.body)
    }

    fn block(&mut self, block: Block) -> &mut Self {
        self.list(&self.tree[block.statements], Self::statement).line(block.last_line)
    }

    fn statement(&mut self, id: StatementId) -> &mut Self {
        let tree = self.tree;
        match tree[id].kind {
            StatementKind::Local { variables, values } => {
                self.tag(statement::LOCAL).declarations(variables);
                variables.iter().for_each(|variable| _ = self.choice(tree[variable].attribute, &tags::ATTRIBUTES));
                self.expressions(values)
            }
            StatementKind::LocalFunction { variable, function } => {
                self.tag(statement::LOCAL_FUNCTION).declaration(variable).function(function)
            }
            // Its attributes have been checked, and have no other effect.
            StatementKind::Global { variables, definition } => {
                self.tag(statement::GLOBAL).unsigned(variables.count() as u64);
                variables.iter().for_each(|variable| _ = self.string(tree[variable].name));
                self.choice(definition.is_some(), &tags::FLAGS);
                definition.into_iter().fold(self, Self::statement)
            }
            StatementKind::Function { target, function } => {
                self.tag(statement::FUNCTION).expression(target).function(function)
            }
            StatementKind::Assign { targets, values } => {
                self.tag(statement::ASSIGN).expressions(targets).expressions(values)
            }
            StatementKind::Call(call) => self.tag(statement::CALL).expression(call),
            StatementKind::Do(block) => self.tag(statement::DO).block(block),
            StatementKind::While { condition, body } => self.tag(statement::WHILE).expression(condition).block(body),
            StatementKind::Repeat { body, condition } => self.tag(statement::REPEAT).block(body).expression(condition),
            StatementKind::If { clauses, otherwise } => {
                self.tag(statement::IF);
                self.list(&tree[clauses], |writer, clause| writer.expression(clause.condition).block(clause.body));
                self.choice(otherwise.is_some(), &tags::FLAGS);
                otherwise.into_iter().fold(self, Self::block)
            }
            StatementKind::NumericFor(ref parts) => self.tag(statement::NUMERIC_FOR).for_loop(parts),
            StatementKind::GenericFor(ref parts) => self.tag(statement::GENERIC_FOR).for_loop(parts),
            StatementKind::Return(values) => self.tag(statement::RETURN).expressions(values),
            StatementKind::Break => self.tag(statement::BREAK),
            StatementKind::Goto(name) => self.tag(statement::GOTO).private_name(name),
            StatementKind::Label(name) => self.tag(statement::LABEL).private_name(name),
        }
        .line(tree[id].line)
    }

    fn for_loop(&mut self, parts: &ForLoop) -> &mut Self {
        self.declarations(parts.variables).expressions(parts.values);
        self.line(parts.line).line(parts.do_line).block(parts.body)
    }

    fn expressions(&mut self, list: List<ExpressionId>) -> &mut Self {
        self.list(&self.tree[list], Self::expression)
    }

    fn expression(&mut self, mut id: ExpressionId) -> &mut Self {
        let floor = self.chain.len();
        while let Some(left) = self.tree[id].kind.left()
            && self.scopes.constant(self.tree, id).is_none()
        {
            self.chain.push(id);
            id = left;
        }
        self.unsigned((self.chain.len() - floor) as u64).node(id);
        for index in (floor..self.chain.len()).rev() {
            self.node(self.chain[index]);
        }
        self.chain.truncate(floor);
        self
    }

    /// Writes all of a node but its left operand.
    fn node(&mut self, id: ExpressionId) -> &mut Self {
        let tree = self.tree;
        match self.scopes.constant(tree, id).map_or(tree[id].kind, ExpressionKind::from) {
            ExpressionKind::Literal(literal) => self.literal(literal.get()),
            ExpressionKind::Vararg => self.tag(start::VARARG),
            ExpressionKind::Name(name) => match self.scopes.meaning(id) {
                Meaning::Local(_) | Meaning::Upvalue(_) => self.tag(start::NAME).private_name(name),
                _ => self.tag(start::NAME).string(name),
            },
            ExpressionKind::Function(function) => self.tag(start::FUNCTION).function(function),
            ExpressionKind::Table { fields, line, last_line } => {
                self.tag(start::TABLE).line(line).list(&tree[fields], Self::field).line(last_line)
            }
            ExpressionKind::Parenthesized(inner) => self.tag(start::PARENTHESIZED).expression(inner),
            ExpressionKind::Unary { operator, operand, line } => {
                self.tag(start::UNARY).choice(operator, &tags::UNARY_OPERATORS).line(line).expression(operand)
            }
            ExpressionKind::Binary { operator, right, line, .. } => {
                self.tag(link::BINARY).choice(operator, &tags::BINARY_OPERATORS).line(line).expression(right)
            }
            ExpressionKind::Field { name, .. } => self.tag(link::FIELD).string(name),
            ExpressionKind::Index { key, .. } => self.tag(link::INDEX).expression(key),
            ExpressionKind::Method { name, .. } => self.tag(link::METHOD).string(name),
            ExpressionKind::Call { arguments, line, .. } => self.tag(link::CALL).line(line).expressions(arguments),
        }
        .line(tree[id].line)
    }

    fn literal(&mut self, literal: Literal) -> &mut Self {
        match literal {
            Literal::Nil => self.tag(start::NIL),
            Literal::Boolean(false) => self.tag(start::FALSE),
            Literal::Boolean(true) => self.tag(start::TRUE),
            Literal::Integer(integer) => self.tag(start::INTEGER).signed(integer),
            Literal::Float(float) => self.tag(start::FLOAT).raw(&float.to_le_bytes()),
            Literal::String(string) => self.tag(start::STRING).string(string),
        }
    }

    fn field(&mut self, entry: Field) -> &mut Self {
        match entry {
            Field::Item(value) => self.tag(field::ITEM).expression(value),
            Field::Named { name, value } => self.tag(field::NAMED).string(name).expression(value),
            Field::Keyed { key, value } => self.tag(field::KEYED).expression(key).expression(value),
        }
    }
}
