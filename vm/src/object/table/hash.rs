//! The hash part of a table: entries in the order of insertion, chained from buckets.
//!
//! Removing a key leaves its entry with a nil value until the part is rebuilt, and the key has that place again if it comes
//! back. The collector changes nothing of this: it kills only a key that is dead. A long string can still come back as an
//! equal one, so it leaves a digest of its bytes. Keys are never nil or NaN, and a float key is never integral.

use std::cell::{Cell, LazyCell};
use std::ptr::NonNull;

use crate::heap::Gc;
use crate::object::{LuaStr, Slot, Tag, Value};

/// A key and its value. It doubles as the value's [`Slot`].
#[repr(C)]
pub struct Entry {
    tag: Cell<Tag>,
    /// Nil for a dead key.
    pub key_tag: Cell<Tag>,
    /// The address of the next entry of the chain, as an offset from the hash part. 0 ends the chain.
    pub next: u32,
    bits: Cell<u64>,
    /// For a dead key, the digest of a long string, or else 0.
    pub key_bits: Cell<u64>,
}

impl Entry {
    #[inline(always)]
    pub fn value(&self) -> &Slot {
        // SAFETY: the tag and the payload lie where a slot has them, and a slot leaves the bytes between alone.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    #[inline(always)]
    pub fn key(&self) -> Value {
        // SAFETY: the parts came from a value, and the collector kills a key before it frees its object.
        unsafe { Value::from_parts(self.key_tag.get(), self.key_bits.get()) }
    }
}

/// See the module. The entries follow this header, and the buckets follow them.
#[repr(C)]
pub struct HashPart {
    pub used: Cell<u32>,
    /// One less than the number of entries, which is that of the buckets and a power of two.
    pub mask: u32,
    pub buckets: *const Cell<u32>,
    pub seed: u64,
}

impl HashPart {
    /// See `HashPart::spread`.
    pub const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;
    /// The most entries, so that their offsets fit a chain's links.
    pub(crate) const MAX_CAPACITY: usize = 1 << 26;

    pub(crate) fn size(capacity: usize) -> usize {
        size_of::<Self>() + capacity * (size_of::<Entry>() + size_of::<u32>())
    }

    /// # Safety
    /// `cell` is fresh from the heap and has [`HashPart::size`] bytes. `capacity` is a power of two.
    pub(crate) unsafe fn format(cell: NonNull<u8>, capacity: usize, seed: u64) -> Gc<Self> {
        // SAFETY: the buckets are the last `capacity` words of the cell.
        unsafe {
            let buckets = cell.as_ptr().add(size_of::<Self>() + capacity * size_of::<Entry>()).cast::<Cell<u32>>();
            buckets.write_bytes(0, capacity);
            Gc::emplace(cell, Self { used: Cell::new(0), mask: capacity as u32 - 1, buckets, seed })
        }
    }

    #[inline(always)]
    fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    #[inline(always)]
    pub fn entries(&self) -> &[Entry] {
        // SAFETY: the first `used` entries are initialised.
        unsafe { std::slice::from_raw_parts((self.address() + size_of::<Self>()) as _, self.used.get() as usize) }
    }

    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.used.get() > self.mask
    }

    #[inline(always)]
    fn hash(&self, key: Value) -> u32 {
        if let Some(string) = key.as_string() {
            return string.hash_with(self.seed);
        }
        Self::spread(normal_bits(key), self.mask, self.seed)
    }

    /// The hash of a payload, for `mask + 1` buckets. Payloads that differ only within the mask get buckets in a row, which
    /// start at a random one. So no two collide more often than by chance, and a queue walks through memory in order.
    #[inline(always)]
    pub(crate) fn spread(bits: u64, mask: u32, seed: u64) -> u32 {
        let product = u128::from((bits | u64::from(mask)) ^ seed) * u128::from(Self::MULTIPLIER);
        ((product >> 64) as u64 ^ product as u64).wrapping_add(bits) as u32
    }

    #[inline(always)]
    fn bucket(&self, hash: u32) -> &Cell<u32> {
        // SAFETY: there are `mask + 1` buckets.
        unsafe { &*self.buckets.add((hash & self.mask) as usize) }
    }

