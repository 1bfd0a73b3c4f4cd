//! The benchmarks: what each one runs, and what it must print.

mod large_program;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::engine::{self, Engine, Role};
use crate::options::Options;
use crate::process::{self, Finished};

/// The suite that LuaJIT cannot run, since it has no ephemerons, and no finalizers on tables.
pub const WEAK_PAUSES: &str = "weak-pauses";

/// The suite that loads Debian's modules for Lua 5.4. It runs only if it is named.
pub const C_MODULES: &str = "c-modules";

/// Benchmarks that share a table and a geometric mean.
pub struct Suite {
    pub name: &'static str,
    pub benchmarks: Vec<Benchmark>,
}

/// One command line, for any engine.
pub struct Benchmark {
    pub name: String,
    pub expected: Expected,
    /// How many runs make a round. A very short benchmark needs many.
    pub runs_per_round: usize,
    directory: PathBuf,
    arguments: Vec<OsString>,
    /// The same program in JavaScript, which takes the place of the first argument on V8.
    translation: Option<PathBuf>,
}

/// What a run must print, besides succeeding.
pub enum Expected {
    Exactly(String),
    Containing(&'static str),
    /// The worst pause in milliseconds, which is reported in place of the time.
    Pause,
    /// The report of AWFY's harness, whose fastest iteration is reported in place of the time.
    Iterations,
}

impl Expected {
    /// The milliseconds that a run reports for itself.
    pub fn figure(&self, output: &str) -> Option<f64> {
        match self {
            Self::Exactly(_) | Self::Containing(_) => None,
            Self::Pause => output.trim().parse().ok(),
            Self::Iterations => {
                let microseconds = |line: &str| line.split_once(" runtime: ")?.1.strip_suffix("us")?.parse().ok();
                output.lines().filter_map(microseconds).reduce(f64::min).map(|time| time / 1000.0)
            }
        }
    }
}

impl Benchmark {
    /// Runs `script` from its own folder.
    pub fn new(name: &str, script: &Path, expected: Expected) -> Self {
        let directory = script.parent().unwrap_or(script).to_owned();
        let arguments = script.file_name().map(OsString::from).into_iter().collect();
        Self { name: name.to_owned(), expected, runs_per_round: 1, directory, arguments, translation: None }
    }

    /// A script that must print the `.out` file beside it.
    fn recorded(script: &Path) -> Result<Self> {
        let expected = Expected::Exactly(read(&script.with_extension("out"))?);
        Ok(Self::new(&script.file_stem().unwrap_or_default().to_string_lossy(), script, expected))
    }

    fn with_argument(mut self, argument: impl Into<OsString>) -> Self {
        self.arguments.push(argument.into());
        self
    }

    /// Puts `-e statement` before the script.
    pub fn with_prelude(mut self, statement: &str) -> Self {
        self.arguments.splice(..0, ["-e".into(), statement.into()]);
        self
    }

    /// Whether V8 can run it.
    pub fn is_translated(&self) -> bool {
        self.translation.is_some()
    }

    pub fn run_unchecked(&self, engine: &Engine, timeout: u32) -> Result<Finished> {
        let mut command = engine.command();
        if matches!(self.expected, Expected::Pause) && engine.role == Role::Lua {
            // The comparison is with the better of its two collectors.
            command.args(["-e", "collectgarbage 'incremental'"]);
        }
        match &self.translation {
            Some(script) if engine.role == Role::V8 => command.arg(script).args(&self.arguments[1..]),
            _ => command.args(&self.arguments).current_dir(&self.directory),
        };
        Ok(process::run(command, timeout)?)
    }

