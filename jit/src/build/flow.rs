//! Walking a function's bytecode in order, with the paths that wait at later instructions.

use std::hash::BuildHasher;
use std::rc::Rc;

use perilune_vm::bytecode::{Instruction, Opcode};
use perilune_vm::compiled::{InlinedFrame, Place};
use perilune_vm::heap::Gc;
use perilune_vm::object::{Op, Proto, Seen, Tag};

use super::loops::{ColdPaths, Loop, find_loops};
use super::merge::Position;
use super::state::{Outcome, State};
use super::types::FALSY;
use super::waiting::Waiting;
use super::{Builder, Effort, lower};

/// The most paths that go through a return each by itself.
const MAX_THREADED: usize = 8;
/// Past this many nodes, paths with integers merge with those with floats.
const MAX_SPLIT_SIZE: usize = 1500;
/// The most operations that may take long between two polls, so that code with no loop still sees its deadline.
const MAX_UNPOLLED: u32 = 16;

/// A function that is being walked: the root, or one that is inlined.
pub(super) struct Unit {
    pub proto: Gc<Proto>,
    pub function: Place,
    pub caller: Option<Rc<InlinedFrame>>,
    /// Where its frame would start, in slots: before and after it moves above its varargs.
    pub offset: u32,
    pub base: u32,
    pub is_tail: bool,
    /// `None` in the root, whose varargs lie in the stack.
    pub varargs: Option<Vec<Place>>,
    /// Names the chain of calls that led here, the same in every attempt.
    pub path: u64,
    /// How often it runs for each run of the root.
    pub frequency: f32,
    pub pc: usize,
    pub loops: Vec<Loop>,
    pub waiting: Waiting,
    pub returns: Vec<Outcome>,
    /// What becomes of the cold paths in the innermost loop that is being walked.
    pub cold_paths: ColdPaths,
}

impl Unit {
    pub fn root(proto: Gc<Proto>, function: Place) -> Self {
        // Code refers to the function's instructions, which the vm keeps once it has a history.
        drop(crate::history::history(&proto));
        Self {
            proto,
            function,
            caller: None,
            offset: 0,
            base: 0,
            is_tail: false,
            varargs: None,
            path: 0,
            frequency: 1.0,
            pc: 0,
            loops: find_loops(&proto.prototype),
            waiting: Waiting::default(),
            returns: Vec::new(),
            cold_paths: ColdPaths::Merged,
        }
    }
}

/// A protected call that is being built.
pub(super) struct Try {
    /// Where its frame would start in the interpreter, in slots.
    pub offset: u32,
    pub handler: Option<Place>,
    /// The paths that throw, each with its error.
    pub caught: Vec<Outcome>,
}

impl<'a> Builder<'a> {
    pub(super) fn unit(&self) -> &Unit {
        self.units.last().expect("a function is being walked")
    }

    pub(super) fn unit_mut(&mut self) -> &mut Unit {
        self.units.last_mut().expect("a function is being walked")
    }

    pub(super) fn instruction(&self) -> Instruction {
        self.unit().proto.prototype.code[self.unit().pc]
    }

