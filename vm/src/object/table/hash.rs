//! The hash part of a table: entries in the order of insertion, chained from buckets.
//!
//! Removing a key leaves its entry with a nil value until the part is rebuilt, since a traversal may stand there. The key
//! has that place again if it comes back, unless traversals have learned to skip it. The collector changes nothing of this:
//! it kills only a key that is dead. A long string can still come back as an equal one, so it leaves a digest of its bytes.
//! Keys are never nil or NaN, and a float key is never integral.

use std::cell::{Cell, LazyCell};
use std::ptr::NonNull;

use super::{KeySet, count_table_work};
use crate::heap::Gc;
use crate::object::{LuaStr, Slot, Tag, Value};

/// A traversal that takes this many steps over removed entries leaves shortcuts for the next.
const MIN_SKIPPED: usize = 16;
/// From this many entries on, a part that has lost nearly all of its keys is rebuilt before it is full.
const MIN_SAMPLED: u32 = 256;
const SAMPLES: u64 = 64;
/// From this many entries on, there are two buckets for each, so that most keys are first in their chains.
const MIN_SPARSE: usize = 16;
/// Tells a digest from what other dead keys leave.
const DIGEST: u64 = 1 << 63;

/// A key and its value. It doubles as the value's [`Slot`].
#[repr(C)]
pub struct Entry {
    tag: Cell<Tag>,
    /// Nil for a dead key.
    pub(crate) key_tag: Cell<Tag>,
    /// The value's `Marks`. Or [`Entry::SKIPPED`], and how many entries from this one on are removed for good.
    marks: Cell<u16>,
    /// The address of the next entry of the chain, as an offset from the hash part. 0 ends the chain.
    pub(crate) next: Cell<u32>,
    bits: Cell<u64>,
    /// For a dead key: the digest of a long string, or an integer that has moved, or else 0.
    pub(crate) key_bits: Cell<u64>,
}

const _: () = assert!(std::mem::offset_of!(Entry, marks) == Slot::MARKS_OFFSET);

impl Entry {
    /// Marks an entry that is never revived, so that traversals can skip it.
    pub const SKIPPED: u16 = 1 << 15;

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

    #[inline(always)]
    pub(crate) fn is_live(&self) -> bool {
        !self.value().is_nil()
    }

    /// Whether its key is one that an array part could have.
    pub(crate) fn is_scattered(&self) -> bool {
        matches!(self.key().as_integer(), Some(1..))
    }

    /// Whether its key may have this place again.
    #[inline(always)]
    pub(crate) fn can_revive(&self) -> bool {
        self.marks.get() & Self::SKIPPED == 0
    }

    fn step(&self) -> usize {
        if self.can_revive() { 1 } else { (self.marks.get() & !Self::SKIPPED).into() }
    }
}

/// See the module. The entries follow this header, and the buckets follow them.
#[repr(C)]
pub struct HashPart {
    pub(crate) used: Cell<u32>,
    /// One less than the number of buckets, which is a power of two.
    pub(crate) mask: u32,
    pub(crate) buckets: *const Cell<u32>,
    pub(crate) seed: u64,
    /// How many of the first entries are items that the array part has given up. They are sorted, and a traversal takes
    /// them where it would have had they stayed.
    pub(crate) items: Cell<u32>,
    /// The small integers that have an entry, if only a removed one.
    small_keys: Cell<KeySet>,
}

impl HashPart {
    /// See `HashPart::spread`.
    pub const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;
    /// The most entries, so that their offsets fit a chain's links.
    pub(crate) const MAX_CAPACITY: usize = 1 << 26;

    pub(crate) fn size(capacity: usize) -> usize {
        size_of::<Self>() + capacity * size_of::<Entry>() + Self::bucket_count(capacity) * size_of::<u32>()
    }

    fn bucket_count(capacity: usize) -> usize {
        if capacity < MIN_SPARSE { capacity } else { 2 * capacity }
    }

    /// The entries end where the buckets start.
    #[inline(always)]
    fn has_room(&self) -> bool {
        self.entries().as_ptr_range().end.addr() < self.buckets.addr()
    }

