//! Locals and upvalues. Those of a Rust function can be read, but not changed.

use super::{index_from, level_from, subject};
use crate::exec::Local;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Closure, Pending, Role, Value};
use crate::syntax::Spelling;

/// The local with this number, at the level that the arguments name.
fn find_local(call: &mut Call, number: i64) -> Result<Option<Local>, Pending> {
    let (thread, first) = subject(call);
    let level = level_from(call.integer(first)?);
    let activation = call.interpreted_activation(thread, level);
    let activation = activation.ok_or_else(|| call.bad_argument(first, "level out of range"))?;
    Ok(call.stack.local(thread, activation, number))
}

/// The name of a script function's parameter.
pub fn parameter_name(function: Value, index: usize) -> Option<Spelling> {
    let proto = function.as_closure()?.proto.get();
    proto.prototype.locals[..proto.parameters.into()].get(index)?.name.clone()
}

pub(super) fn getlocal(call: &mut Call) -> NativeResult {
    let (_, first) = subject(call);
    let (function, number) = (call.arg(first), call.integer(first + 1)?);
    if function.is_function() {
        let name = parameter_name(function, index_from(number)).map(|name| call.objects.string(name));
        return call.ret(name);
    }
    let Some(local) = find_local(call, number)? else { return call.ret(Value::NIL) };
    let name = call.objects.string(&local.name);
    call.ret_all(&[name.into(), local.value])
}

pub(super) fn setlocal(call: &mut Call) -> NativeResult {
    let (_, first) = subject(call);
    call.integer(first)?;
    let number = call.integer(first + 1)?;
    let (local, value) = (find_local(call, number)?, call.any(first + 2)?);
    let Some(local) = local else { return call.ret(Value::NIL) };
    call.set_local(&local, value);
    let name = call.objects.string(&local.name);
    call.ret(name)
}

/// The function in argument `first`, and the index of the upvalue that the next argument asks for.
fn upvalue_arguments(call: &mut Call, first: usize) -> Result<(Value, usize), Pending> {
    let index = index_from(call.integer(first + 1)?);
    Ok((call.function(first)?, index))
}

/// The function, if it is a script function that has this upvalue.
fn closure_with((function, index): (Value, usize)) -> Option<(Gc<Closure>, usize)> {
    function.as_closure().filter(|closure| index < closure.cells().len()).map(|closure| (closure, index))
}

/// The address and the value of an upvalue of any function.
pub fn find_upvalue((function, index): (Value, usize)) -> Option<(usize, Value)> {
    if let Some(native) = function.as_native() {
        return native.values().get(index).map(|slot| (std::ptr::from_ref(slot) as usize, slot.get()));
    }
    let cell = function.as_closure()?.cells().get(index)?.get();
    Some((cell.address(), cell.get()))
}

/// The name of an upvalue of any function.
pub fn upvalue_name((function, index): (Value, usize)) -> Vec<u8> {
    let Some(proto) = function.as_closure().map(|closure| closure.proto.get()) else { return Vec::new() };
    proto.prototype.upvalues.get(index).and_then(|upvalue| upvalue.name.as_deref()).unwrap_or(b"(no name)").into()
}

/// Assigns to an upvalue, and says whether there is one that may be changed. It may invalidate compiled code.
pub fn set_upvalue(call: &mut Call, upvalue @ (function, index): (Value, usize), value: Value) -> bool {
    if let Some((closure, index)) = closure_with(upvalue) {
        call.objects.set_cell(closure.cells()[index].get(), value);
        return true;
    }
    let native = function.as_native().filter(|native| native.has_role(Role::External));
    let slot = native.as_deref().and_then(|native| native.values().get(index));
    slot.map(|slot| call.objects.store(function, slot, value)).is_some()
}

pub(super) fn getupvalue(call: &mut Call) -> NativeResult {
    let upvalue = upvalue_arguments(call, 1)?;
    let Some((_, value)) = find_upvalue(upvalue) else { return call.ret_none() };
    let name = call.objects.string(upvalue_name(upvalue));
    call.ret_all(&[name.into(), value])
}

pub(super) fn setupvalue(call: &mut Call) -> NativeResult {
    let (value, upvalue) = (call.any(3)?, upvalue_arguments(call, 1)?);
    if !set_upvalue(call, upvalue, value) {
        return call.ret_none();
    }
    let name = call.objects.string(upvalue_name(upvalue));
    call.ret(name)
}

pub(super) fn upvalueid(call: &mut Call) -> NativeResult {
    let upvalue = upvalue_arguments(call, 1)?;
    call.ret(find_upvalue(upvalue).map(|(address, _)| Value::light_userdata(address)))
}

pub(super) fn upvaluejoin(call: &mut Call) -> NativeResult {
    let mut existing = |first| {
        let upvalue = upvalue_arguments(call, first)?;
        call.check(find_upvalue(upvalue).is_some(), first + 1, "invalid upvalue index").map(|()| upvalue)
    };
    let (target, source) = (existing(1)?, existing(3)?);
    let mut of_script =
        |upvalue, number| closure_with(upvalue).ok_or_else(|| call.bad_argument(number, "Lua function expected"));
    let ((target, index), (source, source_index)) = (of_script(target, 1)?, of_script(source, 3)?);
    call.objects.join_upvalue(target, index, source.cells()[source_index].get());
    call.ret_none()
}
