//! `string.find`, `string.match` and `string.gmatch`.

use std::ops::Range;

use super::patterns::Searcher;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{LuaStr, Pending, Value};
use crate::stdlib::position::start_offset;
use crate::text::pattern::is_plain;

// The upvalues of a `gmatch` iterator.
const SUBJECT: usize = 0;
const PATTERN: usize = 1;
/// Where the next search starts, or nil once there is nothing left to search.
const OFFSET: usize = 2;
/// Whether a match ended at that offset.
const FOLLOWS_MATCH: usize = 3;

/// The subject, the pattern, and the offset to start from unless it lies past the end.
type Arguments = (Gc<LuaStr>, Gc<LuaStr>, Option<usize>);

#[inline(always)]
fn arguments(call: &mut Call) -> Result<Arguments, Pending> {
    let (subject, pattern) = (call.text(1)?, call.text(2)?);
    Ok((subject, pattern, start_offset(call.optional(3, Call::integer)?.unwrap_or(1), subject.bytes().len())))
}

/// Where a search for plain text from `position` finds it, counting from 1.
#[inline]
pub fn position_of(subject: &LuaStr, needle: &[u8], position: i64) -> Option<i64> {
    Some(subject.find(needle, start_offset(position, subject.bytes().len())?)? as i64 + 1)
}

pub(super) fn find(call: &mut Call) -> NativeResult {
    let (subject, pattern, Some(from)) = arguments(call)? else { return call.ret(Value::NIL) };
    let needle = pattern.bytes();
    if call.arg(4).is_truthy() || is_plain(needle) {
        let Some(first) = position_of(&subject, needle, from as i64 + 1) else { return call.ret(Value::NIL) };
        return call.ret_all(&[first.into(), (first + needle.len() as i64 - 1).into()]);
    }
    let searcher = Searcher::new(call, pattern, true);
    let Some(whole) = searcher.find(call, subject.bytes(), from, None)? else { return call.ret(Value::NIL) };
    let arguments = call.count();
    call.push(whole.start as i64 + 1);
    call.push(whole.end as i64);
    searcher.push(call, subject, &whole, searcher.captures())?;
    call.ret_from(arguments)
}

pub(super) fn first_match(call: &mut Call) -> NativeResult {
    let (subject, pattern, Some(from)) = arguments(call)? else { return call.ret(Value::NIL) };
    let searcher = Searcher::new(call, pattern, true);
    match searcher.find(call, subject.bytes(), from, None)? {
        Some(whole) => return_captures(call, &searcher, subject, &whole),
        None => call.ret(Value::NIL),
    }
}

pub(super) fn gmatch(call: &mut Call) -> NativeResult {
    let (subject, pattern, from) = arguments(call)?;
    let upvalues = [subject.into(), pattern.into(), from.map(|from| from as i64).into(), Value::FALSE];
    let iterator = call.objects.new_native(next_match, &upvalues, None);
    call.ret(iterator)
}

fn next_match(call: &mut Call) -> NativeResult {
    let iterator = call.closure();
    let state = iterator.values();
    let (Some(subject), Some(pattern)) = (state[SUBJECT].get().as_string(), state[PATTERN].get().as_string()) else {
        return call.ret_none();
    };
    let Some(from) = state[OFFSET].get().as_integer().and_then(|from| usize::try_from(from).ok()) else {
        return call.ret_none();
    };
    let searcher = Searcher::new(call, pattern, false);
    let found = searcher.find(call, subject.bytes(), from, state[FOLLOWS_MATCH].get().is_truthy().then_some(from))?;
    state[OFFSET].set(found.as_ref().map(|whole| whole.end as i64).into());
    state[FOLLOWS_MATCH].set(Value::TRUE);
    match found {
        Some(whole) => return_captures(call, &searcher, subject, &whole),
        None => call.ret_none(),
    }
}

#[inline(always)]
fn return_captures(call: &mut Call, searcher: &Searcher, subject: Gc<LuaStr>, whole: &Range<usize>) -> NativeResult {
    if searcher.captures() <= 1 {
        let capture = searcher.value(call, subject, whole, 0)?;
        return call.ret(capture);
    }
    let arguments = call.count();
    searcher.push(call, subject, whole, searcher.captures())?;
    call.ret_from(arguments)
}
