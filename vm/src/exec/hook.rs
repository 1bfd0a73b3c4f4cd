//! Debug hooks.
//!
//! While a coroutine has a hook, its dispatcher keeps [`Resync::HOOK`] in force. Every call and return looks at
//! that byte anyway, so all of them take their slow paths, which raise the events, avoid compiled code, and go back to the
//! dispatcher. That runs script frames in an interpreter loop of their own, which raises line and count events.
//!
//! A hook that wants only an approximate count is the exception: code stays compiled. Each tier then takes what it runs from the
//! coroutine's countdown, and compiled code that finds it spent at a poll leaves the event to the interpreter.
//!
//! A hook runs in an entry, whose frame holds the event and the values that were in transit when it happened.

use crate::Context;
use crate::bytecode::{Opcode, Prototype};
use crate::heap::Gc;
use crate::object::{HookEvents, HookState, Pause, Pending, Resync, Returned, Slot, Table, Thread, Value};
use crate::signal::Signal;
use crate::stack::{Frame, HOOK, Point, Stack};

/// The registry's table of hook functions by coroutine.
const FUNCTIONS: &str = "_HOOKKEY";
/// The key there of the default hook's function.
const DEFAULT: Value = Value::TRUE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum HookEvent {
    Call,
    TailCall,
    Return,
    Line,
    Count,
}

impl HookEvent {
    const ALL: [Self; 5] = [Self::Call, Self::TailCall, Self::Return, Self::Line, Self::Count];

    fn name(self) -> &'static str {
        ["call", "tail call", "return", "line", "count"][self as usize]
    }
}

/// The event and the values in transit, if `frame`, which is saved, is the entry of a hook.
pub(super) fn hook_in(frame: &Frame) -> Option<(HookEvent, &[Slot])> {
    let Point::Native(count @ 1..) = frame.point() else { return None };
    frame.is_hook().then(|| (HookEvent::ALL[frame.slot(0).get().bits() as usize], frame.slots(1, count - 1)))
}

impl Stack {
    /// The events that the top frame raises.
    fn wanted_events(&self) -> HookEvents {
        let is_muted = self.thread().hook_state.get() == HookState::Muted;
        let is_silent = !self.thread().has_hook() || is_muted || self.frame().is_hidden();
        if is_silent { HookEvents::default() } else { self.thread().hook.events() }
    }

    /// Notes that the top frame, which is interpreted, goes on after the instruction that it waited in.
    #[cold]
    pub(crate) fn trace_resumption(&mut self) {
        let proto = self.frame().proto();
        self.thread().hook.last_pc.set(trace_position(&proto.prototype, proto.pc_of(self.frame().op())));
    }
}

impl Context {
    /// Gives a coroutine a hook, or takes it away if there are no `events`. With events and no function, it has the default one.
    pub fn set_hook(&mut self, thread: Gc<Thread>, function: Value, events: HookEvents) -> Result<(), Pending> {
        self.store_hook(thread.into(), function, events)?;
        thread.set_hook_events(events);
        self.objects.code.resync.add(Resync::HOOK);
        Ok(())
    }

    /// Sets the hook that coroutines start with. Those that have the one before change over at their next event.
    pub fn set_default_hook(&mut self, function: Value, events: HookEvents) -> Result<(), Pending> {
        self.store_hook(DEFAULT, function, events)?;
        self.objects.default_hook = events;
        Ok(())
    }

    pub(crate) fn hook_functions(&mut self) -> Result<Gc<Table>, Pending> {
        self.weak_registry_table(FUNCTIONS)
    }

    fn store_hook(&mut self, key: Value, function: Value, events: HookEvents) -> Result<(), Pending> {
        // Taking a hook away needs no memory.
        if !function.is_nil() || !self.stored_hook(key).is_nil() {
            let functions = self.hook_functions()?;
            self.set(functions, key, function)?;
        }
        if events.period != 0 && !events.need_tracing() && !std::mem::replace(&mut self.jit.counts_instructions, true) {
            self.start_compiling_over();
        }
        Ok(())
    }

    /// The function of a coroutine's own hook, or nil.
    pub fn hook_function(&mut self, thread: Gc<Thread>) -> Value {
        self.stored_hook(thread.into())
    }

    /// The function of the default hook, or nil.
    pub fn default_hook_function(&mut self) -> Value {
        self.stored_hook(DEFAULT)
    }

    fn stored_hook(&mut self, key: Value) -> Value {
        let functions = self.objects.get_named(self.objects.registry(), FUNCTIONS).as_table();
        functions.map_or(Value::NIL, |functions| self.objects.get(functions, key))
    }

