//! Pushing a frame for any callable value, and running it.

use crate::Context;
use crate::bytecode::OPEN;
use crate::heap::Gc;
use crate::native::Call;
use crate::object::{Builtin, Closure, Event, Kind, NativeFn, Pending, Proto, Returned, Slot, Value};
use crate::profile::Occasion;
use crate::signal::Signal;
use crate::stack::{Frame, Point};

impl Context {
    /// Calls the function that lies in `frame`'s header with the `count` arguments that lie in `frame`. The top frame is
    /// the caller.
    #[inline(always)]
    pub(crate) fn call_frame(&mut self, frame: Frame, count: usize, flags: u8) -> Result<Returned, Pending> {
        frame.link(self.stack.frame(), flags);
        // SAFETY: the frame holds a call, and has just been linked.
        unsafe { self.enter(frame, count) }
    }

    /// Runs a frame that is linked to its caller.
    ///
    /// # Safety
    /// `frame` lies in the running stack above the top frame, is linked to its caller, and holds the callee and `count`
    /// arguments.
    #[inline]
    pub unsafe fn enter(&mut self, frame: Frame, count: usize) -> Result<Returned, Pending> {
        let function = match frame.function().kind() {
            Kind::Closure(closure) => return self.enter_closure(frame, closure, count),
            Kind::Builtin(builtin) => builtin.function,
            Kind::Native(native) => match native.entry() {
                Some(entry) if !self.interrupts().must_poll() && !self.objects.code.resync.is_needed() => {
                    // SAFETY: as the caller promises.
                    return unsafe { self.enter_directly(frame, entry, count) };
                }
                _ => native.function,
            },
            _ => return self.enter_callable(frame, count),
        };
        self.stack.start_native(frame, function, count);
        if self.interrupts().must_poll() || self.objects.code.resync.is_needed() {
            self.start_slowly()?;
        }
        self.run_native(function)
    }

    #[cold]
    fn enter_callable(&mut self, frame: Frame, count: usize) -> Result<Returned, Pending> {
        self.stack.return_to(frame.caller());
        let (frame, count) = self.resolve_callable(frame, count)?;
        // SAFETY: it is the same frame, which now holds a function.
        unsafe { self.enter(frame, count) }
    }

    /// Follows `__call` until `frame` holds a function.
    #[cold]
    pub(crate) fn resolve_callable(&mut self, mut frame: Frame, count: usize) -> Result<(Frame, usize), Pending> {
        let rules = self.objects.version.rules();
        for count in count..=count + rules.max_call_chain {
            let callee = frame.function();
            if callee.is_function() {
                return Ok((frame, count));
            }
            let handler = self.objects.metamethod(callee, Event::Call);
            if handler.is_nil() {
                return Err(self.call_error(callee));
            }
            frame = self.ensure_frame(frame, count + 1)?;
            for index in (0..count).rev() {
                frame.slot(index + 1).set(frame.slot(index).get());
            }
            frame.slot(0).set(callee);
            frame.function_slot().set(handler);
        }
        Err(self.runtime_error(rules.long_call_chain))
    }

    #[inline(always)]
    pub(crate) fn ensure_frame(&mut self, frame: Frame, slots: usize) -> Result<Frame, Pending> {
        // SAFETY: the header has moved with the frame.
        Ok(unsafe { Frame::at(self.ensure_stack(frame.base(), slots)?) })
    }

    /// Makes room for a frame that is linked but has not started. An overflow is its caller's error.
    #[inline(always)]
    pub(crate) fn ensure_new_frame(&mut self, frame: Frame, slots: usize) -> Result<Frame, Pending> {
        if frame.base().wrapping_add(slots) <= self.stack.limit() {
            return Ok(frame);
        }
        self.stack.return_to(frame.caller());
        self.ensure_frame(frame, slots)
    }

    /// Calls a script function from native code. It polls, whether or not the function's own code does, so
    /// no loop in a builtin or in the host can keep the collector or a deadline waiting.
    #[inline]
    pub(crate) fn enter_closure(
        &mut self,
        frame: Frame,
        closure: Gc<Closure>,
        count: usize,
    ) -> Result<Returned, Pending> {
        let proto = self.warm(closure, frame.slots(0, count));
        if self.may_enter_code(proto) {
            return self.enter_code(frame, proto.entry.get(), count);
        }
        let frame = self.lay_out(frame, proto, count)?;
        self.stack.set_frame(frame);
        if self.interrupts().must_poll() || self.objects.code.resync.is_needed() {
            self.start_slowly()?;
        }
        self.interpret()
    }

    #[inline(always)]
    fn may_enter_code(&self, proto: Gc<Proto>) -> bool {
        proto.is_compiled.get() && !self.interrupts().must_poll() && !self.objects.code.resync.is_needed()
    }

    /// Links a function that is about to be called, counts the call, and compiles the function if it is hot.
    #[inline(always)]
    pub(crate) fn warm(&mut self, closure: Gc<Closure>, arguments: &[Slot]) -> Gc<Proto> {
        let proto = closure.proto.get();
        if !proto.is_compiled.get() {
            if proto.is_superseded.get() {
                return self.warm_superseded(closure, arguments);
            }
            self.objects.link(proto);
            if self.jit.is_profiling {
                proto.count_call();
                if proto.heat.get() < 0 {
                    self.compile(closure, arguments);
                }
            }
        }
        proto
    }

