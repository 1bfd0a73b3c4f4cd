//! Running one program in one way, and what it printed.

use std::cell::RefCell;
use std::fmt;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;

use anyhow::{Context, Result};
use fastrand::Rng;
use perilune::{Budget, Error, Function, JitMode, JitStage, Lua, LuaOptions, MultiValue, StdLib, Task, Value};

use crate::coverage::Coverage;
use crate::generate::version_of;
use crate::{prune, units};

const HOST: &str = include_str!("host.lua");
const PRELUDE: &str = include_str!("prelude.lua");
/// The stress settings that only a checked build has.
const CHECKED: &[&str] = if cfg!(debug_assertions) { &["move", "resync", "collect,verify"] } else { &[] };

/// A way to run a program.
#[derive(Clone)]
pub enum Way {
    Perilune(JitMode, String),
    /// Tiered, and suspended every few polls.
    Sliced(String),
    /// PUC Lua, at this path.
    Reference(String),
}

impl Way {
    pub const INTERPRETED: Self = Self::Perilune(JitMode::Off, String::new());

    /// The ways in which a seed's program must do what it does when interpreted: tiered and eager, one of them under stress.
    pub fn of_seed(seed: u64) -> [Self; 2] {
        let mut random = Rng::with_seed(!seed);
        let mut settings = [(); 2].map(|()| {
            let (heat, quick) = ([1, 2, 3, 5, 9][random.usize(..5)], [1, 1, 2, 5, 30][random.usize(..5)]);
            // So few runs give no true profile.
            let branches = if random.bool() { format!(",branches={}", random.u16(..)) } else { String::new() };
            format!("heat={heat},quick={quick},exits={}{branches}", random.u32(1..6))
        });
        let guards = format!("guards={}", 10 << random.u32(..6));
        let count = format!("count={}", 3 << random.u32(..8));
        let stresses = [&[&guards, &guards, &guards, &count, "collect", "lanes=2", "arena=20000"], CHECKED].concat();
        let stressed = &mut settings[random.usize(..2)];
        for _ in 0..random.u32(0..=2) {
            *stressed = format!("{stressed},{}", stresses[random.usize(..stresses.len())]);
        }
        let [tiered, eager] = settings;
        let tiered = if random.u32(..5) == 0 { Self::Sliced(tiered) } else { Self::Perilune(JitMode::Tiered, tiered) };
        [tiered, Self::Perilune(JitMode::Eager, eager)]
    }

    /// Reads what `Display` wrote.
    pub fn parse(text: &str) -> Result<Self> {
        let (name, rest) = text.split_once(':').unwrap_or((text, ""));
        Ok(match name {
            "off" => Self::Perilune(JitMode::Off, rest.into()),
            "tiered" => Self::Perilune(JitMode::Tiered, rest.into()),
            "eager" => Self::Perilune(JitMode::Eager, rest.into()),
            "sliced" => Self::Sliced(rest.into()),
            "lua" => Self::Reference(rest.into()),
            _ => anyhow::bail!("'{name}' is not off, tiered, eager, sliced or lua"),
        })
    }

    /// What the program prints, and its error if it has one.
    pub fn run(&self, program: &Program, coverage: Option<&Rc<RefCell<Coverage>>>) -> Result<String> {
        let printed = match self {
            Self::Perilune(mode, settings) => run_here(program, *mode, settings, false, coverage)?,
            Self::Sliced(settings) => run_here(program, JitMode::Tiered, settings, true, coverage)?,
            Self::Reference(path) => run_reference(program, path.as_ref())?,
        };
        // The sign of a NaN depends on the order in which the processor is given two of them.
        Ok(without_addresses(&String::from_utf8_lossy(&printed)).replace("-nan", "nan"))
    }
}

impl fmt::Display for Way {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Perilune(mode, settings) => write!(out, "{}:{settings}", format!("{mode:?}").to_lowercase()),
            Self::Sliced(settings) => write!(out, "sliced:{settings}"),
            Self::Reference(path) => write!(out, "lua:{path}"),
        }
    }
}

fn without_addresses(text: &str) -> String {
    let mut parts = text.split(": 0x");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| text + part.trim_start_matches(|letter: char| letter.is_ascii_hexdigit()))
}

/// A chunk that runs the prelude and then the program, which it is given.
const LAUNCHER: &str = "local prelude, program = ...
    math.randomseed(1)
    load(prelude, '=prelude')()
    local ok, failure = pcall(assert(load(program, '=program')))
    debug.sethook()
    emit(ok, failure)";

/// A program's source, with as much of the prelude as it needs.
pub struct Program {
    source: String,
    prelude: String,
}

impl From<String> for Program {
    fn from(source: String) -> Self {
        Self { prelude: prune::needed(PRELUDE, "\n\n", &source), source }
    }
}

