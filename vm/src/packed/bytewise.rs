//! Tests of all eight bytes of a word at once. Each gives the top bit of the bytes that pass, and no other bit.

const TOP_BITS: u64 = splat(0x80);

/// A word with `byte` in every place.
#[inline(always)]
pub const fn splat(byte: u8) -> u64 {
    byte as u64 * 0x0101_0101_0101_0101
}

/// The bytes that equal `byte`.
#[inline(always)]
pub fn equal_bytes(word: u64, byte: u8) -> u64 {
    let difference = word ^ splat(byte);
    !(((difference & !TOP_BITS) + !TOP_BITS) | difference) & TOP_BITS
}

/// The bytes from `first` to `last`, which are ASCII.
#[inline(always)]
pub(super) fn bytes_between(word: u64, first: u8, last: u8) -> u64 {
    let at_least = |bound: u8| (word & !TOP_BITS) + splat(0x80 - bound);
    at_least(first) & !at_least(last + 1) & !word & TOP_BITS
}
