//! Locals and upvalues. Those of a native function can be read, but not changed.

use super::{index_from, level_from, subject};
use crate::exec::Local;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Closure, Pending, Value};

/// The local with this number, at the level that the arguments name.
fn find_local(call: &mut Call, number: i64) -> Result<Option<Local>, Pending> {
    let (thread, first) = subject(call);
    let level = level_from(call.integer(first)?);
    let activation = call.interpreted_activation(thread, level);
    let activation = activation.ok_or_else(|| call.bad_argument(first, "level out of range"))?;
    Ok(call.stack.local(thread, activation, number))
}

pub(super) fn getlocal(call: &mut Call) -> NativeResult {
    let (_, first) = subject(call);
    let (function, number) = (call.arg(first), call.integer(first + 1)?);
    if function.is_function() {
        let name = function.as_closure().and_then(|closure| {
            let (proto, index) = (closure.proto.get(), index_from(number));
            proto.prototype.locals[..proto.parameters.into()].get(index)?.name.clone()
        });
        let name = name.map(|name| call.objects.string(name));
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
fn find_upvalue((function, index): (Value, usize)) -> Option<(usize, Value)> {
    if let Some(native) = function.as_native() {
        return native.values().get(index).map(|slot| (std::ptr::from_ref(slot) as usize, slot.get()));
    }
    let cell = function.as_closure()?.cells().get(index)?.get();
    Some((cell.address(), cell.get()))
}

fn upvalue_name(call: &mut Call, (function, index): (Value, usize)) -> Value {
    let Some(closure) = function.as_closure() else { return call.objects.string("").into() };
    let proto = closure.proto.get();
    let name = proto.prototype.upvalues.get(index).and_then(|upvalue| upvalue.name.as_deref());
    call.objects.string(name.unwrap_or(b"(no name)")).into()
}

pub(super) fn getupvalue(call: &mut Call) -> NativeResult {
    let upvalue = upvalue_arguments(call, 1)?;
    let Some((_, value)) = find_upvalue(upvalue) else { return call.ret_none() };
    let name = upvalue_name(call, upvalue);
    call.ret_all(&[name, value])
}

pub(super) fn setupvalue(call: &mut Call) -> NativeResult {
    let (value, upvalue) = (call.any(3)?, upvalue_arguments(call, 1)?);
    let Some((closure, index)) = closure_with(upvalue) else { return call.ret_none() };
    call.objects.set_cell(closure.cells()[index].get(), value);
    let name = upvalue_name(call, upvalue);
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
