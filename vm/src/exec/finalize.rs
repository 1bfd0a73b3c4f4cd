//! Finalizers: `__gc`, and the `Drop` of Rust data.

use crate::Context;
use crate::heap::Header;
use crate::object::{Event, Value};
use crate::runtime::Halt;

impl Context {
    /// Whether [`Context::run_finalizers`] has anything to do.
    pub(crate) fn has_finalizers_due(&self) -> bool {
        !self.collector.is_finalizing && self.collector.has_chores()
    }

    /// Does what a collection has left for a point where script code may run: shrinks what is oversized, and runs the
    /// finalizers that are due. An error in one becomes a warning. It may collect.
    ///
    /// After a halt they share its grace, and those that it does not reach never run. An exit leaves them due.
    #[inline]
    pub fn run_finalizers(&mut self) {
        if self.has_finalizers_due() {
            self.run_due_finalizers();
        }
    }

    fn run_due_finalizers(&mut self) {
        self.shrink_oversized();
        self.begin_entry();
        self.collector.is_finalizing = true;
        drop(std::mem::take(&mut self.collector.doomed));
        // Those that fall due meanwhile wait for the next poll, or finalizers that renew themselves would starve the script.
        let mut count = self.collector.due.len();
        while (count > 0 || self.halt.is_some() || self.collector.is_closing)
            && !matches!(self.halt, Some(Halt::Exit { .. }))
            && let Some(object) = self.collector.due.pop_front()
        {
            count = count.saturating_sub(1);
            if let Some(header) = object.header() {
                header.clear(Header::FINALIZABLE);
            }
            self.halt_if_late();
            if self.halt.is_some() {
                self.with_grace(|context| context.finalize(object))
            } else {
                self.finalize(object)
            }
            drop(std::mem::take(&mut self.collector.doomed));
        }
        self.collector.is_finalizing = false;
        self.end_entry();
        if self.has_finalizers_due() && self.halt.is_none() {
            self.request_poll();
        }
        self.check_budget();
    }

    fn finalize(&mut self, object: Value) {
        let finalizer = self.metamethod(object, Event::Gc);
        if !finalizer.is_nil()
            && let Err(error) = self.call_finalizer(finalizer, object)
        {
            self.warn_of_error("__gc", error);
        }
    }

    fn warn_of_error(&mut self, place: &str, error: Value) {
        let message = error.as_string();
        let message = message.as_deref().map_or(&b"error object is not a string"[..], |message| message.bytes());
        self.emit_warning(&[b"error in ", place.as_bytes(), b" (", message, b")"].concat(), false);
    }

    /// Sends a piece of a warning to the host. `continues` says that more of it follows.
    pub fn emit_warning(&mut self, piece: &[u8], continues: bool) {
        if let Some(mut warn) = self.warn.take() {
            warn(piece, continues);
            self.warn.get_or_insert(warn);
        }
    }

    /// Runs every finalizer, as the runtime is about to be dropped. Objects that get one from now on are not finalized.
    pub fn finalize_all(&mut self) {
        self.collector.is_closing = true;
        self.collector.is_finalizing = false;
        self.collector.due.extend(self.collector.finalizable.drain(..).rev());
        self.collector.old_finalizable = 0;
        self.run_finalizers();
    }
}
