//! The `debug` library. Nothing in it lets a script corrupt memory: what would, has no effect.

mod hooks;
mod info;
mod objects;
mod prompt;
mod traceback;
mod variables;

pub use info::active_lines;
pub use traceback::write_traceback;
pub use variables::{find_upvalue, parameter_name, set_upvalue, upvalue_name};

use crate::Context;
use crate::heap::Gc;
use crate::native::Call;
use crate::object::{Builtin, Pending, Thread, Value, Writes};

static FUNCTIONS: [Builtin; 16] = [
    Builtin::new("debug", prompt::debug),
    Builtin::new("gethook", hooks::gethook),
    Builtin::new("getinfo", info::getinfo),
    Builtin::new("getlocal", variables::getlocal),
    Builtin::new("getmetatable", objects::getmetatable),
    Builtin::new("getregistry", objects::getregistry),
    Builtin::new("getupvalue", variables::getupvalue),
    Builtin::new("getuservalue", objects::getuservalue),
    Builtin::new("sethook", hooks::sethook),
    Builtin::new("setlocal", variables::setlocal),
    Builtin::new("setmetatable", objects::setmetatable).writes(Writes::Metatable),
    Builtin::new("setupvalue", variables::setupvalue),
    Builtin::new("setuservalue", objects::setuservalue),
    Builtin::new("traceback", traceback::traceback),
    Builtin::new("upvalueid", variables::upvalueid),
    Builtin::new("upvaluejoin", variables::upvaluejoin),
];

static LEGACY: [Builtin; 1] = [Builtin::new("setcstacklimit", objects::setcstacklimit)];

/// Adds the library.
pub fn open(context: &mut Context) -> Result<(), Pending> {
    let library = context.new_library("debug", &FUNCTIONS)?;
    if context.objects.version.rules().has_legacy_functions { context.add_builtins(library, &LEGACY) } else { Ok(()) }
}

/// Adds a global `debug` that has only `traceback`, unless there is such a global.
pub fn open_traceback(context: &mut Context) -> Result<(), Pending> {
    if !context.objects.get_named(context.objects.globals(), "debug").is_nil() {
        return Ok(());
    }
    let library = traceback_library(context)?;
    context.set_named(context.objects.globals(), "debug", library)
}

/// A table that has only `traceback`. It is not rooted.
pub(super) fn traceback_library(context: &mut Context) -> Result<Value, Pending> {
    static TRACEBACK: [Builtin; 1] = [Builtin::new("traceback", traceback::traceback)];
    let library = context.objects.new_dictionary(1);
    context.add_builtins(library, &TRACEBACK).map(|()| library.into())
}

/// The coroutine that a function is about, which may be given first, and the number of the next argument.
fn subject(call: &Call) -> (Gc<Thread>, usize) {
    call.arg(1).as_thread().map_or((call.stack.thread(), 1), |thread| (thread, 2))
}

/// A level of a stack. A negative one lies past the end of every stack.
fn level_from(level: i64) -> usize {
    level.try_into().unwrap_or(usize::MAX)
}

/// The index of something that Lua counts from 1.
fn index_from(number: i64) -> usize {
    level_from(number.saturating_sub(1))
}
