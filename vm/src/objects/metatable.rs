//! Metatables, and the classes that shapes know them by.
//!
//! The metatable itself is always the truth. A class is a promise about it that caches and compiled code rely on. When a
//! metamethod changes, the class is retired, and each of its tables takes a new shape when a slow path next meets it.

use super::Objects;
use crate::compiled::Watch;
use crate::heap::{Gc, Header};
use crate::object::{ClassId, Event, HashPart, Kind, Metamethod, ShapeId, Table, Tag, Userdata, Value};

/// How many classes may be made between major collections for content that has been seen only once.
const FREE_CLASSES: u32 = 256;
/// How many records get a class of their own as parents, as a few tables of defaults deserve. Later ones share one.
const FIRST_RECORDS: u32 = 3;
const MAX_RECORD_ENTRIES: usize = 32;
/// How often the class of one content may be retired before it is no longer given one.
const MAX_RETIREMENTS: u8 = 6;
type RecentSet = [(usize, ClassId); 4];
const RECENT_SETS: usize = 32;
const NO_METATABLES: RecentSet = [(0, ClassId::NONE); 4];

const FILTER_SIZE: usize = 64;

/// How many `__index` or `__newindex` values an access follows.
pub(crate) const MAX_CHAIN: usize = 2000;

/// Where the `__index` values of an object lead for one key.
pub enum Indexed {
    Value(Value),
    /// To a function, which takes the last object on the way.
    Call {
        handler: Value,
        object: Value,
    },
    /// To what cannot be indexed, which may be the object itself.
    NoTable {
        object: Value,
        is_first: bool,
    },
    Endless,
}

/// Keeps metatables that are each different, or that keep changing, from making a class each time.
pub(crate) struct ClassPolicy {
    /// A bit for each event that a metatable has ever had.
    used_events: u32,
    made: u32,
    /// How often a record that had no class has been made a parent.
    records: u32,
    seen_once: [u32; FILTER_SIZE],
    retired: [(u32, u8); FILTER_SIZE],
    /// The classes of recent metatables, in sets by address, the latest first. Every collection and every retirement empties it.
    recent: [RecentSet; RECENT_SETS],
    entries: Vec<(Event, Metamethod)>,
}

impl Default for ClassPolicy {
    fn default() -> Self {
        let recent = [NO_METATABLES; RECENT_SETS];
        Self {
            used_events: 0,
            made: 0,
            records: 0,
            seen_once: [0; FILTER_SIZE],
            retired: [(0, 0); FILTER_SIZE],
            recent,
            entries: Vec::new(),
        }
    }
}

impl ClassPolicy {
    pub(crate) fn after_collection(&mut self, major: bool) {
        self.recent.fill(NO_METATABLES);
        if major {
            self.made = 0;
        }
    }

    fn grants(&mut self, hash: u64) -> bool {
        let (index, fingerprint) = (hash as usize % FILTER_SIZE, (hash >> 32) as u32);
        if self.retired[index] >= (fingerprint, MAX_RETIREMENTS) && self.retired[index].0 == fingerprint {
            return false;
        }
        self.made += 1;
        self.made <= FREE_CLASSES || std::mem::replace(&mut self.seen_once[index], fingerprint) == fingerprint
    }

    fn count_retirement(&mut self, hash: u64) {
        let (entry, fingerprint) = (&mut self.retired[hash as usize % FILTER_SIZE], (hash >> 32) as u32);
        *entry = (fingerprint, if entry.0 == fingerprint { entry.1.saturating_add(1) } else { 1 });
        self.recent.fill(NO_METATABLES);
    }
}

impl Objects {
    /// The metatable of any value. It may invalidate compiled code.
    #[inline]
    pub fn metatable(&mut self, value: Value) -> Option<Gc<Table>> {
        match (self.metatable_to_read(value)?, value.as_table()) {
            (shared, Some(table)) if shared.header.has(Header::SHARED) => Some(self.unshare_metatable(table, shared)),
            (metatable, _) => Some(metatable),
        }
    }

