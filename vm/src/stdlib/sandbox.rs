//! Environments for scripts that are not trusted: the libraries that reach nothing outside, each environment with its own.
//!
//! An environment is a copy of a template that no script can reach, so nothing that a script has changed carries over.

use super::{LIBRARIES, base};
use crate::Context;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Builtin, Pending, Table, Tag, Value};
use crate::runtime::Cursor;
use crate::runtime::LOADED;

/// The registry's key for the template.
const TEMPLATE: &str = "_SANDBOX";

const OPENED: [&str; 7] = ["_G", "coroutine", "table", "os", "string", "math", "utf8"];
/// The globals that lead outside.
const FORBIDDEN: [&str; 6] = ["debug", "dofile", "io", "loadfile", "package", "require"];
const FORBIDDEN_IN_OS: [&str; 7] = ["execute", "exit", "getenv", "remove", "rename", "setlocale", "tmpname"];

static COLLECTGARBAGE: Builtin = Builtin::new("collectgarbage", collectgarbage);

/// The collector's settings belong to the host.
fn collectgarbage(call: &mut Call) -> NativeResult {
    call.choice(1, Some(()), &["collect", "count", "step", "isrunning"].map(|request| (request, ())))?;
    base::collectgarbage(call)
}

/// The `load` of an environment, which is its upvalue.
fn load(call: &mut Call) -> NativeResult {
    base::load_into(call, call.upvalue(0))
}

/// Makes the globals a sandbox's. Those that the host has added stay.
pub fn confine_globals(context: &mut Context) -> Result<(), Pending> {
    let globals = context.globals;
    for name in FORBIDDEN {
        context.set_named(globals, name, Value::NIL)?;
    }
    context.set_named(context.registry, LOADED, Value::NIL)?;
    furnish(context, globals)?;
    let methods = template(context).map(|template| context.get_named(template, "string"))?;
    let metatable = context.type_metatable(Tag::String).expect("the template has opened the string library");
    context.set_named(metatable, "__index", methods)
}

/// Gives a rooted table the sandbox's functions and libraries, and hides the metatable of strings.
pub fn furnish(context: &mut Context, environment: Gc<Table>) -> Result<(), Pending> {
    let template = template(context)?;
    let mut cursor = Cursor::START;
    while let Some((name, value)) = context.advance(template, &mut cursor) {
        let Some(library) = value.as_table() else {
            context.set(environment, name, value)?;
            continue;
        };
        let (copy, mut cursor) = (context.new_dictionary(16), Cursor::START);
        context.set(environment, name, copy.into())?;
        while let Some((name, value)) = context.advance(library, &mut cursor) {
            context.set(copy, name, value)?;
        }
    }
    context.set_named(environment, "_G", environment)?;
    let load = context.new_native(load, &[environment.into()], None);
    context.set_named(environment, "load", load)
}

fn template(context: &mut Context) -> Result<Gc<Table>, Pending> {
    if let Some(template) = context.get_named(context.registry, TEMPLATE).as_table() {
        return Ok(template);
    }
    // Opening a library never collects, so what is put aside needs no root. No limit may leave the work half done.
    let limit = std::mem::replace(&mut context.heap.limit, usize::MAX);
    let (template, registry) = (context.new_dictionary(32), context.new_dictionary(1));
    let globals = std::mem::replace(&mut context.globals, template);
    let registry = std::mem::replace(&mut context.registry, registry);
    let opened = open_libraries(context);
    (context.globals, context.registry) = (globals, registry);
    let stored = opened.and_then(|()| context.set_named(registry, TEMPLATE, template));
    context.heap.limit = limit;
    stored.map(|()| template)
}

fn open_libraries(context: &mut Context) -> Result<(), Pending> {
    let (template, earlier_metatable) = (context.globals, context.type_metatable(Tag::String));
    LIBRARIES.iter().filter(|(name, _)| OPENED.contains(name)).try_for_each(|(_, open)| open(context))?;
    FORBIDDEN.iter().chain(&["_G"]).try_for_each(|name| context.set_named(template, name, Value::NIL))?;
    context.set_named(template, "collectgarbage", &COLLECTGARBAGE)?;
    let os = context.get_named(template, "os").as_table().expect("the library has been opened");
    FORBIDDEN_IN_OS.iter().try_for_each(|name| context.set_named(os, name, Value::NIL))?;

    let metatable = earlier_metatable.or(context.type_metatable(Tag::String)).expect("the library has been opened");
    let any_string = context.string("");
    context.set_metatable(any_string.into(), Some(metatable));
    context.set_named(metatable, "__metatable", Value::FALSE)
}
