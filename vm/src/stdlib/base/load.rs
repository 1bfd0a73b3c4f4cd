//! `load`, `loadfile` and `dofile`.

use std::sync::Arc;

use super::compile::{LoadError, compile_chunk, compile_file};
use crate::bytecode::Prototype;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Builtin, LuaStr, Pending, Value};
use crate::stdlib::buffer::Buffer;
use crate::stdlib::kept::Kept;

// The frame of `load`.
const READER: usize = 1;
const NAME: usize = 2;
const MODE: usize = 3;
const ENVIRONMENT: usize = 4;
const TEXT: usize = 5;

static PROTECT_READER: Builtin = Builtin::hidden("reader", super::errors::pcall);

fn ret_loaded(call: &mut Call, loaded: Result<Arc<Prototype>, Vec<u8>>, environment: Value) -> NativeResult {
    match loaded {
        Ok(prototype) => {
            let function = call.objects.instantiate(prototype, environment);
            call.ret(function)
        }
        Err(message) => {
            let message = call.new_string(&message)?;
            call.ret_all(&[Value::NIL, message.into()])
        }
    }
}

fn mode(call: &mut Call, number: usize) -> Result<Option<Gc<LuaStr>>, Pending> {
    let (mode, refused) = (call.optional(number, Call::text)?, call.objects.version.rules().refused_modes);
    let is_valid = mode.is_none_or(|mode| !mode.bytes().iter().any(|letter| refused.contains(letter)));
    call.check(is_valid, number, "invalid mode").map(|()| mode)
}

pub(super) fn load(call: &mut Call) -> NativeResult {
    let globals = call.objects.globals();
    load_into(call, globals.into())
}

/// `load`, whose chunks get `environment` unless it is given another.
pub(in crate::stdlib) fn load_into(call: &mut Call, environment: Value) -> NativeResult {
    call.optional(NAME, Call::text)?;
    mode(call, MODE)?;
    let (source, environment) = (call.arg(READER), call.given(ENVIRONMENT).unwrap_or(environment));
    let is_text = source.as_string().is_some() || source.as_number().is_some();
    if !is_text {
        call.function(READER)?;
    }
    call.resize(ENVIRONMENT);
    call.set_arg(ENVIRONMENT, environment);
    if is_text {
        let text = call.text(READER)?;
        return load_text(call, text.bytes(), text.bytes());
    }
    Kept::push(call, Buffer::default());
    read_pieces(call)
}

fn load_text(call: &mut Call, text: &[u8], default_name: &[u8]) -> NativeResult {
    let (name, mode) = (call.optional(NAME, Call::text)?, call.optional(MODE, Call::text)?);
    let name = name.as_deref().map_or(default_name, LuaStr::bytes);
    let loaded = compile_chunk(call, text, name, mode.as_deref().map_or(b"bt", LuaStr::bytes))?;
    ret_loaded(call, loaded.map_err(|error| error.message), call.arg(ENVIRONMENT))
}

/// Takes in the outcome of the reader's last call, if the frame holds one, and calls it until it ends.
fn read_pieces(call: &mut Call) -> NativeResult {
    let kept = Kept::<Buffer>::at(call, TEXT);
    let mut text = kept.borrow();
    loop {
        if let Some(has_returned) = call.given(TEXT + 1) {
            let (piece, before) = (call.arg(TEXT + 2), text.len());
            if !has_returned.is_truthy() {
                return call.ret_all(&[Value::NIL, piece]);
            }
            kept.set_size(call, 0);
            if !piece.is_nil() && !text.append_text(call, piece)? {
                let pending = call.error("reader function must return a string");
                let error = call.take_failure(pending).value();
                return call.ret_all(&[Value::NIL, error]);
            }
            kept.set_size(call, text.len());
            if text.len() == before {
                let returned = load_text(call, text.bytes(), b"=(load)");
                *text = Buffer::default();
                kept.set_size(call, 0);
                return returned;
            }
            call.stack.truncate(TEXT);
        }
        let (index, reader) = (call.push_callee((&PROTECT_READER).into()), call.arg(READER));
        call.push(reader);
        call.then(read_pieces).call_at(index)?;
    }
}

pub(super) fn loadfile(call: &mut Call) -> NativeResult {
    let (path, mode) = (call.optional(1, Call::text)?, mode(call, 2)?);
    let environment = call.given(3).unwrap_or(call.objects.globals().into());
    let loaded = compile_file(call, path.as_deref().map(LuaStr::bytes), mode.as_deref().map_or(b"bt", LuaStr::bytes))?;
    ret_loaded(call, loaded.map_err(LoadError::into_message), environment)
}

pub(super) fn dofile(call: &mut Call) -> NativeResult {
    let path = call.optional(1, Call::text)?;
    let prototype = compile_file(call, path.as_deref().map(LuaStr::bytes), b"bt")?
        .map_err(|error| call.throw_message(error.into_message()))?;
    let globals = call.objects.globals();
    let function = call.objects.instantiate(prototype, globals.into());
    call.stack.truncate(0);
    call.push_callee(function.into());
    call.then_yieldable(|call| call.ret_from(0)).call_at(0)?;
    call.ret_from(0)
}