    /// The same, but it may be shared.
    #[inline]
    fn metatable_to_read(&self, value: Value) -> Option<Gc<Table>> {
        match value.kind() {
            Kind::Table(table) => table.metatable.get(),
            Kind::Userdata(userdata) => userdata.metatable.get(),
            _ => self.type_metatables[value.tag() as usize],
        }
    }

    /// The metatable that all values with this tag share.
    pub fn type_metatable(&self, tag: Tag) -> Option<Gc<Table>> {
        self.type_metatables[tag as usize]
    }

    /// The metamethod of any value, or nil.
    #[inline]
    pub fn metamethod(&mut self, value: Value, event: Event) -> Value {
        self.metatable_to_read(value).map_or(Value::NIL, |metatable| self.get_short(metatable, self.event_name(event)))
    }

    /// `object[key]`, as far as that takes no call. It may move tables on from retired classes.
    #[inline]
    pub fn follow_index(&mut self, mut object: Value, key: Value) -> Indexed {
        let field = object.as_table().zip(key.as_string().filter(|key| key.is_short()));
        if let Some(value) = field.and_then(|(table, key)| self.inherited(table, key)) {
            return Indexed::Value(value);
        }
        for step in 0..MAX_CHAIN {
            if let Some(table) = object.as_table() {
                let value = self.get(table, key);
                if !value.is_nil() || self.shapes.class_of(table.shape()).lacks(Event::Index) {
                    return Indexed::Value(value);
                }
                self.refresh_shape(table);
            }
            match self.metamethod(object, Event::Index) {
                handler if handler.is_function() => return Indexed::Call { handler, object },
                handler if !handler.is_nil() => object = handler,
                _ if object.tag() == Tag::Table => return Indexed::Value(Value::NIL),
                _ => return Indexed::NoTable { object, is_first: step == 0 },
            }
        }
        Indexed::Endless
    }

    /// Sets the metatable of any value, whatever `__metatable` says. It may invalidate compiled code.
    pub fn set_metatable(&mut self, value: Value, metatable: Option<Gc<Table>>) {
        match value.kind() {
            Kind::Table(table) => {
                if table.header.has(Header::OBSERVED) && table.metatable.get() != metatable {
                    self.code.fire(Watch::Metatable(table));
                }
                let class = self.class_of(metatable);
                self.attach_metatable(table, metatable, class);
            }
            Kind::Userdata(userdata) => {
                userdata.metatable.set(metatable);
                self.remember(value);
                self.classify_userdata(userdata);
                self.register_if_finalizable(value);
            }
            _ => self.set_type_metatable(value.tag(), metatable),
        }
    }

    /// `setmetatable`, if that needs no error and has invalidated no code. Says whether it was done.
    #[inline]
    pub fn try_set_metatable(&mut self, table: Gc<Table>, metatable: Gc<Table>) -> bool {
        let used_events = self.class_policy.used_events;
        let class = self.class_of_metatable(metatable);
        let is_simple = self.class_policy.used_events == used_events
            && !table.header.has(Header::OBSERVED)
            && self.metamethod(table.into(), Event::Metatable).is_nil();
        if is_simple {
            self.attach_metatable(table, Some(metatable), class);
        }
        is_simple
    }

    #[inline(always)]
    fn attach_metatable(&mut self, table: Gc<Table>, metatable: Option<Gc<Table>>, class: ClassId) {
        table.metatable.set(metatable);
        let shape = self.shape_with_class(table.shape(), class);
        self.reshape(table, shape);
        if !self.shapes.class(class).lacks(Event::Gc) {
            self.register_if_finalizable(table.into());
        }
    }

    pub(super) fn register_if_finalizable(&mut self, value: Value) {
        if !self.metamethod(value, Event::Gc).is_nil() {
            self.register_finalizer(value);
        }
    }

