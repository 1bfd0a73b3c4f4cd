//! What the user types: at the prompt of `-i`, which has a thread of its own so that the script can go on, or without a prompt
//! while the script waits.

use std::cell::RefCell;
use std::io::{self, BufRead, IsTerminal, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use super::events::{Event, Post};
use crate::repl::{Input, Line};
use crate::report::{self, Failure};

/// How long a script may run before the prompt appears. One that ends sooner has done all its work by the first entry.
const HEAD_START: Duration = Duration::from_millis(500);

enum Request {
    Prompt(String),
    Remember(Vec<u8>),
}

/// The prompt. Its thread reads one line each time that it is asked, and leaves the terminal as it was in between.
pub struct Console {
    requests: Sender<Request>,
    /// The prompt that is showing.
    asking: RefCell<Option<String>>,
}

impl Console {
    pub fn open(post: Post) -> perilune::Result<Self> {
        let (requests, received) = mpsc::channel();
        let timer = post.clone();
        thread::Builder::new().spawn(move || {
            thread::sleep(HEAD_START);
            timer.send(Event::PromptDue);
        })?;
        thread::Builder::new().spawn(move || {
            _ = serve(&received, &post).map_err(|error| Failure::from(error).report(None));
            post.send(Event::Typed(Line::End));
        })?;
        Ok(Self { requests, asking: RefCell::default() })
    }

    /// Shows the prompt, unless it is showing. The answer comes as an event.
    pub fn ask(&self, prompt: String) {
        self.asking.borrow_mut().get_or_insert_with(|| {
            _ = self.requests.send(Request::Prompt(prompt.clone()));
            prompt
        });
    }

    pub fn note_answer(&self) {
        self.asking.take();
    }

    /// Adds an entry to the history.
    pub fn remember(&self, entry: Vec<u8>) {
        _ = self.requests.send(Request::Remember(entry));
    }

    /// Has `write` go over the prompt, and shows that again after it.
    pub fn aside(&self, write: impl FnOnce()) {
        let prompt = self.asking.borrow().clone().filter(|_| io::stdin().is_terminal() && io::stdout().is_terminal());
        let Some(prompt) = prompt else { return write() };
        _ = write!(io::stdout(), "\r").and_then(|()| io::stdout().flush());
        write();
        report::print(&prompt);
    }
}

fn serve(requests: &Receiver<Request>, post: &Post) -> perilune::Result<()> {
    let mut input = Input::open(|start: &str| {
        let (answer, answers) = mpsc::channel();
        post.send(Event::Complete(start.to_owned(), answer));
        answers.recv().unwrap_or_default()
    })?;
    for request in requests {
        match request {
            Request::Remember(entry) => input.remember(&entry),
            Request::Prompt(prompt) => match input.read(&prompt, || Ok(read_line()?))? {
                Line::End => break,
                line => post.send(Event::Typed(line)),
            },
        }
    }
    input.close();
    Ok(())
}

fn read_line() -> io::Result<Option<Vec<u8>>> {
    io::stdin().lock().split(b'\n').next().transpose()
}

/// Whether there is a terminal to type a command at. A pipe's lines are the script's, and stay for it.
#[cfg(unix)]
pub fn has_keyboard() -> bool {
    nix::unistd::tcgetpgrp(io::stdin()).is_ok_and(|group| group == nix::unistd::getpgrp())
}

/// A line that has been typed there. It never blocks, so no read is left to take the script's input when that goes on.
#[cfg(unix)]
pub fn typed_line() -> Option<Vec<u8>> {
    use std::os::fd::AsFd;

    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

    let stdin = io::stdin();
    let is_ready =
        has_keyboard() && poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1);
    is_ready.then(read_line)?.ok()?
}

#[cfg(not(unix))]
pub fn has_keyboard() -> bool {
    false
}

#[cfg(not(unix))]
pub fn typed_line() -> Option<Vec<u8>> {
    None
}