    /// The function to call for an event of the running coroutine, or nil.
    fn function_for_event(&mut self) -> Value {
        let (thread, default) = (self.stack.thread(), self.objects.default_hook);
        match self.hook_function(thread) {
            own if !own.is_nil() || thread.hook.events() == HookEvents::default() => own,
            _ if thread.hook.events() == default => self.default_hook_function(),
            none => {
                thread.set_hook_events(default);
                self.objects.code.resync.add(Resync::HOOK);
                none
            }
        }
    }

    /// Has the running coroutine yield nothing once its hook, which runs for a line or a count, has returned. Where it cannot
    /// yield, it goes on.
    pub fn yield_after_hook(&mut self) {
        self.stack.thread().set_pause(Pause::Wanted);
    }

    /// The slow path of a function that is about to start in the top frame.
    #[cold]
    pub(crate) fn start_slowly(&mut self) -> Result<(), Pending> {
        if self.stack.wanted_events().calls {
            let event = if self.stack.frame().has(Frame::TAIL) { HookEvent::TailCall } else { HookEvent::Call };
            self.run_hook(event, None, &mut [])?;
        }
        if self.stack.thread().has_hook() {
            self.stack.thread().hook.last_pc.set(u32::MAX);
            if self.has_journal() {
                self.observe_call()?;
            }
        }
        self.safepoint()
    }

    /// Pops the top frame, and has the dispatcher give its results to its caller.
    #[cold]
    pub(crate) fn return_by_dispatcher(&mut self, returned: Returned) -> Pending {
        let returned = if self.stack.wanted_events().returns { self.raise_return(returned) } else { Ok(returned) };
        returned.map_or_else(
            |pending| pending,
            |returned| {
                self.stack.set_frame(self.stack.frame().caller());
                self.pending.raise(Signal::Redeliver, returned.0)
            },
        )
    }

    fn raise_return(&mut self, returned: Returned) -> Result<Returned, Pending> {
        let others = (1..self.stack.result_count() as usize).map(|index| {
            // SAFETY: a function that returns several values leaves them there.
            unsafe { (*self.stack.results().add(index)).get() }
        });
        let mut results: Vec<Value> =
            (self.stack.result_count() > 0).then_some(returned.0).into_iter().chain(others).collect();
        // A protected call that has ended must not catch its hook's error.
        self.stack.frame().clear_flags(Frame::CATCHES);
        self.run_hook(HookEvent::Return, None, &mut results)?;
        let start = self.stack.free_slot(&self.objects.code);
        let view = self.write_values(start, &results);
        Ok(self.stack.returning(view.slots(0, results.len())))
    }

    /// Raises the events of the instruction that the top frame is about to run.
    pub(crate) fn trace_instruction(&mut self) -> Result<(), Pending> {
        if !self.stack.thread().has_hook() {
            return Err(self.pending.raise(Signal::Resync, Value::NIL));
        }
        if self.has_journal() {
            self.observe_instruction()?;
        }
        let (thread, proto) = (self.stack.thread(), self.stack.frame().proto());
        let (hook, prototype, pc) = (&thread.hook, &*proto.prototype, proto.pc_of(self.stack.frame().op()));
        if prototype.is_silent(pc) || thread.hook_state.get() == HookState::Muted {
            return Ok(());
        }
        if hook.pause.get() == Pause::Taken {
            thread.set_pause(Pause::None);
            return Ok(());
        }
        let last_pc = hook.last_pc.replace(trace_position(prototype, pc));
        if hook.count_instruction() {
            self.raise_counts(pc)?;
        }
        if hook.events().lines && starts_line(prototype, last_pc as usize, pc) {
            self.raise_at_instruction(HookEvent::Line, prototype.line_at(pc), pc)?;
        }
        // Open results would not survive a yield, so it waits for the next instruction.
        if prototype.code[pc].consumes_open() { Ok(()) } else { self.pause_if_wanted() }
    }

    /// Raises the events of an approximate count that is spent, before the instruction that the top frame is about to run.
    #[cold]
    pub(crate) fn answer_count(&mut self) -> Result<(), Pending> {
        let proto = self.stack.frame().proto();
        let pc = proto.pc_of(self.stack.frame().op());
        if proto.prototype.is_silent(pc) || proto.prototype.code[pc].consumes_open() {
            return Ok(());
        }
        self.raise_counts(pc)?;
        self.pause_if_wanted()?;
        if self.objects.code.resync.is_needed() { Err(self.pending.raise(Signal::Resync, Value::NIL)) } else { Ok(()) }
    }

