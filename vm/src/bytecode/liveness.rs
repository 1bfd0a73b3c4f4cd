//! Which registers matter before each instruction.
//!
//! Being in scope counts as a use of a local, so its register is live from the moment that it is written, even when
//! its scope starts later. Only locals are live across a backward jump, and those are in scope at the jump itself. So
//! one backward pass that ignores such jumps is exact. [`verify`](super::verify) checks this.

use super::register_set::WORD_BITS;
use super::{Prototype, RegisterSet};

/// A row of bits for each instruction, as wide as the frame needs.
#[derive(Debug)]
pub(crate) struct Liveness {
    words_per_row: usize,
    words: Box<[u64]>,
}

impl Prototype {
    /// The registers that a later instruction may read, or that belong to locals, just before instruction `pc`.
    ///
    /// All have been written, and none is a call's header. [`OPEN`](super::OPEN) values are not among them.
    #[inline]
    pub fn live_in(&self, pc: usize) -> RegisterSet {
        self.liveness.get_or_init(|| Liveness::of(self)).row(pc)
    }
}

impl Liveness {
    pub(super) fn of(prototype: &Prototype) -> Self {
        let mut liveness = Self::of_scopes(prototype);
        for (pc, instruction) in prototype.code.iter().enumerate().rev() {
            let mut live = RegisterSet::default();
            if instruction.falls_through() {
                live = liveness.row(pc + 1);
                if instruction.target().is_none_or(|target| target > pc) {
                    instruction.results().for_each(|register| live.remove(register));
                }
            }
            if let Some(target) = instruction.target().filter(|&target| target > pc) {
                live |= liveness.row(target);
            }
            live |= prototype.reads(pc);
            let row = &mut liveness.words[pc * liveness.words_per_row..][..liveness.words_per_row];
            row.iter_mut().zip(live.0).for_each(|(word, bits)| *word |= bits);
        }
        liveness
    }

    /// Flips a local's bit at both ends of its scope, and then carries each row into the next.
    fn of_scopes(prototype: &Prototype) -> Self {
        let words_per_row = usize::from(prototype.frame_size).div_ceil(WORD_BITS);
        let mut words = vec![0; (prototype.code.len() + 1) * words_per_row].into_boxed_slice();
        for local in &prototype.locals {
            let register = usize::from(local.register);
            for pc in [local.start, local.end] {
                words[pc as usize * words_per_row + register / WORD_BITS] ^= 1 << (register % WORD_BITS);
            }
        }
        for index in words_per_row..words.len() {
            words[index] ^= words[index - words_per_row];
        }
        Self { words_per_row, words }
    }

    #[inline]
    pub(super) fn row(&self, pc: usize) -> RegisterSet {
        let row = &self.words[pc * self.words_per_row..][..self.words_per_row];
        RegisterSet(std::array::from_fn(|index| row.get(index).copied().unwrap_or(0)))
    }
}
