//! What the debug library shows of objects and of the runtime: metatables, user values and the registry.

use super::index_from;
use crate::native::{Call, NativeResult};
use crate::object::{Tag, Value};

/// What Lua 5.4 answers for a limit that it no longer lets scripts change.
const C_STACK_LIMIT: i64 = 200;

pub(super) fn getmetatable(call: &mut Call) -> NativeResult {
    let value = call.any(1)?;
    let metatable = call.objects.metatable(value);
    call.ret(metatable)
}

pub(super) fn setmetatable(call: &mut Call) -> NativeResult {
    let Some(metatable) = call.given(2).filter(|value| matches!(value.tag(), Tag::Nil | Tag::Table)) else {
        return Err(call.bad_type(2, "nil or table"));
    };
    let value = call.arg(1);
    call.objects.set_metatable(value, metatable.as_table());
    call.ret(value)
}

pub(super) fn getregistry(call: &mut Call) -> NativeResult {
    let registry = call.objects.registry();
    call.ret(registry)
}

pub(super) fn getuservalue(call: &mut Call) -> NativeResult {
    let index = index_from(call.optional(2, Call::integer)?.unwrap_or(1));
    match call.arg(1).as_userdata().as_deref().and_then(|userdata| userdata.values().get(index)) {
        Some(slot) => call.ret_all(&[slot.get(), Value::TRUE]),
        None => call.ret(Value::NIL),
    }
}

pub(super) fn setuservalue(call: &mut Call) -> NativeResult {
    let index = index_from(call.optional(3, Call::integer)?.unwrap_or(1));
    let userdata = call.arg(1).as_userdata().ok_or_else(|| call.bad_type(1, "userdata"))?;
    let value = call.any(2)?;
    let Some(slot) = userdata.values().get(index) else { return call.ret(Value::NIL) };
    call.objects.store(userdata.into(), slot, value);
    call.ret(userdata)
}

pub(super) fn setcstacklimit(call: &mut Call) -> NativeResult {
    call.integer(1)?;
    call.ret(C_STACK_LIMIT)
}
