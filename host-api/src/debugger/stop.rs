//! A script that is stopped: it answers the client's requests until one lets it go on.

use std::collections::VecDeque;

use foldhash::HashMap;
use perilune_vm::debugger::Step;
use perilune_vm::object::Status;
use perilune_vm::runtime::Activation;
use serde_json::{Value as Json, json};

use super::evaluate::{Call, evaluate, limited, thread_in};
use super::shared::Shared;
use super::variables::Variables;
use super::wire::{Arguments, Reply, Request};
use crate::Value;
use crate::state::{Handle, Session};

/// The requests that a stopped script answers.
pub(super) const COMMANDS: [&str; 11] = [
    "threads",
    "stackTrace",
    "scopes",
    "variables",
    "setVariable",
    "evaluate",
    "exceptionInfo",
    "continue",
    "next",
    "stepIn",
    "stepOut",
];

pub(super) const MAIN_THREAD: usize = 1;
/// The most coroutines, and the most calls of one, that a client is given at once.
const MAX_THREADS: usize = 1000;
const MAX_CALLS: usize = 1000;

pub(super) enum Reason {
    /// With their ids.
    Breakpoints(Vec<usize>),
    Step,
    Entry,
    Pause,
    Error(Value),
}

/// The ids of the coroutines at the last stop, by their addresses, so that each keeps its own from one stop to the next.
#[derive(Default)]
pub(super) struct ThreadIds {
    known: HashMap<usize, usize>,
    count: usize,
}

struct Thread {
    id: usize,
    name: String,
    handle: Handle,
}

pub(super) struct Stop<'a> {
    session: &'a Session,
    shared: &'a Shared,
    reason: Reason,
    /// The one that has stopped comes first.
    threads: Vec<Thread>,
    /// A call's id is its position here, counting from 1.
    calls: Vec<Call>,
    variables: Variables<'a>,
}

impl<'a> Stop<'a> {
    pub fn new(session: &'a Session, shared: &'a Shared, ids: &mut ThreadIds, reason: Reason) -> Self {
        let threads = list_threads(session, ids);
        Self { session, shared, reason, threads, calls: Vec::new(), variables: Variables::new(session) }
    }

    pub fn serve(mut self) {
        let event = self.stopped_event();
        self.shared.with_client(|client| {
            (client.queue, client.wants_pause) = (Some(VecDeque::new()), false);
            self.shared.send_event("stopped", event);
        });
        // An evaluation may have ended the program.
        while self.session.check_halt().is_ok()
            && let Some(request) = self.shared.next_request()
        {
            let (reply, goes_on) = match self.go_on(&request) {
                Some(reply) => (reply, true),
                None => (self.answer(&request), false),
            };
            if goes_on && reply.is_ok() {
                // Once the client has its answer it may ask for a pause, which must not seem to be for this stop.
                self.shared.end_stop();
                return self.shared.respond(&request, reply);
            }
            self.shared.respond(&request, reply);
        }
        self.shared.end_stop();
    }

    fn stopped_event(&self) -> Json {
        let mut event = match &self.reason {
            Reason::Breakpoints(ids) => json!({ "reason": "breakpoint", "hitBreakpointIds": ids }),
            Reason::Step => json!({ "reason": "step" }),
            Reason::Entry => json!({ "reason": "entry" }),
            Reason::Pause => json!({ "reason": "pause" }),
            Reason::Error(error) => json!({ "reason": "exception", "text": self.message_of(error) }),
        };
        (event["threadId"], event["allThreadsStopped"]) = (self.threads[0].id.into(), true.into());
        event
    }

    fn message_of(&self, error: &Value) -> String {
        let message = || Ok(error.as_string().map_or_else(|| error.preview(), |text| text.to_string_lossy()));
        limited(self.session, message).unwrap_or_else(|problem| problem)
    }

    /// `None` if the request is not one that lets the script go on.
    fn go_on(&self, request: &Request) -> Option<Reply> {
        let step = match request.command.as_str() {
            "continue" => return Some(Ok(json!({ "allThreadsContinued": true }))),
            "next" => Step::Over,
            "stepIn" => Step::Into,
            "stepOut" => Step::Out,
            _ => return None,
        };
        Some(self.thread(&request.arguments).map(|thread| {
            let is_at_poll = matches!(self.reason, Reason::Pause);
            self.session.with(|context| context.begin_step(Some(thread_in(&thread)), step, is_at_poll));
            json!({})
        }))
    }

    fn answer(&mut self, Request { command, arguments, .. }: &Request) -> Reply {
        match (command.as_str(), &self.reason) {
            ("threads", _) => {
                let threads = self.threads.iter().map(|thread| json!({ "id": thread.id, "name": thread.name }));
                Ok(json!({ "threads": threads.collect::<Vec<_>>() }))
            }
            ("stackTrace", _) => self.stack_trace(arguments),
            ("scopes", _) => Ok(self.variables.scopes(&self.call(arguments.required("frameId", Arguments::number)?)?)),
            ("variables", _) => self.variables.list(arguments),
            ("setVariable", _) => self.variables.set(arguments),
            ("evaluate", _) => self.evaluate(arguments),
            (_, Reason::Error(error)) => {
                Ok(json!({ "exceptionId": "error", "description": self.message_of(error), "breakMode": "unhandled" }))
            }
            _ => Err("the script has not stopped for an error".to_owned()),
        }
    }