    /// Sets the metatable of all values of the type of `tag`, which is neither a table nor a full userdata.
    pub fn set_type_metatable(&mut self, tag: Tag, metatable: Option<Gc<Table>>) {
        for other in Tag::ALL.into_iter().filter(|&other| other != Tag::Userdata && other.name() == tag.name()) {
            self.type_metatables[other as usize] = metatable;
        }
        self.code.fire(Watch::TypeMetatables);
    }

    /// Gives a new or remembered userdata the shape that its metatable calls for. Says whether that may have a `__gc`.
    #[inline(always)]
    pub(super) fn classify_userdata(&mut self, userdata: Gc<Userdata>) -> bool {
        let class = self.class_of(userdata.metatable.get());
        let class = self.shapes.class(class);
        userdata.shape.set(class.empty_shape);
        !class.lacks(Event::Gc)
    }

    /// The shape of a userdata, once it has left any retired class.
    #[inline]
    pub(crate) fn userdata_shape(&mut self, userdata: Gc<Userdata>) -> ShapeId {
        if self.shapes.is_retired(userdata.shape.get()) {
            self.remember(userdata.into());
            self.classify_userdata(userdata);
        }
        userdata.shape.get()
    }

    /// Gives a table the shape that its metatable calls for.
    fn classify(&mut self, table: Gc<Table>) {
        let class = self.class_of(table.metatable.get());
        let shape = self.shape_with_class(table.shape(), class);
        self.reshape(table, shape);
    }

    /// Moves a table on from a class that has been retired.
    #[inline]
    pub fn refresh_shape(&mut self, table: Gc<Table>) {
        if self.shapes.is_retired(table.shape()) {
            self.classify(table);
        }
    }

    /// `shape` under another class.
    #[inline]
    pub fn shape_with_class(&mut self, shape: ShapeId, class: ClassId) -> ShapeId {
        match shape {
            ShapeId::EMPTY => self.shapes.class(class).empty_shape,
            _ => self.making_shapes(|shapes| shapes.with_class(shape, class)),
        }
    }

    #[inline(always)]
    fn class_of(&mut self, metatable: Option<Gc<Table>>) -> ClassId {
        metatable.map_or(ClassId::NONE, |metatable| self.class_of_metatable(metatable))
    }

    /// The class of a table that is to serve as a metatable. From now on, changes to its metamethods are noticed.
    #[inline(always)]
    pub fn class_of_metatable(&mut self, metatable: Gc<Table>) -> ClassId {
        let hash = (metatable.address() as u64).wrapping_mul(HashPart::MULTIPLIER);
        let index = (hash >> (u64::BITS - RECENT_SETS.ilog2())) as usize;
        match self.class_policy.recent[index].iter().find(|entry| entry.0 == metatable.address()) {
            Some(&(_, class)) => class,
            None => self.classify_metatable(metatable, index),
        }
    }

    /// Also makes it the latest of the recent set at `index`.
    #[inline(never)]
    fn classify_metatable(&mut self, metatable: Gc<Table>, index: usize) -> ClassId {
        metatable.observe_as_metatable();
        let class = self.class_by_content(metatable);
        self.shapes.record_metatable(class, &metatable);
        let set = &mut self.class_policy.recent[index];
        set.rotate_right(1);
        set[0] = (metatable.address(), class);
        class
    }

    /// The class that a table would have as a metatable, for as long as nobody changes it.
    pub fn class_by_content(&mut self, metatable: Gc<Table>) -> ClassId {
        let mut entries = self.read_metamethods(metatable);
        let parent = entries.iter().find(|entry| entry.0 == Event::Index).and_then(|entry| entry.1.value()?.as_table());
        if parent.is_some_and(|parent| self.is_record(parent)) && self.known_class(&entries).is_none() {
            self.class_policy.records = self.class_policy.records.saturating_add(1);
            if self.class_policy.records > FIRST_RECORDS {
                generalise(&mut entries);
            }
        }
        let class = self.class_with(&entries);
        self.class_policy.entries = entries;
        class
    }

