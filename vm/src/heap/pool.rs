//! Empty blocks, cut from chunks of system memory.

use std::alloc::{self, Layout};

use super::block::{BLOCK_SIZE, Block};
use crate::platform;

/// Enough for a new runtime with its libraries.
const FIRST_CHUNK: usize = 6 * BLOCK_SIZE;
const MAX_CHUNK: usize = 256 * BLOCK_SIZE;
/// Empty blocks that are kept however small the heap is, since the next nursery needs them.
const SPARE_BYTES: usize = 4 << 20;

struct Chunk {
    address: usize,
    layout: Layout,
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: `Pool::grow` allocated the chunk with this layout.
        unsafe { alloc::dealloc(self.address as *mut u8, self.layout) };
    }
}

#[derive(Default)]
pub(super) struct Pool {
    chunks: Vec<Chunk>,
    free: Vec<usize>,
    /// How many of those, from the first, the system has taken the pages of.
    discarded: usize,
    chunk_bytes: usize,
    /// The part of the newest chunk that was never touched.
    fresh: std::ops::Range<usize>,
}

impl Pool {
    /// Whether a block can be had without touching new memory.
    pub(super) fn has_block(&self) -> bool {
        !self.free.is_empty()
    }

    pub(super) fn take(&mut self, class: usize) -> Block {
        let address = self.free.pop().unwrap_or_else(|| {
            if self.fresh.is_empty() {
                self.grow();
            }
            self.fresh.start += BLOCK_SIZE;
            self.fresh.start - BLOCK_SIZE
        });
        self.discarded = self.discarded.min(self.free.len());
        // SAFETY: the address is an unused, aligned block of one of our chunks.
        unsafe { Block::format(address, class) }
    }

    pub(super) fn give(&mut self, block: Block) {
        self.free.push(block.address());
    }

    #[cold]
    fn grow(&mut self) {
        let size = (FIRST_CHUNK << self.chunks.len().min(8)).min(MAX_CHUNK);
        let layout = Layout::from_size_align(size, BLOCK_SIZE).expect("a chunk's layout is valid");
        // SAFETY: the size is not zero.
        let address = unsafe { alloc::alloc(layout) } as usize;
        if address == 0 {
            alloc::handle_alloc_error(layout);
        }
        self.chunks.push(Chunk { address, layout });
        self.chunk_bytes += size;
        self.fresh = address..address + size;
    }

    /// The bytes of the blocks that take up memory, empty ones too.
    pub(super) fn resident_bytes(&self) -> usize {
        self.chunk_bytes - self.fresh.len() - self.discarded * BLOCK_SIZE
    }

    /// Gives the system the pages of the empty blocks, where it takes them.
    pub(super) fn discard_empty(&mut self) {
        let resident = &mut self.free[self.discarded..];
        resident.sort_unstable();
        for run in resident.chunk_by(|left, right| left + BLOCK_SIZE == *right) {
            // SAFETY: the blocks are ours, and empty.
            if !unsafe { platform::discard_pages(run[0]..run[0] + run.len() * BLOCK_SIZE) } {
                break;
            }
            self.discarded += run.len();
        }
    }

    /// Frees the chunks that are wholly empty, but for those that a heap of `live` bytes will soon want.
    pub(super) fn trim(&mut self, live: usize) {
        let Some(mut excess) = (self.free.len() * BLOCK_SIZE).checked_sub(live + SPARE_BYTES) else { return };
        self.free.sort_unstable();
        self.discarded = 0;
        let free = &mut self.free;
        self.chunks.retain(|chunk| {
            let size = chunk.layout.size();
            let first = free.partition_point(|&block| block < chunk.address);
            let end = first + size / BLOCK_SIZE;
            let unwanted = size <= excess && free.get(end - 1) == Some(&(chunk.address + size - BLOCK_SIZE));
            if unwanted {
                free.drain(first..end);
                (excess, self.chunk_bytes) = (excess - size, self.chunk_bytes - size);
            }
            !unwanted
        });
    }
}
