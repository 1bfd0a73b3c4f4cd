//! Shapes: which string key lies in which field of a table, and the class of its metatable.
//!
//! Tables that gained the same keys in the same order, under the same class, have one shape, whenever the metatable came.
//! Each class also has a dictionary shape, whose tables keep their string keys in the hash part.
//!
//! A shape lives while a table, an inline cache or compiled code names it, and keeps its keys alive.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashMap;

use super::{Class, ClassId, Event, LuaStr, Metamethod, Slot, Table, Value};
use crate::heap::Gc;

/// The most fields that a shape has.
pub const MAX_FIELDS: usize = 128;
const MAX_LOOKUP_ENTRIES: usize = 4096;

/// The identifier of a [`Shape`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct ShapeId(pub u32);

impl ShapeId {
    /// No fields and no metatable.
    pub const EMPTY: Self = Self(0);
    /// A dictionary with no metatable.
    pub const DICTIONARY: Self = Self(1);
    /// What an empty cache holds.
    pub const NEVER: Self = Self(u32::MAX);
}

/// See the module.
pub struct Shape {
    pub class: ClassId,
    pub fields: u8,
    pub is_dictionary: bool,
    is_free: bool,
    is_marked: bool,
    parent: ShapeId,
    /// The key of the last field.
    key: Option<Gc<LuaStr>>,
    /// The keys of all fields, once a table of this shape has been traversed.
    keys: Option<Box<[Gc<LuaStr>]>>,
}

/// Where a key is, given a shape.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Lookup {
    /// The field's index, or one of the constants below.
    pub field: i16,
    /// Whether a missing value is certain to be nil, with no `__index` to ask.
    pub is_final: bool,
    /// Whether only the metatable can say what `__index` is, and that may well be a table.
    pub asks_metatable: bool,
    /// The shape that adding the key has led to, or [`ShapeId::NEVER`].
    next: ShapeId,
    /// `__index`, if it is known to be this table.
    pub parent: Option<Gc<Table>>,
}

impl Lookup {
    pub const ABSENT: i16 = -1;
    pub const IN_HASH: i16 = -2;
    /// Where a dictionary with no metatable has any key.
    pub(crate) const IN_DICTIONARY: Self =
        Self { field: Self::IN_HASH, is_final: true, asks_metatable: false, next: ShapeId::NEVER, parent: None };

    #[inline(always)]
    pub(crate) fn next_shape(self) -> Option<ShapeId> {
        (self.next != ShapeId::NEVER).then_some(self.next)
    }
}

/// An entry of the cache of lookups, which compiled code reads too.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub struct LookupEntry {
    pub key: usize,
    pub shape: ShapeId,
    pub lookup: Lookup,
}

const NO_ENTRY: LookupEntry = LookupEntry { key: 0, shape: ShapeId::NEVER, lookup: Lookup::IN_DICTIONARY };

/// The keys of the shape that a traversal last stepped through, from which compiled code takes the next.
#[repr(C)]
pub struct RecentKeys {
    pub(crate) shape: ShapeId,
    pub(crate) count: u32,
    pub(crate) keys: *const Gc<LuaStr>,
}

const NO_KEYS: RecentKeys = RecentKeys { shape: ShapeId::NEVER, count: 0, keys: std::ptr::null() };

/// The shapes and classes of a runtime.
#[repr(C)]
pub struct Shapes {
    /// The start of `cache`. An entry's index is `(shape ^ key.hash) & cache_mask`.
    pub(crate) cache_start: *const LookupEntry,
    pub(crate) cache_mask: u32,
    pub(crate) recent_keys: RecentKeys,
    cache: Box<[LookupEntry]>,
    cache_misses: usize,
    shapes: Vec<Shape>,
    free_shapes: Vec<ShapeId>,
    classes: Vec<Class>,
    free_classes: Vec<ClassId>,
    with_key: HashMap<(ShapeId, Gc<LuaStr>), ShapeId>,
    with_class: HashMap<(ShapeId, ClassId), ShapeId>,
    /// The known classes, by the hash of their content. A collision leaves the later content without a class.
    by_content: HashMap<u64, ClassId>,
    young_classes: Vec<ClassId>,
    /// The bytes of the shapes' lists of keys, and of the classes' entries.
    listed_bytes: usize,
}

