//! The table of a runtime's short strings, which it holds weakly.
//!
//! The slots come in groups of eight, each one cache line. A second array has a byte of each string's hash, its *tag*, so a
//! search for a new string reads one word. A string lies in the group that its hash names, its *home*, or is *displaced* to
//! a later one.
//!
//! The invariant: *every group from a displaced string's home up to its own is full, and of strings that are no younger*. So a
//! search ends at the first group with an empty slot, and a sweep needs no tombstones. It clears the tags of the dead, and
//! places the displaced survivors again.

use std::hash::BuildHasher;

use super::LuaStr;
use crate::bytecode::MAX_SHORT_STRING;
use crate::heap::{Gc, Heap};
use crate::packed::{Packed, equal_bytes};
use crate::platform;

const GROUP: usize = 8;
/// The strings for each group at which the table grows. Few groups are full by then.
const MAX_LOAD: usize = 5;
/// A new runtime's table. It may be fuller than a grown one, so that the runtime stays small.
const FIRST_GROUPS: usize = 32;
const FIRST_CAPACITY: usize = 7 * FIRST_GROUPS;
/// A table of no more groups than this shrinks only on request.
const MIN_SHRUNK_GROUPS: usize = 1 << 14;
/// How many places ahead a walk fetches memory, or twice as many where each takes little work.
const LOOKAHEAD: usize = 8;

// Tags.
const EMPTY: u8 = 0;
const DISPLACED: u8 = 0x80;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Group([Option<Gc<LuaStr>>; GROUP]);

impl Group {
    /// What its slots point to, stale or not.
    #[inline(always)]
    fn addresses(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|string| string.map_or(0, Gc::address))
    }
}

/// See the module.
pub struct Interner {
    /// The seed of the hashes of long strings.
    pub(crate) seed: u64,
    /// The secrets of the hashes of short ones.
    keys: [[u64; 2]; 3],
    /// For each group, the tags of its slots. A slot whose tag is empty may hold a stale pointer.
    tags: Box<[u64]>,
    groups: Box<[Group]>,
    count: usize,
    /// The slots that have been filled since the last collection.
    young: Vec<usize>,
}

impl Interner {
    pub(crate) fn new() -> Self {
        let random = foldhash::quality::RandomState::default();
        let secret = |index: usize| random.hash_one(index);
        Self {
            seed: secret(0),
            keys: [[1, 2], [3, 4], [5, 6]].map(|pair| pair.map(secret)),
            tags: [0; FIRST_GROUPS].into(),
            groups: vec![Group::default(); FIRST_GROUPS].into(),
            count: 0,
            young: Vec::new(),
        }
    }

    /// The bytes of its tables.
    pub(crate) fn footprint(&self) -> usize {
        size_of_val(&*self.tags) + size_of_val(&*self.groups) + self.young.capacity() * size_of::<usize>()
    }

    /// How many strings it has gained since the last collection.
    pub(crate) fn young_count(&self) -> usize {
        self.young.len()
    }

    /// The string with these bytes, or else their hash.
    #[inline(always)]
    pub(crate) fn find_packed(&self, text: Packed) -> Result<Gc<LuaStr>, u32> {
        let hash = mix(text.bits(), text.length(), self.keys[0]);
        self.find(hash, |string| string.bytes().len() == text.length() && string.packed() == Some(text))
    }

    /// The same for a short string that is too long to be packed.
    #[inline(always)]
    pub(crate) fn find_unpacked(&self, bytes: &[u8]) -> Result<Gc<LuaStr>, u32> {
        let text = windows(bytes);
        let hash = (0..text.len()).fold(0, |hash, index| hash ^ mix(text[index], bytes.len(), self.keys[index]));
        self.find(hash, |string| {
            string.bytes().len() == bytes.len()
                && windows(string.bytes()).iter().zip(&text).all(|(left, right)| left == right)
        })
    }

