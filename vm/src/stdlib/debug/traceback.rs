//! Tracebacks, in Lua's format. One takes a single walk of the stack, and leaves compiled frames as they are.

use std::collections::VecDeque;

use super::{level_from, subject};
use crate::Context;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::Thread;
use crate::stack::Activation;

/// How many calls a long traceback shows at its start and at its end.
const INNERMOST: usize = 10;
const OUTERMOST: usize = 11;

pub(super) fn traceback(call: &mut Call) -> NativeResult {
    let (thread, first) = subject(call);
    let (message, mut text) = (call.arg(first), Vec::new());
    if message.append_to(&mut text, call.objects.version) {
        text.push(b'\n');
    } else if !message.is_nil() {
        return call.ret(message);
    }
    let level = call.optional(first + 1, Call::integer)?.unwrap_or((thread == call.stack.thread()).into());
    write_traceback(call, thread, level_from(level), &mut text);
    let text = call.new_string(&text)?;
    call.ret(text)
}

/// Appends `stack traceback:` and the calls of a coroutine, from `level` outwards.
pub fn write_traceback(context: &mut Context, thread: Gc<Thread>, level: usize, text: &mut Vec<u8>) {
    let mut activations = context.activations_of(thread).skip(level);
    // One more than is shown, since a call is named by its caller.
    let mut calls: Vec<Activation> = activations.by_ref().take(INNERMOST + 1).collect();
    let (mut outermost, mut skipped) = (VecDeque::new(), 0);
    for activation in activations {
        if outermost.len() == OUTERMOST {
            outermost.pop_front();
            skipped += 1;
        }
        outermost.push_back(activation);
    }
    calls.extend(outermost);
    text.extend(b"stack traceback:");
    for (index, activation) in calls.iter().enumerate() {
        text.extend(b"\n\t");
        if index == INNERMOST && skipped > 0 {
            text.extend(format!("...\t(skipping {skipped} levels)").bytes());
        } else {
            write_call(context, activation, calls.get(index + 1), text);
        }
    }
}

fn write_call(context: &mut Context, activation: &Activation, caller: Option<&Activation>, text: &mut Vec<u8>) {
    let proto = activation.script.map(|(proto, _)| proto);
    let source = proto.as_deref().map_or(b"[C]".into(), |proto| proto.prototype.source.short_name());
    text.extend_from_slice(&source);
    if let Some(line) = activation.line() {
        text.extend(format!(":{line}").bytes());
    }
    text.extend(b": in ");
    let first_line = proto.map(|proto| proto.prototype.first_line);
    let name = activation.name(caller).map(|name| [name.kind.as_bytes(), b" '", &name.name, b"'"].concat());
    let name = name.or_else(|| (first_line == Some(0)).then(|| b"main chunk".to_vec()));
    let is_settled = name.is_some() && !context.objects.version.rules().prefers_module_names;
    let in_module = if is_settled { None } else { context.objects.global_name(activation.function) };
    text.extend(in_module.map(|name| [b"function '", &name[..], b"'"].concat()).or(name).unwrap_or_else(|| {
        first_line.map_or(b"?".to_vec(), |line| [b"function <", &source[..], format!(":{line}>").as_bytes()].concat())
    }));
    if activation.is_tail {
        text.extend(b"\n\t(...tail calls...)");
    }
}