    /// Runs it once, and checks the outcome.
    pub fn run(&self, engine: &Engine, timeout: u32) -> Result<Finished> {
        let finished = self.run_unchecked(engine, timeout)?;
        let (output, errors) = (last_lines(&finished.output), last_lines(&finished.errors));
        ensure!(finished.status.success(), "{}{output}{errors}", finished.status);
        let is_right = match &self.expected {
            Expected::Exactly(text) => finished.output.replace("\r\n", "\n") == text.replace("\r\n", "\n"),
            Expected::Containing(text) => finished.output.contains(text),
            Expected::Pause | Expected::Iterations => self.expected.figure(&finished.output).is_some(),
        };
        ensure!(is_right, "wrong output{output}");
        Ok(finished)
    }
}

fn last_lines(text: &str) -> String {
    text.lines().skip(text.lines().count().saturating_sub(12)).map(|line| format!("\n    {line}")).collect()
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// The first two columns of a table with a header.
fn rows(table: &str) -> impl Iterator<Item = (&str, &str)> {
    table.lines().skip(1).map(|line| line.split('\t')).filter_map(|mut cells| cells.next().zip(cells.next()))
}

/// The benchmarks that pass the user's filters. Generated scripts go into `scratch`.
pub fn select(options: &Options, scratch: &Path) -> Result<Vec<Suite>> {
    let scripts = engine::repository().join("scripts/bench");
    let pauses = |names: &[&str]| {
        let pause = |name: &&str| Benchmark::new(name, &scripts.join(name).with_extension("lua"), Expected::Pause);
        names.iter().map(pause).collect()
    };
    let beside_v8 = |iterations: u32| match (&options.awfy, &options.node) {
        (Some(root), Some(_)) => awfy_iterations(&scripts, root, iterations),
        _ => Ok(vec![]),
    };
    let mut suites = vec![
        Suite { name: "workloads", benchmarks: recorded_in(&scripts.join("workloads"))? },
        Suite { name: "idioms", benchmarks: recorded_in(&scripts.join("idioms"))? },
        Suite { name: "awfy", benchmarks: options.awfy.as_ref().map_or(Ok(vec![]), |root| awfy(&scripts, root))? },
        Suite { name: "first-iteration", benchmarks: beside_v8(1)? },
        Suite { name: "best-iteration", benchmarks: beside_v8(4)? },
        Suite {
            name: "programs",
            benchmarks: options.programs.as_ref().map_or(Ok(vec![]), |root| programs(&scripts, root))?,
        },
        Suite { name: "pauses", benchmarks: pauses(&["gc-pauses", "gc-coroutines", "gc-strings"]) },
        Suite { name: WEAK_PAUSES, benchmarks: pauses(&["gc-finalizers", "gc-weak-tables"]) },
        Suite { name: "start-up", benchmarks: start_up(scratch)? },
    ];
    let filters: Vec<_> = options.operands.iter().map(|filter| filter.to_string_lossy().to_lowercase()).collect();
    if filters.iter().any(|filter| filter == C_MODULES) {
        suites.push(Suite { name: C_MODULES, benchmarks: c_modules(&scripts)? });
    }
    let passes = |filter: &str, suite: &str, it: &Benchmark| filter == suite || it.name.to_lowercase().contains(filter);
    for filter in &filters {
        ensure!(
            suites.iter().any(|suite| suite.benchmarks.iter().any(|it| passes(filter, suite.name, it))),
            "no benchmark matches '{filter}' (some suites need --awfy, --node or --programs)"
        );
    }
    for suite in &mut suites {
        suite.benchmarks.retain(|it| filters.is_empty() || filters.iter().any(|filter| passes(filter, suite.name, it)));
    }
    suites.retain(|suite| !suite.benchmarks.is_empty());
    Ok(suites)
}

fn recorded_in(folder: &Path) -> Result<Vec<Benchmark>> {
    let mut paths = fs::read_dir(folder)?.map(|it| Ok(it?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "lua"));
    paths.sort();
    paths.iter().map(|path| Benchmark::recorded(path)).collect()
}

fn awfy(scripts: &Path, root: &Path) -> Result<Vec<Benchmark>> {
    let harness = root.join("harness.lua");
    ensure!(harness.is_file(), "{} has no harness.lua: give the folder benchmarks/Lua", root.display());
    // The harness verifies each result, and prints its total only if they were right.
    let benchmark = |name| Benchmark::new(name, &harness, Expected::Containing("Total Runtime:"));
    Ok(rows(&read(&scripts.join("awfy-sizes.tsv"))?)
        .map(|(name, size)| benchmark(name).with_argument(name).with_argument("1").with_argument(size))
        .collect())
}

fn awfy_iterations(scripts: &Path, root: &Path, iterations: u32) -> Result<Vec<Benchmark>> {
    let translation = root.with_file_name("JavaScript").join("harness.js");
    ensure!(translation.is_file(), "cannot find {}", translation.display());
    let mut benchmarks = awfy(scripts, root)?;
    for benchmark in &mut benchmarks {
        benchmark.arguments[2] = iterations.to_string().into();
        (benchmark.expected, benchmark.translation) = (Expected::Iterations, Some(translation.clone()));
    }
    Ok(benchmarks)
}

fn programs(scripts: &Path, root: &Path) -> Result<Vec<Benchmark>> {
    let mut benchmarks = Vec::new();
    for (name, repository) in rows(&read(&scripts.join("programs/index.tsv"))?) {
        let checkout = root.join(name);
        if checkout.is_dir() {
            benchmarks
                .push(Benchmark::recorded(&scripts.join(format!("programs/{name}.lua")))?.with_argument(checkout));
        } else {
            eprintln!("{name} is left out: {} should be a checkout of {repository}", checkout.display());
        }
    }
    ensure!(!benchmarks.is_empty(), "{} holds none of the programs", root.display());
    Ok(benchmarks)
}

fn c_modules(scripts: &Path) -> Result<Vec<Benchmark>> {
    let paths = format!(
        "package.path = '/usr/share/lua/5.4/?.lua;/usr/share/lua/5.4/?/init.lua' \
         package.cpath = '/usr/lib/{}-linux-gnu/lua/5.4/?.so'",
        std::env::consts::ARCH
    );
    Ok(recorded_in(&scripts.join(C_MODULES))?.into_iter().map(|benchmark| benchmark.with_prelude(&paths)).collect())
}

fn start_up(scratch: &Path) -> Result<Vec<Benchmark>> {
    let (empty, large) = (scratch.join("empty.lua"), scratch.join("large.lua"));
    fs::write(&empty, "")?;
    let output = large_program::write(&large)?;
    Ok(vec![
        Benchmark { runs_per_round: 40, ..Benchmark::new("empty-script", &empty, Expected::Exactly(String::new())) },
        Benchmark { runs_per_round: 4, ..Benchmark::new("large-program", &large, Expected::Exactly(output)) },
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_figure_of_a_harness_is_its_fastest_iteration() {
        let report =
            "Starting\nA: iterations=1 runtime: 9000us\nA: iterations=1 runtime: 2500us\nTotal Runtime: 11500us";
        assert_eq!(Expected::Iterations.figure(report), Some(2.5));
        assert_eq!(Expected::Iterations.figure("Starting"), None);
    }
}
