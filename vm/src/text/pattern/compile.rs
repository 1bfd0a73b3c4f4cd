//! Reads a pattern's text into instructions that assume nothing about what follows them.

use super::program::{Instruction, Pattern};
use super::set::{ByteSet, Scanner};
use super::{MAX_CAPTURES, PatternError};

/// The program for `source`, which has no anchor. It ends in `Accept`, or in `Raise` at the first fault.
pub(super) fn parse(mut source: &[u8]) -> Pattern {
    let mut pattern = Pattern::default();
    while !matches!(pattern.code.last(), Some(Instruction::Accept | Instruction::Raise(_))) {
        source = parse_next(&mut pattern, source);
        join_bytes(&mut pattern.code);
    }
    pattern
}

/// Adds the instruction that `source` starts with, and returns the rest.
#[inline]
pub(super) fn parse_next<'a>(pattern: &mut Pattern, source: &'a [u8]) -> &'a [u8] {
    // Most of a pattern is ordinary bytes, which need not pay for moving a whole instruction about.
    if let [byte, rest @ ..] = source
        && !const { ByteSet::of(b"()$%[.") }.contains(*byte)
        && !matches!(rest, [b'*' | b'+' | b'-' | b'?', ..])
    {
        pattern.code.push(Instruction::Byte(*byte));
        return rest;
    }
    let (instruction, rest) = item(pattern, source).unwrap_or_else(|fault| (Instruction::Raise(fault), &[]));
    pattern.code.push(instruction);
    rest
}

/// Joins a final byte to the byte or the literal before it.
fn join_bytes(code: &mut Vec<Instruction>) {
    let [.., before, Instruction::Byte(byte)] = &mut code[..] else { return };
    match before {
        Instruction::Literal(bytes) => bytes.push(*byte),
        Instruction::Byte(first) => *before = Instruction::Literal(vec![*first, *byte]),
        _ => return,
    }
    code.pop();
}

#[inline]
fn item<'a>(pattern: &mut Pattern, source: &'a [u8]) -> Result<(Instruction, &'a [u8]), PatternError> {
    Ok(match source {
        [] => (Instruction::Accept, source),
        [b'(', ..] if pattern.captures() == MAX_CAPTURES => return Err(PatternError::TooManyCaptures),
        [b'(', rest @ ..] => {
            let index = pattern.captures;
            pattern.captures += 1;
            let after_position = rest.strip_prefix(b")");
            match after_position {
                Some(_) => pattern.position_captures |= 1 << index,
                None => pattern.open_captures |= 1 << index,
            }
            (Instruction::Save(2 * index), after_position.unwrap_or(rest))
        }
        [b')', rest @ ..] => {
            let innermost = pattern.open_captures.checked_ilog2().ok_or(PatternError::UnopenedCapture)?;
            pattern.open_captures ^= 1 << innermost;
            (Instruction::Save(2 * innermost as u8 + 1), rest)
        }
        [b'$'] => (Instruction::End, &[]),
        [b'%', b'b', open, close, rest @ ..] => (Instruction::Balanced(*open, *close), rest),
        [b'%', b'b', ..] => return Err(PatternError::MissingDelimiters),
        [b'%', b'f', b'[', rest @ ..] => bracketed(rest).map(|(set, rest)| (Instruction::Frontier(set), rest))?,
        [b'%', b'f', ..] => return Err(PatternError::MissingFrontierSet),
        [b'%', digit @ b'0'..=b'9', rest @ ..] => (back_reference(pattern, digit - b'0')?, rest),
        [b'%', letter, rest @ ..] => quantified(ByteSet::escaped(*letter), rest),
        [b'%'] => return Err(PatternError::TrailingEscape),
        [b'[', rest @ ..] => bracketed(rest).map(|(set, rest)| quantified(set, rest))?,
        [b'.', rest @ ..] => quantified(ByteSet::ALL, rest),
        [byte, b'*' | b'+' | b'-' | b'?', ..] => quantified(ByteSet::of(&[*byte]), &source[1..]),
        [byte, rest @ ..] => (Instruction::Byte(*byte), rest),
    })
}

fn back_reference(pattern: &Pattern, number: u8) -> Result<Instruction, PatternError> {
    let index = number.wrapping_sub(1);
    if index >= pattern.captures || pattern.open_captures >> index & 1 != 0 {
        return Err(PatternError::InvalidCaptureIndex(number));
    }
    let is_position = pattern.position_captures >> index & 1 != 0;
    Ok(if is_position { Instruction::Set(ByteSet::EMPTY) } else { Instruction::BackReference(index) })
}

/// The instruction for `set` with the quantifier, if any, that starts `source`.
#[inline]
fn quantified(mut set: ByteSet, source: &[u8]) -> (Instruction, &[u8]) {
    let greedy = |least| Instruction::Greedy { run: Scanner::plain(!set), least, follow: Some(ByteSet::ALL) };
    match source {
        [b'*', rest @ ..] => (greedy(0), rest),
        [b'+', rest @ ..] => (greedy(1), rest),
        [b'-', rest @ ..] => (Instruction::Lazy { set, run: Scanner::plain(ByteSet::ALL) }, rest),
        [b'?', rest @ ..] => (Instruction::Optional { set, settled: false }, rest),
        _ if set.len() == 1 => (Instruction::Byte(set.pop().expect("the set has a member")), source),
        _ => (Instruction::Set(set), source),
    }
}

/// Reads a set from just after its `[`.
fn bracketed(source: &[u8]) -> Result<(ByteSet, &[u8]), PatternError> {
    let negated = source.first() == Some(&b'^');
    let source = &source[usize::from(negated)..];
    // The first member may be a `]`.
    let mut length = 0;
    while length == 0 || source.get(length) != Some(&b']') {
        length += if *source.get(length).ok_or(PatternError::UnclosedSet)? == b'%' { 2 } else { 1 };
    }
    let (mut members, mut set) = (&source[..length], ByteSet::EMPTY);
    loop {
        (set, members) = match members {
            [] => return Ok((if negated { !set } else { set }, &source[length + 1..])),
            [b'%', letter, rest @ ..] => (set | ByteSet::escaped(*letter), rest),
            // Left over when a range ended on the first `%` of a pair. Lua reads on into the bracket.
            [b'%'] => (set.with(b']'), &[][..]),
            [first, b'-', last, rest @ ..] => (set.with_range(*first, *last), rest),
            [byte, rest @ ..] => (set.with(*byte), rest),
        };
    }
}
