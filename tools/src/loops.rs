//! Compares the machine code of two builds, which may be for different processors, by the instructions in its hot loops.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::engine::{self, Engine, Role};
use crate::options::Options;
use crate::suite::{self, Benchmark};

/// The heading of each block that lies in a loop and is not cold, and the number of its instructions.
type Blocks<'a> = Vec<(&'a str, usize)>;

/// Prints a line for each benchmark, and the geometric mean of each suite.
pub fn count(options: &Options) -> Result<bool> {
    let baseline = options.baseline.as_deref().context("give the other build with --baseline")?;
    let (perilune, scratch) = (engine::perilune(options)?, tempfile::tempdir()?);
    for suite in suite::select(options, scratch.path())? {
        println!("{:<24} {:>8} {:>8} {:>6}", suite.name, "baseline", "Perilune", "ratio");
        let mut ratios = Vec::new();
        for benchmark in &suite.benchmarks {
            let (theirs, ours) = (listing(benchmark, baseline, options)?, listing(benchmark, &perilune, options)?);
            if let [theirs @ (1..), ours] = shared_totals(&theirs, &ours) {
                ratios.push(ours as f64 / theirs as f64);
                println!("{:<24} {theirs:>8} {ours:>8} {:>6.2}", benchmark.name, ratios[ratios.len() - 1]);
            }
        }
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        println!("{:<42} {mean:>6.2}\n", "geometric mean");
    }
    Ok(true)
}

fn listing(benchmark: &Benchmark, program: &Path, options: &Options) -> Result<String> {
    let finished =
        benchmark.run_unchecked(&Engine::new("", Role::Subject, program, &["--dump=asm"]), options.timeout)?;
    ensure!(finished.status.success(), "{} failed: {}", benchmark.name, finished.errors);
    Ok(finished.output)
}

/// The last code that was compiled for each function or loop.
fn units(listing: &str) -> HashMap<&str, Blocks<'_>> {
    let (mut units, mut unit, mut is_hot) = (HashMap::<_, Blocks>::new(), "", false);
    for line in listing.lines() {
        if line.starts_with("function at ") || line.starts_with("loop at ") {
            (unit, is_hot) = (line, false);
            units.remove(unit);
        } else if !line.starts_with(' ') {
            is_hot = line.contains(", in the loop of ") && !line.ends_with("cold:");
            units.entry(unit).or_default().extend(is_hot.then_some((line, 0)));
        } else if let Some((_, count)) = units.entry(unit).or_default().last_mut().filter(|_| is_hot) {
            // Padding is not counted.
            *count += usize::from(line.split_whitespace().nth(1) != Some("nop"));
        }
    }
    units
}

/// The instructions of each listing, in the units that both have built from the same loops.
fn shared_totals(first: &str, second: &str) -> [usize; 2] {
    let (first, second) = (units(first), units(second));
    let headers = |blocks: &Blocks| {
        blocks.iter().filter_map(|block| block.0.rsplit(' ').next().map(str::to_owned)).collect::<BTreeSet<_>>()
    };
    let shared = first.iter().filter_map(|(unit, blocks)| {
        Some([blocks, second.get(unit).filter(|other| headers(other) == headers(blocks))?])
    });
    shared.fold([0; 2], |totals, pair| {
        [0, 1].map(|side| totals[side] + pair[side].iter().map(|block| block.1).sum::<usize>())
    })
}
