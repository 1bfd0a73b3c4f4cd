//! Ending a call that is late, or that the host has interrupted.

use std::sync::atomic::Ordering;

use crate::Context;
use crate::object::{Pending, Value};
use crate::runtime::{Halt, Signal};

impl Context {
    /// [`Context::poll`] for a loop that cannot let anything else run: it only ends the call if the host has asked for that.
    #[inline(always)]
    pub fn check_halt(&mut self) -> Result<(), Pending> {
        if self.wants_poll() { self.count_and_check_halt() } else { Ok(()) }
    }

    #[inline(never)]
    fn count_and_check_halt(&mut self) -> Result<(), Pending> {
        self.tick();
        self.raise_if_stopped()
    }

    #[inline]
    pub(crate) fn raise_if_stopped(&mut self) -> Result<(), Pending> {
        if self.interrupt.load(Ordering::Relaxed) && self.interrupt.swap(false, Ordering::Acquire) {
            self.set_halt(Halt::Interrupt);
        }
        self.halt_if_late();
        if self.halt.is_some() {
            self.request_poll();
            return Err(self.raise(Signal::Halt, Value::NIL));
        }
        if self.soft_interrupt.load(Ordering::Relaxed) && self.soft_interrupt.swap(false, Ordering::Acquire) {
            // A collection that is due must not be forgotten if a script catches this.
            self.request_poll();
            return Err(self.throw_message("interrupted!"));
        }
        Ok(())
    }
}
