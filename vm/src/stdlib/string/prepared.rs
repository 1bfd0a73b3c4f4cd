//! A constant pattern that compiled code owns, and searches with in place of a call.

use std::cell::{Cell, RefCell};

use crate::object::{Foreign, LuaStr, MAX_PIECE};
use crate::stdlib::position::start_offset;
use crate::text::pattern::{Capture, Matcher, Pattern};

const MAX_CAPTURES: usize = 8;

/// How a search has ended.
#[derive(Clone, Copy)]
#[repr(usize)]
pub enum Verdict {
    /// It would raise an error or take long, so the library function must do it.
    Abandoned,
    Absent,
    Found,
}

/// See the module.
pub struct PreparedPattern {
    pub pattern: Pattern,
    matcher: RefCell<Matcher>,
    /// The offsets at which the last match starts and ends, and then each of its captures.
    pub bounds: [[Cell<usize>; 2]; 1 + MAX_CAPTURES],
    /// See [`Pattern::single_byte_matches`].
    pub single_byte_matches: Option<Box<[bool; 256]>>,
}

impl Foreign for PreparedPattern {}

impl PreparedPattern {
    /// `None` if the pattern is long or has many captures.
    pub fn new(source: &[u8]) -> Option<Self> {
        let pattern = (source.len() <= MAX_PIECE).then(|| Pattern::compile(source, true))?;
        let single_byte_matches = pattern.single_byte_matches();
        (pattern.captures() <= MAX_CAPTURES).then(|| Self {
            pattern,
            matcher: RefCell::default(),
            bounds: Default::default(),
            single_byte_matches,
        })
    }

    /// The bytes that it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.pattern.heap_size() + self.single_byte_matches.as_deref().map_or(0, size_of_val)
    }

    /// Searches as `string.find` does from `position`.
    #[inline]
    pub fn search(&self, subject: &LuaStr, position: i64) -> Verdict {
        let Some(from) = start_offset(position, subject.bytes().len()) else { return Verdict::Absent };
        let mut matcher = self.matcher.borrow_mut();
        let whole = match matcher.find_briefly(&self.pattern, subject.bytes(), from) {
            Ok(Some(whole)) => whole,
            Ok(None) => return Verdict::Absent,
            Err(_) => return Verdict::Abandoned,
        };
        self.set_bounds(0, whole.start, whole.end);
        for index in 0..self.pattern.captures() {
            match matcher.capture(&self.pattern, &whole, index) {
                Ok(Capture::Text(part)) => self.set_bounds(1 + index, part.start, part.end),
                Ok(Capture::Position(offset)) => self.set_bounds(1 + index, offset, offset),
                Err(_) => return Verdict::Abandoned,
            }
        }
        Verdict::Found
    }

    #[inline(always)]
    fn set_bounds(&self, index: usize, start: usize, end: usize) {
        self.bounds[index][0].set(start);
        self.bounds[index][1].set(end);
    }
}
