//! Captured variables, closures, and variables that are to be closed.

use super::SLOT;
use crate::bytecode::Capture;
use crate::heap::Gc;
use crate::interpreter::machine::{Flow, Machine, Step};
use crate::object::{Closure, LuaCell, Tag, Value};
use crate::stack::Frame;

#[inline(always)]
fn upvalue(frame: Frame, index: u16) -> Gc<LuaCell> {
    debug_assert_eq!(frame.function().tag(), Tag::Closure);
    // SAFETY: the function of an interpreted frame is a closure, which has every upvalue that its code names.
    unsafe {
        Gc::<Closure>::from_address(frame.header().function.get() as usize)
            .cells()
            .get_unchecked(usize::from(index))
            .get()
    }
}

#[inline(always)]
fn cell(frame: Frame, offset: u16) -> Gc<LuaCell> {
    let value = frame.register(offset).get();
    debug_assert_eq!(value.tag(), Tag::Cell);
    // SAFETY: the register of a captured local holds a cell.
    unsafe { Gc::from_address(value.bits() as usize) }
}

impl<const PROFILE: bool, const HOOKED: bool> Machine<'_, PROFILE, HOOKED> {
    #[inline(always)]
    pub(super) fn upvalue(&self, index: u16) -> Gc<LuaCell> {
        upvalue(self.frame, index)
    }

    /// The cell of the captured local at this offset.
    #[inline(always)]
    pub(super) fn cell(&self, offset: u16) -> Gc<LuaCell> {
        cell(self.frame, offset)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn new_cell(&mut self) -> Step {
        self.needs_call()?;
        let value = self.a();
        let cell = self.context.objects.new_cell(value);
        self.give(cell.into())
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn set_cell(&mut self, cell: Gc<LuaCell>, value: Value) -> Step {
        if cell.takes_plain_stores() {
            self.before_barrier(cell.into(), value)?;
            cell.slot().set(value);
            return self.barrier(cell.into(), value);
        }
        self.needs_call()?;
        self.context.objects.set_cell(cell, value);
        self.next_after_store()
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn new_closure(&mut self) -> Step {
        self.needs_call()?;
        let (frame, proto) = (self.frame, self.frame.proto().child(self.op.x.get()));
        let closure = self.context.objects.new_closure(proto, |index| match proto.prototype.upvalues[index].capture {
            Capture::Local(register) => cell(frame, register * SLOT),
            Capture::Upvalue(index) => upvalue(frame, index),
        });
        self.give(closure.into())?;
        self.next_after_store()
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn mark_closing(&mut self) -> Step {
        let (value, proto) = (self.a(), self.frame.proto());
        if !value.is_truthy() {
            return Ok(Flow::Next);
        }
        let position = self.context.stack.position(self.frame.register(self.op.a));
        self.slowly(|context, _| context.mark_closing(proto, position, value))?;
        self.next_after_store()
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn close(&mut self) -> Step {
        let position = self.context.stack.position(self.frame.register(self.op.a));
        if self.context.stack.thread().close_top.get() >= position {
            self.slowly(|context, _| context.close_from(position, &[]))?;
        }
        Ok(Flow::Next)
    }
}
