//! The four standard entries of `package.searchers`. Each has the `package` table as its upvalue.

use super::libraries::{LibraryError, opener_in};
use super::paths::search;
use super::{PRELOAD, hot, package_field};
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{LuaStr, NativeFn, Pending, Value};
use crate::platform::DIRECTORY_SEPARATOR;
use crate::stdlib::base::compile_file;

pub(super) const SEARCHERS: [NativeFn; 4] = [preloaded, lua_module, start::<CModule>, start::<CRoot>];

fn preloaded(call: &mut Call) -> NativeResult {
    fn answer(call: &mut Call, loader: Value) -> NativeResult {
        if loader.is_nil() {
            let message = [b"no field package.preload['", call.text(1)?.bytes(), b"']"].concat();
            let message = call.new_string(&message)?;
            return call.ret(message);
        }
        let origin = call.objects.string(":preload:");
        call.ret_all(&[loader, origin.into()])
    }
    let resumed = |call: &mut Call| {
        let loader = call.take_result();
        answer(call, loader)
    };
    let (name, preload) = (call.text(1)?, call.registry_table(PRELOAD)?);
    let loader = call.then(resumed).index(preload.into(), name.into())?;
    answer(call, loader)
}

/// A searcher that looks for a file along one of the paths.
trait FileSearcher {
    /// The field of `package` that holds the path.
    const PATH: &str;

    /// The part of a module's name that names its file, if this searcher applies to it.
    fn stem(name: &[u8]) -> Option<&[u8]> {
        Some(name)
    }

    /// The loader in a file that exists, or why the file is broken. Nil if the search goes on.
    fn load(call: &mut Call, name: &[u8], file: Gc<LuaStr>) -> Result<Result<Value, Vec<u8>>, Pending>;
}

struct LuaModule;
struct CModule;
/// A C library that may hold several modules, named by what comes before their first dot.
struct CRoot;

impl FileSearcher for LuaModule {
    const PATH: &str = "path";

    fn load(call: &mut Call, _name: &[u8], file: Gc<LuaStr>) -> Result<Result<Value, Vec<u8>>, Pending> {
        let loaded = compile_file(call, Some(file.bytes()), b"bt")?.map_err(|error| error.into_message());
        let globals = call.objects.globals().into();
        Ok(loaded.map(|prototype| call.objects.instantiate(prototype, globals).into()))
    }
}

impl FileSearcher for CModule {
    const PATH: &str = "cpath";

    fn load(call: &mut Call, name: &[u8], file: Gc<LuaStr>) -> Result<Result<Value, Vec<u8>>, Pending> {
        Ok(opener_in(call, file, name).map_err(LibraryError::into_message))
    }
}

impl FileSearcher for CRoot {
    const PATH: &str = "cpath";

    fn stem(name: &[u8]) -> Option<&[u8]> {
        memchr::memchr(b'.', name).map(|dot| &name[..dot])
    }

    fn load(call: &mut Call, name: &[u8], file: Gc<LuaStr>) -> Result<Result<Value, Vec<u8>>, Pending> {
        Ok(match opener_in(call, file, name) {
            Err(LibraryError::Function(_)) => Ok(Value::NIL),
            outcome => outcome.map_err(LibraryError::into_message),
        })
    }
}

/// `perilune.hot` reads files along `package.path`, so only a script that has this searcher can have it.
fn lua_module(call: &mut Call) -> NativeResult {
    if call.text(1)?.bytes() != hot::NAME {
        return start::<LuaModule>(call);
    }
    let package = call.upvalue(0);
    let loader = call.objects.new_native(hot::open, &[package], None);
    call.ret(loader)
}

fn start<Searcher: FileSearcher>(call: &mut Call) -> NativeResult {
    let resumed = |call: &mut Call| {
        let path = call.take_result();
        search_along::<Searcher>(call, path)
    };
    call.text(1)?;
    let path = package_field(call.then(resumed), Searcher::PATH)?;
    search_along::<Searcher>(call, path)
}

fn search_along<Searcher: FileSearcher>(call: &mut Call, path: Value) -> NativeResult {
    let name = call.text(1)?;
    let Some(stem) = Searcher::stem(name.bytes()) else { return call.ret_none() };
    let path = call.objects.coerce_to_string(path);
    let path = path.ok_or_else(|| call.error(format!("'package.{}' must be a string", Searcher::PATH)))?;
    call.push(path);
    let file = match search(call, stem, path.bytes(), (b".", DIRECTORY_SEPARATOR.as_bytes()))? {
        Ok(file) => file,
        Err(tried) => return call.ret(tried),
    };
    call.push(file);
    let loader = Searcher::load(call, name.bytes(), file)?.map_err(|cause| load_error(call, name, file, &cause))?;
    if loader.is_nil() {
        let complaint =
            call.new_string(&[b"no module '", name.bytes(), b"' in file '", file.bytes(), b"'"].concat())?;
        return call.ret(complaint);
    }
    call.ret_all(&[loader, file.into()])
}

pub(super) fn load_error(call: &mut Call, name: Gc<LuaStr>, file: Gc<LuaStr>, cause: &[u8]) -> Pending {
    call.error([b"error loading module '", name.bytes(), b"' from file '", file.bytes(), b"':\n\t", cause].concat())
}
