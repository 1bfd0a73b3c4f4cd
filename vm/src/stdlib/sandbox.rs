//! Environments for scripts that are not trusted: the libraries that reach nothing outside, each environment with its own.
//!
//! An environment is a copy of a template that no script can reach, so nothing that a script has changed carries over.

use super::{LIBRARIES, base, debug, package};
use crate::Context;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Builtin, Pending, Table, Tag, Value};
use crate::objects::{Cursor, LOADED};

/// The registry's key for the template.
const TEMPLATE: &str = "_SANDBOX";
/// The registry's key that is set once the globals are a sandbox's, and so the loaded modules only those of the host.
const CONFINED: &str = "_CONFINED";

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
    let globals = context.objects.globals();
    for name in FORBIDDEN {
        context.set_named(globals, name, Value::NIL)?;
    }
    for (key, value) in [(LOADED, Value::NIL), (package::PRELOAD, Value::NIL), (CONFINED, Value::TRUE)] {
        context.set_named(context.objects.registry(), key, value)?;
    }
    fill_environment(context, globals)?;
    let methods = template(context).map(|template| context.objects.get_named(template, "string"))?;
    let metatable = context.objects.type_metatable(Tag::String).expect("the template has opened the string library");
    context.set_named(metatable, "__index", methods)
}

/// In a sandbox, adds a `require` that finds only what the host has offered since.
pub fn allow_require(context: &mut Context) -> Result<(), Pending> {
    allow(context, "require", package::require_without_files)
}

/// In a sandbox, adds a `debug` that has only `traceback`.
pub fn allow_traceback(context: &mut Context) -> Result<(), Pending> {
    allow(context, "debug", debug::traceback_library)
}

/// Adds a global to a sandbox, and to the environments that are made from now on.
fn allow(context: &mut Context, name: &str, make: fn(&mut Context) -> Result<Value, Pending>) -> Result<(), Pending> {
    if context.objects.get_named(context.objects.registry(), CONFINED).is_nil() {
        return Ok(());
    }
    for table in [template(context)?, context.objects.globals()] {
        if context.objects.get_named(table, name).is_nil() {
            let value = make(context)?;
            context.set_named(table, name, value)?;
        }
    }
    Ok(())
}

/// Gives a rooted table the sandbox's functions and libraries, and hides the metatable of strings.
pub fn fill_environment(context: &mut Context, environment: Gc<Table>) -> Result<(), Pending> {
    let template = template(context)?;
    let mut cursor = Cursor::START;
    while let Some((name, value)) = context.objects.advance(template, &mut cursor) {
        let Some(library) = value.as_table() else {
            context.set(environment, name, value)?;
            continue;
        };
        let (copy, mut cursor) = (context.objects.new_dictionary(16), Cursor::START);
        context.set(environment, name, copy.into())?;
        while let Some((name, value)) = context.objects.advance(library, &mut cursor) {
            context.set(copy, name, value)?;
        }
    }
    context.set_named(environment, "_G", environment)?;
    let load = context.objects.new_native(load, &[environment.into()], None);
    context.set_named(environment, "load", load)
}

fn template(context: &mut Context) -> Result<Gc<Table>, Pending> {
    if let Some(template) = context.objects.get_named(context.objects.registry(), TEMPLATE).as_table() {
        return Ok(template);
    }
    // Opening a library never collects, so what is put aside needs no root. No limit may leave the work half done.
    let limit = std::mem::replace(&mut context.objects.heap.limit, usize::MAX);
    let (template, registry) = (context.objects.new_dictionary(32), context.objects.new_dictionary(1));
    let (globals, registry) = context.objects.replace_environment(template, registry);
    let opened = open_libraries(context);
    context.objects.replace_environment(globals, registry);
    let stored = opened.and_then(|()| context.set_named(registry, TEMPLATE, template));
    context.objects.heap.limit = limit;
    stored.map(|()| template)
}

fn open_libraries(context: &mut Context) -> Result<(), Pending> {
    let (template, earlier_metatable) = (context.objects.globals(), context.objects.type_metatable(Tag::String));
    LIBRARIES.iter().filter(|(name, _)| OPENED.contains(name)).try_for_each(|(_, open)| open(context))?;
    FORBIDDEN.iter().chain(&["_G"]).try_for_each(|name| context.set_named(template, name, Value::NIL))?;
    context.set_named(template, "collectgarbage", &COLLECTGARBAGE)?;
    let os = context.objects.get_named(template, "os").as_table().expect("the library has been opened");
    FORBIDDEN_IN_OS.iter().try_for_each(|name| context.set_named(os, name, Value::NIL))?;

    let metatable =
        earlier_metatable.or(context.objects.type_metatable(Tag::String)).expect("the library has been opened");
    let any_string = context.objects.string("");
    context.objects.set_metatable(any_string.into(), Some(metatable));
    context.set_named(metatable, "__metatable", Value::FALSE)
}
