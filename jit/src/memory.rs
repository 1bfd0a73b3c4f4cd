//! Executable memory. No page is ever writable and executable at once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use memmap2::{MmapMut, MmapOptions};

const ALIGNMENT: usize = 64;
const PAGE: usize = 4096;

/// The code memory of one runtime.
pub struct Arena {
    mapping: MmapMut,
    /// The sizes of the free ranges, by offset.
    free: BTreeMap<usize, usize>,
    /// How far it has ever been used.
    touched: usize,
}

/// A range of an arena, which is free again once this is dropped.
pub struct Piece {
    arena: Rc<RefCell<Arena>>,
    offset: usize,
    size: usize,
}

impl Arena {
    pub fn new(size: usize) -> io::Result<Rc<RefCell<Self>>> {
        let size = size.next_multiple_of(PAGE);
        let mapping = MmapOptions::new().len(size).no_reserve_swap().map_anon()?;
        Ok(Rc::new(RefCell::new(Self { mapping, free: BTreeMap::from([(0, size)]), touched: 0 })))
    }

    /// The bytes that have been used.
    pub fn touched(&self) -> usize {
        self.touched.next_multiple_of(PAGE)
    }

    fn protect(&mut self, offset: usize, size: usize, protection: libc::c_int) -> io::Result<()> {
        let start = offset / PAGE * PAGE;
        let pages = &mut self.mapping[start..(offset + size).next_multiple_of(PAGE)];
        // SAFETY: these are whole pages of our mapping, and no code in them runs until they are executable again.
        let status = unsafe { libc::mprotect(pages.as_mut_ptr().cast(), pages.len(), protection) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

impl Piece {
    /// Takes `size` bytes of an arena, if it has them.
    pub fn take(arena: &Rc<RefCell<Arena>>, size: usize) -> Option<Self> {
        let (mut state, size) = (arena.borrow_mut(), size.next_multiple_of(ALIGNMENT));
        let (&offset, &room) = state.free.iter().find(|range| *range.1 >= size)?;
        state.free.remove(&offset);
        state.free.extend((room > size).then_some((offset + size, room - size)));
        state.touched = state.touched.max(offset + size);
        Some(Self { arena: arena.clone(), offset, size })
    }

    pub fn address(&self) -> usize {
        self.arena.borrow().mapping.as_ptr() as usize + self.offset
    }

    /// Writes code, and makes it executable. After an error, no code of the arena may run.
    pub fn fill(&self, code: &[u8]) -> io::Result<()> {
        let mut arena = self.arena.borrow_mut();
        arena.protect(self.offset, self.size, libc::PROT_READ | libc::PROT_WRITE)?;
        arena.mapping[self.offset..self.offset + self.size][..code.len()].copy_from_slice(code);
        arena.protect(self.offset, self.size, libc::PROT_READ | libc::PROT_EXEC)
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        let free = &mut self.arena.borrow_mut().free;
        let size = self.size + free.remove(&(self.offset + self.size)).unwrap_or(0);
        match free.range_mut(..self.offset).next_back() {
            Some((&before, room)) if before + *room == self.offset => *room += size,
            _ => drop(free.insert(self.offset, size)),
        }
    }
}
