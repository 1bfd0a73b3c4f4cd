//! `--watch`: applies edits to the script and its modules while it runs, and runs it again after it has ended.
//!
//! Each run has a runtime of its own. Ctrl-C ends the process, since a script that it only stopped would leave the command
//! waiting.

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::Path;

use perilune::{Error, Lua, Registry, ReloadReport, Watcher};

use crate::options::Options;
use crate::report::{self, Failure, Source};
use crate::session::Session;

/// Returns only if it cannot watch.
pub fn run(options: &Options, arguments: &[OsString], script: &Path, program: &Path) -> perilune::Result<Infallible> {
    let (registry, name) = (Registry::new(), program.to_owned());
    let watcher = Watcher::new(&registry, move |error| Failure::from(error).report(Some(&name)))?;
    // A script that does not compile may yet be fixed, but a path that does not exist is a mistake in the command.
    if let Err(error @ Error::ExternalError(_)) = watcher.watch(&script.to_string_lossy(), script) {
        return Err(error);
    }
    loop {
        let session = Session::new(options, arguments)?;
        watcher.watch_required(&session.lua)?;
        let name = program.to_owned();
        session.lua.follow(&registry, move |lua, outcome| announce(lua, outcome, &name))?;
        let outcome = run_script(&session, options, &watcher, script);
        let (seen, has_missed_save) = (registry.generation(), session.lua.has_updates(&registry)?);
        _ = session.lua.flush_output();
        let ending = match outcome {
            Ok(()) => "ended".to_owned(),
            Err(Failure { error: Error::Exit { code, .. }, .. }) => format!("exited with status {code}"),
            Err(failure) => {
                failure.report(Some(program));
                "failed".to_owned()
            }
        };
        crate::measure::finish(&session.lua, options)?;
        drop(session);
        if !has_missed_save {
            say(&format!("{} {ending}; waiting for a save", script.display()));
            registry.wait(seen, None);
        }
        say(&format!("running {} again", script.display()));
    }
}

fn run_script(session: &Session, options: &Options, watcher: &Watcher, script: &Path) -> Result<(), Failure> {
    session.run_before_script(options)?;
    let module = watcher.watch(&script.to_string_lossy(), script);
    let module = module.map_err(|error| Failure::from(error).in_source(Source::File(script.to_owned())))?;
    Ok(module.loader(&session.lua, None)?.call(session.script_arguments()?)?)
}

fn announce(lua: &Lua, outcome: perilune::Result<Vec<ReloadReport>>, program: &Path) {
    _ = lua.flush_output();
    match outcome {
        Ok(reports) => reports.iter().for_each(|report| say(&format!("reloaded {report}"))),
        Err(error) => Failure::from_message(format!("{} (not reloaded)", error.message())).report(Some(program)),
    }
}

fn say(line: &str) {
    report::note(format!("[watch] {line}\n").as_bytes());
}
