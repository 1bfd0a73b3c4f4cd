//! Cells too large for a block. Each is a system allocation that starts with a [`Prefix`].
//!
//! The allocator gives big runs of memory back to the system as soon as they are freed, and their pages then fault in again. So the
//! big cells that a minor collection frees are **spare** until the next one, for new cells of about their size.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;

use super::OutOfMemory;
use super::block::BLOCK_SIZE;
use crate::platform;

/// Puts a cell 8 past a multiple of 16.
const PREFIX_SIZE: usize = 24;
/// The smallest spare cell, and the most bytes in all of them.
const MIN_SPARE: usize = 32 << 10;
const SPARE_BYTES: usize = 8 << 20;

#[repr(C)]
struct Prefix {
    size: usize,
    /// The cell's place in [`LargeSpace::cells`].
    index: Cell<usize>,
    marks: [Cell<bool>; 2],
    /// How much larger than `size` its memory is.
    slack: u32,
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

fn room_of(cell: usize) -> usize {
    size_of_cell(cell) + prefix(&cell).slack as usize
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
    let layout = layout(room_of(cell)).expect("the cell was allocated with this layout");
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
    spare: Vec<usize>,
    spare_bytes: usize,
    /// The size of all cells.
    pub(super) bytes: usize,
    /// The most that the allocator may be keeping resident between them: all that was freed since that was measured.
    pub(super) waste: usize,
}

impl LargeSpace {
    pub(super) fn allocate(&mut self, size: usize) -> Result<NonNull<u8>, OutOfMemory> {
        let (start, slack) = match self.take_spare(size) {
            Some(cell) => ((cell - PREFIX_SIZE) as *mut u8, (room_of(cell) - size) as u32),
            // SAFETY: the layout is not empty.
            None => (unsafe { alloc::alloc(layout(size)?) }, 0),
        };
        let start = NonNull::new(start).ok_or(OutOfMemory)?;
        // SAFETY: the memory is unused, and has room for the prefix.
        let cell = unsafe {
            start.cast().write(Prefix { size, index: Cell::new(self.cells.len()), marks: Default::default(), slack });
            start.add(PREFIX_SIZE)
        };
        self.cells.push(cell.as_ptr() as usize);
        self.bytes += size;
        Ok(cell)
    }

    /// The spare cell that was last in use, among those that are at most half as large again as `size`.
    #[inline]
    fn take_spare(&mut self, size: usize) -> Option<usize> {
        if size < MIN_SPARE {
            return None;
        }
        let index =
            self.spare.iter().rposition(|&cell| (size..=size.saturating_add(size / 2)).contains(&room_of(cell)))?;
        self.spare_bytes -= room_of(self.spare[index]);
        Some(self.spare.remove(index))
    }

    pub(super) fn free_spare(&mut self) {
        self.spare.drain(..).for_each(free);
        self.spare_bytes = 0;
    }

    pub(super) fn resize(&mut self, cell: NonNull<u8>, size: usize) -> Result<NonNull<u8>, OutOfMemory> {
        let (old, old_size) = (layout(room_of(cell.as_ptr() as usize))?, size_of_cell(cell.as_ptr() as usize));
        // SAFETY: the allocation starts at the prefix and has the layout `old`. The new size makes a valid layout.
        let cell = unsafe {
            let start = alloc::realloc(cell.as_ptr().sub(PREFIX_SIZE), old, layout(size)?.size());
            let start = NonNull::new(start).ok_or(OutOfMemory)?;
            let prefix = start.cast::<Prefix>().as_mut();
            (prefix.size, prefix.slack) = (size, 0);
            start.add(PREFIX_SIZE)
        };
        let address = cell.as_ptr() as usize;
        self.cells[prefix(&address).index.get()] = address;
        self.note_freed(old_size);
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
        self.free_spare();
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
        self.free_spare();
        for index in self.old..self.cells.len() {
            if self.sweep_cell(self.cells[index], side, poison, Self::keep_or_free) {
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
            if !self.sweep_cell(self.cells[self.unswept], side, poison, |_, cell| free(cell)) {
                // The last old cell fills the gap, and the last young one fills that one's.
                self.old -= 1;
                self.move_cell(self.old, self.unswept);
                self.move_cell(self.cells.len() - 1, self.old);
                self.cells.pop();
            }
            count = count.saturating_sub(1 + (before - self.bytes) / BLOCK_SIZE);
        }
    }

    fn keep_or_free(&mut self, cell: usize) {
        if (MIN_SPARE..=SPARE_BYTES - self.spare_bytes).contains(&room_of(cell)) {
            self.spare_bytes += room_of(cell);
            self.spare.push(cell);
        } else {
            free(cell);
        }
    }

    /// Has `dispose` take a cell unless it is marked on `side`, and says whether it lives.
    fn sweep_cell(&mut self, cell: usize, side: usize, poison: bool, dispose: impl Fn(&mut Self, usize)) -> bool {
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
        dispose(self, cell);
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
        self.free_spare();
        self.cells.iter().copied().filter(|&cell| cell != 0).for_each(free);
    }
}
