//! Native entries: calls from Rust code that cannot be suspended, and so has a dispatcher of its own.
//!
//! An entry is a boundary frame. Its holder opens it, pushes a call, runs it, reads the results or the failure, and closes
//! it. Entries nest, and are closed in the reverse order of their opening.

use crate::Context;
use crate::bytecode::OPEN;
use crate::object::{Builtin, HookState, Pending, Returned, Slot, Value};
use crate::runtime::{Frame, Point, Signal};

static FINALIZER: Builtin = Builtin::label("__gc");

/// An open entry.
#[must_use = "an entry must be closed"]
pub struct Entry {
    position: u32,
}

/// How a call failed. Its value is not rooted.
#[derive(Clone, Copy, Debug)]
pub enum Failure {
    Error(Value),
    OutOfMemory(Value),
    /// [`Context::halt`] says why. It stays in force until the outermost entry takes it.
    Halt,
}

impl Failure {
    /// What a script would catch.
    pub fn value(self) -> Value {
        match self {
            Self::Error(value) | Self::OutOfMemory(value) => value,
            Self::Halt => Value::NIL,
        }
    }
}

impl Context {
    /// Pushes an empty native frame, which [`Context::push`] then fills.
    #[inline(always)]
    pub fn open_entry(&mut self) -> Entry {
        self.begin_entry();
        self.save_thread();
        let frame = Frame::for_callee(self.force_stack(self.free_slot(), 2));
        frame.function_slot().set(Value::NIL);
        frame.link(self.frame, Frame::BOUNDARY);
        frame.set_point(Point::Native(0));
        self.return_to(frame);
        self.refuse_yields();
        Entry { position: self.position(frame.base()) }
    }

    /// Makes the call that the entry's frame holds: [`Context::push_callee`], then the arguments. On `Ok` the frame holds
    /// the results. On `Err` the frames that failed can be walked, until [`Context::unwind_entry`]. It may collect.
    #[inline]
    pub fn run_entry(&mut self, entry: &Entry) -> Result<(), Pending> {
        debug_assert_eq!(self.position(self.frame.base()), entry.position);
        let returned = self.dispatch_call(0)?;
        self.land_results(returned, self.frame.base(), OPEN)
    }

    /// [`Context::run_entry`] for a holder that wants only the first result, which is not rooted.
    #[inline(always)]
    pub fn run_entry_for_one(&mut self, entry: &Entry) -> Result<Value, Pending> {
        debug_assert_eq!(self.position(self.frame.base()), entry.position);
        let returned = self.dispatch_call(0)?;
        self.top = self.frame.base();
        Ok(returned.0)
    }

    /// Makes the call at `index` of the top frame, which is an entry's.
    #[inline(always)]
    pub(super) fn dispatch_call(&mut self, index: usize) -> Result<Returned, Pending> {
        let count = self.height() - index - 2;
        if !self.can_nest() {
            return Err(self.throw_message("C stack overflow"));
        }
        self.frame.set_point(Point::Native(index));
        self.dispatch(|context| context.call_frame(Frame::for_callee(context.frame.slot(index)), count, 0))
    }

    /// Takes a signal from the slot as a failure.
    pub fn take_failure(&mut self, pending: Pending) -> Failure {
        match self.take_signal(pending) {
            (Signal::Halt, _) => Failure::Halt,
            (Signal::OutOfMemory, value) => Failure::OutOfMemory(value),
            (_, value) => Failure::Error(value),
        }
    }

    /// Puts a failure back in the slot.
    pub fn raise_failure(&mut self, failure: Failure) -> Pending {
        match failure {
            Failure::Error(value) => self.throw(value),
            Failure::OutOfMemory(value) => self.raise(Signal::OutOfMemory, value),
            Failure::Halt => self.raise(Signal::Halt, Value::NIL),
        }
    }

    /// Clears the slot, drops the frames that failed, and closes their variables. It may collect.
    pub fn unwind_entry(&mut self, entry: &Entry, pending: Pending) -> Failure {
        let failure = self.take_failure(pending);
        self.frame = self.frame_at(entry.position);
        self.top = self.frame.base();
        let failure = self.close_abandoned(Some(failure)).unwrap_or(failure);
        if self.halt.is_some() {
            // Those that are due belong to this call, and must not take the next one's time.
            self.keeping(failure.value(), Self::run_finalizers);
        }
        failure
    }

    /// Pops the entry's frame.
    #[inline]
    pub fn close_entry(&mut self, entry: Entry) {
        self.end_entry();
        self.return_to(self.frame_at(entry.position).caller());
        if self.depth == 0 && self.thread.capacity.get() > 1 << 20 {
            self.shrink_stack();
        }
    }

    /// Calls a function in an entry of its own, and gives its first result, which is not rooted. It may collect.
    pub fn call_protected(&mut self, function: Value, arguments: &[Value]) -> Result<Value, Failure> {
        self.call_on_behalf(Value::NIL, function, arguments)
    }

    /// [`Context::call_protected`] for the runtime itself. `purpose` is a hidden builtin, by which tracebacks name the callee.
    pub(crate) fn call_on_behalf(
        &mut self,
        purpose: Value,
        function: Value,
        arguments: &[Value],
    ) -> Result<Value, Failure> {
        let entry = self.open_entry();
        self.frame.function_slot().set(purpose);
        self.push_callee(function);
        arguments.iter().for_each(|&argument| self.push(argument));
        let outcome = match self.run_entry(&entry) {
            Ok(()) => Ok(self.values().first().map_or(Value::NIL, Slot::get)),
            Err(pending) => Err(self.unwind_entry(&entry, pending)),
        };
        self.close_entry(entry);
        outcome
    }

    /// Runs a `__gc`, and gives the error that it threw.
    pub(crate) fn call_finalizer(&mut self, finalizer: Value, object: Value) -> Result<(), Value> {
        let hook_state = self.thread.set_hook_state(HookState::Muted);
        let outcome = self.call_on_behalf((&FINALIZER).into(), finalizer, &[object]);
        self.thread.set_hook_state(hook_state);
        match outcome {
            Ok(_) | Err(Failure::Halt) => Ok(()),
            Err(failure) => Err(failure.value()),
        }
    }
}
