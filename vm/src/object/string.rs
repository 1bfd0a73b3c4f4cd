//! Strings are bytes. Short ones are interned, so equal short strings are one object.

use std::cell::Cell;
use std::cmp::Ordering;
use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU8};

use foldhash::fast::FixedState;

use super::Event;
use crate::bytecode::MAX_SHORT_STRING;
use crate::heap::{Gc, Header};
use crate::packed::Packed;
use crate::text::pattern::find_plain;

/// The longest string, in bytes.
pub const MAX_STRING_LENGTH: usize = i32::MAX as usize;
/// The most pieces that compiled code puts off joining, and the most bytes in each. So few can be joined at any moment, with no
/// regard to the memory limit.
pub const MAX_PIECES: usize = 8;
pub const MAX_PIECE: usize = 160;

/// An immutable string. The header's `aux` is one more than the [`Event`] that it names, if any, and its `extra` is 1 once
/// it is known to be UTF-8.
#[repr(C)]
pub struct LuaStr {
    pub header: Header,
    pub length: u32,
    /// Points just past `hash`, unless the string is [`Header::SHARED`]. Either way, as many bytes before it may be read as
    /// a [`Packed`] holds. It changes if the bytes are copied to give them a NUL.
    pub(crate) data: AtomicPtr<u8>,
    pub(crate) hash: Cell<u32>,
}

const _: () = assert!(LuaStr::BYTES_OFFSET >= Packed::CAPACITY);

impl LuaStr {
    /// Where a string's own bytes start.
    pub(crate) const BYTES_OFFSET: usize = std::mem::offset_of!(Self, hash) + 4;

    /// The bytes of a string that can be packed are padded with zeros: to so many, which fit the smallest cell, or else to
    /// all that a [`Packed`] holds.
    pub(crate) const MIN_PADDED: usize = 12;

    /// Its hash, if it is short.
    #[inline(always)]
    pub fn short_hash(&self) -> u32 {
        self.hash.get()
    }

    #[inline(always)]
    pub(crate) fn data(&self) -> *mut u8 {
        // SAFETY: only the thread that is using the runtime writes it, and others read it through `bytes_on_any_thread`.
        unsafe { self.data.as_ptr().read() }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: `data` points to `length` bytes, which live as long as the string and never change.
        unsafe { std::slice::from_raw_parts(self.data(), self.length as usize) }
    }

    /// Its bytes, while another thread may be using the runtime.
    #[inline(always)]
    pub fn bytes_on_any_thread(&self) -> &[u8] {
        // SAFETY: as for `bytes`. A copy is whole before `data` points to it, and the first bytes live on beside it.
        unsafe { std::slice::from_raw_parts(self.data.load(Acquire), self.length as usize) }
    }

    /// Its bytes, if they are UTF-8. They are checked only once. Any thread may ask.
    #[inline(always)]
    pub fn text(&self) -> Option<&str> {
        if self.is_text().load(Relaxed) == 0 && !self.check_text() {
            return None;
        }
        // SAFETY: the bytes have been checked, and never change.
        Some(unsafe { str::from_utf8_unchecked(self.bytes_on_any_thread()) })
    }

    #[inline(never)]
    fn check_text(&self) -> bool {
        let is_text = simdutf8::basic::from_utf8(self.bytes_on_any_thread()).is_ok();
        self.is_text().store(is_text.into(), Relaxed);
        is_text
    }

    /// # Safety
    /// Its bytes are UTF-8.
    #[inline(always)]
    pub unsafe fn mark_as_text(&self) {
        self.is_text().store(1, Relaxed);
    }

    #[inline(always)]
    fn is_text(&self) -> &AtomicU8 {
        // SAFETY: once the string has been made, the byte is used only through this.
        unsafe { AtomicU8::from_ptr(self.header.extra.as_ptr()) }
    }

    /// Its bytes, if they are so few.
    #[inline(always)]
    pub fn packed(&self) -> Option<Packed> {
        let length = self.bytes().len();
        let bytes = std::ptr::with_exposed_provenance::<u8>(std::ptr::from_ref(self).addr() + Self::BYTES_OFFSET);
        // SAFETY: so short a string has its bytes in its own cell, with their padding.
        (length <= Packed::CAPACITY).then(|| unsafe {
            let quarter = |offset: usize| u64::from(u32::from_le(bytes.add(offset).cast::<u32>().read_unaligned()));
            let low = u64::from_le(bytes.cast::<u64>().read_unaligned());
            let high = quarter(8) | if length > Self::MIN_PADDED { quarter(12) << 32 } else { 0 };
            Packed::from_parts(u128::from(low) | u128::from(high) << 64, length)
        })
    }

    /// Some of its bytes, if they are so few. It takes one load whatever their number, which ends where they end.
    #[inline(always)]
    pub fn packed_part(&self, part: Range<usize>) -> Option<Packed> {
        let (end, length) = (part.end, self.bytes()[part].len());
        (length <= Packed::CAPACITY).then(|| {
            // SAFETY: `end` lies in the string, and what this reads before the string's start belongs to the same cell.
            let window = unsafe { self.data().add(end).sub(Packed::CAPACITY).cast::<u128>().read_unaligned() };
            Packed::from_end(u128::from_le(window), length)
        })
    }

    /// As many of its bytes from `start` on as can be packed.
    #[inline(always)]
    pub fn packed_from(&self, start: usize) -> Packed {
        self.packed_part(start..self.bytes().len().min(start + Packed::CAPACITY)).unwrap_or_default()
    }

    /// Appends its bytes.
    #[inline(always)]
    pub fn append_to(&self, out: &mut Vec<u8>) {
        match self.packed() {
            Some(packed) => packed.append_to(out),
            None => out.extend_from_slice(self.bytes()),
        }
    }

    /// Appends some of its bytes.
    #[inline(always)]
    pub fn append_part(&self, part: Range<usize>, out: &mut Vec<u8>) {
        match self.packed_part(part.clone()) {
            Some(packed) => packed.append_to(out),
            None => out.extend_from_slice(&self.bytes()[part]),
        }
    }

    /// The offset of the first occurrence of `needle` at or after `from`.
    #[inline(always)]
    pub fn find(&self, needle: &[u8], from: usize) -> Option<usize> {
        let bytes = self.bytes();
        // Most searches for a byte end sooner than a vectorised one would have started.
        if let &[byte] = needle {
            let near = self.packed_from(from);
            match near.position(byte) {
                Some(offset) => return Some(from + offset),
                None if from + near.length() == bytes.len() => return None,
                None => {}
            }
        }
        Some(from + find_plain(&bytes[from..], needle)?)
    }

    /// Whether it has `text` at the offset `start`. It must be long enough.
    #[inline]
    pub fn has_at(&self, start: usize, text: &Self) -> bool {
        let part = start..start + text.bytes().len();
        match text.packed() {
            Some(text) => self.packed_part(part) == Some(text),
            None => self.bytes()[part] == *text.bytes(),
        }
    }

    /// The order of `<`.
    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        let start = |string: &Self| string.packed().unwrap_or_else(|| string.packed_from(0)).bits().swap_bytes();
        start(self).cmp(&start(other)).then_with(|| self.bytes().cmp(other.bytes()))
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
