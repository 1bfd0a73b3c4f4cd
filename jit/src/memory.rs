//! Executable memory.
//!
//! No page is ever writable and executable at once, and a page that holds code never loses its permission to run, since the
//! system may refuse to give it back. So each piece of code has pages of its own, whose permissions change only as it is placed.
//!
//! Pages come from **regions**, which are mapped as they are needed, each twice as large as the last. Two regions may lie
//! too far apart for a short call, so each starts with its own copy of the stubs. A free page stays executable until it is used
//! again. Neighbours thus keep one permission, and a region counts about twice against the system's limit on mappings.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::rc::Rc;

use memmap2::{MmapMut, MmapOptions, UncheckedAdvice};

const CACHE_LINE: usize = 64;
const FIRST_REGION_PAGES: usize = 8;
/// Where the doubling stops.
const LARGE_REGION: usize = 16 << 20;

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

fn page_size() -> usize {
    // SAFETY: the call has no precondition, and every system knows this setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The code memory of one runtime.
pub struct Arena {
    stubs: Vec<u8>,
    regions: Vec<Rc<RefCell<Region>>>,
    /// The bytes that it may still map.
    allowance: usize,
    /// Where in its page the last piece ended.
    last_end: usize,
}

impl Arena {
    /// An arena of at most `limit` bytes, with its first region. The `stubs` must run at any address.
    pub fn new(stubs: Vec<u8>, limit: usize) -> Result<Self, Shortage> {
        let mut arena = Self { last_end: stubs.len() % page_size(), stubs, regions: Vec::new(), allowance: limit };
        arena.grow(0)?;
        Ok(arena)
    }

    /// The address of a copy of the stubs that lasts as long as the arena.
    pub fn stubs(&self) -> usize {
        self.regions[0].borrow().address()
    }

    /// The bytes of the pages that hold code.
    pub fn used(&self) -> usize {
        self.regions.iter().map(|region| region.borrow().used()).sum()
    }

    /// Makes code executable. First `link` is given it, with its address and that of stubs within reach of a short call.
    pub fn place(&mut self, code: &mut [u8], link: impl FnOnce(&mut [u8], usize, usize)) -> Result<Piece, Shortage> {
        let piece = self.take(code.len())?;
        link(code, piece.address(), piece.region.borrow().address());
        piece.region.borrow_mut().fill(&piece.pages, piece.start, code)?;
        Ok(piece)
    }

    fn take(&mut self, length: usize) -> Result<Piece, Shortage> {
        let size = length.next_multiple_of(page_size());
        // If every piece started a page, all would compete for the same few sets of the instruction cache.
        let skipped = Some(self.last_end.next_multiple_of(CACHE_LINE)).filter(|end| end + length <= size).unwrap_or(0);
        loop {
            let found = self.regions.iter().find_map(|region| Some((region, region.borrow_mut().take(size)?)));
            if let Some((region, pages)) = found {
                self.last_end = (skipped + length) % page_size();
                return Ok(Piece { region: region.clone(), start: pages.start + skipped, pages });
            }
            self.grow(size)?;
        }
    }

    /// Adds a region that has at least `room` bytes free.
    fn grow(&mut self, room: usize) -> Result<(), Shortage> {
        let page = page_size();
        let needed = self.stubs.len().next_multiple_of(page) + room;
        let usual = self.regions.last().map_or(FIRST_REGION_PAGES * page, |last| last.borrow().mapping.len() * 2);
        let size = usual.min(LARGE_REGION).max(needed).min(self.allowance / page * page);
        if size < needed {
            return Err(Shortage::NoRoom);
        }
        self.regions.push(Rc::new(RefCell::new(Region::new(size, &self.stubs)?)));
        self.allowance -= size;
        Ok(())
    }
}

/// One mapping. It is private, so what a forked child compiles stays its own.
struct Region {
    mapping: MmapMut,
    /// The sizes of the free runs of pages, by offset.
    free: BTreeMap<usize, usize>,
}

impl Region {
    fn new(size: usize, stubs: &[u8]) -> io::Result<Self> {
        let mapping = MmapOptions::new().len(size).no_reserve_swap().map_anon()?;
        let pages = 0..stubs.len().next_multiple_of(page_size());
        let mut region = Self { mapping, free: BTreeMap::from([(pages.end, size - pages.end)]) };
        region.fill(&pages, 0, stubs)?;
        Ok(region)
    }

    fn address(&self) -> usize {
        self.mapping.as_ptr() as usize
    }

    fn used(&self) -> usize {
        self.mapping.len() - self.free.values().sum::<usize>()
    }

    fn take(&mut self, size: usize) -> Option<Range<usize>> {
        let (&offset, &room) = self.free.iter().find(|run| *run.1 >= size)?;
        self.free.remove(&offset);
        self.free.extend((room > size).then_some((offset + size, room - size)));
        Some(offset..offset + size)
    }

    /// Writes code at `start`, in pages that have just been taken.
    fn fill(&mut self, pages: &Range<usize>, start: usize, code: &[u8]) -> io::Result<()> {
        self.protect(pages, libc::PROT_READ | libc::PROT_WRITE)?;
        self.mapping[start..pages.end][..code.len()].copy_from_slice(code);
        self.protect(pages, libc::PROT_READ | libc::PROT_EXEC)
    }

    fn protect(&mut self, pages: &Range<usize>, protection: libc::c_int) -> io::Result<()> {
        let pages = &mut self.mapping[pages.clone()];
        // SAFETY: these are whole pages of our mapping, and hold no code that can be reached.
        let status = unsafe { libc::mprotect(pages.as_mut_ptr().cast(), pages.len(), protection) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    fn give_back(&mut self, pages: &Range<usize>) {
        // SAFETY: nothing refers to the pages any longer. If the system refuses, they only stay resident.
        let _ = unsafe { self.mapping.unchecked_advise_range(UncheckedAdvice::DontNeed, pages.start, pages.len()) };
        let size = pages.len() + self.free.remove(&pages.end).unwrap_or(0);
        match self.free.range_mut(..pages.start).next_back() {
            Some((&before, room)) if before + *room == pages.start => *room += size,
            _ => drop(self.free.insert(pages.start, size)),
        }
    }
}

/// The pages of one piece of code, which are free again once this is dropped.
pub struct Piece {
    region: Rc<RefCell<Region>>,
    pages: Range<usize>,
    start: usize,
}

impl Piece {
    pub fn address(&self) -> usize {
        self.region.borrow().address() + self.start
    }

    /// The bytes of its pages.
    pub fn size(&self) -> usize {
        self.pages.len()
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        self.region.borrow_mut().give_back(&self.pages);
    }
}
