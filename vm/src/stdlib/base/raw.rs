//! Metatables, and access that ignores them.

use crate::native::{Call, NativeResult};
use crate::object::{Event, Kind, Tag};

pub(super) fn getmetatable(call: &mut Call) -> NativeResult {
    let value = call.any(1)?;
    let (metatable, stand_in) = (call.objects.metatable(value), call.objects.metamethod(value, Event::Metatable));
    call.ret(if stand_in.is_nil() { metatable.into() } else { stand_in })
}

pub(super) fn setmetatable(call: &mut Call) -> NativeResult {
    let table = call.table(1)?;
    let Some(metatable) = call.given(2).filter(|value| matches!(value.tag(), Tag::Nil | Tag::Table)) else {
        return Err(call.bad_type(2, "nil or table"));
    };
    if !call.objects.metamethod(table.into(), Event::Metatable).is_nil() {
        return Err(call.error("cannot change a protected metatable"));
    }
    call.objects.set_metatable(table.into(), metatable.as_table());
    call.ret(table)
}

pub(super) fn rawequal(call: &mut Call) -> NativeResult {
    let is_equal = call.any(1)?.raw_equals(call.any(2)?);
    call.ret(is_equal)
}

pub(super) fn rawlen(call: &mut Call) -> NativeResult {
    match call.arg(1).kind() {
        Kind::Table(table) => call.ret(table.border()),
        Kind::String(string) => call.ret(i64::from(string.length)),
        _ => Err(call.bad_type(1, "table or string")),
    }
}

pub(super) fn rawget(call: &mut Call) -> NativeResult {
    let (table, key) = (call.table(1)?, call.any(2)?);
    let value = call.objects.get(table, key);
    call.ret(value)
}

pub(super) fn rawset(call: &mut Call) -> NativeResult {
    let (table, key, value) = (call.table(1)?, call.any(2)?, call.any(3)?);
    call.check_key(key)?;
    call.retry_after_collecting(|context| context.objects.try_set(table, key, value))?;
    call.ret(table)
}
