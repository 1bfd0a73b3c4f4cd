//! Going through tables and arguments.

use crate::native::{Call, NativeResult};
use crate::object::{Builtin, Event, Intrinsic, Value};

/// `next`, which `pairs` gives.
pub static NEXT: Builtin = Builtin::new("next", next).intrinsic(Intrinsic::Next);
/// The iterator that `ipairs` gives.
pub static IPAIRS_STEP: Builtin = Builtin::new("ipairs step", ipairs_step).intrinsic(Intrinsic::IpairsStep);

fn next(call: &mut Call) -> NativeResult {
    let (table, key) = (call.table(1)?, call.arg(2));
    let Some(cursor) = call.objects.cursor_after(table, key) else {
        return Err(call.runtime_error("invalid key to 'next'"));
    };
    match call.objects.advance_once(table, cursor) {
        Some((key, value)) => call.ret_all(&[key, value]),
        None => call.ret(Value::NIL),
    }
}

pub(super) fn pairs(call: &mut Call) -> NativeResult {
    let value = call.any(1)?;
    let handler = call.objects.metamethod(value, Event::Pairs);
    if handler.is_nil() {
        return call
            .ret_all(&[(&NEXT).into(), value, Value::NIL, Value::NIL][..call.objects.version.rules().pairs_results]);
    }
    call.stack.truncate(0);
    call.push_callee(handler);
    call.push(value);
    call.then_yieldable(return_iteration).call_at(0)?;
    return_iteration(call)
}

fn return_iteration(call: &mut Call) -> NativeResult {
    call.resize(call.objects.version.rules().pairs_results);
    call.ret_from(0)
}

pub(super) fn ipairs(call: &mut Call) -> NativeResult {
    let value = call.any(1)?;
    call.ret_all(&[(&IPAIRS_STEP).into(), value, 0.into()])
}

fn ipairs_step(call: &mut Call) -> NativeResult {
    let (list, index) = (call.arg(1), call.integer(2)?.wrapping_add(1));
    call.set_arg(2, index);
    let item = call.then(ipairs_step_resumed).index(list, index.into())?;
    return_item(call, item)
}

fn ipairs_step_resumed(call: &mut Call) -> NativeResult {
    let item = call.take_result();
    return_item(call, item)
}

fn return_item(call: &mut Call, item: Value) -> NativeResult {
    let index = call.arg(2);
    if item.is_nil() { call.ret(item) } else { call.ret_all(&[index, item]) }
}

pub(super) fn select(call: &mut Call) -> NativeResult {
    let count = call.count() as i64;
    if call.arg(1).as_string().is_some_and(|selector| selector.bytes().starts_with(b"#")) {
        return call.ret(count - 1);
    }
    let index = call.integer(1)?;
    let skipped = if index < 0 { count + index } else { index.min(count) };
    call.check(skipped >= 1, 1, "index out of range")?;
    call.ret_from(skipped as usize)
}
