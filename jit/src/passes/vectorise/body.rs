//! Reads the body of a loop as a kernel, and finds out what must hold for that to do the same.

use foldhash::HashMap;

use crate::effects::Regions;
use crate::ir::{Access, Args, BlockId, Cond, Graph, IntOp, Kernel, Op, Rep, Stream, Test, Var};
use crate::ir::{VectorOp, VectorStep, Width};
use crate::target::TARGET;

/// A loop with one path round it. Every other way is out.
pub(super) struct Path {
    pub header: BlockId,
    /// Its nodes in order. A branch comes with whether the path is where its test fails.
    pub nodes: Vec<(Var, bool)>,
    /// What the header's parameters are in the next iteration.
    pub next: Args,
}

/// What a variable is from one iteration to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    /// It grows by this much. An invariant grows by 0.
    Linear(i64),
    /// The tag of an item, by its place in `Body::accesses`.
    Tag(usize),
    Vector(usize),
    /// A running sum, of which each lane has a share.
    Sum(usize),
}

const INVARIANT: Value = Value::Linear(0);

/// A test of an index against an invariant bound, which holds until the index gets there.
pub(super) struct Limit {
    pub index: Var,
    pub bound: Var,
    pub is_rising: bool,
    /// How the lesser of the two compares with the greater, unless they only have to differ.
    pub order: Option<Cond>,
}

pub(super) struct StreamAccess {
    pub stream: Stream,
    pub is_store: bool,
    /// The tag that is stored or expected.
    pub tag: Option<u8>,
}

/// The base, index and scale of an address.
pub(super) type Pointer = (Var, Var, u8);

#[derive(Default)]
pub(super) struct Body {
    pub kernel: Kernel,
    pub pointers: Vec<Pointer>,
    pub splats: Vec<Var>,
    pub accesses: Vec<StreamAccess>,
    pub limits: Vec<Limit>,
    pub invariant_tests: Vec<(Test, [Var; 2])>,
    /// Loads of one item, which are invariant until a store reaches it.
    pub fixed_items: Vec<Var>,
    /// What each parameter grows by. The sum has nothing.
    pub steps: Vec<Option<i64>>,
    values: HashMap<Var, Value>,
    vectors: usize,
    /// Tags that an item must not have, each with its access.
    excluded_tags: Vec<(usize, u8)>,
}

impl Body {
    pub fn read(graph: &Graph, path: &Path) -> Option<Self> {
        let mut body = Self { kernel: Kernel { lanes: graph.lanes, ..Kernel::default() }, ..Self::default() };
        let mut sum = None;
        for (&param, &next) in graph[path.header].params.iter().zip(&path.next) {
            let step = Some(graph.split_sum(next)).filter(|sum| sum.0 == param).map(|sum| sum.1);
            let value = step.map_or_else(|| Value::Sum(body.new_vector()), Value::Linear);
            if let Value::Sum(vector) = value
                && (graph[param].rep != Rep::Word || sum.replace((vector, next)).is_some())
            {
                return None;
            }
            body.values.insert(param, value);
            body.steps.push(step);
        }
        path.nodes.iter().try_for_each(|&(var, is_negated)| body.node(graph, var, is_negated))?;
        if let Some((first, next)) = sum {
            let Value::Sum(last) = body.value(next) else { return None };
            body.kernel.sum = Some([first, last]);
        }
        body.finish()
    }

    fn finish(mut self) -> Option<Self> {
        let is_excluded = |&(access, tag): &(usize, u8)| self.accesses[access].tag.is_some_and(|other| other != tag);
        // Tags lie in the opposite order to payloads.
        let is_rising = |access: &StreamAccess| matches!(access.stream.stride, 8 | -1);
        let direction = is_rising(self.accesses.first()?);
        let is_possible = !self.limits.is_empty()
            && self.excluded_tags.iter().all(is_excluded)
            && self.accesses.iter().all(|access| is_rising(access) == direction)
            && self.pointers.len() <= TARGET.registers.words.len()
            && !self.conflicts().any(|(first, second, distances)| {
                first.pointer == second.pointer && distances.contains(&(second.offset - first.offset))
            });
        self.kernel.pointers = self.pointers.len();
        self.kernel = self.kernel.assign_registers(self.vectors, TARGET.registers.vectors.len())?;
        is_possible.then_some(self)
    }

