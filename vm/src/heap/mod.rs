//! Memory for script objects. The heap knows sizes and mark bits, and nothing of what objects hold.
//!
//! A small cell lies in a block of one size class, at a multiple of 16. A large one comes from the system allocator and
//! lies at 8 past a multiple of 16, so an address alone says where its mark is. Nothing moves, and nothing here collects:
//! allocation only counts down the budget.
//!
//! Every cell has two marks. The allocator reads one side and the marker writes one side. They are the same side except
//! while a major collection is marking, so that allocation can go on meanwhile.
//!
//! A minor collection sweeps at once. A major one leaves **chores**, which are done a little at a time: sweeping its blocks and
//! large cells, and giving spare memory back to the system.

mod block;
mod large;
mod pointer;
mod pool;
mod queue;
mod room;
mod shortage;

use std::ptr::NonNull;

use block::Block;
pub use block::{MAX_SMALL, SIZE_CLASSES, cell_size, size_class};
use large::LargeSpace;
pub use pointer::{Gc, Header};
use pool::Pool;
pub(crate) use queue::Queue;
use room::Room;
pub use shortage::Shortage;

/// A size class gets a block only once it has been asked for this much, so that a new runtime stays small.
const LOOSE_BYTES: usize = 2048;
/// How many eighths of a block must be free for it to be reused. Where much survives, filling small holes would scatter
/// objects that belong together, so such a block waits for the next major collection.
const FREE_EIGHTHS: u32 = 1;
const FREE_EIGHTHS_FOR_SPEED: u32 = 4;
/// What one round of chores sweeps: blocks, and large cells as `LargeSpace::sweep_old` counts them.
const SWEPT_BLOCKS: usize = 512;
const SWEPT_CELLS: usize = 2048;

/// An allocation would pass the memory limit, or the system refused it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfMemory;

/// Free cells side by side. Allocation, in compiled code too, moves `cursor` towards `limit`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Run {
    pub cursor: usize,
    pub limit: usize,
}

/// The blocks of one size class.
#[derive(Default)]
struct Blocks {
    /// Where to look for the next run.
    current: Option<(Block, usize)>,
    available: Queue<Block>,
    /// Allocated from since the last collection.
    used: Queue<Block>,
    full: Queue<Block>,
    /// The bytes of its first cells, which were allocated as large ones.
    loose: usize,
}

/// The allocator of one runtime.
#[repr(C)]
pub struct Heap {
    runs: [Run; SIZE_CLASSES],
    /// The bytes that may be allocated before the collector wants to run.
    pub(crate) budget: isize,
    /// The most bytes that scripts may hold.
    pub limit: usize,
    pub shortage: Shortage,
    /// Whether a major collection is checking the collection just before it.
    pub(crate) is_verifying: bool,
    /// How many collections have ended. A pointer that nothing marks is good while this stays the same.
    pub(crate) collections: u32,
    /// The size of the heap when a poll first found it over the limit, while it still is.
    pub(crate) first_refusal: Option<usize>,
    /// Whether much of what is allocated survives. Only then is a huge page worth its fault, which can take milliseconds.
    pub(crate) is_growing_fast: bool,
    mark_side: usize,
    allocation_side: usize,
    /// The bytes marked on the marker's side.
    marked: usize,
    /// The bytes that the last collection kept, plus all allocated since.
    held: usize,
    /// The bytes that objects own outside the heap.
    external: usize,
    room: Room,
    classes: [Blocks; SIZE_CLASSES],
    /// Blocks that nobody has looked at since the last major collection.
    unswept: Queue<Block>,
    pool: Pool,
    large: LargeSpace,
}

impl Heap {
    pub const RUNS_OFFSET: usize = std::mem::offset_of!(Self, runs);
    pub const BUDGET_OFFSET: usize = std::mem::offset_of!(Self, budget);

    pub(crate) fn new() -> Self {
        Self {
            runs: [Run::default(); SIZE_CLASSES],
            budget: 0,
            limit: usize::MAX,
            shortage: Shortage::default(),
            is_verifying: false,
            collections: 0,
            first_refusal: None,
            is_growing_fast: false,
            mark_side: 0,
            allocation_side: 0,
            marked: 0,
            held: 0,
            external: 0,
            room: Room::default(),
            classes: Default::default(),
            unswept: Queue::default(),
            pool: Pool::default(),
            large: LargeSpace::default(),
        }
    }

    /// The bytes in use, garbage included.
    pub fn size(&self) -> usize {
        self.held + self.external - self.runs.iter().map(|run| run.limit - run.cursor).sum::<usize>()
    }

