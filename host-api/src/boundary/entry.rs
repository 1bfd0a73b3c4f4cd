//! Calls from the host into the vm, and their failures.

use std::mem::ManuallyDrop;

use perilune_vm::exec::{self, Failure};
use perilune_vm::object::{Event, Pending};

use super::HostError;
use crate::state::{Raw, Session};
use crate::{Error, Result, Thrown, Traceback};

/// A native frame on top of the stack. It is popped when this is dropped, by a panic in a conversion too.
pub struct Entry<'a> {
    session: &'a Session,
    entry: ManuallyDrop<exec::Entry>,
}

impl<'a> Entry<'a> {
    #[inline(always)]
    pub(crate) fn open(session: &'a Session) -> Self {
        Self { session, entry: ManuallyDrop::new(session.with(|context| context.open_entry())) }
    }

    /// Makes the call that the frame holds, and leaves the results in the frame.
    #[inline(always)]
    pub(crate) fn run(&self) -> Result<&'a Session> {
        self.settle(self.session.with(|context| context.run_entry(&self.entry))).map(|()| self.session)
    }

    /// Makes the call that the frame holds, and gives the first result, which is not rooted.
    #[inline(always)]
    pub(crate) fn run_for_one(&self) -> Result<(Raw, &'a Session)> {
        self.settle(self.session.with(|context| context.run_entry_for_one(&self.entry)))
            .map(|first| (first, self.session))
    }

    /// The outcome of running script code. That may have returned without passing a poll since a halt was asked for.
    #[inline(always)]
    pub(crate) fn settle<T>(&self, outcome: std::result::Result<T, Pending>) -> Result<T> {
        let value = outcome.map_err(|pending| self.fail(pending))?;
        self.session.check_halt().map(|()| value)
    }

    /// Empties the slot and drops the frames that failed.
    #[inline(never)]
    fn fail(&self, pending: Pending) -> Error {
        let traceback = self.session.traceback_of(self.session.with(|context| context.stack.thread()));
        let failure = self.session.with(|context| context.unwind_entry(&self.entry, pending));
        self.session.error_from(failure, traceback)
    }
}

impl Drop for Entry<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let entry = unsafe { ManuallyDrop::take(&mut self.entry) };
        self.session.with(|context| context.close_entry(entry));
    }
}

impl Session {
    /// The outcome of an operation of the vm that pushes no frames.
    #[inline(always)]
    pub(crate) fn check<T>(&self, outcome: std::result::Result<T, Pending>) -> Result<T> {
        outcome.map_err(|pending| self.take_error(pending))
    }

    #[cold]
    fn take_error(&self, pending: Pending) -> Error {
        let failure = self.with(|context| context.take_failure(pending));
        self.error_from(failure, Traceback::default())
    }

    /// The error for a failure whose frames have gone.
    pub(crate) fn error_from(&self, failure: Failure, traceback: Traceback) -> Error {
        let error = match failure {
            Failure::Error(value) => self.thrown_error(value, traceback),
            Failure::OutOfMemory(_) => Error::MemoryError("not enough memory".into()),
            Failure::Halt => return self.halt_error(),
        };
        self.check_halt().err().unwrap_or(error)
    }

    fn thrown_error(&self, value: Raw, traceback: Traceback) -> Error {
        if let Some(error) = HostError::arrived(value, &traceback) {
            return error;
        }
        let _kept = self.keep(value);
        let thrown = Thrown::new(self, value, self.describe_thrown(value), traceback);
        // An inner entry keeps the value itself, since it may pass it on.
        if self.shared().errors.options.text_errors
            && (value.as_string().is_some() || crate::LIKE_MLUA && value.as_table().is_none())
            && self.with(|context| context.dispatchers.is_idle())
        {
            return Error::RuntimeError(thrown.to_string());
        }
        Error::ScriptError(thrown)
    }

    /// A thrown value's text. An error may be shown where its runtime is out of reach, so `__tostring` runs now.
    fn describe_thrown(&self, value: Raw) -> Option<Box<[u8]>> {
        self.with(|context| {
            let text = context.objects.coerce_to_string(value).or_else(|| {
                let handler =
                    Some(context.objects.metamethod(value, Event::ToString)).filter(|handler| !handler.is_nil())?;
                context.call_protected(handler, &[value]).ok()?.as_string()
            })?;
            Some(text.bytes().into())
        })
    }
}
