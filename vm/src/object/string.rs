//! Strings are bytes. Short ones are interned, so equal short strings are one object.

use std::cell::Cell;
use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;

use super::Event;
use crate::bytecode::MAX_SHORT_STRING;
use crate::heap::{Gc, Header};

/// The longest string, in bytes.
pub const MAX_STRING_LENGTH: usize = i32::MAX as usize;

/// An immutable string. The header's `aux` is one more than the [`Event`] that it names, if any.
#[repr(C)]
pub struct LuaStr {
    pub header: Header,
    pub length: u32,
    /// Points just past `hash`, unless the string is [`Header::SHARED`].
    pub(crate) data: *const u8,
    pub(crate) hash: Cell<u32>,
}

impl LuaStr {
    /// Where a string's own bytes start.
    pub(crate) const BYTES_OFFSET: usize = std::mem::offset_of!(Self, hash) + 4;

    /// Its hash, if it is short.
    #[inline(always)]
    pub fn short_hash(&self) -> u32 {
        self.hash.get()
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: `data` points to `length` bytes, which live as long as the string and never change.
        unsafe { std::slice::from_raw_parts(self.data, self.length as usize) }
    }

    /// Whether the string is interned.
    #[inline(always)]
    pub fn is_short(&self) -> bool {
        self.length as usize <= MAX_SHORT_STRING
    }

    #[inline]
    pub fn equals(&self, other: Gc<Self>) -> bool {
        std::ptr::eq(self, &*other) || (!self.is_short() && self.bytes() == other.bytes())
    }

    /// The event that this string is the key of.
    pub fn event(&self) -> Option<Event> {
        Event::ALL.get(usize::from(self.header.aux.get()).wrapping_sub(1)).copied()
    }

    /// The hash, which a long string computes when it is first used as a key.
    #[inline]
    pub(crate) fn hash_with(&self, seed: u64) -> u32 {
        if !self.header.has(Header::HASHED) {
            self.hash.set(hash_bytes(seed, self.bytes()));
            self.header.set(Header::HASHED);
        }
        self.hash.get()
    }

    /// A second hash, which has nothing in common with the first.
    pub(crate) fn digest(&self, seed: u64) -> u64 {
        foldhash::quality::FixedState::with_seed(!seed).hash_one(self.bytes())
    }
}

#[inline]
fn hash_bytes(seed: u64, bytes: &[u8]) -> u32 {
    let mut hasher = FixedState::with_seed(seed).build_hasher();
    hasher.write(bytes);
    hasher.finish() as u32
}

/// Compares in a few overlapping words. The library's comparison is a call, and waits longer for bytes just written.
#[inline(always)]
fn are_equal_short(left: &[u8], right: &[u8]) -> bool {
    fn have_equal_ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        left.first_chunk::<N>() == right.first_chunk() && left.last_chunk::<N>() == right.last_chunk()
    }
    match left.len() {
        length if length != right.len() => false,
        2..4 => have_equal_ends::<2>(left, right),
        4..8 => have_equal_ends::<4>(left, right),
        8..=16 => have_equal_ends::<8>(left, right),
        _ => left == right,
    }
}

/// The short strings of a runtime, held weakly.
pub struct Interner {
    pub(crate) seed: u64,
    table: hashbrown::HashTable<Gc<LuaStr>>,
    /// Interned since the last collection. `None` before the first, when all are young.
    young: Option<Vec<Gc<LuaStr>>>,
}

/// The table reads the low bits and the top seven.
#[inline(always)]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Interner {
    pub(crate) fn new() -> Self {
        let seed = foldhash::fast::RandomState::default().hash_one(0u8);
        Self { seed, table: hashbrown::HashTable::with_capacity(220), young: None }
    }

    /// The bytes of its tables.
    pub(crate) fn footprint(&self) -> usize {
        self.table.allocation_size() + self.young.as_ref().map_or(0, Vec::capacity) * size_of::<Gc<LuaStr>>()
    }

    /// The string with these bytes, or else their hash.
    #[inline]
    pub(crate) fn find(&self, bytes: &[u8]) -> Result<Gc<LuaStr>, u32> {
        let hash = hash_bytes(self.seed, bytes);
        self.table
            .find(widen(hash), |string| string.hash.get() == hash && are_equal_short(string.bytes(), bytes))
            .copied()
            .ok_or(hash)
    }

    #[inline]
    pub(crate) fn insert(&mut self, string: Gc<LuaStr>) {
        self.table.insert_unique(widen(string.hash.get()), string, |string| widen(string.hash.get()));
        if let Some(young) = &mut self.young {
            young.push(string);
        }
    }

    /// Forgets dead strings: all of them, or only the young.
    pub(crate) fn sweep(&mut self, all: bool, is_live: impl Fn(Gc<LuaStr>) -> bool) {
        let is_most = self.young.as_ref().is_none_or(|young| young.len() * 2 > self.table.capacity());
        let young = self.young.get_or_insert_default();
        if all || is_most {
            young.clear();
            self.table.retain(|string| is_live(*string));
        }
        for string in young.drain(..).filter(|&string| !is_live(string)) {
            if let Ok(entry) = self.table.find_entry(widen(string.hash.get()), |&other| other == string) {
                entry.remove();
            }
        }
        if all && self.table.capacity() > (self.table.len() * 8).max(1 << 17) {
            self.table.shrink_to(self.table.len() * 2, |string| widen(string.hash.get()));
            young.shrink_to(self.table.len());
        }
    }
}
