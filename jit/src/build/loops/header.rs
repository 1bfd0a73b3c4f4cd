//! What a loop's header assumes of every iteration, and the check of that at each back edge.

use foldhash::HashMap;
use perilune_vm::bytecode::RegisterSet;
use perilune_vm::compiled::{Place, VirtualObject};
use perilune_vm::object::Seen;

use super::Loop;
use super::recurrence::Recurrence;
use crate::build::Builder;
use crate::build::facts::{Fact, Kind, Scope};
use crate::build::merge::Position;
use crate::build::objects::same_form;
use crate::build::renewal::Renewed;
use crate::build::state::State;
use crate::build::types::ANY;
use crate::ir::{BlockId, Op, Reason};

/// A position in terms that are the same in every attempt: a register, or a place of the object made at a site.
type StablePosition = (Option<u64>, usize);

/// What earlier attempts have learned of a loop.
#[derive(Clone, Default)]
pub(in crate::build) struct Hint {
    /// The values that change, with the tags that back edges bring.
    varying: HashMap<StablePosition, Seen>,
    /// The sites of the objects that must be allocated before the loop.
    escaping: Vec<u64>,
    changed: Vec<Kind>,
    /// The fields and cells whose values change but stay known, and so can go round in registers.
    carried: Vec<Kind>,
    lacks_recurrence: bool,
    /// Whether a number starts as one kind and goes round as the other, as a sum of floats that starts at 0 does.
    pub(super) changes_kind: bool,
    pub(super) is_peeled: bool,
    pub(super) has_side_paths: bool,
}

/// A loop's header, with what was assumed there.
pub(super) struct Header {
    pub block: BlockId,
    pub state: State,
    positions: Vec<Position>,
    objects: Vec<u32>,
    params: Vec<(Position, Place)>,
    /// The facts whose values are parameters, which follow the others.
    carried: Vec<Fact>,
    recurrence: Option<Recurrence>,
    /// The variable of a numeric loop, which shares the parameters of its index.
    shared: Option<Position>,
    renewed: Vec<Renewed>,
}

impl Builder<'_> {
    fn stable(&self, position: Position) -> StablePosition {
        match position {
            Position::Register(register) => (None, register.into()),
            Position::Inside(number, index) => (Some(self.origins[number as usize].site), index),
        }
    }

    pub(super) fn open_loop(&mut self, range: Loop, written: RegisterSet, hint: &Hint, is_last: bool) -> Header {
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
        self.note_invariants();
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
            if self.can_be_parameter(*fact) {
                fact.value = self.new_param(block, tags);
                arguments.push((fact.value, value));
                carried.push(*fact);
            }
        }
        let recurrence =
            numeric.filter(|_| !is_last && !hint.lacks_recurrence).and_then(|a| self.find_recurrence(a, block));
        arguments.extend(recurrence.map(|it| (it.param, self.argument_of(it).unwrap_or(it.param))));
        state.is_dead = self.state.is_dead;
        self.jump(block, arguments.into_iter());
        self.resume(state.clone());
        recurrence.into_iter().for_each(|recurrence| self.enter_recurrence(recurrence));
        Header { block, state, positions, objects, params, carried, recurrence, shared, renewed }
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
    pub(super) fn close_loop(&mut self, header: &Header, hint: &mut Hint) -> bool {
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
                let can_carry =
                    is_like && self.can_be_parameter(*fact) && !hint.carried[..tried].contains(&fact.kind());
                if can_carry { &mut hint.carried } else { &mut hint.changed }.push(fact.kind());
                is_right = false;
            }
        }
        if let Some(recurrence) = header.recurrence {
            let argument = self.argument_of(recurrence);
            arguments.extend(argument.map(|argument| (recurrence.param, argument)));
            hint.lacks_recurrence |= argument.is_none();
            is_right &= argument.is_some();
        }
        self.charge_virtual_allocations();
        self.graph.place(self.state.block);
        self.jump(header.block, arguments.into_iter());
        is_right
    }
}
