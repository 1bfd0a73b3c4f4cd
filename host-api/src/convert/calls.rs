//! Calls in both directions, with their arguments and results converted.

use perilune_vm::object::Slot;
use perilune_vm::runtime::Indexed;

use super::{Converted, FromLuaMulti, IntoLuaMulti, Role};
use crate::boundary::{Entry, Given};
use crate::state::{Handle, Raw, Session};
use crate::types::operations::INDEX;
use crate::{Error, Function, Lua, Result};

impl Session {
    /// Calls any value.
    #[inline(always)]
    pub(crate) fn call<R: FromLuaMulti>(&self, callee: Raw, arguments: impl IntoLuaMulti) -> Result<R> {
        let entry = Entry::open(self);
        self.with(|context| context.push_callee(callee));
        arguments.push_all(self)?;
        R::from_call(&entry)
    }

    /// Lends the values of the top frame but the first `skipped`, to what runs no host code and does not collect.
    #[inline(always)]
    pub(super) fn with_values<R>(&self, skipped: usize, read: impl FnOnce(&[Slot]) -> R) -> R {
        let values = self.with(|context| std::ptr::from_ref(context.stack.values()));
        // SAFETY: the stack neither moves nor changes meanwhile.
        read(unsafe { &*values }.get(skipped..).unwrap_or_default())
    }

    /// Converts the values of the top frame, which a call has left there.
    #[inline(always)]
    pub(crate) fn results<R: FromLuaMulti>(&self) -> Result<R> {
        if R::HAS_USUAL_VALUES
            && let Some(results) = self.with_values(0, |values| R::from_usual_values(values, self))
        {
            return Ok(results);
        }
        R::from_frame(self, 0, Role::Results)
    }

    /// `object[key]`, which is not rooted. Neither operand need be.
    #[inline]
    pub(crate) fn index(&self, object: Raw, key: Raw) -> Result<Raw> {
        match self.with(|context| context.objects.follow_index(object, key)) {
            Indexed::Value(value) => Ok(value),
            _ => self.call_index(object, key),
        }
    }

    #[inline(never)]
    fn call_index(&self, object: Raw, key: Raw) -> Result<Raw> {
        self.call((&INDEX).into(), (Converted(object), Converted(key))).map(|Converted(value)| value)
    }

    /// A function that converts its arguments for `body`, and the results back.
    pub(crate) fn new_function<A: FromLuaMulti, R: IntoLuaMulti>(
        &self,
        body: impl Fn(&Lua, A) -> Result<R> + 'static,
    ) -> Function {
        let function = self.new_quick_callback(
            #[inline(always)]
            move |session, given| body(session.lua(), given_arguments(session, given, 0, None)?)?.into_results(session),
        );
        Function(Handle::new(self, function)).with_signature::<A, R>()
    }

    /// What the caller of the running host function calls it.
    fn callee_name(&self) -> Option<String> {
        self.with(|context| {
            let calls: Vec<_> = context.activations().take(2).collect();
            let callee = calls.first()?;
            let name = callee
                .name(calls.get(1))
                .map(|name| name.name.into_owned())
                .or_else(|| context.objects.global_name(callee.function))?;
            Some(String::from_utf8_lossy(&name).into_owned())
        })
    }
}

/// [`arguments`] as the body starts, with the usual ones converted in line.
#[inline(always)]
pub(crate) fn given_arguments<A: FromLuaMulti>(
    session: &Session,
    given: Given,
    skipped: usize,
    name: Option<&str>,
) -> Result<A> {
    if A::HAS_USUAL_VALUES
        && let Some(arguments) = A::from_usual_values(given.after(skipped), session)
    {
        return Ok(arguments);
    }
    arguments(session, skipped, name)
}

/// Converts the running host function's arguments but the first `skipped`. Without a `name`, an error has the caller's.
#[inline(never)]
pub(crate) fn arguments<A: FromLuaMulti>(session: &Session, skipped: usize, name: Option<&str>) -> Result<A> {
    A::from_frame(session, skipped, Role::Arguments).map_err(|error| name_callee(session, error, name, skipped))
}

#[cold]
fn name_callee(session: &Session, mut error: Error, name: Option<&str>, skipped: usize) -> Error {
    if let Error::BadArgument { to: to @ None, pos, name: argument, .. } = &mut error {
        // A setter skips the userdata and the key.
        if *pos == 3 && (skipped == 2 || name.is_some_and(|name| name.ends_with(".__newindex"))) {
            *argument = Some(Error::ASSIGNED.into());
        }
        *to = name.map(String::from).or_else(|| session.callee_name());
    }
    error
}
