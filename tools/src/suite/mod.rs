//! The benchmarks: what each one runs, and what it must print.

mod large_program;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::engine::{self, Engine, Role};
use crate::options::Options;
use crate::process::{self, Finished};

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
}

/// What a run must print, besides succeeding.
pub enum Expected {
    Exactly(String),
    Containing(&'static str),
    /// The worst pause in milliseconds, which is reported in place of the time.
    Pause,
}

impl Benchmark {
    /// Runs `script` from its own folder.
    pub fn new(name: &str, script: &Path, expected: Expected) -> Self {
        let directory = script.parent().unwrap_or(script).to_owned();
        let arguments = script.file_name().map(OsString::from).into_iter().collect();
        Self { name: name.to_owned(), expected, runs_per_round: 1, directory, arguments }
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

    /// Runs it once, and checks the outcome.
    pub fn run(&self, engine: &Engine, timeout: u32) -> Result<Finished> {
        let mut command = engine.command();
        if matches!(self.expected, Expected::Pause) && engine.role == Role::Lua {
            // The comparison is with the better of its two collectors.
            command.args(["-e", "collectgarbage 'incremental'"]);
        }
        command.args(&self.arguments).current_dir(&self.directory);
        let finished = process::run(command, timeout)?;
        let (output, errors) = (last_lines(&finished.output), last_lines(&finished.errors));
        ensure!(finished.status.success(), "{}{output}{errors}", finished.status);
        let is_right = match &self.expected {
            Expected::Exactly(text) => finished.output == *text,
            Expected::Containing(text) => finished.output.contains(text),
            Expected::Pause => finished.output.trim().parse::<f64>().is_ok(),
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
    let pauses = Benchmark::new("gc-pauses", &scripts.join("gc-pauses.lua"), Expected::Pause);
    let mut suites = vec![
        Suite { name: "workloads", benchmarks: workloads(&scripts)? },
        Suite { name: "awfy", benchmarks: options.awfy.as_ref().map_or(Ok(vec![]), |root| awfy(&scripts, root))? },
        Suite {
            name: "programs",
            benchmarks: options.programs.as_ref().map_or(Ok(vec![]), |root| programs(&scripts, root))?,
        },
        Suite { name: "pauses", benchmarks: vec![pauses] },
        Suite { name: "start-up", benchmarks: start_up(scratch)? },
    ];
    let filters: Vec<_> = options.operands.iter().map(|filter| filter.to_string_lossy().to_lowercase()).collect();
    let passes = |filter: &str, suite: &str, it: &Benchmark| filter == suite || it.name.to_lowercase().contains(filter);
    for filter in &filters {
        ensure!(
            suites.iter().any(|suite| suite.benchmarks.iter().any(|it| passes(filter, suite.name, it))),
            "no benchmark matches '{filter}' (the suites awfy and programs need --awfy and --programs)"
        );
    }
    for suite in &mut suites {
        suite.benchmarks.retain(|it| filters.is_empty() || filters.iter().any(|filter| passes(filter, suite.name, it)));
    }
    suites.retain(|suite| !suite.benchmarks.is_empty());
    Ok(suites)
}

fn workloads(scripts: &Path) -> Result<Vec<Benchmark>> {
    let mut paths = fs::read_dir(scripts.join("workloads"))?.map(|it| Ok(it?.path())).collect::<Result<Vec<_>>>()?;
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

fn start_up(scratch: &Path) -> Result<Vec<Benchmark>> {
    let (empty, large) = (scratch.join("empty.lua"), scratch.join("large.lua"));
    fs::write(&empty, "")?;
    let output = large_program::write(&large)?;
    Ok(vec![
        Benchmark { runs_per_round: 40, ..Benchmark::new("empty-script", &empty, Expected::Exactly(String::new())) },
        Benchmark { runs_per_round: 4, ..Benchmark::new("large-program", &large, Expected::Exactly(output)) },
    ])
}
