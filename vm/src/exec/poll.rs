//! Polls: the points where the collector, finalizers, interrupts and the timer get their turn.

use std::sync::atomic::Ordering;

use crate::Context;
use crate::object::{Pending, Value};
use crate::platform::native_stack;
use crate::runtime::{Point, Signal};

impl Context {
    /// Whether a poll is wanted or the native stack is low.
    #[inline(always)]
    pub(crate) fn must_stop(&self) -> bool {
        native_stack::position() < self.poll_limit.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn set_native_limit(&mut self, limit: usize) {
        let old = std::mem::replace(&mut self.native_limit, limit);
        if old != limit {
            // It fails only if a poll has been requested, which must stand.
            let _ = self.poll_limit.compare_exchange(old, limit, Ordering::Relaxed, Ordering::Relaxed);
        }
    }

    /// Whether the native stack has reached its limit.
    #[inline(always)]
    pub fn is_native_stack_low(&self) -> bool {
        native_stack::position() < self.native_limit
    }

    /// The poll of a top frame that the dispatcher can start again where it stands.
    #[cold]
    pub(crate) fn stop_at_start(&mut self) -> Result<(), Pending> {
        self.sample_if_due(true);
        self.poll()?;
        if self.must_suspend() {
            self.check_nesting()?;
            Err(self.suspend())
        } else if self.pending.resync.is_needed() || self.is_native_stack_low() {
            Err(self.raise(Signal::Resync, Value::NIL))
        } else {
            Ok(())
        }
    }

    /// Lets the collector and finalizers run, and ends the call if the host has asked for that. Every loop of unbounded
    /// length calls it. It may collect, and run script code.
    #[inline(always)]
    pub fn poll(&mut self) -> Result<(), Pending> {
        if self.wants_poll() { self.answer_poll() } else { Ok(()) }
    }

    #[inline]
    fn must_suspend(&self) -> bool {
        self.timer.is_slice_over && self.can_suspend()
    }

    /// Withdraws the request for a poll, unless the timer needs it to stand.
    #[inline]
    fn accept_poll(&mut self) {
        if !self.timer.wants_polls() {
            self.poll_limit.swap(self.native_limit, Ordering::AcqRel);
        }
        self.tick();
    }

    #[cold]
    fn answer_poll(&mut self) -> Result<(), Pending> {
        self.accept_poll();
        self.sample_if_due(false);
        self.raise_if_stopped()?;
        let has_memory = self.collect_if_due().is_ok();
        if std::mem::take(&mut self.collector.is_stack_due_to_shrink) {
            self.shrink_stack();
        }
        if !has_memory {
            self.shrink_oversized();
        }
        if !has_memory && !self.heap.has_room(0) {
            return Err(self.refuse_memory());
        }
        self.run_finalizers();
        self.run_errand();
        self.stress_poll();
        self.raise_if_stopped()
    }

    /// The poll of compiled code, which keeps values in registers. Says whether the code can carry on. If not, the poll is
    /// left for the interpreter.
    pub fn poll_unnoticed(&mut self) -> bool {
        self.accept_poll();
        self.sample_if_due(true);
        self.collector.cleared_weak_entry = false;
        let is_interrupted = self.interrupt.load(Ordering::Relaxed) || self.soft_interrupt.load(Ordering::Relaxed);
        let is_stopped = is_interrupted || self.halt.is_some() || self.timer.is_late || self.must_suspend();
        // The host's own operations reach no other poll, so they collect whatever waits for the next call.
        let has_memory = is_stopped && !self.is_idle() || self.collect_if_due().is_ok();
        let must_shrink = self.collector.is_stack_due_to_shrink && self.is_stack_oversized();
        if is_stopped || must_shrink || self.has_finalizers_due() || self.has_errand_due() || !has_memory {
            self.heap.budget = self.heap.budget.min(if has_memory { isize::MAX } else { -1 });
            self.request_poll();
            self.is_poll_owed = matches!(self.frame.point(), Point::Compiled(_));
            return false;
        }
        self.stress_poll();
        !(self.collector.cleared_weak_entry || self.pending.resync.is_needed() || self.is_native_stack_low())
    }
}
