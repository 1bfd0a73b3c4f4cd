//! The benchmark command. Engines take turns within each round, so that a slow spell of the machine falls on all of them.

mod chart;
mod results;
mod table;

use anyhow::{Context, Result};

use crate::engine::{self, Engine};
use crate::options::Options;
use crate::suite::{self, Benchmark, Expected};
use results::{Measurement, Row, SuiteResults};

/// Prints a table as each suite ends.
pub fn run(options: &Options) -> Result<bool> {
    let scratch = tempfile::tempdir()?;
    let suites = suite::select(options, scratch.path())?;
    let engines = engine::contestants(options)?;
    let clock = if options.cpu_time { "Processor" } else { "Elapsed" };
    println!("{clock} time of the whole process, median of {} interleaved rounds.", options.rounds);
    println!("A ratio is the other's figure over Perilune's, so more is better. For `pauses` it is the worst pause.");
    let mut all = Vec::new();
    for suite in suites {
        let rows = suite.benchmarks.iter().map(|benchmark| measure(benchmark, &engines, options)).collect();
        let results = SuiteResults { name: suite.name, rows };
        print!("\n{}", table::markdown(&results, &engines));
        all.push(results);
    }
    if let Some(path) = &options.chart {
        std::fs::write(path, chart::svg(&all, &engines)).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(all.iter().flat_map(|suite| &suite.rows).flat_map(|row| &row.cells).all(Option::is_some))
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
    let milliseconds = match benchmark.expected {
        Expected::Pause => finished.output.trim().parse()?,
        _ => 1000.0 * if options.cpu_time { finished.usage.cpu_time } else { finished.elapsed }.as_secs_f64(),
    };
    Ok(Measurement { milliseconds, megabytes: finished.usage.peak_bytes as f64 / 1e6 })
}
