//! Weak tables, ephemerons, and the keys that tables have lost.
//!
//! A scan lists the places that hold an unmarked object as **suspects**, and only those are looked at again. Scripts read tables
//! with no barrier, so all dead values are cleared in the step that finds them dead. A dead key can be reached only by a
//! traversal, which skips it, so keys are removed over any number of steps.
//!
//! A suspect key has the flag [`Header::AWAITED`] until it is scanned. The values of its ephemerons are shaded then. So a
//! chain of any length is traced in one pass, and once marking has converged the flag says that a key is dead.
//!
//! A large table takes stores by marking the value, which would keep the garbage of a weak one until the next major collection.
//! So between collections it is remembered like a small one, unless it is mostly full of survivors and no weak hash part is
//! gaining keys.

use std::ops::Range;

use super::Collector;
use super::awaiting::Awaiting;
use super::work::Work;
use crate::heap::{Gc, Header, Queue};
use crate::object::{Entry, Event, HashPart, Item, Slot, Table, Tag, Value};
use crate::objects::{RESCAN, SHADE_VALUES};

/// The places of a part that are scanned at a time: one for each bit of [`Suspects::mask`].
const STRETCH: usize = u64::BITS as usize;
/// A table with no more survivors than this is always worth scanning again.
const FEW_SURVIVORS: usize = 256 << 10;
/// The allocation that pays for scanning an entry again. An empty place must earn far less than an object takes, or a cache
/// would grow with the nursery, and the nursery with it.
const BYTES_PER_SURVIVOR: usize = 30;
const BYTES_PER_PLACE: usize = 2;

/// What a weak table holds weakly.
#[derive(Clone, Copy)]
pub(super) struct WeakMode {
    keys: bool,
    values: bool,
}

#[derive(Clone, Copy)]
enum Part {
    Fields,
    Items,
    Entries,
}

/// Some places in a stretch of a table. If its values move the table is scanned again, and these may name other places, or none.
struct Suspects {
    table: Gc<Table>,
    part: Part,
    first: u32,
    mask: u64,
}

impl Suspects {
    /// Their indices, in a part of this `length`.
    #[inline(always)]
    fn indices(&self, length: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        let (first, mut mask) = (self.first as usize, self.mask);
        std::iter::from_fn(move || {
            let index = (mask != 0).then(|| first + mask.trailing_zeros() as usize)?;
            mask &= mask - 1;
            (index < length).then_some(index)
        })
    }
}

/// A weak table whose scan has yet to end.
struct Scan {
    table: Gc<Table>,
    mode: WeakMode,
    /// The index that it has reached in each part.
    first: usize,
    /// How many places it has found with a value, and not suspect.
    survivors: usize,
    /// Whether the last entries that it has scanned are mostly suspect, as those that have just been added are.
    has_new_entries: bool,
}

/// What it takes to scan some weak tables again.
#[derive(Clone, Copy, Default)]
pub(super) struct RescanCost {
    /// For the hash parts that are gaining keys, which have pauses of their own when they are rebuilt.
    pub work: usize,
    /// The allocation that pays for it.
    pub bytes: usize,
}

/// What the current collection knows of weak tables.
#[derive(Default)]
pub(super) struct Weak {
    unscanned: Queue<Scan>,
    values: Queue<Suspects>,
    keys: Queue<Suspects>,
    awaiting: Awaiting,
    /// The large tables that a store should have scanned again, once the collection has ended.
    rescannable: Vec<Gc<Table>>,
    /// The allocation that pays for scanning those again, and the small ones.
    rescan_bytes: usize,
    /// The entries of all hash parts that have been scanned, and of those that end in new ones.
    entries: usize,
    growing_entries: usize,
    /// The most of the second kind that a minor collection has found. It outlasts collections, while there are as many.
    churning_entries: usize,
    /// Whether a table has lost an entry.
    pub(super) has_cleared: bool,
}

