//! Where paths meet. Values that differ become parameters, and objects that differ are allocated first.

use perilune_vm::compiled::{InlinedFrame, Place};
use perilune_vm::object::{Seen, Tag};
use smallvec::SmallVec;

use super::facts::{Fact, Location};
use super::objects::same_form;
use super::state::{NIL, State};
use super::types::NO_PAYLOAD;
use super::{Builder, Effort};
use crate::ir::{BlockId, Op, Rep, Var};

/// Where a state holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Position {
    Register(u16),
    /// A virtual object's number, and the index among its places.
    Inside(u32, usize),
}

impl State {
    #[inline]
    pub(super) fn at(&self, position: Position) -> Place {
        match position {
            Position::Register(register) => self.registers.get(usize::from(register)).copied(),
            Position::Inside(number, index) => self.inside(number, index),
        }
        .unwrap_or(NIL)
    }

    fn inside(&self, number: u32, index: usize) -> Option<Place> {
        self.objects.get(number)?.places().nth(index).copied()
    }

    pub(super) fn put(&mut self, position: Position, value: Place) {
        let place = match position {
            Position::Register(register) => self.registers.get_mut(usize::from(register)),
            Position::Inside(number, index) => {
                self.objects.get_mut(number).and_then(|object| object.places_mut().nth(index))
            }
        };
        if let Some(place) = place {
            *place = value;
        }
    }
}

