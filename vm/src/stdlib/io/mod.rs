//! The `io` library: opening files, and the default input and output.

mod file;
mod read;
mod sharing;
mod write;

use file::{File, METATABLE};
pub use sharing::{Adopt, View, accept_foreign_files, close_file, view_of};

use super::outcome::ret_failure;
use super::streams::{self, Standard};
use crate::Context;
use crate::native::{Call, NativeResult};
use crate::object::{Builtin, Pending, Tag, Value};
use crate::objects::Root;
use crate::platform::{self, Device, OpenMode};
use crate::text::format::write_address;

static FUNCTIONS: [Builtin; 11] = [
    Builtin::new("close", close),
    Builtin::new("flush", |call| default_file(call, Role::Output).and_then(|file| write::flush(call, file))),
    Builtin::new("input", |call| choose_default(call, Role::Input)),
    Builtin::new("lines", lines),
    Builtin::new("open", open_path),
    Builtin::new("output", |call| choose_default(call, Role::Output)),
    Builtin::new("popen", popen),
    Builtin::new("read", |call| default_file(call, Role::Input).and_then(|file| read::read(call, file, 1))),
    Builtin::new("tmpfile", tmpfile),
    Builtin::new("type", type_of),
    Builtin::new("write", |call| default_file(call, Role::Output).and_then(|file| write::write(call, file, 1))),
];

static METHODS: [Builtin; 7] = [
    Builtin::new("close", close_file),
    Builtin::new("flush", |call| File::open_argument(call).and_then(|file| write::flush(call, file))),
    Builtin::new("lines", |call| File::open_argument(call).and_then(|_| read::lines(call, false))),
    Builtin::new("read", |call| File::open_argument(call).and_then(|file| read::read(call, file, 2))),
    Builtin::new("seek", write::seek),
    Builtin::new("setvbuf", write::setvbuf),
    Builtin::new("write", |call| File::open_argument(call).and_then(|file| write::write(call, file, 2))),
];

static METAMETHODS: [Builtin; 3] =
    [Builtin::new("__close", release), Builtin::new("__gc", release), Builtin::new("__tostring", describe)];

#[derive(Clone, Copy)]
enum Role {
    Input,
    Output,
}

/// The default file of each role, once the library is open.
#[derive(Default)]
struct Defaults(Option<[Root; 2]>);

/// Opens the library.
pub fn open(context: &mut Context) -> Result<(), Pending> {
    let library = context.new_library("io", &FUNCTIONS)?;
    let (metatable, methods) = (context.registry_table(METATABLE)?, context.objects.new_dictionary(METHODS.len()));
    context.add_builtins(methods, &METHODS)?;
    context.add_builtins(metatable, &METAMETHODS)?;
    context.set_named(metatable, "__index", methods)?;
    let name = context.objects.string(METATABLE);
    context.set_named(metatable, "__name", name)?;
    let mut files = [Value::NIL; 3];
    for (name, which) in [("stdin", Standard::Input), ("stdout", Standard::Output), ("stderr", Standard::Error)] {
        files[which as usize] = File::standard(context, which)?.into();
        context.set_named(library, name, files[which as usize])?;
    }
    let roots = [context.objects.roots.add(files[0]), context.objects.roots.add(files[1])];
    for replaced in context.extensions.get::<Defaults>().0.replace(roots).into_iter().flatten() {
        context.objects.roots.release(replaced);
    }
    Ok(())
}

#[inline]
fn default_root(call: &mut Call, role: Role) -> Root {
    call.extensions.get::<Defaults>().0.expect("the library is open")[role as usize]
}

fn default_value(call: &mut Call, role: Role) -> Value {
    let root = default_root(call, role);
    call.objects.roots.get(root)
}

/// The default file of `role`, which must be open.
#[inline]
fn default_file(call: &mut Call, role: Role) -> Result<File, Pending> {
    let file = default_value(call, role);
    File::of(call, file)?.filter(File::is_open).ok_or_else(|| {
        call.error(match role {
            Role::Input => "default input file is closed",
            Role::Output => "default output file is closed",
        })
    })
}

