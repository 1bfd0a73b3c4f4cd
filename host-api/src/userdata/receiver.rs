//! The `self` of a method.

use super::store::{Instance, Store, TypeKey};
use crate::state::Session;
use crate::{Error, Result, Value};

/// What a method needs to check its `self`, and to name itself in errors.
pub(super) struct Receiver {
    pub(super) key: TypeKey,
    pub(super) type_name: String,
    pub(super) name: String,
}

impl Receiver {
    /// The store of the running method's first argument.
    ///
    /// # Safety
    /// The key is that of `T`.
    #[inline(always)]
    pub(super) unsafe fn store<'a, T>(&self, session: &'a Session) -> Result<&'a Store<T>> {
        // SAFETY: the frame roots its arguments for the whole call.
        let store = unsafe { Instance::of(session.arg(1)).and_then(|instance| instance.store_with_key(self.key)) };
        store.ok_or_else(|| self.mismatch(session))
    }

    #[cold]
    fn mismatch(&self, session: &Session) -> Error {
        self.blame(match Value::lift(session.arg(1), session) {
            Value::UserData(_) => Error::UserDataTypeMismatch,
            other => Error::conversion(other.type_name(), &self.type_name, Some("a method is called with ':'")),
        })
    }

    #[cold]
    pub(super) fn blame(&self, cause: Error) -> Error {
        // Hosts that were written for mlua match on this one as it is.
        if matches!(cause, Error::UserDataDestructed) {
            return cause;
        }
        Error::BadArgument { to: Some(self.name.clone()), pos: 1, name: Some("self".into()), cause: cause.into() }
    }
}
