//! `debug.sethook` and `debug.gethook`.

use super::subject;
use crate::native::{Call, NativeResult};
use crate::object::{HookEvents, Value};

pub(super) fn sethook(call: &mut Call) -> NativeResult {
    let (thread, first) = subject(call);
    let mut events = HookEvents::default();
    if !call.arg(first).is_nil() {
        let mask = call.text(first + 1)?;
        call.function(first)?;
        let period = call.optional(first + 2, Call::integer)?.unwrap_or(0).clamp(0, i32::MAX.into()) as u32;
        let [calls, returns, lines] = b"crl".map(|letter| mask.bytes().contains(&letter));
        events = HookEvents { calls, returns, lines, period, is_approximate: false };
    }
    let function = call.arg(first);
    call.journal_hook(thread)?;
    call.set_hook(thread, function, events)?;
    call.ret_none()
}

pub(super) fn gethook(call: &mut Call) -> NativeResult {
    let (thread, _) = subject(call);
    let events = thread.hook.events();
    if events == HookEvents::default() {
        return call.ret(Value::NIL);
    }
    let letters = [(b'c', events.calls), (b'r', events.returns), (b'l', events.lines)];
    let mask: Vec<u8> = letters.into_iter().filter_map(|(letter, is_set)| is_set.then_some(letter)).collect();
    let results = [call.hook_function(thread), call.objects.string(mask).into(), i64::from(events.period).into()];
    call.ret_all(&results)
}
