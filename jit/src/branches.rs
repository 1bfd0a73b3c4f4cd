//! The branch profile of a function: quick code counts which way its branches go, and thorough code is built by that.

use std::cell::Cell;

use foldhash::HashMap;

/// With fewer runs than this, a branch has no profile.
const MIN_RUNS: u32 = 32;

/// What a branch asks. With its instruction, that names it in every compilation.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Question {
    /// Whether a comparison or a test goes on to the next instruction.
    FallsThrough,
    /// Whether the operand with this index is a number, or given that, an integer.
    IsNumber(u8),
    IsInteger(u8),
    /// Whether an index is within the array part.
    IsInArray,
    /// Whether there is room to append.
    HasRoom,
}

/// How often a branch has run, and how often the answer was yes. Compiled code has the addresses of both.
#[derive(Default)]
pub struct Counts {
    pub runs: Cell<u32>,
    pub yeses: Cell<u32>,
}

impl Counts {
    fn clear(&self) {
        self.runs.set(0);
        self.yeses.set(0);
    }
}

/// See the module.
#[derive(Default)]
pub struct Branches {
    counts: HashMap<(usize, Question), Box<Counts>>,
    /// How many side paths the function's loops have taken since it was profiled. Thorough code counts them.
    pub side_trips: Cell<i64>,
    /// How often the profile has been started again.
    pub renewals: u32,
}

impl Branches {
    /// The counts of a branch, which stay where they are for as long as the profile lasts.
    pub fn counts(&mut self, pc: usize, question: Question) -> &Counts {
        self.counts.entry((pc, question)).or_default()
    }

    /// The share of its runs in which the answer was yes.
    pub fn share(&self, pc: usize, question: Question) -> Option<f32> {
        let counts = self.counts.get(&(pc, question)).filter(|counts| counts.runs.get() >= MIN_RUNS)?;
        Some(counts.yeses.get() as f32 / counts.runs.get() as f32)
    }

    /// Forgets the branches that have only ever gone one way, among those whose instruction `is_outdated`.
    pub fn forget_one_sided(&self, is_outdated: impl Fn(usize) -> bool) {
        let is_one_sided = |counts: &Counts| [0, counts.runs.get()].contains(&counts.yeses.get());
        let outdated = self.counts.iter().filter(|&(&(pc, _), counts)| is_outdated(pc) && is_one_sided(counts));
        outdated.for_each(|(_, counts)| counts.clear());
    }

    /// Starts a new profile.
    pub fn renew(&mut self) {
        self.counts.values().for_each(|counts| counts.clear());
        self.side_trips.set(0);
        self.renewals += 1;
    }
}
