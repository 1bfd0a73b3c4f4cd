//! Panics in host code that the vm has called.
//!
//! A panic becomes a halt, and resumes at the outermost entry. Its payload is host data, whose `Drop` may panic or use the
//! runtime. So the vm never has it, and it is dropped only by [`Session::discard`].

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use perilune_vm::limits::Halt;

use super::Session;
use super::shared::Phase;

type Payload = Box<dyn Any + Send>;

/// After so many payloads in a row that panic as they are dropped, the next one is leaked.
const MAX_DISCARDS: usize = 16;

/// The payload of the panic that is ending the outermost call.
#[derive(Default)]
pub(super) struct CaughtPanic(Cell<Option<Payload>>);

impl Session {
    /// Runs host code from inside the vm. Gives `None` if it panicked.
    #[inline(always)]
    pub(crate) fn contain<R>(&self, action: impl FnOnce() -> R) -> Option<R> {
        let _waiting = self.mark_borrowed(false);
        catch_unwind(AssertUnwindSafe(action)).map_err(|payload| self.halt_on_panic(payload)).ok()
    }

    /// [`Session::contain`] for a point where the vm cannot be entered.
    pub(crate) fn isolate<R>(&self, action: impl FnOnce() -> R) -> Option<R> {
        self.while_busy(|| self.contain(action))
    }

    /// `action` must not unwind.
    fn while_busy<R>(&self, action: impl FnOnce() -> R) -> R {
        let phase = &self.shared().phase;
        let before = phase.get();
        phase.set(if before == Phase::Open { Phase::Busy } else { before });
        let outcome = action();
        phase.set(before);
        outcome
    }

    /// The first panic of a call is the one that resumes.
    #[cold]
    fn halt_on_panic(&self, payload: Payload) {
        self.with(|context| context.limits.set_halt(Halt::Panic));
        let CaughtPanic(caught) = &self.shared().panic;
        match caught.take() {
            None => caught.set(Some(payload)),
            first => {
                caught.set(first);
                self.discard(payload);
            }
        }
    }

    /// Ends the halt, as the outermost call returns, and resumes its panic if it has one.
    pub(super) fn end_halt(&self) {
        self.with(|context| context.limits.take_halt());
        match self.shared().panic.0.take() {
            // A panic out of a `Drop` would abort a thread that is already unwinding.
            Some(payload) if std::thread::panicking() => self.discard(payload),
            Some(payload) => resume_unwind(payload),
            None => {}
        }
    }

    fn discard(&self, payload: Payload) {
        let try_drop = |payload, _| catch_unwind(AssertUnwindSafe(|| drop(payload))).err();
        std::mem::forget(self.while_busy(|| (0..MAX_DISCARDS).try_fold(payload, try_drop)));
    }
}
