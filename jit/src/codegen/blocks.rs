//! The order of blocks in the code, and the jumps between them.
//!
//! Blocks are linked into chains along their most frequent edges, which then need no jump. Cold chains go last, and a block that
//! only jumps is left out.

use crate::ir::{BlockId, Graph, Op};
use crate::masm::{Label, MacroAssembler};
use crate::regalloc::{Allocation, Step};
use crate::routines::Assembly;

/// How much more it is worth to do without a jump than not to take a branch, which is an instruction either way.
const JUMP_WEIGHT: f32 = 1.05;

pub(super) struct Blocks<'a> {
    graph: &'a Graph,
    allocation: &'a Allocation,
    labels: Vec<Option<Label>>,
    /// Those that are still to be emitted, the next one last.
    remaining: Vec<BlockId>,
    /// By block: whether a later one of its own chain goes back to it.
    is_loop_top: Vec<bool>,
}

struct Edge {
    from: BlockId,
    to: BlockId,
    weight: f32,
}

impl<'a> Blocks<'a> {
    pub fn new(graph: &'a Graph, allocation: &'a Allocation) -> Self {
        let (labels, is_loop_top) = (vec![None; graph.blocks.len()], vec![false; graph.blocks.len()]);
        let mut blocks = Self { graph, allocation, labels, remaining: Vec::new(), is_loop_top };
        blocks.lay_out();
        blocks
    }

    fn lay_out(&mut self) {
        let graph = self.graph;
        let mut heads: Vec<BlockId> = graph.order.iter().copied().filter(|&it| self.destination(it) == it).collect();
        let mut edges: Vec<Edge> = heads.iter().flat_map(|&from| self.edges_from(from)).collect();
        edges.sort_by(|first, second| second.weight.total_cmp(&first.weight));
        let (mut next, mut is_head) = (vec![None; graph.blocks.len()], vec![true; graph.blocks.len()]);
        // For each end of a chain, its other end.
        let mut ends: Vec<BlockId> = (0..graph.blocks.len() as u32).map(BlockId).collect();
        for Edge { from, to, .. } in edges {
            if next[from.index()].is_none() && is_head[to.index()] && ends[from.index()] != to {
                let (head, tail) = (ends[from.index()], ends[to.index()]);
                (next[from.index()], is_head[to.index()]) = (Some(to), false);
                (ends[head.index()], ends[tail.index()]) = (tail, head);
            }
        }
        heads.retain(|block| is_head[block.index()]);
        heads[1..].sort_by_key(|&block| graph[block].is_cold);
        let mut chains = vec![None; graph.blocks.len()];
        for head in heads {
            for block in std::iter::successors(Some(head), |block| next[block.index()]) {
                chains[block.index()] = Some(head);
                self.remaining.push(block);
                for target in graph.successors(block).filter(|_| !graph[block].is_cold) {
                    let target = self.destination(target).index();
                    self.is_loop_top[target] |= chains[target] == Some(head);
                }
            }
        }
        self.remaining.reverse();
    }

    /// Those that a chain may follow.
    fn edges_from(&self, from: BlockId) -> impl Iterator<Item = Edge> {
        let (graph, frequencies) = (self.graph, &self.allocation.frequencies);
        let is_jump = matches!(graph[graph.terminator(from)].op, Op::Jump(_));
        graph.successors(from).filter_map(move |target| {
            let (to, frequency) =
                (self.destination(target), frequencies[from.index()].min(frequencies[target.index()]));
            // A loop that ends with a branch has the best layout as it is. One that ends with a jump is rotated.
            let is_kept = is_jump || graph[to].loop_calls.is_none() || !graph.dominates(to, from);
            let weight = if is_jump { frequency * JUMP_WEIGHT } else { frequency };
            (is_kept && graph[from].is_cold == graph[to].is_cold).then_some(Edge { from, to, weight })
        })
    }

    /// Binds the label of the next block, and gives that block.
    pub fn start_next(&mut self, asm: &mut Assembly) -> Option<BlockId> {
        let block = self.remaining.pop()?;
        if self.is_loop_top[block.index()] {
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
