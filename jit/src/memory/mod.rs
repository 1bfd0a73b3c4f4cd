//! Executable memory.
//!
//! No page is ever writable and executable at once, and a page that holds code never loses its permission to run, since the
//! system may refuse to give it back. Each system has its own way to keep both rules, which is its [`Mapping`].
//!
//! Code lies in **regions**, which are mapped as they are needed, each twice as large as the last. Two regions may be too far
//! apart for a relocated call, so each starts with its own copy of the stubs. They are private, so what a forked child compiles
//! stays its own.

mod ranges;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(all(target_os = "macos", target_arch = "aarch64"), path = "apple.rs")]
#[cfg_attr(all(unix, not(target_os = "linux"), target_arch = "x86_64"), path = "posix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use self::ranges::FreeRanges;
use self::system::Pages;
use crate::masm::CodeRules;

const FIRST_REGION_BYTES: usize = 16 << 10;

/// Memory that code can be added to, in such a way that what it holds can still run whichever step the system refuses.
trait Mapping: Sized {
    /// Whether a page can take more code once it has some.
    const SHARES_PAGES: bool;

    /// The size is that of whole pages.
    fn new(size: usize) -> io::Result<Self>;
    fn address(&self) -> usize;
    /// Writes `code` at `offset`, and makes it executable. The pages from `touched` on have never been used, nor will be by this.
    ///
    /// # Safety
    /// The range has the [`alignment`], and no code can be reached in it.
    unsafe fn write(&mut self, offset: usize, code: &[u8], touched: usize) -> io::Result<()>;
}

fn page_size() -> usize {
    #[cfg(unix)]
    // SAFETY: the call has no precondition, and every system knows this setting.
    return unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize };
    // It is the same on all its processors.
    #[cfg(windows)]
    return 4 << 10;
}

/// What the offset and the room of each piece of code are multiples of.
fn alignment(rules: &CodeRules) -> usize {
    if Pages::SHARES_PAGES { rules.alignment } else { page_size() }
}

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
        let is_passing = matches!(error.kind(), io::ErrorKind::OutOfMemory | io::ErrorKind::WouldBlock);
        if is_passing { Self::NoRoom } else { Self::Forbidden }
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
        let mut arena = Self { rules, stubs, regions: Vec::new(), allowance: limit.next_multiple_of(page_size()) };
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
        let size = bytes.next_multiple_of(alignment(self.rules));
        loop {
            for region in &self.regions {
                if let Some(offset) = region.borrow_mut().free.take(size) {
                    return Ok(Piece { region: region.clone(), offset, size });
                }
            }
            self.grow(size)?;
        }
    }

    /// Adds a region that has at least `room` bytes free.
    fn grow(&mut self, room: usize) -> Result<(), Shortage> {
        let page = page_size();
        let needed = (self.stubs.len().next_multiple_of(alignment(self.rules)) + room).next_multiple_of(page);
        let largest = self.allowance.min(self.rules.call_reach / page * page);
        if needed > largest {
            return Err(Shortage::NoRoom);
        }
        let usual = self.regions.last().map_or(FIRST_REGION_BYTES.max(page), |last| last.borrow().size * 2);
        let size = usual.clamp(needed, largest);
        self.regions.push(Rc::new(RefCell::new(Region::new(self.rules, size, self.stubs)?)));
        self.allowance -= size;
        Ok(())
    }
}

struct Region {
    rules: &'static CodeRules,
    pages: Pages,
    size: usize,
    free: FreeRanges,
    /// The end of the last page that has ever been used.
    touched: usize,
}

impl Region {
    fn new(rules: &'static CodeRules, size: usize, stubs: &[u8]) -> io::Result<Self> {
        let free = FreeRanges::new(stubs.len().next_multiple_of(alignment(rules))..size);
        let mut region = Self { rules, pages: Pages::new(size)?, size, free, touched: 0 };
        region.fill(0, stubs)?;
        Ok(region)
    }

    fn address(&self) -> usize {
        self.pages.address()
    }

    /// Writes code in a range that has just been taken.
    fn fill(&mut self, offset: usize, code: &[u8]) -> io::Result<()> {
        self.touched = self.touched.max((offset + code.len()).next_multiple_of(page_size()));
        // SAFETY: the range is aligned, and nothing in it can be reached. Once it is written, it can be read.
        let written = unsafe {
            self.pages.write(offset, code, self.touched)?;
            std::slice::from_raw_parts((self.address() + offset) as *const u8, code.len())
        };
        (self.rules.flush)(written);
        Ok(())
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
        self.region.borrow_mut().free.give_back(self.offset, self.size);
    }
}
