//! Side paths: the cold paths of a loop, kept apart so that they cost the usual one nothing.
//!
//! ```text
//! outer header:  what is true after any iteration  <--------------+
//!     the usual path, peeled  ------------------->  side paths  --+
//! inner header:  what is true after a usual one      ^
//!     the usual path  -------------------------------+
//! ```
//!
//! So a number that is seldom of the other kind, a list that seldom grows or a call that is seldom made costs one iteration
//! with nothing hoisted, each time that it happens. If that turns out to be often, the code exits, and the function is
//! profiled again.

use perilune_vm::bytecode::RegisterSet;
use perilune_vm::object::Seen;
use smallvec::SmallVec;

use super::{Hint, Loop};
use crate::build::facts::{Fact, Location};
use crate::build::merge::Position;
use crate::build::state::State;
use crate::build::waiting::Waiting;
use crate::build::{Builder, Effort};
use crate::effects::Regions;
use crate::history::history;
use crate::ir::{Address, Cond, Reason, Var, Width, at};

/// So many side paths take about as long as compiling a function twice more.
const SIDE_TRIPS: i64 = 1 << 20;

/// What becomes of the cold paths in a loop.
pub(in crate::build) enum ColdPaths {
    Merged,
    /// They merge, and it is noted whether that does harm to what is known of the variables before `first`, or of a number's kind.
    Watched {
        first: Var,
        do_harm: bool,
    },
    /// They wait here until the usual path has been built.
    SetAside(Waiting),
}

impl ColdPaths {
    pub(super) fn do_harm(&self) -> bool {
        matches!(self, Self::Watched { do_harm: true, .. })
    }
}

impl Builder<'_> {
    pub(super) fn watch_cold_paths(&mut self) {
        if self.request.effort == Effort::Thorough {
            self.unit_mut().cold_paths = ColdPaths::Watched { first: Var(0), do_harm: false };
        }
    }

    /// Notes that all variables so far are from before the loop, whose header is about to be built.
    pub(super) fn note_invariants(&mut self) {
        let next = Var(self.graph.nodes.len() as u32);
        if let ColdPaths::Watched { first, .. } = &mut self.unit_mut().cold_paths {
            *first = next;
        }
    }

    /// Whether what is being built lies between the outer header of its loop and the side paths.
    pub(in crate::build) fn is_in_inner_loop(&self) -> bool {
        matches!(self.unit().cold_paths, ColdPaths::SetAside(_))
    }

    /// Takes the paths that wait at `pc`, less those that are set aside.
    pub(in crate::build) fn take_waiting(&mut self, pc: usize) -> SmallVec<[State; 2]> {
        let unit = self.units.last_mut().expect("a function is being walked");
        let mut taken = SmallVec::new();
        for state in unit.waiting.take(pc) {
            match &mut unit.cold_paths {
                ColdPaths::SetAside(aside) if self.graph[state.block].is_cold => aside.add(pc, state),
                _ => taken.push(state),
            }
        }
        taken
    }

    /// Looks at paths that are about to merge at the current instruction.
    pub(in crate::build) fn note_harm(&mut self, states: &[State]) {
        let ColdPaths::Watched { first, do_harm: false } = self.unit().cold_paths else { return };
        let Some(usual) = states.iter().find(|state| !self.is_cold(state)) else { return };
        let is_harmful = |cold: &State| self.lacks_invariant(cold, usual, first) || self.has_other_kind(cold, usual);
        let do_harm = states.iter().any(|state| self.is_cold(state) && is_harmful(state));
        self.unit_mut().cold_paths = ColdPaths::Watched { first, do_harm };
    }

    /// Whether a `cold` path has lost what the `usual` one knows of an object that is older than the variable `first`.
    fn lacks_invariant(&self, cold: &State, usual: &State, first: Var) -> bool {
        let is_old = |var: Var| var < first || self.graph[var].op.is_immediate();
        let may_be_invariant = |fact: &&Fact| match fact.location {
            Location::Item(table, key) | Location::ItemTag(table, key) | Location::Slot(table, key) => {
                is_old(table) && is_old(key)
            }
            location => is_old(location.subject()),
        };
        usual.facts.iter().filter(may_be_invariant).any(|fact| cold.facts.get(fact.location).is_none())
    }

    /// Whether it may have something else where the `usual` path has one kind of number.
    fn has_other_kind(&self, cold: &State, usual: &State) -> bool {
        self.live_registers(usual).any(|register| {
            let [cold, usual] = [cold, usual].map(|state| self.tags_in(state, state.at(Position::Register(register))));
            usual.only().is_some() && usual.is_within(Seen::NUMBER) && cold != usual
        })
    }

    /// Builds the loop as the module shows, and says whether all that its outer header assumed was right.
    pub(super) fn attempt_with_side_paths(
        &mut self,
        range: Loop,
        written: RegisterSet,
        hint: &mut Hint,
        is_last: bool,
    ) -> bool {
        self.unit_mut().pc = range.first;
        let header = self.open_loop(range, written, hint, is_last);
        self.poll();
        let trips = self.check_side_trips();
        self.unit_mut().cold_paths = ColdPaths::SetAside(Waiting::default());
        self.peel(range, written, !self.site());
        let unit = self.unit_mut();
        if let ColdPaths::SetAside(aside) = std::mem::replace(&mut unit.cold_paths, ColdPaths::Merged) {
            unit.waiting.append(aside);
        }
        let mut again = self.finish_iteration(range);
        again.iter_mut().for_each(|state| _ = self.on_path(state, |builder| builder.add_in_place(trips, 1)));
        self.close_back_edges(&header, again, hint)
    }

    /// Exits if the function's loops have taken too many side paths, and gives the address of their count. Each new profile is
    /// trusted for eight times as long.
    fn check_side_trips(&mut self) -> Address {
        let proto = self.unit().proto;
        let history = history(&proto);
        let first = if self.request.made_up_profile.is_some() { 4 } else { SIDE_TRIPS };
        // The code holds the function, which keeps its history.
        let trips = at(Regions::RUNTIME, self.graph.word(history.branches.side_trips.as_ptr() as i64), 0);
        let most = first << (3 * history.branches.renewals.min(12));
        drop(history);
        let taken = self.load(Width::Word, trips);
        self.guard_with(Cond::Less, taken, most, Reason::SidePath);
        trips
    }
}
