//! Lua patterns: compiled to a [`Pattern`], then run by a [`Matcher`] that backtracks without recursion.
//!
//! Compiling costs as much as many short searches. So a pattern can also run as a *draft*, which is parsed only as far as
//! matching gets, takes no shortcuts, and reuses the memory of the draft before it.
//!
//! Compiling never fails. Lua reports a malformed pattern only if matching gets as far as the fault, so a fault
//! compiles to an instruction that raises it, and no shortcut may skip a path that would have reached one.

mod compile;
mod draft;
mod matcher;
mod plain;
mod program;
mod set;
mod steps;

use std::fmt;

pub use matcher::{Capture, Matcher};
pub use plain::{find_plain, is_plain};
pub use program::Pattern;

/// The most captures that a pattern may have.
pub const MAX_CAPTURES: usize = 32;

/// How many captures and matched repetitions one attempt may pass before its pattern is too complex.
const MAX_DEPTH: usize = 200;

/// Why a match ended without an answer. It displays as Lua's message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatternError {
    /// The caller's check asked to stop.
    Stopped,
    /// The pattern ends with `%`.
    TrailingEscape,
    /// A `[` has no `]`.
    UnclosedSet,
    /// A `%b` lacks its two delimiters.
    MissingDelimiters,
    /// A `%f` lacks its set.
    MissingFrontierSet,
    /// A `)` closes nothing.
    UnopenedCapture,
    /// A `(` was never closed.
    UnfinishedCapture,
    /// There are more than [`MAX_CAPTURES`] captures.
    TooManyCaptures,
    /// A `%1` names no finished capture.
    InvalidCaptureIndex(u8),
    /// An attempt went too deep.
    TooComplex,
}

impl fmt::Display for PatternError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Stopped => "match stopped",
            Self::TrailingEscape => "malformed pattern (ends with '%')",
            Self::UnclosedSet => "malformed pattern (missing ']')",
            Self::MissingDelimiters => "malformed pattern (missing arguments to '%b')",
            Self::MissingFrontierSet => "missing '[' after '%f' in pattern",
            Self::UnopenedCapture => "invalid pattern capture",
            Self::UnfinishedCapture => "unfinished capture",
            Self::TooManyCaptures => "too many captures",
            Self::InvalidCaptureIndex(index) => return write!(formatter, "invalid capture index %{index}"),
            Self::TooComplex => "pattern too complex",
        })
    }
}

#[cfg(test)]
mod tests;
