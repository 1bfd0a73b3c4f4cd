//! The `perilune` command: a drop-in for `lua`, with a JIT. It is an ordinary host of the `perilune` crate.

mod dap;
mod interrupt;
mod limits;
mod measure;
mod options;
mod redirect;
mod repl;
mod report;
mod session;
mod watch;

use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::path::Path;

use perilune::{Debugger, Error, Lua};

use options::{Options, Script, USAGE};
use report::Failure;
use session::Session;

const FAILURE: i32 = 1;

fn main() {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let status = obey(&arguments, None);
    Lua::flush_before_exit();
    std::process::exit(status);
}

/// Does what a command line says, and gives the exit status.
fn obey(arguments: &[OsString], debugger: Option<Debugger>) -> i32 {
    let program = arguments.first().filter(|name| !name.is_empty()).map_or(Path::new("perilune"), Path::new);
    let usage = || format!("usage: {} {USAGE}", program.display());
    match Options::parse(arguments).map(|options| Options { debugger, ..options }) {
        Ok(options) if options.help => {
            report::print(&usage());
            0
        }
        Ok(Options { definitions: Some(folder), .. }) => {
            Lua::new().write_definitions(folder).map_or_else(|error| fail(error, program), |()| 0)
        }
        Ok(options) if options.dap && options.debugger.is_none() => debug(&options, arguments, program),
        Ok(options @ Options { watch: true, script: Some(Script { index, .. }), .. }) => {
            watch::run(&options, arguments, Path::new(&arguments[index]), program)
                .unwrap_or_else(|error| fail(error, program))
        }
        Ok(options) => run(&options, arguments, program),
        Err(message) => {
            Failure::from_message(message).report(Some(program));
            report::note(usage().as_bytes());
            FAILURE
        }
    }
}

/// Runs what a debugger's client launches, and gives the exit status.
fn debug(options: &Options, arguments: &[OsString], program: &Path) -> i32 {
    let adapter = match dap::Adapter::start() {
        Ok(adapter) => adapter,
        Err(error) => return fail(Error::from(error), program),
    };
    let status = match adapter.command_line(options, arguments) {
        Some(Ok(arguments)) => obey(&arguments, Some(adapter.debugger.clone())),
        Some(Err(message)) => fail(Failure::from_message(message), program),
        None => 0,
    };
    adapter.finish(status);
    status
}

/// Gives the exit status.
fn run(options: &Options, arguments: &[OsString], program: &Path) -> i32 {
    let session = match Session::new(options, arguments) {
        // Freeing the heap piece by piece would only delay the exit.
        Ok(session) => ManuallyDrop::new(session),
        Err(error) => return fail(error, program),
    };
    let run = || run_to_end(&session, options, program);
    if options.interactive || options.is_idle_terminal() {
        return run();
    }
    // No clock outside the runtime knows how long a debugger has stopped the script.
    let is_watched = options.debugger.is_none();
    options.limits.over_whole_run(&session.lua, program, is_watched, run).unwrap_or_else(|error| fail(error, program))
}

/// Runs the scripts and then their finalizers, and gives the exit status.
fn run_to_end(session: &Session, options: &Options, program: &Path) -> i32 {
    let (mut status, finalizes) = match run_everything(session, options) {
        Ok(()) => (0, true),
        Err(Failure { error: Error::Exit { code, close }, .. }) => (code, close),
        Err(failure) => {
            _ = session.lua.flush_output();
            (fail(failure, program), true)
        }
    };
    match finalizes.then(|| session.lua.run_last_finalizers()) {
        _ if status == limits::TIMED_OUT => {}
        Some(Err(Error::Exit { code, .. })) => status = code,
        Some(Err(error @ Error::TimedOut)) => {
            _ = session.lua.flush_output();
            status = fail(error, program);
        }
        _ => {}
    }
    _ = session.lua.flush_output();
    measure::finish(&session.lua, options).map_or_else(|error| fail(error, program), |()| status)
}

/// Reports a failure, and gives its exit status.
fn fail(failure: impl Into<Failure>, program: &Path) -> i32 {
    let failure = failure.into();
    failure.report(Some(program));
    if matches!(failure.error, Error::TimedOut) { limits::TIMED_OUT } else { FAILURE }
}

fn run_everything(session: &Session, options: &Options) -> Result<(), Failure> {
    session.run_before_script(options)?;
    if let Some(Script { path, .. }) = &options.script {
        session.run_file(path.as_deref(), session.script_arguments()?)?;
    }
    if options.interactive || options.is_idle_terminal() {
        repl::run(session)?;
    } else if options.is_bare() {
        session.run_file(None, Default::default())?;
    }
    Ok(())
}
