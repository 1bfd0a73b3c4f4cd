//! Times each crossing on Perilune and on mlua's two back ends, and prints a table of ratios.
//!
//! `cargo run --release --manifest-path benches/crossings/Cargo.toml [ROUNDS]`
//!
//! The back ends cannot share a process, so one source, `bin/worker.rs`, is built three times. The runs are interleaved,
//! and the best of the rounds counts.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ENGINES: [&str; 3] = ["perilune", "lua54", "luajit"];

/// Each case's name for the worker, its description, and how often a run repeats it.
const CASES: [(&str, &str, u32); 19] = [
    ("call-script", "Host calls script", 2_000_000),
    ("call-host", "Script calls host", 2_000_000),
    ("method", "Userdata method", 2_000_000),
    ("method-beside-fields", "Userdata method, on a type with fields", 2_000_000),
    ("get-field", "Userdata field, read", 2_000_000),
    ("set-field", "Userdata field, written", 2_000_000),
    ("derived-field", "Derived field, read", 2_000_000),
    ("new-userdata", "Making a small userdata", 1_000_000),
    ("userdata-entity", "Moving one of 5,000 entities, with userdata vectors", 200_000),
    ("table-entity", "The same with tables", 200_000),
    ("string-256k", "Making a string of 256 KiB", 4_000),
    ("string-1m", "Making a string of 1 MiB", 1_000),
    ("load-text", "Loading a module of 10 lines", 10_000),
    ("load-binary", "The same as a binary chunk", 10_000),
    ("error-1", "Script error reaches the host, 1 frame down", 30_000),
    ("error-10", "Script error reaches the host, 10 frames down", 10_000),
    ("catch", "`pcall` catches a host `Err`", 30_000),
    ("resume", "Resume and yield", 2_000_000),
    ("new", "Making and dropping a `Lua`", 3_000),
];

fn build(engine: &str) -> Result<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let target = root.join("target").join(engine);
    let status = Command::new(env!("CARGO"))
        .args(["build", "--release", "--bin", "worker", "--features", "worker", "--features", engine, "--target-dir"])
        .arg(&target)
        .current_dir(root)
        .status()?;
    if status.success() { Ok(target.join("release/worker")) } else { Err(format!("{engine} did not build").into()) }
}

/// The nanoseconds that one repetition takes.
fn time(worker: &Path, case: &str, count: u32) -> Result<f64> {
    let output = Command::new(worker).arg(case).arg(count.to_string()).output()?;
    if !output.status.success() {
        return Err(format!("{} {case}: {}", worker.display(), String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

fn main() -> Result<()> {
    let rounds =
        std::env::args().nth(1).map_or(Ok(7), |rounds| rounds.parse::<std::num::NonZeroU32>().map(u32::from))?;
    let workers = ENGINES.into_iter().map(build).collect::<Result<Vec<_>>>()?;
    println!("| Crossing | Perilune, ns | mlua on Lua 5.4, ns | mlua on LuaJIT, ns | Ratio to the better |");
    println!("|---|--:|--:|--:|--:|");
    for (case, description, count) in CASES {
        let mut best = [f64::INFINITY; ENGINES.len()];
        for _ in 0..rounds {
            for (best, worker) in best.iter_mut().zip(&workers) {
                *best = best.min(time(worker, case, count)?);
            }
        }
        let [perilune, lua54, luajit] = best;
        let ratio = lua54.min(luajit) / perilune;
        println!("| {description} | {perilune:.1} | {lua54:.1} | {luajit:.1} | {ratio:.1}x |");
    }
    Ok(())
}
