//! Adding nodes, with constant folding and the reuse of pure ones.

use perilune_vm::number::{floor_div, floor_mod};
use perilune_vm::object::Seen;

use super::Builder;
use super::state::State;
use super::types::ANY;
use crate::helpers::Helper;
use crate::ir::{Access, Args, Base, BlockId, Cond, IntOp, Node, Op, Reason, Rep, Test, Var, Width};

/// An address: a base, an optional index with its scale, and an offset.
#[derive(Clone, Copy)]
pub(super) struct Address {
    base: Var,
    index: Option<(Var, u8)>,
    offset: i32,
}

pub(super) fn at(base: Var, offset: i32) -> Address {
    Address { base, index: None, offset }
}

impl Address {
    pub fn plus(self, offset: i32) -> Self {
        Self { offset: self.offset + offset, ..self }
    }

    pub fn indexed(self, index: Var, scale: u8) -> Self {
        Self { index: Some((index, scale)), ..self }
    }

    fn parts(self, width: Width, value: Option<Var>) -> (Access, Args) {
        let access = Access { width, offset: self.offset, scale: self.index.map_or(0, |index| index.1) };
        let mut args = Args::from_slice(&[self.base]);
        value.into_iter().chain(self.index.map(|index| index.0)).for_each(|arg| args.push(arg));
        (access, args)
    }
}

