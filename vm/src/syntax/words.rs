//! Tells keywords from names, with a cache in front of the table of symbols.

use super::token::Token;
use super::{Symbol, Symbols};

/// How many words the cache holds. A byte numbers them.
const PLACES: usize = 256;

/// The bytes of a word in a number, and what it means. No word has a zero byte.
type Entry = (u64, (Token, Symbol));

const VACANT: Entry = (0, (Token::End, Symbol::ENVIRONMENT));

/// The recent words that fit in a number.
pub(super) struct Words {
    entries: Box<[Entry; PLACES]>,
    /// A bit for each place that has held a name, so that clearing costs a short text little.
    named: [u64; PLACES / 64],
}

impl Default for Words {
    fn default() -> Self {
        Self { entries: Box::new([VACANT; PLACES]), named: Default::default() }
    }
}

impl Words {
    /// Forgets every name, since a symbol belongs to one tree.
    pub fn clear(&mut self) {
        for (bits, entries) in self.named.iter_mut().zip(self.entries.chunks_exact_mut(64)) {
            while *bits != 0 {
                entries[bits.trailing_zeros() as usize] = VACANT;
                *bits &= *bits - 1;
            }
        }
    }

    /// The keyword or the name in the first `length` bytes of `text`. A keyword's symbol means nothing.
    #[inline]
    pub fn meaning(&mut self, text: &[u8], length: usize, symbols: &mut Symbols) -> (Token, Symbol) {
        let Some(&bytes) = text.first_chunk().filter(|_| length <= size_of::<u64>()) else {
            return look_up(&text[..length], symbols);
        };
        let bytes = u64::from_le_bytes(bytes) << (u64::BITS as usize - 8 * length);
        let place = (bytes.swap_bytes().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - PLACES.ilog2())) as u8;
        match self.entries[usize::from(place)] {
            (known, meaning) if known == bytes => meaning,
            _ => self.learn(place, bytes, &text[..length], symbols),
        }
    }

    #[inline(never)]
    fn learn(&mut self, place: u8, bytes: u64, word: &[u8], symbols: &mut Symbols) -> (Token, Symbol) {
        let meaning = look_up(word, symbols);
        self.entries[usize::from(place)] = (bytes, meaning);
        self.named[usize::from(place / 64)] |= u64::from(meaning.0 == Token::Name) << (place % 64);
        meaning
    }
}

#[inline(never)]
fn look_up(word: &[u8], symbols: &mut Symbols) -> (Token, Symbol) {
    match Token::keyword(word) {
        Some(keyword) => (keyword, Symbol::ENVIRONMENT),
        None => (Token::Name, symbols.intern(word)),
    }
}
