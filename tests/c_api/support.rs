use std::ffi::{CStr, c_char};

use perilune::{JitMode, Lua, lua_CFunction};

/// A function of the C API's type. Its body is trusted to follow the manual.
macro_rules! c {
    (|$state:ident| $body:expr) => {{
        unsafe extern "C-unwind" fn function($state: *mut perilune::lua_State) -> std::ffi::c_int {
            // SAFETY: the tests follow the manual.
            unsafe { $body }
        }
        function as perilune::lua_CFunction
    }};
}

pub(crate) use c;

const STRESS: &[&str] = if cfg!(debug_assertions) { &["", "collect,verify,move", "resync"] } else { &["", "collect"] };

/// A runtime that has every library, and these functions as globals.
pub fn runtime(functions: &[(&str, lua_CFunction)]) -> Lua {
    // SAFETY: the scripts and the functions are the tests' own.
    unsafe {
        let lua = Lua::unsafe_new();
        for &(name, function) in functions {
            lua.globals().set(name, lua.create_c_function(function).unwrap()).unwrap();
        }
        lua
    }
}

/// Runs a script in each JIT mode, plainly and under stress. It runs several times, so that it gets compiled.
#[track_caller]
pub fn check(functions: &[(&str, lua_CFunction)], script: &str) {
    check_with(functions, |_| {}, script);
}

#[track_caller]
pub fn check_with(functions: &[(&str, lua_CFunction)], prepare: impl Fn(&Lua), script: &str) {
    for &mode in JitMode::AVAILABLE {
        for &stress in STRESS {
            let lua = runtime(functions);
            lua.set_jit_mode(mode).unwrap();
            if mode == JitMode::Tiered {
                lua.set_stress("heat=1").unwrap();
            }
            if !stress.is_empty() {
                lua.set_stress(stress).unwrap();
            }
            prepare(&lua);
            let script = lua.load(script).set_name("=test").into_function().unwrap();
            for _ in 0..3 {
                if let Err(error) = script.call::<()>(()) {
                    panic!("{mode:?}, {stress}: {error}");
                }
            }
        }
    }
}

/// # Safety
/// It is a C string.
pub unsafe fn text(text: *const c_char) -> String {
    // SAFETY: as the caller promises.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// Calls its first argument with the others, and returns all the results.
pub const CALL: (&str, lua_CFunction) = (
    "c_call",
    c!(|state| {
        use perilune::ffi::*;
        lua_call(state, lua_gettop(state) - 1, LUA_MULTRET);
        lua_gettop(state)
    }),
);

/// Calls its second argument in protected mode, with the first as the handler unless that is nil. The status comes last.
pub const PCALL: (&str, lua_CFunction) = (
    "c_pcall",
    c!(|state| {
        use perilune::ffi::*;
        let status = lua_pcall(state, lua_gettop(state) - 2, LUA_MULTRET, 1 - lua_isnil(state, 1));
        lua_checkstack(state, 1);
        lua_pushinteger(state, status.into());
        lua_gettop(state) - 1
    }),
);

pub const THROW: (&str, lua_CFunction) = ("c_throw", c!(|state| perilune::ffi::lua_error(state)));
