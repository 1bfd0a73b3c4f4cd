//! Lua's operators as functions, so that the host can run them, metamethods and all, in an entry.

use perilune_vm::native::{Call, NativeResult};
use perilune_vm::object::{Builtin, NativeFn};
use perilune_vm::stdlib::base;

const fn operation(function: NativeFn) -> Builtin {
    Builtin { hidden: true, ..Builtin::new("operation", function) }
}

fn give_result(call: &mut Call) -> NativeResult {
    let result = call.take_result();
    call.ret(result)
}

pub(crate) static NOTHING: Builtin = operation(|call| call.ret_none());

#[cfg(feature = "async")]
pub(crate) static YIELD: Builtin = operation(|call| Err(call.yield_values()));

pub(crate) static INDEX: Builtin = operation(|call| {
    let (object, key) = (call.arg(1), call.arg(2));
    let value = call.then(give_result).index(object, key)?;
    call.ret(value)
});

pub(crate) static ASSIGN: Builtin = operation(|call| {
    let (object, key, value) = (call.arg(1), call.arg(2), call.arg(3));
    call.then(give_result).assign(object, key, value)?;
    call.ret_none()
});

pub(super) static LENGTH: Builtin = operation(|call| {
    let object = call.arg(1);
    let length = call.then(give_result).length(object)?;
    call.ret(length)
});

pub(super) static EQUALS: Builtin = operation(|call| {
    let (left, right) = (call.arg(1), call.arg(2));
    let are_equal = call.then(give_result).equals(left, right)?;
    call.ret(are_equal)
});

pub(super) static TO_STRING: Builtin = operation(|call| {
    let value = call.arg(1);
    let text = base::text_of(call, value, |call| {
        let result = call.take_result();
        let text = base::check_text_result(call, result)?;
        call.ret(text)
    })?;
    call.ret(text)
});

/// The body of a bound function, whose upvalues are the callee and its first arguments.
pub(super) fn call_bound(call: &mut Call) -> NativeResult {
    let closure = call.closure();
    let bound = closure.values();
    // The callee takes two slots.
    call.open_gap(0, bound.len() + 1);
    for (index, value) in bound.iter().enumerate() {
        call.set_arg(if index == 0 { 1 } else { index + 2 }, value.get());
    }
    call.then_yieldable(|call| call.ret_from(0)).call_at(0)?;
    call.ret_from(0)
}
