//! Loops.
//!
//! A loop is built optimistically: as if each value kept its type, each virtual object stayed virtual, and each fact stayed
//! true. Where a back edge shows otherwise, the attempt is thrown away, and a [`Hint`] makes the next one assume less.
//!
//! A small innermost loop is peeled, and cold paths that would cost it its types or its facts become its side paths. A loop of a
//! few known iterations is unrolled.

mod header;
mod nesting;
mod peel;
mod recurrence;
mod side;

use perilune_vm::bytecode::RegisterSet;

use self::header::Header;
pub(super) use self::header::Hint;
pub use self::nesting::enclosing_back_edges;
pub(super) use self::nesting::{Loop, find_loops, is_back_edge};
pub(super) use self::side::ColdPaths;
use super::broker::Checkpoint;
use super::state::State;
use super::{Builder, Effort};
use crate::ir::{BlockId, Op};

/// The largest loop, in nodes, whose first iteration is peeled.
const MAX_PEELED: usize = 700;
/// The most iterations of a loop that is unrolled, which then takes no more nodes than one that is peeled.
const MAX_UNROLLED: u64 = 8;
const NODES_PER_INSTRUCTION: usize = 5;
/// Nothing is unrolled in a graph of more nodes than this.
const MAX_UNROLLING_SIZE: usize = 3000;
/// After this many rebuilds, a loop is built with no speculation on its header, so that building ends.
const MAX_ATTEMPTS: u32 = 8;

/// Tells the hint of a loop that follows its peeled iteration from that of the loop as it was first built.
const PEELED: u64 = 1;

/// How far building had come when an attempt began.
#[derive(Clone, Copy)]
struct Mark {
    nodes: usize,
    blocks: usize,
    wasted: usize,
    inlined_calls: u32,
    dependencies: Checkpoint,
}

