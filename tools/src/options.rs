//! The options, which the commands share.

use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Context, Result};
use lexopt::{Arg, Parser, ValueExt};

pub const HELP: &str = "\
usage: cargo bench-peers [options] [FILTER...]     time Perilune beside the peers that are installed
       cargo check-programs [options] [FILTER...]  check what the same programs print, in the three modes
       cargo count-loops [options] [FILTER...]     compare the instructions in their hot loops with those of --baseline
       cargo official-suite [options] FOLDER       run the `testes` folder of Lua 5.4.8 or 5.5.0, in a scratch copy

A FILTER is a suite (workloads, idioms, awfy, first-iteration, best-iteration, programs, pauses, weak-pauses,
start-up), or part of a benchmark's name.

  --perilune PATH    the binary to run (default: build the release binary)
  --awfy FOLDER      the `benchmarks/Lua` folder of Are-We-Fast-Yet
  --programs FOLDER  a folder with a checkout, under its name, of each program in scripts/bench/programs/index.tsv
  --timeout SECONDS  fail a run that takes longer (default: 300)

For bench-peers:
  --lua PATH         PUC Lua 5.4 (default: lua5.4 or lua, on PATH)
  --luajit PATH      LuaJIT (default: luajit, on PATH)
  --node PATH        Node.js: also time AWFY's iterations, by its harness's clock, beside its JavaScript on V8
  --baseline PATH    another build of Perilune to compare with
  --no-jit           also time `perilune -no-jit`
  --as-5.5           also time `perilune --lua 5.5`
  --rounds N         report the median of N rounds (default: 5)
  --cpu-time         report processor time, which is steadier than elapsed time on a busy machine
  --chart FILE       write an SVG chart
";

/// What the user asked for. [`HELP`] describes each field.
pub struct Options {
    pub operands: Vec<PathBuf>,
    pub perilune: Option<PathBuf>,
    pub awfy: Option<PathBuf>,
    pub programs: Option<PathBuf>,
    pub timeout: u32,
    pub lua: Option<PathBuf>,
    pub luajit: Option<PathBuf>,
    pub node: Option<PathBuf>,
    pub baseline: Option<PathBuf>,
    pub no_jit: bool,
    pub lua_55: bool,
    pub rounds: usize,
    pub cpu_time: bool,
    pub chart: Option<PathBuf>,
}

impl Options {
    /// Gives `None` for `--help`.
    pub fn parse(mut parser: Parser) -> Result<Option<Self>> {
        let mut options = Self {
            operands: Vec::new(),
            perilune: None,
            awfy: None,
            programs: None,
            timeout: 300,
            lua: None,
            luajit: None,
            node: None,
            baseline: None,
            no_jit: false,
            lua_55: false,
            rounds: 5,
            cpu_time: false,
            chart: None,
        };
        while let Some(argument) = parser.next()? {
            match argument {
                Arg::Value(operand) => options.operands.push(operand.into()),
                Arg::Long("perilune") => options.perilune = Some(existing_path(&mut parser)?),
                Arg::Long("awfy") => options.awfy = Some(existing_path(&mut parser)?),
                Arg::Long("programs") => options.programs = Some(existing_path(&mut parser)?),
                Arg::Long("timeout") => options.timeout = parser.value()?.parse::<NonZero<u32>>()?.get(),
                Arg::Long("lua") => options.lua = Some(existing_path(&mut parser)?),
                Arg::Long("luajit") => options.luajit = Some(existing_path(&mut parser)?),
                Arg::Long("node") => options.node = Some(existing_path(&mut parser)?),
                Arg::Long("baseline") => options.baseline = Some(existing_path(&mut parser)?),
                Arg::Long("no-jit") => options.no_jit = true,
                Arg::Long("as-5.5") => options.lua_55 = true,
                Arg::Long("rounds") => options.rounds = parser.value()?.parse::<NonZero<usize>>()?.get(),
                Arg::Long("cpu-time") => options.cpu_time = true,
                Arg::Long("chart") => options.chart = Some(parser.value()?.into()),
                Arg::Long("help") | Arg::Short('h') => return Ok(None),
                _ => return Err(argument.unexpected().into()),
            }
        }
        Ok(Some(options))
    }
}

/// Paths are made absolute because each run has a working directory of its own.
fn existing_path(parser: &mut Parser) -> Result<PathBuf> {
    let path = PathBuf::from(parser.value()?);
    path.canonicalize().with_context(|| format!("cannot find {}", path.display()))
}
