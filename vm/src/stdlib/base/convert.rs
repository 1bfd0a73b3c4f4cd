//! Values as text, and text as numbers.

use crate::Context;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::number::is_space;
use crate::object::{Builtin, Event, Kind, LuaStr, NativeFn, Pending, Value};
use crate::stdlib::streams;

pub(super) static PRINT: Builtin = Builtin::new("print", print);

/// `tostring(value)` without `__tostring`.
pub fn plain_text(context: &mut Context, value: Value) -> Gc<LuaStr> {
    match value.kind() {
        Kind::Nil => context.objects.string("nil"),
        Kind::Boolean(boolean) => context.objects.string(if boolean { "true" } else { "false" }),
        Kind::String(string) => string,
        _ if value.as_number().is_some() => context.objects.coerce_to_string(value).expect("a number is text"),
        _ => match context.objects.metamethod(value, Event::Name).as_string() {
            Some(name) => context.objects.name_with_address(name.bytes(), value),
            None => context.objects.address_name(value),
        },
    }
}

/// `tostring(value)`, which is not rooted. If `__tostring` is interrupted, `continuation` runs, and passes the result to
/// [`check_text_result`].
#[inline]
pub fn text_of(call: &mut Call, value: Value, continuation: NativeFn) -> Result<Gc<LuaStr>, Pending> {
    let handler = call.objects.metamethod(value, Event::ToString);
    if handler.is_nil() {
        return Ok(plain_text(call, value));
    }
    let result = call.then(continuation).call(handler, &[value])?;
    check_text_result(call, result)
}

/// What `__tostring` returned, which must be text.
pub fn check_text_result(call: &mut Call, result: Value) -> Result<Gc<LuaStr>, Pending> {
    call.objects.coerce_to_string(result).ok_or_else(|| call.error("'__tostring' must return a string"))
}

pub(super) fn tostring(call: &mut Call) -> NativeResult {
    let value = call.any(1)?;
    let text = text_of(call, value, |call| {
        let result = call.take_result();
        let text = check_text_result(call, result)?;
        call.ret(text)
    })?;
    call.ret(text)
}

/// The frame holds the arguments, and then the number of the one that is being printed.
fn print(call: &mut Call) -> NativeResult {
    call.push(0);
    print_from(call, 1)
}

fn print_from(call: &mut Call, first: usize) -> NativeResult {
    let state = call.count();
    for number in first..state {
        call.set_arg(state, number as i64);
        let value = call.arg(number);
        let text = text_of(call, value, print_resumed)?;
        print_piece(call, number, text)?;
    }
    streams::print(call, b"\n", true)?;
    call.ret_none()
}

fn print_resumed(call: &mut Call) -> NativeResult {
    let result = call.take_result();
    let text = check_text_result(call, result)?;
    let number = call.arg(call.count()).bits() as usize;
    print_piece(call, number, text)?;
    print_from(call, number + 1)
}

fn print_piece(call: &mut Call, number: usize, text: Gc<LuaStr>) -> Result<(), Pending> {
    if number > 1 {
        streams::print(call, b"\t", false)?;
    }
    streams::print(call, text.bytes(), false)
}

pub(super) fn type_of(call: &mut Call) -> NativeResult {
    let tag = call.any(1)?.tag();
    let name = call.objects.type_name(tag);
    call.ret(name)
}

pub(super) fn tonumber(call: &mut Call) -> NativeResult {
    let Some(base) = call.optional(2, Call::integer)? else {
        let number = call.any(1)?.to_number();
        return call.ret(number);
    };
    let text = call.arg(1).as_string().ok_or_else(|| call.bad_type(1, "string"))?;
    call.check((2..=36).contains(&base), 2, "base out of range")?;
    call.ret(parse_in_base(text.bytes(), base))
}

fn parse_in_base(text: &[u8], base: i64) -> Option<i64> {
    let start = text.iter().position(|&byte| !is_space(byte))?;
    let end = text.iter().rposition(|&byte| !is_space(byte))?;
    let (sign, digits) = match &text[start..=end] {
        [b'-', digits @ ..] => (-1, digits),
        [b'+', digits @ ..] | digits => (1, digits),
    };
    let add_digit =
        |sum: i64, &digit| Some(sum.wrapping_mul(base).wrapping_add(char::from(digit).to_digit(base as u32)?.into()));
    digits.iter().try_fold(0, add_digit).filter(|_| !digits.is_empty()).map(|magnitude| magnitude.wrapping_mul(sign))
}
