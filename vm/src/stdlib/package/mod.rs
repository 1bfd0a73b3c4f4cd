//! The `package` library and `require`.

mod hot;
mod libraries;
mod paths;
mod require;
mod searchers;

pub use libraries::{LibraryError, LibraryLoader, has_library_loader, set_library_loader};
pub use paths::ignore_environment;

use crate::Context;
use crate::native::Call;
use crate::object::{Builtin, Pending, Value};
use crate::objects::LOADED;
use crate::platform::DIRECTORY_SEPARATOR;

/// The keys of `package.loaded` and `package.preload` in the registry, which keeps them whatever scripts assign.
pub(super) const PRELOAD: &str = "_PRELOAD";

static FUNCTIONS: [Builtin; 2] =
    [Builtin::new("loadlib", libraries::loadlib), Builtin::new("searchpath", paths::searchpath)];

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

/// A `require` that finds only what is loaded or preloaded. It is not rooted.
pub(super) fn require_without_files(context: &mut Context) -> Result<Value, Pending> {
    let (package, list) = (context.objects.new_dictionary(1), context.objects.new_table(0, 1));
    let preloaded = context.objects.new_native(searchers::SEARCHERS[0], &[package.into()], None);
    context.set_integer(list, 1, preloaded.into())?;
    context.set_named(package, "searchers", list)?;
    Ok(context.objects.new_native(require::require, &[package.into()], None).into())
}

/// Reads a field of the `package` table, which is the running function's upvalue. It may run script code.
fn package_field(call: &mut Call, name: &str) -> Result<Value, Pending> {
    let (package, key) = (call.upvalue(0), call.objects.string(name));
    call.index(package, key.into())
}
