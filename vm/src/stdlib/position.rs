//! Positions in strings, which scripts count from 1, or backwards from -1.

use std::ops::Range;

/// The position that `position` names in a string of `length` bytes, or 0 if it lies before the start.
#[inline(always)]
pub(super) fn absolute(position: i64, length: usize) -> i64 {
    if position >= 0 { position } else { (position + length as i64 + 1).max(0) }
}

/// The offset at which a range that starts at `position` begins, unless it lies past the string's end.
#[inline(always)]
pub(super) fn start_offset(position: i64, length: usize) -> Option<usize> {
    let offset = absolute(position, length).max(1) - 1;
    (offset <= length as i64).then_some(offset as usize)
}

/// The offsets from `first` to `last`, as far as a string of `length` bytes has any.
#[inline(always)]
pub fn offsets(first: i64, last: i64, length: usize) -> Range<usize> {
    let end = absolute(last, length).min(length as i64);
    (absolute(first, length).max(1) - 1).min(end) as usize..end as usize
}
