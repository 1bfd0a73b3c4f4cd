//! Blocks of equal cells, with a mark bit for every 16 bytes.
//!
//! Blocks lie in aligned **regions**. The first block of a region is its [`Directory`], which describes the others. Marks at the
//! start of each block would all compete for one set of the processor's cache, and take a page each in its TLB.

use std::cell::Cell;
use std::mem::offset_of;

use super::Run;
use crate::platform;

pub(super) const BLOCK_SIZE: usize = 4096;
/// Every runtime takes at least this much address space.
pub(super) const REGION_SIZE: usize = 32 * BLOCK_SIZE;
/// How many blocks of a region hold cells.
const BLOCKS: usize = REGION_SIZE / BLOCK_SIZE - 1;
const GRANULE: usize = 16;
const WORDS: usize = BLOCK_SIZE / GRANULE / 64;

/// The number of size classes.
pub const SIZE_CLASSES: usize = 22;
/// The largest cell that lies in a block.
pub const MAX_SMALL: usize = 1024;
/// Past 256 bytes, the sizes that waste the least of a block.
const WIDE_SIZES: [usize; SIZE_CLASSES - 16] = [336, 400, 512, 672, 816, MAX_SMALL];
/// How many cells a block has, by their size in granules. It saves the allocator a division for each free run.
const CAPACITIES: [u16; MAX_SMALL / GRANULE + 1] = {
    let (mut capacities, mut granules) = ([0; _], 1);
    while granules <= MAX_SMALL / GRANULE {
        capacities[granules] = (BLOCK_SIZE / GRANULE / granules) as u16;
        granules += 1;
    }
    capacities
};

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

/// Only the entries of formatted blocks are initialised.
#[repr(C)]
struct Directory {
    /// For each side, the marks of each block.
    marks: [[Marks; BLOCKS]; 2],
    /// The size of each block's cells, in granules.
    sizes: [u8; BLOCKS],
}

type Marks = [Cell<u64>; WORDS];

const _: () = assert!(size_of::<Directory>() <= BLOCK_SIZE);

/// The address of a block that the pool owns.
#[derive(Clone, Copy)]
pub(super) struct Block(usize);

impl Block {
    /// Makes an empty block.
    ///
    /// # Safety
    /// `address` is the start of a block that nothing else uses, after the directory of a region that the caller owns.
    pub(super) unsafe fn format(address: usize, class: usize) -> Self {
        let block = Self(address);
        // SAFETY: the caller gives us the block, and so its entries.
        unsafe {
            block.size_entry().write((cell_size(class) / GRANULE) as u8);
            (0..2).for_each(|side| block.marks_entry(side).write(Marks::default()));
        }
        block
    }

    #[inline(always)]
    pub(super) fn containing(cell: usize) -> Self {
        Self(cell & !(BLOCK_SIZE - 1))
    }

    /// Its entry in the array that lies at an `offset` in its directory.
    #[inline(always)]
    fn entry<T>(self, offset: usize) -> *mut T {
        let (directory, index) = (self.0 & !(REGION_SIZE - 1), self.0 % REGION_SIZE / BLOCK_SIZE);
        ((directory + offset) as *mut T).wrapping_add(index).wrapping_sub(1)
    }

    #[inline(always)]
    fn size_entry(self) -> *mut u8 {
        self.entry(offset_of!(Directory, sizes))
    }

    #[inline(always)]
    fn marks_entry(self, side: usize) -> *mut Marks {
        self.entry(offset_of!(Directory, marks) + (side & 1) * size_of::<[Marks; BLOCKS]>())
    }

    #[inline(always)]
    fn cell_size(self) -> usize {
        // SAFETY: a `Block` names a formatted block, whose directory lives while any of its cells does.
        usize::from(unsafe { *self.size_entry() }) * GRANULE
    }

    #[inline(always)]
    fn marks(&self, side: usize) -> &Marks {
        // SAFETY: as for its size.
        unsafe { &*self.marks_entry(side) }
    }

    /// Any address will do for the block.
    #[inline(always)]
    pub(super) fn prefetch_marks(self, side: usize) {
        platform::prefetch(self.marks_entry(side).addr());
    }

    pub(super) fn address(self) -> usize {
        self.0
    }

    pub(super) fn class(self) -> usize {
        size_class(self.cell_size())
    }

    fn capacity(self) -> u32 {
        CAPACITIES[self.cell_size() / GRANULE].into()
    }

    #[inline(always)]
    fn bit(&self, cell: usize, side: usize) -> (&Cell<u64>, u64) {
        let granule = cell % BLOCK_SIZE / GRANULE;
        (&self.marks(side)[granule / 64], 1 << (granule % 64))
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
        self.cell_size()
    }

    pub(super) fn clear_marks(self, side: usize) {
        self.marks(side).iter().for_each(|word| word.set(0));
    }

    /// How many cells are marked, and how many there are.
    pub(super) fn occupancy(self, side: usize) -> (u32, u32) {
        (self.marks(side).iter().map(|word| word.get().count_ones()).sum(), self.capacity())
    }

    /// The first unmarked cells at or after the cell `from`.
    pub(super) fn free_run(self, from: usize, side: usize) -> Option<Run> {
        let size = self.cell_size();
        let end = self.0 + self.capacity() as usize * size;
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
            let word = self.marks(side)[index].get() & mask;
            if word != 0 {
                return Some(Run { cursor, limit: self.0 + (index * 64 + word.trailing_zeros() as usize) * GRANULE });
            }
            mask = u64::MAX;
        }
        Some(Run { cursor, limit: end })
    }

    /// Overwrites the free cells, so that a stale pointer shows itself.
    pub(super) fn poison_unmarked(self, side: usize) {
        let mut from = self.0;
        while let Some(run) = self.free_run(from, side) {
            // SAFETY: the run lies in this block, and its cells are dead.
            unsafe { (run.cursor as *mut u8).write_bytes(0xDB, run.limit - run.cursor) };
            from = run.limit;
        }
    }
}
