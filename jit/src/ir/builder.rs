//! Adding nodes to a graph, with constant folding and the reuse of pure ones. Nothing here knows Lua.

use std::ops::{Deref, DerefMut};

use foldhash::{HashMap, HashMapExt};

use super::fold::{evaluate, fold};
use super::{Address, Args, Base, BlockId, Cond, FloatOp, Graph, IntOp, Node, Op, OriginId, Rep, Test, Var, Width};
use crate::effects::Effects;

/// A graph under construction.
pub struct GraphBuilder {
    graph: Graph,
    /// That of the nodes that are added next.
    pub origin: Option<OriginId>,
    /// Pure nodes and tests that have passed, each good wherever its block dominates.
    known: HashMap<(Op, Args), Var>,
    words: HashMap<u64, Var>,
    other_immediates: HashMap<Op, Var>,
}

impl Deref for GraphBuilder {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.graph
    }
}

impl DerefMut for GraphBuilder {
    fn deref_mut(&mut self) -> &mut Graph {
        &mut self.graph
    }
}

impl From<Graph> for GraphBuilder {
    fn from(graph: Graph) -> Self {
        Self { graph, origin: None, known: HashMap::new(), words: HashMap::new(), other_immediates: HashMap::new() }
    }
}

impl GraphBuilder {
    /// An empty graph with room for about so many nodes.
    pub fn with_capacity(nodes: usize) -> Self {
        let (known, words) = (HashMap::with_capacity(nodes / 4), HashMap::with_capacity(48));
        Self { graph: Graph::with_capacity(nodes), origin: None, known, words, other_immediates: HashMap::default() }
    }

    pub fn finish(self) -> Graph {
        self.graph
    }

    /// Adds nodes at the end of `block`. If it `is_dead`, they are made but left out.
    pub fn at_end(&mut self, block: BlockId, is_dead: bool) -> Inserter<'_> {
        Inserter { builder: self, block, is_dead }
    }

    /// Gives a block the next place in the order, unless it has one.
    pub fn place(&mut self, block: BlockId) {
        if !std::mem::replace(&mut self.graph[block].is_placed, true) {
            self.graph.order.push(block);
        }
    }

    /// A node that lies in no block's list.
    fn new_node(&mut self, op: Op, args: &[Var], rep: Rep, block: BlockId) -> Var {
        self.graph.nodes.push(Node {
            op,
            args: Args::from_slice(args),
            rep,
            safepoint: None,
            block,
            origin: self.origin,
        });
        Var(self.graph.nodes.len() as u32 - 1)
    }

    /// One more parameter of a block.
    pub fn param(&mut self, block: BlockId, rep: Rep) -> Var {
        let var = self.new_node(Op::Param, &[], rep, block);
        self.graph[block].params.push(var);
        var
    }

    fn immediate(&mut self, op: Op, rep: Rep) -> Var {
        self.other_immediates.get(&op).copied().unwrap_or_else(|| {
            let var = self.new_node(op, &[], rep, BlockId(0));
            self.other_immediates.insert(op, var);
            var
        })
    }

    pub fn word(&mut self, word: i64) -> Var {
        self.words.get(&(word as u64)).copied().unwrap_or_else(|| {
            let var = self.new_node(Op::Word(word as u64), &[], Rep::Word, BlockId(0));
            self.words.insert(word as u64, var);
            var
        })
    }

    pub fn real(&mut self, float: f64) -> Var {
        self.immediate(Op::Float(float.to_bits()), Rep::Float)
    }

    pub fn base(&mut self, base: Base) -> Var {
        self.immediate(Op::Address(base), Rep::Word)
    }
}

/// The end of a block, where nodes are added.
pub struct Inserter<'a> {
    builder: &'a mut GraphBuilder,
    block: BlockId,
    is_dead: bool,
}

