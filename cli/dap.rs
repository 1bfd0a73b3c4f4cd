//! `--dap`: the command as a debug adapter on its standard streams.
//!
//! The protocol has those to itself. A script reads an empty input, and what it and its commands write is sent as events.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use perilune::{Debugger, Launch, Lua, OutputStream, Parting};

use crate::options::Options;
use crate::redirect::{NOTHING, Standard};

/// How long a script that the client has ended may take to clean up, and a client to leave once the script has ended.
const PATIENCE: Duration = Duration::from_secs(2);

/// The adapter, with the threads that serve its client.
pub struct Adapter {
    pub debugger: Debugger,
    /// Nothing is sent on these. They close as the client leaves, and as the process's own output ends.
    client: Receiver<()>,
    forwarders: Receiver<()>,
}

impl Adapter {
    pub fn start() -> io::Result<Self> {
        let (debugger, (serving, client), (forwarding, forwarders)) =
            (Debugger::for_launch(), mpsc::channel(), mpsc::channel());
        let (input, output) = take_streams(&debugger, &forwarding)?;
        let server = debugger.clone();
        thread::Builder::new().spawn(move || {
            let parting = server.serve(input, output);
            drop::<Sender<()>>(serving);
            if let Ok(Parting::Terminated) = parting {
                // The script may be stuck in the system, where no interrupt reaches it.
                thread::sleep(PATIENCE);
                Lua::flush_before_exit();
                std::process::exit(crate::FAILURE);
            }
        })?;
        Ok(Self { debugger, client, forwarders })
    }

    /// Waits for the client, and gives the command line that it launches. A script that `arguments` name is the default.
    /// Gives `None` if the client leaves first.
    pub fn command_line(&self, options: &Options, arguments: &[OsString]) -> Option<Result<Vec<OsString>, String>> {
        let Launch { program, arguments: own, options: more, directory, .. } = self.debugger.wait_for_client()?;
        if let Some(directory) = directory
            && let Err(error) = std::env::set_current_dir(&directory)
        {
            return Some(Err(format!("cannot change to {}: {error}", directory.display())));
        }
        let (before, script) = arguments.split_at(options.script.as_ref().map_or(arguments.len(), |it| it.index));
        let script = program.map_or(script.to_vec(), |program| vec![program.into()]);
        if script.is_empty() {
            return Some(Err("the launch request needs a 'program'".to_owned()));
        }
        let before = before.iter().filter(|argument| *argument != "--dap" && *argument != "--").cloned();
        let line = before.chain(more.into_iter().map(Into::into)).chain(["--".into()]).chain(script);
        Some(Ok(line.chain(own.into_iter().map(Into::into)).collect()))
    }

    /// Tells the client that the run has ended, after all its output.
    pub fn finish(self, status: i32) {
        end_output();
        // A command that runs on in the background keeps the pipes open.
        _ = self.forwarders.recv_timeout(PATIENCE / 4);
        self.debugger.report_exit(status);
        _ = self.client.recv_timeout(PATIENCE);
    }
}

/// Puts a runtime under the debugger, which sends on what its scripts write in step with their stops.
pub fn attach(lua: &Lua, debugger: &Debugger) -> perilune::Result<()> {
    lua.set_stdin(io::empty())?;
    lua.set_stdout(io::sink())?;
    lua.set_stderr(io::sink())?;
    lua.attach_debugger(debugger)
}

/// Moves the protocol off the standard streams, which commands and C modules use too. Gives its input and its output.
fn take_streams(debugger: &Debugger, forwarding: &Sender<()>) -> io::Result<(File, File)> {
    let forwarded = |stream: OutputStream| {
        let ((mut reader, writer), debugger, forwarding) = (io::pipe()?, debugger.clone(), forwarding.clone());
        thread::Builder::new().spawn(move || {
            let (mut buffer, _forwarding) = ([0; 4096], forwarding);
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                debugger.show_output(stream, &buffer[..length]);
            }
        })?;
        io::Result::Ok(writer)
    };
    let input = Standard::Input.replace(File::open(NOTHING)?)?;
    let output = Standard::Output.replace(forwarded(OutputStream::Output)?)?;
    Standard::Error.replace(forwarded(OutputStream::Error)?)?;
    Ok((input, output))
}

/// Closes this process's ends of the pipes.
fn end_output() {
    Lua::flush_before_exit();
    for stream in [Standard::Output, Standard::Error] {
        _ = File::options().write(true).open(NOTHING).and_then(|nothing| stream.replace(nothing));
    }
}
