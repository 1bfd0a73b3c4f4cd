//! Errors cross the boundary without unwinding: `cargo run --profile abort --example panic_abort`.

use perilune::{Error, Function, JitMode, Lua, Result};

const SCRIPT: &str = r#"
local through_host, through_c, refuse = ...
return function(number)
  assert(not pcall(refuse))
  through_c(through_host, function() through_c(error, number) end)
end
"#;

/// A function that calls its first argument with the others, by Lua's C API where there is one.
#[cfg(all(target_os = "linux", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
fn through_c(lua: &Lua) -> Result<Function> {
    use perilune::ffi;

    unsafe extern "C-unwind" fn call(state: *mut ffi::lua_State) -> std::ffi::c_int {
        // SAFETY: it follows the manual.
        unsafe { ffi::lua_call(state, ffi::lua_gettop(state) - 1, 0) };
        0
    }
    // SAFETY: as above.
    unsafe { lua.create_c_function(call) }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64"))))]
fn through_c(lua: &Lua) -> Result<Function> {
    lua.load("function(callee, ...) callee(...) end").eval()
}

fn main() -> Result<()> {
    for &mode in JitMode::AVAILABLE {
        let lua = Lua::new();
        lua.set_jit_mode(mode)?;
        let through_host = lua.create_function(|_, inner: Function| inner.call::<()>(()))?;
        let refuse = lua.create_function(|_, ()| Err::<(), _>(Error::runtime("refused")))?;
        let throw: Function = lua.load(SCRIPT).call((through_host, through_c(&lua)?, refuse))?;
        for number in 0..10_000 {
            assert_eq!(throw.call::<()>(number).map_err(|error| error.message()), Err(number.to_string()));
        }
        let strategy = if cfg!(panic = "abort") { "abort" } else { "unwind" };
        println!("{mode:?}: 10000 throws reached the host, with panic = \"{strategy}\"");
    }
    Ok(())
}
