//! Loops.
//!
//! A loop is built optimistically: as if each value kept its type, each virtual object stayed virtual, and each fact stayed
//! true. Where a back edge shows otherwise, the attempt is thrown away, and a [`Hint`] makes the next one assume less.
//!
//! The first iteration of a small innermost loop is peeled. What it checked and loaded is then known in the loop itself,
//! which is how invariants are hoisted without running any that would not have run. A loop of a few known iterations is unrolled.
//!
//! An innermost loop that has met both numbers and objects has two versions. The first is for numbers alone, and keeps their
//! types and its facts. An object takes the path to the second, which finishes the loop.

use foldhash::HashMap;
use perilune_vm::bytecode::{Instruction, Opcode, Prototype, RegisterSet};
use perilune_vm::compiled::{Place, VirtualObject};
use perilune_vm::object::Seen;

use super::Builder;
use super::broker::Checkpoint;
use super::facts::{Fact, Kind, Scope};
use super::flow::Unit;
use super::merge::Position;
use super::objects::same_form;
use super::renewal::Renewed;
use super::state::State;
use super::types::ANY;
use super::waiting::Waiting;
use crate::ir::{BlockId, Node, Op, Reason};

/// The largest loop, in nodes, whose first iteration is peeled.
const MAX_PEELED: usize = 700;
/// The most iterations of a loop that is unrolled, which then takes no more nodes than one that is peeled.
const MAX_UNROLLED: u64 = 8;
const NODES_PER_INSTRUCTION: usize = 5;
/// Nothing is unrolled in a graph of more nodes than this.
const MAX_UNROLLING_SIZE: usize = 3000;
/// After this many rebuilds, a loop is built with no speculation on its header, so that building ends.
const MAX_ATTEMPTS: u32 = 8;

/// A range of instructions that jumps back to its first. Loops nest, and no two start together.
#[derive(Clone, Copy)]
pub(super) struct Loop {
    pub first: usize,
    pub last: usize,
    back_edges: u32,
}

pub(super) fn is_back_edge(instruction: Instruction) -> bool {
    matches!(instruction.opcode, Opcode::JumpBack | Opcode::ForLoop)
}

/// The loops of a function, outer ones before those inside.
pub(super) fn find_loops(prototype: &Prototype) -> Vec<Loop> {
    let mut loops: Vec<Loop> = Vec::new();
    for (pc, instruction) in prototype.code.iter().enumerate() {
        if is_back_edge(*instruction) {
            let first = instruction.x as usize;
            let index = loops.partition_point(|other| other.first < first);
            match loops.get_mut(index).filter(|other| other.first == first) {
                Some(same) => (same.last, same.back_edges) = (pc, same.back_edges + 1),
                None => loops.insert(index, Loop { first, last: pc, back_edges: 1 }),
            }
            // `goto` can make loops overlap. The earlier one then takes in the later.
            loops[..index].iter_mut().filter(|outer| outer.last >= first).for_each(|outer| outer.last = pc);
        }
    }
    loops
}

/// A position in terms that are the same in every attempt: a register, or a place of the object made at a site.
type StablePosition = (Option<u64>, usize);

/// What earlier attempts have learned of a loop.
#[derive(Clone, Default)]
pub(super) struct Hint {
    /// The values that change, with the tags that back edges bring.
    varying: HashMap<StablePosition, Seen>,
    /// The sites of the objects that must be allocated before the loop.
    escaping: Vec<u64>,
    changed: Vec<Kind>,
    /// The fields and cells whose values change but stay known, and so can go round in registers.
    carried: Vec<Kind>,
    /// Whether a number starts as one kind and goes round as the other, as a sum of floats that starts at 0 does.
    changes_kind: bool,
    is_peeled: bool,
}

/// How far building had come when an attempt began.
#[derive(Clone, Copy)]
struct Mark {
    nodes: usize,
    blocks: usize,
    wasted: usize,
    inlined_calls: u32,
    dependencies: Checkpoint,
}

/// A loop's header, with what was assumed there.
struct Header {
    block: BlockId,
    state: State,
    positions: Vec<Position>,
    objects: Vec<u32>,
    params: Vec<(Position, Place)>,
    /// The facts whose values are parameters, which follow the others.
    carried: Vec<Fact>,
    /// The variable of a numeric loop, which shares the parameters of its index.
    shared: Option<Position>,
    renewed: Vec<Renewed>,
}