    /// Whether a table seems to be data, and no class or module, whose functions are worth knowing.
    fn is_record(&mut self, table: Gc<Table>) -> bool {
        let hash = table.hash.get();
        let entries = hash.as_deref().map_or(&[][..], HashPart::entries);
        entries.len() <= MAX_RECORD_ENTRIES
            && !entries.iter().any(|entry| entry.value().get().is_function())
            && !self.has_own_method(table)
            && self.get_short(table, self.event_name(Event::Index)).is_nil()
    }

    fn known_class(&self, entries: &[(Event, Metamethod)]) -> Option<ClassId> {
        self.shapes.find_class(self.shapes.content_hash(entries), entries).filter(|&class| class != ClassId::OPAQUE)
    }

    /// The class of metatables with these metamethods, which are sorted by event. Weak tables have none. It may invalidate
    /// compiled code.
    pub fn class_with(&mut self, entries: &[(Event, Metamethod)]) -> ClassId {
        entries.iter().for_each(|entry| self.note_event(entry.0));
        if entries.iter().any(|entry| entry.0 == Event::Mode) {
            return ClassId::OPAQUE;
        }
        let hash = self.shapes.content_hash(entries);
        self.shapes.find_class(hash, entries).unwrap_or_else(|| {
            let is_granted = self.class_policy.grants(hash);
            if is_granted { self.making_shapes(|shapes| shapes.create_class(hash, entries)) } else { ClassId::OPAQUE }
        })
    }

    /// Whether the metatable of a table or a userdata may have a metamethod for `event`.
    pub fn is_event_used(&self, event: Event) -> bool {
        self.class_policy.used_events & 1 << event as u8 != 0
    }

    pub(super) fn note_event(&mut self, event: Event) {
        if !self.is_event_used(event) {
            self.class_policy.used_events |= 1 << event as u8;
            self.code.fire(Watch::Unused(event));
        }
    }

    fn read_metamethods(&mut self, metatable: Gc<Table>) -> Vec<(Event, Metamethod)> {
        let mut entries = std::mem::take(&mut self.class_policy.entries);
        entries.clear();
        if self.shapes.get(metatable.shape()).is_dictionary {
            entries.extend(
                Event::ALL.iter().map(|&event| (event, self.get_short(metatable, self.event_name(event)).into())),
            );
        } else {
            let fields = self.shapes.fields_of(&metatable).iter().rev();
            let fields = self.shapes.keys_backwards(metatable.shape()).zip(fields);
            entries.extend(fields.filter_map(|(key, slot)| Some((key.event()?, slot.get().into()))));
            entries.sort_unstable_by_key(|entry| entry.0 as u8);
        }
        entries.retain(|entry| !entry.1.is_nil());
        entries
    }

    /// Retires the classes that `metatable` may have, before one of its metamethods changes.
    pub(crate) fn before_metatable_change(&mut self, metatable: Gc<Table>) {
        let mut entries = self.read_metamethods(metatable);
        self.retire_content(&entries);
        if generalise(&mut entries) && self.known_class(&entries).is_some() {
            self.retire_content(&entries);
        }
        self.class_policy.entries = entries;
    }

    fn retire_content(&mut self, entries: &[(Event, Metamethod)]) {
        self.retire_classes(self.known_class(entries).as_slice());
        self.class_policy.count_retirement(self.shapes.content_hash(entries));
    }

    pub(crate) fn retire_classes(&mut self, classes: &[ClassId]) {
        self.shapes.retire(classes);
        for &class in classes {
            self.code.fire(Watch::Class(class));
        }
    }
}

/// Forgets which tables `__index` and `__newindex` are, and says whether either is one.
fn generalise(entries: &mut [(Event, Metamethod)]) -> bool {
    let is_parent = |entry: &&mut (Event, Metamethod)| {
        matches!(entry.0, Event::Index | Event::NewIndex) && entry.1.value().is_some_and(|it| it.tag() == Tag::Table)
    };
    entries.iter_mut().filter(is_parent).map(|entry| entry.1 = Metamethod::Table).count() > 0
}