    fn thread(&self, arguments: &Arguments) -> Result<Handle, String> {
        let id = arguments.required("threadId", Arguments::number)?;
        let thread = self.threads.iter().find(|thread| thread.id == id);
        thread.map(|thread| thread.handle.clone()).ok_or_else(|| format!("there is no thread {id}"))
    }

    fn call(&self, id: usize) -> Result<Call, String> {
        self.calls.get(id.wrapping_sub(1)).cloned().ok_or_else(|| format!("there is no frame {id}"))
    }

    fn stack_trace(&mut self, arguments: &Arguments) -> Reply {
        let (thread, start) = (self.thread(arguments)?, arguments.number("startFrame")?.unwrap_or(0));
        let count = arguments.number("levels")?.filter(|&levels| levels > 0).unwrap_or(MAX_CALLS).min(MAX_CALLS);
        let all: Vec<_> = self.session.with(|context| context.activations_of(thread_in(&thread)).collect());
        // What threw or yielded is of less interest than the line that called it, and the host's way in is of none.
        let is_script = |call: &Activation| call.script.is_some();
        let shown =
            all.iter().position(is_script).unwrap_or(0)..all.iter().rposition(is_script).map_or(0, |last| last + 1);
        let mut frames = Vec::new();
        for level in shown.clone().skip(start).take(count) {
            self.calls.push(Call { thread: thread.clone(), height: all.len() - 1 - level });
            frames.push(self.describe_call(&all[level], all.get(level + 1)));
        }
        Ok(json!({ "stackFrames": frames, "totalFrames": shown.len() }))
    }

    /// Describes the call that has been added last.
    fn describe_call(&self, call: &Activation, caller: Option<&Activation>) -> Json {
        let mut frame =
            json!({ "id": self.calls.len(), "name": name_of(self.session, call, caller), "line": 0, "column": 0 });
        match call.script {
            Some((proto, _)) => {
                _ = self.shared.with_client(|client| {
                    frame["source"] = client.sources.describe(&proto.prototype.source);
                    frame["line"] = client.line_number(call.line().unwrap_or(1)).into();
                    frame["column"] = client.first_column.into();
                })
            }
            None => frame["presentationHint"] = "subtle".into(),
        }
        frame
    }

    fn evaluate(&mut self, arguments: &Arguments) -> Reply {
        let call = arguments.number("frameId")?.map(|id| self.call(id)).transpose()?;
        let values = evaluate(self.session, call.as_ref(), arguments.required("expression", Arguments::text)?)?;
        let mut described: Vec<Json> = limited(self.session, || {
            Ok(values.iter().map(|value| self.variables.describe(value, call.as_ref(), "result")).collect())
        })?;
        if described.len() == 1 {
            return Ok(described.remove(0));
        }
        let texts: Vec<_> = described.iter().filter_map(|value| value["result"].as_str()).collect();
        Ok(json!({ "result": texts.join(", "), "variablesReference": 0 }))
    }
}

fn name_of(session: &Session, call: &Activation, caller: Option<&Activation>) -> String {
    let name = match call.script {
        Some((proto, _)) if proto.prototype.first_line == 0 => Some(b"main chunk".to_vec()),
        Some((proto, _)) => proto.defined_name(),
        None => session.with(|context| context.objects.global_name(call.function)),
    };
    let name = name.or_else(|| call.name(caller).map(|name| name.name.into_owned()));
    String::from_utf8_lossy(name.as_deref().unwrap_or(b"function")).into_owned()
}

/// The coroutines that have calls in progress, each named by its state and its outermost function.
fn list_threads(session: &Session, ids: &mut ThreadIds) -> Vec<Thread> {
    let (threads, main) = session.with(|context| (context.live_coroutines(), context.stack.running_threads().last()));
    let known = std::mem::take(&mut ids.known);
    let describe = |thread| {
        let handle = Handle::new(session, perilune_vm::object::Value::from(thread));
        if Some(thread) == main {
            return Thread { id: MAIN_THREAD, name: "main".to_owned(), handle };
        }
        let id = known.get(&thread.address()).copied().unwrap_or_else(|| {
            ids.count += 1;
            MAIN_THREAD + ids.count
        });
        ids.known.insert(thread.address(), id);
        let (outermost, is_running, is_task) = session.with(|context| {
            let outermost = context.activations_of(thread).filter(|call| call.script.is_some()).last();
            (outermost, context.stack.running_threads().any(|running| running == thread), thread.is_task())
        });
        let state = match thread.status() {
            _ if is_running => "running",
            Status::Active => "waiting",
            _ => "suspended",
        };
        let function = outermost.map_or("function".to_owned(), |call| name_of(session, &call, None));
        Thread {
            id,
            name: format!("{} {id}: {function} ({state})", if is_task { "task" } else { "coroutine" }),
            handle,
        }
    };
    threads.into_iter().take(MAX_THREADS).map(describe).collect()
}