    /// Pairs of streams, with the distances from the first to the second at which the kernel would change the order of two
    /// accesses to one item.
    pub fn conflicts(&self) -> impl Iterator<Item = (Stream, Stream, std::ops::RangeInclusive<i32>)> {
        let accesses = self.accesses.iter().enumerate();
        let pairs =
            accesses.flat_map(|(index, second)| self.accesses[..index].iter().map(move |first| (first, second)));
        pairs.filter_map(|(first, second)| {
            let (stride, lanes) = (i32::from(first.stream.stride), i32::from(self.kernel.lanes));
            let reach = stride * (lanes - 1);
            let distances = match stride {
                _ if first.stream.stride != second.stream.stride || !first.is_store && !second.is_store => None,
                // Tags are all checked first, but storing the expected one changes no outcome.
                1 | -1 => (first.tag != second.tag).then_some(-reach.abs()..=reach.abs()),
                _ => Some(stride.min(reach)..=stride.max(reach)),
            };
            Some((first.stream, second.stream, distances?))
        })
    }

    fn value(&self, var: Var) -> Value {
        self.values.get(&var).copied().unwrap_or(INVARIANT)
    }

    fn new_vector(&mut self) -> usize {
        self.vectors += 1;
        self.vectors - 1
    }

    fn vector(&mut self, var: Var) -> Option<usize> {
        match self.value(var) {
            Value::Vector(vector) => Some(vector),
            INVARIANT => {
                let position = self.splats.iter().position(|&splat| splat == var).unwrap_or_else(|| {
                    let vector = self.new_vector();
                    self.kernel.splats.push(vector);
                    self.splats.push(var);
                    self.splats.len() - 1
                });
                Some(self.kernel.splats[position])
            }
            _ => None,
        }
    }

    fn compute(&mut self, op: VectorOp, operands: [usize; 2]) -> usize {
        let result = self.new_vector();
        self.kernel.steps.push(VectorStep::Compute(op, result, operands));
        result
    }

    fn map(&mut self, op: VectorOp, left: Var, right: Var) -> Option<Value> {
        let operands = [self.vector(left)?, self.vector(right)?];
        Some(Value::Vector(self.compute(op, operands)))
    }

    fn node(&mut self, graph: &Graph, var: Var, is_negated: bool) -> Option<()> {
        let (op, args) = (graph[var].op, &graph[var].args[..]);
        let is_invariant = args.iter().all(|&arg| self.value(arg) == INVARIANT);
        let value = match op {
            Op::Poll | Op::Jump(_) => return Some(()),
            Op::Guard(test) | Op::Branch(test, ..) => {
                return self.test(graph, if is_negated { !test } else { test }, [args[0], args[1]]);
            }
            Op::Store(access) => return self.store(graph, access, args),
            Op::Load(access) if is_invariant => {
                self.fixed_items.extend(access.region.intersects(Regions::ITEM).then_some(var));
                INVARIANT
            }
            Op::Int(_)
            | Op::Real(_)
            | Op::Sqrt
            | Op::IntToFloat
            | Op::NumberToFloat
            | Op::BitsFloat
            | Op::FloatBits
                if is_invariant =>
            {
                INVARIANT
            }
            Op::Load(access) => self.load(access, args)?,
            Op::Int(op) => self.integer(graph, op, args[0], args[1])?,
            Op::Real(op) => self.map(VectorOp::Real(op), args[0], args[1])?,
            Op::Select(test) => self.select(test, args)?,
            Op::Sqrt => self.map(VectorOp::Sqrt, args[0], args[0])?,
            Op::BitsFloat | Op::FloatBits => Value::Vector(self.vector(args[0])?),
            _ => return None,
        };
        self.values.insert(var, value);
        Some(())
    }

    fn integer(&mut self, graph: &Graph, op: IntOp, left: Var, right: Var) -> Option<Value> {
        use IntOp::*;
        match (op, self.value(left), self.value(right)) {
            (Add, Value::Linear(left), Value::Linear(right)) => left.checked_add(right).map(Value::Linear),
            (Sub, Value::Linear(left), Value::Linear(right)) => left.checked_sub(right).map(Value::Linear),
            (Add | Sub, Value::Sum(sum), _) => {
                let term = self.vector(right)?;
                Some(Value::Sum(self.compute(VectorOp::Int(op), [sum, term])))
            }
            (Add, _, Value::Sum(_)) => self.integer(graph, op, right, left),
            (Add | Sub | And | Or | Xor, ..) => self.map(VectorOp::Int(op), left, right),
            (Shl | Shr, ..) => self.map(VectorOp::Shift(op, graph.constant(right)? as u8 & 63), left, left),
            _ => None,
        }
    }

