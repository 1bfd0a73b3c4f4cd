//! The debugger in a host. `editors/vscode/tests` has the protocol's own cases, through an editor's client.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::task::Poll;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use perilune::{Budget, Debugger, Error, Function, Lua, Result};
use serde_json::{Value as Json, json};

use crate::support::in_every_mode;

struct Client {
    input: BufReader<PipeReader>,
    output: PipeWriter,
}

impl Client {
    fn receive_until(&mut self, is_wanted: impl Fn(&Json) -> bool) -> Json {
        loop {
            let mut header = String::new();
            while !header.ends_with("\r\n\r\n") {
                assert_ne!(self.input.read_line(&mut header).unwrap(), 0, "the debugger has hung up");
            }
            let length = header.trim().strip_prefix("Content-Length: ").unwrap().parse().unwrap();
            let message = serde_json::from_reader(self.input.by_ref().take(length)).unwrap();
            if is_wanted(&message) {
                return message;
            }
        }
    }

    fn ask(&mut self, command: &str, arguments: Json) -> Json {
        let body = json!({ "seq": 1, "type": "request", "command": command, "arguments": arguments }).to_string();
        write!(self.output, "Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        let response = self.receive_until(|message| message["type"] == "response");
        assert_eq!(response["success"], true, "{response}");
        response["body"].clone()
    }

    fn event(&mut self, name: &str) -> Json {
        self.receive_until(|message| message["event"] == name)["body"].clone()
    }

    /// The innermost line of a thread, and the value of an expression there.
    fn look(&mut self, thread: &Json, expression: &str) -> String {
        let frame = self.ask("stackTrace", json!({ "threadId": thread }))["stackFrames"][0].clone();
        let value = self.ask("evaluate", json!({ "expression": expression, "frameId": frame["id"] }));
        format!("{}: {}", frame["line"], value["result"].as_str().unwrap())
    }
}

/// Attaches a client that has breakpoints on these lines of `scripts/game.lua`. It vanishes once `session` returns.
fn debug<T: Send + 'static>(lua: &Lua, lines: &[u32], session: fn(&mut Client) -> T) -> Result<JoinHandle<T>> {
    let (debugger, (requests, output), (input, responses)) = (Debugger::new(), io::pipe()?, io::pipe()?);
    lua.attach_debugger(&debugger)?;
    let server = debugger.clone();
    thread::spawn(move || server.serve(requests, responses));
    let mut client = Client { input: BufReader::new(input), output };
    let breakpoints: Vec<_> = lines.iter().map(|line| json!({ "line": line })).collect();
    client.ask("initialize", json!({}));
    client.ask("attach", json!({}));
    client.ask(
        "setBreakpoints",
        json!({ "source": { "path": "/elsewhere/scripts/game.lua" }, "breakpoints": breakpoints }),
    );
    client.ask("configurationDone", json!({}));
    assert!(debugger.wait_for_client().is_some());
    Ok(thread::spawn(move || session(&mut client)))
}

fn game(lua: &Lua, source: &str) -> Result<Function> {
    lua.load(source).set_name("@scripts/game.lua").into_function()
}

#[test]
fn an_async_call_that_waits_is_a_thread() {
    in_every_mode(|lua, _| {
        lua.globals().set("wait", lua.create_async_function(|_, ()| std::future::pending::<Result<()>>())?)?;
        let script = game(lua, "local name = ...\nif name == 'early' then wait() end\nreturn name")?;
        let mut early = std::pin::pin!(script.call_async::<String>("early"));
        assert!(early.as_mut().poll(&mut std::task::Context::from_waker(std::task::Waker::noop())).is_pending());
        let client = debug(lua, &[3], |client| {
            let stopped = client.event("stopped")["threadId"].clone();
            let threads = client.ask("threads", json!({}))["threads"].clone();
            assert_eq!(threads[1]["name"], "task 2: main chunk (waiting)");
            [client.look(&threads[1]["id"], "name"), client.look(&stopped, "name")]
        })?;
        assert_eq!(script.call::<String>("late")?, "late");
        assert_eq!(client.join().unwrap(), ["2: \"early\"", "3: \"late\""]);
        Ok(())
    });
}

#[test]
fn limits_stand_still_during_a_stop_and_hold_after_it() -> Result<()> {
    let lua = Lua::new();
    lua.set_time_limit(Some(Duration::from_secs(1)))?;
    let script = game(&lua, "local ending = ...\nfor _ = 1, 1000 do end\nreached = ending while true do end")?;
    let client = debug(&lua, &[1], |client| {
        for _ in 0..2 {
            client.event("stopped");
            thread::sleep(Duration::from_millis(1300));
            client.ask("continue", json!({}));
        }
    })?;
    assert!(matches!(script.call::<()>("call"), Err(Error::TimedOut)));
    assert_eq!(lua.globals().get::<String>("reached")?, "call");
    let mut task = script.start::<()>("task")?;
    let mut slices = std::iter::repeat_with(|| task.resume(Budget::Time(Duration::from_millis(50))));
    assert!(matches!(slices.find(|slice| !matches!(slice, Ok(Poll::Pending))), Some(Err(Error::TimedOut))));
    assert_eq!(lua.globals().get::<String>("reached")?, "task");
    client.join().unwrap();
    Ok(())
}

#[test]
fn an_error_stops_once_on_its_way_through_the_host() {
    in_every_mode(|lua, _| {
        lua.globals().set("each", lua.create_function(|_, visit: Function| visit.call::<()>(7))?)?;
        let script = game(lua, "local tag = ...\neach(function(n)\nerror(tag .. n)\nend)")?;
        let client = debug(lua, &[], |client| {
            [(); 3].map(|()| {
                let stopped = client.event("stopped");
                let seen = client.look(&stopped["threadId"], "tag");
                client.ask("continue", json!({}));
                seen
            })
        })?;
        assert!(script.call::<()>("call").unwrap_err().to_string().contains("game.lua:3: call7"));
        assert!(lua.create_thread(script.clone())?.resume::<()>("thread").is_err());
        assert!(script.start::<()>("task")?.resume(Budget::Steps(1000)).is_err());
        assert_eq!(client.join().unwrap(), ["3: \"call\"", "3: \"thread\"", "3: \"task\""]);
        Ok(())
    });
}

#[test]
fn output_goes_to_the_client_and_still_to_the_host() -> Result<()> {
    let (lua, (mut printed, writer)) = (Lua::new(), io::pipe()?);
    lua.set_stdout(writer)?;
    let client = debug(&lua, &[], |client| client.event("output"))?;
    lua.load("print('moon', 1)").exec()?;
    assert_eq!(client.join().unwrap(), json!({ "category": "stdout", "output": "moon\t1\n" }));
    lua.load("print 'later'").exec()?;
    drop(lua);
    let mut text = String::new();
    printed.read_to_string(&mut text)?;
    assert_eq!(text, "moon\t1\nlater\n");
    Ok(())
}

#[test]
fn a_request_from_a_web_page_is_not_served() {
    let body = json!({ "seq": 1, "type": "request", "command": "disconnect" }).to_string();
    let request = format!("POST / HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let outcome = Debugger::new().serve(request.as_bytes(), io::sink());
    assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::InvalidData);
}

#[test]
fn a_debugger_takes_a_new_runtime_only_once_the_last_has_closed() -> Result<()> {
    let (debugger, first, second) = (Debugger::new(), Lua::new(), Lua::new());
    first.attach_debugger(&debugger)?;
    assert!(second.attach_debugger(&debugger).is_err() && first.attach_debugger(&Debugger::new()).is_err());
    drop(first);
    second.attach_debugger(&debugger)
}
