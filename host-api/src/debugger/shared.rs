//! What the client's thread and the runtime's share. Neither lock is held while script code runs, and the state's is taken first.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use serde_json::Value as Json;

use super::Launch;
use super::breakpoints::Breakpoints;
use super::sources::Sources;
use super::wire::{Outbox, Reply, Request};
use crate::InterruptHandle;

/// Why a request that needs the runtime has failed.
pub(super) const NOT_STOPPED: &str = "the script is not stopped";

#[derive(Default)]
pub(super) struct Shared {
    pub is_launcher: bool,
    pub state: Mutex<State>,
    /// Signals a request for a stopped script, and that a client is ready or has left.
    pub changed: Condvar,
    pub outbox: Mutex<Outbox>,
}

#[derive(Default)]
pub(super) struct State {
    pub runtime: Option<InterruptHandle>,
    pub client: Option<Client>,
    /// Whether the last client has left, and no other has come.
    pub is_abandoned: bool,
}

/// What a client has asked for.
#[derive(Default)]
pub(super) struct Client {
    /// It is replaced for each change, by which the runtime notices one.
    pub settings: Arc<Settings>,
    pub sources: Sources,
    /// What it calls the first line and the first column.
    pub first_line: u32,
    pub first_column: u32,
    pub launch: Option<Launch>,
    pub is_configured: bool,
    pub wants_pause: bool,
    pub wants_stop_on_entry: bool,
    /// While the script is stopped, the requests that wait for it.
    pub queue: Option<VecDeque<Request>>,
}

/// Where the script is to stop.
#[derive(Clone)]
pub(super) struct Settings {
    pub breakpoints: Breakpoints,
    pub stops_at_errors: bool,
    /// The client has asked to run without debugging.
    pub never_stops: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { breakpoints: Breakpoints::default(), stops_at_errors: true, never_stops: false }
    }
}

impl Client {
    /// The number that it has for a line.
    pub fn line_number(&self, line: u32) -> u32 {
        line.saturating_add(self.first_line).saturating_sub(1)
    }
}

impl Shared {
    pub fn send_event(&self, event: &str, body: Json) {
        self.outbox.lock().event(event, body);
    }

    pub fn respond(&self, request: &Request, reply: Reply) {
        self.outbox.lock().respond(request, reply);
    }

    pub fn with_client<T>(&self, action: impl FnOnce(&mut Client) -> T) -> Option<T> {
        self.state.lock().client.as_mut().map(action)
    }

    /// Has whoever waits, and the running script, look at the state.
    pub fn announce(&self, state: &State) {
        state.runtime.iter().for_each(InterruptHandle::request_debugger);
        self.changed.notify_all();
    }

    pub fn wait_for_client(&self) -> Option<Launch> {
        let mut state = self.state.lock();
        let launch = |state: &State| state.client.as_ref().filter(|client| client.is_configured)?.launch.clone();
        self.changed.wait_while(&mut state, |state| !state.is_abandoned && launch(state).is_none());
        launch(&state)
    }

    /// The next request for a script that is stopped. `None` if the client has gone.
    pub fn next_request(&self) -> Option<Request> {
        let mut state = self.state.lock();
        while self.outbox.lock().is_open() {
            match state.client.as_mut()?.queue.as_mut()?.pop_front() {
                Some(request) => return Some(request),
                None => self.changed.wait(&mut state),
            }
        }
        None
    }

    /// Notes that the script goes on, and refuses the requests that came too late.
    pub fn end_stop(&self) {
        let late = self.with_client(|client| client.queue.take()).flatten();
        late.iter().flatten().for_each(|request| self.respond(request, Err(NOT_STOPPED.to_owned())));
    }
}
