//! Captured variables, closures, and variables to be closed.

use perilune_vm::bytecode::Capture;
use perilune_vm::compiled::{Place, VirtualObject};
use perilune_vm::heap::Header;
use perilune_vm::object::{Seen, Tag};

use super::{calls, generic};
use crate::build::Builder;
use crate::build::allocate::MAX_VIRTUAL_CELLS;
use crate::build::facts::{Location, Scope};
use crate::build::state::{NIL, State, Values, constant};
use crate::build::types::{ANY, FALSY};
use crate::effects::Regions;
use crate::ir::{Base, Cond, IntOp, Reason, Var, Width, at, fixed};
use crate::layout;

/// The cell of one of the innermost function's upvalues.
pub(super) fn upvalue(builder: &mut Builder, index: u16) -> Place {
    let (function, proto) = (builder.resolve(builder.unit().function), builder.unit().proto);
    if let Some(VirtualObject::Closure { cells, .. }) = builder.virtual_object(function) {
        return cells[usize::from(index)];
    }
    let closure = if let Place::Constant(function) = function { function.as_closure() } else { None };
    if let Some(cell) = builder.heap.upvalue_cell(proto, closure, index) {
        return constant(cell);
    }
    let closure = builder.bits(function);
    let cells = match proto.has_inline_upvalues() {
        true => fixed(closure, layout::CLOSURE_SIZE),
        false => fixed(builder.ir().load_fixed(Width::Word, fixed(closure, layout::CLOSURE_CELLS)), 0),
    };
    Place::Tagged(
        Tag::Cell,
        builder.ir().load_fixed(Width::Word, cells.plus(i32::from(index) * size_of::<usize>() as i32)),
    )
}

pub(super) fn read_cell(builder: &mut Builder, cell: Place, expected: Seen) -> Place {
    if let Some(&mut VirtualObject::Cell(value)) = builder.virtual_object(cell) {
        return builder.resolve(value);
    }
    if let Place::Constant(cell) = cell
        && let Some(value) = cell.as_cell().and_then(|cell| builder.heap.constant_cell(cell))
    {
        return constant(value);
    }
    let cell = builder.bits(cell);
    builder.recall(Location::Cell(cell)).unwrap_or_else(|| {
        let value = builder.load_value(at(Regions::CELL, cell, 0), expected);
        builder.learn(Location::Cell(cell), value);
        value
    })
}

/// Carries on if no code takes a part of `object` for a constant. Gives the other path if that `may_fail`.
pub(super) fn check_unobserved(builder: &mut Builder, may_fail: bool, object: Var) -> State {
    if builder.knows(Location::Unobserved(object)) {
        return State::default();
    }
    let operands = [
        builder.load(Width::U8, at(Regions::WATCH, object, layout::FLAGS)),
        builder.graph.word(Header::OBSERVED.into()),
    ];
    let observed = builder.check(may_fail, Cond::Disjoint, operands, Reason::Observed);
    builder.establish(Location::Unobserved(object));
    observed
}

pub(super) fn write_cell(builder: &mut Builder, place: Place, value: Place) {
    if let Some(VirtualObject::Cell(content)) = builder.virtual_object(place) {
        *content = value;
        return builder.next();
    }
    let (cell, value) = (builder.bits(place), builder.escape(value));
    let is_variable =
        matches!(place, Place::Constant(cell) if cell.as_cell().is_some_and(|cell| builder.heap.is_variable(cell)));
    let observed = if is_variable {
        State::default()
    } else {
        check_unobserved(builder, !builder.may_speculate(Reason::Observed), cell)
    };
    let old = builder.recall(Location::Cell(cell)).map_or(ANY, |old| builder.tags(old));
    builder.store_value(Scope::Cell(cell), at(Regions::CELL, cell, 0), value, old);
    builder.barrier(cell, Tag::Cell, value);
    builder.learn(Location::Cell(cell), value);
    builder.next();
    builder.resume_cold(observed);
    generic::store(builder, &[place, value]);
}

pub(super) fn new_closure(builder: &mut Builder, child: u32) {
    let proto = builder.unit().proto.child(child);
    builder.lacks_feedback(proto.closures.get() > 0);
    let captures = proto.prototype.upvalues.iter().map(|upvalue| upvalue.capture);
    let cells: Vec<Place> = captures
        .map(|capture| match capture {
            Capture::Local(register) => builder.get(register),
            Capture::Upvalue(index) => upvalue(builder, index),
        })
        .collect();
    // The vm counts a prototype's closures until there are two.
    if proto.closures.get() < 2 || cells.len() > MAX_VIRTUAL_CELLS {
        return generic::finish(builder, &[&[constant(proto)], &cells[..]].concat());
    }
    builder.bits(constant(proto));
    let closure = builder.new_object(Tag::Closure, (0, 0), VirtualObject::Closure { proto, cells });
    builder.finish(closure);
}

/// The position that a register of the innermost function has in the stack.
fn stack_position(builder: &mut Builder, register: u16) -> Var {
    let (frame, base) = (builder.graph.base(Base::Frame), builder.in_context(layout::STACK_BASE));
    let base = builder.load(Width::Word, base);
    let position = builder.ir().int(IntOp::Sub, frame, base);
    let offset = i64::from(builder.unit().base + u32::from(register)) * i64::from(layout::SLOT);
    builder.ir().int_with(IntOp::Add, position, offset)
}

/// Ends an instruction that marks a register as to be closed.
pub(super) fn mark_closing(builder: &mut Builder, register: u16) {
    // The instruction that closes it may never be built, as when an `error` comes first.
    let may_fail = builder.heap.may_close(builder.unit().proto)
        || !builder.may_speculate(Reason::Type)
        || builder.request.is_complete;
    let marked = builder.check_tags(may_fail, builder.get(register), FALSY, Reason::Type);
    builder.next();
    builder.resume(marked);
    let position = Place::Tagged(Tag::Integer, stack_position(builder, register));
    generic::store(builder, &[constant(builder.unit().proto), position, builder.get(register)]);
}

/// Carries on where nothing from `register` up is to be closed. Gives the other path, and the register's position.
pub(super) fn branch_on_closing(builder: &mut Builder, register: u16) -> (State, Place) {
    if !builder.heap.may_close(builder.unit().proto) {
        return (State::default(), NIL);
    }
    let (position, thread) = (stack_position(builder, register), builder.in_context(layout::THREAD));
    let thread = builder.load(Width::Word, thread);
    let top = builder.load(Width::U32, at(Regions::RUNTIME, thread, layout::CLOSE_TOP));
    (builder.branch(Cond::Below, top, position), Place::Tagged(Tag::Integer, position))
}

pub(super) fn close(builder: &mut Builder) {
    let (closing, position) = branch_on_closing(builder, builder.instruction().a);
    builder.next();
    builder.resume(closing);
    calls::perform(builder, Values::of(&[position]));
    builder.next();
}
