//! One run of the script, and what each event does to it.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use perilune::{Error, Function, ReloadReport, Table, Value};

use super::events::Event;
use super::{Watch, console};
use crate::repl::{self, Entry, Line};
use crate::report::{Failure, Source};
use crate::session::Session;

/// How often a wait looks for a typed command, where there is no prompt.
const KEYBOARD_INTERVAL: Duration = Duration::from_millis(100);
/// The status after Ctrl-C, as a shell reports it.
const INTERRUPTED: i32 = 130;

/// What ends a wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// The script goes on after its error.
    GoOn,
    StartAfresh,
    Quit(i32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Running,
    /// An error has stopped it, and its frames are intact.
    Held,
    /// It has ended, and stays for the prompt to inspect.
    Kept,
    /// It has ended, and a save starts it afresh.
    Over,
}

pub struct Run<'a> {
    watch: &'a Watch<'a>,
    session: &'a Session,
    phase: Cell<Phase>,
    verdict: Cell<Option<Verdict>>,
    /// The generation of the registry that no save has gone past. `require` publishes too.
    seen: Cell<u64>,
    entry: RefCell<Entry>,
    /// Takes whether an error is held, and gives the environment for an entry.
    scope: Function,
}

impl<'a> Run<'a> {
    pub fn new(watch: &'a Watch<'a>, session: &'a Session) -> perilune::Result<Self> {
        let (lua, main) = (&session.lua, watch.script.to_string_lossy().into_owned());
        watch.watcher.watch_required(lua)?;
        let name = main.clone();
        let get = lua.create_function(move |lua, local: String| {
            lua.module_local::<Value>(&name, &local).map(|value| (value.is_some(), value))
        })?;
        let set = lua
            .create_function(move |lua, (local, value): (String, Value)| lua.set_module_local(&main, &local, value))?;
        let scope = lua.load(include_str!("scope.lua")).set_name("=prompt").call((get, set))?;
        let (verdict, seen, entry) = Default::default();
        Ok(Self { watch, session, phase: Cell::new(Phase::Running), verdict, seen, entry, scope })
    }

    /// Runs the script, and stays until something calls for another run or for none.
    pub fn complete(&self) -> perilune::Result<Verdict> {
        let lua = &self.session.lua;
        lua.scope(|scope| {
            lua.set_poll_callback(Some(scope.create_function(|_, ()| self.serve())?))?;
            self.watch.inbox.wake(lua);
            let outcome = self.run_script();
            lua.interrupt_handle().reset();
            let verdict = self.verdict.take().map_or_else(|| self.linger(outcome), Ok);
            lua.set_poll_callback(None).and(verdict)
        })
    }

    fn run_script(&self) -> Result<(), Failure> {
        let (Watch { options, script, watcher, .. }, Session { lua, .. }) = (self.watch, self.session);
        self.session.run_before_script(options)?;
        let module = watcher.watch(&script.to_string_lossy(), script);
        let module = module.map_err(|error| Failure::from(error).in_source(Source::File(script.to_path_buf())))?;
        let (main, arguments) = (module.loader(lua, None)?, self.session.script_arguments()?);
        Ok(lua.call_restartable(&main, arguments, |error| self.hold(error).unwrap_or(false))?)
    }

    /// Shows an error that nothing has caught, waits, and says whether the script is to go on.
    fn hold(&self, error: Error) -> perilune::Result<bool> {
        if self.session.lua.restart_point()?.is_none() {
            return Ok(false);
        }
        self.report(&error.into());
        let verdict = self.wait(Phase::Held, "failed; waiting for a save, with its state kept")?;
        self.phase.set(Phase::Running);
        let point = self.session.lua.restart_point()?.filter(|_| verdict == Verdict::GoOn);
        match &point {
            Some(point) => self.watch.say(&format!("going on from {point}")),
            None => self.verdict.set(Some(if verdict == Verdict::GoOn { Verdict::StartAfresh } else { verdict })),
        }
        Ok(point.is_some())
    }

    /// Says how the script has ended, and waits.
    fn linger(&self, outcome: Result<(), Failure>) -> perilune::Result<Verdict> {
        let lua = &self.session.lua;
        let (ending, is_whole) = match outcome {
            Ok(()) => ("ended".to_owned(), true),
            Err(Failure { error: Error::Exit { code, .. }, .. }) => (format!("exited with status {code}"), true),
            Err(failure) => {
                self.report(&failure);
                ("failed".to_owned(), false)
            }
        };
        _ = lua.flush_output();
        crate::measure::finish(lua, self.watch.options)?;
        let phase = if is_whole && self.watch.console.is_some() { Phase::Kept } else { Phase::Over };
        self.wait(phase, &format!("{ending}; waiting for a save"))
    }