    #[inline(always)]
    fn search(&self, hash: u32, matches: impl Fn(&Entry) -> bool) -> Option<&Entry> {
        let mut offset = self.bucket(hash).get();
        while offset != 0 {
            debug_assert!((offset as usize) < size_of::<Self>() + size_of_val(self.entries()));
            // SAFETY: a link is the offset of an initialised entry.
            let entry = unsafe { &*((self.address() + offset as usize) as *const Entry) };
            if matches(entry) {
                return Some(entry);
            }
            offset = entry.next;
        }
        None
    }

    /// The entry of a short string.
    #[inline(always)]
    pub fn find_short(&self, key: Gc<LuaStr>) -> Option<&Entry> {
        self.search(key.hash.get(), |entry| {
            entry.key_bits.get() == key.address() as u64 && entry.key_tag.get() == Tag::String
        })
    }

    #[inline(always)]
    pub fn find(&self, key: Value) -> Option<&Entry> {
        match key.as_string() {
            Some(string) if string.is_short() => self.find_short(string),
            Some(string) => self.find_long(string),
            None => {
                let bits = normal_bits(key);
                self.search(self.hash(key), |entry| entry.key_bits.get() == bits && entry.key_tag.get() == key.tag())
            }
        }
    }

    #[inline(never)]
    fn find_long(&self, key: Gc<LuaStr>) -> Option<&Entry> {
        let hash = key.hash_with(self.seed);
        self.search(hash, |entry| {
            entry.key().as_string().is_some_and(|other| other.hash.get() == hash && key.equals(other))
        })
    }

    #[inline(always)]
    pub fn get(&self, key: Value) -> Value {
        self.find(key).map_or(Value::NIL, |entry| entry.value().get())
    }

    /// The entry that an equal string had, if `key` is a long string and that one has died.
    #[inline(always)]
    fn find_dead(&self, key: Value) -> Option<&Entry> {
        let key = key.as_string().filter(|key| !key.is_short())?;
        let digest = LazyCell::new(|| key.digest(self.seed));
        self.search(key.hash_with(self.seed), |entry| entry.key().is_nil() && entry.key_bits.get() == *digest)
    }

    /// The entry of `key`, which takes the place of an equal one that has died. It has no write barrier.
    #[inline(always)]
    pub(crate) fn find_or_revive(&self, key: Value) -> Option<&Entry> {
        self.find(key).or_else(|| {
            let entry = self.find_dead(key)?;
            entry.key_tag.set(key.tag());
            entry.key_bits.set(key.bits());
            Some(entry)
        })
    }

    /// Empties an entry whose key is about to be freed, or has moved to the array part.
    pub(crate) fn kill(&self, entry: &Entry) {
        entry.key_bits.set(entry.key().as_string().map_or(0, |key| key.digest(self.seed)));
        entry.key_tag.set(Tag::Nil);
        entry.value().set(Value::NIL);
    }

    /// The index of the entry of `key`, even if it has been removed.
    pub(crate) fn position(&self, key: Value) -> Option<usize> {
        let entry = self.find(key).or_else(|| self.find_dead(key))?;
        Some((std::ptr::from_ref(entry) as usize - self.address() - size_of::<Self>()) / size_of::<Entry>())
    }

    /// Adds a key that is absent, without a write barrier.
    #[inline(always)]
    pub(crate) fn push(&self, key: Value, value: Value) {
        assert!(!self.is_full());
        let offset = size_of::<Self>() + self.used.get() as usize * size_of::<Entry>();
        let entry = Entry {
            tag: Cell::new(value.tag()),
            key_tag: Cell::new(key.tag()),
            next: self.bucket(self.hash(key)).replace(offset as u32),
            bits: Cell::new(value.bits()),
            key_bits: Cell::new(normal_bits(key)),
        };
        // SAFETY: the part is not full, so the entry lies within it.
        unsafe { ((self.address() + offset) as *mut Entry).write(entry) };
        self.used.set(self.used.get() + 1);
    }
}

#[inline(always)]
fn normal_bits(key: Value) -> u64 {
    if key.tag() <= Tag::True { 0 } else { key.bits() }
}
