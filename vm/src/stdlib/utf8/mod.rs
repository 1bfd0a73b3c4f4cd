//! The `utf8` library.

use super::buffer::Buffer;
use super::position::absolute;
use crate::Context;
use crate::native::{Call, NativeResult};
use crate::object::{Builtin, Pending, Value};
use crate::text::utf8::{MAX_CODE, decode, encode, is_continuation};

const INVALID: &str = "invalid UTF-8 code";
/// How many characters a loop passes between two polls.
const POLL_INTERVAL: u64 = 1 << 16;

static FUNCTIONS: [Builtin; 5] = [
    Builtin::new("char", char),
    Builtin::new("codepoint", codepoint),
    Builtin::new("codes", codes),
    Builtin::new("len", len),
    Builtin::new("offset", offset),
];
static NEXT_STRICT: Builtin = Builtin::new("next_code", |call| next_code(call, true));
static NEXT_LAX: Builtin = Builtin::new("next_code", |call| next_code(call, false));

/// Opens the library.
pub fn open(context: &mut Context) -> Result<(), Pending> {
    let library = context.new_library("utf8", &FUNCTIONS)?;
    let pattern = context.objects.string(b"[\0-\x7F\xC2-\xFD][\x80-\xBF]*");
    context.set_named(library, "charpattern", pattern)
}

fn continues_at(bytes: &[u8], offset: usize) -> bool {
    bytes.get(offset).copied().is_some_and(is_continuation)
}

fn char(call: &mut Call) -> NativeResult {
    let mut result = Buffer::new(call);
    for number in 1..=call.count() {
        call.check_halt()?;
        let code = call.integer(number)? as u64;
        call.check(code <= MAX_CODE.into(), number, "value out of range")?;
        encode(result.room(call, 6)?, code as u32);
    }
    result.ret(call)
}

fn codepoint(call: &mut Call) -> NativeResult {
    let text = call.text(1)?;
    let (bytes, is_strict, arguments) = (text.bytes(), !call.arg(4).is_truthy(), call.count());
    let first = absolute(call.optional(2, Call::integer)?.unwrap_or(1), bytes.len());
    let last = absolute(call.optional(3, Call::integer)?.unwrap_or(first), bytes.len());
    call.check(first >= 1, 2, "out of bounds")?;
    call.check(last <= bytes.len() as i64, 3, "out of bounds")?;
    if first > last {
        return call.ret_none();
    }
    let (mut offset, end) = (first as usize - 1, last as usize);
    if !call.make_room(end - offset)? {
        return Err(call.error("stack overflow (string slice too long)"));
    }
    while offset < end {
        let (code, length) = decode(&bytes[offset..], is_strict).ok_or_else(|| call.error(INVALID))?;
        call.push(i64::from(code));
        offset += length;
    }
    call.ret_from(arguments)
}

fn codes(call: &mut Call) -> NativeResult {
    let text = call.text(1)?;
    call.check(!continues_at(text.bytes(), 0), 1, INVALID)?;
    let step = if call.arg(2).is_truthy() { &NEXT_LAX } else { &NEXT_STRICT };
    call.ret_all(&[step.into(), text.into(), 0.into()])
}

#[inline(always)]
fn next_code(call: &mut Call, is_strict: bool) -> NativeResult {
    let text = call.text(1)?;
    let previous = usize::try_from(call.arg(2).to_integer().unwrap_or(0)).unwrap_or(usize::MAX);
    let bytes = text.bytes();
    let Some(offset) = (previous..bytes.len()).find(|&offset| !is_continuation(bytes[offset])) else {
        return call.ret_none();
    };
    let decoded = decode(&bytes[offset..], is_strict).filter(|(_, length)| !continues_at(bytes, offset + length));
    let (code, _) = decoded.ok_or_else(|| call.error(INVALID))?;
    call.ret_all(&[(offset as i64 + 1).into(), i64::from(code).into()])
}

fn len(call: &mut Call) -> NativeResult {
    let text = call.text(1)?;
    let (bytes, is_strict) = (text.bytes(), !call.arg(4).is_truthy());
    let first = absolute(call.optional(2, Call::integer)?.unwrap_or(1), bytes.len());
    let last = absolute(call.optional(3, Call::integer)?.unwrap_or(-1), bytes.len());
    call.check((1..=bytes.len() as i64 + 1).contains(&first), 2, "initial position out of bounds")?;
    call.check(last <= bytes.len() as i64, 3, "final position out of bounds")?;
    let (mut offset, end, mut count) = (first as usize - 1, last as usize, 0);
    while offset < end {
        let stretch_end = end.min(offset + POLL_INTERVAL as usize);
        if bytes[offset..stretch_end].is_ascii() {
            (count, offset) = (count + (stretch_end - offset) as i64, stretch_end);
        }
        while offset < stretch_end {
            let Some((_, length)) = decode(&bytes[offset..], is_strict) else {
                return call.ret_all(&[Value::NIL, (offset as i64 + 1).into()]);
            };
            (count, offset) = (count + 1, offset + length);
        }
        call.poll()?;
    }
    call.ret(count)
}

const INSIDE_CHARACTER: &str = "initial position is a continuation byte";

fn offset(call: &mut Call) -> NativeResult {
    let (text, count) = (call.text(1)?, call.integer(2)?);
    let bytes = text.bytes();
    let past_end = bytes.len() as i64 + 1;
    let position =
        absolute(call.optional(3, Call::integer)?.unwrap_or(if count >= 0 { 1 } else { past_end }), bytes.len());
    call.check((1..=past_end).contains(&position), 3, "position out of bounds")?;
    let mut offset = position as usize - 1;
    let start_at_or_before = |offset: usize| (0..=offset).rfind(|&offset| !continues_at(bytes, offset)).unwrap_or(0);
    if count == 0 {
        return ret_character(call, bytes, start_at_or_before(offset));
    }
    if continues_at(bytes, offset) {
        return Err(call.error(INSIDE_CHARACTER));
    }
    for step in u64::from(count > 0)..count.unsigned_abs() {
        let neighbour = match count > 0 {
            true => (offset + 1..=bytes.len()).find(|&offset| !continues_at(bytes, offset)),
            false => offset.checked_sub(1).map(start_at_or_before),
        };
        let Some(neighbour) = neighbour else { return call.ret(Value::NIL) };
        offset = neighbour;
        if step % POLL_INTERVAL == 0 {
            call.poll()?;
        }
    }
    ret_character(call, bytes, offset)
}

/// Returns where the character at `start` lies.
fn ret_character(call: &mut Call, bytes: &[u8], start: usize) -> NativeResult {
    if !call.objects.version.rules().gives_character_ends {
        return call.ret(start as i64 + 1);
    } else if continues_at(bytes, start) {
        return Err(call.error(INSIDE_CHARACTER));
    }
    let is_ascii = bytes.get(start).is_none_or(u8::is_ascii);
    let rest = (start + 1..).take_while(|&offset| !is_ascii && continues_at(bytes, offset)).count();
    call.ret_all(&[(start as i64 + 1).into(), ((start + rest) as i64 + 1).into()])
}