    /// The current instruction's feedback.
    pub(super) fn op(&self) -> &'a Op {
        self.heap.op(self.unit().proto, self.unit().pc)
    }

    /// Names the current instruction of the current chain of calls.
    pub(super) fn site(&self) -> u64 {
        foldhash::fast::FixedState::default().hash_one((self.unit().path, self.unit().proto.id, self.unit().pc))
    }

    /// Ends the current path at an instruction.
    pub(super) fn goto(&mut self, pc: usize) {
        let state = self.suspend();
        self.send(state, pc);
    }

    pub(super) fn send(&mut self, state: State, pc: usize) {
        if !state.is_dead {
            self.unit_mut().waiting.add(pc, state);
        }
    }

    /// Ends one outcome of the current instruction.
    pub(super) fn next(&mut self) {
        self.goto(self.unit().pc + 1);
    }

    /// Ends one outcome of the current instruction, which writes `value` to its register `a`.
    pub(super) fn finish(&mut self, value: Place) {
        let instruction = self.instruction();
        if instruction.opcode == Opcode::Method {
            self.set(instruction.a + 2, self.get(instruction.b));
        }
        self.set(instruction.a, value);
        self.next();
    }

    pub(super) fn walk_unit(&mut self) {
        self.walk_region(0, self.unit().proto.prototype.code.len() - 1);
    }

    /// Walks all paths that wait in `first..=last`, until they have left it. The region holds its loops whole.
    pub(super) fn walk_region(&mut self, first: usize, last: usize) {
        while !self.is_too_large()
            && let Some(pc) = self.unit().waiting.first_from(first).filter(|&pc| pc <= last)
        {
            let around =
                self.unit().loops.iter().find(|inner| inner.first >= first && (inner.first..=inner.last).contains(&pc));
            let Some(&inner) = around else {
                self.walk_instruction(pc);
                continue;
            };
            self.loop_depth += 1;
            self.walk_loop(inner);
            self.loop_depth -= u32::from(!self.is_too_large());
        }
    }

    fn walk_instruction(&mut self, pc: usize) {
        self.unit_mut().pc = pc;
        let states = self.take_waiting(pc);
        // A path for which the instruction needs no code skips the merge, which would lose what it knows.
        let (count, open_end) = (states.len(), states.first().and_then(|state| state.open).map(|open| open.end));
        let mut others = Vec::new();
        for state in states {
            if count == 1 || self.goes_alone(&state, count, open_end) {
                self.state = state;
                self.walk_current();
            } else {
                others.push(state);
            }
        }
        self.note_harm(&others);
        let floats = self.split_by_kind(&mut others);
        for group in [others, floats].into_iter().filter(|group| !group.is_empty()) {
            self.merge(group);
            self.walk_current();
        }
    }

    /// If the paths disagree on the kind of a number, takes out those on which it is a float. While the two groups stay apart,
    /// neither has to test its kind. The highest register is the likeliest to be used, and to die, soon.
    fn split_by_kind(&self, states: &mut Vec<State>) -> Vec<State> {
        if states.len() < 2 || self.request.effort != Effort::Thorough || self.size() > MAX_SPLIT_SIZE {
            return Vec::new();
        }
        let kind = |state: &State, register: u16| self.tags_in(state, state.at(Position::Register(register))).only();
        let is_mixed = |&register: &u16| {
            let kinds =
                states.iter().try_fold(Seen::default(), |kinds, state| Some(kinds.with(kind(state, register)?)));
            kinds == Some(Seen::NUMBER)
        };
        let Some(register) = self.live_registers(&states[0]).filter(is_mixed).last() else { return Vec::new() };
        states.extract_if(.., |state| kind(state, register) == Some(Tag::Float)).collect()
    }

    fn goes_alone(&self, state: &State, count: usize, open_end: Option<u16>) -> bool {
        let instruction = self.instruction();
        let is_decided = |wanted: Seen| {
            let tags = self.tags_in(state, state.registers[usize::from(instruction.a)]);
            tags.is_within(wanted) || !tags.overlaps(wanted)
        };
        match instruction.opcode {
            // Only open values of one known number can be merged.
            _ if state.open.is_some_and(|open| open.rest.is_some() || Some(open.end) != open_end) => true,
            Opcode::Jump => true,
            Opcode::Return => count <= MAX_THREADED && instruction.c == 0,
            Opcode::Test => is_decided(FALSY),
            Opcode::EqK => self.op().constant().is_nil() && is_decided(Seen::of(Tag::Nil)),
            _ => false,
        }
    }

    /// Walks the current instruction on the current path.
    pub(super) fn walk_current(&mut self) {
        self.note_origin(None);
        self.current = None;
        if !matches!(self.instruction().opcode, Opcode::Jump | Opcode::Test | Opcode::EqK) {
            self.graph.place(self.state.block);
        }
        if self.state.long_operations >= MAX_UNPOLLED && self.state.open.is_none() {
            self.poll();
        }
        self.count_instruction();
        lower::instruction(self);
        debug_assert!(self.state.is_dead, "{:?} left a path open", self.instruction());
    }
}