impl Builder<'_> {
    pub(super) fn open_graph(&mut self) {
        let block = self.graph.new_block(None);
        self.resume(State { block, is_dead: false, ..State::default() });
    }

    pub(super) fn place_block(&mut self, block: BlockId) {
        if !std::mem::replace(&mut self.graph[block].is_placed, true) {
            self.graph.order.push(block);
        }
    }

    /// A node that lies in no block's list.
    pub(super) fn new_node(&mut self, op: Op, args: &[Var], rep: Rep, block: BlockId) -> Var {
        self.graph.nodes.push(Node {
            op,
            args: Args::from_slice(args),
            rep,
            safepoint: None,
            block,
            tags: ANY,
            is_refined: false,
        });
        Var(self.graph.nodes.len() as u32 - 1)
    }

    pub(super) fn add(&mut self, op: Op, args: &[Var], rep: Rep) -> Var {
        let var = self.new_node(op, args, rep, self.state.block);
        if !self.state.is_dead {
            self.state.long_operations += u32::from(op.may_take_long());
            self.place_block(self.state.block);
            self.graph[self.state.block].nodes.push(var);
        }
        var
    }

    /// Ends the block, and the path.
    pub(super) fn terminate(&mut self, op: Op, args: &[Var]) -> Var {
        let var = self.add(op, args, Rep::Nothing);
        self.state.is_dead = true;
        var
    }

    fn immediate(&mut self, op: Op, rep: Rep) -> Var {
        self.other_immediates.get(&op).copied().unwrap_or_else(|| {
            let var = self.new_node(op, &[], rep, BlockId(0));
            self.other_immediates.insert(op, var);
            var
        })
    }

    pub(super) fn word(&mut self, word: i64) -> Var {
        self.words.get(&(word as u64)).copied().unwrap_or_else(|| {
            let var = self.new_node(Op::Word(word as u64), &[], Rep::Word, BlockId(0));
            self.words.insert(word as u64, var);
            var
        })
    }

    pub(super) fn real(&mut self, float: f64) -> Var {
        self.immediate(Op::Float(float.to_bits()), Rep::Float)
    }

    pub(super) fn base(&mut self, base: Base) -> Var {
        self.immediate(Op::Address(base), Rep::Word)
    }

    pub(super) fn in_context(&mut self, offset: i32) -> Address {
        at(self.base(Base::Context), offset)
    }

    fn find_known(&self, op: Op, args: &[Var]) -> Option<Var> {
        let var = *self.known.get(&(op, Args::from_slice(args)))?;
        self.graph.dominates(self.graph[var].block, self.state.block).then_some(var)
    }

    fn note_known(&mut self, op: Op, args: &[Var], var: Var) {
        if !self.state.is_dead {
            self.known.insert((op, Args::from_slice(args)), var);
        }
    }

    /// A node whose result depends only on its operands.
    pub(super) fn pure(&mut self, op: Op, args: &[Var], rep: Rep) -> Var {
        self.find_known(op, args).unwrap_or_else(|| {
            let var = self.add(op, args, rep);
            self.note_known(op, args, var);
            var
        })
    }

    pub(super) fn int(&mut self, op: IntOp, left: Var, right: Var) -> Var {
        use IntOp::*;
        match (op, self.graph.constant(left), self.graph.constant(right)) {
            (_, Some(left), Some(right)) => self.word(fold(op, left, right)),
            (Add | Mul | And | Or | Xor, Some(_), None) => self.int(op, right, left),
            (Add | Or | Xor | Shl | Shr | Sar, _, Some(0)) | (Mul, _, Some(1)) | (And, _, Some(-1)) => left,
            (Sub, _, Some(amount)) => self.int_with(Add, left, amount.wrapping_neg()),
            (Mul, _, Some(factor @ 1..)) if factor.count_ones() == 1 => {
                self.int_with(Shl, left, factor.trailing_zeros().into())
            }
            (Add, _, Some(amount)) => match self.split_sum(left) {
                (_, 0) => self.pure(Op::Int(op), &[left, right], Rep::Word),
                (first, more) => self.int_with(Add, first, amount.wrapping_add(more)),
            },
            _ => self.pure(Op::Int(op), &[left, right], Rep::Word),
        }
    }

    /// A variable as another plus a constant.
    pub(super) fn split_sum(&self, var: Var) -> (Var, i64) {
        let node = &self.graph[var];
        let amount = (node.op == Op::Int(IntOp::Add)).then(|| self.graph.constant(node.args[1])).flatten();
        amount.map_or((var, 0), |amount| (node.args[0], amount))
    }

    pub(super) fn int_with(&mut self, op: IntOp, left: Var, right: i64) -> Var {
        let right = self.word(right);
        self.int(op, left, right)
    }

    pub(super) fn load(&mut self, width: Width, address: Address) -> Var {
        let (access, args) = address.parts(width, None);
        self.add(Op::Load(access), &args, if width == Width::Float { Rep::Float } else { Rep::Word })
    }

    /// Loads what never changes.
    pub(super) fn load_fixed(&mut self, width: Width, address: Address) -> Var {
        let (access, args) = address.parts(width, None);
        self.pure(Op::Load(access), &args, Rep::Word)
    }

    pub(super) fn store(&mut self, width: Width, address: Address, value: Var) {
        let (access, args) = address.parts(width, Some(value));
        self.add(Op::Store(access), &args, Rep::Nothing);
    }

    pub(super) fn store_constant(&mut self, width: Width, address: Address, value: i64) {
        let value = self.word(value);
        self.store(width, address, value);
    }

    pub(super) fn helper(&mut self, helper: Helper, args: &[Var]) -> Var {
        self.add(Op::Helper(helper), args, helper.rep())
    }

    /// Calls a helper that takes the context first.
    pub(super) fn runtime(&mut self, helper: Helper, args: &[Var]) -> Var {
        let args: Args = [self.base(Base::Context)].into_iter().chain(args.iter().copied()).collect();
        self.helper(helper, &args)
    }

    /// [`Builder::runtime`] out of line, if `left` passes a test against `right`.
    pub(super) fn runtime_if(&mut self, test: impl Into<Test>, left: Var, right: i64, helper: Helper, args: &[Var]) {
        let args: Args =
            [left, self.word(right), self.base(Base::Context)].into_iter().chain(args.iter().copied()).collect();
        self.add(Op::HelperIf(test.into(), helper), &args, Rep::Nothing);
    }

    /// The outcome of a test, if it is known.
    pub(super) fn decide(&self, test: Test, left: Var, right: Var) -> Option<bool> {
        let holds = match (self.graph[left].op, self.graph[right].op) {
            (Op::Word(left), Op::Word(right)) | (Op::Float(left), Op::Float(right)) => evaluate(test.cond, left, right),
            _ if left == right && matches!(test.cond, Cond::Equal | Cond::LessEqual | Cond::BelowEqual) => true,
            _ if self.find_known(Op::Guard(test.cond.into()), &[left, right]).is_some() => true,
            _ => self.find_known(Op::Guard(!test.cond), &[left, right]).map(|_| false)?,
        };
        Some(holds != test.is_negated)
    }

    pub(super) fn select(&mut self, test: impl Into<Test>, [left, right]: [Var; 2], yes: Var, no: Var) -> Var {
        let test = test.into();
        match self.decide(test, left, right) {
            Some(holds) => [no, yes][usize::from(holds)],
            None => self.pure(Op::Select(test), &[left, right, yes, no], Rep::Word),
        }
    }

    /// Leaves the code unless the test holds.
    pub(super) fn guard(&mut self, test: impl Into<Test>, left: Var, right: Var, reason: Reason) {
        let test = test.into();
        match self.decide(test, left, right) {
            Some(true) => {}
            Some(false) => self.exit(reason),
            None => {
                let guard = self.add(Op::Guard(test), &[left, right], Rep::Nothing);
                self.stop_here(guard, reason);
                self.note_known(Op::Guard(test), &[left, right], guard);
            }
        }
    }

    pub(super) fn guard_with(&mut self, test: impl Into<Test>, left: Var, right: i64, reason: Reason) {
        let right = self.word(right);
        self.guard(test, left, right, reason);
    }

    /// An integer that equals a float, or an exit.
    pub(super) fn float_to_int(&mut self, float: Var) -> Var {
        self.find_known(Op::FloatToInt, &[float]).unwrap_or_else(|| {
            let var = self.pure(Op::FloatToInt, &[float], Rep::Word);
            self.stop_here(var, Reason::Number);
            var
        })
    }

    /// Leaves the code.
    pub(super) fn exit(&mut self, reason: Reason) {
        let exit = self.add(Op::Exit, &[], Rep::Nothing);
        self.stop_here(exit, reason);
        if !self.state.is_dead {
            self.graph[self.state.block].is_cold = true;
        }
        self.state.is_dead = true;
    }

    /// Carries on where the test holds, and gives the path where it does not. Either may be dead.
    pub(super) fn branch(&mut self, test: impl Into<Test>, left: Var, right: Var) -> State {
        let test = test.into();
        match self.decide(test, left, right) {
            _ if self.state.is_dead => return State::default(),
            Some(true) => return State::default(),
            Some(false) => return self.suspend(),
            None => {}
        }
        let from = Some(self.state.block);
        let (yes, no) = (self.graph.new_block(from), self.graph.new_block(from));
        self.add(Op::Branch(test, yes, no), &[left, right], Rep::Nothing);
        for (block, test) in [(no, !test), (yes, test)] {
            let proof = self.new_node(Op::Guard(test), &[], Rep::Nothing, block);
            self.note_known(Op::Guard(test), &[left, right], proof);
        }
        self.state.block = yes;
        self.place_block(yes);
        State { block: no, ..self.state.clone() }
    }

    pub(super) fn branch_with(&mut self, test: impl Into<Test>, left: Var, right: i64) -> State {
        let right = self.word(right);
        self.branch(test, left, right)
    }

    /// A branch if `may_fail`, and otherwise a guard.
    pub(super) fn check(
        &mut self,
        may_fail: bool,
        test: impl Into<Test>,
        [left, right]: [Var; 2],
        reason: Reason,
    ) -> State {
        if may_fail {
            return self.branch(test, left, right);
        }
        self.guard(test, left, right, reason);
        State::default()
    }

    pub(super) fn limit_tags(&mut self, var: Var, tags: Seen) {
        if !self.graph[var].op.is_immediate() {
            self.graph[var].tags = tags;
        }
    }
}

