//! The module `perilune.hot`, with which a script loads and reloads modules. Each function has the `package` table as its
//! upvalue.

use std::sync::Arc;

use super::paths::search;
use super::{LOADED, package_field};
use crate::exec::Failure;
use crate::native::{Call, NativeResult};
use crate::object::{Builtin, NativeFn, Pending, Slot, Value};
use crate::platform::DIRECTORY_SEPARATOR;
use crate::reload::{self, ReloadError, Report, Version};
use crate::stdlib::base::{read_file, without_preamble};

pub(super) const NAME: &[u8] = b"perilune.hot";

const FUNCTIONS: [(&str, NativeFn); 4] = [("require", require), ("reload", reload), ("unload", unload), ("undo", undo)];

/// A report shows as the text that it has in this field.
const SUMMARY: &str = "summary";
static SHOW_REPORT: Builtin = Builtin::new("__tostring", |call| {
    let report = call.table(1)?;
    let summary = call.objects.get_named(report, SUMMARY);
    call.ret(summary)
});

/// The loader of the module.
pub(super) fn open(call: &mut Call) -> NativeResult {
    let (package, library) = (call.upvalue(0), call.objects.new_table(FUNCTIONS.len(), 0));
    for (name, function) in FUNCTIONS {
        let function = call.objects.new_native(function, &[package], None);
        call.set_named(library, name, function)?;
    }
    call.ret(library)
}

/// A version of a module, or why there is none.
type Compiled = Result<Arc<Version>, Vec<u8>>;

/// It may collect.
fn compile_file(call: &mut Call, name: &[u8], path: &[u8]) -> Result<Compiled, Pending> {
    let text = match read_file(call, Some(path))? {
        Ok(text) => text,
        Err(error) => return Ok(Err(error.into_message())),
    };
    // Compiling a module cannot be stopped, so a first reading shows whether it is within the limits.
    let lua = call.objects.version;
    call.metered(text.len(), |meter| crate::syntax::parse_metered(without_preamble(&text), lua, meter).is_ok())?;
    let version = Version::compile(name, without_preamble(&text), &[b"@", path].concat(), lua);
    Ok(version.map(Arc::new).map_err(|error| error.message))
}

fn require(call: &mut Call) -> NativeResult {
    let (name, loaded) = (call.text(1)?, call.registry_table(LOADED)?);
    call.stack.truncate(1);
    let module = call.objects.get(loaded, name.into());
    if module.is_truthy() {
        return call.ret(module);
    }
    let resumed = |call: &mut Call| {
        let path = call.take_result();
        load_along(call, path)
    };
    let path = package_field(call.then(resumed), "path")?;
    load_along(call, path)
}

fn load_along(call: &mut Call, path: Value) -> NativeResult {
    let name = call.text(1)?;
    let path = call.objects.coerce_to_string(path).ok_or_else(|| call.error("'package.path' must be a string"))?;
    call.push(path);
    let file = search(call, name.bytes(), path.bytes(), (b".", DIRECTORY_SEPARATOR.as_bytes()))?
        .map_err(|tried| call.error([b"module '", name.bytes(), b"' not found:\n\t", tried.bytes()].concat()))?;
    call.push(file);
    let version = compile_file(call, name.bytes(), file.bytes())?;
    let version = version.map_err(|cause| super::searchers::load_error(call, name, file, &cause))?;
    call.stack.truncate(1);
    call.push(file);
    let globals = call.objects.globals().into();
    let loader = reload::loader(call, version, globals);
    let resumed = |call: &mut Call| {
        let module = call.take_result();
        finish_require(call, module)
    };
    let module = call.then(resumed).call(loader, &[name.into(), file.into()])?;
    finish_require(call, module)
}

fn finish_require(call: &mut Call, returned: Value) -> NativeResult {
    let (name, file, loaded) = (call.arg(1), call.arg(2), call.registry_table(LOADED)?);
    let module =
        [returned, call.objects.get(loaded, name)].into_iter().find(|value| !value.is_nil()).unwrap_or(Value::TRUE);
    call.set(loaded, name, module)?;
    call.ret_all(&[module, file])
}

/// Reads the file of a module again.
fn newest_version(call: &mut Call, name: &[u8]) -> Result<Compiled, Pending> {
    let refusal = |problem: &[u8]| Ok(Err([b"module '", name, b"' ", problem].concat()));
    let Some(version) = reload::loaded_version(call, name) else {
        return refusal(b"is not loaded as a reloadable module");
    };
    let Some(path) = version.source().name().strip_prefix(b"@") else { return refusal(b"was not loaded from a file") };
    compile_file(call, name, path)
}

fn reload(call: &mut Call) -> NativeResult {
    let names = (1..=call.count().max(1)).map(|number| call.text(number)).collect::<Result<Vec<_>, _>>()?;
    let versions = names.iter().map(|name| newest_version(call, name.bytes())).collect::<Result<Vec<_>, _>>()?;
    let versions: Result<Vec<_>, _> = versions.into_iter().collect();
    match versions.map_err(ReloadError::Failed).and_then(|versions| reload::reload(call, &versions)) {
        Ok(reports) => {
            reports.iter().try_for_each(|report| push_report(call, report))?;
            call.ret_from(names.len())
        }
        Err(ReloadError::Failed(message)) => {
            let message = call.new_string(&message)?;
            call.ret_all(&[Value::NIL, message.into()])
        }
        Err(ReloadError::OutOfMemory) => Err(call.out_of_memory()),
        Err(ReloadError::Halted) => Err(call.pending.raise_failure(Failure::Halt)),
    }
}

fn push_report(call: &mut Call, report: &Report) -> Result<(), Pending> {
    let (table, metatable) = (call.objects.new_table(8, 0), call.objects.new_table(1, 0));
    call.push(table);
    call.set_named(metatable, SHOW_REPORT.name, &SHOW_REPORT)?;
    call.objects.set_metatable(table.into(), Some(metatable));
    for (field, text) in [("module", &report.module), (SUMMARY, &report.to_string())] {
        let text = call.objects.string(text);
        call.set_named(table, field, text)?;
    }
    for (title, notes) in report.lists() {
        let list = call.objects.new_table(0, notes.len());
        call.set_named(table, title, list)?;
        for (key, note) in (1..).zip(notes) {
            let (entry, name) = (call.objects.new_table(4, 0), call.objects.string(&note.name));
            let reason = note.reason.as_ref().map(|reason| call.objects.string(reason));
            call.set_named(entry, "name", name)?;
            let module = call.objects.string(note.module.as_ref().unwrap_or(&report.module));
            call.set_named(entry, "module", module)?;
            call.set_named(entry, "line", i64::from(note.line))?;
            call.set_named(entry, "reason", reason)?;
            call.set_integer(list, key, entry.into())?;
        }
    }
    Ok(())
}

fn unload(call: &mut Call) -> NativeResult {
    let name = call.text(1)?;
    let was_loaded = reload::unload(call, name.bytes())?;
    call.ret(was_loaded)
}

fn undo(call: &mut Call) -> NativeResult {
    call.function(1)?;
    let values: Vec<_> = call.stack.values().iter().map(Slot::get).collect();
    reload::add_undo(call, &values)?;
    call.ret_from(1)
}
