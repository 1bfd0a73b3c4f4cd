//! The `package` library and `require`.

mod hot;
mod paths;
mod require;
mod searchers;

pub use paths::ignore_environment;

use crate::Context;
use crate::native::{Call, NativeResult};
use crate::object::{Builtin, Pending, Value};
use crate::objects::LOADED;
use crate::platform::DIRECTORY_SEPARATOR;

/// Why no C module can be loaded.
const NO_C_MODULES: &str = "Perilune does not load C modules";

/// The keys of `package.loaded` and `package.preload` in the registry, which keeps them whatever scripts assign.
const PRELOAD: &str = "_PRELOAD";

static FUNCTIONS: [Builtin; 2] = [Builtin::new("loadlib", loadlib), Builtin::new("searchpath", paths::searchpath)];

/// Opens the library, and adds `require` to the globals.
pub fn open(context: &mut Context) -> Result<(), Pending> {
    let package = context.new_library("package", &FUNCTIONS)?;
    for (name, key) in [("loaded", LOADED), ("preload", PRELOAD)] {
        let table = context.registry_table(key)?;
        context.set_named(package, name, table)?;
    }
    let config = context.objects.string(format!("{DIRECTORY_SEPARATOR}\n;\n?\n!\n-\n"));
    context.set_named(package, "config", config)?;
    paths::set_from_environment(context, package)?;
    let list = context.objects.new_table(0, searchers::SEARCHERS.len());
    for (key, searcher) in (1..).zip(searchers::SEARCHERS) {
        let searcher = context.objects.new_native(searcher, &[package.into()], None);
        context.set_integer(list, key, searcher.into())?;
    }
    context.set_named(package, "searchers", list)?;
    let require = context.objects.new_native(require::require, &[package.into()], None);
    context.set_named(context.objects.globals(), "require", require)
}

fn loadlib(call: &mut Call) -> NativeResult {
    call.text(1)?;
    call.text(2)?;
    let (message, place) = (call.objects.string(NO_C_MODULES), call.objects.string("absent"));
    call.ret_all(&[Value::NIL, message.into(), place.into()])
}

/// Reads a field of the `package` table, which is the running function's upvalue. It may run script code.
fn package_field(call: &mut Call, name: &str) -> Result<Value, Pending> {
    let (package, key) = (call.upvalue(0), call.objects.string(name));
    call.index(package, key.into())
}