impl Builder<'_> {
    /// Walks the paths that wait in a loop, until they have left it.
    pub(super) fn walk_loop(&mut self, range: Loop) {
        let around = std::mem::replace(&mut self.unit_mut().cold_paths, ColdPaths::Merged);
        // A path that enters in the middle walks the rest of an iteration by itself.
        let entries = self.finish_iteration(range);
        if !entries.is_empty() {
            self.merge(entries);
            // However seldom a loop is entered, and by whichever branch it is left, it may be where the time goes.
            let (is_cold, start) = (self.graph[self.state.block].is_cold, self.graph.next_block());
            self.set_cold(false);
            if !self.unroll(range) {
                self.build_loop(range);
            }
            self.set_cold_of_exits(start, is_cold);
        }
        self.unit_mut().cold_paths = around;
    }

    /// For the paths that have left a loop whose blocks begin at `start`.
    fn set_cold_of_exits(&mut self, start: BlockId, is_cold: bool) {
        let unit = self.unit_mut();
        let (mut waiting, mut returns) = (std::mem::take(&mut unit.waiting), std::mem::take(&mut unit.returns));
        let states = waiting.iter_mut().chain(returns.iter_mut().map(|outcome| &mut outcome.state));
        for state in states.filter(|state| state.block >= start) {
            self.on_path(state, |builder| builder.set_cold(is_cold));
        }
        (self.unit_mut().waiting, self.unit_mut().returns) = (waiting, returns);
    }

    fn build_loop(&mut self, range: Loop) {
        if let Some(a) = self.numeric_state(range) {
            self.prepare_steps(a);
        }
        let (site, written) = (self.site(), self.written_in(range));
        self.repeat_until_right(site, |builder, hint, is_last| {
            if hint.has_side_paths {
                return builder.attempt_with_side_paths(range, written, hint, is_last);
            }
            let mark = builder.mark();
            builder.watch_cold_paths();
            let is_right = if hint.is_peeled {
                builder.hints.entry(site ^ PEELED).or_insert_with(|| hint.clone());
                builder.peel(range, written, site ^ PEELED);
                true
            } else {
                builder.attempt_loop(range, written, hint, is_last)
            };
            let do_harm = builder.unit().cold_paths.do_harm();
            let Some(calls) = builder.calls_of_small_loop(mark, hint) else { return is_right };
            hint.has_side_paths = do_harm && !calls && !is_last;
            let is_worth_peeling = hint.changes_kind || !calls && builder.may_have_invariants(mark);
            let will_peel = !hint.is_peeled && !hint.has_side_paths && is_worth_peeling;
            hint.is_peeled = (hint.is_peeled || will_peel) && !hint.has_side_paths;
            is_right && !will_peel && !hint.has_side_paths
        });
    }

    /// Has `attempt` build a loop from the current path until it says that all it assumed was right. It gets the hint of the
    /// `site`, and whether it should assume nothing.
    fn repeat_until_right(&mut self, site: u64, attempt: impl Fn(&mut Self, &mut Hint, bool) -> bool) {
        let entry = self.suspend();
        self.graph.place(entry.block);
        for attempts in 0.. {
            let mark = self.mark();
            let start = self.graph.new_block(Some(entry.block));
            self.resume(State { block: start, ..entry.clone() });
            let mut hint = self.hints.get(&site).cloned().unwrap_or_default();
            let is_right = attempt(self, &mut hint, attempts >= MAX_ATTEMPTS);
            self.hints.insert(site, hint);
            if is_right || self.is_too_large() {
                self.state = entry;
                self.terminate(Op::Jump(start), &[]);
                break;
            }
            self.abandon(mark, start);
        }
    }

    /// Builds the iterations of a loop one by one, for as long as they are known to be few and small. Says whether that ended it.
    fn unroll(&mut self, range: Loop) -> bool {
        let Some(a) = self.numeric_state(range).filter(|_| self.request.effort == Effort::Thorough) else {
            return false;
        };
        let (start, mut iteration_size) = (self.size(), NODES_PER_INSTRUCTION * (range.last + 1 - range.first));
        while let Some(remaining @ ..=MAX_UNROLLED) = self.remaining_iterations(a)
            && self.size() - start + remaining as usize * iteration_size <= MAX_PEELED
            && self.size() < MAX_UNROLLING_SIZE
        {
            let before = self.size();
            let again = self.walk_iteration(range);
            if again.is_empty() {
                return true;
            }
            self.merge(again);
            iteration_size = self.size() - before;
        }
        false
    }

    fn mark(&self) -> Mark {
        let (nodes, blocks, dependencies) = (self.graph.nodes.len(), self.graph.order.len(), self.heap.checkpoint());
        Mark { nodes, blocks, wasted: self.wasted, inlined_calls: self.inlined_calls, dependencies }
    }

    /// If the loop that has been built since `mark` is small and innermost, in thorough code: whether it makes calls.
    fn calls_of_small_loop(&self, mark: Mark, hint: &Hint) -> Option<bool> {
        let mut loops = self.graph.order[mark.blocks..].iter().filter_map(|&block| self.graph[block].loop_calls);
        let (calls, size) = (loops.next() == Some(true), self.graph.nodes.len() - mark.nodes);
        let is_small = size <= MAX_PEELED << u8::from(hint.is_peeled);
        (self.request.effort == Effort::Thorough && is_small && loops.next().is_none()).then_some(calls)
    }

    /// Whether there are guards or loads since `mark`, which peeling might hoist.
    fn may_have_invariants(&self, mark: Mark) -> bool {
        self.graph.nodes[mark.nodes..].iter().any(|node| match node.op {
            Op::Guard(_) => node.safepoint.is_some(),
            op => matches!(op, Op::Load(_)),
        })
    }

    /// Throws away the attempt that began at `mark`, with the block `start`: its blocks, what it relied on, and the paths that
    /// it has sent on.
    fn abandon(&mut self, mark: Mark, start: BlockId) {
        self.graph.order.truncate(mark.blocks);
        (self.wasted, self.inlined_calls) = (mark.wasted + self.graph.nodes.len() - mark.nodes, mark.inlined_calls);
        self.heap.roll_back(mark.dependencies);
        self.ranges.roll_back(start);
        let unit = self.unit_mut();
        unit.waiting.retain(|state| state.block < start);
        if let ColdPaths::SetAside(aside) = &mut unit.cold_paths {
            aside.retain(|state| state.block < start);
        }
        unit.returns.retain(|outcome| outcome.state.block < start);
        for region in &mut self.tries {
            region.caught.retain(|outcome| outcome.state.block < start);
        }
    }

    /// Walks one iteration from the current path, and gives the paths that go round again.
    fn walk_iteration(&mut self, range: Loop) -> Vec<State> {
        self.unit_mut().pc = range.first;
        if !self.state.is_dead {
            self.walk_current();
        }
        self.finish_iteration(range)
    }

    /// Walks the paths that wait within an iteration, and gives those that then stand at the start of the next.
    fn finish_iteration(&mut self, range: Loop) -> Vec<State> {
        self.walk_region(range.first + 1, range.last);
        self.unit_mut().pc = range.first;
        let again = self.take_waiting(range.first).into_vec();
        self.note_harm(&again);
        again
    }

    /// Builds the loop, and says whether all that it assumed was right.
    fn attempt_loop(&mut self, range: Loop, written: RegisterSet, hint: &mut Hint, is_last: bool) -> bool {
        self.unit_mut().pc = range.first;
        let header = self.open_loop(range, written, hint, is_last);
        self.poll();
        let again = self.walk_iteration(range);
        self.close_back_edges(&header, again, hint)
    }

    /// Ends the paths that go round again, and says whether all of them hold what the header assumed.
    fn close_back_edges(&mut self, header: &Header, mut again: Vec<State>, hint: &mut Hint) -> bool {
        let calls = again.iter().any(|state| state.calls > header.state.calls);
        self.graph[header.block].loop_calls = (!again.is_empty()).then_some(calls);
        let mut is_right = true;
        for state in &mut again {
            is_right &= self.on_path(state, |builder| builder.close_loop(header, hint));
        }
        is_right
    }
}