fn fold(op: IntOp, left: i64, right: i64) -> i64 {
    match op {
        IntOp::Add => left.wrapping_add(right),
        IntOp::Sub => left.wrapping_sub(right),
        IntOp::Mul => left.wrapping_mul(right),
        IntOp::MulHigh => ((u128::from(left as u64) * u128::from(right as u64)) >> 64) as i64,
        IntOp::And => left & right,
        IntOp::Or => left | right,
        IntOp::Xor => left ^ right,
        IntOp::Shl => left.wrapping_shl(right as u32),
        IntOp::Shr => (left as u64).wrapping_shr(right as u32) as i64,
        IntOp::Sar => left.wrapping_shr(right as u32),
        // Only a dead path divides by zero.
        IntOp::FloorDiv | IntOp::Mod if right == 0 => 0,
        IntOp::FloorDiv => floor_div(left, right),
        IntOp::Mod => floor_mod(left, right),
    }
}

fn evaluate(cond: Cond, left: u64, right: u64) -> bool {
    match cond {
        Cond::Equal => left == right,
        Cond::Less => (left as i64) < right as i64,
        Cond::LessEqual => left as i64 <= right as i64,
        Cond::Below => left < right,
        Cond::BelowEqual => left <= right,
        Cond::Disjoint => left & right == 0,
        Cond::Among => right.wrapping_shr(left as u32) & 1 != 0,
        Cond::FloatEqual => f64::from_bits(left) == f64::from_bits(right),
        Cond::FloatLess => f64::from_bits(left) < f64::from_bits(right),
        Cond::FloatLessEqual => f64::from_bits(left) <= f64::from_bits(right),
    }
}
