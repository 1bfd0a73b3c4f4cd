//! Counting branches in quick code, and weighing them in thorough code.

use std::cell::Cell;
use std::hash::BuildHasher;

use super::state::State;
use super::{Builder, Effort};
use crate::branches::Question;
use crate::history::history;
use crate::ir::{Op, Rep, Var};

/// The greatest share of a branch's runs that a cold path has.
const COLD: f32 = 1.0 / 20.0;

impl Builder<'_> {
    /// The share of the current instruction's runs in which the answer was yes, if this is thorough code and that is known.
    pub(super) fn share(&self, question: Question) -> Option<f32> {
        let unit = Some(self.unit()).filter(|_| self.request.effort == Effort::Thorough)?;
        match self.request.made_up_profile {
            Some(seed) => {
                let hash = foldhash::quality::FixedState::with_seed(seed.into()).hash_one((unit.pc, question));
                Some([0.0, 0.5, 1.0][hash as usize % 3])
            }
            None => history(&unit.proto).branches.share(unit.pc, question),
        }
    }

    /// Whether the profile shows that the path on which the answer is no is not cold.
    pub(super) fn is_often_no(&self, question: Question) -> bool {
        self.share(question).is_some_and(|share| 1.0 - share >= COLD)
    }

    /// Profiles the branch that has just parted the current path, where the answer is yes, from the `other`.
    pub(super) fn profile(&mut self, question: Question, other: &State) {
        if self.state.is_dead || other.is_dead {
            return;
        }
        debug_assert_eq!(self.graph[self.state.block].dominator, self.graph[other.block].dominator);
        if self.request.effort == Effort::Quick {
            self.count_branch(question);
        } else if let Some(share) = self.share(question) {
            for (block, share) in [(self.state.block, share), (other.block, 1.0 - share)] {
                self.graph[block].share = Some(share);
                self.graph[block].is_cold |= share < COLD;
            }
        }
    }

    fn count_branch(&mut self, question: Question) {
        let (proto, pc) = (self.unit().proto, self.unit().pc);
        let mut history = history(&proto);
        let counts = history.branches.counts(pc, question);
        let [runs, yeses] = [&counts.runs, &counts.yeses].map(|count| self.address_of_count(count));
        let before = self.graph[self.state.block].dominator;
        let branch = self.graph[before].nodes.pop();
        self.graph.at_end(before, false).append(Op::Count, &[runs], Rep::Nothing);
        self.graph[before].nodes.extend(branch);
        self.add(Op::Count, &[yeses], Rep::Nothing);
    }

    /// The code holds the function, which keeps its counts.
    fn address_of_count(&mut self, count: &Cell<u32>) -> Var {
        self.graph.word(count.as_ptr() as i64)
    }
}
