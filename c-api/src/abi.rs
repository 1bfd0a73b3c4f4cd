//! The types and constants that a module has compiled in. Their layouts and values are PUC Lua 5.4's, and cannot change.

use std::ffi::{c_char, c_int, c_uchar, c_ushort, c_void};
use std::marker::{PhantomData, PhantomPinned};

/// A coroutine, and through it a whole runtime.
#[repr(C)]
pub struct lua_State {
    _opaque: [u8; 0],
    _marker: PhantomData<(*mut u8, PhantomPinned)>,
}

pub type lua_Number = f64;
pub type lua_Integer = i64;
pub type lua_Unsigned = u64;
pub type lua_KContext = isize;

pub type lua_CFunction = unsafe extern "C-unwind" fn(state: *mut lua_State) -> c_int;
pub type lua_KFunction =
    unsafe extern "C-unwind" fn(state: *mut lua_State, status: c_int, context: lua_KContext) -> c_int;
pub type lua_Hook = unsafe extern "C-unwind" fn(state: *mut lua_State, record: *mut lua_Debug);
pub type lua_Reader =
    unsafe extern "C-unwind" fn(state: *mut lua_State, data: *mut c_void, size: *mut usize) -> *const c_char;
pub type lua_Writer =
    unsafe extern "C-unwind" fn(state: *mut lua_State, piece: *const c_void, size: usize, data: *mut c_void) -> c_int;
pub type lua_WarnFunction = unsafe extern "C-unwind" fn(data: *mut c_void, piece: *const c_char, continues: c_int);
pub type lua_Alloc = unsafe extern "C" fn(data: *mut c_void, block: *mut c_void, old: usize, new: usize) -> *mut c_void;

/// What `lua_getinfo` reports.
#[repr(C)]
pub struct lua_Debug {
    pub event: c_int,
    pub name: *const c_char,
    pub namewhat: *const c_char,
    pub what: *const c_char,
    pub source: *const c_char,
    pub srclen: usize,
    pub currentline: c_int,
    pub linedefined: c_int,
    pub lastlinedefined: c_int,
    pub nups: c_uchar,
    pub nparams: c_uchar,
    pub isvararg: c_char,
    pub istailcall: c_char,
    pub ftransfer: c_ushort,
    pub ntransfer: c_ushort,
    pub short_src: [c_char; LUA_IDSIZE],
    pub(crate) call: CallId,
}

/// Names a call by its level, as seen from the frame that was then on top. So it stays right while calls are added.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(crate) struct CallId {
    pub frame: u32,
    pub level: u32,
}

/// An entry of the list that `luaL_setfuncs` takes.
#[repr(C)]
pub struct luaL_Reg {
    pub name: *const c_char,
    pub func: lua_CFunction,
}

/// A string under construction. It points into itself, and so must not move.
#[repr(C)]
pub struct luaL_Buffer {
    pub b: *mut c_char,
    pub size: usize,
    pub n: usize,
    pub L: *mut lua_State,
    pub init: [c_char; LUAL_BUFFERSIZE],
}

/// The start of a userdata that the `io` library takes for a file. It is closed if `closef` is null.
#[repr(C)]
pub struct luaL_Stream {
    pub f: *mut libc::FILE,
    pub closef: Option<lua_CFunction>,
}

const _: () = assert!(size_of::<lua_Debug>() == 136 && size_of::<luaL_Buffer>() == 1056);

macro_rules! constants {
    ($type:ty: $($name:ident = $value:expr),* $(,)?) => { $(pub const $name: $type = $value;)* };
}

constants! { c_int: LUA_VERSION_NUM = 504, LUA_MULTRET = -1, LUA_MINSTACK = 20, LUAI_MAXSTACK = 1_000_000 }
constants! { c_int: LUA_REGISTRYINDEX = -LUAI_MAXSTACK - 1000, LUA_MAX_UPVALUES = 255, LUA_NOREF = -2, LUA_REFNIL = -1 }
constants! { lua_Integer: LUA_RIDX_MAINTHREAD = 1, LUA_RIDX_GLOBALS = 2, LUA_RIDX_LAST = LUA_RIDX_GLOBALS }
constants! { usize: LUA_EXTRASPACE = size_of::<usize>(), LUA_IDSIZE = 60, LUAL_BUFFERSIZE = 1024 }
constants! { usize: LUAL_NUMSIZES = size_of::<lua_Integer>() * 16 + size_of::<lua_Number>() }
constants! { &[u8]: LUA_SIGNATURE = b"\x1bLua" }
constants! { c_int:
    LUA_OK = 0, LUA_YIELD = 1, LUA_ERRRUN = 2, LUA_ERRSYNTAX = 3, LUA_ERRMEM = 4, LUA_ERRERR = 5, LUA_ERRFILE = 6,
}
constants! { c_int:
    LUA_TNONE = -1, LUA_TNIL = 0, LUA_TBOOLEAN = 1, LUA_TLIGHTUSERDATA = 2, LUA_TNUMBER = 3, LUA_TSTRING = 4,
    LUA_TTABLE = 5, LUA_TFUNCTION = 6, LUA_TUSERDATA = 7, LUA_TTHREAD = 8, LUA_NUMTYPES = 9,
}
constants! { c_int:
    LUA_OPADD = 0, LUA_OPSUB = 1, LUA_OPMUL = 2, LUA_OPMOD = 3, LUA_OPPOW = 4, LUA_OPDIV = 5, LUA_OPIDIV = 6,
    LUA_OPBAND = 7, LUA_OPBOR = 8, LUA_OPBXOR = 9, LUA_OPSHL = 10, LUA_OPSHR = 11, LUA_OPUNM = 12, LUA_OPBNOT = 13,
}
constants! { c_int: LUA_OPEQ = 0, LUA_OPLT = 1, LUA_OPLE = 2 }
constants! { c_int:
    LUA_GCSTOP = 0, LUA_GCRESTART = 1, LUA_GCCOLLECT = 2, LUA_GCCOUNT = 3, LUA_GCCOUNTB = 4, LUA_GCSTEP = 5,
    LUA_GCSETPAUSE = 6, LUA_GCSETSTEPMUL = 7, LUA_GCISRUNNING = 9, LUA_GCGEN = 10, LUA_GCINC = 11,
}
constants! { c_int: LUA_HOOKCALL = 0, LUA_HOOKRET = 1, LUA_HOOKLINE = 2, LUA_HOOKCOUNT = 3, LUA_HOOKTAILCALL = 4 }
constants! { c_int: LUA_MASKCALL = 1, LUA_MASKRET = 2, LUA_MASKLINE = 4, LUA_MASKCOUNT = 8 }
constants! { *const c_char:
    LUA_GNAME = c"_G".as_ptr(), LUA_LOADED_TABLE = c"_LOADED".as_ptr(), LUA_PRELOAD_TABLE = c"_PRELOAD".as_ptr(),
    LUA_FILEHANDLE = c"FILE*".as_ptr(), LUA_COLIBNAME = c"coroutine".as_ptr(), LUA_TABLIBNAME = c"table".as_ptr(),
    LUA_IOLIBNAME = c"io".as_ptr(), LUA_OSLIBNAME = c"os".as_ptr(), LUA_STRLIBNAME = c"string".as_ptr(),
    LUA_UTF8LIBNAME = c"utf8".as_ptr(), LUA_MATHLIBNAME = c"math".as_ptr(), LUA_DBLIBNAME = c"debug".as_ptr(),
    LUA_LOADLIBNAME = c"package".as_ptr(),
}
