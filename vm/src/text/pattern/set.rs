//! Sets of bytes, and the quickest way to find the next member of one.

use std::ops::{BitAnd, BitOr, Not};

/// A set of bytes, one bit each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ByteSet([u64; 4]);

impl ByteSet {
    pub const EMPTY: Self = Self([0; 4]);
    pub const ALL: Self = Self([u64::MAX; 4]);

    pub const fn of(bytes: &[u8]) -> Self {
        let (mut set, mut index) = (Self::EMPTY, 0);
        while index < bytes.len() {
            set = set.with(bytes[index]);
            index += 1;
        }
        set
    }

    pub const fn with(mut self, byte: u8) -> Self {
        self.0[byte as usize / 64] |= 1 << (byte % 64);
        self
    }

    pub const fn with_range(mut self, first: u8, last: u8) -> Self {
        let mut word = first / 64;
        while first <= last && word <= last / 64 {
            let (low, high) = (first.saturating_sub(word * 64), (word * 64 + 63).saturating_sub(last));
            self.0[word as usize] |= (u64::MAX << low) & (u64::MAX >> high);
            word += 1;
        }
        self
    }

    /// What `%` and `letter` stand for, in the C locale.
    pub fn escaped(letter: u8) -> Self {
        const DIGITS: ByteSet = ByteSet::EMPTY.with_range(b'0', b'9');
        const LOWER: ByteSet = ByteSet::EMPTY.with_range(b'a', b'z');
        const UPPER: ByteSet = ByteSet::EMPTY.with_range(b'A', b'Z');
        const GRAPHIC: ByteSet = ByteSet::EMPTY.with_range(b'!', b'~');
        let class = match letter.to_ascii_lowercase() {
            b'a' => LOWER | UPPER,
            b'c' => const { Self::EMPTY.with_range(0, 0x1f).with(0x7f) },
            b'd' => DIGITS,
            b'g' => GRAPHIC,
            b'l' => LOWER,
            b'p' => GRAPHIC & !(LOWER | UPPER | DIGITS),
            b's' => const { Self::of(b" \t\n\x0b\x0c\r") },
            b'u' => UPPER,
            b'w' => LOWER | UPPER | DIGITS,
            b'x' => const { DIGITS.with_range(b'a', b'f').with_range(b'A', b'F') },
            b'z' => Self::EMPTY.with(0),
            _ => return Self::EMPTY.with(letter),
        };
        if letter.is_ascii_uppercase() { !class } else { class }
    }

    #[inline(always)]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte) / 64] >> (byte % 64) & 1 != 0
    }

    /// The offset of the first member in `bytes`. It stays out of line, so that compiled patterns do not pay for it.
    #[inline(never)]
    pub fn find(&self, bytes: &[u8]) -> Option<usize> {
        bytes.iter().position(|&byte| self.contains(byte))
    }

    pub fn len(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    pub fn flags(&self) -> Box<[bool; 256]> {
        let mut flags = Box::new([false; 256]);
        for (group, bits) in flags.chunks_exact_mut(8).zip(self.0.into_iter().flat_map(u64::to_le_bytes)) {
            group.iter_mut().enumerate().for_each(|(bit, flag)| *flag = bits & 1 << bit != 0);
        }
        flags
    }

    /// Removes and returns the least member.
    pub fn pop(&mut self) -> Option<u8> {
        let (index, word) = self.0.iter_mut().enumerate().find(|(_, word)| **word != 0)?;
        let bit = word.trailing_zeros();
        *word &= *word - 1;
        Some(index as u8 * 64 + bit as u8)
    }
}

impl BitOr for ByteSet {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }
}

impl BitAnd for ByteSet {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & other.0[index]))
    }
}

impl Not for ByteSet {
    type Output = Self;
    fn not(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}

/// Finds the next byte that is in a set.
#[derive(Clone, Debug)]
pub(super) struct Scanner {
    pub stops: ByteSet,
    search: Search,
}

/// A small set gets a vectorised search, and any other a flag for each byte, which is quicker to test than a bit. With
/// more variants, choosing one would be an indirect jump.
#[derive(Clone, Debug)]
#[repr(u8)]
enum Search {
    Table(Box<[bool; 256]>),
    /// How many stops there are, and those.
    Few(u8, [u8; 3]),
    /// Tests the bits of the set itself.
    Plain,
}

impl Scanner {
    /// A scanner that costs nothing to make.
    pub fn plain(stops: ByteSet) -> Self {
        Self { stops, search: Search::Plain }
    }

    /// The quickest scanner for `stops`.
    pub fn new(stops: ByteSet) -> Self {
        let mut rest = stops;
        let search = match stops.len() {
            count @ ..=3 => Search::Few(count as u8, [(); 3].map(|()| rest.pop().unwrap_or(0))),
            _ => Search::Table(stops.flags()),
        };
        Self { stops, search }
    }

    pub fn is_vectorised(&self) -> bool {
        matches!(self.search, Search::Few(..))
    }

    /// The bytes that it owns.
    pub fn heap_size(&self) -> usize {
        if let Search::Table(flags) = &self.search { flags.len() } else { 0 }
    }

    /// The position of the first stop at or after `from`, or else the subject's length.
    #[inline(always)]
    pub fn scan(&self, subject: &[u8], from: usize) -> usize {
        let rest = &subject[from..];
        let found = match self.search {
            Search::Table(ref flags) => rest.iter().position(|&byte| flags[usize::from(byte)]),
            Search::Few(count, stops) => find_few(count, stops, rest),
            Search::Plain => self.stops.find(rest),
        };
        from + found.unwrap_or(rest.len())
    }
}

#[inline]
fn find_few(count: u8, [a, b, c]: [u8; 3], bytes: &[u8]) -> Option<usize> {
    match count {
        0 => None,
        1 => memchr::memchr(a, bytes),
        2 => memchr::memchr2(a, b, bytes),
        _ => memchr::memchr3(a, b, c, bytes),
    }
}
