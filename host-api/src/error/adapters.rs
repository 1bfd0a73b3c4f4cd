//! Turning other errors into an [`Error`], and adding notes to one.

use std::error::Error as StdError;
use std::fmt::Display;
use std::sync::Arc;

use super::{Error, Result};
use crate::sealed::Sealed;

/// Any error that can be wrapped by [`Error::external`].
pub trait ExternalError {
    /// Wraps it.
    fn into_lua_err(self) -> Error;
}

impl<E: Into<Box<dyn StdError + Send + Sync>>> ExternalError for E {
    fn into_lua_err(self) -> Error {
        Error::external(self)
    }
}

/// A result whose error can be wrapped by [`Error::external`].
pub trait ExternalResult<T> {
    /// Wraps the error.
    fn into_lua_err(self) -> Result<T>;
}

impl<T, E: ExternalError> ExternalResult<T> for std::result::Result<T, E> {
    fn into_lua_err(self) -> Result<T> {
        self.map_err(ExternalError::into_lua_err)
    }
}

/// Adds a note on what was being done. It replaces the last note, if nothing has wrapped the error since.
pub trait ErrorContext: Sealed + Sized {
    /// Adds `context`.
    fn context<C: Display>(self, context: C) -> Self {
        self.with_context(|_| context)
    }

    /// Adds what `describe` says, which runs only if there is an error.
    fn with_context<C: Display>(self, describe: impl FnOnce(&Error) -> C) -> Self;
}

impl Sealed for Error {}

impl ErrorContext for Error {
    fn with_context<C: Display>(self, describe: impl FnOnce(&Error) -> C) -> Self {
        let context = describe(&self).to_string();
        match self {
            Self::WithContext { cause, .. } => Self::WithContext { context, cause },
            cause => Self::WithContext { context, cause: Arc::new(cause) },
        }
    }
}

impl<T> Sealed for Result<T> {}

impl<T> ErrorContext for Result<T> {
    fn with_context<C: Display>(self, describe: impl FnOnce(&Error) -> C) -> Self {
        self.map_err(|error| error.with_context(describe))
    }
}

macro_rules! external {
    ($($error:ty),*) => {
        $(impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::external(error)
            }
        })*
    };
}

external!(std::io::Error, std::net::AddrParseError, std::str::Utf8Error);

#[cfg(feature = "anyhow")]
impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        // Taking a Lua error out from under a note would lose the note.
        match error.chain().next().and_then(|outermost| outermost.downcast_ref::<Self>()) {
            Some(error) => error.clone(),
            None => Self::ExternalError(error.reallocate_into_boxed_dyn_error_without_backtrace().into()),
        }
    }
}