    #[cold]
    #[inline(never)]
    fn warm_superseded(&mut self, closure: Gc<Closure>, arguments: &[Slot]) -> Gc<Proto> {
        self.current_proto(closure);
        self.warm(closure, arguments)
    }

    #[cold]
    fn compile(&mut self, closure: Gc<Closure>, arguments: &[Slot]) {
        let receiver = arguments.first().and_then(|first| first.get().as_table());
        closure.proto.get().heat.set(self.objects.code.tiering.call_heat);
        // A reload runs no compiled code, and may yet take back what the compiler would see.
        if !self.has_journal() {
            self.with_compiler(|compiler, context| compiler.compile_function(context, closure, receiver));
        }
    }

    /// Makes a linked frame an interpreted one that stands at its first instruction.
    #[inline(always)]
    pub(crate) fn lay_out(&mut self, frame: Frame, proto: Gc<Proto>, count: usize) -> Result<Frame, Pending> {
        let slots = proto.frame_bytes as usize / size_of::<Slot>();
        // SAFETY: the frame is linked, and holds a call of `proto`.
        let frame = unsafe { self.place_arguments(frame, proto, count, slots) }?;
        // Making room may have collected, and so discarded the instructions.
        self.objects.link(proto);
        frame.interpret_at(proto, proto.code.get());
        Ok(frame)
    }

    /// Has the dispatcher interpret a linked frame that compiled code was about to run.
    ///
    /// # Safety
    /// As for [`Context::enter`], and the callee is a closure of `proto`.
    #[cold]
    pub unsafe fn interpret_instead(&mut self, frame: Frame, proto: Gc<Proto>, count: usize) -> Pending {
        match self.lay_out(frame, proto, count) {
            Ok(frame) => {
                self.stack.set_frame(frame);
                self.dispatchers.is_poll_owed = true;
                self.pending.raise(Signal::Resync, Value::NIL)
            }
            Err(pending) => pending,
        }
    }

    /// Gives a linked frame `slots` slots, fills in its missing arguments, and moves it above its varargs.
    ///
    /// # Safety
    /// As for [`Context::enter`], and the callee is a closure of `proto`.
    #[inline(always)]
    pub unsafe fn place_arguments(
        &mut self,
        frame: Frame,
        proto: Gc<Proto>,
        count: usize,
        slots: usize,
    ) -> Result<Frame, Pending> {
        let (parameters, is_vararg) = (usize::from(proto.parameters), proto.prototype.is_vararg);
        let filled = count.max(parameters);
        let frame = self.ensure_new_frame(frame, if is_vararg { filled + 3 + slots } else { slots })?;
        for index in count..parameters {
            frame.slot(index).set(Value::NIL);
        }
        Ok(if is_vararg { frame.move_above_varargs(parameters, filled) } else { frame })
    }

    /// Runs a linked frame as a native function, in a coroutine that has no hook.
    ///
    /// # Safety
    /// As for [`Context::enter`].
    #[cfg_attr(debug_build, inline)]
    #[cfg_attr(not(debug_build), inline(always))]
    pub unsafe fn enter_native(&mut self, frame: Frame, function: NativeFn, count: usize) -> Result<Returned, Pending> {
        self.stack.start_native(frame, function, count);
        if self.interrupts().must_poll() {
            self.safepoint()?;
        }
        self.run_native(function)
    }

    /// Runs a function or a continuation in the top frame, and pops the frame if it returns.
    #[inline(always)]
    pub(crate) fn run_native(&mut self, function: NativeFn) -> Result<Returned, Pending> {
        let returned = function(Call::new(self))?;
        self.leave_native(returned)
    }

    /// Returns from the top frame, which is native.
    #[inline(always)]
    pub(super) fn leave_native(&mut self, returned: Returned) -> Result<Returned, Pending> {
        self.sample_if_due(Occasion::Running);
        self.pop_frame(returned)
    }

    /// Returns from the top frame: through the dispatcher, if native frames must not be returned to.
    #[inline(always)]
    pub(crate) fn pop_frame(&mut self, returned: Returned) -> Result<Returned, Pending> {
        if self.objects.code.resync.is_needed() {
            return Err(self.return_by_dispatcher(returned));
        }
        self.stack.set_frame(self.stack.frame().caller());
        Ok(returned)
    }

    /// Ends an operation of compiled code that may have invalidated that code.
    #[inline(always)]
    pub(crate) fn finish_operation(&mut self, result: Value) -> Result<Value, Pending> {
        if self.objects.code.resync.is_needed() {
            return Err(self.pending.raise(Signal::Redeliver, self.stack.returning_one(result).0));
        }
        Ok(result)
    }