impl Weak {
    /// Has a table scanned once nothing else is gray.
    #[inline(never)]
    pub(super) fn defer(&mut self, table: Gc<Table>, mode: WeakMode) {
        self.unscanned.push_back(Scan { table, mode, first: 0, survivors: 0, has_new_entries: false });
    }

    pub(super) fn is_scanned(&self) -> bool {
        self.unscanned.len() == 0
    }

    /// Decides how a table that has been scanned will take stores.
    fn end_scan(&mut self, Scan { table, survivors, has_new_entries, .. }: Scan, places: usize) {
        let entries = table.hash.get().map_or(0, |hash| hash.entries().len());
        self.entries += entries;
        self.growing_entries += if has_new_entries { entries } else { 0 };
        if survivors <= FEW_SURVIVORS.max(places / 2) || entries > 0 && self.churning_entries > FEW_SURVIVORS / 4 {
            self.rescan_bytes += survivors * BYTES_PER_SURVIVOR + places * BYTES_PER_PLACE;
            self.rescannable.extend((table.header.guard.get() == SHADE_VALUES).then_some(table));
        }
    }

    /// Gives the cost of what the next minor collection may scan again.
    pub(super) fn end_collection(&mut self, major: bool) -> RescanCost {
        for table in std::mem::take(&mut self.rescannable) {
            table.header.guard.update(|guard| if guard == SHADE_VALUES { RESCAN } else { guard });
        }
        let (entries, growing) = (std::mem::take(&mut self.entries), std::mem::take(&mut self.growing_entries));
        // A major collection cannot tell new entries from old ones that have died.
        self.churning_entries =
            if major { self.churning_entries.min(entries) } else { self.churning_entries.max(growing) };
        RescanCost { work: self.churning_entries * (Work::VISIT + 1), bytes: std::mem::take(&mut self.rescan_bytes) }
    }
}

/// Lists the places of a `mask`, if it has any.
#[inline]
fn suspect(list: &mut Queue<Suspects>, table: Gc<Table>, part: Part, first: usize, mask: u64) {
    if mask != 0 {
        list.push_back(Suspects { table, part, first: first as u32, mask });
    }
}

/// The indices of the stretch that starts at `first`, among so many.
fn stretch(first: usize, count: usize) -> Range<usize> {
    first.min(count)..(first + STRETCH).min(count)
}

