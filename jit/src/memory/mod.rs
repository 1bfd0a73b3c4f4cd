//! Executable memory.
//!
//! No page is ever writable and executable at once, and a page that holds code never loses its permission to run, since the
//! system may refuse to give it back. [`pages`] keeps both rules.
//!
//! Code lies in **regions**, which are mapped as they are needed, each twice as large as the last. Two regions may be too far
//! apart for a relocated call, so each starts with its own copy of the stubs. They are private, so what a forked child compiles
//! stays its own.

mod pages;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use memmap2::{MmapMut, MmapOptions};

use crate::masm::CodeRules;

const FIRST_REGION_PAGES: usize = 4;

/// Why code could not be placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortage {
    /// The arena or the system has no room at present.
    NoRoom,
    /// The system does not allow new code.
    Forbidden,
}

impl From<io::Error> for Shortage {
    fn from(error: io::Error) -> Self {
        if matches!(error.raw_os_error(), Some(libc::ENOMEM | libc::EAGAIN)) { Self::NoRoom } else { Self::Forbidden }
    }
}

/// The code memory of one runtime.
pub struct Arena {
    rules: &'static CodeRules,
    stubs: &'static [u8],
    regions: Vec<Rc<RefCell<Region>>>,
    /// The bytes that it may still map.
    allowance: usize,
}

impl Arena {
    /// An arena of at most `limit` bytes, with its first region. The `stubs` must run at any address.
    pub fn new(rules: &'static CodeRules, stubs: &'static [u8], limit: usize) -> Result<Self, Shortage> {
        let mut arena = Self { rules, stubs, regions: Vec::new(), allowance: limit.next_multiple_of(pages::size()) };
        arena.grow(0)?;
        Ok(arena)
    }

    /// The address of a copy of the stubs that lasts as long as the arena.
    pub fn stubs(&self) -> usize {
        self.regions[0].borrow().address()
    }

    /// The bytes that have been used.
    pub fn touched(&self) -> usize {
        self.regions.iter().map(|region| region.borrow().touched).sum()
    }

    /// Takes room for so many bytes of code, which [`Piece::fill`] then writes.
    pub fn take(&mut self, bytes: usize) -> Result<Piece, Shortage> {
        let size = bytes.next_multiple_of(pages::alignment(self.rules));
        loop {
            for region in &self.regions {
                if let Some(offset) = region.borrow_mut().take(size) {
                    return Ok(Piece { region: region.clone(), offset, size });
                }
            }
            self.grow(size)?;
        }
    }

    /// Adds a region that has at least `room` bytes free.
    fn grow(&mut self, room: usize) -> Result<(), Shortage> {
        let page = pages::size();
        let needed = (self.stubs.len().next_multiple_of(pages::alignment(self.rules)) + room).next_multiple_of(page);
        let largest = self.allowance.min(self.rules.call_reach / page * page);
        if needed > largest {
            return Err(Shortage::NoRoom);
        }
        let usual = self.regions.last().map_or(FIRST_REGION_PAGES * page, |last| last.borrow().mapping.len() * 2);
        let size = usual.clamp(needed, largest);
        self.regions.push(Rc::new(RefCell::new(Region::new(self.rules, size, self.stubs)?)));
        self.allowance -= size;
        Ok(())
    }
}

struct Region {
    rules: &'static CodeRules,
    mapping: MmapMut,
    /// The sizes of the free ranges, by offset.
    free: BTreeMap<usize, usize>,
    /// The end of the last page that has ever been used.
    touched: usize,
}

impl Region {
    fn new(rules: &'static CodeRules, size: usize, stubs: &[u8]) -> io::Result<Self> {
        let mapping = MmapOptions::new().len(size).no_reserve_swap().map_anon()?;
        let start = stubs.len().next_multiple_of(pages::alignment(rules));
        let mut region = Self { rules, mapping, free: BTreeMap::from([(start, size - start)]), touched: 0 };
        region.fill(0, stubs)?;
        Ok(region)
    }

    fn address(&self) -> usize {
        self.mapping.as_ptr() as usize
    }

    fn take(&mut self, size: usize) -> Option<usize> {
        let (&offset, &room) = self.free.iter().find(|range| *range.1 >= size)?;
        self.free.remove(&offset);
        self.free.extend((room > size).then_some((offset + size, room - size)));
        Some(offset)
    }

    /// Writes code in a range that has just been taken.
    fn fill(&mut self, offset: usize, code: &[u8]) -> io::Result<()> {
        self.touched = self.touched.max((offset + code.len()).next_multiple_of(pages::size()));
        // SAFETY: these are whole pages of our mapping. The range is aligned, and nothing in it can be reached.
        unsafe { pages::write(&mut self.mapping[..self.touched], offset, code) }?;
        (self.rules.flush)(&self.mapping[offset..][..code.len()]);
        Ok(())
    }

    fn give_back(&mut self, offset: usize, size: usize) {
        let size = size + self.free.remove(&(offset + size)).unwrap_or(0);
        match self.free.range_mut(..offset).next_back() {
            Some((&before, room)) if before + *room == offset => *room += size,
            _ => drop(self.free.insert(offset, size)),
        }
    }
}

/// A range of a region, which is free again once this is dropped.
pub struct Piece {
    region: Rc<RefCell<Region>>,
    offset: usize,
    size: usize,
}

impl Piece {
    pub fn address(&self) -> usize {
        self.region.borrow().address() + self.offset
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// The address of a copy of the stubs that its code can reach.
    pub fn stubs(&self) -> usize {
        self.region.borrow().address()
    }

    /// Writes the code that it was taken for, and makes that executable.
    pub fn fill(self, code: &[u8]) -> Result<Self, Shortage> {
        assert!(code.len() <= self.size);
        self.region.borrow_mut().fill(self.offset, code)?;
        Ok(self)
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        self.region.borrow_mut().give_back(self.offset, self.size);
    }
}