    #[inline(always)]
    fn find(&self, hash: u32, is_wanted: impl Fn(&LuaStr) -> bool) -> Result<Gc<LuaStr>, u32> {
        let (mut group, mut tag) = self.home(hash);
        self.prefetch_slots(group);
        loop {
            let tags = self.tags[group];
            let mut candidates = equal_bytes(tags, tag);
            while candidates != 0 {
                if let Some(string) = self.groups[group].0[first_lane(candidates)]
                    && is_wanted(&string)
                {
                    return Ok(string);
                }
                candidates &= candidates - 1;
            }
            if equal_bytes(tags, EMPTY) != 0 {
                return Err(hash);
            }
            (group, tag) = (self.wrap(group + 1), tag | DISPLACED);
        }
    }

    /// Adds a string that it does not have.
    #[inline(always)]
    pub(crate) fn insert(&mut self, string: Gc<LuaStr>) {
        if self.count >= FIRST_CAPACITY.max(self.tags.len() * MAX_LOAD) {
            self.resize(2 * self.tags.len());
        }
        let slot = self.place(string);
        self.young.push(slot);
    }

    /// Forgets dead strings: all of them, or only the young.
    pub(crate) fn sweep(&mut self, all: bool, heap: &Heap) {
        let (mut young, mut displaced) = (std::mem::take(&mut self.young), Vec::new());
        if all {
            for group in 0..self.tags.len() {
                self.groups[self.wrap(group + LOOKAHEAD)].addresses().for_each(|address| heap.prefetch_mark(address));
                filled_slots(group, self.tags[group]).for_each(|slot| self.sweep_slot(slot, heap, &mut displaced));
            }
        } else {
            for (index, &slot) in young.iter().enumerate() {
                young.get(index + 2 * LOOKAHEAD).inspect(|&&ahead| self.prefetch(ahead / GROUP));
                self.sweep_slot(slot, heap, &mut displaced);
            }
        }
        self.place_all(&displaced);
        young.clear();
        self.young = young;
        if all && self.tags.len() > (2 * self.count).max(MIN_SHRUNK_GROUPS) {
            self.resize((self.count / 2).next_power_of_two().max(FIRST_GROUPS));
        }
    }

    /// Empties a slot whose string is dead or `displaced`. Deaths cannot be predicted, so they take no branch.
    #[inline(always)]
    fn sweep_slot(&mut self, slot: usize, heap: &Heap, displaced: &mut Vec<Gc<LuaStr>>) {
        let string = self.string_at(slot);
        let (is_live, is_displaced) = (heap.is_marked(string.address()), self.tag_at(slot) & DISPLACED != 0);
        if is_live & is_displaced {
            displaced.push(string);
        }
        self.remove_if(!is_live | is_displaced, slot);
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        let length = (self.count / MAX_LOAD + 1).next_power_of_two().max(FIRST_GROUPS);
        if length < self.tags.len() {
            self.resize(length);
        }
        self.young.shrink_to_fit();
    }

    /// Moves the strings to a table of so many groups, the old ones first.
    #[cold]
    fn resize(&mut self, length: usize) {
        let young: Vec<_> = self.young.iter().map(|&slot| self.string_at(slot)).collect();
        std::mem::take(&mut self.young).into_iter().for_each(|slot| self.remove_if(true, slot));
        let tags = std::mem::replace(&mut self.tags, vec![0; length].into());
        let groups = std::mem::replace(&mut self.groups, vec![Group::default(); length].into());
        self.count = 0;
        for (index, (&tags, group)) in tags.iter().zip(&groups).enumerate() {
            groups.get(index + LOOKAHEAD).inspect(|ahead| ahead.addresses().for_each(platform::prefetch));
            filled_slots(0, tags).filter_map(|lane| group.0[lane]).for_each(|string| _ = self.place(string));
        }
        self.young = young.into_iter().map(|string| self.place(string)).collect();
    }

