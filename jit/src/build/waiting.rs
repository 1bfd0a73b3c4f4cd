//! The paths of one function that wait at later instructions, or at the start of a loop.

use super::state::State;

/// Paths by instruction, the earliest instruction last. Those at one instruction are in the order of their arrival.
#[derive(Default)]
pub(super) struct Waiting(Vec<(usize, State)>);

impl Waiting {
    /// How many wait at `pc` or later.
    fn count_from(&self, pc: usize) -> usize {
        self.0.partition_point(|path| path.0 >= pc)
    }

    pub fn add(&mut self, pc: usize, state: State) {
        self.0.insert(self.count_from(pc), (pc, state));
    }

    pub fn append(&mut self, other: Self) {
        other.0.into_iter().for_each(|(pc, state)| self.add(pc, state));
    }

    /// The first instruction from `pc` on at which a path waits.
    pub fn first_from(&self, pc: usize) -> Option<usize> {
        self.0[..self.count_from(pc)].last().map(|path| path.0)
    }

    /// Takes the paths that wait at `pc`.
    pub fn take(&mut self, pc: usize) -> impl ExactSizeIterator<Item = State> {
        self.0.drain(self.count_from(pc + 1)..self.count_from(pc)).map(|path| path.1)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut State> {
        self.0.iter_mut().map(|path| &mut path.1)
    }

    pub fn retain(&mut self, is_kept: impl Fn(&State) -> bool) {
        self.0.retain(|path| is_kept(&path.1));
    }
}
