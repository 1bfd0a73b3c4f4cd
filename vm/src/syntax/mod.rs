//! Source text to syntax tree.
//!
//! This layer knows the grammar and nothing of scopes or bytecode. Its errors have Lua's wording.

mod arena;
mod lexer;
mod meter;
mod parser;
mod spelling;
mod token;
mod tree;
mod words;

pub use arena::{List, Nodes, Pool, Symbol, Symbols};
pub(crate) use lexer::Buffers;
pub use lexer::is_name;
pub use meter::Meter;
pub(crate) use parser::parse_into;
pub use parser::{MAX_DEPTH, parse, parse_metered};
pub use spelling::Spelling;
pub use tree::*;

use crate::version::LuaVersion;

/// Why a text is not a Lua chunk.
#[derive(Debug)]
pub struct SyntaxError {
    /// The message, without the chunk's name and the line.
    pub message: Vec<u8>,
    pub line: u32,
    /// Whether the error is at the end of the text.
    pub incomplete: bool,
}

impl SyntaxError {
    /// An error that a later pass found, placed at the token of `text` that starts at `offset`.
    pub fn at(text: &[u8], version: LuaVersion, offset: Offset, message: &str, name_token: bool) -> Box<Self> {
        let (mut buffers, mut symbols) = Default::default();
        let mut lexer = lexer::Lexer::new(text, &mut buffers);
        loop {
            let last_line = lexer.line;
            match lexer.scan(&mut symbols) {
                Ok(lexeme) if lexeme.start < offset && lexeme.token != token::Token::End => {}
                Ok(lexeme) if name_token => return lexer.error_near(message, &lexeme, &symbols),
                Ok(_) => return lexer.error(message).behind(last_line, version),
                Err(error) => return error,
            }
        }
    }

    /// Places a broken rule, whose last token is on `last_line`, where `version` does.
    fn behind(mut self: Box<Self>, last_line: u32, version: LuaVersion) -> Box<Self> {
        if version.rules().blames_last_token {
            self.line = last_line;
        }
        self
    }
}

type Parsed<T> = Result<T, Box<SyntaxError>>;

/// Says that the function that starts on `first_line` has too many of something.
pub(crate) fn limit_message(what: &str, limit: usize, first_line: u32) -> String {
    match first_line {
        0 => format!("too many {what} (limit is {limit}) in main function"),
        line => format!("too many {what} (limit is {limit}) in function at line {line}"),
    }
}
