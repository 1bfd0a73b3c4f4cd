//! `--watch`: applies edits to the script and its modules while it runs, waits for one after an error, and runs the script
//! again after it has ended.
//!
//! Each `run` has a runtime of its own. Saves and typed lines come from other threads as `events`, which the main thread takes at
//! the script's polls, or while it waits. Ctrl-C ends the process, since a script that it only stopped would leave the command
//! waiting.

mod console;
mod events;
mod run;

use std::ffi::OsString;
use std::path::Path;

use perilune::{Error, Registry, Watcher};

use self::console::Console;
use self::events::Inbox;
use self::run::{Run, Verdict};
use crate::options::Options;
use crate::report::{self, Failure};
use crate::session::Session;

/// What lasts from one run to the next.
struct Watch<'a> {
    options: &'a Options,
    script: &'a Path,
    program: &'a Path,
    registry: Registry,
    watcher: Watcher,
    inbox: Inbox,
    /// The prompt of `-i`.
    console: Option<Console>,
}

/// Gives the exit status, once the user has left the prompt of `-i`. Without one it returns only if it cannot watch.
pub fn run(options: &Options, arguments: &[OsString], script: &Path, program: &Path) -> perilune::Result<i32> {
    let (registry, name) = (Registry::new(), program.to_owned());
    let watcher = Watcher::for_version(options.lua, &registry, move |error| Failure::from(error).report(Some(&name)))?;
    // A script that does not compile may yet be fixed, but a path that does not exist is a mistake in the command.
    if let Err(error @ Error::ExternalError(_)) = watcher.watch(&script.to_string_lossy(), script) {
        return Err(error);
    }
    let inbox = Inbox::new(&registry)?;
    let console = options.interactive.then(|| Console::open(inbox.post())).transpose()?;
    let watch = Watch { options, script, program, registry, watcher, inbox, console };
    loop {
        let session = Session::new(options, arguments)?;
        if let Verdict::Quit(status) = Run::new(&watch, &session)?.complete()? {
            return Ok(status);
        }
        watch.say(&format!("running {} again", script.display()));
    }
}

impl Watch<'_> {
    fn say(&self, line: &str) {
        self.aside(|| report::note(format!("[watch] {line}\n").as_bytes()));
    }

    /// Runs `write` with the prompt out of its way.
    fn aside(&self, write: impl FnOnce()) {
        match &self.console {
            Some(console) => console.aside(write),
            None => write(),
        }
    }
}