impl Builder<'_> {
    /// Builds at the end of a path that is not the current one.
    pub(super) fn on_path<T>(&mut self, state: &mut State, build: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.state, state);
        let built = build(self);
        std::mem::swap(&mut self.state, state);
        built
    }

    /// The places outside the innermost registers that may hold virtual objects.
    pub(super) fn outer_places(&self) -> Vec<Place> {
        let unit = self.unit();
        let callers = unit.caller.iter().flat_map(|caller| caller.outwards()).flat_map(InlinedFrame::places);
        callers
            .chain([&unit.function])
            .chain(unit.varargs.iter().flatten())
            .filter(|place| matches!(place, Place::Object(_)))
            .copied()
            .collect()
    }

    /// The registers that are live at the current instruction, and then those of a path's open values.
    pub(super) fn live_registers(&self, state: &State) -> impl Iterator<Item = u16> + use<> {
        let (prototype, pc) = (&self.unit().proto.prototype, self.unit().pc);
        prototype.live_in(pc).iter().chain(state.open.map_or(0..0, |open| prototype.code[pc - 1].a..open.end))
    }

    /// The live registers, and the contents of the objects that they and the callers lead to.
    pub(super) fn positions(&self, state: &State) -> (Vec<Position>, Vec<u32>) {
        let mut positions = Vec::with_capacity(state.registers.len());
        positions.extend(self.live_registers(state).map(Position::Register));
        if state.objects.is_empty() {
            return (positions, Vec::new());
        }
        let roots = positions.iter().map(|&position| state.at(position)).chain(self.outer_places());
        let objects = state.objects.reachable(roots);
        for &number in &objects {
            let count = state.objects.get(number).map_or(0, |object| object.places().count());
            positions.extend((0..count).map(|index| Position::Inside(number, index)));
        }
        (positions, objects)
    }

    /// Unifies or allocates one object on which the paths disagree, and says whether there was one.
    fn settle_one(&mut self, states: &mut [State]) -> bool {
        let (positions, objects) = self.positions(&states[0]);
        let differs = |&&number: &&u32| {
            states.iter().any(|state| {
                state.objects.get(number).is_some()
                    && !same_form(states[0].objects.get(number), state.objects.get(number))
            })
        };
        if let Some(&number) = objects.iter().find(differs) {
            for state in states.iter_mut().filter(|state| state.objects.get(number).is_some()) {
                self.on_path(state, |builder| builder.escape(Place::Object(number)));
            }
            return true;
        }
        let mut has_changed = false;
        for position in positions {
            if !states.iter().any(|state| matches!(state.at(position), Place::Object(_)))
                || matches!(position, Position::Inside(number, _) if states.iter().any(|state| state.objects.get(number).is_none()))
            {
                continue;
            }
            let first = self.resolve_in(&states[0], states[0].at(position));
            if states.iter().any(|state| self.resolve_in(state, state.at(position)) != first) {
                if self.unify(states, position) {
                    return true;
                }
                for state in states.iter_mut() {
                    if let place @ Place::Object(_) = self.resolve_in(state, state.at(position)) {
                        self.on_path(state, |builder| builder.escape(place));
                        has_changed = true;
                    }
                }
            }
            if has_changed {
                break;
            }
        }
        has_changed
    }

    /// Carries on from where some paths meet the current one again inside an instruction, before any has changed an object.
    pub(super) fn join(&mut self, mut states: Vec<State>) {
        states.insert(0, self.suspend());
        states.retain(|state| !state.is_dead);
        if states.len() <= 1 {
            return self.resume(states.pop().unwrap_or_default());
        }
        // The instruction may still hold places of objects that only it refers to, so objects are left as they are.
        let numbers: Vec<u32> = states[0].objects.numbers().collect();
        for &number in &numbers {
            if states.iter().any(|state| !same_form(states[0].objects.get(number), state.objects.get(number))) {
                for state in &mut states {
                    self.on_path(state, |builder| builder.escape(Place::Object(number)));
                }
            }
        }
        let reals = numbers.into_iter().filter(|&number| states[0].objects.is_real(number));
        let positions = reals.map(|number| Position::Inside(number, 0)).collect();
        self.merge_positions(states, positions);
    }

    /// Carries on from where `states` meet, at the current instruction.
    pub(super) fn merge(&mut self, mut states: Vec<State>) {
        self.current = None;
        if states.len() == 1 {
            self.state = states.remove(0);
            return;
        }
        while states.iter().any(|state| state.objects.count_virtual() > 0) && self.settle_one(&mut states) {}
        let (mut positions, mut objects) = self.positions(&states[0]);
        // One that only some paths made has been allocated, and what led to it now gets a parameter.
        objects.retain(|&number| states.iter().all(|state| state.objects.get(number).is_some()));
        positions.retain(|position| !matches!(position, Position::Inside(number, _) if !objects.contains(number)));
        self.merge_positions(states, positions);
        self.state.objects.keep_only(&objects);
    }

    fn merge_positions(&mut self, mut states: Vec<State>, positions: Vec<Position>) {
        self.current = None;
        let mut dominator = states[0].block;
        while !states.iter().all(|state| self.graph.dominates(dominator, state.block)) {
            dominator = self.graph[dominator].dominator;
        }
        let block = self.graph.new_block(Some(dominator));
        self.graph[block].is_cold = states.iter().all(|state| self.is_cold(state));

        let mut merged = State { block, ..states[0].clone() };
        let mut params: Vec<(SmallVec<[Place; 4]>, Place)> = Vec::new();
        for position in positions {
            let first = states[0].at(position);
            if states[1..].iter().all(|state| state.at(position) == first)
                && self.resolve_in(&states[0], first) == first
            {
                continue;
            }
            let places: SmallVec<[Place; 4]> =
                states.iter().map(|state| self.resolve_in(state, state.at(position))).collect();
            let tags =
                Seen(states.iter().zip(&places).fold(0, |tags, (state, &place)| tags | self.tags_in(state, place).0));
            let value = if places.iter().all(|&place| place == places[0]) {
                places[0]
            } else if matches!(first, Place::Dynamic(..)) && states.iter().all(|state| state.at(position) == first) {
                first
            } else if let Some(param) = params.iter().find(|param| param.0 == places) {
                param.1
            } else {
                let param = self.new_param(block, tags);
                params.push((places, param));
                param
            };
            merged.put(position, value);
        }
        states[1..].iter().for_each(|state| merged.facts.intersect(&state.facts));
        if self.request.effort == Effort::Thorough {
            for (location, places) in self.differing_facts(&states) {
                let param = self.new_param(block, self.tags_in(&states[0], places[0]));
                merged.facts.learn(location, param);
                params.push((places, param));
            }
        }
        for (index, state) in states.iter_mut().enumerate() {
            merged.calls = merged.calls.max(state.calls);
            merged.virtual_allocations = merged.virtual_allocations.max(state.virtual_allocations);
            merged.long_operations = merged.long_operations.max(state.long_operations);
            merged.uncounted = merged.uncounted.min(state.uncounted);
            let arguments = params.iter().map(|(places, param)| (*param, places[index]));
            self.on_path(state, |builder| builder.jump(block, arguments));
        }
        self.state = merged;
        self.graph.place(block);
    }

    /// Whether a fact's value is one word that is no pointer, so that it can be passed on where it differs.
    pub(super) fn can_be_parameter(&self, fact: Fact) -> bool {
        matches!(fact.location, Location::Length(_))
            || matches!(self.tags(fact.value).only(), Some(Tag::Integer | Tag::Float))
    }

    /// The facts that all paths have with different numbers of one kind, with each path's.
    fn differing_facts(&self, states: &[State]) -> Vec<(Location, SmallVec<[Place; 4]>)> {
        let values_of = |fact: &Fact| {
            let tags = Some(self.tags_in(&states[0], fact.value))
                .filter(|tags| tags.only().is_some() && tags.is_within(Seen::NUMBER))?;
            let like = |state: &State| state.facts.get(fact.location).filter(|&it| self.tags_in(state, it) == tags);
            let values: SmallVec<[Place; 4]> = states.iter().map(like).collect::<Option<_>>()?;
            values.iter().any(|&value| value != fact.value).then_some((fact.location, values))
        };
        states[0].facts.iter().filter_map(values_of).collect()
    }

    /// Parameters of `block` for a value that has one of `tags`.
    pub(super) fn new_param(&mut self, block: BlockId, tags: Seen) -> Place {
        let mut param = |rep| self.graph.param(block, rep);
        match tags.only() {
            Some(tag) if tag <= Tag::True => super::types::tagged(tag, Var(0)),
            Some(tag) => Place::Tagged(tag, param(if tag == Tag::Float { Rep::Float } else { Rep::Word })),
            None => {
                let tag = param(Rep::Word);
                let bits = if tags.is_within(NO_PAYLOAD) { self.graph.word(0) } else { param(Rep::Word) };
                self.ranges.declare(tag, tags);
                Place::Dynamic(tag, bits)
            }
        }
    }

    /// Ends the path with a jump, giving each parameter its value. They come in the order in which they were made.
    pub(super) fn jump(&mut self, target: BlockId, arguments: impl Iterator<Item = (Place, Place)>) {
        let mut args: SmallVec<[Var; 16]> = SmallVec::new();
        for (param, value) in arguments {
            match param {
                Place::Tagged(Tag::Float, _) => args.push(self.float(value)),
                Place::Tagged(..) => args.push(self.bits(value)),
                Place::Dynamic(_, bits) if self.graph[bits].op == Op::Param => args.extend(self.words(value)),
                Place::Dynamic(..) => args.push(self.tag(value)),
                _ => {}
            }
        }
        self.terminate(Op::Jump(target), &args);
    }
}
