//! This program lacks the line that exports the API.

#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

use perilune_c_api::ffi::*;

#[test]
fn a_program_that_exports_nothing_is_told_what_to_add() {
    // SAFETY: it follows the manual.
    let message = unsafe {
        let state = luaL_newstate();
        luaL_openlibs(state);
        luaL_dostring(state, c"return (select(2, package.loadlib('libm.so.6', 'luaopen_m')))".as_ptr());
        std::ffi::CStr::from_ptr(lua_tostring(state, -1)).to_str().unwrap()
    };
    assert!(message.contains("cargo::rustc-link-arg=-Wl,--export-dynamic-symbol=lua*"), "{message}");
}
