//! Bytes to tokens. Names and strings become symbols of the tree that is being built.

use super::token::{Lexeme, Token};
use super::words::Words;
use super::{Literal, Offset, Parsed, Symbols, SyntaxError};
use crate::number::{self, Number};

/// The memory that a lexer works in, which the next one can use again.
#[derive(Default)]
pub(crate) struct Buffers {
    string: Vec<u8>,
    words: Words,
}

pub(super) struct Lexer<'a> {
    text: &'a [u8],
    position: usize,
    /// The line on which the latest token ends.
    pub line: u32,
    /// The decoded part of the string being read.
    buffer: &'a mut Vec<u8>,
    words: &'a mut Words,
}

static NAME_BYTES: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

/// The token of each byte that is one whatever follows it.
static LONE_TOKENS: [Token; 256] = {
    let (mut table, mut byte) = ([Token::Stray; 256], 0u8);
    while byte.is_ascii() {
        table[byte as usize] = match byte {
            b'+' => Token::Plus,
            b'*' => Token::Star,
            b'%' => Token::Percent,
            b'^' => Token::Caret,
            b'#' => Token::Hash,
            b'&' => Token::Ampersand,
            b'|' => Token::Bar,
            b'(' => Token::OpenParen,
            b')' => Token::CloseParen,
            b'{' => Token::OpenBrace,
            b'}' => Token::CloseBrace,
            b']' => Token::CloseBracket,
            b';' => Token::Semicolon,
            b',' => Token::Comma,
            _ => Token::Stray,
        };
        byte += 1;
    }
    table
};

fn is_name_byte(byte: u8) -> bool {
    NAME_BYTES[usize::from(byte)]
}

