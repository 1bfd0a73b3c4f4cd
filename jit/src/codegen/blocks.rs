//! The order of blocks in the code, and the jumps between them. Cold blocks go last, and one that only jumps is left out.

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

impl<'a> Blocks<'a> {
    pub fn new(graph: &'a Graph, allocation: &'a Allocation) -> Self {
        let mut blocks = Self { graph, allocation, labels: vec![None; graph.blocks.len()], remaining: Vec::new() };
        let (mut cold, hot): (Vec<BlockId>, Vec<BlockId>) = (graph.order.iter().rev())
            .filter(|&&block| blocks.destination(block) == block)
            .partition(|&&block| graph[block].is_cold && block != graph.order[0]);
        cold.extend(hot);
        blocks.remaining = cold;
        blocks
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
        let [first, second] = [yes, no].map(|block| &self.graph[self.destination(block)]);
        // Where neither comes next, the likelier one had better take one jump than two.
        let is_no_likelier = second.loop_calls.is_some() || first.is_cold && !second.is_cold;
        self.comes_next(yes) || !self.comes_next(no) && first.loop_calls.is_none() && is_no_likelier
    }
}
