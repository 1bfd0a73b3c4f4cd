//! Blocks of equal cells, with a mark bit for every 16 bytes.

use std::cell::Cell;

use super::Run;

pub(super) const BLOCK_SIZE: usize = 4096;
const GRANULE: usize = 16;
const WORDS: usize = BLOCK_SIZE / GRANULE / 64;
const FIRST_CELL: usize = size_of::<BlockHeader>().next_multiple_of(GRANULE);

/// The number of size classes.
pub const SIZE_CLASSES: usize = 22;
/// The largest cell that lies in a block.
pub const MAX_SMALL: usize = 992;
/// Past 256 bytes, the sizes that waste the least of a block.
const WIDE_SIZES: [usize; SIZE_CLASSES - 16] = [320, 400, 496, 656, 800, MAX_SMALL];

/// The class whose cells hold `size` bytes, for `size` in `1..=MAX_SMALL`.
#[inline(always)]
pub fn size_class(size: usize) -> usize {
    if size <= 256 { (size - 1) / GRANULE } else { 16 + WIDE_SIZES.iter().filter(|&&wide| wide < size).count() }
}

/// The size of the cells of `class`.
#[inline(always)]
pub fn cell_size(class: usize) -> usize {
    if class < 16 { (class + 1) * GRANULE } else { WIDE_SIZES[class - 16] }
}

#[repr(C)]
struct BlockHeader {
    cell_size: u16,
    capacity: u16,
    class: u8,
    marks: [[Cell<u64>; WORDS]; 2],
}

/// The address of a block that the pool owns.
#[derive(Clone, Copy)]
pub(super) struct Block(usize);

impl Block {
    /// Makes an empty block.
    ///
    /// # Safety
    /// `address` is the aligned start of `BLOCK_SIZE` bytes that nothing else uses.
    pub(super) unsafe fn format(address: usize, class: usize) -> Self {
        let size = cell_size(class);
        let header = BlockHeader {
            cell_size: size as u16,
            capacity: ((BLOCK_SIZE - FIRST_CELL) as u32 / size as u32) as u16,
            class: class as u8,
            marks: Default::default(),
        };
        // SAFETY: the caller gives us the memory.
        unsafe { (address as *mut BlockHeader).write(header) };
        Self(address)
    }

    #[inline(always)]
    pub(super) fn containing(cell: usize) -> Self {
        Self(cell & !(BLOCK_SIZE - 1))
    }

    #[inline(always)]
    fn header(&self) -> &BlockHeader {
        // SAFETY: a `Block` names a formatted block, which lives while any of its cells does.
        unsafe { &*(self.0 as *const BlockHeader) }
    }

    pub(super) fn address(self) -> usize {
        self.0
    }

    pub(super) fn class(self) -> usize {
        self.header().class.into()
    }

    pub(super) fn first_cell(self) -> usize {
        self.0 + FIRST_CELL
    }

    fn end(self) -> usize {
        self.first_cell() + usize::from(self.header().capacity) * usize::from(self.header().cell_size)
    }

    #[inline(always)]
    fn bit(&self, cell: usize, side: usize) -> (&Cell<u64>, u64) {
        let granule = cell % BLOCK_SIZE / GRANULE;
        (&self.header().marks[side & 1][granule / 64], 1 << (granule % 64))
    }

    #[inline(always)]
    pub(super) fn is_marked(self, cell: usize, side: usize) -> bool {
        let (word, bit) = self.bit(cell, side);
        word.get() & bit != 0
    }

    /// Marks a cell. Gives its size, or 0 if it was marked before.
    #[inline(always)]
    pub(super) fn mark(self, cell: usize, side: usize) -> usize {
        let (word, bit) = self.bit(cell, side);
        if word.get() & bit != 0 {
            return 0;
        }
        word.set(word.get() | bit);
        self.header().cell_size.into()
    }

    pub(super) fn clear_marks(self, side: usize) {
        self.header().marks[side].iter().for_each(|word| word.set(0));
    }

    /// How many cells are marked, and how many there are.
    pub(super) fn occupancy(self, side: usize) -> (u32, u32) {
        let header = self.header();
        (header.marks[side].iter().map(|word| word.get().count_ones()).sum(), header.capacity.into())
    }

    /// The first unmarked cells at or after the cell `from`.
    pub(super) fn free_run(self, from: usize, side: usize) -> Option<Run> {
        let (end, size) = (self.end(), usize::from(self.header().cell_size));
        let mut cursor = from;
        while cursor < end && self.is_marked(cursor, side) {
            cursor += size;
        }
        if cursor >= end {
            return None;
        }
        let granule = (cursor - self.0) / GRANULE;
        let mut mask = u64::MAX << (granule % 64);
        for index in granule / 64..WORDS {
            let word = self.header().marks[side][index].get() & mask;
            if word != 0 {
                return Some(Run { cursor, limit: self.0 + (index * 64 + word.trailing_zeros() as usize) * GRANULE });
            }
            mask = u64::MAX;
        }
        Some(Run { cursor, limit: end })
    }

    /// Overwrites the free cells, so that a stale pointer shows itself.
    pub(super) fn poison_unmarked(self, side: usize) {
        let mut from = self.first_cell();
        while let Some(run) = self.free_run(from, side) {
            // SAFETY: the run lies in this block, and its cells are dead.
            unsafe { (run.cursor as *mut u8).write_bytes(0xDB, run.limit - run.cursor) };
            from = run.limit;
        }
    }
}
