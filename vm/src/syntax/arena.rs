//! Flat storage for a tree: interned strings, nodes, and lists that are built while other lists are open.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::Spelling;
use crate::platform::prefault;

/// How many nodes a segment of [`Nodes`] holds.
const SEGMENT: usize = 1024;

const ENVIRONMENT: &[u8] = b"_ENV";

/// A name or a string literal. Within one tree, equal spellings have equal symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(u32);

impl Symbol {
    /// `_ENV`, in every tree.
    pub const ENVIRONMENT: Self = Self(0);

    /// A number below [`Symbols::count`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The spellings of a tree's symbols.
#[derive(Debug)]
pub struct Symbols {
    spellings: Vec<Spelling>,
    /// All but `_ENV`, so that a new tree starts with no work.
    by_spelling: HashTable<Symbol>,
    hasher: RandomState,
}

impl Default for Symbols {
    fn default() -> Self {
        Self { spellings: vec![ENVIRONMENT.into()], by_spelling: HashTable::new(), hasher: RandomState::default() }
    }
}

impl Symbols {
    /// Forgets every symbol but `_ENV`.
    pub(super) fn clear(&mut self) {
        self.spellings.truncate(1);
        self.by_spelling.clear();
    }

    /// The symbol with this spelling.
    pub fn intern(&mut self, spelling: &[u8]) -> Symbol {
        let hash = self.hasher.hash_one(spelling);
        self.find_hashed(hash, spelling).unwrap_or_else(|| self.add(hash, spelling))
    }

    #[inline(never)]
    fn add(&mut self, hash: u64, spelling: &[u8]) -> Symbol {
        let symbol = Symbol(self.spellings.len() as u32);
        self.spellings.push(spelling.into());
        self.by_spelling.insert_unique(hash, symbol, |symbol| self.hasher.hash_one(&*self.spellings[symbol.index()]));
        symbol
    }

    /// The symbol with this spelling, if the tree has one.
    pub fn find(&self, spelling: &[u8]) -> Option<Symbol> {
        self.find_hashed(self.hasher.hash_one(spelling), spelling)
    }

    #[inline(always)]
    fn find_hashed(&self, hash: u64, spelling: &[u8]) -> Option<Symbol> {
        let found = self.by_spelling.find(hash, |&symbol| *self[symbol] == *spelling).copied();
        found.or_else(|| (spelling == ENVIRONMENT).then_some(Symbol::ENVIRONMENT))
    }

    /// A symbol that differs from every other, for a name that was stripped.
    pub fn anonymous(&mut self) -> Symbol {
        self.spellings.push(Spelling::default());
        Symbol(self.spellings.len() as u32 - 1)
    }

    /// Each symbol's spelling, by its index.
    pub fn spellings(&self) -> impl Iterator<Item = &[u8]> {
        self.spellings.iter().map(|spelling| &**spelling)
    }

    /// How many symbols there are.
    pub fn count(&self) -> usize {
        self.spellings.len()
    }
}

impl Index<Symbol> for Symbols {
    type Output = Spelling;

    fn index(&self, symbol: Symbol) -> &Spelling {
        &self.spellings[symbol.index()]
    }
}

/// An array in segments. It grows without copying, and an allocator can use its pieces again for the code that outlives
/// it, where it would hand one large block back to the system.
///
/// It can be filled in two **lanes**, which share no segment, so that the nodes of the second can be freed early.
#[derive(Debug)]
pub struct Nodes<T> {
    segments: Vec<Vec<T>>,
    /// The segment that is being filled, and that of the other lane.
    open: usize,
    resting: Option<usize>,
    is_second_lane: bool,
    /// The full segments of the second lane that have not been freed, in order.
    freeable: VecDeque<usize>,
}

impl<T> Default for Nodes<T> {
    fn default() -> Self {
        Self { segments: vec![Vec::new()], open: 0, resting: None, is_second_lane: false, freeable: VecDeque::new() }
    }
}

impl<T> Nodes<T> {
    /// Removes every node, and keeps the room of the first segment.
    pub(super) fn clear(&mut self) {
        self.segments.truncate(1);
        self.segments[0].clear();
        self.freeable.clear();
        (self.open, self.resting, self.is_second_lane) = (0, None, false);
    }

