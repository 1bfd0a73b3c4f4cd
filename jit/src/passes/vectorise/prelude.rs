//! The code before a vectorised loop: it counts the iterations that the kernel may do, and runs it if they are enough.

use foldhash::HashMap;

use super::body::{Body, Limit, Path};
use crate::ir::{Args, BlockId, Cond, GraphBuilder, Inserter, IntOp, KernelId, Op, Rep, Stream, Test, Var};

/// Fewer iterations than this do not pay for entering a kernel.
const MIN_ITERATIONS: i64 = 16;

struct Prelude<'a> {
    graph: &'a mut GraphBuilder,
    body: &'a Body,
    block: BlockId,
    /// What the loop is entered with when the kernel is skipped.
    entry: Args,
    /// Where all paths meet, before the header.
    merge: BlockId,
    /// The variables of the loop, with their values in its first iteration once those are computed.
    initial: HashMap<Var, Option<Var>>,
}

/// Puts a kernel between the block `before` and its loop, which then starts where the kernel stopped.
pub(super) fn insert(graph: &mut GraphBuilder, before: BlockId, path: &Path, body: &Body) {
    let jump = graph[before].nodes.pop().expect("a block has a terminator");
    let (entry, merge, placed) = (graph[jump].args.clone(), graph.new_block(Some(before)), graph.order.len());
    let params = graph[path.header].params.iter().zip(&entry).map(|(&param, &value)| (param, Some(value)));
    let initial = path.nodes.iter().map(|&(var, _)| (var, None)).chain(params).collect();
    let mut prelude = Prelude { graph, body, block: before, entry, merge, initial };
    let count = prelude.count_iterations();
    prelude.run_kernel(count);

    let reps: Vec<Rep> = graph[path.header].params.iter().map(|&param| graph[param].rep).collect();
    let params: Args = reps.into_iter().map(|rep| graph.param(merge, rep)).collect();
    graph.at_end(merge, false).append(Op::Jump(path.header), &params, Rep::Nothing);
    let (added, position) = (graph.order.len() - placed, graph.order.iter().position(|&block| block == path.header));
    graph.order[position.expect("the header is placed")..].rotate_right(added);
    graph[path.header].dominator = merge;
    graph.relink_dominators();
}

impl Prelude<'_> {
    fn ir(&mut self) -> Inserter<'_> {
        self.graph.at_end(self.block, false)
    }

    /// What a variable that is invariant or linear is in the first iteration.
    fn initial(&mut self, var: Var) -> Var {
        match self.initial.get(&var) {
            None => var,
            Some(&Some(known)) => known,
            Some(None) => {
                let node = self.graph[var].clone();
                let args: Args = node.args.iter().map(|&arg| self.initial(arg)).collect();
                let copy = match node.op {
                    Op::Int(op) => self.ir().int(op, args[0], args[1]),
                    op => self.ir().append(op, &args, node.rep),
                };
                self.initial.insert(var, Some(copy));
                copy
            }
        }
    }

    /// Skips the kernel unless a test holds.
    fn require(&mut self, test: Test, left: Var, right: Var) {
        let (skipped, next) = self.ir().branch(!test, left, right);
        self.graph.at_end(skipped, false).append(Op::Jump(self.merge), &self.entry, Rep::Nothing);
        self.block = next;
    }

    fn require_enough(&mut self, count: Var) {
        let least = self.graph.word(MIN_ITERATIONS);
        self.require(!Cond::Below, count, least);
        // Its spills are then its own, and a short loop has nothing in its way.
        self.graph[self.block].is_cold = true;
    }

    /// For how many iterations the path is sure to be taken, tags apart, and invariants to stay so.
    fn count_iterations(&mut self) -> Var {
        let body = self.body;
        // These come first, since they may be what makes a load safe.
        for &(test, operands) in &body.invariant_tests {
            let [left, right] = operands.map(|operand| self.initial(operand));
            self.require(test, left, right);
        }
        let (last, others) = body.limits.split_last().expect("the loop has a limit");
        let first_count = self.iterations_within(last);
        self.require_enough(first_count);
        let mut counts: Vec<Var> = others.iter().map(|limit| self.iterations_within(limit)).collect();
        for store in body.accesses.iter().filter(|access| access.is_store) {
            counts.extend(body.fixed_items.iter().map(|&load| self.iterations_before(store.stream, load)));
        }
        for (first, second, distances) in body.conflicts().filter(|pair| pair.0.pointer != pair.1.pointer) {
            let (first, second) = (self.address(first), self.address(second));
            let distance = self.ir().int(IntOp::Sub, second, first);
            let excess = self.ir().int_with(IntOp::Sub, distance, (*distances.start()).into());
            let width = self.graph.word((distances.end() - distances.start()).into());
            self.require(!Cond::BelowEqual, excess, width);
        }
        counts.into_iter().fold(first_count, |least, count| self.ir().select(Cond::Below, [count, least], count, least))
    }

    fn iterations_within(&mut self, limit: &Limit) -> Var {
        let (index, bound) = (self.initial(limit.index), self.initial(limit.bound));
        let [low, high] = if limit.is_rising { [index, bound] } else { [bound, index] };
        let (distance, zero) = (self.ir().int(IntOp::Sub, high, low), self.graph.word(0));
        limit.order.map_or(distance, |order| self.ir().select(order, [low, high], distance, zero))
    }

    /// How many items a stream passes before it gets to what an invariant load reads.
    fn iterations_before(&mut self, stream: Stream, load: Var) -> Var {
        let (Op::Load(access), args) = (self.graph[load].op, self.graph[load].args.clone()) else {
            unreachable!("an item is read by a load")
        };
        let pointer = self.pointer((args[0], args[args.len() - 1], access.scale));
        let (item, start) = (self.ir().int_with(IntOp::Add, pointer, access.offset.into()), self.address(stream));
        let [from, to] = if stream.stride > 0 { [start, item] } else { [item, start] };
        let distance = self.ir().int(IntOp::Sub, to, from);
        self.ir().int_with(IntOp::Shr, distance, stream.stride.unsigned_abs().ilog2().into())
    }

    fn pointer(&mut self, (base, index, scale): (Var, Var, u8)) -> Var {
        let base = self.initial(base);
        if scale == 0 {
            return base;
        }
        let index = self.initial(index);
        let bytes = self.ir().int_with(IntOp::Mul, index, scale.into());
        self.ir().int(IntOp::Add, base, bytes)
    }

    fn address(&mut self, stream: Stream) -> Var {
        let pointer = self.pointer(self.body.pointers[stream.pointer]);
        self.ir().int_with(IntOp::Add, pointer, stream.offset.into())
    }

    fn run_kernel(&mut self, count: Var) {
        let (body, mut operands) = (self.body, vec![count]);
        operands.extend(body.pointers.iter().map(|&pointer| self.pointer(pointer)));
        operands.extend(body.splats.iter().map(|&splat| self.initial(splat)));
        let (kernel, merge) = (KernelId(self.graph.kernels.len() as u32), self.merge);
        self.graph.kernels.push(body.kernel.clone());
        let done = self.ir().append(Op::Vector(kernel), &operands, Rep::Word);
        let sum = self.ir().append(Op::Payload, &[], Rep::Word);
        let mut values = self.entry.clone();
        for (value, &step) in values.iter_mut().zip(&body.steps).filter(|(_, step)| **step != Some(0)) {
            let growth = step.map_or(sum, |step| self.ir().int_with(IntOp::Mul, done, step));
            *value = self.ir().int(IntOp::Add, *value, growth);
        }
        self.ir().append(Op::Jump(merge), &values, Rep::Nothing);
    }
}