impl Collector<'_> {
    #[inline(always)]
    pub(super) fn weak_mode(&mut self, table: Gc<Table>, metatable: Gc<Table>) -> Option<WeakMode> {
        if self.objects.shapes.class_of(table.shape()).lacks(Event::Mode) {
            return None;
        }
        let mode = self.objects.get_short(metatable, self.objects.event_name(Event::Mode)).as_string()?;
        let mode = WeakMode { keys: mode.bytes().contains(&b'k'), values: mode.bytes().contains(&b'v') };
        (mode.keys || mode.values).then_some(mode)
    }

    /// Scans the same stretch of each part of a weak table, and says whether there was one to scan.
    pub(super) fn scan_weak_stretch(&mut self, work: &mut Work) -> bool {
        let Some(mut scan) = self.state.weak.unscanned.pop_back() else { return false };
        let (table, hash) = (scan.table, scan.table.hash.get());
        let (fields, items) = (self.objects.shapes.fields_of(&table), table.array_from_zero());
        let entries = hash.as_deref().map_or(&[][..], HashPart::entries);

        let values = fields[stretch(scan.first, fields.len())].iter().map(Slot::get);
        self.scan_values(&mut scan, Part::Fields, values, work);
        let values = items.part(stretch(scan.first, items.len())).values();
        self.scan_values(&mut scan, Part::Items, values, work);
        let stretch = &entries[stretch(scan.first, entries.len())];
        self.scan_weak_entries(&mut scan, stretch, work);

        scan.first += STRETCH;
        if scan.first < fields.len().max(items.len()).max(entries.len()) {
            self.state.weak.unscanned.push_back(scan);
        } else {
            self.state.weak.end_scan(scan, fields.len() + items.len() + entries.len());
        }
        true
    }

    fn scan_values(
        &mut self,
        scan: &mut Scan,
        part: Part,
        values: impl ExactSizeIterator<Item = Value>,
        work: &mut Work,
    ) {
        work.spend(Work::VISIT + values.len() * 2);
        let mut mask = 0;
        for (index, value) in values.enumerate() {
            let is_suspect = self.scan_value(value, scan.mode.values);
            mask |= u64::from(is_suspect) << index;
            scan.survivors += usize::from(!is_suspect && !value.is_nil());
        }
        suspect(&mut self.state.weak.values, scan.table, part, scan.first, mask);
    }

    fn scan_weak_entries(&mut self, scan: &mut Scan, entries: &[Entry], work: &mut Work) {
        let (mut keys, mut values) = (0, 0);
        for (index, entry) in entries.iter().enumerate() {
            let (is_key_suspect, is_value_suspect) = self.scan_weak_entry(scan.table, entry, scan.mode);
            keys |= u64::from(is_key_suspect) << index;
            values |= u64::from(is_value_suspect) << index;
            scan.survivors += usize::from(!is_key_suspect && !is_value_suspect && entry.is_live());
        }
        if entries.len() == STRETCH {
            scan.has_new_entries = (keys | values).count_ones() as usize > STRETCH * 3 / 4;
        }
        suspect(&mut self.state.weak.keys, scan.table, Part::Entries, scan.first, keys);
        suspect(&mut self.state.weak.values, scan.table, Part::Entries, scan.first, values);
        work.spend(entries.len() * Work::VISIT);
    }

    /// Says whether a value is suspect. Strings are values, not objects, so they are never cleared.
    #[inline(always)]
    fn scan_value(&mut self, value: Value, is_weak: bool) -> bool {
        if !is_weak || value.tag() == Tag::String {
            self.objects.shade(value);
            return false;
        }
        !self.objects.is_marked(value)
    }

    /// Says whether its key is suspect, and whether its value is.
    #[inline(always)]
    fn scan_weak_entry(&mut self, table: Gc<Table>, entry: &Entry, mode: WeakMode) -> (bool, bool) {
        let (key, value) = (entry.key(), entry.value().get());
        if value.is_nil() {
            return (self.scan_weak_key(key), false);
        }
        // A long string that is a key is kept later, if its value is.
        let is_key_weak = mode.keys && (mode.values || key.tag() != Tag::String);
        let is_key_suspect = if is_key_weak { self.scan_weak_key(key) } else { self.scan_value(key, false) };
        let is_ephemeron = is_key_suspect && key.tag() != Tag::String && !mode.values;
        if is_ephemeron && !self.objects.is_marked(value) {
            self.state.weak.awaiting.add(key.bits() as usize, table);
        }
        (is_key_suspect, !is_ephemeron && self.scan_value(value, mode.values))
    }

    /// Says whether a key that is weak, or has been removed, is suspect. A short string is kept, since it is small and may be
    /// spelled again.
    #[inline]
    fn scan_weak_key(&mut self, key: Value) -> bool {
        let Some(header) = key.header().filter(|_| !self.objects.is_marked(key)) else { return false };
        let is_suspect = match key.as_string() {
            Some(string) => !string.is_short(),
            // The flag would hide a key that the script has made since marking converged.
            None if self.objects.lists.hides_dead_keys => header.has(Header::AWAITED),
            None => {
                header.set(Header::AWAITED);
                true
            }
        };
        if !is_suspect {
            self.objects.shade(key);
        }
        is_suspect
    }

    /// Scans the key of an entry that a table has lost, at this `index`.
    #[inline(never)]
    pub(super) fn scan_removed_key(&mut self, table: Gc<Table>, index: usize, key: Value) {
        if !self.scan_weak_key(key) {
            return;
        }
        let (keys, first) = (&mut self.state.weak.keys, index / STRETCH * STRETCH);
        match keys.back_mut() {
            Some(last) if last.table == table && last.first as usize == first => last.mask |= 1 << (index - first),
            _ => suspect(keys, table, Part::Entries, first, 1 << (index - first)),
        }
    }

    /// Shades the values that have waited for a key.
    #[cold]
    pub(super) fn release_awaiting(&mut self, key: Value) {
        key.header().inspect(|header| header.clear(Header::AWAITED));
        for hash in self.state.weak.awaiting.tables(key.bits() as usize).filter_map(|table| table.hash.get()) {
            self.objects.shade(hash.get(key));
        }
    }

    /// Clears every suspect value that is unmarked, once marking has converged.
    pub(super) fn clear_weak_values(&mut self) {
        while let Some(suspects) = self.state.weak.values.pop_front() {
            let (table, hash) = (suspects.table, suspects.table.hash.get());
            if table.header.has(Header::OBSERVED) {
                self.fire_dying_fields(&suspects);
            }
            match suspects.part {
                Part::Fields => {
                    let fields = self.objects.shapes.fields_of(&table);
                    self.clear_dead(suspects.indices(fields.len()).map(|index| Item::from(&fields[index])));
                }
                Part::Items => {
                    let items = table.array_from_zero();
                    self.clear_dead(suspects.indices(items.len()).map(|index| items.at(index)));
                }
                Part::Entries => {
                    let entries = hash.as_deref().map_or(&[][..], HashPart::entries);
                    self.clear_dead(suspects.indices(entries.len()).map(|index| entries[index].value().into()));
                }
            }
        }
    }

    #[inline(always)]
    fn clear_dead<'a>(&mut self, places: impl Iterator<Item = Item<'a>> + Clone) {
        places.clone().for_each(|place| self.objects.heap.prefetch_mark(place.get().bits() as usize));
        for place in places {
            if !self.objects.is_marked(place.get()) {
                place.set(Value::NIL);
                self.state.weak.has_cleared = true;
            }
        }
    }

    /// Ends what classes and compiled code assume of the fields that a table is about to lose.
    #[cold]
    fn fire_dying_fields(&mut self, suspects: &Suspects) {
        let (table, hash) = (suspects.table, suspects.table.hash.get());
        let entries = hash.as_deref().map_or(&[][..], HashPart::entries);
        let keys: Vec<_> = match suspects.part {
            Part::Fields => self.objects.shapes.keys_backwards(table.shape()).collect(),
            Part::Items => return,
            Part::Entries => suspects.indices(entries.len()).filter_map(|at| entries[at].key().as_string()).collect(),
        };
        for key in keys.into_iter().filter(|key| key.header.has(Header::OBSERVED)) {
            let value = self.objects.get_short(table, key);
            if !self.objects.is_marked(value) {
                self.objects.before_observed_store(table, key, Value::NIL);
            }
        }
    }

    /// Removes the entries whose keys were dead when marking last converged, and says whether that is done.
    pub(super) fn clear_dead_keys(&mut self, work: &mut Work) -> bool {
        while work.remains()
            && let Some(suspects) = self.state.weak.keys.pop_front()
        {
            work.spend(Work::MISS + suspects.mask.count_ones() as usize);
            let Some(hash) = suspects.table.hash.get() else { continue };
            for entry in suspects.indices(hash.entries().len()).map(|index| &hash.entries()[index]) {
                if self.has_dead_key(entry) {
                    self.state.weak.has_cleared |= entry.is_live();
                    hash.kill(entry);
                } else if entry.key().tag() == Tag::String {
                    self.objects.shade(entry.key());
                }
            }
        }
        self.state.weak.keys.len() == 0 && self.state.weak.awaiting.clear(work)
    }

    fn has_dead_key(&self, entry: &Entry) -> bool {
        let key = entry.key();
        match key.as_string() {
            Some(string) => !entry.is_live() && !string.is_short() && !self.objects.is_marked(key),
            None => key.header().is_some_and(|header| header.has(Header::AWAITED)),
        }
    }
}