impl Shapes {
    pub(crate) fn new() -> Self {
        let cache: Box<[LookupEntry]> = Box::new([NO_ENTRY; 32]);
        let mut shapes = Self {
            cache_start: cache.as_ptr(),
            cache_mask: cache.len() as u32 - 1,
            recent_keys: NO_KEYS,
            cache,
            cache_misses: 0,
            shapes: Vec::new(),
            free_shapes: Vec::new(),
            classes: Vec::new(),
            free_classes: Vec::new(),
            with_key: HashMap::default(),
            with_class: HashMap::default(),
            by_content: HashMap::default(),
            young_classes: Vec::new(),
            listed_bytes: 0,
        };
        shapes.add_class(Box::new([]), true);
        shapes.add_class(Box::new([]), false);
        shapes
    }

    #[inline(always)]
    pub fn get(&self, shape: ShapeId) -> &Shape {
        &self.shapes[shape.0 as usize]
    }

    /// The shape with this number, if there is one now. Feedback may name one that has gone.
    pub fn existing(&self, number: u32) -> Option<ShapeId> {
        self.shapes.get(number as usize).is_some_and(|shape| !shape.is_free).then_some(ShapeId(number))
    }

    #[inline(always)]
    pub fn class(&self, class: ClassId) -> &Class {
        &self.classes[class.0 as usize]
    }

    #[inline(always)]
    pub fn class_of(&self, shape: ShapeId) -> &Class {
        self.class(self.get(shape).class)
    }

    /// Whether the class of a shape was known once, and is no longer.
    #[inline(always)]
    pub fn is_retired(&self, shape: ShapeId) -> bool {
        self.get(shape).class != ClassId::OPAQUE && !self.class_of(shape).is_known()
    }

    /// The bytes that the shapes and classes in use take. Only [`Shapes::sweep`] makes it less.
    pub(crate) fn footprint(&self) -> usize {
        // A hash map is about half full.
        let transitions = self.with_key.len() * 2 * size_of::<((ShapeId, usize), ShapeId)>()
            + self.with_class.len() * 2 * size_of::<(ShapeId, ClassId, ShapeId)>();
        (self.shapes.len() - self.free_shapes.len()) * size_of::<Shape>()
            + (self.classes.len() - self.free_classes.len()) * (size_of::<Class>() + 2 * size_of::<(u64, ClassId)>())
            + transitions
            + self.listed_bytes
    }

    /// The keys of a shape's fields, from the last to the first.
    pub fn keys_backwards(&self, shape: ShapeId) -> impl Iterator<Item = Gc<LuaStr>> {
        std::iter::successors(Some(self.get(shape)), |shape| Some(self.get(shape.parent))).map_while(|shape| shape.key)
    }

    /// The same in order, once [`Shapes::list_keys`] has run.
    #[inline]
    pub(crate) fn listed_keys(&self, shape: ShapeId) -> Option<&[Gc<LuaStr>]> {
        self.get(shape).keys.as_deref()
    }

    /// One of those, for a step of a traversal.
    #[inline(always)]
    pub(crate) fn traversed_key(&mut self, shape: ShapeId, index: usize) -> Option<Gc<LuaStr>> {
        let keys = self.shapes[shape.0 as usize].keys.as_deref()?;
        self.recent_keys = RecentKeys { shape, count: keys.len() as u32, keys: keys.as_ptr() };
        keys.get(index).copied()
    }

    #[cold]
    pub(crate) fn list_keys(&mut self, shape: ShapeId) {
        let mut keys = Vec::with_capacity(self.get(shape).fields.into());
        keys.extend(self.keys_backwards(shape));
        keys.reverse();
        self.listed_bytes += size_of_val(&*keys);
        self.shapes[shape.0 as usize].keys = Some(keys.into());
    }

