//! What other threads tell the main one.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use perilune::{InterruptHandle, Lua, Registry};

use crate::repl::Line;

pub enum Event {
    /// The registry has another generation.
    Published,
    /// The script has had its head start on the prompt.
    PromptDue,
    Typed(Line),
    /// The line editor waits for the completions of a line.
    Complete(String, Sender<(usize, Vec<String>)>),
}

/// Sends events, and has a script that is running stop for them.
#[derive(Clone)]
pub struct Post {
    sender: Sender<Event>,
    runtime: Arc<Mutex<Option<InterruptHandle>>>,
}

impl Post {
    pub fn send(&self, event: Event) {
        _ = self.sender.send(event);
        self.runtime.lock().unwrap_or_else(PoisonError::into_inner).as_ref().map(InterruptHandle::request_callback);
    }
}

pub struct Inbox {
    events: Receiver<Event>,
    post: Post,
}

impl Inbox {
    /// One that hears of each publication.
    pub fn new(registry: &Registry) -> perilune::Result<Self> {
        let (sender, events) = mpsc::channel();
        let inbox = Self { events, post: Post { sender, runtime: Arc::default() } };
        let (registry, post, mut seen) = (registry.clone(), inbox.post(), registry.generation());
        thread::Builder::new().spawn(move || {
            while registry.wait(seen, None) {
                seen = registry.generation();
                post.send(Event::Published);
            }
        })?;
        Ok(inbox)
    }

    pub fn post(&self) -> Post {
        self.post.clone()
    }

    /// Has events call the poll callback of this runtime, those that are waiting too.
    pub fn wake(&self, lua: &Lua) {
        let mut runtime = self.post.runtime.lock().unwrap_or_else(PoisonError::into_inner);
        runtime.insert(lua.interrupt_handle()).request_callback();
    }

    /// The next event, if one comes in time.
    pub fn next(&self, patience: Duration) -> Option<Event> {
        self.events.recv_timeout(patience).ok()
    }
}
