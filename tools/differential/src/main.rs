//! Generates programs that get hot and then break what the JIT assumed, and checks that each does the same however it is run.
//!
//! Programs run in a child process, many to each, so that a crash or a hang is a finding like any other.

mod coverage;
mod edits;
mod generate;
mod grammar;
mod prune;
mod run;
mod shrink;
mod soak;
mod units;

use std::cell::RefCell;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use lexopt::{Arg, Parser, ValueExt};
use perilune::LuaVersion;

use coverage::Coverage;
use run::Way;

const HELP: &str = "\
usage: cargo differential search [options]  run generated programs, and save each that fails
       cargo differential print SEED        print a generated program
       cargo differential compare FILE WAY  run a program interpreted and in another way, and show any difference
       cargo differential shrink FILE WAY   print a smaller program that fails as this one does
       cargo differential edits [options]   edit generated games as they run, and compare each with a fresh start
       cargo differential soak              check for 20 minutes, or fewer --seconds, that resident memory stays flat

A WAY is off, tiered, eager or sliced, then `:` and stress settings (tiered:heat=3,collect); or it is lua:PATH.

  --first SEED     the first seed (default: 0)
  --count N        how many programs (default: 1000000)
  --seconds N      start no program after this long
  --failures N     stop after this many (default: 10)
  --lua PATH       also compare the programs of even seeds with PUC Lua
  --version 5.5    write programs in that version of Lua
  --coverage       report the IR nodes and exit reasons that were reached
  --save FOLDER    where failures go (default: target/differential)
";

/// How long one run may take before it counts as a hang.
const PATIENCE: Duration = Duration::from_secs(60);
/// The status with which `compare` reports a difference.
const DIFFERS: u8 = 1;

struct Options {
    operands: Vec<String>,
    seeds: Range<u64>,
    time: Duration,
    failures: usize,
    lua: Option<String>,
    version: LuaVersion,
    coverage: bool,
    save: PathBuf,
}

fn main() -> ExitCode {
    // The JIT survives its own panics, its verifiers' among them, and so would hide them.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(101)
    }));
    match options().and_then(|options| dispatch(&options)) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => DIFFERS.into(),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn options() -> Result<Options> {
    let (mut parser, mut first, mut count) = (Parser::from_env(), 0u64, 1_000_000);
    let (operands, save) = (Vec::new(), "target/differential".into());
    let mut options = Options {
        operands,
        seeds: 0..0,
        time: Duration::MAX,
        failures: 10,
        lua: None,
        version: LuaVersion::default(),
        coverage: false,
        save,
    };
    while let Some(argument) = parser.next()? {
        match argument {
            Arg::Value(operand) => options.operands.push(operand.string()?),
            Arg::Long("first") => first = parser.value()?.parse()?,
            Arg::Long("count") => count = parser.value()?.parse()?,
            Arg::Long("seconds") => options.time = Duration::from_secs(parser.value()?.parse()?),
            Arg::Long("failures") => options.failures = parser.value()?.parse()?,
            Arg::Long("lua") => options.lua = Some(parser.value()?.string()?),
            Arg::Long("version") => {
                options.version = LuaVersion::from_number(&parser.value()?.string()?).context("expected 5.4 or 5.5")?;
            }
            Arg::Long("coverage") => options.coverage = true,
            Arg::Long("save") => options.save = parser.value()?.into(),
            _ => bail!("{}\n\n{HELP}", argument.unexpected()),
        }
    }
    Ok(Options { seeds: first..first.saturating_add(count), ..options })
}

/// Says whether all was well.
fn dispatch(options: &Options) -> Result<bool> {
    let read = |path: &str| std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"));
    match options.operands.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["search"] => return search(options),
        ["soak"] => return soak::soak(options.time.min(Duration::from_secs(20 * 60))),
        ["edits"] => return search_edits(options),
        ["work"] => work(options)?,
        ["print", seed] => print!("{}", generate::program(seed.parse()?, options.version)),
        ["compare", path, way] => {
            let (source, way, _alive) = (read(path)?.into(), Way::parse(way)?, watchdog(options.time.min(PATIENCE)));
            let difference = difference(&Way::INTERPRETED.run(&source, None)?, &way, &way.run(&source, None)?);
            return Ok(difference.inspect(|difference| println!("{difference}")).is_none());
        }
        ["shrink", path, way] => {
            let (source, started) = (read(path)?, Instant::now());
            let failure = symptom(&source, way, PATIENCE)?.context("the program does not fail")?;
            let patience = (started.elapsed() * 3 + Duration::from_secs(2)).min(PATIENCE);
            let still_fails =
                |source: &str| symptom(source, way, patience).is_ok_and(|it| it.as_ref() == Some(&failure));
            print!("{}", shrink::shrink(&source, still_fails));
        }
        _ => bail!("expected a command\n\n{HELP}"),
    }
    Ok(true)
}

/// Checks edited games, and saves the versions of each that fails.
fn search_edits(options: &Options) -> Result<bool> {
    let (alive, started, mut count, mut failures) = (watchdog(PATIENCE), Instant::now(), 0, 0);
    for seed in options.seeds.clone().take_while(|_| started.elapsed() < options.time) {
        alive.send(())?;
        count += 1;
        if let Err(error) = edits::check(seed) {
            let path = options.save.join(format!("edits-{seed}.lua"));
            std::fs::create_dir_all(&options.save).and_then(|()| std::fs::write(&path, edits::describe(seed)))?;
            println!("failed: {}: {error}", path.display());
            failures += 1;
        }
        if failures == options.failures {
            break;
        }
    }
    println!("{count} games, {failures} failures");
    Ok(failures == 0)
}

