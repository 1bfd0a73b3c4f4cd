//! A payload to a tree. It trusts nothing: the tree has every property that later passes take from the parser.
//!
//! Nothing is allocated on the word of a count, and each node takes at least one byte.

use super::envelope::{Flaw, damaged};
use super::tags::{self, field, link, start, statement, symbol};
use crate::compiler::scope::MAX_UPVALUES;
use crate::platform::native_stack;
use crate::syntax::{
    Attribute, Block, Clause, Declaration, DeclarationId, Declarations, Expression, ExpressionId, ExpressionKind,
    Field, ForLoop, Function, FunctionId, List, Literal, MAX_DEPTH, Meter, Pool, Statement, StatementId, StatementKind,
    Symbol, Tree,
};
use crate::version::LuaVersion;

/// The flaw is boxed to keep the frames of the recursion small.
type Read<T> = Result<T, Box<Flaw>>;

#[cold]
fn refuse<T>(detail: &'static str) -> Read<T> {
    Err(Box::new(damaged(detail)))
}

fn require(holds: bool, detail: &'static str) -> Read<()> {
    if holds { Ok(()) } else { refuse(detail) }
}

/// Fills an empty tree, and gives the name of the source, which a stripped chunk lacks.
pub(super) fn read(
    tree: &mut Tree,
    payload: &[u8],
    version: LuaVersion,
    meter: &Meter,
) -> Result<Option<Box<[u8]>>, Flaw> {
    (tree.version, tree.is_excerpt) = (version, true);
    let mut reader = Reader { rest: payload, meter, tree, strip: false, symbols: Vec::new(), line: 0, depth: 0 };
    reader.root().map_err(|flaw| *flaw)
}

struct Reader<'a> {
    rest: &'a [u8],
    meter: &'a Meter<'a>,
    tree: &'a mut Tree,
    strip: bool,
    symbols: Vec<Symbol>,
    line: u32,
    /// Counted as the parser counts it, so that whatever compiles can be loaded again.
    depth: usize,
}

impl<'a> Reader<'a> {
    /// Reads everything, and gives the name of the source.
    fn root(&mut self) -> Read<Option<Box<[u8]>>> {
        self.strip = self.choice(&tags::FLAGS)?;
        let source_name = if self.strip { None } else { Some(self.bytes()?.into()) };
        self.tree.upvalues = self.declarations()?;
        require(self.tree.upvalues.count() <= MAX_UPVALUES, "too many upvalues")?;
        self.function()?;
        require(self.rest.is_empty(), "bytes after the function")?;
        Ok(source_name)
    }

