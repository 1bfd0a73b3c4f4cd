//! The intermediate representation: a graph of blocks in SSA form, close to the machine.
//!
//! A **variable** is the result of a node: one word or one float. A script value is a `Place` made of up to two of them,
//! its tag and its payload, so a tag that is known costs nothing. Blocks take parameters, which jumps supply. The targets of
//! a branch have one predecessor, so moves always have a block of their own to go in.
//!
//! A node that can leave the code, or call script code, names a [`Safepoint`]: what the interpreter would hold at that point.

mod address;
mod analysis;
mod builder;
mod fold;
mod kernel;
mod op;
mod print;
mod range;
mod reason;

use std::ops::{Index, IndexMut, Range};
use std::rc::Rc;

pub use address::{Address, at, fixed};
pub use analysis::{LoopTree, Predecessors, Uses};
pub use builder::{GraphBuilder, Inserter};
#[cfg(test)]
pub use fold::{evaluate, fold};
pub use kernel::{Kernel, KernelId, Stream, VectorOp, VectorStep};
pub use op::{Access, Base, Callee, Cond, FloatOp, IntOp, Op, Rounding, Test, Width};
pub use perilune_vm::compiled::Var;
use perilune_vm::compiled::{FrameState, Origin};
pub use reason::Reason;
use smallvec::SmallVec;

pub use crate::rep::Rep;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub u32);

impl BlockId {
    /// Its place in a list that has an element for each block.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SnapshotId(pub u32);

/// An index in [`Graph::origins`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OriginId(pub u32);

pub type Args = SmallVec<[Var; 4]>;

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub args: Args,
    pub rep: Rep,
    pub safepoint: Option<Safepoint>,
    pub block: BlockId,
    pub origin: Option<OriginId>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub params: Vec<Var>,
    /// The last is a terminator.
    pub nodes: SmallVec<[Var; 8]>,
    pub dominator: BlockId,
    /// Its depth in the dominator tree.
    pub depth: u32,
    /// A dominator further up, chosen so that any is reached in a logarithmic number of steps.
    pub shortcut: BlockId,
    pub is_placed: bool,
    /// It rarely runs, beside the others of its loop, and so is emitted out of line.
    pub is_cold: bool,
    /// For the target of a branch: how often it has been the one, from 0 to 1, if that is known.
    pub share: Option<f32>,
    /// For the header of a loop: whether an iteration may make a call.
    pub loop_calls: Option<bool>,
}

/// A frame state, with the variables that it is made of.
pub struct Snapshot {
    pub state: Rc<FrameState>,
    /// Sorted.
    pub variables: Vec<Var>,
    /// The part of [`Graph::needed`] that stands for them.
    pub needed: Range<usize>,
    /// The slots that its frames would take in the interpreter.
    pub extent: u32,
}

/// A place where code can be left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Safepoint {
    pub snapshot: SnapshotId,
    pub reason: Reason,
}

/// A function or a loop, with all that is inlined in it.
#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub blocks: Vec<Block>,
    /// The blocks that are in use. Each follows its predecessors, but for a loop's back edges.
    pub order: Vec<BlockId>,
    pub snapshots: Vec<Snapshot>,
    pub kernels: Vec<Kernel>,
    /// What its nodes stand for in the source, if it is built during a profile.
    pub origins: Vec<Origin>,
    /// The variables, other than immediates, that each snapshot needs. It is filled once replacements are known.
    pub needed: Vec<Var>,
    /// For each variable, the one that stands for it now. Snapshots keep their original variables.
    pub replacements: Vec<Var>,
    /// The slots at the start of the frame that hold values on entry.
    pub entry_slots: u32,
    /// The slots that inlined frames may come to use in the interpreter, which is more than they hold during a call.
    pub inlined_slots: u32,
    /// The most slots that any call or return stores above the frame.
    pub outgoing_slots: u32,
    /// The words in a vector.
    pub lanes: u8,
    /// Whether guards are to fail now and then though they hold, for a test.
    pub fails_guards: bool,
}

impl Graph {
    /// An empty graph with room for about so many nodes.
    pub fn with_capacity(nodes: usize) -> Self {
        Self {
            nodes: Vec::with_capacity(nodes),
            blocks: Vec::with_capacity(nodes / 6),
            order: Vec::with_capacity(nodes / 6),
            snapshots: Vec::with_capacity(nodes / 8),
            needed: Vec::with_capacity(nodes),
            ..Self::default()
        }
    }

    /// The variable that stands for `var`.
    pub fn resolve(&self, mut var: Var) -> Var {
        while let Some(&other) = self.replacements.get(var.index()).filter(|&&other| other != var) {
            var = other;
        }
        var
    }

