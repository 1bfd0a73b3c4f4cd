//! The `os` library. The only locale is C's.

mod clock;
mod date;

pub use clock::{Clock, set_clock};

use super::outcome::{ret_exit, ret_failure, ret_status};
use super::streams;
use crate::Context;
use crate::limits::Halt;
use crate::native::{Call, NativeResult};
use crate::object::{Builtin, Kind, Pending};
use crate::platform;

static FUNCTIONS: [Builtin; 11] = [
    Builtin::new("clock", clock::clock),
    Builtin::new("date", date::date),
    Builtin::new("difftime", difftime),
    Builtin::new("execute", execute),
    Builtin::new("exit", exit),
    Builtin::new("getenv", getenv),
    Builtin::new("remove", remove),
    Builtin::new("rename", rename),
    Builtin::new("setlocale", setlocale),
    Builtin::new("time", date::time),
    Builtin::new("tmpname", tmpname),
];

/// Opens the library.
pub fn open(context: &mut Context) -> Result<(), Pending> {
    context.new_library("os", &FUNCTIONS).map(drop)
}

fn difftime(call: &mut Call) -> NativeResult {
    let (later, earlier) = (call.integer(1)?, call.integer(2)?);
    call.ret((i128::from(later) - i128::from(earlier)) as f64)
}

fn execute(call: &mut Call) -> NativeResult {
    let Some(command) = call.optional(1, Call::text)? else { return call.ret(platform::HAS_SHELL) };
    match platform::execute(command.bytes()) {
        Ok(exit) => ret_exit(call, exit),
        Err(error) => ret_failure(call, &error, None),
    }
}

fn exit(call: &mut Call) -> NativeResult {
    let code = match call.arg(1).kind() {
        Kind::Nil | Kind::Boolean(true) => 0,
        Kind::Boolean(false) => 1,
        _ => call.integer(1)? as i32,
    };
    let close = call.arg(2).is_truthy();
    streams::flush_all(call);
    Err(call.raise_halt(Halt::Exit { code, close }))
}

fn getenv(call: &mut Call) -> NativeResult {
    let value = platform::variable(call.text(1)?.bytes()).map(|value| call.objects.string(value));
    call.ret(value)
}

fn remove(call: &mut Call) -> NativeResult {
    let path = call.text(1)?;
    ret_status(call, platform::remove(path.bytes()), Some(path.bytes()))
}

fn rename(call: &mut Call) -> NativeResult {
    let (from, to) = (call.text(1)?, call.text(2)?);
    ret_status(call, platform::rename(from.bytes(), to.bytes()), None)
}

fn setlocale(call: &mut Call) -> NativeResult {
    let locale = call.optional(1, Call::text)?;
    call.choice(
        2,
        Some(()),
        &["all", "collate", "ctype", "monetary", "numeric", "time"].map(|category| (category, ())),
    )?;
    let name =
        locale.is_none_or(|locale| matches!(locale.bytes(), b"" | b"C" | b"POSIX")).then(|| call.objects.string("C"));
    call.ret(name)
}

fn tmpname(call: &mut Call) -> NativeResult {
    let name = platform::temporary_name().map_err(|_| call.error("unable to generate a unique filename"))?;
    let name = call.objects.string(name);
    call.ret(name)
}
