//! Finalizers: `__gc`, and the `Drop` of Rust data.

use crate::Context;
use crate::heap::Header;
use crate::limits::Halt;
use crate::object::{Event, Value};

impl Context {
    /// Does what a collection has left for a point where script code may run: shrinks what is oversized, and runs the
    /// finalizers that it has released. An error in one becomes a warning. It may collect.
    ///
    /// After a halt all that are due share its grace, and those that it does not reach never run. An exit leaves them due.
    #[inline]
    pub fn run_finalizers(&mut self) {
        if self.gc.finalizers.due_count() > 0 && self.limits.halt().is_some() {
            self.gc.finalizers.release_all();
        }
        if self.gc.has_finalizers_due() {
            self.run_due_finalizers();
        }
    }

    fn run_due_finalizers(&mut self) {
        self.collector().shrink_oversized();
        self.limits.begin_entry();
        self.gc.is_finalizing = true;
        drop(std::mem::take(&mut self.gc.undropped));
        // Those that fall due meanwhile wait for the next poll, or finalizers that renew themselves would starve the script.
        let mut count = self.gc.finalizers.released();
        while (count > 0 || self.limits.halt().is_some() || self.objects.lists.is_closing)
            && !matches!(self.limits.halt(), Some(Halt::Exit { .. }))
            && let Some(object) = self.gc.finalizers.pop_due()
        {
            count = count.saturating_sub(1);
            if let Some(header) = object.header() {
                header.clear(Header::FINALIZABLE);
            }
            self.limits.halt_if_late();
            if self.limits.halt().is_some() {
                self.with_grace(|context| context.finalize(object))
            } else {
                self.finalize(object)
            }
            drop(std::mem::take(&mut self.gc.undropped));
        }
        self.gc.is_finalizing = false;
        self.limits.end_entry();
        if self.gc.has_finalizers_due() && self.limits.halt().is_none() {
            self.interrupts().request_poll();
        }
        self.objects.check_budget();
    }

    fn finalize(&mut self, object: Value) {
        let finalizer = self.objects.metamethod(object, Event::Gc);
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
        self.objects.lists.is_closing = true;
        self.gc.is_finalizing = false;
        self.collector().make_all_due();
        self.run_finalizers();
    }

    /// Drops the Rust data of every object. Strings and tables can still be read.
    ///
    /// # Safety
    /// Afterwards nothing runs or collects, and no function or userdata is looked into.
    pub unsafe fn drop_all_objects(&mut self) {
        drop(std::mem::take(&mut self.gc.undropped));
        while let Some(owner) = self.objects.lists.owners.pop_back().or_else(|| self.gc.owners.pop()) {
            // A `Drop` may come back to the context, so the collector has given up its parts by then.
            let data = self.collector().dismantle(owner);
            drop(data);
        }
        while let Some(proto) = self.objects.lists.protos.pop() {
            // SAFETY: the caller uses no function again.
            unsafe { self.collector().drop_proto(proto) };
        }
    }
}
