//! The errand: a function that a running script calls at its next poll, because another thread has asked for that.

use std::sync::atomic::Ordering;

use crate::Context;

/// The errand's key in the registry.
pub const ERRAND: &str = "_ERRAND";

impl Context {
    /// An errand waits for a reload, a finalizer, a halt and another errand to end.
    pub(super) fn has_errand_due(&self) -> bool {
        self.has_errand.load(Ordering::Relaxed)
            && !(self.has_journal() || self.is_finalizing() || self.halt.is_some() || self.is_on_errand)
    }

    /// Calls the errand if it is due. Its error is dropped, since the script has not asked for it.
    pub(super) fn run_errand(&mut self) {
        while self.has_errand_due() && self.has_errand.swap(false, Ordering::Acquire) {
            let errand = self.get_named(self.registry, ERRAND);
            self.is_on_errand = true;
            _ = self.call_protected(errand, &[]);
            self.is_on_errand = false;
        }
    }
}
