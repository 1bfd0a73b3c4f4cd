//! Polls: the points where the collector, finalizers and interrupts get their turn.

use std::sync::atomic::Ordering;

use super::dispatch::native_position;
use crate::Context;
use crate::object::{Pending, Value};
use crate::runtime::{Halt, Signal};

impl Context {
    /// Whether a poll is wanted or the native stack is low.
    #[inline(always)]
    pub(crate) fn must_stop(&self) -> bool {
        native_position() < self.poll_limit.load(Ordering::Relaxed)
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
        native_position() < self.native_limit
    }

    /// The poll of a top frame that the dispatcher can start again where it stands.
    #[cold]
    pub(crate) fn stop_at_start(&mut self) -> Result<(), Pending> {
        self.sample_if_due(true);
        self.poll()?;
        if self.pending.is_stale || self.is_native_stack_low() {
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

    /// [`Context::poll`] for a loop that cannot let anything else run: it only ends the call if the host has asked for that.
    #[inline]
    pub fn check_halt(&mut self) -> Result<(), Pending> {
        if self.interrupt.load(Ordering::Relaxed) && self.interrupt.swap(false, Ordering::Acquire) {
            self.halt.get_or_insert(Halt::Interrupt);
        }
        if self.halt.is_none() {
            if self.soft_interrupt.load(Ordering::Relaxed) && self.soft_interrupt.swap(false, Ordering::Acquire) {
                return Err(self.throw_message("interrupted!"));
            }
            return Ok(());
        }
        self.request_poll();
        Err(self.raise(Signal::Halt, Value::NIL))
    }

    #[cold]
    fn answer_poll(&mut self) -> Result<(), Pending> {
        self.poll_limit.swap(self.native_limit, Ordering::AcqRel);
        self.sample_if_due(false);
        // A collection that is due must not be forgotten if a script catches this.
        self.check_halt().inspect_err(|_| self.request_poll())?;
        if self.collect_if_due().is_err() {
            return Err(self.out_of_memory());
        }
        if std::mem::take(&mut self.collector.is_stack_due_to_shrink) {
            self.shrink_stack();
        }
        self.run_finalizers();
        self.run_errand();
        self.check_halt()
    }

    /// The poll of compiled code, which keeps values in registers. Says whether the code can carry on. If not, the poll is
    /// left for the interpreter.
    pub fn poll_unnoticed(&mut self) -> bool {
        self.poll_limit.swap(self.native_limit, Ordering::AcqRel);
        self.sample_if_due(true);
        self.collector.cleared_weak_entry = false;
        let has_memory = self.collect_if_due().is_ok();
        let is_interrupted = self.interrupt.load(Ordering::Relaxed) || self.soft_interrupt.load(Ordering::Relaxed);
        let is_wanted = self.has_finalizers_due() || self.has_errand_due() || self.halt.is_some() || is_interrupted;
        if is_wanted || !has_memory {
            self.heap.budget = self.heap.budget.min(if has_memory { isize::MAX } else { -1 });
            self.request_poll();
            return false;
        }
        !(self.collector.cleared_weak_entry || self.pending.is_stale || self.is_native_stack_low())
    }
}
