//! The protocol's messages on a stream: headers, a blank line, and JSON.

use std::io::{self, BufRead, Read, Write};

use serde_json::{Value as Json, json};

use super::OutputStream;

const LENGTH_HEADER: &str = "content-length:";
const MAX_HEADER_BYTES: u64 = 1 << 16;
const MAX_MESSAGE_BYTES: u64 = 64 << 20;
/// Output that has no line break is sent in pieces of about this size.
const MAX_UNSENT_BYTES: usize = 8 << 10;

/// The body of a response, or why the request has failed.
pub(super) type Reply = Result<Json, String>;

/// A client's request. What could not be read of a malformed one is left at its default.
#[derive(Default)]
pub(super) struct Request {
    sequence: i64,
    pub command: String,
    pub arguments: Arguments,
}

/// An object of a request. One that is missing has no members.
#[derive(Clone, Default)]
pub(super) struct Arguments(Json);

impl Arguments {
    /// A member that may be absent, but must otherwise be what `convert` takes.
    fn member<'a, T>(
        &'a self,
        name: &str,
        kind: &str,
        convert: impl Fn(&'a Json) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let member = Some(&self.0[name]).filter(|member| !member.is_null());
        member.map(|member| convert(member).ok_or_else(|| format!("'{name}' must be {kind}"))).transpose()
    }

    pub fn text(&self, name: &str) -> Result<Option<&str>, String> {
        self.member(name, "a string", Json::as_str)
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>, String> {
        self.member(name, "true or false", Json::as_bool)
    }

    pub fn number(&self, name: &str) -> Result<Option<usize>, String> {
        self.member(name, "a whole number from 0 up", |number| Some(u32::try_from(number.as_u64()?).ok()? as usize))
    }

    pub fn texts(&self, name: &str) -> Result<Vec<String>, String> {
        let texts = |list: &Json| list.as_array()?.iter().map(|text| Some(text.as_str()?.to_owned())).collect();
        Ok(self.member(name, "a list of strings", texts)?.unwrap_or_default())
    }

    pub fn objects(&self, name: &str) -> Result<Vec<Self>, String> {
        Ok(self.member(name, "a list", Json::as_array)?.into_iter().flatten().cloned().map(Self).collect())
    }

    pub fn object(&self, name: &str) -> Self {
        Self(self.0[name].clone())
    }

    /// A member that must be there, by the method that reads it.
    pub fn required<'a, T>(
        &'a self,
        name: &str,
        read: fn(&'a Self, &str) -> Result<Option<T>, String>,
    ) -> Result<T, String> {
        read(self, name)?.ok_or_else(|| format!("'{name}' is missing"))
    }
}

/// What has been read from a client.
pub(super) enum Incoming {
    Request(Request),
    /// With what is wrong. Reading carries on at the next `Content-Length`.
    Malformed(Request, String),
    End,
}

pub(super) fn read(input: &mut impl BufRead) -> io::Result<Incoming> {
    let malformed = |problem: &str| Ok(Incoming::Malformed(Request::default(), problem.to_owned()));
    let (mut length, mut has_headers) = (None, false);
    loop {
        let mut line = Vec::new();
        if input.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Ok(Incoming::End);
        }
        let line = String::from_utf8_lossy(&line).trim().to_ascii_lowercase();
        // Any web page can have a browser post JSON to a local port, and that would pass for a message.
        if line.ends_with(" http/1.1") || line.ends_with(" http/1.0") {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the client speaks HTTP"));
        }
        match line.rsplit_once(LENGTH_HEADER) {
            // What comes before it on the line is the rest of a malformed message.
            Some((_, number)) => length = number.trim().parse::<u64>().ok(),
            None if line.is_empty() && has_headers => break,
            None => {}
        }
        has_headers |= !line.is_empty();
    }
    let Some(length) = length else { return malformed("a message needs a Content-Length that is a number") };
    if length > MAX_MESSAGE_BYTES {
        return malformed("the message is too long");
    }
    let mut body = Vec::new();
    if input.take(length).read_to_end(&mut body)? as u64 != length {
        return Ok(Incoming::End);
    }
    let message: Json = match serde_json::from_slice(&body) {
        Ok(message) => message,
        Err(error) => return malformed(&format!("the message is not JSON: {error}")),
    };
    let (sequence, command) = (message["seq"].as_i64(), message["command"].as_str());
    let request = Request {
        sequence: sequence.unwrap_or_default(),
        command: command.unwrap_or_default().to_owned(),
        arguments: Arguments(message["arguments"].clone()),
    };
    Ok(match sequence.and(command).filter(|_| message["type"] == "request") {
        Some(_) => Incoming::Request(request),
        None => Incoming::Malformed(request, "a message needs a 'seq', a 'command' and the 'type' request".to_owned()),
    })
}

/// The way to the client. Without one, and after a write has failed, messages are dropped.
#[derive(Default)]
pub(super) struct Outbox {
    stream: Option<Box<dyn Write + Send>>,
    sequence: i64,
    /// The unfinished line of each [`OutputStream`].
    unsent: [Vec<u8>; 2],
}

impl Outbox {
    pub fn to(stream: Box<dyn Write + Send>) -> Self {
        Self { stream: Some(stream), ..Self::default() }
    }

    pub fn is_open(&self) -> bool {
        self.stream.is_some()
    }

    pub fn respond(&mut self, request: &Request, reply: Reply) {
        let mut message = json!({
            "type": "response", "request_seq": request.sequence, "command": request.command, "success": reply.is_ok(),
        });
        match reply {
            Ok(body) => message["body"] = body,
            Err(problem) => (message["message"], message["body"]) = (problem.into(), json!({})),
        }
        self.send(message);
    }

    /// Sends an event, after all the output that came before it.
    pub fn event(&mut self, event: &str, body: Json) {
        self.flush_output(OutputStream::Output);
        self.flush_output(OutputStream::Error);
        self.send(json!({ "type": "event", "event": event, "body": body }));
    }

    pub fn output(&mut self, stream: OutputStream, bytes: &[u8]) {
        let unsent = &mut self.unsent[stream as usize];
        unsent.extend(bytes);
        if bytes.contains(&b'\n') || unsent.len() > MAX_UNSENT_BYTES {
            self.flush_output(stream);
        }
    }

    fn flush_output(&mut self, stream: OutputStream) {
        let unsent = &mut self.unsent[stream as usize];
        // The rest of the last character may be yet to come.
        let is_unfinished = |tail: &&[u8]| str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
        let kept =
            unsent.utf8_chunks().last().map(|chunk| chunk.invalid()).filter(is_unfinished).map_or(0, <[u8]>::len);
        let text = String::from_utf8_lossy(unsent.drain(..unsent.len() - kept).as_slice()).into_owned();
        if !text.is_empty() {
            let category = ["stdout", "stderr"][stream as usize];
            self.send(json!({ "type": "event", "event": "output", "body": { "category": category, "output": text } }));
        }
    }

    fn send(&mut self, mut message: Json) {
        self.sequence += 1;
        message["seq"] = self.sequence.into();
        let body = message.to_string();
        let framed = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        self.stream.take_if(|stream| stream.write_all(framed.as_bytes()).and_then(|()| stream.flush()).is_err());
    }
}
