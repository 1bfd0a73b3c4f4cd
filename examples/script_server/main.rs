//! A server on loopback whose handlers are scripts, all in one sandboxed `Lua`: `cargo run --example script_server [PORT]`.
//!
//! A request is a line, `ID MILLISECONDS HANDLER [ARGUMENT]`, and `ID cancel` withdraws one. Replies come in any order, as
//! `ID ok RESULT`, `ID error MESSAGE`, `ID timeout` or `ID cancelled`. Try `1 500 greet moon` and `2 500 spin` in `nc`.

#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use perilune::{AsyncCallFuture, Budget, Error, Lua, ObjectLike, Result, Table};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::{LocalSet, spawn_local};

const MAX_REQUEST_BYTES: u64 = 4096;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let port = std::env::args().nth(1).map_or(Ok(0), |port| port.parse()).map_err(Error::external)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("listening on {}", listener.local_addr()?);
    LocalSet::new().run_until(serve(listener, runtime()?)).await
}

fn runtime() -> Result<Lua> {
    let lua = Lua::sandboxed()?;
    // A handler that never waits still lets the others, and its own timeout, have their turn.
    lua.set_async_slice(Some(Budget::Time(Duration::from_millis(1))));
    add_host_functions(&lua).map(|()| lua)
}

async fn serve(listener: TcpListener, lua: Lua) -> Result<()> {
    let handlers: Table = lua.load(include_str!("handlers.lua")).set_name("@handlers.lua").eval()?;
    loop {
        spawn_local(converse(listener.accept().await?.0, handlers.clone()));
    }
}

fn add_host_functions(lua: &Lua) -> Result<()> {
    let sleep = lua.create_async_function(|_, milliseconds: u64| async move {
        tokio::time::sleep(Duration::from_millis(milliseconds)).await;
        Ok(())
    })?;
    let (sender, receiver) = watch::channel(String::new());
    let publish = lua.create_function(move |_, message: String| Ok(sender.send_replace(message)))?;
    let next_message = lua.create_async_function(move |_, ()| {
        let mut receiver = receiver.clone();
        receiver.mark_unchanged();
        async move {
            receiver.changed().await.map_err(Error::external)?;
            Ok(receiver.borrow().clone())
        }
    })?;
    let functions = [("sleep", sleep), ("publish", publish), ("next_message", next_message)];
    lua.globals().set("host", lua.create_table_from(functions)?)
}

/// Serves one connection. When its requests end, those that are still running are cancelled.
async fn converse(stream: TcpStream, handlers: Table) -> std::io::Result<()> {
    let (input, mut output) = stream.into_split();
    let (replies, mut outbox) = mpsc::unbounded_channel::<String>();
    spawn_local(async move {
        while let Some(reply) = outbox.recv().await {
            output.write_all(reply.as_bytes()).await?;
        }
        std::io::Result::Ok(())
    });
    // Dropping a request's sender cancels it.
    let running = Rc::new(RefCell::new(HashMap::<String, oneshot::Sender<()>>::new()));
    let (mut input, mut line) = (BufReader::new(input), String::new());
    while (&mut input).take(MAX_REQUEST_BYTES).read_line(&mut line).await? > 0 && line.ends_with('\n') {
        let words: Vec<_> = line.trim_end().splitn(4, ' ').collect();
        let timeout = words.get(1).and_then(|word| word.parse().ok()).map(Duration::from_millis);
        match (&words[..], timeout) {
            (&[id, "cancel"], _) => drop(running.borrow_mut().remove(id)),
            (&[id, _, handler, ref argument @ ..], Some(timeout)) if !running.borrow().contains_key(id) => {
                let call = handlers.call_async_function(handler, argument.first().copied());
                let (sender, cancelled) = oneshot::channel();
                running.borrow_mut().insert(id.to_owned(), sender);
                let (id, replies, running) = (id.to_owned(), replies.clone(), Rc::downgrade(&running));
                spawn_local(async move {
                    let reply = answer(call, timeout, cancelled).await;
                    if let Some(running) = running.upgrade().filter(|_| reply.is_some()) {
                        running.borrow_mut().remove(&id);
                    }
                    replies.send(format!("{id} {}\n", reply.as_deref().unwrap_or("cancelled")))
                });
            }
            _ => _ = replies.send("- error expected an unused ID, MILLISECONDS and a HANDLER\n".into()),
        }
        line.clear();
    }
    Ok(())
}

/// The reply to a call, unless it is cancelled. Either way the call is dropped, which closes its variables.
async fn answer(call: AsyncCallFuture<String>, timeout: Duration, cancelled: oneshot::Receiver<()>) -> Option<String> {
    let outcome = tokio::select! {
        biased;
        _ = cancelled => return None,
        outcome = tokio::time::timeout(timeout, call) => outcome,
    };
    Some(match outcome {
        Ok(Ok(result)) => format!("ok {}", result.replace('\n', " ")),
        Ok(Err(Error::TimedOut)) | Err(_) => "timeout".into(),
        Ok(Err(error)) => format!("error {}", error.message().replace('\n', " ")),
    })
}
