//! Errors cross the boundary without unwinding: `cargo run --profile abort --example panic_abort`.

use perilune::{Error, Function, JitMode, Lua, Result};

const SCRIPT: &str = r#"
local through_host, refuse = ...
return function(number)
  assert(not pcall(refuse))
  through_host(function() error(number) end)
end
"#;

fn main() -> Result<()> {
    for &mode in JitMode::AVAILABLE {
        let lua = Lua::new();
        lua.set_jit_mode(mode)?;
        let through_host = lua.create_function(|_, inner: Function| inner.call::<()>(()))?;
        let refuse = lua.create_function(|_, ()| Err::<(), _>(Error::runtime("refused")))?;
        let throw: Function = lua.load(SCRIPT).call((through_host, refuse))?;
        for number in 0..10_000 {
            assert_eq!(throw.call::<()>(number).map_err(|error| error.message()), Err(number.to_string()));
        }
        let strategy = if cfg!(panic = "abort") { "abort" } else { "unwind" };
        println!("{mode:?}: 10000 throws reached the host, with panic = \"{strategy}\"");
    }
    Ok(())
}
