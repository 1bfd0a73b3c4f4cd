//! Reads a configuration that is written in Lua into Rust types: `cargo run --example config [FILE]`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use perilune::{Lua, LuaOptions, LuaSerdeExt, Result, StdLib, Value};
use serde::Deserialize;

const SAMPLE: &str = r#"
local routes = {}
for _, name in ipairs({ "docs", "blog" }) do
  routes["/" .. name] = { files = { root = "/srv/" .. name } }
end
routes["/old"] = { redirect = "/docs" }

return { port = 8000 + 80, workers = math.max(cores - 1, 1), routes = routes }
"#;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    port: u16,
    workers: usize,
    #[serde(default)]
    routes: BTreeMap<String, Route>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Route {
    Files { root: PathBuf },
    Redirect(String),
}

fn load(path: Option<PathBuf>) -> Result<Config> {
    let lua = Lua::new_with(StdLib::STRING | StdLib::TABLE | StdLib::MATH, LuaOptions::new())?;
    lua.globals().set("cores", std::thread::available_parallelism()?.get())?;
    let chunk = path.map_or_else(|| lua.load(SAMPLE).set_name("=sample"), |path| lua.load(path));
    lua.from_value(chunk.eval::<Value>()?)
}

fn main() -> ExitCode {
    let config = match load(std::env::args_os().nth(1).map(PathBuf::from)) {
        Ok(config) => config,
        Err(error) => {
            eprintln!("bad configuration: {}", error.message());
            return ExitCode::FAILURE;
        }
    };
    println!("port {}, workers: {}", config.port, config.workers);
    for (path, route) in &config.routes {
        match route {
            Route::Files { root } => println!("{path} serves {}", root.display()),
            Route::Redirect(target) => println!("{path} redirects to {target}"),
        }
    }
    ExitCode::SUCCESS
}
