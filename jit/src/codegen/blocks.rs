//! The order of blocks in the code, and the jumps between them.
//!
//! Blocks are linked into chains along their most frequent edges, which then need no jump. Cold chains go last, and a block that
//! only jumps is left out.

use crate::ir::{BlockId, Graph, Op};
use crate::masm::{Label, MacroAssembler};
use crate::regalloc::{Allocation, Step};
use crate::routines::Assembly;

pub(super) struct Blocks<'a> {
    graph: &'a Graph,
    allocation: &'a Allocation,
    labels: Vec<Option<Label>>,
    /// Those that are still to be emitted, the next one last.
    remaining: Vec<BlockId>,
}

struct Edge {
    from: BlockId,
    to: BlockId,
    frequency: f32,
}

impl<'a> Blocks<'a> {
    pub fn new(graph: &'a Graph, allocation: &'a Allocation) -> Self {
        let mut blocks = Self { graph, allocation, labels: vec![None; graph.blocks.len()], remaining: Vec::new() };
        blocks.remaining = blocks.lay_out();
        blocks.remaining.reverse();
        blocks
    }

    fn lay_out(&self) -> Vec<BlockId> {
        let graph = self.graph;
        let mut heads: Vec<BlockId> = graph.order.iter().copied().filter(|&it| self.destination(it) == it).collect();
        let mut edges: Vec<Edge> = heads.iter().flat_map(|&from| self.edges_from(from)).collect();
        edges.sort_by(|first, second| second.frequency.total_cmp(&first.frequency));
        let (mut next, mut is_head) = (vec![None; graph.blocks.len()], vec![true; graph.blocks.len()]);
        for Edge { from, to, .. } in edges {
            if next[from.index()].is_none() && std::mem::take(&mut is_head[to.index()]) {
                next[from.index()] = Some(to);
            }
        }
        heads.retain(|block| is_head[block.index()]);
        heads[1..].sort_by_key(|&block| graph[block].is_cold);
        let chain = |head| std::iter::successors(Some(head), |block: &BlockId| next[block.index()]);
        heads.into_iter().flat_map(chain).collect()
    }

    /// Those that a chain may follow. None is a back edge, so no chain is a circle.
    fn edges_from(&self, from: BlockId) -> impl Iterator<Item = Edge> {
        let (graph, frequencies) = (self.graph, &self.allocation.frequencies);
        graph.successors(from).filter_map(move |target| {
            let (to, frequency) =
                (self.destination(target), frequencies[from.index()].min(frequencies[target.index()]));
            let goes_back = graph[to].loop_calls.is_some() && graph.dominates(to, from);
            (!goes_back && graph[from].is_cold == graph[to].is_cold).then_some(Edge { from, to, frequency })
        })
    }

    /// Binds the label of the next block, and gives that block.
    pub fn start_next(&mut self, asm: &mut Assembly) -> Option<BlockId> {
        let block = self.remaining.pop()?;
        if self.graph[block].loop_calls.is_some() {
            asm.align();
        }
        let label = self.label(asm, block);
        asm.bind(label);
        Some(block)
    }

    /// Where a jump to `block` ends up, past any blocks that do nothing but jump.
    fn destination(&self, block: BlockId) -> BlockId {
        let graph = self.graph;
        let passes_on = |&block: &BlockId| {
            let is_plain = graph[block].params.is_empty() && graph[block].loop_calls.is_none();
            let Some(Step::Node(node)) = self.allocation.steps_of(block).next() else { return None };
            let Op::Jump(target) = graph[node.var].op else { return None };
            (is_plain && block != graph.order[0]).then_some(target)
        };
        std::iter::successors(Some(block), passes_on).last().unwrap_or(block)
    }

    fn comes_next(&self, block: BlockId) -> bool {
        self.remaining.last() == Some(&self.destination(block))
    }

    pub fn label(&mut self, asm: &mut Assembly, block: BlockId) -> Label {
        let block = self.destination(block);
        *self.labels[block.index()].get_or_insert_with(|| asm.label())
    }

    pub fn jump(&mut self, asm: &mut Assembly, target: BlockId) {
        if !self.comes_next(target) {
            let label = self.label(asm, target);
            asm.jump(label);
        }
    }

    /// Whether a branch had better jump to `no` and fall through to `yes` than the reverse.
    pub fn falls_through_to_yes(&self, yes: BlockId, no: BlockId) -> bool {
        // Where neither comes next, the likelier one had better take one jump than two.
        let [first, second] = [yes, no].map(|block| self.allocation.frequencies[block.index()]);
        self.comes_next(yes) || !self.comes_next(no) && first < second
    }
}
