//! Up to 16 bytes of text, held in registers.
//!
//! Most strings are that short. Joining, hashing and comparing them as integers takes no branch on a length and no call of
//! `memcpy`, and never waits for bytes that have just been stored one by one.

mod bytewise;

pub use bytewise::{equal_bytes, splat};

/// See the module. The first byte is the lowest, and the bytes past the length are zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Packed {
    bits: u128,
    length: usize,
}

impl Packed {
    /// The most bytes that it holds.
    pub const CAPACITY: usize = size_of::<u128>();

    /// `None` if there are too many bytes.
    #[inline(always)]
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let length = bytes.len();
        let bits = match length {
            9..=Self::CAPACITY => {
                let (first, last) =
                    (u64::from_le_bytes(*bytes.first_chunk()?), u64::from_le_bytes(*bytes.last_chunk()?));
                u128::from(first) | u128::from(last >> (8 * (16 - length))) << 64
            }
            4..=8 => {
                let (first, last) =
                    (u32::from_le_bytes(*bytes.first_chunk()?), u32::from_le_bytes(*bytes.last_chunk()?));
                (u64::from(first) | u64::from(last) << (8 * (length - 4))).into()
            }
            1..=3 => {
                let byte = |index: usize| u32::from(bytes[index]) << (8 * index);
                (byte(0) | byte(length / 2) | byte(length - 1)).into()
            }
            0 => 0,
            _ => return None,
        };
        Some(Self { bits, length })
    }

    /// The lowest `length` bytes of `bits`, whose other bytes are zero.
    #[inline(always)]
    pub fn from_parts(bits: u128, length: usize) -> Self {
        debug_assert!(length <= Self::CAPACITY && bits.unbounded_shr(8 * length as u32) == 0);
        Self { bits, length }
    }

    /// The highest `length` bytes of `bits`. That is at most the capacity.
    #[inline(always)]
    pub fn from_end(bits: u128, length: usize) -> Self {
        Self { bits: bits.unbounded_shr(8 * (Self::CAPACITY - length) as u32), length }
    }

    /// The same for a word, and from 1 to 8 of its bytes.
    #[inline(always)]
    pub fn from_end_of_word(word: u64, length: usize) -> Self {
        Self { bits: (word >> (8 * (size_of::<u64>() - length))).into(), length }
    }

    /// `byte` so many times over, if that fits.
    #[inline(always)]
    pub fn repeating(byte: u8, count: usize) -> Option<Self> {
        (count <= Self::CAPACITY).then(|| Self::from_end(from_halves([splat(byte); 2]), count))
    }

    #[inline(always)]
    pub fn bits(self) -> u128 {
        self.bits
    }

    #[inline(always)]
    pub fn length(self) -> usize {
        self.length
    }

    /// This and then `tail`, if that fits.
    #[inline(always)]
    pub fn join(self, tail: Self) -> Option<Self> {
        let length = self.length + tail.length;
        // The shift wraps only for an empty tail.
        (length <= Self::CAPACITY)
            .then(|| Self { bits: self.bits | tail.bits.wrapping_shl(8 * self.length as u32), length })
    }

    #[inline(always)]
    pub fn reversed(self) -> Self {
        Self::from_end(self.bits.swap_bytes(), self.length)
    }

    #[inline(always)]
    pub fn lowercase(self) -> Self {
        self.flip_case(b'A', b'Z')
    }

    #[inline(always)]
    pub fn uppercase(self) -> Self {
        self.flip_case(b'a', b'z')
    }

    #[inline(always)]
    fn flip_case(self, first: u8, last: u8) -> Self {
        let flip = |word: u64| word ^ bytewise::bytes_between(word, first, last) >> 2;
        let [low, high] = self.halves();
        Self { bits: from_halves([flip(low), flip(high)]), ..self }
    }

    /// The offset of the first occurrence of `byte`.
    #[inline(always)]
    pub fn position(self, byte: u8) -> Option<usize> {
        let [low, high] = self.halves();
        let offset = from_halves([equal_bytes(low, byte), equal_bytes(high, byte)]).trailing_zeros() as usize / 8;
        (offset < self.length).then_some(offset)
    }

    #[inline(always)]
    fn halves(self) -> [u64; 2] {
        [self.bits as u64, (self.bits >> 64) as u64]
    }

    /// Appends the bytes. It needs room in `out` for the whole capacity, and makes that if there is less.
    #[inline(always)]
    pub fn append_to(self, out: &mut Vec<u8>) {
        let start = out.len();
        out.reserve(Self::CAPACITY);
        // SAFETY: there is room for the whole capacity, all of which is written, and the length is no more than that.
        unsafe {
            out.as_mut_ptr().add(start).cast::<u128>().write_unaligned(self.bits.to_le());
            out.set_len(start + self.length.min(Self::CAPACITY));
        }
    }
}

#[inline(always)]
fn from_halves([low, high]: [u64; 2]) -> u128 {
    u128::from(low) | u128::from(high) << 64
}

/// Appends `bytes`, with no call if they are few.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    match Packed::new(bytes) {
        Some(packed) => packed.append_to(out),
        None => out.extend_from_slice(bytes),
    }
}

/// Appends `byte` so many times, with no call if they are few.
#[inline(always)]
pub fn append_repeated(out: &mut Vec<u8>, byte: u8, count: usize) {
    match Packed::repeating(byte, count) {
        Some(packed) => packed.append_to(out),
        None => out.resize(out.len() + count, byte),
    }
}

#[cfg(test)]
mod tests;
