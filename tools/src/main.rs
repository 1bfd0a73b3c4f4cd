//! Commands for Perilune's developers. Each has a cargo alias of its name, and runs interpreters as whole processes.

mod bench;
mod check;
mod engine;
mod loops;
mod options;
mod process;
mod suite;

use std::process::ExitCode;

use anyhow::{Result, bail};
use lexopt::{Arg, Parser};

use options::Options;

fn main() -> ExitCode {
    match run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Says whether every run passed its check.
fn run() -> Result<bool> {
    let mut parser = Parser::from_env();
    let command = match parser.next()? {
        Some(Arg::Value(name)) if name == "bench-peers" => bench::run,
        Some(Arg::Value(name)) if name == "check-programs" => check::programs,
        Some(Arg::Value(name)) if name == "official-suite" => check::official_suite,
        Some(Arg::Value(name)) if name == "count-loops" => loops::count,
        _ => bail!("expected a command\n\n{}", options::HELP),
    };
    match Options::parse(parser)? {
        Some(options) => command(&options),
        None => {
            print!("{}", options::HELP);
            Ok(true)
        }
    }
}
