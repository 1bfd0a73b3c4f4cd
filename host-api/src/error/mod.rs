//! How calls fail.

mod adapters;
pub(crate) mod halts;
mod text;
mod thrown;
mod traceback;

use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;

pub use adapters::{ErrorContext, ExternalError, ExternalResult};
pub use thrown::Thrown;
pub use traceback::{Traceback, TracebackFrame, line_of_source};

/// The outcome of anything that can fail with an [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. It is `Send + Sync`, and may outlive its runtime.
///
/// ```
/// use perilune::{Lua, Table};
///
/// let lua = Lua::new();
/// let error = lua.load("error({ code = 404 })").exec().unwrap_err();
/// let thrown: Table = error.thrown().unwrap().value(&lua)?;
/// assert_eq!(thrown.get::<i64>("code")?, 404);
/// assert_eq!(error.traceback().unwrap().frames().find_map(|frame| frame.line()), Some(1));
/// # perilune::Result::Ok(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// A chunk did not compile.
    SyntaxError {
        /// The place and the cause.
        message: String,
        /// Whether the text ended too soon, so that more of it could help.
        incomplete_input: bool,
    },
    /// A script threw a value, or did something that Lua forbids. Returned from a host function, it throws that value again.
    ScriptError(Thrown),
    /// A message from the host. With [`LuaOptions::text_errors`](crate::LuaOptions), also a string that a script threw.
    RuntimeError(String),
    /// A host function's error has come back through script code. There is one such layer, however deep the calls were.
    CallbackError {
        /// The calls that were in progress.
        traceback: Traceback,
        /// What the host function returned.
        cause: Arc<Error>,
    },
    /// An error of the host's own type.
    ExternalError(Arc<dyn StdError + Send + Sync>),
    /// An error with a note from [`ErrorContext`].
    WithContext {
        /// The note.
        context: String,
        /// The error.
        cause: Arc<Error>,
    },
    /// The runtime ran out of memory.
    MemoryError(String),
    /// A script called `os.exit`. The host decides what follows.
    Exit {
        /// The exit status.
        code: i32,
        /// Whether the script asked for the runtime to be closed first.
        close: bool,
    },
    /// An [`InterruptHandle`](crate::InterruptHandle) ended the call. It shows as [`Error::TimedOut`] does.
    Interrupted,
    /// The call reached its time limit or a deadline. It holds no data, so it shows the place of the latest such halt on this
    /// thread. [`Lua::last_halt_position`](crate::Lua::last_halt_position) gives that of one runtime.
    TimedOut,
    /// A host function panicked further in. Only calls that a host function makes see this: the outermost resumes the panic.
    Panicked,
    /// A host function was given an argument that it cannot take.
    BadArgument {
        /// The function's name.
        to: Option<String>,
        /// The argument's position, from 1. A method's `self` counts.
        pos: usize,
        /// The argument's name.
        name: Option<String>,
        /// What is wrong with it.
        cause: Arc<Error>,
    },
    /// A Lua value does not fit a Rust type.
    FromLuaConversionError {
        /// The Lua type.
        from: &'static str,
        /// The Rust type.
        to: String,
        /// Why not.
        message: Option<String>,
    },
    /// A Rust value does not fit a Lua type.
    ToLuaConversionError {
        /// The Rust type.
        from: String,
        /// The Lua type.
        to: &'static str,
        /// Why not.
        message: Option<String>,
    },
    /// A safe constructor was asked for the `debug` library.
    SafetyError(String),
    /// A mutable callback was called while it was running.
    RecursiveMutCallback,
    /// A function was called after its scope had ended.
    CallbackDestructed,
    /// There are more arguments or results than one call can carry.
    StackError,
    /// The coroutine is running or dead.
    CoroutineUnresumable,
    /// The userdata holds another type.
    UserDataTypeMismatch,
    /// The userdata's value has been taken or destroyed, or its scope has ended.
    UserDataDestructed,
    /// The userdata is mutably borrowed.
    UserDataBorrowError,
    /// The userdata is borrowed, or was lent by shared reference.
    UserDataBorrowMutError,
    /// The userdata is lent by a scope, so its value can be borrowed only for the length of a closure.
    UserDataScoped,
    /// A host type may not define this metamethod.
    MetaMethodRestricted(String),
    /// A metamethod has a value that cannot serve.
    MetaMethodTypeError {
        /// The metamethod.
        method: String,
        /// The type of its value.
        type_name: &'static str,
        /// What would serve.
        message: Option<String>,
    },
    /// The registry key belongs to another runtime.
    MismatchedRegistryKey,
    /// The value belongs to another runtime.
    MismatchedLua,
    /// The runtime has closed.
    Closed,
    /// The runtime was used from inside its own output or dump callback.
    Busy,
    /// This platform has no JIT.
    JitUnavailable,
    /// A limit on time was asked for where there is no clock. See [`Lua::set_limit_clock`](crate::Lua::set_limit_clock).
    ClockUnavailable,
    /// A Rust value could not be serialised to Lua.
    SerializeError(String),
    /// A Lua value could not be deserialised.
    DeserializeError(String),
    /// Never made. It is here for `match`es that were written for mlua, as the next two are.
    BindError,
    /// Never made.
    MemoryControlNotAvailable,
    /// Never made.
    PreviouslyResumedPanic,
}

