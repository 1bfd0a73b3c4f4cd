//! Runtimes that C makes for itself, and the settings of any runtime.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::io::Write;
use std::ptr::null_mut;
use std::sync::OnceLock;

use perilune_vm::runtime::WarnFn;
use perilune_vm::stdlib::streams;
use perilune_vm::{Context, Runtime};

use crate::abi::*;
use crate::api::Api;
use crate::export::{infallible, safety};
use crate::loader::before_nul;
use crate::state::State;

/// What Lua 5.4 answers for a limit that it no longer lets anyone change.
const C_STACK_LIMIT: c_int = 200;

static SETUP: OnceLock<fn(&mut Context)> = OnceLock::new();

/// Has `setup` prepare every runtime that C makes from now on. It is how they get a JIT.
pub fn set_state_setup(setup: fn(&mut Context)) {
    SETUP.get_or_init(|| setup);
}

/// What C has to say about a runtime's memory.
pub struct Ownership {
    /// The runtime itself, if C has made it.
    runtime: Cell<Option<Runtime>>,
    /// It is only for modules to use. The heap needs blocks of its own alignment, and takes them from the system.
    allocator: Cell<(lua_Alloc, *mut c_void)>,
}

impl Default for Ownership {
    fn default() -> Self {
        Self { runtime: Cell::new(None), allocator: Cell::new((reallocate, null_mut())) }
    }
}

unsafe extern "C" fn reallocate(_: *mut c_void, block: *mut c_void, _: usize, size: usize) -> *mut c_void {
    // SAFETY: the block is null, or came from here.
    unsafe {
        if size > 0 {
            return libc::realloc(block, size);
        }
        libc::free(block);
    }
    null_mut()
}

/// The identification that PUC Lua exports.
#[unsafe(no_mangle)]
pub static lua_ident: [u8; 32] = *b"$LuaVersion: Perilune Lua 5.4 $\0";

#[doc = safety!()]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lua_version(_state: *mut lua_State) -> lua_Number {
    LUA_VERSION_NUM.into()
}

#[doc = safety!()]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lua_setcstacklimit(_state: *mut lua_State, _limit: std::ffi::c_uint) -> c_int {
    C_STACK_LIMIT
}

#[doc = safety!()]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lua_newstate(allocator: lua_Alloc, data: *mut c_void) -> *mut lua_State {
    // SAFETY: this crate keeps the vm's rules, as far as its caller keeps the manual's.
    let mut runtime = unsafe { Runtime::new() };
    // SAFETY: native code has made it.
    unsafe { crate::allow_libraries(&mut runtime) };
    SETUP.get().inspect(|setup| setup(&mut runtime));
    runtime.stack.truncate(0);
    let main = runtime.stack.thread();
    let state = State::of(&mut runtime, main);
    let ownership = &state.global().ownership;
    ownership.allocator.set((allocator, data));
    ownership.runtime.set(Some(runtime));
    state.as_ptr()
}

#[doc = safety!()]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn luaL_newstate() -> *mut lua_State {
    // SAFETY: the allocator is one, and the state is new.
    let state = unsafe { State::at(lua_newstate(reallocate, null_mut())) };
    state.with("luaL_newstate", |lua| lua.warn = Some(standard_warnings()));
    state.as_ptr()
}

/// Writes warnings to standard error, between `@on` and `@off`.
fn standard_warnings() -> WarnFn {
    let (mut are_on, mut is_unfinished) = (false, false);
    Box::new(move |piece, continues| {
        let is_first = !std::mem::replace(&mut is_unfinished, continues);
        if is_first && !continues && piece.starts_with(b"@") {
            are_on = piece == b"@on" || are_on && piece != b"@off";
        } else if are_on {
            let (start, end) = (if is_first { "Lua warning: " } else { "" }, if continues { "" } else { "\n" });
            _ = std::io::stderr().write_all(&[start.as_bytes(), piece, end.as_bytes()].concat());
        }
    })
}

#[doc = safety!()]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lua_close(state: *mut lua_State) {
    // SAFETY: the caller follows the manual.
    let state = unsafe { State::at(state) };
    // A host's runtime is the host's to close.
    let Some(mut runtime) = state.global().ownership.runtime.take() else { return };
    let is_in_use = !runtime.dispatchers.is_idle();
    runtime.shut_down();
    streams::flush_all(&mut runtime);
    if is_in_use {
        // Its own C function has closed it, as one does that is about to exit. Frames of the vm still refer to it.
        std::mem::forget(runtime);
    }
}

/// The panic function of a state that has been given none.
pub unsafe extern "C-unwind" fn report_panic(state: *mut lua_State) -> c_int {
    // SAFETY: it is called as a panic function, with the error on top.
    let error = unsafe { State::at(state) }.with("lua_atpanic", |lua| lua.value(-1)).as_string();
    let message = error.as_deref().map_or(&b"error object is not a string"[..], |message| message.bytes());
    _ = std::io::stderr().write_all(&[b"PANIC: unprotected error in call to Lua API (", message, b")\n"].concat());
    0
}

infallible!(
    fn lua_atpanic(lua: &mut Api, function: lua_CFunction) -> lua_CFunction {
        lua.global().panic.replace(Some(function)).unwrap_or(report_panic)
    }

    fn lua_getallocf(lua: &mut Api, data: *mut *mut c_void) -> lua_Alloc {
        let (allocator, own_data) = lua.global().ownership.allocator.get();
        data.set(own_data);
        allocator
    }

    fn lua_setallocf(lua: &mut Api, allocator: lua_Alloc, data: *mut c_void) {
        lua.global().ownership.allocator.set((allocator, data));
    }

    fn lua_setwarnf(lua: &mut Api, function: Option<lua_WarnFunction>, data: *mut c_void) {
        lua.warn = Some(Box::new(move |piece, continues| {
            // SAFETY: it was given as a warning function, with this data.
            function.inspect(|function| unsafe { function(data, before_nul(piece).as_ptr(), continues.into()) });
        }));
    }

    fn lua_warning(lua: &mut Api, piece: *const c_char, continues: c_int) {
        lua.emit_warning(piece.bytes(), continues != 0);
    }
);
