//! The client's thread: it answers the requests that need no runtime, and passes the others on to a script that is stopped.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::shared::{Client, NOT_STOPPED, Shared};
use super::stop::{self, MAIN_THREAD};
use super::wire::{self, Arguments, Incoming, Outbox, Reply, Request};
use super::{Launch, Parting, breakpoints};

/// The name of the one filter for errors.
const UNCAUGHT: &str = "uncaught";

/// A client's stay. However that ends, the script goes on.
struct Connection<'a>(&'a Shared);

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        (state.client, state.is_abandoned) = (None, true);
        *self.0.outbox.lock() = Outbox::default();
        self.0.announce(&state);
    }
}

pub(super) fn serve(shared: &Shared, mut input: impl BufRead, output: Box<dyn Write + Send>) -> io::Result<Parting> {
    let connection = Connection::open(shared, output)?;
    let mut parting = Parting::Detached;
    loop {
        match wire::read(&mut input)? {
            Incoming::End => return Ok(parting),
            Incoming::Malformed(request, problem) => shared.respond(&request, Err(problem)),
            Incoming::Request(request) if matches!(&*request.command, "terminate" | "disconnect") => {
                let is_leaving = request.command == "disconnect";
                let keeps_program = is_leaving && request.arguments.flag("terminateDebuggee") == Ok(Some(false));
                if shared.is_launcher && !keeps_program {
                    parting = Parting::Terminated;
                }
                connection.part(&request, parting, is_leaving);
                if is_leaving {
                    return Ok(parting);
                }
            }
            Incoming::Request(request) => connection.handle(request),
        }
    }
}

impl<'a> Connection<'a> {
    fn open(shared: &'a Shared, output: Box<dyn Write + Send>) -> io::Result<Self> {
        let mut state = shared.state.lock();
        if state.client.is_some() {
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, "the debugger already has a client"));
        }
        (state.client, state.is_abandoned) =
            (Some(Client { first_line: 1, first_column: 1, ..Client::default() }), false);
        *shared.outbox.lock() = Outbox::to(output);
        Ok(Self(shared))
    }

    fn part(&self, request: &Request, parting: Parting, is_leaving: bool) {
        if parting == Parting::Detached && !is_leaving {
            return self.0.respond(request, Err("only the host can end this program".to_owned()));
        }
        self.0.respond(request, Ok(json!({})));
        if parting == Parting::Terminated {
            let mut state = self.0.state.lock();
            state.runtime.iter().for_each(|runtime| runtime.interrupt());
            state.client.iter_mut().for_each(|client| client.queue = None);
            state.is_abandoned = true;
            self.0.announce(&state);
        }
    }

    fn handle(&self, request: Request) {
        let mut state = self.0.state.lock();
        let Some(client) = &mut state.client else { return };
        if let Some(queue) = client.queue.as_mut().filter(|_| stop::COMMANDS.contains(&&*request.command)) {
            queue.push_back(request);
            self.0.changed.notify_all();
            return;
        }
        let reply = self.answer(client, &request);
        // The script is told first, so that a client which has its answer can rely on it. The lock keeps the answer ahead of
        // any event that follows from it.
        self.0.announce(&state);
        let is_initialized = request.command == "initialize" && reply.is_ok();
        self.0.respond(&request, reply);
        if is_initialized {
            self.0.send_event("initialized", json!({}));
        }
    }

    fn answer(&self, client: &mut Client, Request { command, arguments, .. }: &Request) -> Reply {
        match command.as_str() {
            "initialize" => return self.initialize(client, arguments),
            "setBreakpoints" => return breakpoints::set(client, arguments),
            "source" => return client.sources.content(arguments),
            "threads" => return Ok(json!({ "threads": [{ "id": MAIN_THREAD, "name": "main" }] })),
            "launch" | "attach" => launch(client, arguments)?,
            "setExceptionBreakpoints" => {
                let filters = arguments.texts("filters")?;
                Arc::make_mut(&mut client.settings).stops_at_errors = filters.iter().any(|filter| filter == UNCAUGHT);
            }
            "configurationDone" => client.is_configured = true,
            "pause" => client.wants_pause = client.queue.is_none(),
            command if stop::COMMANDS.contains(&command) => return Err(NOT_STOPPED.to_owned()),
            command => return Err(format!("the request '{command}' is not supported")),
        }
        Ok(json!({}))
    }

    fn initialize(&self, client: &mut Client, arguments: &Arguments) -> Reply {
        if arguments.text("pathFormat")?.is_some_and(|format| format != "path") {
            return Err("the only 'pathFormat' is 'path'".to_owned());
        }
        client.first_line = arguments.flag("linesStartAt1")?.unwrap_or(true).into();
        client.first_column = arguments.flag("columnsStartAt1")?.unwrap_or(true).into();
        Ok(json!({
            "supportsConfigurationDoneRequest": true,
            "supportsConditionalBreakpoints": true,
            "supportsLogPoints": true,
            "supportsEvaluateForHovers": true,
            "supportsSetVariable": true,
            "supportsExceptionInfoRequest": true,
            "supportsDelayedStackTraceLoading": true,
            "supportsTerminateRequest": self.0.is_launcher,
            "supportTerminateDebuggee": self.0.is_launcher,
            "exceptionBreakpointFilters": [{ "filter": UNCAUGHT, "label": "Uncaught errors", "default": true }],
        }))
    }
}

fn launch(client: &mut Client, arguments: &Arguments) -> Result<(), String> {
    let path = |name| Ok::<_, String>(arguments.text(name)?.map(PathBuf::from));
    let (program, directory) = (path("program")?, path("cwd")?);
    let launch =
        Launch { program, arguments: arguments.texts("args")?, options: arguments.texts("runtimeArgs")?, directory };
    client.wants_stop_on_entry = arguments.flag("stopOnEntry")?.unwrap_or_default();
    Arc::make_mut(&mut client.settings).never_stops = arguments.flag("noDebug")?.unwrap_or_default();
    client.sources.root = path("sourceRoot")?;
    client.launch = Some(launch);
    Ok(())
}