    /// # Safety
    /// `cell` is fresh from the heap and has [`HashPart::size`] bytes. `capacity` is a power of two.
    pub(crate) unsafe fn format(cell: NonNull<u8>, capacity: usize, seed: u64) -> Gc<Self> {
        let count = Self::bucket_count(capacity);
        // SAFETY: the buckets are the last `count` words of the cell.
        unsafe {
            let buckets = cell.as_ptr().add(size_of::<Self>() + capacity * size_of::<Entry>()).cast::<Cell<u32>>();
            buckets.write_bytes(0, count);
            let (used, items, small_keys) = Default::default();
            Gc::emplace(cell, Self { used, mask: count as u32 - 1, buckets, seed, items, small_keys })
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

    /// Whether it can take another key as it is: it is not full, and not a large part that is nearly empty.
    #[inline(always)]
    pub(crate) fn takes_key(&self) -> bool {
        let used = self.used.get();
        self.has_room()
            && (used < MIN_SAMPLED || self.entries()[used as usize / 8 * 7].is_live() || self.has_live_sample())
    }

    /// Sampling spares every removal a count. The places follow from the table's history, as the order of its keys must.
    #[cold]
    fn has_live_sample(&self) -> bool {
        let (entries, used) = (self.entries(), u64::from(self.used.get()));
        let index = |sample: u64| (((used * SAMPLES + sample).wrapping_mul(Self::MULTIPLIER) >> 32) * used) >> 32;
        (0..SAMPLES).any(|sample| entries[index(sample) as usize].is_live())
    }

    /// The small integers that have a value.
    #[inline]
    pub(crate) fn small_keys(&self) -> KeySet {
        self.small_keys.get().filter(|key| !self.get(key.into()).is_nil())
    }

    /// The first entry from `start` on that has a value, and its index, unless that is `end` or more.
    #[inline]
    pub(crate) fn next_live(&self, start: usize, end: usize) -> Option<(usize, &Entry)> {
        let entries = self.entries();
        let index = if entries.get(start)?.is_live() { start } else { self.skip_removed(start) };
        Some((index, entries.get(index).filter(|_| index < end)?))
    }

    /// The index past the removed entries at `start`. It compresses the path that it takes.
    #[inline(never)]
    fn skip_removed(&self, start: usize) -> usize {
        let (entries, mut end, mut steps) = (self.entries(), start, 0);
        while let Some(entry) = entries.get(end).filter(|entry| !entry.is_live()) {
            (end, steps) = (end + entry.step(), steps + 1);
        }
        count_table_work(steps);
        let mut index = if steps < MIN_SKIPPED { end } else { start };
        while index < end {
            let step = entries[index].step();
            entries[index].marks.set(Entry::SKIPPED | (end - index).min(usize::from(!Entry::SKIPPED)) as u16);
            index += step;
        }
        end
    }

    /// The index of the first of the [`HashPart::items`] whose key is greater than `key`.
    pub(crate) fn item_after(&self, key: u64) -> usize {
        self.entries()[..self.items.get() as usize].partition_point(|entry| entry.key_bits.get() <= key)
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
    fn linked_entry(&self, offset: u32) -> &Entry {
        debug_assert!(
            (size_of::<Self>()..size_of::<Self>() + size_of_val(self.entries())).contains(&(offset as usize))
        );
        count_table_work(1);
        // SAFETY: a link that is not 0 is the offset of an initialised entry.
        unsafe { &*((self.address() + offset as usize) as *const Entry) }
    }

    #[inline(always)]
    fn search(&self, hash: u32, matches: impl Fn(&Entry) -> bool) -> Option<&Entry> {
        let mut offset = self.bucket(hash).get();
        while offset != 0 {
            let entry = self.linked_entry(offset);
            if matches(entry) {
                return Some(entry);
            }
            offset = entry.next.get();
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

    /// What stands for a long string once it has died. The low half is its hash.
    fn digest(&self, key: Gc<LuaStr>) -> u64 {
        DIGEST | key.digest(self.seed) << 32 | u64::from(key.hash_with(self.seed))
    }

    /// The entry that an equal string had, if `key` is a long string and that one has died.
    #[inline(always)]
    fn find_dead(&self, key: Value) -> Option<&Entry> {
        let key = key.as_string().filter(|key| !key.is_short())?;
        let digest = LazyCell::new(|| self.digest(key));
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

    /// Empties an entry whose key is about to be freed.
    pub(crate) fn kill(&self, entry: &Entry) {
        entry.key_bits.set(entry.key().as_string().map_or(0, |key| self.digest(key)));
        entry.key_tag.set(Tag::Nil);
        entry.value().set(Value::NIL);
    }

    /// Empties an entry whose key is moving elsewhere, and takes it out of its chain, where the key may be added again
    /// any number of times.
    pub(crate) fn unlink(&self, entry: &Entry) {
        let key = entry.key();
        let mut link = self.bucket(self.hash(key));
        while !std::ptr::eq(self.linked_entry(link.get()), entry) {
            link = &self.linked_entry(link.get()).next;
        }
        link.set(entry.next.get());
        self.small_keys.set(self.small_keys.get().without(KeySet::of(key)));
        // Items stay sorted.
        entry.key_bits.set(key.as_integer().map_or(0, |key| key.max(0) as u64));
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
        self.small_keys.set(self.small_keys.get() | KeySet::of(key));
        self.push_parts(Some(self.hash(key)), key.tag(), normal_bits(key), value);
    }

    /// [`HashPart::push`] for a short string.
    #[inline(always)]
    pub(crate) fn push_short(&self, key: Gc<LuaStr>, value: Value) {
        self.push_parts(Some(key.hash.get()), Tag::String, key.address() as u64, value);
    }

    /// Gives the last entry the marks of the field or the entry that it was made from.
    #[inline(always)]
    pub(crate) fn copy_marks(&self, original: &Slot) {
        self.entries().last().inspect(|copy| copy.value().marks().set(original.marks().get()));
    }

    /// Adds an entry that only holds a place.
    pub(crate) fn push_dead(&self) {
        self.push_parts(None, Tag::Nil, 0, Value::NIL);
    }

    /// Adds the entries of another part, removed ones too, so that they keep their distances.
    pub(crate) fn push_copies(&self, entries: &[Entry]) {
        for entry in entries {
            let (key, bits) = (entry.key(), entry.key_bits.get());
            match key.tag() {
                Tag::Nil => self.push_parts((bits & DIGEST != 0).then_some(bits as u32), Tag::Nil, bits, Value::NIL),
                _ => self.push(key, entry.value().get()),
            }
            self.copy_marks(entry.value());
        }
    }

    /// Adds an entry, which is in no chain if it has no `hash`.
    #[inline(always)]
    fn push_parts(&self, hash: Option<u32>, key_tag: Tag, key_bits: u64, value: Value) {
        assert!(self.has_room());
        count_table_work(1);
        let offset = size_of::<Self>() + self.used.get() as usize * size_of::<Entry>();
        let entry = Entry {
            tag: Cell::new(value.tag()),
            key_tag: Cell::new(key_tag),
            marks: Cell::new(0),
            next: Cell::new(hash.map_or(0, |hash| self.bucket(hash).replace(offset as u32))),
            bits: Cell::new(value.bits()),
            key_bits: Cell::new(key_bits),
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
