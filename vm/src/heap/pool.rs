//! Empty blocks, cut from chunks of system memory.

use std::alloc::{self, Layout};

use super::block::{BLOCK_SIZE, Block};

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
        self.fresh = address..address + size;
    }

    /// Frees the chunks that are wholly empty, but for those that a heap of `live` bytes will soon want.
    pub(super) fn trim(&mut self, live: usize) {
        let Some(mut excess) = (self.free.len() * BLOCK_SIZE).checked_sub(live + SPARE_BYTES) else { return };
        self.free.sort_unstable();
        let free = &mut self.free;
        self.chunks.retain(|chunk| {
            let size = chunk.layout.size();
            let first = free.partition_point(|&block| block < chunk.address);
            let end = first + size / BLOCK_SIZE;
            let unwanted = size <= excess && free.get(end - 1) == Some(&(chunk.address + size - BLOCK_SIZE));
            if unwanted {
                free.drain(first..end);
                excess -= size;
            }
            !unwanted
        });
    }
}