impl Builder<'_> {
    fn written_in(&self, range: Loop) -> RegisterSet {
        let prototype = &self.unit().proto.prototype;
        (range.first..=range.last).fold(RegisterSet::default(), |written, pc| {
            let instruction = prototype.code[pc];
            written
                | match instruction.opcode {
                    Opcode::ForLoop => [instruction.a, instruction.a + 3].into_iter().collect(),
                    _ => prototype.writes(pc),
                }
        })
    }

    /// The registers that the outermost loop around `pc` writes.
    pub(super) fn written_in_loops_around(&self, pc: usize) -> RegisterSet {
        let around = self.unit().loops.iter().find(|outer| (outer.first..=outer.last).contains(&pc));
        around.map_or_else(RegisterSet::default, |&outer| self.written_in(outer))
    }

    /// The first register of a numeric loop's state, if its step is the only way round.
    fn numeric_state(&self, range: Loop) -> Option<u16> {
        let closing = self.unit().proto.prototype.code[range.last];
        (closing.opcode == Opcode::ForLoop && closing.x as usize == range.first && range.back_edges == 1)
            .then_some(closing.a)
    }

    /// Walks the paths that wait in a loop, until they have left it.
    pub(super) fn walk_versions(&mut self, range: Loop) {
        let is_innermost = !self.unit().loops.iter().any(|inner| (range.first + 1..=range.last).contains(&inner.first));
        for is_first in [true, false] {
            // A path that enters in the middle walks the rest of an iteration by itself.
            self.walk_region(range.first + 1, range.last);
            let entries: Vec<State> = self.unit_mut().waiting.take(range.first).collect();
            if entries.is_empty() {
                return;
            }
            let may_split = is_first && is_innermost && self.request.effort == super::Effort::Thorough;
            self.unit_mut().aside = may_split.then(Waiting::default);
            self.walk_loop(range, entries, is_first);
            let unit = self.unit_mut();
            unit.aside.take().into_iter().for_each(|aside| unit.waiting.append(aside));
        }
    }

    /// Leaves the current path, which has done nothing yet in its instruction, to the second version of its loop if there is one.
    pub(super) fn step_aside(&mut self) {
        if let Some(Unit { pc, aside: Some(aside), .. }) = self.units.last_mut().filter(|_| !self.state.is_dead) {
            aside.add(*pc, std::mem::take(&mut self.state));
        }
    }

    fn walk_loop(&mut self, range: Loop, entries: Vec<State>, is_first_version: bool) {
        self.unit_mut().pc = range.first;
        self.merge(entries);
        if self.unroll(range) {
            return;
        }
        let (site, written) = (self.site() ^ u64::from(is_first_version), self.written_in(range));
        if let Some(a) = self.numeric_state(range) {
            self.prepare_steps(a);
        }
        let entry = self.suspend();
        self.graph.place(entry.block);
        for attempt in 0.. {
            let mark = self.mark();
            let start = self.graph.new_block(Some(entry.block));
            self.resume(State { block: start, ..entry.clone() });
            let mut hint = self.hints.get(&site).cloned().unwrap_or_default();
            let mut is_right = self.attempt_loop(range, written, &mut hint, attempt >= MAX_ATTEMPTS);
            if !hint.is_peeled && self.is_worth_peeling(mark, &hint) {
                (hint.is_peeled, is_right) = (true, false);
            }
            self.hints.insert(site, hint);
            if is_right || self.is_too_large() {
                self.state = entry;
                self.terminate(Op::Jump(start), &[]);
                break;
            }
            self.abandon(mark, start);
        }
    }

    /// Builds the iterations of a loop one by one, for as long as they are known to be few and small. Says whether that ended it.
    fn unroll(&mut self, range: Loop) -> bool {
        let Some(a) = self.numeric_state(range).filter(|_| self.request.effort == super::Effort::Thorough) else {
            return false;
        };
        let (start, mut iteration_size) = (self.size(), NODES_PER_INSTRUCTION * (range.last + 1 - range.first));
        while let Some(remaining @ ..=MAX_UNROLLED) = self.remaining_iterations(a)
            && self.size() - start + remaining as usize * iteration_size <= MAX_PEELED
            && self.size() < MAX_UNROLLING_SIZE
        {
            let before = self.size();
            let again = self.walk_iteration(range);
            if again.is_empty() {
                return true;
            }
            self.merge(again);
            iteration_size = self.size() - before;
        }
        false
    }

    fn mark(&self) -> Mark {
        let (nodes, blocks, dependencies) = (self.graph.nodes.len(), self.graph.order.len(), self.heap.checkpoint());
        Mark { nodes, blocks, wasted: self.wasted, inlined_calls: self.inlined_calls, dependencies }
    }

    /// Whether the loop that has been built since `mark` is small and innermost, and either has a number to settle, or makes no
    /// call and has guards or loads to hoist.
    fn is_worth_peeling(&self, mark: Mark, hint: &Hint) -> bool {
        let mut loops = self.graph.order[mark.blocks..].iter().filter_map(|&block| self.graph[block].loop_calls);
        let (calls, nodes) = (loops.next() == Some(true), &self.graph.nodes[mark.nodes..]);
        let may_be_invariant = |node: &Node| match node.op {
            Op::Guard(_) => node.safepoint.is_some(),
            op => matches!(op, Op::Load(_)),
        };
        self.request.effort == super::Effort::Thorough
            && nodes.len() <= MAX_PEELED
            && loops.next().is_none()
            && (hint.changes_kind || !calls && nodes.iter().any(may_be_invariant))
    }

    /// Throws away the attempt that began at `mark`, with the block `start`: its blocks, what it relied on, and the paths that
    /// it has sent on.
    fn abandon(&mut self, mark: Mark, start: BlockId) {
        self.graph.order.truncate(mark.blocks);
        (self.wasted, self.inlined_calls) = (mark.wasted + self.graph.nodes.len() - mark.nodes, mark.inlined_calls);
        self.heap.roll_back(mark.dependencies);
        self.ranges.roll_back(start);
        let unit = self.unit_mut();
        unit.waiting.retain(|state| state.block < start);
        unit.aside.iter_mut().for_each(|aside| aside.retain(|state| state.block < start));
        unit.returns.retain(|outcome| outcome.state.block < start);
        for region in &mut self.tries {
            region.caught.retain(|outcome| outcome.state.block < start);
        }
    }

    /// Walks one iteration from the current path, and gives the paths that go round again.
    fn walk_iteration(&mut self, range: Loop) -> Vec<State> {
        self.unit_mut().pc = range.first;
        if !self.state.is_dead {
            self.walk_current();
        }
        self.walk_region(range.first + 1, range.last);
        self.unit_mut().pc = range.first;
        self.unit_mut().waiting.take(range.first).collect()
    }

    /// Builds the loop, and says whether all that it assumed was right.
    fn attempt_loop(&mut self, range: Loop, written: RegisterSet, hint: &mut Hint, is_last: bool) -> bool {
        self.unit_mut().pc = range.first;
        if hint.is_peeled {
            let again = self.walk_iteration(range);
            if again.is_empty() {
                return true;
            }
            self.merge(again);
        }
        let header = self.open_loop(range, written, hint, is_last);
        self.poll();
        let mut again = self.walk_iteration(range);
        let calls = again.iter().any(|state| state.calls > header.state.calls);
        self.graph[header.block].loop_calls = (!again.is_empty()).then_some(calls);
        let mut is_right = true;
        for state in &mut again {
            is_right &= self.on_path(state, |builder| builder.close_loop(&header, hint));
        }
        is_right
    }

    fn stable(&self, position: Position) -> StablePosition {
        match position {
            Position::Register(register) => (None, register.into()),
            Position::Inside(number, index) => (Some(self.origins[number as usize].site), index),
        }
    }

    fn open_loop(&mut self, range: Loop, written: RegisterSet, hint: &Hint, is_last: bool) -> Header {
        self.current = None;
        self.graph.place(self.state.block);
        for number in self.positions(&self.state).1 {
            if is_last || hint.escaping.contains(&self.origins[number as usize].site) {
                self.escape(Place::Object(number));
            }
        }
        let renewed = self.renewable_objects(written);
        let varies = |builder: &Self, position| match position {
            Position::Register(register) if renewed.iter().any(|object| object.register == register) => false,
            Position::Register(register) if written.contains(register) => true,
            _ => hint.varying.contains_key(&builder.stable(position)),
        };
        for position in self.positions(&self.state).0 {
            let is_real = matches!(position, Position::Inside(number, _) if self.state.objects.is_real(number));
            if !is_real && varies(self, position) {
                let place = self.escape(self.state.at(position));
                self.expect_loop_type(place, hint.varying.get(&self.stable(position)).copied());
            }
        }
        self.charge_virtual_allocations();
        let (positions, objects) = self.positions(&self.state);
        let numeric = self.numeric_state(range);
        let shared = numeric.filter(|&a| self.get(a) == self.get(a + 3)).map(|a| Position::Register(a + 3));

        let block = self.graph.new_block(Some(self.state.block));
        let mut state = State { block, ..self.state.clone() };
        let mut params = Vec::new();
        for &position in &positions {
            let is_real = matches!(position, Position::Inside(number, _) if state.objects.is_real(number));
            let place = self.resolve(self.state.at(position));
            if let Some(a) = numeric.filter(|_| Some(position) == shared) {
                state.put(position, state.at(Position::Register(a)));
            } else if !is_real && varies(self, position) {
                let brought = hint.varying.get(&self.stable(position)).copied().unwrap_or_default();
                let param = self
                    .new_param(block, if is_last && !brought.is_empty() { ANY } else { self.tags(place) | brought });
                params.push((position, param));
                state.put(position, param);
            } else if !is_real {
                state.put(position, place);
            }
        }
        if let Some(a) = numeric {
            self.note_counter(a, state.at(Position::Register(a)));
        }
        state.objects.keep_only(&objects);
        // Every iteration starts with a poll.
        state.facts.forget(Op::Poll.effects().writes, Scope::Any, &self.graph);
        state.facts.keep_kinds(|kind| !is_last && !hint.changed.contains(&kind));
        let mut arguments: Vec<_> = params.iter().map(|&(position, param)| (param, self.state.at(position))).collect();
        let mut carried = Vec::new();
        for fact in state.facts.iter_mut().filter(|fact| hint.carried.contains(&fact.kind())) {
            let (value, tags) = (self.resolve(fact.value), self.tags(fact.value));
            if tags.only().is_some() && tags.is_within(Seen::NUMBER) {
                fact.value = self.new_param(block, tags);
                arguments.push((fact.value, value));
                carried.push(*fact);
            }
        }
        state.is_dead = self.state.is_dead;
        self.jump(block, arguments.into_iter());
        self.resume(state.clone());
        Header { block, state, positions, objects, params, carried, shared, renewed }
    }

    /// Checks on entry that a value has the one tag that all back edges bring, so that the loop need not.
    fn expect_loop_type(&mut self, place: Place, brought: Option<Seen>) {
        if let Some(brought) = brought.filter(|brought| brought.only().is_some() && brought.is_within(Seen::NUMBER))
            && self.tags(place) == ANY
            && self.may_speculate(Reason::LoopValue)
        {
            self.expect_tags(place, brought, Reason::LoopValue);
        }
    }

    /// Ends the current path with a jump to the header. Says whether the path holds what the header assumed.
    fn close_loop(&mut self, header: &Header, hint: &mut Hint) -> bool {
        let mut is_right = true;
        for &renewed in &header.renewed {
            if !self.renew(renewed, &header.state) {
                hint.escaping.push(self.origins[renewed.number as usize].site);
                is_right = false;
            }
        }
        let values: Vec<Place> = header.params.iter().map(|param| self.state.at(param.0)).collect();
        let values: Vec<Place> = values.into_iter().map(|value| self.escape(value)).collect();
        let mut lost = Vec::new();
        for &number in &header.objects {
            if !same_form(header.state.objects.get(number), self.state.objects.get(number))
                && self.state.objects.get(number).is_some()
            {
                hint.escaping.push(self.origins[number as usize].site);
                lost.push(number);
                is_right = false;
            }
        }
        for &position in &header.positions {
            let (assumed, actual) = (header.state.at(position), self.state.at(position));
            let is_gone = |number| {
                lost.contains(&number) || matches!(self.state.objects.get(number), None | Some(VirtualObject::Real(_)))
            };
            if Some(position) == header.shared || matches!(position, Position::Inside(number, _) if is_gone(number)) {
                continue;
            }
            // What the header's own guards have proved since does not count.
            let possible =
                if let Place::Dynamic(tag, _) = assumed { self.ranges.declared(tag) } else { self.tags(assumed) };
            let tags = self.tags(actual);
            let stable = self.stable(position);
            if header.params.iter().any(|param| param.0 == position) {
                let is_new = !hint.varying.contains_key(&stable);
                let could_be_checked =
                    is_new && possible == ANY && tags.only().is_some() && tags.is_within(Seen::NUMBER);
                is_right &= tags.is_within(possible) && !could_be_checked;
                hint.changes_kind |= (tags | possible) == Seen::NUMBER && tags.only().is_some() && tags != possible;
            } else if self.resolve(assumed) == self.resolve(actual) {
                continue;
            } else {
                is_right = false;
            }
            hint.varying.entry(stable).or_default().0 |= tags.0;
        }
        let mut arguments: Vec<_> = header.params.iter().map(|param| param.1).zip(values).collect();
        let tried = hint.carried.len();
        for fact in header.state.facts.iter() {
            let now = self.recall(fact.location);
            let is_like =
                now.is_some_and(|now| self.tags(now) == self.tags(fact.value) && self.tags(now).only().is_some());
            if header.carried.contains(fact) && is_like {
                arguments.extend(now.map(|now| (fact.value, now)));
            } else if now != Some(self.resolve(fact.value)) {
                let can_carry = is_like
                    && self.tags(fact.value).is_within(Seen::NUMBER)
                    && !hint.carried[..tried].contains(&fact.kind());
                if can_carry { &mut hint.carried } else { &mut hint.changed }.push(fact.kind());
                is_right = false;
            }
        }
        self.charge_virtual_allocations();
        self.graph.place(self.state.block);
        self.jump(header.block, arguments.into_iter());
        is_right
    }
}
