//! Empty blocks, cut from chunks of system memory, each of which starts a region.
//!
//! The lowest block is taken first. So a nursery runs through memory in order, and the highest chunks come to be unused.

use super::block::{BLOCK_SIZE, Block, REGION_SIZE};
use crate::platform::{self, HUGE_PAGE, Pages};

/// A directory, and enough blocks for a new runtime with its libraries.
const FIRST_CHUNK: usize = 5 * BLOCK_SIZE;
/// A pool of less than this grows by small chunks.
const SMALL_POOL: usize = 640 << 10;
/// Not quite a region, so that the allocator has room for its own header before the next.
const SMALL_CHUNK: usize = REGION_SIZE - BLOCK_SIZE;
const MAX_CHUNK: usize = HUGE_PAGE;
/// Empty blocks that are kept however small the heap is, since the next nursery needs them.
const SPARE_BYTES: usize = 4 << 20;

/// What an empty block is.
#[derive(Clone, Copy)]
enum Vacancy {
    /// It takes up memory.
    Resident,
    /// It was never touched, or the system has taken its pages.
    Untouched,
}

/// Some of the blocks of a chunk, by index.
#[derive(Default)]
struct BlockSet([u64; MAX_CHUNK / BLOCK_SIZE / 64]);

impl BlockSet {
    fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    fn insert(&mut self, index: usize) {
        self.0[index / 64] |= 1 << (index % 64);
    }

    fn pop_first(&mut self) -> Option<usize> {
        let (place, word) = self.0.iter_mut().enumerate().find(|(_, word)| **word != 0)?;
        let bit = word.trailing_zeros() as usize;
        *word &= *word - 1;
        Some(place * 64 + bit)
    }
}

struct Chunk {
    pages: Pages,
    /// By [`Vacancy`].
    empty: [BlockSet; 2],
}

impl Chunk {
    fn is_unused(&self) -> bool {
        let (empty, size) = (self.empty.iter().map(BlockSet::len).sum::<usize>(), self.pages.size());
        (empty + size.div_ceil(REGION_SIZE)) * BLOCK_SIZE == size
    }
}

#[derive(Default)]
pub(super) struct Pool {
    /// In the order of their addresses.
    chunks: Vec<Chunk>,
    /// By [`Vacancy`]: how many blocks are empty, and how many chunks from the first have none of them.
    empty: [usize; 2],
    skipped: [usize; 2],
    chunk_bytes: usize,
    /// The bytes of empty blocks that are yet to be given back to the system.
    surplus: usize,
}

impl Pool {
    /// Whether a block can be had without touching new memory.
    pub(super) fn has_block(&self) -> bool {
        self.empty[Vacancy::Resident as usize] > 0
    }

    /// An empty block of `class`. If the pool has to grow, it `may_use_huge_pages`, which are resident as a whole.
    pub(super) fn take(&mut self, class: usize, may_use_huge_pages: bool) -> Block {
        if self.empty == [0, 0] {
            self.grow(may_use_huge_pages);
        }
        let address = self.remove_lowest(if self.has_block() { Vacancy::Resident } else { Vacancy::Untouched });
        platform::prefetch(address + BLOCK_SIZE);
        // SAFETY: the address is an unused, aligned block of one of our chunks.
        unsafe { Block::format(address, class) }
    }

    pub(super) fn give(&mut self, block: Block) {
        self.insert(block.address(), Vacancy::Resident);
    }

    fn insert(&mut self, address: usize, vacancy: Vacancy) {
        let (index, vacancy) = (self.chunks_up_to(address) - 1, vacancy as usize);
        let chunk = &mut self.chunks[index];
        chunk.empty[vacancy].insert((address - chunk.pages.address()) / BLOCK_SIZE);
        self.empty[vacancy] += 1;
        self.skipped[vacancy] = self.skipped[vacancy].min(index);
    }

    /// There must be such a block.
    fn remove_lowest(&mut self, vacancy: Vacancy) -> usize {
        let vacancy = vacancy as usize;
        self.empty[vacancy] -= 1;
        loop {
            let chunk = &mut self.chunks[self.skipped[vacancy]];
            match chunk.empty[vacancy].pop_first() {
                Some(index) => return chunk.pages.address() + index * BLOCK_SIZE,
                None => self.skipped[vacancy] += 1,
            }
        }
    }

    /// How many chunks start at or below an address.
    fn chunks_up_to(&self, address: usize) -> usize {
        self.chunks.partition_point(|chunk| chunk.pages.address() <= address)
    }

    #[cold]
    fn grow(&mut self, may_use_huge_pages: bool) {
        let pages = if self.chunk_bytes < SMALL_POOL {
            // A mapping takes long to make, and lies too far from the context for compiled code to address it from there.
            platform::avoid_mappings_up_to(SMALL_CHUNK + REGION_SIZE);
            Pages::new(if self.chunks.is_empty() { FIRST_CHUNK } else { SMALL_CHUNK }, REGION_SIZE)
        } else {
            may_use_huge_pages.then(Pages::huge).flatten().unwrap_or_else(|| Pages::new(MAX_CHUNK, REGION_SIZE))
        };
        let (start, size) = (pages.address(), pages.size());
        self.chunks.insert(self.chunks_up_to(start), Chunk { pages, empty: Default::default() });
        self.chunk_bytes += size;
        let blocks = (start..start + size).step_by(BLOCK_SIZE).filter(|block| !block.is_multiple_of(REGION_SIZE));
        blocks.for_each(|block| self.insert(block, Vacancy::Untouched));
    }

    /// The bytes of the blocks that take up memory, empty ones too.
    pub(super) fn resident_bytes(&self) -> usize {
        self.chunk_bytes - self.empty[Vacancy::Untouched as usize] * BLOCK_SIZE
    }

    /// Gives the system the pages of the empty blocks, where it takes them.
    pub(super) fn discard_empty(&mut self) {
        let blocks: Vec<_> =
            std::iter::from_fn(|| self.has_block().then(|| self.remove_lowest(Vacancy::Resident))).collect();
        for run in blocks.chunk_by(|left, right| left + BLOCK_SIZE == *right) {
            // SAFETY: the blocks are ours, and empty.
            let is_taken = unsafe { platform::discard_pages(run[0]..run[0] + run.len() * BLOCK_SIZE) };
            let vacancy = if is_taken { Vacancy::Untouched } else { Vacancy::Resident };
            run.iter().for_each(|&block| self.insert(block, vacancy));
        }
    }

    /// Decides to give back the empty blocks, but for those that a heap of `live` bytes will soon want.
    pub(super) fn plan_trim(&mut self, live: usize) {
        self.surplus = (self.empty.iter().sum::<usize>() * BLOCK_SIZE).saturating_sub(live + SPARE_BYTES);
    }

    pub(super) fn has_surplus(&self) -> bool {
        self.surplus > 0
    }

    /// Frees one unused chunk of the surplus.
    pub(super) fn trim_chunk(&mut self) {
        let is_unwanted = |chunk: &Chunk| chunk.pages.size() <= self.surplus && chunk.is_unused();
        let Some(index) = self.chunks.iter().rposition(is_unwanted) else {
            self.surplus = 0;
            return;
        };
        let chunk = self.chunks.remove(index);
        for (vacancy, blocks) in chunk.empty.iter().enumerate() {
            self.empty[vacancy] -= blocks.len();
            self.skipped[vacancy] = self.skipped[vacancy].min(index);
        }
        self.surplus -= chunk.pages.size();
        self.chunk_bytes -= chunk.pages.size();
    }
}
