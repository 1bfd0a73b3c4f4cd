//! Throwing and catching.

use crate::exec::protected_call;
use crate::native::{Call, NativeResult};
use crate::object::{Pending, Value};

pub(super) fn assert(call: &mut Call) -> NativeResult {
    if call.any(1)?.is_truthy() {
        return call.ret_from(0);
    }
    Err(match call.given(2) {
        Some(message) => throw_at_level(call, message, 1),
        None => call.error("assertion failed!"),
    })
}

pub(super) fn error(call: &mut Call) -> NativeResult {
    let (value, level) = (call.arg(1), call.optional(2, Call::integer)?.unwrap_or(1));
    Err(throw_at_level(call, value, level))
}

#[inline]
fn throw_at_level(call: &mut Call, value: Value, level: i64) -> Pending {
    match value.as_string().filter(|_| level > 0) {
        Some(message) => call.error_at_level(level.try_into().unwrap_or(usize::MAX), message.bytes()),
        None => call.pending.throw(value),
    }
}

pub(super) fn pcall(call: &mut Call) -> NativeResult {
    let function = call.any(1)?;
    call.open_gap(1, 2);
    call.set_arg(1, Value::TRUE);
    call.set_arg(2, function);
    protected_call(call)
}

pub(super) fn xpcall(call: &mut Call) -> NativeResult {
    let (function, handler) = (call.arg(1), call.function(2)?);
    call.open_gap(2, 1);
    call.set_arg(1, handler);
    call.set_arg(2, function);
    protected_call(call)
}

pub(super) fn warn(call: &mut Call) -> NativeResult {
    let pieces = (1..=call.count().max(1)).map(|number| call.text(number)).collect::<Result<Vec<_>, _>>()?;
    for (index, piece) in pieces.iter().enumerate() {
        call.emit_warning(piece.bytes(), index + 1 < pieces.len());
    }
    call.ret_none()
}