    /// Counts memory that an object owns outside the heap.
    pub(crate) fn charge(&mut self, bytes: usize) {
        self.external += bytes;
        self.budget = self.budget.saturating_sub_unsigned(bytes);
    }

    /// Undoes [`Heap::charge`].
    pub(crate) fn refund(&mut self, bytes: usize) {
        self.external -= bytes;
    }

    /// Takes a cell from the current run of its class, if there is one.
    #[inline(always)]
    pub(crate) fn bump(&mut self, class: usize) -> Option<NonNull<u8>> {
        let run = &mut self.runs[class];
        let address = run.cursor;
        if address == run.limit {
            return None;
        }
        run.cursor = address + cell_size(class);
        // SAFETY: a run that is not empty lies in a block.
        Some(unsafe { NonNull::new_unchecked(address as *mut u8) })
    }

    /// Finds a new run for `class` and takes a cell from it.
    pub(crate) fn refill(&mut self, class: usize) -> NonNull<u8> {
        if self.classes[class].loose < LOOSE_BYTES
            && let Ok(cell) = self.allocate_large(cell_size(class))
        {
            self.classes[class].loose += cell_size(class);
            return cell;
        }
        loop {
            if let Some((block, from)) = self.classes[class].current
                && let Some(run) = block.free_run(from, self.allocation_side)
            {
                self.classes[class].current = Some((block, run.limit));
                self.runs[class] = run;
                self.held += run.limit - run.cursor;
                self.budget -= (run.limit - run.cursor) as isize;
                return self.bump(class).expect("a free run holds a cell");
            }
            let block = self.next_block(class);
            if let Some(next) = self.classes[class].available.back_mut() {
                next.prefetch_marks(self.allocation_side);
            }
            self.classes[class].used.push_back(block);
            self.classes[class].current = Some((block, block.address()));
        }
    }

    fn next_block(&mut self, class: usize) -> Block {
        // Sweeping is bounded, or one allocation could walk a whole heap of full blocks.
        for _ in 0..64 {
            if let Some(block) = self.classes[class].available.pop_back() {
                return block;
            }
            if self.pool.has_block() || self.sweep_blocks(1) {
                break;
            }
        }
        self.classes[class].available.pop_back().unwrap_or_else(|| self.pool.take(class, self.prefers_speed()))
    }

    /// Whether to spend memory for speed. A limit counts every resident block, so it forbids that.
    fn prefers_speed(&self) -> bool {
        self.is_growing_fast && self.limit == usize::MAX
    }

    /// Allocates a large cell, without asking the limit.
    pub(crate) fn allocate_large(&mut self, size: usize) -> Result<NonNull<u8>, OutOfMemory> {
        let cell = self.large.allocate(size)?;
        self.held += size;
        self.budget = self.budget.saturating_sub_unsigned(size);
        Ok(cell)
    }

    /// Resizes a large cell that has one owner, who must forget the old address.
    pub(crate) fn resize_large(&mut self, cell: NonNull<u8>, size: usize) -> Result<NonNull<u8>, OutOfMemory> {
        let old = large::size_of_cell(cell.as_ptr() as usize);
        let cell = self.large.resize(cell, size)?;
        self.held = self.held + size - old;
        if self.is_marked(cell.as_ptr() as usize) {
            self.marked = self.marked + size - old;
        }
        self.budget = self.budget.saturating_sub_unsigned(size.saturating_sub(old));
        Ok(cell)
    }

    /// The size of a cell, if it is large.
    #[inline]
    pub(crate) fn large_size(&self, address: usize) -> Option<usize> {
        large::is_large(address).then(|| large::size_of_cell(address))
    }

    /// Frees a cell that has one owner, at once if it is large.
    pub(crate) fn release(&mut self, address: usize) {
        if large::is_large(address) {
            let size = large::size_of_cell(address);
            self.held -= size;
            if self.is_marked(address) {
                self.marked -= size;
            }
            self.large.release(address);
        }
    }

    #[inline]
    pub(crate) fn is_marked(&self, address: usize) -> bool {
        Self::is_marked_on(self.mark_side, address)
    }

    /// Prefetches the marks of the block that an address lies in. Any address will do.
    #[inline(always)]
    pub(crate) fn prefetch_mark(&self, address: usize) {
        Block::containing(address).prefetch_marks(self.mark_side);
    }

    #[inline]
    fn is_marked_on(side: usize, address: usize) -> bool {
        if large::is_large(address) {
            large::is_marked(address, side)
        } else {
            Block::containing(address).is_marked(address, side)
        }
    }