    /// A frame above the top one, of any kind, that holds `function` and has room for `count` arguments.
    #[inline(always)]
    pub(crate) fn push_frame(&mut self, function: Value, count: usize) -> Result<Frame, Pending> {
        let frame = Frame::for_callee(self.ensure_stack(self.stack.free_slot(&self.objects.code), count + 2)?);
        if let Point::Native(_) = self.stack.frame().point() {
            self.stack.frame().set_point(Point::Native(self.stack.height()));
        }
        frame.function_slot().set(function);
        Ok(frame)
    }

    /// Calls a function from the top frame, of any kind, and gives its first result. It may collect.
    ///
    /// If a signal interrupts the call, the results reach the frame later by way of the dispatcher. So a native frame must
    /// have named its continuation.
    #[inline]
    pub fn call(&mut self, function: Value, arguments: &[Value]) -> Result<Value, Pending> {
        self.call_by(function, arguments, |context, frame| context.call_frame(frame, arguments.len(), 0))
    }

    /// [`Context::call`] for a builtin's inner loop, which goes straight to compiled code.
    #[inline(always)]
    pub(crate) fn call_back(&mut self, function: Value, arguments: &[Value]) -> Result<Value, Pending> {
        self.call_by(function, arguments, |context, frame| match function.as_closure().map(|it| it.proto.get()) {
            Some(proto) if context.may_enter_code(proto) => {
                frame.link(context.stack.frame(), 0);
                context.enter_code(frame, proto.entry.get(), arguments.len())
            }
            _ => context.call_frame(frame, arguments.len(), 0),
        })
    }

    #[inline(always)]
    fn call_by(
        &mut self,
        function: Value,
        arguments: &[Value],
        run: impl FnOnce(&mut Self, Frame) -> Result<Returned, Pending>,
    ) -> Result<Value, Pending> {
        let frame = self.push_frame(function, arguments.len())?;
        for (index, &argument) in arguments.iter().enumerate() {
            frame.slot(index).set(argument);
        }
        let first = run(self, frame)?;
        self.stack.return_to(self.stack.frame());
        Ok(first.0)
    }

    /// Runs a part of the runtime in a frame of its own, on `first` and then `rest`, which lie in the running stack.
    pub(crate) fn call_hidden(
        &mut self,
        builtin: &'static Builtin,
        first: Value,
        rest: &[Slot],
    ) -> Result<Returned, Pending> {
        let (source, count) = (rest.first().map_or(0, |first| self.stack.position(first)), rest.len());
        let frame = Frame::for_callee(self.ensure_stack(self.stack.free_slot(&self.objects.code), count + 3)?);
        if count > 0 {
            // SAFETY: both ranges lie in the stack. They may overlap.
            unsafe { std::ptr::copy(self.stack.slot_at(source), frame.base().add(1).cast_mut(), count) };
        }
        let frame = self.push_frame(builtin.into(), count + 1)?;
        frame.slot(0).set(first);
        self.call_frame(frame, count + 1, 0)
    }

    /// Copies `wanted` results, or all if it is [`OPEN`], to `destination` in the running stack. Open results set the top.
    #[cfg_attr(debug_build, inline)]
    #[cfg_attr(not(debug_build), inline(always))]
    pub(crate) fn land_results(
        &mut self,
        returned: Returned,
        mut destination: *const Slot,
        wanted: u16,
    ) -> Result<(), Pending> {
        let count = self.stack.result_count() as usize;
        let mut wanted = usize::from(wanted);
        if wanted == usize::from(OPEN) {
            if destination.wrapping_add(count) > self.stack.limit() {
                // If this fails, a native frame must not seem to hold what its callee has left above it.
                self.stack.set_top(destination);
                destination = self.ensure_stack(destination, count)?;
            }
            self.stack.set_top(destination.wrapping_add(count));
            wanted = count;
        }
        debug_assert!(self.stack.is_in_stack(destination, wanted));
        // SAFETY: the destination has room, and lies below the results if they are in the same stack.
        unsafe {
            if wanted > 0 {
                (*destination).set(returned.0);
            }
            for index in 1..wanted {
                (*destination.add(index)).set(if index < count {
                    (*self.stack.results().add(index)).get()
                } else {
                    Value::NIL
                });
            }
        }
        Ok(())
    }
}

impl Call {
    /// Makes the call that [`Context::push_callee`] started at `index`. All of its results take its place. It may collect.
    #[inline]
    pub fn call_at(&mut self, index: usize) -> Result<(), Pending> {
        let count = self.count().checked_sub(index + 2).expect("the frame holds a call at this index");
        let top = self.stack.top();
        self.ensure_stack(top, 0)?;
        self.stack.frame().set_point(Point::Native(index));
        let callee = Frame::for_callee(self.stack.frame().base().wrapping_add(index));
        let returned = self.call_frame(callee, count, 0)?;
        let destination = self.stack.frame().base().wrapping_add(index);
        self.land_results(returned, destination, OPEN)
    }

    /// Pushes results that lie elsewhere, such as those of a resume.
    ///
    /// # Safety
    /// The call that gave `returned` is the last thing that has run.
    #[inline(always)]
    pub unsafe fn push_results(&mut self, returned: Returned) -> Result<(), Pending> {
        let top = self.stack.top();
        self.land_results(returned, top, OPEN)
    }
}