    /// A number above every index.
    pub(crate) fn len(&self) -> usize {
        (self.segments.len() - 1) * SEGMENT + self.segments.last().map_or(0, Vec::len)
    }

    /// The bytes that they take.
    pub(crate) fn size(&self) -> usize {
        self.len() * size_of::<T>()
    }

    /// Gives the node's index.
    #[inline]
    pub(super) fn add(&mut self, node: T) -> usize {
        let segment = &mut self.segments[self.open];
        let index = self.open * SEGMENT + segment.len();
        segment.push(node);
        if segment.len() == SEGMENT {
            self.close_segment();
        }
        index
    }

    #[cold]
    #[inline(never)]
    fn close_segment(&mut self) {
        self.freeable.extend(self.is_second_lane.then_some(self.open));
        self.open = self.new_segment();
    }

    #[cold]
    fn new_segment(&mut self) -> usize {
        let mut segment = Vec::with_capacity(SEGMENT);
        prefault(segment.spare_capacity_mut());
        self.segments.push(segment);
        self.segments.len() - 1
    }

    /// Goes on in the other lane. Gives a mark for all that the lane that it leaves has so far.
    pub(super) fn change_lanes(&mut self) -> usize {
        let (left, next) = (self.open, self.resting.unwrap_or_else(|| self.new_segment()));
        (self.open, self.resting, self.is_second_lane) = (next, Some(left), !self.is_second_lane);
        left
    }

    /// Frees most of what the second lane had at `mark`.
    pub(super) fn free_up_to(&mut self, mark: usize) {
        let count = self.freeable.partition_point(|&segment| segment < mark);
        self.freeable.drain(..count).for_each(|segment| self.segments[segment] = Vec::new());
    }
}

impl<T> Index<usize> for Nodes<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.segments[index / SEGMENT][index % SEGMENT]
    }
}

impl<T> IndexMut<usize> for Nodes<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.segments[index / SEGMENT][index % SEGMENT]
    }
}

/// A finished list in a [`Pool`].
#[derive(Clone, Copy, Debug)]
pub struct List<T>(u32, PhantomData<T>);

/// All of a tree's lists of `T`, end to end. Lists under construction nest like a stack.
#[derive(Debug)]
pub struct Pool<T> {
    items: Vec<T>,
    ends: Vec<u32>,
    unfinished: Vec<T>,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { items: Vec::new(), ends: Vec::new(), unfinished: Vec::new() }
    }
}

impl<T: Copy> Pool<T> {
    pub(super) fn clear(&mut self) {
        self.items.clear();
        self.ends.clear();
        self.unfinished.clear();
    }

    /// Starts a list, and gives the mark that [`Pool::finish`] takes.
    pub fn start(&self) -> usize {
        self.unfinished.len()
    }

    /// Adds to the innermost unfinished list.
    pub fn push(&mut self, item: T) {
        self.unfinished.push(item);
    }

    /// Ends the list that began at `mark`.
    #[inline]
    pub fn finish(&mut self, mark: usize) -> List<T> {
        match &self.unfinished[mark..] {
            // Most lists are this short, and not worth a call of `memcpy`.
            [] => {}
            &[only] => self.items.push(only),
            items => self.items.extend_from_slice(items),
        }
        self.unfinished.truncate(mark);
        self.ends.push(self.items.len() as u32);
        List(self.ends.len() as u32 - 1, PhantomData)
    }
}

impl<T> Index<List<T>> for Pool<T> {
    type Output = [T];

    fn index(&self, list: List<T>) -> &[T] {
        let index = list.0 as usize;
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.items[start as usize..self.ends[index] as usize]
    }
}
