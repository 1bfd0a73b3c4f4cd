//! The slow paths of calls, returns and loops.

use crate::Context;
use crate::object::{Intrinsic, LoopPath, Op, Pending, Returned, Slot, Value};
use crate::signal::Signal;
use crate::stack::{Frame, Point};

/// Where the interpreter's loop goes next.
pub(super) enum Transfer {
    /// To the instruction of the top frame.
    Interpret,
    /// Out, since a frame has returned to a caller that is not in this loop.
    Leave(Returned),
}

impl Context {
    /// Makes any call for the instruction that the top frame stands at.
    #[inline(never)]
    pub(super) fn call_at_instruction(&mut self, callee: Frame, count: usize) -> Result<Transfer, Pending> {
        let (callee, count) =
            if callee.function().is_function() { (callee, count) } else { self.resolve_callable(callee, count)? };
        callee.link(self.stack.frame(), Frame::INLINE_RETURN);
        if callee.function().as_closure().is_some() {
            return self.start_closure(callee, count);
        }
        // SAFETY: the instruction has laid out the call, and it is linked.
        let returned = unsafe { self.enter(callee, count) }?;
        self.continue_in_caller(returned, true)
    }

    /// Starts a linked frame of a closure: in this loop, unless it has compiled code.
    #[inline(always)]
    fn start_closure(&mut self, frame: Frame, count: usize) -> Result<Transfer, Pending> {
        let proto = self.warm(frame.function().as_closure().expect("the callee is a closure"), frame.slots(0, count));
        if proto.is_compiled.get() && !self.objects.code.resync.is_needed() {
            return self.run_compiled(frame, proto.entry.get(), count);
        }
        let frame = self.lay_out(frame, proto, count)?;
        self.stack.set_frame(frame);
        if self.interrupts().wants_poll() || self.objects.code.resync.is_needed() {
            self.start_slowly()?;
        }
        Ok(Transfer::Interpret)
    }

    #[inline(always)]
    fn run_compiled(&mut self, frame: Frame, entry: usize, count: usize) -> Result<Transfer, Pending> {
        let is_inline = frame.has(Frame::INLINE_RETURN);
        let returned = self.enter_code(frame, entry, count)?;
        self.continue_in_caller(returned, is_inline)
    }

    #[inline(always)]
    fn continue_in_caller(&mut self, returned: Returned, is_inline: bool) -> Result<Transfer, Pending> {
        if !is_inline {
            return Ok(Transfer::Leave(returned));
        }
        self.finish_call(returned)?;
        Ok(Transfer::Interpret)
    }

    /// Makes any tail call. Only a closure takes over the frame.
    #[inline(never)]
    pub(super) fn tail_call(&mut self, callee: Frame, count: usize) -> Result<Transfer, Pending> {
        let (callee, count) =
            if callee.function().is_function() { (callee, count) } else { self.resolve_callable(callee, count)? };
        if callee.function().as_closure().is_none() {
            return self.call_at_instruction(callee, count);
        }
        let top = self.stack.frame();
        // SAFETY: the instruction has laid out the call above the top frame.
        let frame = unsafe { top.replace(top.proto().parameters.into(), callee, count) };
        self.start_closure(frame, count)
    }

    #[inline(never)]
    pub(super) fn close_and_return(&mut self, results: &[Slot]) -> Result<Transfer, Pending> {
        let returned = self.close_from(self.stack.position(self.stack.frame().base()), results)?;
        let is_inline = self.stack.frame().has(Frame::INLINE_RETURN);
        self.stack.set_frame(self.stack.frame().caller());
        self.continue_in_caller(returned, is_inline)
    }

    /// Takes the back edge `op` of a function that a reload has replaced, and moves the frame to the new code if it can.
    #[cold]
    pub(super) fn leave_old_loop(&mut self, op: &Op) -> Result<Transfer, Pending> {
        let frame = self.stack.frame();
        frame.set_point(Point::Interpreted(op.target()));
        self.move_frame(Some(frame.proto().pc_of(op)))?;
        self.safepoint().map(|()| Transfer::Interpret)
    }

    /// Asks the JIT for the loop whose back edge `op` has just been taken, and runs the rest of the frame there if it can.
    #[cold]
    pub(super) fn enter_hot_loop(&mut self, op: &Op) -> Result<Transfer, Pending> {
        self.stack.frame().set_point(Point::Interpreted(op.target()));
        op.set_loop_heat(self.objects.code.tiering.loop_heat);
        // The loop that counts instructions comes here with the JIT off too.
        let (pc, is_profiling) = (self.stack.frame().proto().pc_of(op), self.jit.is_profiling);
        let enter = || self.with_compiler(|compiler, context| compiler.enter_loop(context, pc));
        let entry = is_profiling.then(enter).flatten().flatten();
        if self.objects.code.resync.is_needed() {
            return Err(self.pending.raise(Signal::Resync, Value::NIL));
        }
        match entry {
            Some(entry) => self.run_compiled(self.stack.frame(), entry, 0),
            None => Ok(Transfer::Interpret),
        }
    }

    /// Prepares the registers of any numeric loop, and says whether it runs.
    #[inline(never)]
    pub(super) fn start_loop(&mut self, op: &Op) -> Result<bool, Pending> {
        let registers = self.stack.frame().registers(op.a, 3);
        let slots = registers.slots(0, 3);
        let prepared = self.prepare_loop(slots[0].get(), slots[1].get(), slots[2].get())?;
        slots.iter().zip(prepared.into_iter().flatten()).for_each(|(slot, value)| slot.set(value));
        Ok(prepared.is_some())
    }

    /// Prepares a generic loop. One over `next` from the start keeps a cursor where its closing value was.
    #[inline(never)]
    pub(super) fn start_generic_loop(&mut self, op: &Op) -> Result<(), Pending> {
        let registers = self.stack.frame().registers(op.a, 4);
        let slots = registers.slots(0, 4);
        let [iterator, state, control, closing] = [0, 1, 2, 3].map(|index| slots[index].get());
        op.generic_loop().record_closing(closing);
        op.call().record_callee(iterator);
        if closing.is_truthy() {
            self.mark_closing(self.stack.frame().proto(), self.stack.position(&slots[3]), closing)?;
            // The list has the value, and an integer here would pass for a cursor.
            if closing.as_integer().is_some() {
                slots[3].set(Value::NIL);
            }
        } else if iterator.as_builtin().is_some_and(|builtin| builtin.intrinsic == Some(Intrinsic::Next)) {
            if let Some(table) = state.as_table().filter(|_| control.is_nil()) {
                slots[3].set((self.objects.begin_traversal(table).0 as i64).into());
            } else {
                op.generic_loop().take(LoopPath::NO_CURSOR);
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn call_iterator(&mut self, op: &Op) -> Result<Transfer, Pending> {
        let registers = self.stack.frame().registers(op.a, 8);
        let slots = registers.slots(0, 8);
        op.call().record_callee(slots[0].get());
        op.generic_loop().take(LoopPath::CALLED);
        // A cursor would fall behind.
        if slots[3].get().as_integer().is_some() {
            slots[3].set(Value::NIL);
        }
        slots[4].set(slots[0].get());
        slots[6].set(slots[1].get());
        slots[7].set(slots[2].get());
        self.call_at_instruction(Frame::for_callee(&slots[4]), 2)
    }
}
