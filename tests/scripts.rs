//! Runs each Lua file under `tests/lua`, and each workload, in the three modes.
//!
//! A script runs from its own folder, under its bare name. It must exit with 0, and if a `.out` file lies beside it, it must
//! print exactly that. Those in the folder `5.5` run as Lua 5.5.

mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};

fn main() -> ExitCode {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut scripts = Vec::new();
    for folder in ["tests/lua", "scripts/bench/workloads"] {
        collect_scripts(&repository.join(folder), &mut scripts);
    }
    scripts.sort();
    let trials = scripts.into_iter().map(|script| {
        let name = script.strip_prefix(repository).unwrap().display().to_string();
        Trial::test(name, move || run_in_every_mode(&script, ""))
    });
    let vectors = repository.join("tests/lua/jit/vectorised-loops-match-scalar-ones.lua");
    let narrow = Trial::test("vectors of two lanes", move || run_in_every_mode(&vectors, "lanes=2"));
    libtest_mimic::run(&Arguments::from_args(), trials.chain([narrow]).collect()).exit_code()
}

fn collect_scripts(folder: &Path, scripts: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            collect_scripts(&path, scripts);
        } else if path.extension().is_some_and(|extension| extension == "lua") {
            scripts.push(path);
        }
    }
}

fn run_in_every_mode(script: &Path, stress: &str) -> Result<(), Failed> {
    let recording = script.with_extension("out");
    let expected = recording.exists().then(|| fs::read(recording)).transpose()?;
    let mut faults = Vec::new();
    for mode in support::MODES {
        let mut command = support::perilune();
        if !stress.is_empty() {
            command.env("PERILUNE_STRESS", stress);
        }
        command.args(script.parent().unwrap().ends_with("5.5").then_some("--lua=5.5"));
        let run = command.arg(mode).arg(script.file_name().unwrap()).current_dir(script.parent().unwrap()).output()?;
        let errors = String::from_utf8_lossy(&run.stderr);
        // The JIT survives its own panics.
        if !run.status.success() || errors.contains("panicked at") {
            faults.push(format!("{mode}: {}\n{errors}", run.status));
        } else if let Some(difference) =
            expected.as_ref().and_then(|it| first_difference(it, &support::with_lf(&run.stdout)))
        {
            faults.push(format!("{mode}: {difference}"));
        }
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

fn first_difference(expected: &[u8], actual: &[u8]) -> Option<String> {
    let [expected, actual] = [expected, actual].map(|it| it.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
    let index = (0..expected.len().max(actual.len())).find(|&index| expected.get(index) != actual.get(index))?;
    let show = |lines: &[&[u8]]| lines.get(index).map_or("nothing".to_owned(), |line| line.escape_ascii().to_string());
    Some(format!("line {} of the output\n  expected: {}\n   printed: {}", index + 1, show(&expected), show(&actual)))
}
