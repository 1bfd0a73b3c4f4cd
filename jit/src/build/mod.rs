//! From bytecode to SSA, in one forward walk that does most of the optimising.
//!
//! The builder interprets the bytecode abstractly. For each register it has a `Place`. It specialises each instruction by
//! the interpreter's feedback, guards what it assumes, and remembers what each guard proved. Calls are inlined by walking
//! the callee. Tables, cells and closures stay *virtual*, mere lists of places, until something lets them escape.
//!
//! A guard goes back to the start of its instruction, so an instruction guards before it stores. An instruction with several
//! outcomes ends each by itself; they meet again at the next instruction. After an unconditional exit the state is *dead*:
//! building goes on harmlessly, and adds nothing.

mod arithmetic;
mod calls;
mod compare;
mod count;
mod division;
mod emit;
mod facts;
mod field_stores;
mod fields;
mod flow;
mod inline;
mod instruction;
mod intrinsics;
mod items;
mod iterate;
mod length;
mod loops;
mod merge;
mod objects;
mod protect;
mod renewal;
mod results;
mod shapes;
mod snapshot;
mod state;
mod types;
mod userdata;
mod variables;
mod waiting;

use foldhash::{HashMap, HashMapExt, HashSet};
use perilune_vm::Context;
use perilune_vm::compiled::{Place, Watch};
use perilune_vm::heap::Gc;
use perilune_vm::object::{Proto, Seen, ShapeId, Tag, Value};
use smallvec::SmallVec;

use self::flow::Unit;
use self::state::State;
use crate::ir::{Args, BlockId, Graph, Op, Reason, Rep, SnapshotId, Var};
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
    /// For a loop: where it starts, and what the registers hold now.
    pub loop_entry: Option<(usize, Vec<(u16, Value)>)>,
    /// Whether this is the function's only run so far, so that what its registers hold may be taken for constants.
    pub is_first_run: bool,
    /// Whether code that has never run is compiled too.
    pub is_complete: bool,
    pub effort: Effort,
    pub stack: StackShare,
}

/// How hard to try. All but thorough code counts down its function's heat, and is given up when that is gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// The function has never run.
    Unprofiled,
    /// Only tiny functions are inlined, and no turn of a loop is built apart.
    Quick,
    Thorough,
}

/// A graph, with what it relies on.
#[derive(Default)]
pub struct Built {
    pub graph: Graph,
    pub assumptions: HashSet<Watch>,
    /// The objects whose addresses it holds, and of those the ones that only it holds.
    pub objects: Vec<Value>,
    pub kept: Vec<Value>,
    pub shapes: HashSet<ShapeId>,
    pub inlined_calls: u32,
}

struct Builder<'a> {
    context: &'a mut Context,
    request: &'a Request,
    built: Built,
    graph: Graph,
    state: State,
    /// The functions being walked, outermost first.
    units: Vec<Unit>,
    tries: Vec<protect::Try>,
    /// The frame state at the start of the current instruction, once it has been needed.
    current: Option<SnapshotId>,
    /// Pure nodes and passed guards, each good wherever its block dominates.
    known: HashMap<(Op, Args), Var>,
    words: HashMap<u64, Var>,
    other_immediates: HashMap<Op, Var>,
    /// The addresses of `built.objects`.
    held: HashSet<u64>,
    /// What guards and branches have proved of tags, and from which block on.
    refinements: HashMap<Var, SmallVec<[(BlockId, Seen); 2]>>,
    /// The indices of loops that count up by one, each with its first and last values.
    counters: HashMap<Var, (i64, Var)>,
    objects: Vec<objects::Origin>,
    hints: HashMap<u64, loops::Hint>,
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
    let room = request.proto.ops().len().clamp(16, 500) * 8;
    let mut builder = Builder {
        context,
        request,
        built: Built::default(),
        graph: Graph::with_capacity(room),
        state: State::default(),
        units: Vec::new(),
        tries: Vec::new(),
        current: None,
        known: HashMap::with_capacity(room / 4),
        words: HashMap::with_capacity(48),
        other_immediates: HashMap::default(),
        held: HashSet::default(),
        refinements: HashMap::default(),
        counters: HashMap::default(),
        objects: Vec::new(),
        hints: HashMap::default(),
        wasted: 0,
        loop_depth: 0,
    };
    builder.start();
    builder.walk_unit();
    (!builder.is_too_large()).then_some(Built { graph: builder.graph, ..builder.built })
}

impl Builder<'_> {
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
        let function = match proto.sole_closure.get() {
            Some(closure) => {
                self.assume(Watch::SoleClosure(proto));
                Place::Constant(closure.into())
            }
            None => Place::Tagged(Tag::Closure, self.entry(layout::FRAME_FUNCTION, false)),
        };
        self.units.push(Unit::root(proto, function));
        self.state.registers = vec![state::NIL; proto.prototype.frame_size.into()];
        let Some((pc, values)) = &request.loop_entry else {
            for register in 0..proto.parameters {
                let value = self.entry_value(register);
                self.set(register, value);
            }
            self.poll();
            return self.goto(0);
        };
        self.unit_mut().pc = *pc;
        for &(register, _) in values {
            let value = self.entry_value(register);
            self.set(register, value);
        }
        let failures = crate::history::failures(proto, *pc).loop_entry;
        let written = self.written_in_loops_around(*pc);
        for &(register, value) in values {
            let place = self.get(register);
            let is_stable = !written.contains(register);
            if value.tag() == Tag::Cell || failures < 2 && (is_stable || value.as_number().is_some()) {
                let place = self.expect(place, value.tag(), Reason::LoopEntry);
                let is_constant = is_stable && request.is_first_run && failures == 0;
                let place = if is_constant { self.expect_constant(place, value, Reason::LoopEntry) } else { place };
                self.set(register, place);
            }
        }
        self.goto(*pc);
    }

    /// Relies on something until it is fired.
    fn assume(&mut self, watch: Watch) {
        self.built.assumptions.insert(watch);
    }
}
