//! The runtime's thread: it follows the client's settings, and decides at each event whether to stop.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use perilune_vm::bytecode::Source;
use perilune_vm::debugger::{BreakpointLines, Event, Step};
use perilune_vm::stdlib::streams::{self, Standard};
use serde_json::json;

use super::OutputStream;
use super::breakpoints::Breakpoint;
use super::evaluate::{Call, evaluate, interpolate};
use super::shared::{Settings, Shared};
use super::sources::MAX_PATH_BYTES;
use super::stop::{Reason, Stop, ThreadIds};
use crate::state::Session;
use crate::{Error, Result, Value};

/// The most chunks whose breakpoints are remembered. A program may load chunks without end.
const MAX_KNOWN_CHUNKS: usize = 4096;

struct Target {
    shared: Arc<Shared>,
    /// `None` while there is no client.
    applied: RefCell<Option<Rc<Applied>>>,
    /// Whether the step under way is the one to the program's first line.
    is_entering: Cell<bool>,
    thread_ids: RefCell<ThreadIds>,
}

/// The settings that the vm has been given.
struct Applied {
    settings: Arc<Settings>,
    /// By the name of a chunk, since to find its file takes the system's help.
    known: RefCell<HashMap<Vec<u8>, Rc<[Breakpoint]>>>,
}

impl Applied {
    fn breakpoints_of(&self, source: &Source) -> Rc<[Breakpoint]> {
        // A chunk without a name has its text for one, which is too long to hash for each of its functions.
        if source.name().len() > MAX_PATH_BYTES {
            return self.settings.breakpoints.of(source.name()).into();
        }
        let mut known = self.known.borrow_mut();
        if let Some(breakpoints) = known.get(source.name()) {
            return breakpoints.clone();
        } else if known.len() == MAX_KNOWN_CHUNKS {
            known.clear();
        }
        known.entry(source.name().to_vec()).or_insert(self.settings.breakpoints.of(source.name()).into()).clone()
    }
}

pub(super) fn attach(session: &Session, shared: &Arc<Shared>) -> Result<()> {
    let mut state = shared.state.lock();
    if state.runtime.is_some() || session.with(|context| context.debugger.attend.is_some()) {
        return Err(Error::runtime("a debugger has one runtime at a time, and a runtime one debugger"));
    }
    state.runtime = Some(session.lua().interrupt_handle());
    shared.announce(&state);
    drop(state);
    let target = Target {
        shared: shared.clone(),
        applied: None.into(),
        is_entering: false.into(),
        thread_ids: RefCell::default(),
    };
    session.lend_weakly(target, |target| {
        let attend = move |event| _ = target.contain(|session, target| target.attend(session, event));
        session.with(|context| context.debugger.attend = Some(Rc::new(attend)));
    });
    Ok(())
}

impl Drop for Target {
    fn drop(&mut self) {
        self.shared.state.lock().runtime = None;
    }
}

impl Target {
    fn attend(&self, session: &Session, event: Event) {
        let reason = match event {
            Event::Requested => self.answer_request(session),
            Event::Trap { ends_step, breakpoints } => match self.breakpoints_that_stop(session, &breakpoints) {
                ids if !ids.is_empty() => Some(Reason::Breakpoints(ids)),
                _ if self.is_entering.get() && ends_step => Some(Reason::Entry),
                _ => ends_step.then_some(Reason::Step),
            },
            Event::Error(error) => Some(Reason::Error(Value::lift(error, session))),
        };
        if let Some(reason) = reason {
            self.is_entering.set(false);
            session.with(|context| context.end_step());
            Stop::new(session, &self.shared, &mut self.thread_ids.borrow_mut(), reason).serve();
            self.follow_settings(session);
        }
    }

    fn answer_request(&self, session: &Session) -> Option<Reason> {
        self.follow_settings(session);
        let (pauses, enters) = self.shared.with_client(|client| {
            let enters = client.is_configured && std::mem::take(&mut client.wants_stop_on_entry);
            (std::mem::take(&mut client.wants_pause), enters && !client.settings.never_stops)
        })?;
        if enters {
            self.is_entering.set(true);
            session.with(|context| context.begin_step(None, Step::Into, true));
        }
        pauses.then_some(Reason::Pause)
    }

    fn follow_settings(&self, session: &Session) {
        let settings = self.shared.with_client(|client| client.settings.clone());
        let before = self.applied.borrow().as_ref().map(|applied| Arc::as_ptr(&applied.settings));
        if settings.as_ref().map(Arc::as_ptr) == before {
            return;
        }
        let applied = settings.map(|settings| Rc::new(Applied { settings, known: RefCell::default() }));
        let stopping = applied.clone().filter(|applied| !applied.settings.never_stops);
        session.with(|context| {
            context.debugger.wants_errors = stopping.as_ref().is_some_and(|applied| applied.settings.stops_at_errors);
            context.set_breakpoints(stopping.map(|applied| -> BreakpointLines {
                Box::new(move |source| applied.breakpoints_of(source).iter().map(|it| it.line).collect())
            }));
            for (which, stream) in [(Standard::Output, OutputStream::Output), (Standard::Error, OutputStream::Error)] {
                let copy = applied.as_ref().map(|_| Box::new(OutputCopy(self.shared.clone(), stream)) as _);
                streams::copy_output(context, which, copy);
            }
        });
        self.applied.replace(applied);
    }

    /// Acts on the breakpoints that were set on these `lines` of the running chunk, and gives the ids of those that stop it.
    fn breakpoints_that_stop(&self, session: &Session, lines: &[u32]) -> Vec<usize> {
        // One may have been removed since the last poll.
        self.follow_settings(session);
        let running = session.with(|context| Some(context.activations().next()?.script?.0.prototype.source.clone()));
        let Some((applied, source)) = self.applied.borrow().clone().zip(running) else { return Vec::new() };
        let (breakpoints, call) = (applied.breakpoints_of(&source), Call::innermost(session));
        let stops =
            |breakpoint: &&Breakpoint| lines.contains(&breakpoint.line) && self.stops(session, &call, breakpoint);
        breakpoints.iter().filter(stops).map(|breakpoint| breakpoint.id).collect()
    }

    fn stops(&self, session: &Session, call: &Call, Breakpoint { condition, message, .. }: &Breakpoint) -> bool {
        let log =
            |text: String| self.shared.send_event("output", json!({ "category": "console", "output": text + "\n" }));
        match condition.as_ref().map(|condition| evaluate(session, Some(call), condition)) {
            Some(Ok(values)) if matches!(values.front(), None | Some(Value::Nil | Value::Boolean(false))) => false,
            // To pass over a mistake would look as if the line had never run.
            Some(Err(problem)) => {
                log(format!("the breakpoint's condition failed: {problem}"));
                true
            }
            _ => message.as_ref().map(|message| log(interpolate(session, call, message))).is_none(),
        }
    }
}

/// Shows the client what scripts write.
struct OutputCopy(Arc<Shared>, OutputStream);

impl Write for OutputCopy {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.outbox.lock().output(self.1, bytes);
        Ok(bytes.len())
    }

    /// A stream asks for this after each piece. The outbox sends whole lines, and the rest before any other event.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
