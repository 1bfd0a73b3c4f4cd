//! The interpreters to run: finding the peers, and building Perilune.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::options::Options;

/// Perilune's three modes.
pub const MODES: [&str; 3] = ["-no-jit", "-jit", "-jit=eager"];

/// The part that an engine plays in a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Lua,
    LuaJit,
    /// Node.js, which runs the translations of benchmarks into JavaScript.
    V8,
    /// Another build of Perilune.
    Baseline,
    /// Perilune as it runs by default.
    Subject,
    /// Perilune without its JIT.
    Interpreter,
    /// Perilune as Lua 5.5.
    OtherVersion,
}

impl Role {
    /// Whether it is another project's engine.
    pub fn is_peer(self) -> bool {
        matches!(self, Self::Lua | Self::LuaJit | Self::V8)
    }
}

/// An interpreter, with the options that select its mode.
#[derive(Clone)]
pub struct Engine {
    pub name: String,
    pub role: Role,
    program: PathBuf,
    flags: Vec<&'static str>,
}

impl Engine {
    pub fn new(name: &str, role: Role, program: &Path, flags: &[&'static str]) -> Self {
        Self { name: name.to_owned(), role, program: program.to_owned(), flags: flags.to_vec() }
    }

    /// A command that the user's own Lua settings cannot affect.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        for variable in ["LUA_INIT", "LUA_PATH", "LUA_CPATH"] {
            command.env_remove(variable).env_remove(format!("{variable}_5_4")).env_remove(format!("{variable}_5_5"));
        }
        command.args(&self.flags);
        command
    }
}

/// The engines of a benchmark run, peers first.
pub fn contestants(options: &Options) -> Result<Vec<Engine>> {
    let mut engines = Vec::new();
    engines.extend(peer(Role::Lua, "Lua 5.4", options.lua.as_deref(), &["lua5.4", "lua"])?);
    engines.extend(peer(Role::LuaJit, "LuaJIT", options.luajit.as_deref(), &["luajit"])?);
    engines.extend(options.node.as_deref().map(|path| Engine::new("V8", Role::V8, path, &[])));
    engines.extend(options.baseline.as_deref().map(|path| Engine::new("baseline", Role::Baseline, path, &[])));
    let perilune = perilune(options)?;
    engines.push(Engine::new("Perilune", Role::Subject, &perilune, &[]));
    if options.no_jit {
        engines.push(Engine::new("-no-jit", Role::Interpreter, &perilune, &["-no-jit"]));
    }
    if options.lua_55 {
        engines.push(Engine::new("--lua 5.5", Role::OtherVersion, &perilune, &["--lua=5.5"]));
    }
    Ok(engines)
}

/// The binary that the user named, or else a fresh release build.
pub fn perilune(options: &Options) -> Result<PathBuf> {
    if let Some(path) = &options.perilune {
        return Ok(path.clone());
    }
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--release", "--package", "perilune-cli"]).current_dir(repository());
    ensure!(build.status().context("cannot run cargo")?.success(), "the release build failed");
    let this_tool = std::env::current_exe()?;
    Ok(this_tool.ancestors().nth(2).context("cannot find the target folder")?.join("release/perilune"))
}

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate is a folder of the workspace")
}

/// A peer whose `-v` begins with `family`: the given one, or else the first of `commands` on the search path.
fn peer(role: Role, family: &str, given: Option<&Path>, commands: &[&str]) -> Result<Option<Engine>> {
    let identify = |program: &Path| {
        let banner = String::from_utf8(Command::new(program).arg("-v").output().ok()?.stdout).ok()?;
        let version = banner.split_whitespace().nth(1).filter(|_| banner.starts_with(family))?;
        let name = if role == Role::Lua { format!("Lua {version}") } else { family.to_owned() };
        eprintln!("{} is {family}, version {version}", program.display());
        Some(Engine::new(&name, role, program, &[]))
    };
    // A search of the path at each run would count towards the peer's time.
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut installed = commands.iter().flat_map(|name| std::env::split_paths(&path).map(move |dir| dir.join(name)));
    let engine = match given {
        Some(program) => identify(program),
        None => installed.find_map(|program| identify(&program)),
    };
    match (&engine, given) {
        (None, Some(program)) => bail!("`{} -v` does not say that it is {family}", program.display()),
        (None, None) => eprintln!("{family} is not installed, so it is left out"),
        _ => {}
    }
    Ok(engine)
}