/// The value and the length of the numeral that starts `text`, if it has only decimal digits, too few to overflow.
fn plain_integer(text: &[u8]) -> Option<(i64, usize)> {
    let mut integer = 0;
    for (length, &byte) in text.iter().take(i64::MAX.ilog10() as usize).enumerate() {
        if !byte.is_ascii_digit() {
            return (!is_name_byte(byte) && byte != b'.').then_some((integer, length));
        }
        integer = integer * 10 + i64::from(byte - b'0');
    }
    (text.len() <= i64::MAX.ilog10() as usize).then_some((integer, text.len()))
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], Buffers { string, words }: &'a mut Buffers) -> Self {
        words.clear();
        Self { text, position: 0, line: 1, buffer: string, words }
    }

    fn peek(&self) -> Option<u8> {
        self.text.get(self.position).copied()
    }

    fn accept(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.position += usize::from(found);
        found
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) -> usize {
        let (start, mut end) = (self.position, self.position);
        while self.text.get(end).is_some_and(|&byte| wanted(byte)) {
            end += 1;
        }
        self.position = end;
        end - start
    }

    /// [`Lexer::skip_while`] for a run that is often several bytes long. It looks for the text's end only once in eight.
    #[inline(always)]
    fn skip_run(&mut self, wanted: impl Fn(u8) -> bool) {
        while let Some(bytes) = self.text.get(self.position..).and_then(<[u8]>::first_chunk::<8>) {
            let length = bytes.iter().position(|&byte| !wanted(byte));
            self.position += length.unwrap_or(bytes.len());
            if length.is_some() {
                return;
            }
        }
        self.skip_while(wanted);
    }

    /// Counts the line break whose `first` byte was just passed. `\r\n` and `\n\r` are one break each.
    fn line_break(&mut self, first: u8) {
        self.accept(if first == b'\n' { b'\r' } else { b'\n' });
        self.line += 1;
    }

    pub fn scan(&mut self, symbols: &mut Symbols) -> Parsed<Lexeme> {
        let mut lexeme = Lexeme { token: Token::End, value: Literal::Nil, start: 0, end: 0 };
        self.scan_into(&mut lexeme, symbols).map(|()| lexeme)
    }

    /// Reads the next token in place. One that has no value leaves the old one there.
    pub fn scan_into(&mut self, lexeme: &mut Lexeme, symbols: &mut Symbols) -> Parsed<()> {
        let value = &mut lexeme.value;
        loop {
            self.accept(b' ');
            let start = self.position;
            let Some(byte) = self.peek() else {
                (lexeme.token, lexeme.start, lexeme.end) = (Token::End, start as Offset, start as Offset);
                return Ok(());
            };
            self.position += 1;
            // The most common tokens come first, since a branch is cheaper than a jump through a table.
            let token = match byte {
                _ if is_name_byte(byte) && !byte.is_ascii_digit() => {
                    self.skip_run(is_name_byte);
                    let (token, symbol) = self.words.meaning(&self.text[start..], self.position - start, symbols);
                    *value = Literal::String(symbol);
                    token
                }
                _ if LONE_TOKENS[usize::from(byte)] != Token::Stray => LONE_TOKENS[usize::from(byte)],
                b' ' | b'\t' | 0x0b | 0x0c => {
                    self.skip_run(|next| next == byte);
                    continue;
                }
                b'\n' | b'\r' => {
                    self.line_break(byte);
                    continue;
                }
                b'-' if self.accept(b'-') => {
                    self.comment()?;
                    continue;
                }
                b'0'..=b'9' => {
                    *value = self.numeral(start)?;
                    Token::Number
                }
                b'.' if self.peek().is_some_and(|next| next.is_ascii_digit()) => {
                    self.position += 1;
                    *value = self.numeral(start)?;
                    Token::Number
                }
                b'"' | b'\'' => {
                    *value = self.quoted_string(byte, symbols)?;
                    Token::String
                }
                b'[' if matches!(self.peek(), Some(b'[' | b'=')) => {
                    *value = self.long_string(start, symbols)?;
                    Token::String
                }
                _ => self.punctuation(byte),
            };
            (lexeme.token, lexeme.start, lexeme.end) = (token, start as Offset, self.position as Offset);
            return Ok(());
        }
    }

    fn punctuation(&mut self, first: u8) -> Token {
        match first {
            b'-' => Token::Minus,
            b'/' if self.accept(b'/') => Token::DoubleSlash,
            b'/' => Token::Slash,
            b'~' if self.accept(b'=') => Token::NotEqual,
            b'~' => Token::Tilde,
            b'<' if self.accept(b'<') => Token::ShiftLeft,
            b'<' if self.accept(b'=') => Token::LessEqual,
            b'<' => Token::Less,
            b'>' if self.accept(b'>') => Token::ShiftRight,
            b'>' if self.accept(b'=') => Token::GreaterEqual,
            b'>' => Token::Greater,
            b'=' if self.accept(b'=') => Token::Equal,
            b'=' => Token::Assign,
            b'[' => Token::OpenBracket,
            b':' if self.accept(b':') => Token::DoubleColon,
            b':' => Token::Colon,
            b'.' if !self.accept(b'.') => Token::Dot,
            b'.' if self.accept(b'.') => Token::Ellipsis,
            b'.' => Token::Concat,
            _ => Token::Stray,
        }
    }

    /// Reads on from just past a numeral's first digit. It takes whatever looks numeric, and one touching letter, so
    /// that `3x` is one bad numeral and not two tokens.
    #[inline(never)]
    fn numeral(&mut self, start: usize) -> Parsed<Literal> {
        if let Some((integer, length)) = plain_integer(&self.text[start..]) {
            self.position = start + length;
            return Ok(Literal::Integer(integer));
        }
        let is_hexadecimal = self.text[self.position - 1] == b'0' && (self.accept(b'x') || self.accept(b'X'));
        let exponent = if is_hexadecimal { b'p' } else { b'e' };
        while let Some(byte) = self.peek().filter(|&byte| is_name_byte(byte) || byte == b'.') {
            self.position += 1;
            if byte.to_ascii_lowercase() == exponent {
                self.position += usize::from(matches!(self.peek(), Some(b'+' | b'-')));
            } else if !byte.is_ascii_hexdigit() && byte != b'.' {
                break;
            }
        }
        let numeral = &self.text[start..self.position];
        match number::parse(numeral) {
            Some(Number::Integer(integer)) => Ok(Literal::Integer(integer)),
            Some(Number::Float(float)) => Ok(Literal::Float(float)),
            None => Err(self.error_quoting("malformed number", numeral)),
        }
    }

    #[inline(never)]
    fn comment(&mut self) -> Parsed<()> {
        if self.accept(b'[')
            && let Some(level) = self.bracket_level(b'[')
        {
            return self.long_text(level, "comment");
        }
        let rest = &self.text[self.position..];
        self.position += memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        Ok(())
    }

    /// After one bracket, passes the equals signs, and counts them if a second `bracket` is next.
    fn bracket_level(&mut self, bracket: u8) -> Option<usize> {
        let level = self.skip_while(|byte| byte == b'=');
        (self.peek() == Some(bracket)).then_some(level)
    }

    #[inline(never)]
    fn long_string(&mut self, start: usize, symbols: &mut Symbols) -> Parsed<Literal> {
        let Some(level) = self.bracket_level(b'[') else {
            return Err(self.error_quoting("invalid long string delimiter", &self.text[start..self.position]));
        };
        self.long_text(level, "string")?;
        Ok(Literal::String(symbols.intern(self.buffer)))
    }

    /// Reads from the second opening bracket past the closing ones, and leaves what they hold in the buffer.
    fn long_text(&mut self, level: usize, what: &str) -> Parsed<()> {
        let first_line = self.line;
        self.buffer.clear();
        self.position += 1;
        if let Some(byte @ (b'\n' | b'\r')) = self.peek() {
            self.position += 1;
            self.line_break(byte);
        }
        while let Some(length) = memchr::memchr3(b']', b'\n', b'\r', &self.text[self.position..]) {
            let found = self.position + length;
            self.buffer.extend_from_slice(&self.text[self.position..found]);
            self.position = found + 1;
            if self.text[found] != b']' {
                self.line_break(self.text[found]);
                self.buffer.push(b'\n');
            } else if self.bracket_level(b']') == Some(level) {
                self.position += 1;
                return Ok(());
            } else {
                self.buffer.extend_from_slice(&self.text[found..self.position]);
            }
        }
        Err(self.error_at_end(&format!("unfinished long {what} (starting at line {first_line})")))
    }

    /// Only a string with an escape goes through the buffer. That starts with the quote, because messages show it.
    #[inline(never)]
    fn quoted_string(&mut self, quote: u8, symbols: &mut Symbols) -> Parsed<Literal> {
        let mut plain = self.plain_text(quote);
        if self.accept(quote) {
            return Ok(Literal::String(symbols.intern(plain)));
        }
        self.buffer.clear();
        self.buffer.push(quote);
        loop {
            self.buffer.extend_from_slice(plain);
            match self.peek() {
                None => return Err(self.error_at_end("unfinished string")),
                Some(b'\n' | b'\r') => return Err(self.error_quoting("unfinished string", self.buffer)),
                Some(b'\\') => {
                    let backslash = self.position;
                    self.position += 1;
                    if let Err(message) = self.escape() {
                        let escape = &self.text[backslash..self.text.len().min(self.position + 1)];
                        return Err(self.error_quoting(message, &[&self.buffer[..], escape].concat()));
                    }
                }
                Some(_) => {
                    self.position += 1;
                    return Ok(Literal::String(symbols.intern(&self.buffer[1..])));
                }
            }
            plain = self.plain_text(quote);
        }
    }

    /// Passes the bytes of a quoted string that stand for themselves.
    #[inline]
    fn plain_text(&mut self, quote: u8) -> &'a [u8] {
        let start = self.position;
        self.skip_while(|byte| byte != quote && !matches!(byte, b'\\' | b'\n' | b'\r'));
        &self.text[start..self.position]
    }

    /// Decodes what follows a backslash. A failure stops at the byte that is to blame.
    fn escape(&mut self) -> Result<(), &'static str> {
        let Some(letter) = self.peek() else { return Ok(()) };
        if letter.is_ascii_digit() {
            let digits = (0..3).map_while(|_| self.digit(10));
            let code = digits.fold(0, |code, digit| code * 10 + digit);
            self.buffer.push(u8::try_from(code).map_err(|_| "decimal escape too large")?);
            return Ok(());
        }
        self.position += 1;
        let byte = match letter {
            b'a' => 0x07,
            b'b' => 0x08,
            b'f' => 0x0c,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'v' => 0x0b,
            b'\\' | b'"' | b'\'' => letter,
            b'\n' | b'\r' => {
                self.line_break(letter);
                b'\n'
            }
            b'x' => (self.hexadecimal_digit()? * 16 + self.hexadecimal_digit()?) as u8,
            b'u' => return self.unicode_escape(),
            b'z' => {
                while let Some(space @ (b' ' | b'\t'..=b'\r')) = self.peek() {
                    self.position += 1;
                    if matches!(space, b'\n' | b'\r') {
                        self.line_break(space);
                    }
                }
                return Ok(());
            }
            _ => {
                self.position -= 1;
                return Err("invalid escape sequence");
            }
        };
        self.buffer.push(byte);
        Ok(())
    }

    fn digit(&mut self, radix: u32) -> Option<u32> {
        let digit = char::from(self.peek()?).to_digit(radix)?;
        self.position += 1;
        Some(digit)
    }

    fn hexadecimal_digit(&mut self) -> Result<u32, &'static str> {
        self.digit(16).ok_or("hexadecimal digit expected")
    }

    /// Lua takes the original UTF-8, with up to six bytes for any code below 2^31.
    fn unicode_escape(&mut self) -> Result<(), &'static str> {
        if !self.accept(b'{') {
            return Err("missing '{'");
        }
        let mut code = self.hexadecimal_digit()?;
        while let Some(digit) = self.digit(16) {
            if code >= 1 << 27 {
                self.position -= 1;
                return Err("UTF-8 value too large");
            }
            code = code * 16 + digit;
        }
        if !self.accept(b'}') {
            return Err("missing '}'");
        }
        if code < 0x80 {
            self.buffer.push(code as u8);
        } else {
            let continuations = (code.ilog2() - 1) / 5;
            self.buffer.push(!(0x7f >> continuations) | (code >> (6 * continuations)) as u8);
            self.buffer.extend((0..continuations).rev().map(|index| 0x80 | (code >> (6 * index)) as u8 & 0x3f));
        }
        Ok(())
    }

    #[cold]
    pub fn error(&self, message: impl Into<Vec<u8>>) -> Box<SyntaxError> {
        Box::new(SyntaxError { message: message.into(), line: self.line, incomplete: false })
    }

    fn error_at_end(&self, message: &str) -> Box<SyntaxError> {
        let mut error = self.error(format!("{message} near <eof>"));
        error.incomplete = true;
        error
    }

    fn error_quoting(&self, message: &str, text: &[u8]) -> Box<SyntaxError> {
        let text = &text[..memchr::memchr(0, text).unwrap_or(text.len())];
        self.error([message.as_bytes(), b" near '", text, b"'"].concat())
    }

    #[cold]
    pub fn error_near(&self, message: &str, lexeme: &Lexeme, symbols: &Symbols) -> Box<SyntaxError> {
        let text = &self.text[lexeme.start as usize..lexeme.end as usize];
        match (lexeme.token, lexeme.value) {
            (Token::End, _) => self.error_at_end(message),
            (Token::Stray, _) if !text[0].is_ascii_graphic() => {
                self.error_quoting(message, format!("<\\{}>", text[0]).as_bytes())
            }
            (Token::String, Literal::String(symbol)) => {
                let level = text[1..].iter().take_while(|&&byte| byte == b'=').count();
                let width = if text[0] == b'[' { level + 2 } else { 1 };
                self.error_quoting(message, &[&text[..width], &symbols[symbol], &text[text.len() - width..]].concat())
            }
            _ => self.error_quoting(message, text),
        }
    }
}

/// Whether `text` is a name, and so can follow a `.`.
pub fn is_name(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit())
        && text.iter().all(|&byte| is_name_byte(byte))
        && Token::keyword(text).is_none()
}
