//! Calls from scripts into the host.

use std::cell::{RefCell, RefMut};

use perilune_vm::exec::{Failure, NativeBody};
use perilune_vm::native::{Call, NativeResult};
use perilune_vm::object::{Foreign, Pending};

use super::Results;
use crate::state::{Guarded, Raw, Session};
use crate::{Error, Result};

/// What the body of a host function gives. Its arguments are the values of the top frame.
pub(crate) type Outcome = Result<Results>;

impl Session {
    /// A function that runs `body`. It is not rooted.
    #[inline]
    pub(crate) fn new_callback<F: Fn(&Session) -> Outcome + 'static>(&self, body: F) -> Raw {
        let callback = Callback(Guarded::new(self, body));
        self.with(|context| context.objects.new_direct(callback)).into()
    }

    /// [`Session::with`] for the view of the context that a native function has.
    #[inline(always)]
    pub(crate) fn with_frame<R>(&self, action: impl FnOnce(&mut Call) -> R) -> R {
        self.with(|context| action(Call::new(context)))
    }

    /// The value of the top frame with this number, counting from 1, or nil.
    #[inline(always)]
    pub(crate) fn arg(&self, number: usize) -> Raw {
        self.with_frame(|call| call.arg(number))
    }

    /// How many values the top frame holds.
    #[inline(always)]
    pub(crate) fn count(&self) -> usize {
        self.with_frame(|call| call.count())
    }
}

struct Callback<F>(Guarded<F>);

impl<F: 'static> Foreign for Callback<F> {}

impl<F: Fn(&Session) -> Outcome + 'static> NativeBody for Callback<F> {
    const IS_PLAIN: bool = !std::mem::needs_drop::<F>();

    #[inline(always)]
    fn run(&self, call: &mut Call) -> NativeResult {
        let session = self.0.session();
        run_host_code(
            call,
            session,
            #[inline(always)]
            || self.0.data()(session),
        )?
        .hand_over(call)
    }
}

/// Runs host code in the frame of a native function. An error, a panic or a halt becomes a signal.
#[inline(always)]
pub(crate) fn run_host_code<T>(
    call: &mut Call,
    session: &Session,
    body: impl FnOnce() -> Result<T>,
) -> std::result::Result<T, Pending> {
    // If the failure came out beside the result, the two would share memory, and reading the result's tag from there stalls.
    match session.contain(
        #[inline(always)]
        || body().map_err(|error| throw(session, error)),
    ) {
        Some(Ok(result)) if call.limits.halt().is_none() => Ok(result),
        Some(Err(pending)) => Err(pending),
        _ => Err(call.pending.raise_failure(Failure::Halt)),
    }
}

#[cold]
#[inline(never)]
fn throw(session: &Session, error: Error) -> Pending {
    let failure = session.prepare_throw(error);
    session.with(|context| {
        context.pending.raise_failure(if context.limits.halt().is_none() { failure } else { Failure::Halt })
    })
}

/// Borrows a mutable callback, which may not run inside itself.
#[inline(always)]
pub(crate) fn exclusive<F>(body: &RefCell<F>) -> Result<RefMut<'_, F>> {
    body.try_borrow_mut().map_err(|_| Error::RecursiveMutCallback)
}
