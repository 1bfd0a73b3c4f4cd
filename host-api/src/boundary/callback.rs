//! Calls from scripts into the host.

use std::cell::{RefCell, RefMut};

use perilune_vm::exec::Failure;
use perilune_vm::native::{Call, NativeResult};
use perilune_vm::object::Returned;

use crate::convert::Role;
use crate::state::{Guarded, Handle, Raw, Session};
use crate::{Error, FromLuaMulti, Function, IntoLuaMulti, Lua, Result};

/// What the body of a host function gives. Its arguments are the values of the top frame.
pub(crate) type Outcome = Result<Returned>;

impl Session {
    /// A function that runs `body`. It is not rooted.
    pub(crate) fn new_callback<F: Fn(&Session) -> Outcome + 'static>(&self, upvalues: &[Raw], body: F) -> Raw {
        self.context().new_native(run::<F>, upvalues, Some(Box::new(Guarded::new(self, body)))).into()
    }

    /// A function that converts its arguments for `body`, and the results back.
    pub(crate) fn new_function<A: FromLuaMulti, R: IntoLuaMulti>(
        &self,
        body: impl Fn(&Lua, A) -> Result<R> + 'static,
    ) -> Function {
        let body = move |session: &Session| body(session.lua(), arguments(session, 0, None)?)?.into_returned(session);
        Function(Handle::new(self, self.new_callback(&[], body)))
    }

    /// The view of the context that a native function has.
    #[inline(always)]
    #[allow(clippy::mut_from_ref, reason = "it is the context")]
    pub(crate) fn frame(&self) -> &mut Call {
        Call::new(self.context())
    }

    /// What the caller of the running host function calls it.
    fn callee_name(&self) -> Option<String> {
        let context = self.context();
        let calls: Vec<_> = context.activations().take(2).collect();
        let callee = calls.first()?;
        let name = callee.name(calls.get(1)).map(|name| name.name).or_else(|| context.global_name(callee.function))?;
        Some(String::from_utf8_lossy(&name).into_owned())
    }
}

fn run<F: Fn(&Session) -> Outcome + 'static>(call: &mut Call) -> NativeResult {
    let closure = call.closure();
    // SAFETY: `new_callback` pairs this function with data of this type. The frame keeps the closure alive.
    let callback = unsafe { closure.data_unchecked::<Guarded<F>>() };
    let session = callback.session();
    let outcome = session.contain(|| callback.data()(session).map_err(|error| session.prepare_throw(error)));
    match outcome {
        Some(Ok(returned)) if call.halt.is_none() => Ok(returned),
        Some(Err(failure)) if call.halt.is_none() => Err(call.raise_failure(failure)),
        _ => Err(call.raise_failure(Failure::Halt)),
    }
}

/// Converts the running host function's arguments but the first `skipped`. Without a `name`, an error has the caller's.
#[inline(always)]
pub(crate) fn arguments<A: FromLuaMulti>(session: &Session, skipped: usize, name: Option<&str>) -> Result<A> {
    A::from_frame(session, skipped, Role::Arguments).map_err(|error| name_callee(session, error, name))
}

#[cold]
fn name_callee(session: &Session, mut error: Error, name: Option<&str>) -> Error {
    if let Error::BadArgument { to: to @ None, .. } = &mut error {
        *to = name.map(String::from).or_else(|| session.callee_name());
    }
    error
}

/// Borrows a mutable callback, which may not run inside itself.
#[inline(always)]
pub(crate) fn exclusive<F>(body: &RefCell<F>) -> Result<RefMut<'_, F>> {
    body.try_borrow_mut().map_err(|_| Error::RecursiveMutCallback)
}
