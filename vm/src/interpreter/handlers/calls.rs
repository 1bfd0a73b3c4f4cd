//! Calls, returns and `...`.

use super::{SLOT, fill_missing, object_in};
use crate::bytecode::{CALL_HEADER, Opcode};
use crate::heap::Gc;
use crate::interpreter::machine::{Flow, Machine, Step, Stop};
use crate::object::{Closure, Proto, Returned, Slot, Tag, Value};
use crate::stack::{Frame, Point};

#[inline(always)]
fn closure_in(value: Value) -> Result<Gc<Closure>, Tag> {
    // SAFETY: it is the tag of a closure.
    unsafe { object_in(value, Tag::Closure) }
}

impl<const PROFILE: bool, const HOOKED: bool> Machine<'_, PROFILE, HOOKED> {
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn call(&mut self) -> Step {
        let (function, callee, count) = self.operands_of_call();
        if let Ok(closure) = closure_in(function)
            && let proto = closure.proto.get()
            && self.can_start(proto, callee)
        {
            self.before_poll()?;
            self.record_call(function, callee, count);
            self.frame.set_point(Point::Interpreted(self.op));
            callee.link(self.frame, Frame::INLINE_RETURN);
            self.frame = callee;
            return self.start(proto, count);
        }
        self.needs_call()?;
        self.record_call(function, callee, count);
        let Some(builtin) = function.as_builtin().filter(|_| !HOOKED) else {
            return self.transfer(|context, _| context.call_at_instruction(callee, count));
        };
        callee.link(self.frame, 0);
        // SAFETY: the instruction has laid out the call, and it is linked.
        let returned = self.slowly(
            #[inline(always)]
            |context, _| unsafe { context.enter_native(callee, builtin.function, count) },
        )?;
        self.take_results(returned)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn tail_call(&mut self) -> Step {
        let (frame, (function, callee, count)) = (self.frame, self.operands_of_call());
        if let Ok(closure) = closure_in(function)
            && let proto = closure.proto.get()
            && !frame.has(Frame::VARARG)
            && self.can_start(proto, frame)
        {
            self.before_poll()?;
            self.record_call(function, callee, count);
            frame.function_slot().set(function);
            for index in 0..count {
                // Keeps the compiler from unrolling a loop that is short.
                std::hint::black_box(());
                frame.slot(index).set(callee.slot(index).get());
            }
            frame.set_flags(Frame::TAIL);
            return self.start(proto, count);
        }
        self.needs_call()?;
        self.record_call(function, callee, count);
        self.transfer(|context, _| context.tail_call(callee, count))
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn return_values(&mut self) -> Step {
        let (frame, registers) = (self.frame, self.frame.registers(self.op.a, self.count()));
        let results = self.values_in(&registers, self.count());
        if self.flag() && self.context.stack.thread().close_top.get() >= self.context.stack.position(frame.base()) {
            return self.transfer(|context, _| context.close_and_return(results));
        }
        if HOOKED {
            let returned = self.context.stack.returning(results);
            return Err(self.context.return_by_dispatcher(returned).into());
        }
        let caller = frame.caller();
        if !frame.has(Frame::INLINE_RETURN) {
            self.context.stack.set_frame(caller);
            return Err(Stop::Return(self.context.stack.returning(results)));
        }
        let call = caller.op();
        if call.opcode() != Opcode::Call || call.c.get() > 1 {
            self.needs_call()?;
            self.context.stack.set_frame(caller);
            let returned = self.context.stack.returning(results);
            self.context.finish_call(returned)?;
            self.frame = self.context.stack.frame();
            self.ip = self.frame.op();
            return Ok(Flow::Jumped);
        }
        self.before_poll()?;
        let first = results.first().map_or(Value::NIL, Slot::get);
        if PROFILE {
            call.record_results(Returned(first), results.len() as u32);
        }
        caller.register(call.a).set(first);
        (self.frame, self.ip) = (caller, std::ptr::from_ref(call).wrapping_add(1));
        Ok(Flow::Jumped)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn varargs(&mut self) -> Step {
        self.needs_call()?;
        let returned = self.context.stack.returning(self.frame.varargs());
        self.take_results(returned)
    }

    #[inline(always)]
    pub(super) fn get_vararg(&mut self) -> Step {
        let varargs = self.frame.varargs();
        self.load(match self.b().vararg_position() {
            Value::VARARG_COUNT => (varargs.len() as i64).into(),
            position => usize::try_from(position - 1).ok().and_then(|index| varargs.get(index)).map(Slot::get).into(),
        })
    }

    /// The function of a call, its frame, and the number of its arguments.
    #[inline(always)]
    fn operands_of_call(&self) -> (Value, Frame, usize) {
        let arguments = self.frame.registers(self.op.a + CALL_HEADER * SLOT, self.op.b);
        (self.a(), Frame::for_callee(self.frame.register(self.op.a)), self.values_in(&arguments, self.op.b).len())
    }

    #[inline(always)]
    fn record_call(&self, function: Value, callee: Frame, count: usize) {
        if PROFILE {
            self.op.call().record(function, callee.slots(0, count));
        }
    }

    /// Whether a function can start in `frame` with no more than its header written.
    #[inline(always)]
    fn can_start(&self, proto: Gc<Proto>, frame: Frame) -> bool {
        !HOOKED
            && proto.is_plain.get()
            && frame.base().wrapping_byte_add(proto.frame_bytes as usize) <= self.context.stack.limit()
            && (!PROFILE || proto.heat.get() > 0)
    }

    /// Starts `proto` in the machine's frame, which is linked and holds `count` arguments.
    #[inline(always)]
    fn start(&mut self, proto: Gc<Proto>, count: usize) -> Step {
        if PROFILE {
            proto.count_call();
        }
        self.frame.header().owner.set(proto.address() as u64);
        self.ip = if PROFILE { proto.code.get() } else { self.op.call().predict_code(proto.code.get()) };
        fill_missing(self.frame, count, proto.parameters);
        self.poll()
    }

    /// Ends a call or a `...` by putting as many results as it wants in its registers.
    #[inline(always)]
    fn take_results(&mut self, returned: Returned) -> Step {
        if PROFILE {
            self.op.record_results(returned, self.context.stack.result_count());
        }
        let wanted = self.op.c.get();
        if wanted == 1 {
            return self.give(returned.0);
        }
        if wanted != 0 {
            let destination = self.frame.registers(self.op.a, wanted).base();
            self.slowly(
                #[inline(always)]
                |context, _| context.land_results(returned, destination, wanted),
            )?;
        }
        Ok(Flow::Next)
    }
}