    fn select(&mut self, test: Test, args: &[Var]) -> Option<Value> {
        let [left, right, yes, no] =
            [self.vector(args[0])?, self.vector(args[1])?, self.vector(args[2])?, self.vector(args[3])?];
        let (mask, is_negated) = match test.cond {
            // SSE2 cannot compare words.
            _ if self.kernel.lanes < 4 => return None,
            Cond::Less => (self.compute(VectorOp::Greater, [right, left]), test.is_negated),
            Cond::LessEqual => (self.compute(VectorOp::Greater, [left, right]), !test.is_negated),
            _ => return None,
        };
        let difference = self.compute(VectorOp::Int(IntOp::Xor), [yes, no]);
        let change = self.compute(VectorOp::Int(IntOp::And), [difference, mask]);
        Some(Value::Vector(self.compute(VectorOp::Int(IntOp::Xor), [change, if is_negated { yes } else { no }])))
    }

    /// Notes an access to each item in turn.
    fn stream(&mut self, access: Access, args: &[Var], is_store: bool, tag: Option<u8>) -> Option<Stream> {
        let pointer = (args[0], args[args.len() - 1], access.scale);
        let (INVARIANT, Value::Linear(step @ (1 | -1))) = (self.value(pointer.0), self.value(pointer.1)) else {
            return None;
        };
        let is_dense = matches!((access.width, access.scale), (Width::U8, 1) | (Width::Word | Width::Float, 8));
        if !is_dense || access.region != Regions::ITEM {
            return None;
        }
        let pointer = self.pointers.iter().position(|&other| other == pointer).unwrap_or_else(|| {
            self.pointers.push(pointer);
            self.pointers.len() - 1
        });
        let stream = Stream { pointer, offset: access.offset, stride: step as i8 * access.scale as i8 };
        self.accesses.push(StreamAccess { stream, is_store, tag });
        Some(stream)
    }

    fn load(&mut self, access: Access, args: &[Var]) -> Option<Value> {
        let stream = self.stream(access, args, false, None)?;
        if access.width == Width::U8 {
            return Some(Value::Tag(self.accesses.len() - 1));
        }
        let result = self.new_vector();
        self.kernel.steps.push(VectorStep::Load(result, stream));
        Some(Value::Vector(result))
    }

    fn store(&mut self, graph: &Graph, access: Access, args: &[Var]) -> Option<()> {
        let step = if access.width == Width::U8 {
            // The tag of another item has been tested, if this loop is to be vectorised.
            let tag = match self.value(args[1]) {
                Value::Tag(other) => self.accesses[other].tag?,
                _ => graph.constant(args[1])? as u8,
            };
            VectorStep::StoreTags(self.stream(access, args, true, Some(tag))?, tag)
        } else {
            VectorStep::Store(self.stream(access, args, true, None)?, self.vector(args[1])?)
        };
        self.kernel.steps.push(step);
        Some(())
    }

    /// Notes a test that holds on the path.
    fn test(&mut self, graph: &Graph, test: Test, [left, right]: [Var; 2]) -> Option<()> {
        match (self.value(left), self.value(right)) {
            (INVARIANT, INVARIANT) => self.invariant_tests.push((test, [left, right])),
            (Value::Tag(access), _) if test.cond == Cond::Equal => {
                let tag = u8::try_from(graph.constant(right)?).ok()?;
                if test.is_negated {
                    self.excluded_tags.push((access, tag));
                } else {
                    self.kernel.expected_tags.push((self.accesses[access].stream, tag));
                    self.accesses[access].tag.replace(tag).is_none().then_some(())?;
                }
            }
            (Value::Linear(step @ (1 | -1)), INVARIANT) => self.limit(test, left, right, step > 0, true)?,
            (INVARIANT, Value::Linear(step @ (1 | -1))) => self.limit(test, right, left, step > 0, false)?,
            _ => return None,
        }
        Some(())
    }

    fn limit(&mut self, test: Test, index: Var, bound: Var, is_rising: bool, is_on_left: bool) -> Option<()> {
        let order = match test.cond {
            Cond::Equal if test.is_negated => None,
            _ if (is_on_left != test.is_negated) != is_rising => return None,
            Cond::Less | Cond::LessEqual => Some(Cond::Less),
            Cond::Below | Cond::BelowEqual => Some(Cond::Below),
            _ => return None,
        };
        self.limits.push(Limit { index, bound, is_rising, order });
        Some(())
    }
}