    /// The variables, other than immediates, that a node's safepoint needs.
    pub fn safepoint_variables(&self, node: &Node) -> &[Var] {
        node.safepoint.map_or(&[], |safepoint| &self.needed[self[safepoint.snapshot].needed.clone()])
    }

    /// The nodes of a block from the last to the first, each with what its safepoint needs unless the next one did too.
    pub fn backwards(&self, block: BlockId) -> impl Iterator<Item = (Var, &[Var])> {
        let mut latest = None;
        self[block].nodes.iter().rev().map(move |&var| {
            let is_new = self[var]
                .safepoint
                .is_some_and(|safepoint| latest.replace(safepoint.snapshot) != Some(safepoint.snapshot));
            (var, if is_new { self.safepoint_variables(&self[var]) } else { &[] })
        })
    }

    /// The nodes of all blocks that are in use, in order.
    pub fn placed_nodes(&self) -> impl DoubleEndedIterator<Item = Var> {
        self.order.iter().flat_map(|&block| &self[block].nodes).copied()
    }

    pub fn terminator(&self, block: BlockId) -> Var {
        *self[block].nodes.last().expect("a block has a terminator")
    }

    pub fn successors(&self, block: BlockId) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        match self[self.terminator(block)].op {
            Op::Jump(target) => [Some(target), None],
            Op::Branch(_, yes, no) => [Some(yes), Some(no)],
            _ => [None, None],
        }
        .into_iter()
        .flatten()
    }

    /// Whether every path to `block` passes through `dominator`.
    pub fn dominates(&self, dominator: BlockId, mut block: BlockId) -> bool {
        let depth = self[dominator].depth;
        while self[block].depth > depth {
            let Block { shortcut, dominator, .. } = self[block];
            block = if self[shortcut].depth >= depth { shortcut } else { dominator };
        }
        block == dominator
    }

    /// The block that will be added next.
    pub fn next_block(&self) -> BlockId {
        BlockId(self.blocks.len() as u32)
    }

    /// Adds a block that `dominator` dominates, or the first one.
    pub fn new_block(&mut self, dominator: Option<BlockId>) -> BlockId {
        let id = self.next_block();
        self.blocks.push(Block {
            params: Vec::new(),
            nodes: SmallVec::new(),
            dominator: dominator.unwrap_or(id),
            depth: 0,
            shortcut: id,
            is_placed: false,
            is_cold: dominator.is_some_and(|parent| self[parent].is_cold),
            share: None,
            loop_calls: None,
        });
        if dominator.is_some() {
            self.link_to_dominator(id);
        }
        id
    }

    /// Brings the dominator tree up to date, after a pass has given blocks other dominators.
    pub fn relink_dominators(&mut self) {
        for position in 1..self.order.len() {
            self.link_to_dominator(self.order[position]);
        }
    }

    fn link_to_dominator(&mut self, block: BlockId) {
        let parent = self[block].dominator;
        let (first, depth) = (self[parent].shortcut, self[parent].depth);
        let second = self[first].shortcut;
        let are_equal_steps = depth - self[first].depth == self[first].depth - self[second].depth;
        (self[block].depth, self[block].shortcut) = (depth + 1, if are_equal_steps { second } else { parent });
    }

    /// A variable as another plus a constant.
    pub fn split_sum(&self, var: Var) -> (Var, i64) {
        let node = &self[var];
        let amount = (node.op == Op::Int(IntOp::Add)).then(|| self.constant(node.args[1])).flatten();
        amount.map_or((var, 0), |amount| (node.args[0], amount))
    }

    /// `left - right`, if that is a constant.
    pub fn difference(&self, left: Var, right: Var) -> Option<i64> {
        let [left, right] = [left, right].map(|var| match self.constant(var) {
            Some(constant) => (None, constant),
            None => (Some(self.split_sum(var).0), self.split_sum(var).1),
        });
        (left.0 == right.0).then(|| left.1.wrapping_sub(right.1))
    }

    /// The value of a constant word.
    pub fn constant(&self, var: Var) -> Option<i64> {
        if let Op::Word(word) = self[var].op { Some(word as i64) } else { None }
    }
}

macro_rules! indices {
    ($($index:ty => $field:ident: $item:ty;)*) => {$(
        impl Index<$index> for Graph {
            type Output = $item;

            fn index(&self, index: $index) -> &$item {
                &self.$field[index.0 as usize]
            }
        }

        impl IndexMut<$index> for Graph {
            fn index_mut(&mut self, index: $index) -> &mut $item {
                &mut self.$field[index.0 as usize]
            }
        }
    )*};
}

indices! {
    Var => nodes: Node;
    BlockId => blocks: Block;
    SnapshotId => snapshots: Snapshot;
    KernelId => kernels: Kernel;
}
