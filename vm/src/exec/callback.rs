//! The poll callback: a function that a running script calls at its next poll, because another thread has asked for that.

use crate::Context;
use crate::interrupts::Request;

/// The callback's key in the registry.
pub const POLL_CALLBACK: &str = "_POLL_CALLBACK";

impl Context {
    /// The callback waits for a reload, a finalizer, a halt and its own earlier call to end.
    pub(super) fn is_callback_due(&self) -> bool {
        self.interrupts().is_requested(Request::Callback)
            && !(self.has_journal()
                || self.gc.is_finalizing()
                || self.limits.halt().is_some()
                || self.dispatchers.is_in_callback)
    }

    /// Calls the callback if it is due. Its error is dropped, since the script has not asked for it.
    pub(super) fn run_poll_callback(&mut self) {
        while self.is_callback_due() && self.interrupts().take(Request::Callback) {
            let callback = self.objects.get_named(self.objects.registry(), POLL_CALLBACK);
            self.dispatchers.is_in_callback = true;
            _ = self.call_protected(callback, &[]);
            self.dispatchers.is_in_callback = false;
        }
    }
}
