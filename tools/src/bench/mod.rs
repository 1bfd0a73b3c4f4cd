//! The benchmark command. Engines take turns within each round, so that a slow spell of the machine falls on all of them.

mod chart;
mod results;
mod table;

use anyhow::{Context, Result};

use crate::engine::{self, Engine, Role};
use crate::options::Options;
use crate::suite::{self, Benchmark};
use results::{Measurement, Row, SuiteResults};

/// The engines that take no part in a comparison with V8.
const LUA_ONLY: [Role; 4] = [Role::Lua, Role::LuaJit, Role::Interpreter, Role::OtherVersion];

/// Prints a table as each suite ends.
pub fn run(options: &Options) -> Result<bool> {
    let scratch = tempfile::tempdir()?;
    let suites = suite::select(options, scratch.path())?;
    let engines = engine::contestants(options)?;
    let clock = if options.cpu_time { "Processor" } else { "Elapsed" };
    println!("{clock} time of the whole process, median of {} interleaved rounds.", options.rounds);
    println!("For pauses it is the worst pause, and for an iteration it is what AWFY's harness reports.");
    println!("A ratio is the other's figure over Perilune's, so more is better.");
    let (mut charted, mut is_complete) = (Vec::new(), true);
    for suite in suites {
        let is_translated = suite.benchmarks.iter().all(Benchmark::is_translated);
        let absent: &[Role] = match suite.name {
            _ if is_translated => &LUA_ONLY,
            suite::WEAK_PAUSES | suite::C_MODULES => &[Role::V8, Role::LuaJit],
            _ => &[Role::V8],
        };
        let engines = &without(&engines, absent);
        let rows = suite.benchmarks.iter().map(|benchmark| measure(benchmark, engines, options)).collect();
        let results = SuiteResults { name: suite.name, rows };
        print!("\n{}", table::markdown(&results, engines));
        is_complete &= results.rows.iter().flat_map(|row| &row.cells).all(Option::is_some);
        if absent == [Role::V8] {
            charted.push(results);
        }
    }
    if let Some(path) = &options.chart {
        std::fs::write(path, chart::svg(&charted, &without(&engines, &[Role::V8])))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(is_complete)
}

fn without(engines: &[Engine], roles: &[Role]) -> Vec<Engine> {
    engines.iter().filter(|engine| !roles.contains(&engine.role)).cloned().collect()
}

fn measure(benchmark: &Benchmark, engines: &[Engine], options: &Options) -> Row {
    eprintln!("running {}", benchmark.name);
    // An engine that fails once has no result, and is not run again.
    let mut samples = vec![Some(Vec::new()); engines.len()];
    for round in 0..options.rounds * benchmark.runs_per_round {
        for index in (0..engines.len()).map(|turn| (turn + round) % engines.len()) {
            let Some(earlier) = &mut samples[index] else { continue };
            match sample(benchmark, &engines[index], options) {
                Ok(measurement) => earlier.push(measurement),
                Err(error) => {
                    eprintln!("{} failed on {}: {error:#}", engines[index].name, benchmark.name);
                    samples[index] = None;
                }
            }
        }
    }
    Row {
        name: benchmark.name.clone(),
        cells: samples.iter().map(|it| it.as_deref().map(Measurement::median)).collect(),
    }
}

fn sample(benchmark: &Benchmark, engine: &Engine, options: &Options) -> Result<Measurement> {
    let finished = benchmark.run(engine, options.timeout)?;
    let time = if options.cpu_time { finished.usage.cpu_time } else { finished.elapsed };
    let milliseconds = benchmark.expected.figure(&finished.output).unwrap_or(1000.0 * time.as_secs_f64());
    Ok(Measurement { milliseconds, megabytes: finished.usage.peak_bytes as f64 / 1e6 })
}
