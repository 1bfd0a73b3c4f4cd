//! Tokens to a tree, by recursive descent. This file holds the cursor and the limits.

mod declaration;
mod expression;
mod statement;

use super::lexer::{Buffers, Lexer};
use super::token::{Lexeme, Token};
use super::{Attribute, Declaration, DeclarationId, Function, Literal, Meter, Parsed, Symbol, SyntaxError, Tree};
use crate::platform::native_stack;
use crate::version::{LuaVersion, Rules};

/// How deeply statements and expressions may nest. It bounds the recursion of every pass over a tree.
pub const MAX_DEPTH: usize = 200;

const MAX_LOCALS: usize = 200;

/// Keeps offsets, lines and the indices of nodes within 32 bits.
const MAX_TEXT_SIZE: usize = 1 << 30;

/// From this size on, a tree is worth freeing piece by piece.
const LONG_TEXT: usize = 128 << 10;

/// Parses a whole chunk.
pub fn parse(text: &[u8], version: LuaVersion) -> Result<Tree, Box<SyntaxError>> {
    parse_metered(text, version, &Meter::default())
}

/// [`parse`] for as long as `meter` allows.
pub fn parse_metered(text: &[u8], version: LuaVersion, meter: &Meter) -> Result<Tree, Box<SyntaxError>> {
    let mut tree = Tree { version, ..Tree::default() };
    parse_into(&mut tree, text, meter, &mut Buffers::default()).map(|()| tree)
}

/// [`parse_metered`] into an empty tree, which says the version.
pub(crate) fn parse_into(tree: &mut Tree, text: &[u8], meter: &Meter, buffers: &mut Buffers) -> Parsed<()> {
    let mut lexer = Lexer::new(text, buffers);
    if text.len() > MAX_TEXT_SIZE {
        return Err(lexer.error("chunk is too large (limit is 1 GiB)"));
    }
    let current = lexer.scan(&mut tree.symbols)?;
    let function = FunctionState { is_vararg: true, has_branches: text.len() >= LONG_TEXT, ..Default::default() };
    let rules = tree.version.rules();
    let mut parser = Parser { rules, lexer, meter, current, ahead: None, last_line: 1, depth: 0, function, tree };
    parser.tree.add_declaration(Declaration { name: Symbol::ENVIRONMENT, attribute: Attribute::None });
    parser.tree.upvalues = parser.tree.declarations_since(0);
    let parameters = parser.tree.declarations_since(1);
    let body = parser.block()?;
    if parser.token() != Token::End {
        return Err(parser.expected(Token::End));
    }
    let (is_vararg, vararg_table, next) = (true, None, parser.current.start);
    parser.tree.add_function(Function { parameters, is_vararg, vararg_table, body, first_line: 0, last_line: 0, next });
    Ok(())
}

struct Parser<'a> {
    rules: &'static Rules,
    lexer: Lexer<'a>,
    meter: &'a Meter<'a>,
    current: Lexeme,
    ahead: Option<Lexeme>,
    /// The line of the token before the current one.
    last_line: u32,
    depth: usize,
    function: FunctionState,
    tree: &'a mut Tree,
}

#[derive(Clone, Copy, Default)]
struct FunctionState {
    first_line: u32,
    is_vararg: bool,
    /// Counted here because Lua reports too many of them ahead of any later syntax error.
    locals: usize,
    /// How many lie around the current statement.
    loops: usize,
    /// Whether the functions inside it are the tree's branches.
    has_branches: bool,
}

impl Parser<'_> {
    fn token(&self) -> Token {
        self.current.token
    }

    fn line(&self) -> u32 {
        self.lexer.line
    }

    fn advance(&mut self) -> Parsed<()> {
        if !self.meter.take_item() {
            return Err(self.lexer.error("stopped"));
        }
        self.last_line = self.lexer.line;
        let Some(lexeme) = &self.ahead else { return self.lexer.scan_into(&mut self.current, &mut self.tree.symbols) };
        (self.current, self.ahead) = (*lexeme, None);
        Ok(())
    }

    fn look_ahead(&mut self) -> Parsed<Token> {
        Ok(self.ahead.insert(self.lexer.scan(&mut self.tree.symbols)?).token)
    }

    fn accept(&mut self, token: Token) -> Parsed<bool> {
        let found = self.token() == token;
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn expect(&mut self, token: Token) -> Parsed<()> {
        if self.token() == token { self.advance() } else { Err(self.expected(token)) }
    }

    /// Expects the token that pairs with `opener` on `line`.
    fn expect_closing(&mut self, token: Token, opener: Token, line: u32) -> Parsed<()> {
        if self.token() == token || line == self.line() {
            return self.expect(token);
        }
        Err(self.error(&format!("{} expected (to close {} at line {line})", token.describe(), opener.describe())))
    }

    fn name(&mut self) -> Parsed<Symbol> {
        let (Token::Name, Literal::String(name)) = (self.token(), self.current.value) else {
            return Err(self.expected(Token::Name));
        };
        self.advance()?;
        Ok(name)
    }

    fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth >= MAX_DEPTH || native_stack::is_exhausted() {
            Err(self.error(native_stack::OVERFLOW))
        } else {
            Ok(())
        }
    }

    fn count_locals(&mut self, count: usize) -> Parsed<()> {
        self.function.locals += count;
        if self.function.locals <= MAX_LOCALS {
            return Ok(());
        }
        Err(self.error(&super::limit_message("local variables", MAX_LOCALS, self.function.first_line)))
    }

    fn declare(&mut self, name: Symbol) -> Parsed<DeclarationId> {
        self.count_locals(1)?;
        Ok(self.tree.add_declaration(Declaration { name, attribute: Attribute::None }))
    }

    fn declare_name(&mut self) -> Parsed<DeclarationId> {
        let name = self.name()?;
        self.declare(name)
    }

    fn error(&self, message: &str) -> Box<SyntaxError> {
        self.lexer.error_near(message, &self.current, &self.tree.symbols)
    }

    /// An error about the tokens before the current one.
    fn error_behind(&self, message: impl Into<Vec<u8>>) -> Box<SyntaxError> {
        self.lexer.error(message.into()).behind(self.last_line, self.tree.version)
    }

    #[cold]
    fn expected(&self, token: Token) -> Box<SyntaxError> {
        self.error(&format!("{} expected", token.describe()))
    }
}
