//! What an error says.

use std::fmt;

use super::{Error, halts};

impl Error {
    /// The cause alone, as a script would print it: with no traceback, and no prefix such as `runtime error:`.
    pub fn message(&self) -> String {
        fmt::from_fn(|formatter| self.write_message(formatter)).to_string()
    }

    fn write_message(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let aside = |message: &Option<String>| message.as_ref().map_or(String::new(), |text| format!(" ({text})"));
        let fixed = match self {
            Self::SyntaxError { message, .. }
            | Self::RuntimeError(message)
            | Self::MemoryError(message)
            | Self::SafetyError(message)
            | Self::SerializeError(message)
            | Self::DeserializeError(message) => message,
            Self::ScriptError(thrown) => return out.write_str(&thrown.message()),
            Self::CallbackError { cause, .. } => return cause.write_message(out),
            Self::ExternalError(error) => return write!(out, "{error}"),
            Self::WithContext { context, cause } => return write!(out, "{context}: {}", cause.message()),
            Self::Exit { code, .. } => return write!(out, "the script exited with status {code}"),
            Self::BadArgument { to, pos, name, cause } => {
                return write_bad_argument(out, to.as_deref(), *pos, name.as_deref(), cause);
            }
            Self::FromLuaConversionError { from, to, message } => {
                return write!(out, "error converting Lua {from} to {to}{}", aside(message));
            }
            Self::ToLuaConversionError { from, to, message } => {
                return write!(out, "error converting {from} to Lua {to}{}", aside(message));
            }
            Self::MetaMethodRestricted(name) => return write!(out, "metamethod {name} is restricted"),
            Self::MetaMethodTypeError { method, type_name, message } => {
                return write!(out, "metamethod {method} has unsupported type {type_name}{}", aside(message));
            }
            Self::Interrupted => "interrupted",
            Self::TimedOut => "time limit exceeded",
            Self::Panicked => "a host function panicked",
            Self::RecursiveMutCallback => "mutable callback called recursively",
            Self::CallbackDestructed => "a destructed callback or destructed userdata method was called",
            Self::StackError => "out of Lua stack, too many arguments or results",
            Self::CoroutineUnresumable => "coroutine is non-resumable",
            Self::UserDataTypeMismatch => "userdata is not expected type",
            Self::UserDataDestructed => "userdata has been destructed",
            Self::UserDataBorrowError => "error borrowing userdata: it is already mutably borrowed",
            Self::UserDataBorrowMutError => "error mutably borrowing userdata: it is already borrowed",
            Self::UserDataScoped => "the userdata is lent by a scope: use borrow_scoped or borrow_mut_scoped",
            Self::MismatchedRegistryKey => "RegistryKey used from different Lua state",
            Self::MismatchedLua => "the value belongs to another Lua",
            Self::BindError => "too many arguments to Function::bind",
            Self::MemoryControlNotAvailable => "memory control is not available",
            Self::PreviouslyResumedPanic => "previously resumed panic returned again",
            Self::Closed => "the Lua has been dropped",
            Self::Busy => "a Lua cannot be used from its own output or dump callback",
            Self::ClockUnavailable => "this platform has no clock, and the host has not supplied one",
            Self::JitUnavailable => "there is no JIT in this build: it needs x86-64, or AArch64 with Linux or macOS",
        };
        out.write_str(fixed)
    }
}

fn write_bad_argument(
    out: &mut fmt::Formatter,
    callee: Option<&str>,
    position: usize,
    name: Option<&str>,
    cause: &Error,
) -> fmt::Result {
    match name {
        Some(Error::ASSIGNED) => out.write_str("bad value assigned"),
        Some(name) => write!(out, "bad argument `{name}`"),
        None => write!(out, "bad argument #{position}"),
    }?;
    if let Some(callee) = callee {
        write!(out, " to `{}`", callee.strip_suffix(".__newindex").filter(|_| position == 3).unwrap_or(callee))?;
    }
    write!(out, ": {}", cause.message())?;
    match (name, callee.and_then(|callee| callee.rsplit_once('.')), cause) {
        (Some("self"), Some((wanted, _)), Error::UserDataTypeMismatch) => {
            write!(out, " ({})", Error::wanted_userdata(wanted))
        }
        (Some("self"), Some((_, member)), Error::FromLuaConversionError { .. }) if !member.starts_with("__") => {
            out.write_str("; a method is called with ':'")
        }
        _ => Ok(()),
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut unwrapped = self;
        for layer in self.layers() {
            unwrapped = layer;
            match layer {
                Self::CallbackError { .. } => {}
                Self::WithContext { context, .. } => writeln!(formatter, "{context}")?,
                _ => break,
            }
        }
        formatter.write_str(match unwrapped {
            Self::SyntaxError { .. } => "syntax error: ",
            Self::ScriptError(_) | Self::RuntimeError(_) => "runtime error: ",
            Self::MemoryError(_) => "memory error: ",
            Self::SafetyError(_) => "safety error: ",
            Self::SerializeError(_) => "serialize error: ",
            Self::DeserializeError(_) => "deserialize error: ",
            _ => "",
        })?;
        unwrapped.write_message(formatter)?;
        if let Some(position) = halts::latest(unwrapped) {
            write!(formatter, " (last at {position})")?;
        }
        match self.traceback().filter(|traceback| !traceback.is_empty()) {
            Some(traceback) => write!(formatter, "\n{traceback}"),
            None => Ok(()),
        }
    }
}