impl Error {
    /// The name of the "argument" that an assignment gives a setter.
    pub(crate) const ASSIGNED: &str = "(assigned value)";

    /// An error that is only a message.
    pub fn runtime(message: impl fmt::Display) -> Self {
        Self::RuntimeError(message.to_string())
    }

    /// Wraps an error of the host's own type, which [`Error::downcast_ref`] gives back.
    pub fn external<T: Into<Box<dyn StdError + Send + Sync>>>(error: T) -> Self {
        match error.into().downcast::<Self>() {
            Ok(error) => *error,
            Err(error) => Self::ExternalError(error.into()),
        }
    }

    /// The host's error that is at the root of this one, if it is a `T`.
    pub fn downcast_ref<T: StdError + 'static>(&self) -> Option<&T> {
        match self.root() {
            Self::ExternalError(error) => error.downcast_ref(),
            _ => None,
        }
    }

    /// The error that this one wraps.
    pub fn parent(&self) -> Option<&Self> {
        match self {
            Self::CallbackError { cause, .. } | Self::WithContext { cause, .. } | Self::BadArgument { cause, .. } => {
                Some(cause)
            }
            _ => None,
        }
    }

    /// This error and then its causes, down to the host's own errors and their sources.
    pub fn chain(&self) -> impl Iterator<Item = &(dyn StdError + 'static)> {
        let external = match self.root() {
            Self::ExternalError(error) => Some(&**error as &(dyn StdError + 'static)),
            _ => None,
        };
        let layers = self.layers().filter(|layer| !matches!(layer, Self::ExternalError(_)));
        layers.map(|layer| layer as &dyn StdError).chain(std::iter::successors(external, |&error| error.source()))
    }

    /// What a script threw, if that is the cause.
    pub fn thrown(&self) -> Option<&Thrown> {
        if let Self::ScriptError(thrown) = self.root() { Some(thrown) } else { None }
    }

    /// The calls that were in progress where the error arose.
    pub fn traceback(&self) -> Option<&Traceback> {
        let tracebacks = self.layers().filter_map(|layer| match layer {
            Self::ScriptError(thrown) => Some(thrown.traceback()),
            Self::CallbackError { traceback, .. } => Some(traceback),
            _ => None,
        });
        tracebacks.last()
    }

    /// A word for the sort of error, which scripts read as `error.kind`: `syntax`, `runtime`, `external`, `memory`, `halt`,
    /// `argument`, `conversion`, `userdata` or `usage`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::CallbackError { cause, .. } | Self::WithContext { cause, .. } => cause.kind(),
            Self::SyntaxError { .. } => "syntax",
            Self::ScriptError(_) | Self::RuntimeError(_) => "runtime",
            Self::ExternalError(_) => "external",
            Self::MemoryError(_) => "memory",
            Self::Exit { .. } | Self::Interrupted | Self::TimedOut | Self::Panicked => "halt",
            Self::BadArgument { .. } => "argument",
            Self::FromLuaConversionError { .. }
            | Self::ToLuaConversionError { .. }
            | Self::SerializeError(_)
            | Self::DeserializeError(_) => "conversion",
            Self::UserDataTypeMismatch
            | Self::UserDataDestructed
            | Self::UserDataScoped
            | Self::UserDataBorrowError
            | Self::UserDataBorrowMutError => "userdata",
            _ => "usage",
        }
    }

    fn layers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |error| error.parent())
    }

    fn root(&self) -> &Self {
        self.layers().last().unwrap_or(self)
    }

    #[cold]
    pub(crate) fn conversion(from: &'static str, to: impl Into<String>, message: Option<&str>) -> Self {
        Self::FromLuaConversionError { from, to: to.into(), message: message.map(String::from) }
    }

    #[cold]
    pub(crate) fn in_argument(self, position: usize) -> Self {
        match &self {
            Self::BadArgument { to: None, name: Some(name), .. } if name == "self" => self,
            _ => Self::BadArgument { to: None, pos: position, name: None, cause: Arc::new(self) },
        }
    }

    #[cold]
    pub(crate) fn in_self(self, method: Option<String>) -> Self {
        Self::BadArgument { to: method, pos: 1, name: Some("self".into()), cause: Arc::new(self) }
    }

    /// The error for a value of the Lua type `from` where a host type is wanted.
    #[cold]
    pub(crate) fn not_userdata(from: &'static str, wanted: &str) -> Self {
        Self::conversion(from, "userdata", Some(&Self::wanted_userdata(wanted)))
    }

    pub(crate) fn wanted_userdata(type_name: &str) -> String {
        format!("expected userdata of type '{type_name}'")
    }
}

impl StdError for Error {
    /// The text of an error includes that of the host's error, so the next in line is that error's own source.
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        if let Self::ExternalError(error) = self.root() { error.source() } else { None }
    }
}
