//! Cells too large for a block. Each is a system allocation that starts with a [`Prefix`].

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;

use super::OutOfMemory;
use super::block::BLOCK_SIZE;
use crate::platform;

/// Puts a cell 8 past a multiple of 16.
const PREFIX_SIZE: usize = 24;

#[repr(C)]
struct Prefix {
    size: usize,
    /// The cell's place in [`LargeSpace::cells`].
    index: Cell<usize>,
    marks: [Cell<bool>; 2],
}

#[inline(always)]
pub(super) fn is_large(cell: usize) -> bool {
    cell & 8 != 0
}

fn prefix(cell: &usize) -> &Prefix {
    // SAFETY: callers pass the address of a live large cell, which its prefix precedes.
    unsafe { &*((cell - PREFIX_SIZE) as *const Prefix) }
}

fn layout(size: usize) -> Result<Layout, OutOfMemory> {
    Layout::from_size_align(size.checked_add(PREFIX_SIZE).ok_or(OutOfMemory)?, 16).map_err(|_| OutOfMemory)
}

pub(super) fn size_of_cell(cell: usize) -> usize {
    prefix(&cell).size
}

pub(super) fn is_marked(cell: usize, side: usize) -> bool {
    prefix(&cell).marks[side].get()
}

/// Marks a cell. Gives its size, or 0 if it was marked before.
pub(super) fn mark(cell: usize, side: usize) -> usize {
    let prefix = prefix(&cell);
    if prefix.marks[side].replace(true) { 0 } else { prefix.size }
}

fn free(cell: usize) {
    let layout = layout(size_of_cell(cell)).expect("the cell was allocated with this layout");
    // SAFETY: the cell is dead, and its allocation starts at its prefix.
    unsafe { alloc::dealloc((cell - PREFIX_SIZE) as *mut u8, layout) };
}

#[derive(Default)]
pub(super) struct LargeSpace {
    /// Every large cell, the old ones first, with 0 for one that was released early.
    cells: Vec<usize>,
    /// How many of them have survived a collection.
    old: usize,
    /// How many of those, from the first, are yet to be swept after a major collection.
    unswept: usize,
    /// The size of all cells.
    pub(super) bytes: usize,
    /// The most that the allocator may be keeping resident between them: all that was freed since that was measured.
    pub(super) waste: usize,
}

impl LargeSpace {
    pub(super) fn allocate(&mut self, size: usize) -> Result<NonNull<u8>, OutOfMemory> {
        // SAFETY: the layout is not empty, and has room for the prefix.
        let cell = unsafe {
            let start = NonNull::new(alloc::alloc(layout(size)?)).ok_or(OutOfMemory)?;
            start.cast().write(Prefix { size, index: Cell::new(self.cells.len()), marks: Default::default() });
            start.add(PREFIX_SIZE)
        };
        self.cells.push(cell.as_ptr() as usize);
        self.bytes += size;
        Ok(cell)
    }

    pub(super) fn resize(&mut self, cell: NonNull<u8>, size: usize) -> Result<NonNull<u8>, OutOfMemory> {
        let old = layout(size_of_cell(cell.as_ptr() as usize))?;
        // SAFETY: the allocation starts at the prefix and has the layout `old`. The new size makes a valid layout.
        let cell = unsafe {
            let start = alloc::realloc(cell.as_ptr().sub(PREFIX_SIZE), old, layout(size)?.size());
            let start = NonNull::new(start).ok_or(OutOfMemory)?;
            start.cast::<Prefix>().as_mut().size = size;
            start.add(PREFIX_SIZE)
        };
        let address = cell.as_ptr() as usize;
        self.cells[prefix(&address).index.get()] = address;
        self.note_freed(old.size() - PREFIX_SIZE);
        self.bytes += size;
        Ok(cell)
    }

    pub(super) fn release(&mut self, cell: usize) {
        self.cells[prefix(&cell).index.get()] = 0;
        self.note_freed(size_of_cell(cell));
        free(cell);
    }

    fn note_freed(&mut self, size: usize) {
        (self.bytes, self.waste) = (self.bytes - size, self.waste.saturating_add(size));
    }

    /// Gives the system the pages that no cell touches, and measures what is left over in the others.
    pub(super) fn discard_gaps(&mut self) {
        platform::trim_allocator();
        let mut cells: Vec<usize> = self.cells.iter().copied().filter(|&cell| cell != 0).collect();
        cells.sort_unstable();
        let (mut pages, mut counted) = (0, 0);
        for cell in cells {
            let end = (cell + size_of_cell(cell)).div_ceil(BLOCK_SIZE);
            pages += end - ((cell - PREFIX_SIZE) / BLOCK_SIZE).max(counted);
            counted = end;
        }
        self.waste = pages * BLOCK_SIZE - self.bytes;
    }

    /// Frees the young cells that are unmarked on `side`.
    pub(super) fn sweep_young(&mut self, side: usize, poison: bool) {
        for index in self.old..self.cells.len() {
            if self.sweep_cell(self.cells[index], side, poison) {
                self.move_cell(index, self.old);
                self.old += 1;
            }
        }
        self.cells.truncate(self.old);
    }

    /// Has every cell swept as an old one, once a major collection has marked those that live.
    pub(super) fn begin_sweep(&mut self) {
        (self.old, self.unswept) = (self.cells.len(), self.cells.len());
    }

    pub(super) fn is_swept(&self) -> bool {
        self.unswept == 0
    }

    /// Sweeps about `count` old cells. Freeing one counts once more for each of its pages, which the system may take back.
    pub(super) fn sweep_old(&mut self, side: usize, mut count: usize, poison: bool) {
        while count > 0 && self.unswept > 0 {
            self.unswept -= 1;
            let before = self.bytes;
            if !self.sweep_cell(self.cells[self.unswept], side, poison) {
                // The last old cell fills the gap, and the last young one fills that one's.
                self.old -= 1;
                self.move_cell(self.old, self.unswept);
                self.move_cell(self.cells.len() - 1, self.old);
                self.cells.pop();
            }
            count = count.saturating_sub(1 + (before - self.bytes) / BLOCK_SIZE);
        }
    }

    /// Frees a cell unless it is marked on `side`, and says whether it lives.
    fn sweep_cell(&mut self, cell: usize, side: usize, poison: bool) -> bool {
        if cell == 0 {
            return false;
        }
        if is_marked(cell, side) {
            prefix(&cell).marks[1 - side].set(false);
            return true;
        }
        if poison {
            // SAFETY: the cell is dead, and this is its size.
            unsafe { (cell as *mut u8).write_bytes(0xDB, size_of_cell(cell)) };
        }
        self.note_freed(size_of_cell(cell));
        free(cell);
        false
    }

    /// Lists a cell at another index, which is vacant unless it is the same.
    fn move_cell(&mut self, from: usize, to: usize) {
        let cell = self.cells[from];
        if from != to {
            self.cells[to] = cell;
            if cell != 0 {
                prefix(&cell).index.set(to);
            }
        }
    }
}

impl Drop for LargeSpace {
    fn drop(&mut self) {
        self.cells.iter().copied().filter(|&cell| cell != 0).for_each(free);
    }
}
