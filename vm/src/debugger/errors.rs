//! Telling the debugger of an error that no script will catch: once, and where it is first thrown.

use super::Event;
use crate::Context;
use crate::object::{Builtin, Intrinsic, Value};
use crate::signal::Signal;
use crate::stack::{Activation, Frame};

/// A message handler that leaves the error as it is.
static REPORT: Builtin = Builtin::hidden("debugger", |call| {
    let error = call.arg(1);
    call.attend(Event::Error(error));
    call.raise_if_interrupted()?;
    call.ret(error)
});

/// A native call that is about to be given an error which has been reported, and is likely to throw it again. It is known by the
/// address of its coroutine, the position of its frame, and its function.
#[derive(PartialEq, Eq)]
pub(super) struct Rethrower(usize, usize, u64);

impl Activation {
    /// Whether it hands a script the errors of what it calls.
    fn catches(&self) -> bool {
        match self.function.as_builtin().and_then(|builtin| builtin.intrinsic) {
            Some(Intrinsic::Pcall | Intrinsic::Xpcall) => true,
            Some(Intrinsic::CoroutineResume) => !self.is_called_by_entry(),
            _ => self.script.is_none() && self.frame.has(Frame::CATCHES),
        }
    }
}

impl Context {
    /// The message handler to run for the error in flight, if the debugger is to be told of it.
    #[inline]
    pub(crate) fn reporter_of_errors(&mut self) -> Option<Value> {
        let is_wanted = self.debugger.wants_errors && self.pending.signal() == Signal::Throw;
        if is_wanted { self.reporter_if_uncaught() } else { None }
    }

    #[cold]
    fn reporter_if_uncaught(&mut self) -> Option<Value> {
        // The runtime reports the errors of these itself, and goes on.
        let is_contained = self.gc.is_finalizing() || self.has_journal();
        if self.debugger.is_attending || is_contained {
            return None;
        }
        let (mut natives, mut thrower) = (Vec::new(), None);
        for thread in self.stack.running_threads() {
            let mut is_below_boundary = thrower.is_some();
            for call in self.activations_of(thread) {
                let position = call.frame.base().addr() - thread.stack.get().addr();
                let identity = || Rethrower(thread.address(), position, call.function.bits());
                // What throws does not catch: `pcall` may itself have a bad argument.
                if thrower.is_some() && call.catches() {
                    return None;
                }
                thrower.get_or_insert_with(identity);
                natives.extend((is_below_boundary && call.script.is_none()).then(identity));
                is_below_boundary = call.is_called_by_entry();
            }
        }
        let is_new = !std::mem::replace(&mut self.debugger.rethrowers, natives).contains(&thrower?);
        is_new.then_some((&REPORT).into())
    }
}
