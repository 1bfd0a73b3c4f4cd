//! Flat storage for a tree: interned strings, and lists that are built while other lists are open.

use std::marker::PhantomData;
use std::ops::Index;
use std::sync::Arc;

use foldhash::HashMap;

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
    spellings: Vec<Arc<[u8]>>,
    by_spelling: HashMap<Arc<[u8]>, Symbol>,
}

impl Default for Symbols {
    fn default() -> Self {
        let mut symbols = Self { spellings: Vec::new(), by_spelling: HashMap::default() };
        symbols.intern(b"_ENV");
        symbols
    }
}

impl Symbols {
    /// The symbol with this spelling.
    pub fn intern(&mut self, spelling: &[u8]) -> Symbol {
        if let Some(&symbol) = self.by_spelling.get(spelling) {
            return symbol;
        }
        let symbol = Symbol(self.spellings.len() as u32);
        let spelling = Arc::<[u8]>::from(spelling);
        self.spellings.push(spelling.clone());
        self.by_spelling.insert(spelling, symbol);
        symbol
    }

    /// The symbol with this spelling, if the tree has one.
    pub fn find(&self, spelling: &[u8]) -> Option<Symbol> {
        self.by_spelling.get(spelling).copied()
    }

    /// A symbol that differs from every other, for a name that was stripped.
    pub fn anonymous(&mut self) -> Symbol {
        self.spellings.push(Arc::default());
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
    type Output = Arc<[u8]>;

    fn index(&self, symbol: Symbol) -> &Arc<[u8]> {
        &self.spellings[symbol.index()]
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

impl<T> Pool<T> {
    /// Starts a list, and gives the mark that [`Pool::finish`] takes.
    pub fn start(&self) -> usize {
        self.unfinished.len()
    }

    /// Adds to the innermost unfinished list.
    pub fn push(&mut self, item: T) {
        self.unfinished.push(item);
    }

    /// Ends the list that began at `mark`.
    pub fn finish(&mut self, mark: usize) -> List<T> {
        self.items.extend(self.unfinished.drain(mark..));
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
