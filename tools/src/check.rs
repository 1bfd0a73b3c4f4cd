//! The commands that check Perilune against outside programs, in each of its modes.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, bail};

use crate::engine::{self, Engine, MODES, Role};
use crate::options::Options;
use crate::suite::{self, Benchmark, Expected};

/// Runs each benchmark once in each mode.
pub fn programs(options: &Options) -> Result<bool> {
    let scratch = tempfile::tempdir()?;
    let suites = suite::select(options, scratch.path())?;
    let perilune = engine::perilune(options)?;
    let mut all_passed = true;
    for benchmark in suites.iter().flat_map(|suite| &suite.benchmarks) {
        for mode in MODES {
            all_passed &= check(benchmark, &perilune, &[mode], options);
        }
    }
    Ok(all_passed)
}

/// Runs the user's part of the official suite in each mode, and its portable part, which is larger, with the JIT.
pub fn official_suite(options: &Options) -> Result<bool> {
    let [folder] = &options.operands[..] else {
        bail!("give one folder: `testes`, from the source of Lua 5.4.8 or 5.5.0")
    };
    let main = fs::read(folder.join("all.lua")).with_context(|| format!("{} has no all.lua", folder.display()))?;
    let version = if String::from_utf8_lossy(&main).contains("\"Lua 5.5\"") { "--lua=5.5" } else { "--lua=5.4" };
    let perilune = engine::perilune(options)?;
    let mut all_passed = true;
    for (mode, setting) in MODES.map(|mode| (mode, "_U=true")).into_iter().chain([("-jit", "_port=true")]) {
        // The suite writes files beside itself.
        let scratch = tempfile::tempdir()?;
        copy_folder(folder, scratch.path()).with_context(|| format!("cannot copy {}", folder.display()))?;
        let run = Benchmark::new(setting, &scratch.path().join("all.lua"), Expected::Containing("final OK !!!"));
        all_passed &= check(&run.with_prelude(setting), &perilune, &[mode, version], options);
    }
    Ok(all_passed)
}

fn check(benchmark: &Benchmark, perilune: &Path, flags: &[&'static str], options: &Options) -> bool {
    let mode = flags[0];
    let outcome = benchmark.run(&Engine::new(mode, Role::Subject, perilune, flags), options.timeout);
    print!("{:<20} {mode:<11}", benchmark.name);
    match &outcome {
        Ok(finished) => println!("ok, in {:.2} s", finished.elapsed.as_secs_f64()),
        Err(error) => println!("FAILED: {error:#}"),
    }
    outcome.is_ok()
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, target) = (entry.path(), to.join(entry.file_name()));
        if source.is_dir() {
            copy_folder(&source, &target)?;
        } else {
            fs::copy(source, target)?;
        }
    }
    Ok(())
}
