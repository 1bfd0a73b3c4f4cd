//! What the builder knows at one point of one path.

use perilune_vm::compiled::Place;
use perilune_vm::object::Value;

use super::Builder;
use super::facts::Facts;
use super::objects::VirtualObjects;
use crate::ir::{BlockId, Op, Rep, Var};

pub(super) const NIL: Place = Place::Constant(Value::NIL);

pub(super) fn constant(value: impl Into<Value>) -> Place {
    Place::Constant(value.into())
}

/// The open values that one instruction leaves for the next.
#[derive(Clone, Copy, Debug)]
pub(super) struct Open {
    /// The end of those that lie in registers.
    pub end: u16,
    /// If any number follow those: the first of them. The context has their count and the others, so nothing that could
    /// change that, and no exit, may come before they are used.
    pub rest: Option<Place>,
}

/// Some values, and perhaps any number more, as [`Open::rest`] describes.
#[derive(Clone, Default)]
pub(super) struct Values {
    pub fixed: Vec<Place>,
    pub rest: Option<Place>,
}

impl Values {
    pub fn of(places: &[Place]) -> Self {
        Self { fixed: places.to_vec(), rest: None }
    }

    pub fn open(first: Place) -> Self {
        Self { fixed: Vec::new(), rest: Some(first) }
    }
}

/// One way in which a call ends.
pub(super) struct Outcome {
    pub state: State,
    pub values: Values,
}

#[derive(Clone)]
pub(super) struct State {
    /// The block that the path has reached. It has no terminator yet.
    pub block: BlockId,
    pub is_dead: bool,
    /// The innermost frame's.
    pub registers: Vec<Place>,
    pub open: Option<Open>,
    pub objects: VirtualObjects,
    pub facts: Facts,
    /// The table and the key of the latest store to an item.
    pub last_item_store: Option<(Var, Var)>,
    /// The most calls on any path to here, but for those that rarely run.
    pub calls: u32,
    /// The most allocations optimised away on any path since they were last charged for.
    pub virtual_allocations: u32,
    /// The most operations that may take long on any path since the last poll.
    pub long_operations: u32,
    /// The fewest instructions that this path has run since they were last counted for a hook.
    pub uncounted: u32,
}

impl Default for State {
    fn default() -> Self {
        Self {
            block: BlockId(0),
            is_dead: true,
            registers: Vec::new(),
            open: None,
            objects: VirtualObjects::default(),
            facts: Facts::default(),
            last_item_store: None,
            calls: 0,
            virtual_allocations: 0,
            long_operations: 0,
            uncounted: 0,
        }
    }
}

impl Builder<'_> {
    /// What a register holds, as precisely as is known.
    pub(super) fn get(&self, register: u16) -> Place {
        self.resolve(self.state.registers.get(usize::from(register)).copied().unwrap_or(NIL))
    }

    pub(super) fn set(&mut self, register: u16, place: Place) {
        if self.state.is_dead {
            return;
        }
        let registers = &mut self.state.registers;
        if registers.len() <= usize::from(register) {
            registers.resize(usize::from(register) + 1, NIL);
        }
        registers[usize::from(register)] = place;
    }

    /// The registers, to be put back after a call. Like the caller's frame, they name only objects that are still virtual,
    /// since a merge in the callee forgets the others.
    pub(super) fn saved_registers(&self) -> Vec<Place> {
        let resolve = |&place: &Place| if let Place::Object(_) = place { self.resolve(place) } else { place };
        self.state.registers.iter().map(resolve).collect()
    }

    /// Ends the current path for now, and gives it.
    pub(super) fn suspend(&mut self) -> State {
        self.current = None;
        std::mem::take(&mut self.state)
    }

    /// Carries on with a path.
    pub(super) fn resume(&mut self, state: State) {
        debug_assert!(self.state.is_dead, "a path was dropped");
        self.current = None;
        self.state = state;
        if !self.state.is_dead {
            self.graph.place(self.state.block);
        }
    }

    /// Carries on with a path that rarely runs.
    pub(super) fn resume_cold(&mut self, state: State) {
        self.resume(state);
        self.mark_cold();
    }

    pub(super) fn mark_cold(&mut self) {
        if !self.state.is_dead {
            self.graph[self.state.block].is_cold = true;
        }
    }

    pub(super) fn is_cold(&self, state: &State) -> bool {
        self.graph[state.block].is_cold
    }

    /// Has the rest of the current path count as cold or not, whatever led to it.
    pub(super) fn set_cold(&mut self, is_cold: bool) {
        let block = self.state.block;
        if self.state.is_dead || self.graph[block].is_cold == is_cold {
            return;
        }
        let next = self.graph.new_block(Some(block));
        self.graph[next].is_cold = is_cold;
        self.add(Op::Jump(next), &[], Rep::Nothing);
        self.state.block = next;
    }
}
