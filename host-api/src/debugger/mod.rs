//! A debugger for editors, which speaks the Debug Adapter Protocol: see [`Debugger`].
//!
//! Two threads share the work. The one in [`Debugger::serve`] reads each request, and answers those that need no runtime
//! (`adapter`), so an editor can set itself up while the host runs no script. The runtime's own thread acts on those settings and
//! answers the rest while it is stopped (`target`, `stop`). All that they share is a [`Shared`].

mod adapter;
mod breakpoints;
mod evaluate;
mod shared;
mod sources;
mod stop;
mod target;
mod variables;
mod wire;

use std::fmt;
use std::io::{self, BufReader, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;
use shared::Shared;

use crate::{Lua, Result};

/// Lets an editor debug a runtime's scripts, over any stream. Nothing listens unless the host does, and whoever can connect can
/// run any script.
///
/// Clones are the same debugger, and any thread may have one.
///
/// ```no_run
/// let (lua, debugger) = (perilune::Lua::new(), perilune::Debugger::new());
/// lua.attach_debugger(&debugger)?;
/// let listener = std::net::TcpListener::bind("127.0.0.1:4711")?;
/// std::thread::spawn(move || {
///     for stream in listener.incoming().flatten() {
///         _ = stream.try_clone().and_then(|input| debugger.serve(input, stream));
///     }
/// });
/// lua.load(std::path::Path::new("game.lua")).exec()?;
/// # perilune::Result::Ok(())
/// ```
#[derive(Clone, Default)]
pub struct Debugger(Arc<Shared>);

/// What a client's `launch` request asks to be run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Launch {
    /// The script, from `program`.
    pub program: Option<PathBuf>,
    /// Its arguments, from `args`.
    pub arguments: Vec<String>,
    /// The options of what runs it, from `runtimeArgs`.
    pub options: Vec<String>,
    /// The working directory, from `cwd`.
    pub directory: Option<PathBuf>,
}

/// How a client has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parting {
    /// The program goes on.
    Detached,
    /// It has ended the program that it launched, whose script has been [interrupted](crate::InterruptHandle::interrupt).
    Terminated,
}

/// One of a program's streams of output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputStream {
    /// Standard output.
    Output,
    /// Standard error.
    Error,
}

impl Debugger {
    /// A debugger for a program that the host starts and ends. A client can only detach from it.
    pub fn new() -> Self {
        Self::default()
    }

    /// A debugger for a program that starts when a client launches it, and that the client may end.
    pub fn for_launch() -> Self {
        Self(Arc::new(Shared { is_launcher: true, ..Shared::default() }))
    }

    /// Serves one client until it leaves or its stream ends, and then lets the script go on. Call it on a thread of its own.
    /// It fails if another client is being served, or if the stream does.
    pub fn serve(&self, input: impl Read, output: impl Write + Send + 'static) -> io::Result<Parting> {
        adapter::serve(&self.0, BufReader::new(input), Box::new(output))
    }

    /// Waits until a client has sent its breakpoints, so that none is missed. Gives `None` if one leaves before that.
    pub fn wait_for_client(&self) -> Option<Launch> {
        self.0.wait_for_client()
    }

    /// Shows the client output that did not come from a script, which it gets anyway.
    pub fn show_output(&self, stream: OutputStream, bytes: &[u8]) {
        self.0.outbox.lock().output(stream, bytes);
    }

    /// Tells the client that the program has ended with this status.
    pub fn report_exit(&self, status: i32) {
        self.0.send_event("exited", json!({ "exitCode": status }));
        self.0.send_event("terminated", json!({}));
    }
}

impl fmt::Debug for Debugger {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Debugger").finish_non_exhaustive()
    }
}

impl Lua {
    /// Lets the clients of `debugger` debug this runtime, from now until it closes. It costs nothing while none is connected,
    /// and then only the functions that have a breakpoint leave compiled code.
    ///
    /// A debugger has one runtime at a time, and a runtime one debugger.
    pub fn attach_debugger(&self, debugger: &Debugger) -> Result<()> {
        target::attach(&*self.0.enter()?, &debugger.0)
    }
}
