//! A first host: it gives a script a function, calls the script, and carries on after the script throws.

use perilune::{Lua, ObjectLike, Result, Table};

const SCRIPT: &str = r#"
local greeter = {}

function greeter.greet(name)
  if name == "" then error({ reason = "nobody to greet" }) end
  return shout("hello, " .. name)
end

return greeter
"#;

fn main() -> Result<()> {
    let lua = Lua::new();
    lua.globals().set("shout", lua.create_function(|_, text: String| Ok(text.to_uppercase()))?)?;
    let greeter: Table = lua.load(SCRIPT).set_name("=greeter").eval()?;

    for name in ["moon", "", "earth"] {
        match greeter.call_function::<String>("greet", name) {
            Ok(greeting) => println!("{greeting}"),
            Err(error) => {
                let Some(thrown) = error.thrown() else { return Err(error) };
                let reason: String = thrown.value::<Table>(&lua)?.get("reason")?;
                println!("the script refused: {reason}\n{}", thrown.traceback());
            }
        }
    }
    Ok(())
}
