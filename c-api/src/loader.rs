//! Opening C libraries, and saying why one will not do. A library stays loaded until the process ends.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::NonNull;

use perilune_vm::Context;
use perilune_vm::object::Value;
use perilune_vm::stdlib::package::{LibraryError, set_library_loader};
use perilune_vm::version::LuaVersion;

use crate::abi::lua_CFunction;
use crate::function::c_function;

const NOT_EXPORTED: &str = "this program does not export Lua's C API to its modules: add \
    `println!(\"cargo::rustc-link-arg=-Wl,--export-dynamic-symbol=lua*\");` to the `main` of its build.rs";

/// The functions that other versions of Lua export and 5.4 does not, by the newest version that has them. Newer ones come first.
const OTHER_VERSIONS: [(&str, &str); 4] = [
    ("5.5", "lua_pushexternalstring lua_numbertocstring luaL_openselectedlibs luaL_makeseed luaL_alloc"),
    (
        "5.1 or LuaJIT",
        "lua_call lua_pcall lua_cpcall lua_yield lua_tointeger lua_tonumber lua_objlen lua_equal lua_lessthan lua_getfenv \
         lua_setfenv luaL_register luaL_typerror luaL_findtable luaL_loadbuffer luaL_loadfile luaL_prepbuffer",
    ),
    (
        "5.2 or older",
        "lua_insert lua_remove lua_replace lua_getctx lua_pushunsigned lua_tounsignedx luaL_checkunsigned luaL_optunsigned",
    ),
    ("5.3 or older", "lua_newuserdata lua_getuservalue lua_setuservalue luaL_openlib luaL_pushmodule"),
];

/// Lets `require` and `package.loadlib` load C libraries.
///
/// # Safety
/// A script can then run any native code.
pub unsafe fn allow_libraries(context: &mut Context) {
    set_library_loader(context, load);
}

/// Refuses a runtime of another version than the one whose API this is.
pub fn check_version(context: &Context) -> Result<(), String> {
    match context.objects.version {
        LuaVersion::Lua54 => Ok(()),
        other => Err(format!("C code runs only under Lua 5.4, and this runtime is {other}")),
    }
}

fn load(context: &mut Context, path: &[u8], name: &[u8]) -> Result<Value, LibraryError> {
    check_version(context).map_err(|message| LibraryError::Open(message.into()))?;
    let is_for_symbols = name == b"*";
    let library =
        open(path, if is_for_symbols { libc::RTLD_GLOBAL } else { libc::RTLD_LOCAL }).map_err(LibraryError::Open)?;
    if is_for_symbols {
        return Ok(Value::TRUE);
    }
    let function = library.find(name).map_err(LibraryError::Function)?;
    // SAFETY: whoever allowed libraries trusts scripts to name only functions of this type.
    Ok(unsafe { c_function(context, std::mem::transmute::<NonNull<c_void>, lua_CFunction>(function)) })
}

fn open(path: &[u8], scope: c_int) -> Result<Library, Vec<u8>> {
    if !Library::open(None, libc::RTLD_LOCAL).is_ok_and(|program| program.has("lua_newuserdatauv")) {
        return Err(NOT_EXPORTED.into());
    }
    crate::files::share_standard_output();
    let library = Library::open(Some(&before_nul(path)), scope).map_err(|message| {
        let words: Vec<_> = message.split(|&byte| !(byte.is_ascii_alphanumeric() || byte == b'_')).collect();
        let version = version_with(|name| words.contains(&name.as_bytes()));
        version.map_or(message.clone(), |version| [built_for(version).as_bytes(), b" (", &message, b")"].concat())
    })?;
    // One that is linked to a Lua of its own lacks no symbol, but would mix that one's functions with ours.
    match version_with(|name| library.has(name)).filter(|_| library.has("lua_gettop")) {
        Some(version) => Err(built_for(version).into()),
        None => Ok(library),
    }
}

fn version_with(mut has: impl FnMut(&str) -> bool) -> Option<&'static str> {
    OTHER_VERSIONS.iter().find(|(_, names)| names.split(' ').any(&mut has)).map(|&(version, _)| version)
}

pub fn built_for(version: &str) -> String {
    format!("the module was built for Lua {version}, and needs to be built for Lua 5.4")
}

/// Text as C would read it.
pub fn before_nul(bytes: &[u8]) -> CString {
    CString::new(&bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]).expect("no NUL is left")
}

struct Library(NonNull<c_void>);

impl Library {
    /// Without a path, it is the program and what that has made global.
    fn open(path: Option<&CStr>, scope: c_int) -> Result<Self, Vec<u8>> {
        // SAFETY: the path is a C string or null. Whoever allowed libraries trusts their initialisers.
        let handle = unsafe { libc::dlopen(path.map_or(std::ptr::null(), CStr::as_ptr), libc::RTLD_NOW | scope) };
        NonNull::new(handle).map(Self).ok_or_else(last_error)
    }

    /// A symbol of the library, or of one that it is linked to.
    fn find(&self, name: &[u8]) -> Result<NonNull<c_void>, Vec<u8>> {
        // SAFETY: the library is open, and the name is a C string.
        NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), before_nul(name).as_ptr()) }).ok_or_else(last_error)
    }

    fn has(&self, name: &str) -> bool {
        self.find(name.as_bytes()).is_ok()
    }
}

fn last_error() -> Vec<u8> {
    // SAFETY: the message is a C string or null, which lasts until this thread next uses the loader.
    unsafe { NonNull::new(libc::dlerror()).map_or(c"the symbol is null", |message| CStr::from_ptr(message.as_ptr())) }
        .to_bytes()
        .into()
}
