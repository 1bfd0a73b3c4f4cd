//! From bytecode to SSA, in one forward walk that does most of the optimising.
//!
//! The [`Builder`] interprets the bytecode abstractly, with a `Place` for each register. `lower` specialises each instruction by
//! the interpreter's feedback, and inlines calls by walking the callee. After an unconditional exit a path is *dead*: building
//! goes on harmlessly, and adds nothing. The builder is made of:
//!
//! | Part | Owns |
//! |---|---|
//! | `ir::GraphBuilder` | The graph, with constant folding and the reuse of pure nodes. |
//! | `broker` | Every look at the vm, and what the code comes to depend on. |
//! | `facts` | What a path knows of the heap. |
//! | `objects` | The objects that a path has not allocated. |
//! | `tags` | What guards have proved of types. |

mod allocate;
mod broker;
mod count;
mod counters;
mod emit;
mod facts;
mod flow;
mod loops;
mod lower;
mod memory;
mod merge;
mod objects;
mod origins;
mod profile;
mod renewal;
mod snapshot;
mod speculation;
mod state;
mod tags;
mod types;
mod waiting;

use foldhash::HashMap;
use perilune_vm::Context;
use perilune_vm::compiled::Place;
use perilune_vm::heap::Gc;
use perilune_vm::object::{Proto, Table, Tag, Value};

pub use self::broker::Dependencies;
use self::broker::{Broker, Set};
use self::counters::Counter;
use self::flow::{Try, Unit};
use self::loops::Hint;
pub use self::loops::enclosing_back_edges;
use self::objects::Origin;
use self::state::State;
use self::tags::TagRanges;
use crate::ir::{Graph, GraphBuilder, Op, Reason, Rep, SnapshotId, Var};
use crate::layout;
use crate::stack_share::StackShare;

/// Past this many nodes a function stays in the interpreter.
const MAX_NODES: usize = 40_000;
/// And past this many loops inside one another, which the builder follows by recursion.
const MAX_LOOP_DEPTH: usize = 24;
/// And past this many loops in all, which it searches one by one.
const MAX_LOOPS: usize = 2000;

/// What to compile.
pub struct Request {
    pub proto: Gc<Proto>,
    /// For a function: the module, or other table with methods of its own, that its first argument seems always to be.
    pub receiver: Option<Gc<Table>>,
    /// For a loop: where it starts, and what the registers hold now.
    pub loop_entry: Option<(usize, Vec<(u16, Value)>)>,
    /// Whether this is the function's only run so far, so that what its registers hold may be taken for constants.
    pub is_first_run: bool,
    /// Whether code that has never run is compiled too.
    pub is_complete: bool,
    /// Whether a profile is running.
    pub has_origins: bool,
    pub effort: Effort,
    /// For a test: the seed of a branch profile to use in place of the true one.
    pub made_up_profile: Option<u32>,
    pub stack: StackShare,
}

/// How hard to try. All but thorough code counts down its function's heat, and is given up when that is gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// The function has never run.
    Unprofiled,
    /// Only tiny functions are inlined, and no loop is peeled.
    Quick,
    Thorough,
}

/// A graph, with what it relies on.
pub struct Built {
    pub graph: Graph,
    pub dependencies: Dependencies,
    pub inlined_calls: u32,
}

/// The walk: where it is, and what it knows on the current path.
struct Builder<'a> {
    request: &'a Request,
    heap: Broker<'a>,
    graph: GraphBuilder,
    ranges: TagRanges,
    state: State,
    /// The functions being walked, outermost first.
    units: Vec<Unit>,
    tries: Vec<Try>,
    /// The frame state at the start of the current instruction, once it has been needed.
    current: Option<SnapshotId>,
    counters: HashMap<Var, Counter>,
    /// The virtual objects, by number.
    origins: Vec<Origin>,
    hints: HashMap<u64, Hint>,
    inlined_calls: u32,
    /// The nodes in attempts that were abandoned.
    wasted: usize,
    /// How many loops are being walked. It stays past the limit once it has passed it.
    loop_depth: u32,
}

