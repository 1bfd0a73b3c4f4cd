//! Finding a module in a C library. Opening the library is the job of a loader that the host installs, if it wants any.

use crate::Context;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{LuaStr, Value};

/// Why a library gave no function.
pub enum LibraryError {
    /// There is no loader.
    Absent,
    /// It could not be opened, for this reason.
    Open(Vec<u8>),
    /// It lacks the function, as this says.
    Function(Vec<u8>),
}

/// Opens the library at a path, and gives its function of a name. For the name `*` it gives `true`, and lets later libraries
/// use this one's symbols. It does not collect.
pub type LibraryLoader = fn(&mut Context, &[u8], &[u8]) -> Result<Value, LibraryError>;

#[derive(Default)]
struct Installed(Option<LibraryLoader>);

impl LibraryError {
    pub(super) fn into_message(self) -> Vec<u8> {
        match self {
            Self::Absent => b"C modules are not enabled in this runtime".into(),
            Self::Open(message) | Self::Function(message) => message,
        }
    }
}

/// Lets `require` and `package.loadlib` load native code.
pub fn set_library_loader(context: &mut Context, loader: LibraryLoader) {
    context.extensions.get::<Installed>().0 = Some(loader);
}

/// Whether `require` and `package.loadlib` can load native code.
pub fn has_library_loader(context: &mut Context) -> bool {
    context.extensions.get::<Installed>().0.is_some()
}

fn function_in(context: &mut Context, path: &[u8], name: &[u8]) -> Result<Value, LibraryError> {
    context.extensions.get::<Installed>().0.ok_or(LibraryError::Absent)?(context, path, name)
}

/// The function that opens `module`. What follows a hyphen in its name is a version, or in older libraries what precedes it.
pub(super) fn opener_in(context: &mut Context, path: Gc<LuaStr>, module: &[u8]) -> Result<Value, LibraryError> {
    let mut opener_of = |stem: &[u8]| {
        let stem = stem.iter().map(|&byte| if byte == b'.' { b'_' } else { byte });
        function_in(context, path.bytes(), &b"luaopen_".iter().copied().chain(stem).collect::<Vec<_>>())
    };
    let Some(hyphen) = memchr::memchr(b'-', module) else { return opener_of(module) };
    match opener_of(&module[..hyphen]) {
        Err(LibraryError::Function(_)) => opener_of(&module[hyphen + 1..]),
        outcome => outcome,
    }
}

pub(super) fn loadlib(call: &mut Call) -> NativeResult {
    let (path, name) = (call.text(1)?, call.text(2)?);
    let error = match function_in(call, path.bytes(), name.bytes()) {
        Ok(function) => return call.ret(function),
        Err(error) => error,
    };
    let place = match error {
        LibraryError::Absent => "absent",
        LibraryError::Open(_) => "open",
        LibraryError::Function(_) => "init",
    };
    let (message, place) = (call.new_string(&error.into_message())?, call.objects.string(place));
    call.ret_all(&[Value::NIL, message.into(), place.into()])
}
