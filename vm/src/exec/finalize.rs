//! Finalizers: `__gc`, and the `Drop` of Rust data.

use crate::Context;
use crate::heap::Header;
use crate::object::{Event, Value};
use crate::runtime::Halt;

impl Context {
    /// Whether a poll would run finalizers.
    pub(crate) fn has_finalizers_due(&self) -> bool {
        !self.collector.is_finalizing && self.collector.due.len() + self.collector.doomed.len() > 0
    }

    /// Runs the finalizers that are due. An error in one becomes a warning. It may collect.
    ///
    /// After a halt they share its grace, and those that it does not reach never run. An exit leaves them due.
    #[inline]
    pub fn run_finalizers(&mut self) {
        if self.has_finalizers_due() {
            self.run_due_finalizers();
        }
    }

    fn run_due_finalizers(&mut self) {
        self.begin_entry();
        self.collector.is_finalizing = true;
        drop(std::mem::take(&mut self.collector.doomed));
        while !matches!(self.halt, Some(Halt::Exit { .. }))
            && let Some(object) = self.collector.due.pop_front()
        {
            if let Some(header) = object.header() {
                header.clear(Header::FINALIZABLE);
            }
            self.halt_if_late();
            if self.halt.is_some() {
                self.with_grace(|context| context.finalize(object))
            } else {
                self.finalize(object)
            }
        }
        self.collector.is_finalizing = false;
        self.end_entry();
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
