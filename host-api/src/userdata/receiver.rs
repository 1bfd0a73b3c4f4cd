//! The `self` of a method.

use super::instance::{Instance, TypeKey};
use crate::state::Session;
use crate::{Error, FromLua, Lua, Result, Value};

/// What a method needs to check its `self`, and to name itself in errors.
pub(super) struct Receiver {
    pub(super) key: TypeKey,
    pub(super) type_name: String,
    pub(super) name: String,
}

impl Receiver {
    /// The instance of the running method's first argument, which has this key.
    #[inline(always)]
    pub(super) fn instance<'a>(&self, session: &'a Session) -> Result<&'a Instance> {
        // SAFETY: the frame roots its arguments for the whole call.
        let instance = unsafe { Instance::of(session.arg(1)) };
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
    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        T::from_lua(value, lua).map(Self).map_err(|cause| cause.in_self(None))
    }
}
