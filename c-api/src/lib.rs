//! Lua 5.4's C API over Perilune's vm, binary compatible with PUC Lua's, so that its C modules load unchanged.
//!
//! Hosts depend on the `perilune` crate, whose `c-modules` feature exports [`ffi`]. The rest may change in any release.
//!
//! `lua_error` must not return, yet nothing here unwinds or jumps over a frame of the runtime's:
//!
//! 1. C is entered only by `gate`, through a trampoline that saves the callee-saved registers and the stack pointer.
//! 2. A function that can fail is a naked stub around ordinary Rust, which fills the vm's signal slot and **returns**.
//! 3. If it has failed, the stub restores the trampoline's registers and returns from that. Only C's frames are skipped.
//!
//! The vm then sees an `Err(Pending)`, as from any builtin. A yield and a halt leave in the same way.
//!
//! C's stack is the frame of a native function, so all that it holds is rooted. Allocation never collects in the vm, so the
//! functions that allocate poll, once their result is on the stack.

#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#![allow(non_camel_case_types, non_snake_case, reason = "the names are those of Lua's manual")]

mod abi;
mod api;
#[cfg_attr(target_arch = "x86_64", path = "arch/x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "arch/aarch64.rs")]
mod arch;
mod auxiliary;
mod basic;
mod export;
mod files;
mod format;
mod function;
mod gate;
mod loader;
mod macros;
mod state;

pub use basic::states::set_state_setup;
pub use function::{c_function, run_closure};
pub use loader::{allow_libraries, check_version};

/// All of `lua.h`, `lauxlib.h` and `lualib.h`, with the names and types that `mlua::ffi` has.
///
/// Section 4 of Lua 5.4's manual describes each item. A function that raises an error skips its caller's frames without
/// running their destructors.
pub mod ffi {
    use std::ffi::{c_char, c_int};

    pub use crate::abi::*;
    pub use crate::auxiliary::*;
    pub use crate::basic::*;
    pub use crate::macros::*;

    // Rust cannot define these with the types that it should call them by.
    unsafe extern "C-unwind" {
        pub fn lua_error(state: *mut lua_State) -> !;
        pub fn lua_gc(state: *mut lua_State, what: c_int, ...) -> c_int;
        pub fn lua_pushfstring(state: *mut lua_State, format: *const c_char, ...) -> *const c_char;
        pub fn luaL_error(state: *mut lua_State, format: *const c_char, ...) -> c_int;
    }
}