    fn place_all(&mut self, strings: &[Gc<LuaStr>]) {
        for (index, &string) in strings.iter().enumerate() {
            strings.get(index + 2 * LOOKAHEAD).inspect(|ahead| platform::prefetch(ahead.address()));
            strings.get(index + LOOKAHEAD).inspect(|ahead| self.prefetch(self.home(ahead.short_hash()).0));
            self.place(string);
        }
    }

    #[inline(always)]
    fn prefetch(&self, group: usize) {
        platform::prefetch(self.tags.as_ptr().wrapping_add(group).addr());
        self.prefetch_slots(group);
    }

    #[inline(always)]
    fn prefetch_slots(&self, group: usize) {
        platform::prefetch(self.groups.as_ptr().wrapping_add(group).addr());
    }

    /// Puts a string in the first empty slot from its home on, and gives that slot.
    #[inline(always)]
    fn place(&mut self, string: Gc<LuaStr>) -> usize {
        let (mut group, mut tag) = self.home(string.short_hash());
        while equal_bytes(self.tags[group], EMPTY) == 0 {
            (group, tag) = (self.wrap(group + 1), tag | DISPLACED);
        }
        let lane = first_lane(equal_bytes(self.tags[group], EMPTY));
        self.tags[group] |= u64::from(tag) << (8 * lane);
        self.groups[group].0[lane] = Some(string);
        self.count += 1;
        group * GROUP + lane
    }

    /// May empty a slot. The caller restores the invariant.
    #[inline(always)]
    fn remove_if(&mut self, condition: bool, slot: usize) {
        self.tags[slot / GROUP] &= !((0xff * u64::from(condition)) << (8 * (slot % GROUP)));
        self.count -= usize::from(condition);
    }

    #[inline(always)]
    fn string_at(&self, slot: usize) -> Gc<LuaStr> {
        self.groups[slot / GROUP].0[slot % GROUP].expect("the slot has been filled")
    }

    #[inline(always)]
    fn tag_at(&self, slot: usize) -> u8 {
        (self.tags[slot / GROUP] >> (8 * (slot % GROUP))) as u8
    }

    /// The group and the tag of a string that is not displaced.
    #[inline(always)]
    fn home(&self, hash: u32) -> (usize, u8) {
        (self.wrap(hash as usize), ((hash >> 25) as u8).max(1))
    }

    #[inline(always)]
    fn wrap(&self, group: usize) -> usize {
        group & (self.tags.len() - 1)
    }
}

/// The place in its group of the first tag that has passed a test.
#[inline(always)]
fn first_lane(passed: u64) -> usize {
    passed.trailing_zeros() as usize / 8 % GROUP
}

fn filled_slots(group: usize, tags: u64) -> impl Iterator<Item = usize> {
    let mut filled = equal_bytes(tags, EMPTY) ^ equal_bytes(0, EMPTY);
    std::iter::from_fn(move || {
        let slot = (filled != 0).then(|| group * GROUP + first_lane(filled))?;
        filled &= filled - 1;
        Some(slot)
    })
}

/// Three overlapping stretches that cover a short string which is too long to be packed.
#[inline(always)]
fn windows(bytes: &[u8]) -> [u128; 3] {
    const { assert!(MAX_SHORT_STRING <= 3 * Packed::CAPACITY) };
    let last = bytes.len() - Packed::CAPACITY;
    let window = |start: usize| u128::from_le_bytes(*bytes[start..].first_chunk().expect("the string fills a window"));
    [window(0), window(last / 2), window(last)]
}

/// Hashes 16 bytes of a string of `length` as the folded product of their halves. Each is masked with a secret, so no script
/// can make the product zero or choose its bits.
#[inline(always)]
fn mix(bits: u128, length: usize, key: [u64; 2]) -> u32 {
    let factors = [bits as u64 ^ key[0].wrapping_add(length as u64), (bits >> 64) as u64 ^ key[1]];
    let product = u128::from(factors[0]) * u128::from(factors[1]);
    (product as u64 ^ (product >> 64) as u64) as u32
}