    /// Marks a cell, and says whether it was unmarked.
    #[inline(always)]
    pub(crate) fn mark(&mut self, address: usize) -> bool {
        debug_assert!(
            !self.is_verifying || Self::is_marked_on(self.allocation_side, address),
            "a collection freed a reachable object"
        );
        let size = if large::is_large(address) {
            large::mark(address, self.mark_side)
        } else {
            Block::containing(address).mark(address, self.mark_side)
        };
        self.marked += size;
        size != 0
    }

    /// Whether a major collection is under way.
    #[inline]
    pub(crate) fn is_marking(&self) -> bool {
        self.mark_side != self.allocation_side
    }

    /// Whether memory is left to sweep, or to give back.
    pub(crate) fn has_chores(&self) -> bool {
        self.unswept.len() > 0 || !self.large.is_swept() || self.pool.has_surplus()
    }

    /// Does so many `rounds` of that, each of which takes little time.
    pub(crate) fn do_chores(&mut self, rounds: usize) {
        for _ in 0..rounds {
            if !self.has_chores() {
                break;
            }
            self.sweep_blocks(SWEPT_BLOCKS);
            self.large.sweep_old(self.allocation_side, SWEPT_CELLS, false);
            if self.pool.has_surplus() {
                self.pool.trim_chunk();
            }
        }
    }

    /// Sweeps all that the last major collection has left.
    fn sweep(&mut self) {
        self.sweep_blocks(usize::MAX);
        self.large.sweep_old(self.allocation_side, usize::MAX, false);
    }

    /// Sorts up to `count` blocks left by the last major collection, and says whether none remain.
    fn sweep_blocks(&mut self, count: usize) -> bool {
        for _ in 0..count {
            let Some(block) = self.unswept.pop_back() else { break };
            block.clear_marks(1 - self.allocation_side);
            self.sort(block, FREE_EIGHTHS);
        }
        self.unswept.len() == 0
    }

    /// Lists a block for reuse if so many `eighths` of it are free.
    fn sort(&mut self, block: Block, eighths: u32) {
        let (live, capacity) = block.occupancy(self.allocation_side);
        let blocks = &mut self.classes[block.class()];
        if live == 0 {
            self.pool.give(block);
        } else if (capacity - live) * 8 < capacity * eighths {
            blocks.full.push_back(block);
        } else {
            blocks.available.push_back(block);
        }
    }

    /// Makes every cell unmarked, for the marker alone.
    pub(crate) fn begin_major(&mut self) {
        self.sweep();
        self.pool.plan_trim(self.held);
        self.mark_side = 1 - self.allocation_side;
        self.marked = 0;
    }

    /// Frees what is unmarked.
    pub(crate) fn end_collection(&mut self, poison: bool) {
        let major = self.is_marking();
        self.allocation_side = self.mark_side;
        self.runs = [Run::default(); SIZE_CLASSES];
        self.held = self.marked;
        if major {
            self.room.forget_assurance();
            self.large.begin_sweep();
            self.large.sweep_old(self.mark_side, if poison { usize::MAX } else { SWEPT_CELLS }, poison);
        } else {
            self.large.sweep_young(self.mark_side, poison);
        }
        let eighths = if self.prefers_speed() { FREE_EIGHTHS_FOR_SPEED } else { FREE_EIGHTHS };
        for class in 0..SIZE_CLASSES {
            let blocks = &mut self.classes[class];
            blocks.current = None;
            let mut used = std::mem::take(&mut blocks.used);
            if major {
                [&mut blocks.full, &mut blocks.available, &mut used].into_iter().for_each(|it| self.unswept.append(it));
            }
            while let Some(block) = used.pop_back() {
                if poison {
                    block.poison_unmarked(self.mark_side);
                }
                self.sort(block, eighths);
            }
            self.classes[class].used = used;
        }
        if major && poison {
            self.unswept.iter().for_each(|block| block.poison_unmarked(self.mark_side));
        }
    }

    /// Sweeps everything, and hands spare memory back to the system.
    pub(crate) fn trim(&mut self) {
        self.is_growing_fast = false;
        self.sweep();
        self.pool.plan_trim(self.held);
        self.do_chores(usize::MAX);
        self.large.free_spare();
        self.reduce_waste();
    }

    /// Gives the system the pages of all empty blocks, which a nursery will fault in again.
    pub(crate) fn discard_empty_blocks(&mut self) {
        self.pool.discard_empty();
    }
}