    /// The fields of a table, in the order of its shape's keys. The slice is stale once the table gains a key.
    #[inline(always)]
    pub(crate) fn fields_of<'a>(&self, table: &'a Table) -> &'a [Slot] {
        let count = self.get(table.shape()).fields;
        debug_assert!(count <= table.header.aux.get());
        // SAFETY: a table has as many fields as its shape says.
        unsafe { std::slice::from_raw_parts(table.fields.get(), count.into()) }
    }

    /// Where tables of `shape` keep the short string `key`.
    #[inline(always)]
    pub fn lookup(&mut self, shape: ShapeId, key: Gc<LuaStr>) -> Lookup {
        self.cached_lookup(shape, key).unwrap_or_else(|| self.lookup_and_cache(shape, key))
    }

    /// [`Shapes::lookup`], if the cache has the answer.
    #[inline(always)]
    pub(crate) fn cached_lookup(&self, shape: ShapeId, key: Gc<LuaStr>) -> Option<Lookup> {
        // SAFETY: the mask is one less than the cache's length.
        let entry = unsafe { &*self.cache_start.add(((shape.0 ^ key.hash.get()) & self.cache_mask) as usize) };
        if entry.shape == shape && entry.key == key.address() { Some(entry.lookup) } else { None }
    }

    #[inline(never)]
    fn lookup_and_cache(&mut self, shape: ShapeId, key: Gc<LuaStr>) -> Lookup {
        self.cache_misses += 1;
        if self.cache_misses > self.cache.len() * 2 && self.cache.len() < MAX_LOOKUP_ENTRIES {
            self.cache = vec![NO_ENTRY; (self.cache.len() * 4).min(MAX_LOOKUP_ENTRIES)].into();
            self.cache_mask = self.cache.len() as u32 - 1;
            self.cache_misses = 0;
        }
        let description = self.get(shape);
        let field = match self.keys_backwards(shape).position(|other| other == key) {
            Some(distance) => i16::from(description.fields) - 1 - distance as i16,
            None if description.is_dictionary => Lookup::IN_HASH,
            None => Lookup::ABSENT,
        };
        let class = self.class(description.class);
        let index = class.metamethod(Event::Index);
        let parent = index.and_then(|index| index.value()?.as_table());
        let asks_metatable = description.class == ClassId::OPAQUE || index == Some(Metamethod::Table);
        let lookup =
            Lookup { field, is_final: class.lacks(Event::Index), asks_metatable, next: ShapeId::NEVER, parent };
        self.cache_lookup(shape, key, lookup);
        lookup
    }

    fn cache_lookup(&mut self, shape: ShapeId, key: Gc<LuaStr>, lookup: Lookup) {
        let index = ((shape.0 ^ key.hash.get()) & self.cache_mask) as usize;
        self.cache[index] = LookupEntry { key: key.address(), shape, lookup };
        self.cache_start = self.cache.as_ptr();
    }

    fn clear_cache(&mut self) {
        self.cache.fill(NO_ENTRY);
        self.cache_start = self.cache.as_ptr();
    }

    fn add_shape(&mut self, class: ClassId, parent: ShapeId, key: Option<Gc<LuaStr>>, is_dictionary: bool) -> ShapeId {
        let fields = if key.is_some() { self.get(parent).fields + 1 } else { 0 };
        let shape = Shape { class, fields, is_dictionary, is_free: false, is_marked: false, parent, key, keys: None };
        if let Some(id) = self.free_shapes.pop() {
            self.shapes[id.0 as usize] = shape;
            return id;
        }
        self.shapes.push(shape);
        ShapeId(self.shapes.len() as u32 - 1)
    }

    /// `shape` with one more field. The caller keeps `key` alive until the next major collection.
    pub(crate) fn with_key(&mut self, shape: ShapeId, key: Gc<LuaStr>) -> ShapeId {
        let next = self.with_key.get(&(shape, key)).copied().unwrap_or_else(|| {
            let next = self.add_shape(self.get(shape).class, shape, Some(key), false);
            self.with_key.insert((shape, key), next);
            next
        });
        if let Some(lookup) = self.cached_lookup(shape, key) {
            self.cache_lookup(shape, key, Lookup { next, ..lookup });
        }
        next
    }

    /// `shape` under another class.
    pub(crate) fn with_class(&mut self, shape: ShapeId, class: ClassId) -> ShapeId {
        let Shape { parent, key, is_dictionary, .. } = *self.get(shape);
        let Some(key) = key else {
            return if is_dictionary { self.class(class).dictionary_shape } else { self.class(class).empty_shape };
        };
        self.with_class.get(&(shape, class)).copied().unwrap_or_else(|| {
            let parent = self.with_class(parent, class);
            let next = self.with_key(parent, key);
            self.with_class.insert((shape, class), next);
            next
        })
    }

    fn add_class(&mut self, entries: Box<[(Event, Metamethod)]>, is_known: bool) -> ClassId {
        let id = self.free_classes.pop().unwrap_or(ClassId(self.classes.len() as u32));
        let possible =
            if is_known { entries.iter().fold(0, |bits, entry| bits | 1 << entry.0 as u8) } else { u32::MAX };
        let empty_shape = self.add_shape(id, ShapeId::EMPTY, None, false);
        let dictionary_shape = self.add_shape(id, ShapeId::EMPTY, None, true);
        self.listed_bytes += size_of_val(&*entries);
        let class =
            Class { entries, possible, is_known, metatable_shape: ShapeId::NEVER.0, empty_shape, dictionary_shape };
        match self.classes.get_mut(id.0 as usize) {
            Some(place) => *place = class,
            None => self.classes.push(class),
        }
        id
    }

    /// The hash of a metatable's entries, which are sorted by event.
    pub(crate) fn content_hash(&self, entries: &[(Event, Metamethod)]) -> u64 {
        let mut hasher = self.by_content.hasher().build_hasher();
        entries.iter().for_each(|&(event, metamethod)| (event as u8, metamethod).hash(&mut hasher));
        hasher.finish()
    }

    /// The class with this content, if there is one.
    pub(crate) fn find_class(&self, hash: u64, entries: &[(Event, Metamethod)]) -> Option<ClassId> {
        let id = *self.by_content.get(&hash)?;
        Some(if *self.class(id).entries == *entries { id } else { ClassId::OPAQUE })
    }

    /// Notes the shape of one of a class's metatables.
    pub(crate) fn record_metatable(&mut self, class: ClassId, metatable: &Table) {
        self.classes[class.0 as usize].metatable_shape = metatable.shape().0;
    }

    pub(crate) fn create_class(&mut self, hash: u64, entries: &[(Event, Metamethod)]) -> ClassId {
        let id = self.add_class(entries.into(), true);
        self.by_content.insert(hash, id);
        self.young_classes.push(id);
        id
    }

    /// Stops trusting these classes. Their tables move to new ones as slow paths meet them.
    pub(crate) fn retire(&mut self, classes: &[ClassId]) {
        for &id in classes {
            self.forget_content(id);
        }
        if !classes.is_empty() {
            self.clear_cache();
        }
    }

    fn forget_content(&mut self, id: ClassId) {
        let class = &mut self.classes[id.0 as usize];
        class.possible = u32::MAX;
        if std::mem::take(&mut class.is_known) {
            let entries = std::mem::take(&mut class.entries);
            self.by_content.remove(&self.content_hash(&entries));
        }
    }

    /// The classes with a dead entry: among all of them, or only the young.
    pub(crate) fn dying_classes(&mut self, all: bool, is_live: impl Fn(Value) -> bool) -> Vec<ClassId> {
        let mut classes = std::mem::take(&mut self.young_classes);
        if all {
            classes = self.by_content.values().copied().collect();
        }
        classes.retain(|&id| !self.class(id).entries.iter().filter_map(|entry| entry.1.value()).all(&is_live));
        classes
    }

    /// Notes, in a major collection, that a shape is in use.
    #[inline(always)]
    pub(crate) fn mark(&mut self, shape: ShapeId) {
        self.shapes[shape.0 as usize].is_marked = true;
    }

    /// Frees the shapes and classes that nothing uses, and reports the keys of the others.
    pub(crate) fn sweep(&mut self, mut keep_key: impl FnMut(Gc<LuaStr>)) {
        let mut used_classes = vec![false; self.classes.len()];
        used_classes[..2].fill(true);
        for index in 0..self.shapes.len() {
            if self.shapes[index].is_marked {
                used_classes[self.shapes[index].class.0 as usize] = true;
                let mut parent = self.shapes[index].parent;
                while !std::mem::replace(&mut self.shapes[parent.0 as usize].is_marked, true) {
                    parent = self.get(parent).parent;
                }
            }
        }
        self.free_classes.clear();
        for (index, &is_used) in used_classes.iter().enumerate() {
            if is_used {
                self.mark(self.classes[index].empty_shape);
                self.mark(self.classes[index].dictionary_shape);
            } else {
                self.forget_content(ClassId(index as u32));
                self.free_classes.push(ClassId(index as u32));
            }
        }
        let shapes = &mut self.shapes;
        self.with_key.retain(|_, next| shapes[next.0 as usize].is_marked);
        self.with_class.retain(|from, next| shapes[from.0.0 as usize].is_marked && shapes[next.0 as usize].is_marked);
        self.with_key.shrink_to(self.with_key.len() * 4);
        self.with_class.shrink_to(self.with_class.len() * 4);
        self.free_shapes.clear();
        self.recent_keys = NO_KEYS;
        self.listed_bytes = self.classes.iter().map(|class| size_of_val(&*class.entries)).sum();
        for (index, shape) in shapes.iter_mut().enumerate().rev() {
            shape.is_free = !std::mem::take(&mut shape.is_marked);
            if shape.is_free {
                (shape.key, shape.keys) = (None, None);
                self.free_shapes.push(ShapeId(index as u32));
            } else if let Some(key) = shape.key {
                self.listed_bytes += shape.keys.as_deref().map_or(0, size_of_val);
                keep_key(key);
            }
        }
        self.clear_cache();
    }
}
