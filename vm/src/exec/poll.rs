//! Polls: the points where the collector, finalizers, interrupts and the timer get to run.

use crate::Context;
use crate::object::{Pending, Value};
use crate::profile::Occasion;
use crate::signal::Signal;
use crate::stack::Point;

impl Context {
    /// A poll at which the dispatcher can restart the top frame where it stands, so that it may also suspend or unwind.
    #[cold]
    pub(crate) fn safepoint(&mut self) -> Result<(), Pending> {
        self.sample_if_due(Occasion::Poll);
        self.poll()?;
        // The poll may have reloaded the loop that the frame is about to repeat.
        self.move_frame(None)?;
        if self.limits.must_suspend() {
            self.check_nesting()?;
            Err(self.suspend())
        } else if self.objects.code.resync.is_needed() || self.dispatchers.is_native_stack_low() {
            Err(self.pending.raise(Signal::Resync, Value::NIL))
        } else {
            Ok(())
        }
    }

    /// Lets the collector and finalizers run, and ends the call if the host has asked for that. Every loop of unbounded
    /// length calls it. It may collect, and run script code.
    #[inline(always)]
    pub fn poll(&mut self) -> Result<(), Pending> {
        if self.interrupts().wants_poll() { self.answer_poll() } else { Ok(()) }
    }

    /// Withdraws the request for a poll, unless the timer needs it to stand.
    #[inline]
    fn accept_poll(&mut self) {
        if !self.limits.wants_polls() {
            self.interrupts().accept_poll(self.dispatchers.native_limit());
        }
        self.limits.tick();
    }

    #[cold]
    fn answer_poll(&mut self) -> Result<(), Pending> {
        self.accept_poll();
        self.sample_if_due(Occasion::Running);
        self.raise_if_interrupted()?;
        let has_memory = self.collector().collect_if_due().is_ok();
        self.stack.shrink_if_due(&mut self.objects);
        if !has_memory {
            self.collector().shrink_oversized();
        }
        if !has_memory && !self.objects.heap.has_room(0) {
            return Err(self.refuse_memory());
        }
        self.run_finalizers();
        self.run_poll_callback();
        self.answer_debugger();
        self.stress_poll();
        self.raise_if_interrupted()
    }

    /// The poll of compiled code, which keeps values in registers. It may collect, but runs no script code and raises no
    /// signal. Says whether the code can carry on. If not, it must deoptimise, and the interpreter takes the poll.
    pub fn poll_in_place(&mut self) -> bool {
        self.accept_poll();
        self.sample_if_due(Occasion::Poll);
        self.gc.take_cleared_weak_entry();
        let is_signal_due = self.limits.is_signal_due();
        // A signal comes before a collection, except in the host's own operations, which reach no other poll.
        let has_memory = is_signal_due && !self.dispatchers.is_idle() || self.collector().collect_if_due().is_ok();
        let must_shrink = self.stack.must_shrink();
        let is_call_due = self.gc.has_finalizers_due() || self.is_callback_due() || self.is_debugger_due();
        if is_signal_due || must_shrink || is_call_due || !has_memory {
            self.objects.heap.budget = self.objects.heap.budget.min(if has_memory { isize::MAX } else { -1 });
            self.interrupts().request_poll();
            self.dispatchers.is_poll_owed = matches!(self.stack.frame().point(), Point::Compiled(_));
            return false;
        }
        self.stress_poll();
        !(self.gc.take_cleared_weak_entry()
            || self.objects.code.resync.is_needed()
            || self.dispatchers.is_native_stack_low())
    }
}