    fn raw(&mut self, length: usize) -> Read<&'a [u8]> {
        self.rest.split_off(..length).map_or_else(|| refuse("the tree ends too soon"), Ok)
    }

    #[inline(always)]
    fn byte(&mut self) -> Read<u8> {
        self.rest.split_off_first().copied().map_or_else(|| refuse("the tree ends too soon"), Ok)
    }

    /// Each item that takes memory has one, or is a symbol.
    #[inline(always)]
    fn tag(&mut self) -> Read<u8> {
        require(self.meter.take_item(), "stopped")?;
        self.byte()
    }

    fn choice<T: Copy>(&mut self, choices: &[T]) -> Read<T> {
        choices.get(usize::from(self.tag()?)).copied().map_or_else(|| refuse("unknown tag"), Ok)
    }

    #[inline(always)]
    fn unsigned(&mut self) -> Read<u64> {
        match self.byte()? {
            first @ ..0x80 => Ok(first.into()),
            first => self.long_unsigned(first),
        }
    }

    #[inline(never)]
    fn long_unsigned(&mut self, first: u8) -> Read<u64> {
        let mut value = u64::from(first & 0x7f);
        for shift in (7..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 && (shift < 63 || byte <= 1) {
                return Ok(value);
            }
        }
        refuse("number out of range")
    }

    fn signed(&mut self) -> Read<i64> {
        self.unsigned().map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }

    fn small(&mut self) -> Read<u32> {
        let value = self.unsigned()?;
        require(value <= i32::MAX as u64, "number out of range").map(|()| value as u32)
    }

    fn bytes(&mut self) -> Read<&'a [u8]> {
        let length = self.small()?;
        self.raw(length as usize)
    }

    fn list<T: Copy>(&mut self, pool: fn(&mut Tree) -> &mut Pool<T>, item: fn(&mut Self) -> Read<T>) -> Read<List<T>> {
        let mark = pool(self.tree).start();
        for _ in 0..self.small()? {
            let item = item(self)?;
            pool(self.tree).push(item);
        }
        Ok(pool(self.tree).finish(mark))
    }

    fn nested<T>(&mut self, read: fn(&mut Self) -> Read<T>) -> Read<T> {
        self.depth += 1;
        require(self.depth <= MAX_DEPTH, "nested too deeply")?;
        require(!native_stack::is_exhausted(), native_stack::OVERFLOW)?;
        let result = read(self);
        self.depth -= 1;
        result
    }

    #[inline(always)]
    fn line(&mut self) -> Read<u32> {
        if !self.strip {
            let line = self.signed()?.saturating_add(self.line.into());
            require((1..=i32::MAX.into()).contains(&line), "line out of range")?;
            self.line = line as u32;
        }
        Ok(self.line)
    }

    fn symbol(&mut self) -> Read<Symbol> {
        require(self.meter.take_item(), "stopped")?;
        let symbol = match self.unsigned()? {
            symbol::NEW => {
                let spelling = self.bytes()?;
                self.tree.symbols.intern(spelling)
            }
            symbol::NEW_ANONYMOUS if self.strip => self.tree.symbols.anonymous(),
            number => {
                let index = usize::try_from(number.wrapping_sub(symbol::FIRST_KNOWN)).unwrap_or(usize::MAX);
                return self.symbols.get(index).copied().map_or_else(|| refuse("unknown name"), Ok);
            }
        };
        self.symbols.push(symbol);
        Ok(symbol)
    }

    fn declaration(&mut self) -> Read<DeclarationId> {
        let name = self.symbol()?;
        Ok(self.tree.add_declaration(Declaration { name, attribute: Attribute::None }))
    }

    fn declarations(&mut self) -> Read<Declarations> {
        let first = self.tree.declarations.len();
        for _ in 0..self.small()? {
            self.declaration()?;
        }
        Ok(self.tree.declarations_since(first))
    }

    fn function(&mut self) -> Read<FunctionId> {
        let (first_line, last_line) = (self.small()?, self.small()?);
        let is_vararg = self.choice(&tags::FLAGS)?;
        let parameters = self.declarations()?;
        let has_table = is_vararg && self.tree.version.rules().has_vararg_tables && self.choice(&tags::FLAGS)?;
        let vararg_table =
            if has_table { Some(self.symbol().map(|name| self.tree.declare_varargs(name))?) } else { None };
        let body = self.block()?;
        Ok(self.tree.add_function(Function {
            parameters,
            is_vararg,
            vararg_table,
            body,
            first_line,
            last_line,
            next: 0,
        }))
    }

    fn block(&mut self) -> Read<Block> {
        let statements = self.list(|tree| &mut tree.statement_lists, |reader| reader.nested(Self::statement))?;
        Ok(Block { statements, last_line: self.line()? })
    }

    fn statement(&mut self) -> Read<StatementId> {
        use StatementKind::*;
        let read_rest: fn(&mut Self) -> Read<StatementKind> = match self.tag()? {
            statement::LOCAL => Self::local,
            statement::LOCAL_FUNCTION => {
                |it| Ok(LocalFunction { variable: it.declaration()?, function: it.function()? })
            }
            statement::FUNCTION => |it| Ok(Function { target: it.target()?, function: it.function()? }),
            statement::ASSIGN => Self::assignment,
            statement::CALL => Self::call_statement,
            statement::DO => |it| it.block().map(Do),
            statement::WHILE => |it| Ok(While { condition: it.expression()?, body: it.block()? }),
            statement::REPEAT => |it| Ok(Repeat { body: it.block()?, condition: it.expression()? }),
            statement::IF => Self::if_statement,
            statement::NUMERIC_FOR => |it| it.for_loop(true).map(NumericFor),
            statement::GENERIC_FOR => |it| it.for_loop(false).map(GenericFor),
            statement::RETURN => |it| it.expressions(Self::expression).map(Return),
            statement::BREAK => |_| Ok(Break),
            statement::GOTO => |it| it.symbol().map(Goto),
            statement::LABEL => |it| it.symbol().map(Label),
            statement::GLOBAL if self.tree.version.rules().has_global_declarations => Self::global,
            _ => return refuse("unknown statement"),
        };
        let (kind, line) = (read_rest(self)?, self.line()?);
        Ok(self.tree.add_statement(Statement { kind, line, next: 0 }))
    }

    fn local(&mut self) -> Read<StatementKind> {
        let variables = self.declarations()?;
        for variable in variables.iter() {
            self.tree.declarations[variable.index()].attribute = self.choice(&tags::ATTRIBUTES)?;
        }
        Ok(StatementKind::Local { variables, values: self.expressions(Self::expression)? })
    }

    fn global(&mut self) -> Read<StatementKind> {
        let variables = self.declarations()?;
        let definition = if self.choice(&tags::FLAGS)? { Some(self.nested(Self::statement)?) } else { None };
        let is_name = |&target: &ExpressionId| matches!(self.tree[target].kind, ExpressionKind::Name(_));
        let is_valid = definition.is_none_or(|definition| match self.tree[definition].kind {
            StatementKind::Function { target, .. } => is_name(&target),
            StatementKind::Assign { targets, .. } => self.tree[targets].iter().all(is_name),
            _ => false,
        });
        require(is_valid, "bad definition of a global").map(|()| StatementKind::Global { variables, definition })
    }

    fn target(&mut self) -> Read<ExpressionId> {
        let target = self.chain()?;
        require(self.tree[target].kind.is_assignable(), "bad target of an assignment").map(|()| target)
    }

    fn assignment(&mut self) -> Read<StatementKind> {
        let targets = self.expressions(Self::target)?;
        require(self.tree[targets].len() <= MAX_DEPTH, "too many targets")?;
        Ok(StatementKind::Assign { targets, values: self.expressions(Self::expression)? })
    }

    fn call_statement(&mut self) -> Read<StatementKind> {
        let call = self.chain()?;
        require(matches!(self.tree[call].kind, ExpressionKind::Call { .. }), "bad call statement")?;
        Ok(StatementKind::Call(call))
    }

    fn if_statement(&mut self) -> Read<StatementKind> {
        let clause = |reader: &mut Self| Ok(Clause { condition: reader.expression()?, body: reader.block()? });
        let clauses = self.list(|tree| &mut tree.clause_lists, clause)?;
        let otherwise = if self.choice(&tags::FLAGS)? { Some(self.block()?) } else { None };
        Ok(StatementKind::If { clauses, otherwise })
    }

    fn for_loop(&mut self, is_numeric: bool) -> Read<ForLoop> {
        let (variables, values) = (self.declarations()?, self.expressions(Self::expression)?);
        let counts = (variables.count(), self.tree[values].len());
        require(if is_numeric { matches!(counts, (1, 2 | 3)) } else { counts.0 > 0 }, "bad loop")?;
        Ok(ForLoop { variables, values, line: self.line()?, do_line: self.line()?, body: self.block()? })
    }

    fn expressions(&mut self, item: fn(&mut Self) -> Read<ExpressionId>) -> Read<List<ExpressionId>> {
        self.list(|tree| &mut tree.expression_lists, item)
    }

    fn expression(&mut self) -> Read<ExpressionId> {
        self.nested(Self::chain)
    }

    /// The braces of `f{...}` are one level of nesting, not two.
    fn argument(&mut self) -> Read<ExpressionId> {
        if self.rest.starts_with(&[0, start::TABLE]) { self.chain() } else { self.expression() }
    }

    fn chain(&mut self) -> Read<ExpressionId> {
        let links = self.small()?;
        let kind = self.start()?;
        let mut id = self.node(kind)?;
        for _ in 0..links {
            let kind = self.link(id)?;
            let fits = match self.tree[id].kind {
                ExpressionKind::Method { .. } => matches!(kind, ExpressionKind::Call { .. }),
                left => kind.is_logical() || !left.is_logical(),
            };
            require(fits, "bad order of operators")?;
            id = self.node(kind)?;
        }
        require(!matches!(self.tree[id].kind, ExpressionKind::Method { .. }), "method without a call").map(|()| id)
    }

    #[inline(always)]
    fn node(&mut self, kind: ExpressionKind) -> Read<ExpressionId> {
        let line = self.line()?;
        Ok(self.tree.add_expression(Expression { kind, line, next: 0 }))
    }

    fn start(&mut self) -> Read<ExpressionKind> {
        match self.tag()? {
            start::VARARG => Ok(ExpressionKind::Vararg),
            start::NAME => self.symbol().map(ExpressionKind::Name),
            start::FUNCTION => self.function().map(ExpressionKind::Function),
            start::TABLE => {
                let (line, fields) = (self.line()?, self.list(|tree| &mut tree.field_lists, Self::field)?);
                Ok(ExpressionKind::Table { fields, line, last_line: self.line()? })
            }
            start::PARENTHESIZED => self.expression().map(ExpressionKind::Parenthesized),
            start::UNARY => {
                let (operator, line) = (self.choice(&tags::UNARY_OPERATORS)?, self.line()?);
                Ok(ExpressionKind::Unary { operator, line, operand: self.expression()? })
            }
            tag => self.literal(tag).map(ExpressionKind::from),
        }
    }

    fn literal(&mut self, tag: u8) -> Read<Literal> {
        match tag {
            start::NIL => Ok(Literal::Nil),
            start::FALSE => Ok(Literal::Boolean(false)),
            start::TRUE => Ok(Literal::Boolean(true)),
            start::INTEGER => self.signed().map(Literal::Integer),
            start::FLOAT => {
                let bytes = self.raw(8)?;
                let float = f64::from_le_bytes(std::array::from_fn(|index| bytes[index]));
                require(!float.is_nan(), "constant is not a number").map(|()| Literal::Float(float))
            }
            start::STRING => self.symbol().map(Literal::String),
            _ => refuse("unknown expression"),
        }
    }

    fn link(&mut self, left: ExpressionId) -> Read<ExpressionKind> {
        match self.tag()? {
            link::BINARY => {
                let (operator, line) = (self.choice(&tags::BINARY_OPERATORS)?, self.line()?);
                Ok(ExpressionKind::Binary { operator, left, line, right: self.expression()? })
            }
            link::FIELD => self.symbol().map(|name| ExpressionKind::Field { object: left, name }),
            link::INDEX => self.expression().map(|key| ExpressionKind::Index { object: left, key }),
            link::METHOD => self.symbol().map(|name| ExpressionKind::Method { object: left, name }),
            link::CALL => {
                let (line, arguments) = (self.line()?, self.expressions(Self::argument)?);
                Ok(ExpressionKind::Call { callee: left, line, arguments })
            }
            _ => refuse("unknown operator"),
        }
    }

    fn field(&mut self) -> Read<Field> {
        match self.tag()? {
            field::ITEM => self.expression().map(Field::Item),
            field::NAMED => Ok(Field::Named { name: self.symbol()?, value: self.expression()? }),
            field::KEYED => Ok(Field::Keyed { key: self.expression()?, value: self.expression()? }),
            _ => refuse("unknown field"),
        }
    }
}
