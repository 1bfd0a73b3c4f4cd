//! Native entries: calls from Rust code that cannot be suspended, and so has a dispatcher of its own.
//!
//! An entry is a boundary frame. Its holder opens it, pushes a call, runs it, reads the results or the failure, and closes
//! it. Entries nest, and are closed in the reverse order of their opening.

use crate::Context;
use crate::bytecode::OPEN;
use crate::object::{Builtin, HookState, Pending, Returned, Slot, Value};
use crate::signal::Failure;
use crate::stack::{Frame, Point};

static FINALIZER: Builtin = Builtin::label("__gc");

/// An open entry.
#[must_use = "an entry must be closed"]
pub struct Entry {
    position: u32,
}

impl Context {
    /// Pushes an empty native frame, which [`Context::push`] then fills.
    #[inline(always)]
    pub fn open_entry(&mut self) -> Entry {
        self.limits.begin_entry();
        self.stack.save_thread();
        let frame = Frame::for_callee(self.force_stack(self.stack.free_slot(&self.objects.code), 2));
        frame.function_slot().set(Value::NIL);
        frame.link(self.stack.frame(), Frame::BOUNDARY);
        frame.set_point(Point::Native(0));
        self.stack.return_to(frame);
        self.stack.refuse_yields();
        Entry { position: self.stack.position(frame.base()) }
    }

    /// Makes the call that the entry's frame holds: [`Context::push_callee`], then the arguments. On `Ok` the frame holds
    /// the results. On `Err` the frames that failed can be walked, until [`Context::unwind_entry`]. It may collect.
    #[inline]
    pub fn run_entry(&mut self, entry: &Entry) -> Result<(), Pending> {
        debug_assert_eq!(self.stack.position(self.stack.frame().base()), entry.position);
        let returned = self.dispatch_call(0)?;
        self.land_results(returned, self.stack.frame().base(), OPEN)
    }

    /// [`Context::run_entry`] for a holder that wants only the first result, which is not rooted.
    #[inline(always)]
    pub fn run_entry_for_one(&mut self, entry: &Entry) -> Result<Value, Pending> {
        debug_assert_eq!(self.stack.position(self.stack.frame().base()), entry.position);
        let returned = self.dispatch_call(0)?;
        self.stack.set_top(self.stack.frame().base());
        Ok(returned.0)
    }

    /// Makes the call at `index` of the top frame, which is an entry's.
    #[inline(always)]
    pub(super) fn dispatch_call(&mut self, index: usize) -> Result<Returned, Pending> {
        let count = self.stack.height() - index - 2;
        if !self.dispatchers.can_nest() {
            return Err(self.throw_message("C stack overflow"));
        }
        self.stack.frame().set_point(Point::Native(index));
        self.dispatch(|context| context.call_frame(Frame::for_callee(context.stack.frame().slot(index)), count, 0))
    }

    /// Clears the slot, drops the frames that failed, and closes their variables. It may collect.
    pub fn unwind_entry(&mut self, entry: &Entry, pending: Pending) -> Failure {
        let failure = self.take_failure(pending);
        self.stack.set_frame(self.stack.frame_at(entry.position));
        self.stack.set_top(self.stack.frame().base());
        let failure = self.close_abandoned(Some(failure)).unwrap_or(failure);
        if self.limits.halt().is_some() {
            // Those that are due belong to this call, and must not take the next one's time.
            self.keeping(failure.value(), Self::run_finalizers);
        }
        failure
    }

    /// [`Context::unwind_entry`] for all the frames of the running coroutine, while no dispatcher runs.
    #[cold]
    pub fn unwind_all(&mut self, pending: Pending) -> Failure {
        self.unwind_entry(&Entry { position: crate::stack::FRAME_HEADER as u32 }, pending)
    }

    /// Pops the entry's frame.
    #[inline]
    pub fn close_entry(&mut self, entry: Entry) {
        self.leave_entry(entry);
        if self.dispatchers.depth() == 0 && self.stack.thread().capacity.get() > 1 << 20 {
            self.stack.shrink(&mut self.objects);
        }
    }

    /// [`Context::close_entry`], which leaves the results of the entry's call where they are.
    #[inline(always)]
    pub(super) fn leave_entry(&mut self, entry: Entry) {
        self.limits.end_entry();
        self.stack.return_to(self.stack.frame_at(entry.position).caller());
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
        self.stack.frame().function_slot().set(purpose);
        self.push_callee(function);
        arguments.iter().for_each(|&argument| self.push(argument));
        let outcome = match self.run_entry(&entry) {
            Ok(()) => Ok(self.stack.values().first().map_or(Value::NIL, Slot::get)),
            Err(pending) => Err(self.unwind_entry(&entry, pending)),
        };
        self.close_entry(entry);
        outcome
    }

    /// Keeps `value` alive while `action` runs.
    #[cold]
    pub(crate) fn keeping<T>(&mut self, value: Value, action: impl FnOnce(&mut Self) -> T) -> T {
        let root = self.objects.roots.add(value);
        let outcome = action(self);
        self.objects.roots.release(root);
        outcome
    }

    /// Runs a `__gc`, and gives the error that it threw.
    pub(crate) fn call_finalizer(&mut self, finalizer: Value, object: Value) -> Result<(), Value> {
        let thread = self.stack.thread();
        let hook_state = thread.set_hook_state(HookState::Muted);
        let outcome = thread.hook.uncounted(|| self.call_on_behalf((&FINALIZER).into(), finalizer, &[object]));
        thread.set_hook_state(hook_state);
        match outcome {
            Ok(_) | Err(Failure::Halt) => Ok(()),
            Err(failure) => Err(failure.value()),
        }
    }
}
