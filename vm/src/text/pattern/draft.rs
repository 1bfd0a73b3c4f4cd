//! Parsing a pattern while it is being matched.

use super::matcher::Code;
use super::program::{Instruction, Pattern, Start, has_anchor};
use super::set::ByteSet;
use super::{PatternError, compile};

/// A draft stops rather than grow beyond this, so that its memory need not be checked against the limit.
const MAX_INSTRUCTIONS: usize = 255;

impl Pattern {
    /// Turns an empty pattern or a draft into a draft of `source`, with nothing parsed but its anchor.
    #[inline]
    pub fn redraft(&mut self, source: &[u8], may_anchor: bool) {
        let is_anchored = has_anchor(source, may_anchor);
        self.code.clear();
        self.start = if is_anchored { Start::Anchored } else { Start::Anywhere };
        self.parsed = Some(usize::from(is_anchored));
        (self.captures, self.position_captures, self.open_captures) = (0, 0, 0);
    }

    /// Whether only [`Matcher::find_in_draft`](super::Matcher::find_in_draft) can run it.
    #[inline]
    pub fn is_draft(&self) -> bool {
        self.parsed.is_some()
    }
}

/// A draft, with the text that it has yet to parse.
pub(super) struct Draft<'a> {
    pub pattern: &'a mut Pattern,
    pub rest: &'a [u8],
}

impl Draft<'_> {
    /// The bytes that a match can start with, if the first instruction tells.
    pub fn first_bytes(mut self: &mut Self) -> Option<ByteSet> {
        let first = (0..).find(|&index| !matches!(self.fetch(index), Instruction::Save(_)))?;
        match self.fetch(first) {
            Instruction::Byte(byte) | Instruction::Balanced(byte, _) => Some(ByteSet::of(&[*byte])),
            Instruction::Set(set) => Some(*set),
            Instruction::Greedy { run, least: 1, .. } => Some(!run.stops),
            _ => None,
        }
    }
}

impl Code for &mut Draft<'_> {
    #[inline(always)]
    fn fetch(&mut self, index: usize) -> &Instruction {
        if index == self.pattern.code.len() {
            if index == MAX_INSTRUCTIONS {
                self.pattern.code.push(Instruction::Raise(PatternError::Stopped));
            } else {
                self.rest = compile::parse_next(self.pattern, self.rest);
            }
        }
        &self.pattern.code[index]
    }

    fn fetched(&self) -> &[Instruction] {
        &self.pattern.code
    }
}
