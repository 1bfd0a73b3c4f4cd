//! The `self` of a method.

use std::ptr::NonNull;

use perilune_vm::object::PlainField;

use super::instance::{Instance, TypeKey};
use super::registry::{Maker, callback};
use crate::boundary::Given;
use crate::convert::given_arguments;
use crate::definitions::Type;
use crate::state::Session;
use crate::{Error, FromLua, FromLuaMulti, IntoLuaMulti, Lua, Result, Value};

/// What a method needs to check its `self`, and to name itself in errors.
pub(super) struct Receiver {
    pub(super) key: TypeKey,
    pub(super) type_name: String,
    pub(super) name: String,
}

impl Receiver {
    /// A method whose arguments follow the first `SKIPPED` values of its frame. `method` is given the address of a
    /// value with this key, which is borrowed meanwhile.
    pub(super) fn method<const SKIPPED: usize, const IS_EXCLUSIVE: bool, A: FromLuaMulti, R: IntoLuaMulti>(
        self,
        field: Option<PlainField>,
        method: impl Fn(&Lua, NonNull<()>, A) -> Result<R> + 'static,
    ) -> Maker {
        callback(
            field,
            #[inline(always)]
            move |session, given| {
                let instance = self.instance(session, &given)?;
                let arguments = given_arguments(session, given, SKIPPED, Some(&self.name))?;
                let loan = instance.lend(session, IS_EXCLUSIVE).map_err(|error| self.blame(session, error))?;
                let results = method(session.lua(), loan.value(), arguments)?;
                drop(loan);
                results.into_results(session)
            },
        )
    }

    /// The instance of the running method's first argument, which has this key.
    #[inline(always)]
    fn instance<'a>(&self, session: &'a Session, given: &Given) -> Result<&'a Instance> {
        // SAFETY: the frame roots its arguments for the whole call.
        let instance = given.after(0).first().and_then(|first| unsafe { Instance::of(first.get()) });
        instance.filter(|instance| instance.has_key(self.key)).ok_or_else(|| self.mismatch(session))
    }

    #[cold]
    fn mismatch(&self, session: &Session) -> Error {
        self.blame(
            session,
            match session.arg(1) {
                other if other.as_userdata().is_some() => Error::UserDataTypeMismatch,
                other => Error::not_userdata(other.type_name(), &self.type_name),
            },
        )
    }

    #[cold]
    pub(super) fn blame(&self, session: &Session, cause: Error) -> Error {
        // Hosts that were written for mlua match on this one as it is, where a script has met it.
        let is_host_calling =
            || session.with(|context| context.activations().next().is_some_and(|call| call.is_called_by_entry()));
        if matches!(cause, Error::UserDataDestructed) && !is_host_calling() {
            return cause;
        }
        cause.in_self(Some(self.name.clone()))
    }
}

/// The first argument of a function that stands for a method. Errors call it `self`.
pub(super) struct This<T>(pub(super) T);

impl<T: FromLua> FromLua for This<T> {
    const FROM_TYPE: &'static Type = T::FROM_TYPE;

    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        T::from_lua(value, lua).map(Self).map_err(|cause| cause.in_self(None))
    }
}