/// Builds the graph, or gives `None` if it would be too large.
pub fn build(context: &mut Context, request: &Request) -> Option<Built> {
    if request.proto.prototype.code.iter().filter(|&&instruction| loops::is_back_edge(instruction)).count() > MAX_LOOPS
    {
        return None;
    }
    let mut watched_keys = Set::default();
    loop {
        let mut builder = Builder::new(request, Broker::new(context, watched_keys, request.effort == Effort::Thorough));
        builder.start();
        builder.walk_unit();
        if builder.is_too_large() {
            return None;
        }
        let Builder { graph, heap, inlined_calls, .. } = builder;
        match heap.finish() {
            Ok(dependencies) => return Some(Built { graph: graph.finish(), dependencies, inlined_calls }),
            Err(keys) => watched_keys = keys,
        }
    }
}

impl<'a> Builder<'a> {
    fn new(request: &'a Request, heap: Broker<'a>) -> Self {
        Self {
            request,
            heap,
            graph: GraphBuilder::with_capacity(request.proto.ops().len().clamp(16, 500) * 8),
            ranges: TagRanges::default(),
            state: State::default(),
            units: Vec::new(),
            tries: Vec::new(),
            current: None,
            counters: HashMap::default(),
            origins: Vec::new(),
            hints: HashMap::default(),
            inlined_calls: 0,
            wasted: 0,
            loop_depth: 0,
        }
    }

    fn is_too_large(&self) -> bool {
        self.loop_depth as usize > self.request.stack.of(MAX_LOOP_DEPTH)
            || self.size() > MAX_NODES
            || self.graph.nodes.len() > MAX_NODES * 8
    }

    /// The nodes that are in use.
    fn size(&self) -> usize {
        self.graph.nodes.len() - self.wasted
    }

    fn entry(&mut self, offset: i32, is_tag: bool) -> Var {
        self.add(Op::Entry { offset, is_tag }, &[], Rep::Word)
    }

    fn entry_value(&mut self, register: u16) -> Place {
        let offset = i32::from(register) * layout::SLOT;
        self.graph.entry_slots = self.graph.entry_slots.max(u32::from(register) + 1);
        Place::Dynamic(self.entry(offset, true), self.entry(offset + layout::SLOT_BITS, false))
    }

    /// Sets up the root function, with its first instruction waiting to be walked.
    fn start(&mut self) {
        let (request, proto) = (self.request, self.request.proto);
        self.open_graph();
        let function = match self.heap.sole_closure(proto) {
            Some(closure) => Place::Constant(closure.into()),
            None => Place::Tagged(Tag::Closure, self.entry(layout::FRAME_FUNCTION, false)),
        };
        self.units.push(Unit::root(proto, function));
        self.state.registers = vec![state::NIL; proto.prototype.frame_size.into()];
        self.note_origin(None);
        let Some((pc, values)) = &request.loop_entry else {
            for register in 0..proto.parameters {
                let value = self.entry_value(register);
                self.set(register, value);
            }
            self.poll();
            if let Some(receiver) = request.receiver.filter(|_| self.may_speculate(Reason::Receiver))
                && proto.parameters > 0
                && proto.prototype.live_in(0).contains(0)
            {
                let receiver = self.expect_constant(self.get(0), receiver.into(), Reason::Receiver);
                self.set(0, receiver);
            }
            return self.goto(0);
        };
        self.unit_mut().pc = *pc;
        for &(register, _) in values {
            let value = self.entry_value(register);
            self.set(register, value);
        }
        let written = self.written_in_loops_around(*pc);
        for &(register, value) in values {
            let place = self.get(register);
            let is_stable = !written.contains(register);
            if value.tag() == Tag::Cell
                || self.may_speculate(Reason::LoopEntry) && (is_stable || value.as_number().is_some())
            {
                let place = self.expect(place, value.tag(), Reason::LoopEntry);
                // Quick code is kept for the function's next call.
                let is_steady = is_stable && request.is_first_run && request.effort == Effort::Thorough
                    || self.is_constant_step(register);
                let is_constant = is_steady && self.may_speculate(Reason::LoopValue);
                let place = if is_constant { self.expect_constant(place, value, Reason::LoopValue) } else { place };
                self.set(register, place);
            }
        }
        self.goto(*pc);
    }
}