    fn wait(&self, phase: Phase, news: &str) -> perilune::Result<Verdict> {
        let Watch { script, registry, inbox, console, .. } = self.watch;
        self.phase.set(phase);
        self.seen.set(registry.generation());
        // A save may have come just before the end.
        if self.session.lua.has_updates(registry)? {
            self.take_save(true);
        }
        if self.verdict.get().is_none() {
            let can_type = console.is_some() || console::has_keyboard();
            let hint = if can_type { " (enter :r for a fresh start)" } else { "" };
            self.watch.say(&format!("{} {news}{hint}", script.display()));
        }
        loop {
            if let Some(verdict) = self.verdict.take() {
                return Ok(verdict);
            }
            self.ask()?;
            match inbox.next(KEYBOARD_INTERVAL) {
                Some(event) => self.handle(event)?,
                None if console.is_none() => _ = console::typed_line().map(|line| self.obey(&line)),
                None => {}
            }
        }
    }

    /// Takes the events that have come while a script runs.
    fn serve(&self) -> perilune::Result<()> {
        while let Some(event) = self.verdict.get().is_none().then(|| self.watch.inbox.next(Duration::ZERO)).flatten() {
            self.handle(event)?;
        }
        if self.phase.get() == Phase::Running && self.verdict.get().is_some() {
            self.session.lua.interrupt_handle().interrupt();
        }
        Ok(())
    }

    fn handle(&self, event: Event) -> perilune::Result<()> {
        match event {
            Event::Published => {
                let generation = self.watch.registry.generation();
                self.take_save(self.seen.replace(generation) < generation);
            }
            Event::PromptDue => self.ask()?,
            Event::Typed(line) => self.take_line(line).and_then(|()| self.ask())?,
            Event::Complete(start, answer) => _ = answer.send(repl::complete(&self.session.lua, &start)),
        }
        Ok(())
    }

    fn take_save(&self, is_new: bool) {
        let (lua, phase) = (&self.session.lua, self.phase.get());
        if phase == Phase::Over {
            return self.verdict.set(is_new.then_some(Verdict::StartAfresh));
        }
        match lua.apply(&self.watch.registry) {
            Ok(reports) => {
                _ = lua.flush_output();
                reports.iter().for_each(|report| self.watch.say(&format!("reloaded {report}")));
                // Without a report, the save is of a module that could not be loaded.
                let may_mend = if reports.is_empty() { is_new } else { !reports.iter().all(ReloadReport::is_empty) };
                if phase == Phase::Held && may_mend {
                    self.verdict.set(Some(Verdict::GoOn));
                }
            }
            Err(error) => self.report(&Failure::from_message(format!("{} (not reloaded)", error.message()))),
        }
    }

    fn ask(&self) -> perilune::Result<()> {
        let is_leaving = matches!(self.verdict.get(), Some(Verdict::Quit(_)));
        if let Some(console) = self.watch.console.as_ref().filter(|_| !is_leaving) {
            _ = self.session.lua.flush_output();
            let prompt = self.entry.borrow().prompt(&self.session.lua)?;
            console.ask(prompt);
        }
        Ok(())
    }

    fn take_line(&self, line: Line) -> perilune::Result<()> {
        let Some(console) = &self.watch.console else { return Ok(()) };
        console.note_answer();
        let mut entry = self.entry.take();
        match line {
            Line::End => self.verdict.set(Some(Verdict::Quit(0))),
            Line::Cancelled if self.phase.get() == Phase::Running => self.verdict.set(Some(Verdict::Quit(INTERRUPTED))),
            Line::Cancelled => {}
            Line::Text(text) if entry.text.is_empty() && self.obey(&text) => {}
            Line::Text(text) => match entry.add(self.session, &text) {
                Some(compiled) => {
                    console.remember(entry.text);
                    self.evaluate(compiled)?;
                }
                None => _ = self.entry.replace(entry),
            },
        }
        Ok(())
    }

    fn evaluate(&self, compiled: Result<Function, Failure>) -> perilune::Result<()> {
        if let Ok(chunk) = &compiled {
            chunk.set_environment(self.scope.call::<Table>(self.phase.get() == Phase::Held)?)?;
        }
        if let Err(Failure { error: Error::Exit { code, .. }, .. }) = repl::evaluate(self.session, compiled) {
            self.verdict.set(Some(Verdict::Quit(code)));
        }
        self.seen.set(self.watch.registry.generation());
        Ok(())
    }

    /// Does what a line asks for if it is a command, and says whether it is.
    fn obey(&self, line: &[u8]) -> bool {
        match line.trim_ascii() {
            b":r" => self.verdict.set(Some(Verdict::StartAfresh)),
            b":c" if self.phase.get() == Phase::Held => self.verdict.set(Some(Verdict::GoOn)),
            b":c" => self.watch.say("no error is waiting"),
            _ => return false,
        }
        true
    }

    fn report(&self, failure: &Failure) {
        _ = self.session.lua.flush_output();
        self.watch.aside(|| failure.report(Some(self.watch.program)));
    }
}
