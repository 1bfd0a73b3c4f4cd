//! Calls from scripts into the host.

use std::cell::{RefCell, RefMut};

use perilune_vm::exec::{Failure, NativeBody};
use perilune_vm::native::{Call, NativeResult};
use perilune_vm::object::{Foreign, Pending, PlainField, Slot};

use super::Results;
use crate::state::{Guarded, Raw, Session};
use crate::{Error, Result};

/// What the body of a host function gives. Its arguments are the values of the top frame.
pub(crate) type Outcome = Result<Results>;

/// The arguments of a host function, as its body starts. They are used before any host code runs, which may move the stack.
pub(crate) struct Given(*const [Slot]);

impl Given {
    /// Those but the first `skipped`.
    #[inline(always)]
    pub(crate) fn after(&self, skipped: usize) -> &[Slot] {
        // SAFETY: by the rule of the type, they are still where they were.
        unsafe { &*self.0 }.get(skipped..).unwrap_or_default()
    }
}

impl Session {
    /// A function that runs `body`. It is not rooted.
    pub(crate) fn new_callback(&self, body: impl Fn(&Session) -> Outcome + 'static) -> Raw {
        self.new_quick_callback(move |session, _| body(session))
    }

    /// [`Session::new_callback`] for a body that is given its arguments, and so need not find its frame.
    #[inline]
    pub(crate) fn new_quick_callback(&self, body: impl Fn(&Session, Given) -> Outcome + 'static) -> Raw {
        let callback = Callback(Guarded::new(self, body));
        self.with(|context| context.objects.new_direct(callback)).into()
    }

    /// [`Session::new_quick_callback`] for a member of a host type, which only reads or writes `field` if there is one.
    pub(crate) fn new_member(
        &self,
        field: Option<PlainField>,
        body: impl Fn(&Session, Given) -> Outcome + 'static,
    ) -> Raw {
        let member = Member(Callback(Guarded::new(self, body)), field);
        self.with(|context| context.objects.new_direct(member)).into()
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

impl<F: Fn(&Session, Given) -> Outcome + 'static> NativeBody for Callback<F> {
    const IS_PLAIN: bool = !std::mem::needs_drop::<F>();

    #[inline(always)]
    fn run(&self, call: &mut Call) -> NativeResult {
        let (session, given) = (self.0.session(), Given(call.stack.values()));
        run_host_code(
            call,
            session,
            #[inline(always)]
            || self.0.data()(session, given),
        )?
        .hand_over(call)
    }
}

struct Member<B>(B, Option<PlainField>);

impl<B: 'static> Foreign for Member<B> {
    fn plain_field(&self) -> Option<PlainField> {
        self.1
    }
}

impl<B: NativeBody> NativeBody for Member<B> {
    const IS_PLAIN: bool = false;

    #[inline(always)]
    fn run(&self, call: &mut Call) -> NativeResult {
        self.0.run(call)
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
