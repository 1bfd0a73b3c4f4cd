//! Captured variables, closures, and variables to be closed.

use perilune_vm::bytecode::Capture;
use perilune_vm::compiled::{Place, VirtualObject, Watch};
use perilune_vm::heap::{Gc, Header};
use perilune_vm::object::{LuaCell, Proto, Seen, Tag};

use super::Builder;
use super::emit::at;
use super::facts::Alias;
use super::objects::MAX_VIRTUAL_CELLS;
use super::results::Values;
use super::state::{NIL, State, constant};
use super::types::{ANY, FALSY};
use crate::ir::{Base, Cond, IntOp, Reason, Var, Width};
use crate::layout;

impl Builder<'_> {
    /// The cell that every closure of `proto` has for an upvalue, because they all inherit it from one closure.
    fn shared_cell(&mut self, proto: Gc<Proto>, index: u16) -> Option<Gc<LuaCell>> {
        if let Some(closure) = proto.sole_closure.get() {
            self.assume(Watch::SoleClosure(proto));
            self.assume(Watch::Upvalues(proto));
            return Some(closure.cells()[usize::from(index)].get());
        }
        let Capture::Upvalue(outer) = proto.prototype.upvalues[usize::from(index)].capture else { return None };
        // A join is noted in the code that the closure has at the time, and so not in any older.
        let may_have_joined = |proto: Gc<Proto>| proto.has_joined.get() || proto.is_superseded.get();
        let parent = proto.parent.get().filter(|&parent| !may_have_joined(parent) && !may_have_joined(proto))?;
        let cell = self.shared_cell(parent, outer)?;
        self.assume(Watch::Upvalues(proto));
        Some(cell)
    }

    /// The cell of one of the innermost function's upvalues.
    pub(super) fn upvalue(&mut self, index: u16) -> Place {
        let (function, proto) = (self.resolve(self.unit().function), self.unit().proto);
        if let Some(VirtualObject::Closure { cells, .. }) = self.virtual_object(function) {
            return cells[usize::from(index)];
        }
        self.assume(Watch::Upvalues(proto));
        if let Place::Constant(function) = function
            && let Some(closure) = function.as_closure()
        {
            return constant(closure.cells()[usize::from(index)].get());
        }
        if let Some(cell) = self.shared_cell(proto, index) {
            return constant(cell);
        }
        let closure = self.bits(function);
        let cells = match proto.has_inline_upvalues() {
            true => at(closure, layout::CLOSURE_SIZE),
            false => at(self.load_fixed(Width::Word, at(closure, layout::CLOSURE_CELLS)), 0),
        };
        Place::Tagged(Tag::Cell, self.load_fixed(Width::Word, cells.plus(i32::from(index) * size_of::<usize>() as i32)))
    }

    pub(super) fn read_cell(&mut self, cell: Place, expected: Seen) -> Place {
        if let Some(&mut VirtualObject::Cell(value)) = self.virtual_object(cell) {
            return self.resolve(value);
        }
        if let Place::Constant(cell) = cell
            && let Some(cell) =
                cell.as_cell().filter(|cell| !cell.header.has(Header::OVERWRITTEN) && !cell.get().is_nil())
        {
            self.assume(Watch::Cell(cell));
            return constant(cell.get());
        }
        let cell = self.bits(cell);
        self.recall(Alias::Cell, cell, 0).unwrap_or_else(|| {
            let value = self.load_value(at(cell, 0), expected);
            self.learn(Alias::Cell, cell, 0, value);
            value
        })
    }

    /// Carries on if no code takes a part of `object` for a constant. Gives the other path if that `may_fail`.
    pub(super) fn check_unobserved(&mut self, may_fail: bool, object: Var) -> State {
        if self.recall(Alias::Unobserved, object, 0).is_some() {
            return State::default();
        }
        let operands = [self.load(Width::U8, at(object, layout::FLAGS)), self.word(Header::OBSERVED.into())];
        let observed = self.check(may_fail, Cond::Disjoint, operands, Reason::Observed);
        self.learn(Alias::Unobserved, object, 0, NIL);
        observed
    }

    pub(super) fn write_cell(&mut self, place: Place, value: Place) {
        if let Some(VirtualObject::Cell(content)) = self.virtual_object(place) {
            *content = value;
            return self.next();
        }
        let (cell, value) = (self.bits(place), self.escape(value));
        let is_variable = matches!(place, Place::Constant(cell) if cell.header().is_some_and(|header| header.has(Header::OVERWRITTEN)));
        let observed = if is_variable { State::default() } else { self.check_unobserved(self.failures() >= 2, cell) };
        let old = self.recall(Alias::Cell, cell, 0).map_or(ANY, |old| self.tags(old));
        self.store_value(at(cell, 0), value, old);
        self.barrier(cell, Tag::Cell, value);
        self.forget_aliases_of(Alias::Cell, cell);
        self.learn(Alias::Cell, cell, 0, value);
        self.next();
        self.resume_cold(observed);
        self.store_generically(&[place, value]);
    }

    pub(super) fn build_closure(&mut self, child: u32) {
        let proto = self.unit().proto.child(child);
        self.lacks_feedback(proto.closures.get() > 0);
        let captures = proto.prototype.upvalues.iter().map(|upvalue| upvalue.capture);
        let cells: Vec<Place> = captures
            .map(|capture| match capture {
                Capture::Local(register) => self.get(register),
                Capture::Upvalue(index) => self.upvalue(index),
            })
            .collect();
        // The vm counts a prototype's closures until there are two.
        if proto.closures.get() < 2 || cells.len() > MAX_VIRTUAL_CELLS {
            return self.finish_generically(&[&[constant(proto)], &cells[..]].concat());
        }
        self.bits(constant(proto));
        let closure = self.new_object(Tag::Closure, (0, 0), VirtualObject::Closure { proto, cells });
        self.finish(closure);
    }

    /// Whether the innermost function may have variables to close. If not, the code relies on that.
    pub(super) fn may_close(&mut self) -> bool {
        let proto = self.unit().proto;
        if !proto.has_closed.get() {
            self.assume(Watch::NothingToClose(proto));
        }
        proto.has_closed.get()
    }

    /// The position that a register of the innermost function has in the stack.
    fn stack_position(&mut self, register: u16) -> Var {
        let (frame, base) = (self.base(Base::Frame), self.in_context(layout::STACK_BASE));
        let base = self.load(Width::Word, base);
        let position = self.int(IntOp::Sub, frame, base);
        self.int_with(IntOp::Add, position, i64::from(self.unit().base + u32::from(register)) * i64::from(layout::SLOT))
    }

    /// Ends an instruction that marks a register as to be closed.
    pub(super) fn mark_closing(&mut self, register: u16) {
        // The instruction that closes it may never be built, as when an `error` comes first.
        let may_fail = self.may_close() || self.failures() > 0 || self.request.is_complete;
        let marked = self.check_tags(may_fail, self.get(register), FALSY, Reason::Type);
        self.next();
        self.resume(marked);
        let position = Place::Tagged(Tag::Integer, self.stack_position(register));
        self.store_generically(&[constant(self.unit().proto), position, self.get(register)]);
    }

    /// Carries on where nothing from `register` up is to be closed. Gives the other path, and the register's position.
    pub(super) fn branch_on_closing(&mut self, register: u16) -> (State, Place) {
        if !self.may_close() {
            return (State::default(), NIL);
        }
        let (position, thread) = (self.stack_position(register), self.in_context(layout::THREAD));
        let thread = self.load(Width::Word, thread);
        let top = self.load(Width::U32, at(thread, layout::CLOSE_TOP));
        (self.branch(Cond::Below, top, position), Place::Tagged(Tag::Integer, position))
    }

    pub(super) fn build_close(&mut self) {
        let (closing, position) = self.branch_on_closing(self.instruction().a);
        self.next();
        self.resume(closing);
        self.perform(Values::of(&[position]));
        self.next();
    }
}