/// Ends the process unless it is sent something at least once in each `patience`. A time that it spends stopped counts as
/// one second.
fn watchdog(patience: Duration) -> mpsc::Sender<()> {
    let (alive, signs) = mpsc::channel();
    std::thread::spawn(move || {
        let mut silence = 0;
        while silence < patience.as_secs() {
            silence = match signs.recv_timeout(Duration::from_secs(1)) {
                Ok(()) => 0,
                Err(RecvTimeoutError::Timeout) => silence + 1,
                Err(RecvTimeoutError::Disconnected) => return,
            };
        }
        eprintln!("error: still running after {patience:?}");
        std::process::exit(3);
    });
    alive
}

/// Where the output of a `way` differs from the interpreter's. A list with holes may be shorter on PUC Lua, never longer.
fn difference(expected: &str, way: &Way, actual: &str) -> Option<String> {
    let border = |line: &str| line.strip_prefix("'border' ")?.trim().parse::<u32>().ok();
    let is_shorter = |ours, theirs| border(ours).zip(border(theirs)).is_some_and(|(ours, theirs)| theirs < ours);
    let agree = |ours, theirs| ours == theirs || matches!(way, Way::Reference(_)) && is_shorter(ours, theirs);
    let [expected, actual] = [expected, actual].map(|text| text.lines().chain(["(the end)"]));
    let (line, (expected, actual)) = (1..).zip(expected.zip(actual)).find(|(_, pair)| !agree(pair.0, pair.1))?;
    Some(format!("line {line} of the output is {actual:?}, and when interpreted {expected:?}"))
}

/// How a program fails, in terms that shrinking keeps: the status of its process, and the place of any panic.
fn symptom(source: &str, way: &str, patience: Duration) -> Result<Option<String>> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, source)?;
    let mut command = Command::new(std::env::current_exe()?);
    let output =
        command.arg("compare").arg(file.path()).args([way, "--seconds", &patience.as_secs().to_string()]).output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let place = errors.lines().find_map(|line| line.split_once("panicked at")).unwrap_or_default().1;
    Ok((!output.status.success()).then(|| format!("{}{place}", output.status)))
}

/// Runs programs until one fails, and says what it is about to do so that a crash can be placed.
fn work(options: &Options) -> Result<()> {
    let (alive, started) = (watchdog(PATIENCE), Instant::now());
    let coverage = options.coverage.then(Rc::<RefCell<Coverage>>::default);
    let mut reported = Coverage::default();
    for seed in options.seeds.clone().take_while(|_| started.elapsed() < options.time) {
        let source = generate::program(seed, options.version).into();
        let run = |way: &Way| {
            alive.send(())?;
            println!("run {seed} {way}");
            way.run(&source, coverage.as_ref())
        };
        let expected = run(&Way::INTERPRETED)?;
        let reference = options.lua.clone().filter(|_| generate::is_portable(seed)).map(Way::Reference);
        for way in Way::of_seed(seed).into_iter().chain(reference) {
            if let Some(difference) = difference(&expected, &way, &run(&way)?) {
                bail!("{difference:.600}");
            }
        }
        // What a program does without memory is its own affair, but it must not crash.
        if cfg!(debug_assertions) && seed.is_multiple_of(8) {
            let _ = run(&Way::Perilune(
                perilune::JitMode::Tiered,
                format!("heat=2,quick=2,collect,shortage={}", 1 + seed / 8 * 7 % 2000),
            ));
        }
        for name in
            coverage.iter().flat_map(|coverage| coverage.take().0).filter(|name| reported.0.insert(name.clone()))
        {
            println!("reached {name}");
        }
    }
    Ok(())
}

fn search(options: &Options) -> Result<bool> {
    let (started, mut coverage) = (Instant::now(), Coverage::default());
    let (mut next, mut failures) = (options.seeds.start, 0);
    while next < options.seeds.end && failures < options.failures && started.elapsed() < options.time {
        let mut command = Command::new(std::env::current_exe()?);
        let seconds = options.time.saturating_sub(started.elapsed()).as_secs().saturating_add(1);
        command.args(["work", "--first", &next.to_string(), "--count", &(options.seeds.end - next).to_string()]);
        command
            .args(["--seconds", &seconds.to_string(), "--version", options.version.number()])
            .args(options.coverage.then_some("--coverage"));
        let mut worker =
            command.args(options.lua.iter().flat_map(|lua| ["--lua", lua])).stdout(Stdio::piped()).spawn()?;
        let mut way = String::new();
        for line in BufReader::new(worker.stdout.take().context("the worker has a pipe")?).lines() {
            match line?.split_once(' ') {
                Some(("reached", name)) => drop(coverage.0.insert(name.into())),
                Some(("run", what)) => {
                    let (seed, its_way) = what.split_once(' ').context("a run has a seed and a way")?;
                    (next, way) = (seed.parse::<u64>()? + 1, its_way.into());
                }
                _ => {}
            }
        }
        let status = worker.wait()?;
        ensure!(!way.is_empty(), "the worker ran nothing: {status}");
        if !status.success() {
            failures += 1;
            let path = options.save.join(format!("{}.lua", next - 1));
            std::fs::create_dir_all(&options.save)?;
            std::fs::write(&path, generate::program(next - 1, options.version))?;
            println!("failed ({status}): cargo differential shrink {} {way}", path.display());
        }
    }
    println!("{} programs in {:.0?}, and {failures} failed", next - options.seeds.start, started.elapsed());
    if options.coverage {
        coverage.report();
    }
    Ok(failures == 0)
}
