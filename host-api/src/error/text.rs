//! What an error says.

use std::fmt;

use super::Error;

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
                let argument = name.as_ref().map_or_else(|| format!("#{pos}"), |name| format!("`{name}`"));
                let callee = to.as_ref().map_or(String::new(), |name| format!(" to `{name}`"));
                return write!(out, "bad argument {argument}{callee}: {}", cause.message());
            }
            Self::FromLuaConversionError { from, to, message } => {
                return write!(out, "error converting Lua {from} to {to}{}", aside(message));
            }
            Self::ToLuaConversionError { from, to, message } => {
                return write!(out, "error converting {from} to Lua {to}{}", aside(message));
            }
            Self::MetaMethodRestricted(name) => return write!(out, "a host type may not define {name}"),
            Self::MetaMethodTypeError { method, type_name, message } => {
                return write!(out, "{method} cannot be a {type_name}{}", aside(message));
            }
            Self::Interrupted => "interrupted",
            Self::TimedOut => "time limit exceeded",
            Self::Panicked => "a host function panicked",
            Self::RecursiveMutCallback => "a mutable callback was called while it was running",
            Self::CallbackDestructed => "the function's scope has ended",
            Self::StackError => "too many arguments or results",
            Self::CoroutineUnresumable => "cannot resume a coroutine that is running or dead",
            Self::UserDataTypeMismatch => "the userdata holds another type",
            Self::UserDataDestructed => "the userdata has been destroyed, or its scope has ended",
            Self::UserDataBorrowError => "the userdata is already mutably borrowed",
            Self::UserDataBorrowMutError => "the userdata is already borrowed, so it cannot be changed",
            Self::UserDataScoped => "the userdata is lent by a scope: use borrow_scoped or borrow_mut_scoped",
            Self::MismatchedRegistryKey => "the registry key belongs to another Lua",
            Self::MismatchedLua => "the value belongs to another Lua",
            Self::Closed => "the Lua has been dropped",
            Self::Busy => "a Lua cannot be used from its own output or dump callback",
            Self::ClockUnavailable => "this platform has no clock, and the host has not supplied one",
            Self::JitUnavailable => "there is no JIT on this platform: it needs x86-64 and Unix",
        };
        out.write_str(fixed)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let unwrapped = self.layers().find(|layer| !matches!(layer, Self::CallbackError { .. }));
        formatter.write_str(match unwrapped {
            Some(Self::SyntaxError { .. }) => "syntax error: ",
            Some(Self::ScriptError(_) | Self::RuntimeError(_)) => "runtime error: ",
            Some(Self::MemoryError(_)) => "memory error: ",
            Some(Self::SerializeError(_)) => "serialize error: ",
            Some(Self::DeserializeError(_)) => "deserialize error: ",
            _ => "",
        })?;
        self.write_message(formatter)?;
        match self.traceback().filter(|traceback| !traceback.is_empty()) {
            Some(traceback) => write!(formatter, "\n{traceback}"),
            None => Ok(()),
        }
    }
}