    /// Raises one event for each period that has passed. Compiled code may have run several.
    fn raise_counts(&mut self, pc: usize) -> Result<(), Pending> {
        let thread = self.stack.thread();
        let (hook, events) = (&thread.hook, thread.hook.events());
        let period = i64::from(events.period);
        let due = (1 - hook.countdown.get()).cast_unsigned().div_ceil(events.period.into());
        hook.countdown.set(hook.countdown.get() + due.cast_signed() * period);
        for _ in 0..due {
            if hook.events() != events
                || hook.pause.get() == Pause::Wanted
                || thread.hook_state.get() == HookState::Muted
            {
                break;
            }
            self.raise_at_instruction(HookEvent::Count, None, pc)?;
        }
        Ok(())
    }

    fn pause_if_wanted(&mut self) -> Result<(), Pending> {
        let thread = self.stack.thread();
        if thread.hook.pause.get() != Pause::Wanted || thread.hook_state.get() == HookState::Muted {
            return Ok(());
        }
        let signal = match self.stack.is_yieldable(thread) {
            true => Some(Signal::Yield),
            false => self.yields_to_host().then_some(Signal::Suspend),
        };
        thread.set_pause(if signal.is_some() { Pause::Taken } else { Pause::None });
        signal.map_or(Ok(()), |signal| {
            let nothing = self.stack.returning_none();
            Err(self.pending.raise(signal, nothing.0))
        })
    }

    /// Runs the hook, and keeps the open results that instruction `pc` is about to take.
    fn raise_at_instruction(&mut self, event: HookEvent, line: Option<u32>, pc: usize) -> Result<(), Pending> {
        let proto = self.stack.frame().proto();
        if !proto.prototype.code[pc].consumes_open() {
            return self.run_hook(event, line, &mut []);
        }
        let first = usize::from(proto.prototype.code[pc - 1].a);
        let mut open: Vec<Value> =
            self.stack.frame().slots(first, self.stack.height() - first).iter().map(Slot::get).collect();
        self.run_hook(event, line, &mut open)?;
        let top =
            self.write_values(self.stack.frame().base().wrapping_add(first), &open).base().wrapping_add(open.len());
        self.stack.set_top(top);
        Ok(())
    }

    /// Calls the hook on top of the top frame. It keeps the values in `transit` alive, and may replace them.
    fn run_hook(&mut self, event: HookEvent, line: Option<u32>, transit: &mut [Value]) -> Result<(), Pending> {
        let thread = self.stack.thread();
        let function = self.function_for_event();
        let is_handling_its_error = thread.hook_state.get() == HookState::Failed && {
            self.stack.save_thread();
            self.stack.frame().downwards().any(|frame| hook_in(&frame).is_some())
        };
        if is_handling_its_error || !function.is_function() {
            return Ok(());
        }
        let entry = self.open_entry();
        self.stack.frame().function_slot().set((&HOOK).into());
        self.push(event as i64);
        transit.iter().for_each(|&value| self.push(value));
        let (name, position) = (self.objects.string(event.name()), self.stack.position(self.stack.frame().base()));
        let index = self.push_callee(function);
        self.push(name);
        self.push(line.map(i64::from));
        thread.set_hook_state(HookState::Muted);
        let outcome = thread.hook.uncounted(|| self.dispatch_call(index));
        thread.set_hook_state(if outcome.is_ok() { HookState::Ready } else { HookState::Failed });
        if let Err(pending) = outcome {
            // The error goes on as if the hooked function had thrown it, and its catcher drops the hook's frames.
            self.stack.frame_at(position).clear_flags(Frame::BOUNDARY);
            self.limits.end_entry();
            return Err(pending);
        }
        transit.iter_mut().zip(self.stack.frame().slots(1, index - 1)).for_each(|(value, slot)| *value = slot.get());
        self.close_entry(entry);
        Ok(())
    }
}

/// Where instruction `pc` counts as lying. A generic loop steps at its end, so that its body is reached by a jump back.
fn trace_position(prototype: &Prototype, pc: usize) -> u32 {
    let instruction = prototype.code[pc];
    if instruction.opcode == Opcode::ForIn { instruction.x - 1 } else { pc as u32 }
}

/// Whether going from `last_pc` to `pc` starts a function, goes back, or reaches another line.
fn starts_line(prototype: &Prototype, last_pc: usize, pc: usize) -> bool {
    // These two only carry on what the instruction before has started.
    let is_continuation = prototype.code.get(last_pc).is_some_and(|last| match prototype.code[pc].opcode {
        Opcode::ForIn => last.opcode == Opcode::ForInPrep,
        Opcode::JumpBack => last_pc < pc && last.target() == Some(pc) && last.opcode != Opcode::ForPrep,
        _ => false,
    });
    let goes_back = trace_position(prototype, pc) as usize <= last_pc;
    !is_continuation && (goes_back || prototype.line_at(pc) != prototype.line_at(last_pc))
}
