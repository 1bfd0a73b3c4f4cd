//! Calls a module that Haxe has compiled to Lua. One call throws, and the next is none the worse for it.
//!
//! ```text
//! haxe --class-path tests/haxe Script --lua script.lua -D lua-vanilla
//! cargo run --example haxe script.lua
//! ```

use std::error::Error;
use std::path::PathBuf;

use perilune::{Lua, ObjectLike, Table};

fn main() -> Result<(), Box<dyn Error>> {
    let path = PathBuf::from(std::env::args_os().nth(1).ok_or("give the path of the compiled module")?);
    let lua = Lua::new();
    let exports: Table = lua.load(path).call(())?;
    let script: Table = exports.get("Script")?;

    if let Err(error) = script.call_function::<String>("fail", ()) {
        println!("{}", error.message());
    }
    println!("{}", script.call_function::<String>("answer", ())?);
    Ok(())
}