fn choose_default(call: &mut Call, role: Role) -> NativeResult {
    let file = match (call.arg(1).tag(), role) {
        (Tag::Nil, _) => default_value(call, role),
        (Tag::String | Tag::Integer | Tag::Float, Role::Input) => open_or_throw(call, OpenMode::READ)?.into(),
        (Tag::String | Tag::Integer | Tag::Float, Role::Output) => open_or_throw(call, OpenMode::WRITE)?.into(),
        _ => File::open_argument(call)?.into(),
    };
    let root = default_root(call, role);
    call.objects.roots.set(root, file);
    call.ret(file)
}

/// Opens the file that the first argument names.
fn open_or_throw(call: &mut Call, mode: OpenMode) -> Result<File, Pending> {
    let path = call.text(1)?;
    match Device::open(path.bytes(), mode) {
        Ok(device) => File::new(call, device),
        Err(error) => {
            let (cause, _) = platform::describe(&error);
            Err(call.error([b"cannot open file '", path.bytes(), b"' (", cause.as_bytes(), b")"].concat()))
        }
    }
}

fn ret_opened(call: &mut Call, device: std::io::Result<Device>, path: Option<&[u8]>) -> NativeResult {
    let file = match device {
        Ok(device) => File::new(call, device)?,
        Err(error) => return ret_failure(call, &error, path),
    };
    call.ret(file)
}

fn open_path(call: &mut Call) -> NativeResult {
    let (path, mode) = (call.text(1)?, call.optional(2, Call::text)?);
    let mode = mode.map_or(Some(OpenMode::READ), |mode| OpenMode::parse(mode.bytes()));
    let mode = mode.ok_or_else(|| call.bad_argument(2, "invalid mode"))?;
    ret_opened(call, Device::open(path.bytes(), mode), Some(path.bytes()))
}

fn popen(call: &mut Call) -> NativeResult {
    let (command, mode) = (call.text(1)?, call.optional(2, Call::text)?);
    let mode = mode.map_or(Some(OpenMode::READ), |mode| OpenMode::parse_for_command(mode.bytes()));
    let mode = mode.ok_or_else(|| call.bad_argument(2, "invalid mode"))?;
    // The command may read what has been written so far, and its own output must come after it.
    streams::flush_all(call);
    ret_opened(call, Device::spawn(command.bytes(), mode), Some(command.bytes()))
}

fn tmpfile(call: &mut Call) -> NativeResult {
    ret_opened(call, platform::temporary_file().map(|file| Device::File(file, OpenMode::SCRATCH)), None)
}

fn close(call: &mut Call) -> NativeResult {
    if call.count() == 0 {
        let output = default_value(call, Role::Output);
        call.push(output);
    }
    close_file(call)
}

fn lines(call: &mut Call) -> NativeResult {
    let has_path = !call.arg(1).is_nil();
    let file = if has_path { open_or_throw(call, OpenMode::READ)?.into() } else { default_value(call, Role::Input) };
    call.resize(call.count().max(1));
    call.set_arg(1, file);
    File::open_argument(call)?;
    read::lines(call, has_path)
}

fn type_of(call: &mut Call) -> NativeResult {
    let value = call.any(1)?;
    let name =
        File::of(call, value)?.map(|file| call.objects.string(if file.is_open() { "file" } else { "closed file" }));
    call.ret(name)
}

fn release(call: &mut Call) -> NativeResult {
    let file = File::argument(call)?;
    if file.is_open() {
        file.close(call)?;
    }
    call.ret_none()
}

fn describe(call: &mut Call) -> NativeResult {
    let address = call.arg(1).to_pointer().unwrap_or(0);
    let is_open = File::argument(call)?.is_open();
    let text = call.objects.compose_string(|_, text| {
        text.extend_from_slice(b"file (");
        if is_open {
            write_address(text, address)
        } else {
            text.extend_from_slice(b"closed")
        }
        text.push(b')');
    });
    call.ret(text)
}
