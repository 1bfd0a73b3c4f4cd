//! Search paths: their defaults, their environment variables, and finding a file along one.

use memchr::memmem;

use crate::Context;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{LuaStr, Pending, Table, Value};
use crate::platform::{self, DIRECTORY_SEPARATOR, Device, OpenMode};
use crate::stdlib::buffer::Buffer;

/// Each path's field, its environment variable, and its default.
const PATHS: [(&str, &str, &str); 2] =
    [("path", "LUA_PATH", platform::DEFAULT_PATH), ("cpath", "LUA_CPATH", platform::DEFAULT_C_PATH)];

/// Sets a field to the path that the user has `given`, or else to its default.
fn set_path(
    context: &mut Context,
    package: Gc<Table>,
    field: &str,
    default: &str,
    given: Option<Vec<u8>>,
) -> Result<(), Pending> {
    let default = default.replace("{version}", context.objects.version.number());
    let path = match given {
        Some(given) => with_default(&given, default.as_bytes()),
        None => default.into_bytes(),
    };
    let path = context.objects.string(platform::expand_search_path(path));
    context.set_named(package, field, path)
}

pub(super) fn set_from_environment(context: &mut Context, package: Gc<Table>) -> Result<(), Pending> {
    PATHS.into_iter().try_for_each(|(field, variable, default)| {
        let own = platform::variable(context.objects.version.own_variable(variable).as_bytes());
        set_path(context, package, field, default, own.or_else(|| platform::variable(variable.as_bytes())))
    })
}

/// Gives `package.path` and `package.cpath` their defaults, as `lua -E` does, if the library is open.
pub fn ignore_environment(context: &mut Context) -> Result<(), Pending> {
    let loaded = context.registry_table(super::LOADED)?;
    let Some(package) = context.objects.get_named(loaded, "package").as_table() else { return Ok(()) };
    PATHS.into_iter().try_for_each(|(field, _, default)| set_path(context, package, field, default, None))
}

/// `given`, with `default` in place of its first `;;`.
fn with_default(given: &[u8], default: &[u8]) -> Vec<u8> {
    let Some(mark) = memmem::find(given, b";;") else { return given.to_vec() };
    let parts = [&given[..mark], default, &given[mark + 2..]];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(&b';')
}

/// Pushes `text` with `new` in place of every `old`, and gives it. All three are rooted.
fn push_replaced(call: &mut Call, text: &[u8], old: &[u8], new: &[u8]) -> Result<Gc<LuaStr>, Pending> {
    let (mut result, mut copied) = (Buffer::new(call), 0);
    for found in memmem::find_iter(text, old).take_while(|_| !old.is_empty()) {
        result.append(call, &text[copied..found])?;
        result.append(call, new)?;
        copied = found + old.len();
    }
    result.append(call, &text[copied..])?;
    let result = result.finish(call)?;
    call.push(result);
    Ok(result)
}

/// The first file along `path` that can be read, or else a message that lists the files tried. Either is pushed.
///
/// `name` stands in for each `?`, with `directory` in place of each `separator` in it. All of these are rooted.
pub(super) fn search(
    call: &mut Call,
    name: &[u8],
    path: &[u8],
    (separator, directory): (&[u8], &[u8]),
) -> Result<Result<Gc<LuaStr>, Gc<LuaStr>>, Pending> {
    let name = push_replaced(call, name, separator, directory)?;
    let candidates = push_replaced(call, path, b"?", name.bytes())?;
    let mut tried = Buffer::new(call);
    for file in candidates.bytes().split(|&byte| byte == b';') {
        call.poll()?;
        if Device::open(file, OpenMode::READ).is_ok() {
            let file = call.new_string(file)?;
            call.push(file);
            return Ok(Ok(file));
        }
        for piece in [if tried.len() == 0 { &b"no file '"[..] } else { b"\n\tno file '" }, file, b"'"] {
            tried.append(call, piece)?;
        }
    }
    let tried = tried.finish(call)?;
    call.push(tried);
    Ok(Err(tried))
}

pub(super) fn searchpath(call: &mut Call) -> NativeResult {
    let (name, path) = (call.text(1)?, call.text(2)?);
    let (separator, directory) = (call.optional(3, Call::text)?, call.optional(4, Call::text)?);
    let separator = separator.as_deref().map_or(&b"."[..], LuaStr::bytes);
    let directory = directory.as_deref().map_or(DIRECTORY_SEPARATOR.as_bytes(), LuaStr::bytes);
    match search(call, name.bytes(), path.bytes(), (separator, directory))? {
        Ok(file) => call.ret(file),
        Err(tried) => call.ret_all(&[Value::NIL, tried.into()]),
    }
}

#[cfg(test)]
mod tests {
    use super::with_default;

    #[test]
    fn a_double_semicolon_stands_for_the_default_path() {
        for (given, path) in [("a", "a"), (";;", "D"), ("a;;", "a;D"), (";;b", "D;b"), ("a;;b;;c", "a;D;b;;c")] {
            assert_eq!(with_default(given.as_bytes(), b"D"), path.as_bytes());
        }
    }
}
