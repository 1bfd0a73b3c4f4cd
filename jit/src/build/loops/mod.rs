//! Loops.
//!
//! A loop is built optimistically: as if each value kept its type, each virtual object stayed virtual, and each fact stayed
//! true. Where a back edge shows otherwise, the attempt is thrown away, and a [`Hint`] makes the next one assume less.
//!
//! The first iteration of a small innermost loop is peeled. What it checked and loaded is then known in the loop itself,
//! which is how invariants are hoisted without running any that would not have run. A loop of a few known iterations is unrolled.
//!
//! An innermost loop that has met both numbers and objects has two versions. The first is for numbers alone, and keeps their
//! types and its facts. An object takes the path to the second, which finishes the loop.

mod header;
mod nesting;

use perilune_vm::bytecode::RegisterSet;

pub(super) use self::header::Hint;
pub(super) use self::nesting::{Loop, find_loops, is_back_edge};
use super::Builder;
use super::broker::Checkpoint;
use super::flow::Unit;
use super::state::State;
use super::waiting::Waiting;
use crate::ir::{BlockId, Node, Op};

/// The largest loop, in nodes, whose first iteration is peeled.
const MAX_PEELED: usize = 700;
/// The most iterations of a loop that is unrolled, which then takes no more nodes than one that is peeled.
const MAX_UNROLLED: u64 = 8;
const NODES_PER_INSTRUCTION: usize = 5;
/// Nothing is unrolled in a graph of more nodes than this.
const MAX_UNROLLING_SIZE: usize = 3000;
/// After this many rebuilds, a loop is built with no speculation on its header, so that building ends.
const MAX_ATTEMPTS: u32 = 8;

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
    pub(super) fn walk_versions(&mut self, range: Loop) {
        let is_innermost = !self.unit().loops.iter().any(|inner| (range.first + 1..=range.last).contains(&inner.first));
        for is_first in [true, false] {
            // A path that enters in the middle walks the rest of an iteration by itself.
            self.walk_region(range.first + 1, range.last);
            let entries: Vec<State> = self.unit_mut().waiting.take(range.first).collect();
            if entries.is_empty() {
                return;
            }
            let may_split = is_first && is_innermost && self.request.effort == super::Effort::Thorough;
            self.unit_mut().aside = may_split.then(Waiting::default);
            self.walk_loop(range, entries, is_first);
            let unit = self.unit_mut();
            unit.aside.take().into_iter().for_each(|aside| unit.waiting.append(aside));
        }
    }

    /// Leaves the current path, which has done nothing yet in its instruction, to the second version of its loop if there is one.
    pub(super) fn step_aside(&mut self) {
        if let Some(Unit { pc, aside: Some(aside), .. }) = self.units.last_mut().filter(|_| !self.state.is_dead) {
            aside.add(*pc, std::mem::take(&mut self.state));
        }
    }

    fn walk_loop(&mut self, range: Loop, entries: Vec<State>, is_first_version: bool) {
        self.unit_mut().pc = range.first;
        self.merge(entries);
        if self.unroll(range) {
            return;
        }
        let (site, written) = (self.site() ^ u64::from(is_first_version), self.written_in(range));
        if let Some(a) = self.numeric_state(range) {
            self.prepare_steps(a);
        }
        let entry = self.suspend();
        self.graph.place(entry.block);
        for attempt in 0.. {
            let mark = self.mark();
            let start = self.graph.new_block(Some(entry.block));
            self.resume(State { block: start, ..entry.clone() });
            let mut hint = self.hints.get(&site).cloned().unwrap_or_default();
            let mut is_right = self.attempt_loop(range, written, &mut hint, attempt >= MAX_ATTEMPTS);
            if !hint.is_peeled && self.is_worth_peeling(mark, &hint) {
                (hint.is_peeled, is_right) = (true, false);
            }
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
        let Some(a) = self.numeric_state(range).filter(|_| self.request.effort == super::Effort::Thorough) else {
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

    /// Whether the loop that has been built since `mark` is small and innermost, and either has a number to settle, or makes no
    /// call and has guards or loads to hoist.
    fn is_worth_peeling(&self, mark: Mark, hint: &Hint) -> bool {
        let mut loops = self.graph.order[mark.blocks..].iter().filter_map(|&block| self.graph[block].loop_calls);
        let (calls, nodes) = (loops.next() == Some(true), &self.graph.nodes[mark.nodes..]);
        let may_be_invariant = |node: &Node| match node.op {
            Op::Guard(_) => node.safepoint.is_some(),
            op => matches!(op, Op::Load(_)),
        };
        self.request.effort == super::Effort::Thorough
            && nodes.len() <= MAX_PEELED
            && loops.next().is_none()
            && (hint.changes_kind || !calls && nodes.iter().any(may_be_invariant))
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
        unit.aside.iter_mut().for_each(|aside| aside.retain(|state| state.block < start));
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
        self.walk_region(range.first + 1, range.last);
        self.unit_mut().pc = range.first;
        self.unit_mut().waiting.take(range.first).collect()
    }

    /// Builds the loop, and says whether all that it assumed was right.
    fn attempt_loop(&mut self, range: Loop, written: RegisterSet, hint: &mut Hint, is_last: bool) -> bool {
        self.unit_mut().pc = range.first;
        if hint.is_peeled {
            let again = self.walk_iteration(range);
            if again.is_empty() {
                return true;
            }
            self.merge(again);
        }
        let header = self.open_loop(range, written, hint, is_last);
        self.poll();
        let mut again = self.walk_iteration(range);
        let calls = again.iter().any(|state| state.calls > header.state.calls);
        self.graph[header.block].loop_calls = (!again.is_empty()).then_some(calls);
        let mut is_right = true;
        for state in &mut again {
            is_right &= self.on_path(state, |builder| builder.close_loop(&header, hint));
        }
        is_right
    }
}