fn run_reference(Program { source, prelude }: &Program, lua: &Path) -> Result<Vec<u8>> {
    let script = tempfile::NamedTempFile::new()?;
    std::fs::write(
        &script,
        format!("{HOST};(function(...) {LAUNCHER} end)([====[{prelude}]====], [====[{source}]====])"),
    )?;
    let output =
        Command::new(lua).arg(script.path()).output().with_context(|| format!("cannot run {}", lua.display()))?;
    Ok([output.stdout, output.stderr].concat())
}

fn run_here(
    program: &Program,
    mode: JitMode,
    settings: &str,
    is_sliced: bool,
    coverage: Option<&Rc<RefCell<Coverage>>>,
) -> Result<Vec<u8>> {
    let printed = Rc::new(RefCell::new(Vec::new()));
    let run = || {
        // SAFETY: this host keeps nothing in the runtime that the debug library could misuse.
        let lua = unsafe { Lua::unsafe_new_with(StdLib::ALL, LuaOptions::new().version(version_of(&program.source))) };
        lua.set_jit_mode(JitMode::Off)?;
        lua.globals().set("start_jit", lua.create_function(move |lua, ()| lua.set_jit_mode(mode))?)?;
        define_host_functions(&lua, printed.clone())?;
        if program.source.contains("units") {
            units::define(&lua)?;
        }
        // Messages name a module's file, which must be the same in each run.
        let scratch = std::env::temp_dir().join(format!("perilune-differential-{}-", std::process::id()));
        lua.globals().set("scratch_prefix", scratch.to_string_lossy())?;
        if let Some(coverage) = coverage.filter(|_| mode != JitMode::Off).cloned() {
            lua.set_jit_dump(JitStage::Ir, move |graph| coverage.borrow_mut().note_graph(graph))?;
        }
        let launcher = lua.load(LAUNCHER).set_name("=launcher").into_function()?;
        let arguments = (lua.create_string(&program.prelude)?, lua.create_string(&program.source)?);
        lua.set_stress(settings)?;
        let outcome = if is_sliced { run_in_slices(launcher.start(arguments)?) } else { launcher.call(arguments) };
        coverage.inspect(|coverage| coverage.borrow_mut().note_stats(&lua.jit_stats()));
        outcome
    };
    run().map_err(|error: Error| anyhow::anyhow!("{error}"))?;
    Ok(printed.take())
}

fn run_in_slices(mut task: Task<()>) -> perilune::Result<()> {
    for steps in [1, 1, 2, 3, 7].into_iter().cycle() {
        if task.resume(Budget::Steps(steps))?.is_ready() {
            break;
        }
    }
    Ok(())
}

fn define_host_functions(lua: &Lua, printed: Rc<RefCell<Vec<u8>>>) -> perilune::Result<()> {
    let emit = lua.create_function(move |_, values: MultiValue| {
        let mut line = Vec::with_capacity(256);
        for value in values {
            show(&mut line, &value, 2)?;
            line.push(b' ');
        }
        line.push(b'\n');
        printed.borrow_mut().append(&mut line);
        Ok(())
    })?;
    let globals = lua.globals();
    globals.set("emit", emit)?;
    globals.set(
        "host",
        lua.create_function(|_, (body, values): (Function, MultiValue)| body.call::<MultiValue>(values))?,
    )?;
    globals.set("swallow", lua.create_function(|_, body: Function| Ok(body.call::<()>(()).is_ok()))?)?;
    globals.set("fail", lua.create_function(|_, message: String| Err::<(), _>(Error::runtime(message)))?)
}

/// As `show` in `host.lua`.
fn show(out: &mut Vec<u8>, value: &Value, depth: u32) -> perilune::Result<()> {
    match value {
        Value::Number(float) if float.is_nan() => out.extend(b"nan"),
        Value::Number(float) => write!(out, "f{:x}", float.to_bits())?,
        Value::Integer(integer) => write!(out, "{integer}")?,
        Value::Boolean(boolean) => write!(out, "{boolean}")?,
        Value::String(string) => [b"'", &string.as_bytes()[..], b"'"].into_iter().for_each(|part| out.extend(part)),
        Value::Table(table) if depth > 0 => {
            let mut entries = Vec::with_capacity(8);
            table.for_each(|key: Value, item: Value| {
                let mut entry = Vec::with_capacity(32);
                show(&mut entry, &key, 0)?;
                entry.push(b'=');
                show(&mut entry, &item, depth - 1)?;
                entries.push(entry);
                Ok(())
            })?;
            entries.sort();
            [b"{", &entries.join(&b',')[..], b"}"].into_iter().for_each(|part| out.extend(part));
        }
        other => out.extend(other.type_name().bytes()),
    }
    Ok(())
}