impl Inserter<'_> {
    /// Adds any node. The caller answers for its effects, and for its safepoint.
    pub fn append(&mut self, op: Op, args: &[Var], rep: Rep) -> Var {
        let var = self.builder.new_node(op, args, rep, self.block);
        if !self.is_dead {
            self.builder.place(self.block);
            self.builder[self.block].nodes.push(var);
        }
        var
    }

    /// An equal node that has run on every path to here.
    pub fn find(&self, op: Op, args: &[Var]) -> Option<Var> {
        let var = *self.builder.known.get(&(op, Args::from_slice(args)))?;
        self.builder.dominates(self.builder[var].block, self.block).then_some(var)
    }

    /// A node whose result depends only on its operands.
    pub fn pure(&mut self, op: Op, args: &[Var], rep: Rep) -> Var {
        debug_assert_eq!(op.effects(), Effects::NONE, "{op:?} is not pure");
        self.find(op, args).unwrap_or_else(|| {
            let var = self.append(op, args, rep);
            if !self.is_dead {
                self.builder.known.insert((op, Args::from_slice(args)), var);
            }
            var
        })
    }

    /// Loads what never changes.
    pub fn load_fixed(&mut self, width: Width, address: Address) -> Var {
        let (access, args) = address.parts(width, None);
        self.pure(Op::Load(access), &args, Rep::Word)
    }

    pub fn int(&mut self, op: IntOp, left: Var, right: Var) -> Var {
        use IntOp::*;
        match (op, self.builder.constant(left), self.builder.constant(right)) {
            (_, Some(left), Some(right)) => self.builder.word(fold(op, left, right)),
            (Add | Mul | And | Or | Xor, Some(_), None) => self.int(op, right, left),
            (Add | Or | Xor | Shl | Shr | Sar, _, Some(0)) | (Mul, _, Some(1)) | (And, _, Some(-1)) => left,
            (Mul | And, _, Some(0)) => right,
            (And, _, Some(0xFF)) if matches!(self.builder[left].op, Op::Load(access) if access.width == Width::U8) => {
                left
            }
            (Sub, _, Some(amount)) => self.int_with(Add, left, amount.wrapping_neg()),
            (Mul, _, Some(factor @ 1..)) if factor.count_ones() == 1 => {
                self.int_with(Shl, left, factor.trailing_zeros().into())
            }
            (Add, _, Some(amount)) => match self.builder.split_sum(left) {
                (_, 0) => self.pure(Op::Int(op), &[left, right], Rep::Word),
                (first, more) => self.int_with(Add, first, amount.wrapping_add(more)),
            },
            _ => self.pure(Op::Int(op), &[left, right], Rep::Word),
        }
    }

    pub fn int_with(&mut self, op: IntOp, left: Var, right: i64) -> Var {
        let right = self.builder.word(right);
        self.int(op, left, right)
    }

    pub fn real_op(&mut self, op: FloatOp, left: Var, right: Var) -> Var {
        self.pure(Op::Real(op), &[left, right], Rep::Float)
    }

    /// The outcome of a test, if it is known.
    pub fn decide(&self, test: Test, left: Var, right: Var) -> Option<bool> {
        let holds = match (self.builder[left].op, self.builder[right].op) {
            (Op::Word(left), Op::Word(right)) | (Op::Float(left), Op::Float(right)) => evaluate(test.cond, left, right),
            _ if left == right && matches!(test.cond, Cond::Equal | Cond::LessEqual | Cond::BelowEqual) => true,
            _ if self.find(Op::Guard(test.cond.into()), &[left, right]).is_some() => true,
            _ if self.find(Op::Guard(!test.cond), &[left, right]).is_some() => false,
            _ => self.builder.decide_by_range(test.cond, left, right)?,
        };
        Some(holds != test.is_negated)
    }

    pub fn select(&mut self, test: impl Into<Test>, [left, right]: [Var; 2], yes: Var, no: Var) -> Var {
        let test = test.into();
        match self.decide(test, left, right) {
            Some(holds) => [no, yes][usize::from(holds)],
            None => self.pure(Op::Select(test), &[left, right, yes, no], Rep::Word),
        }
    }

    /// Ends the block with a branch, and gives the blocks where the test holds and where it does not. The first is placed.
    pub fn branch(&mut self, test: Test, left: Var, right: Var) -> (BlockId, BlockId) {
        let [yes, no] = [(); 2].map(|()| self.builder.new_block(Some(self.block)));
        self.append(Op::Branch(test, yes, no), &[left, right], Rep::Nothing);
        for (block, test) in [(no, !test), (yes, test)] {
            // In its block the test is known as if a guard had passed.
            let proof = self.builder.new_node(Op::Guard(test), &[], Rep::Nothing, block);
            self.builder.known.insert((Op::Guard(test), Args::from_slice(&[left, right])), proof);
        }
        self.builder.place(yes);
        (yes, no)
    }
}
