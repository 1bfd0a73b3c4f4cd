//! The functions that treat a string as plain bytes.

use crate::native::{Call, NativeResult};
use crate::object::{MAX_STRING_LENGTH, Pending};
use crate::stdlib::buffer::Buffer;
use crate::stdlib::position::offsets;

pub(super) fn len(call: &mut Call) -> NativeResult {
    let text = call.text(1)?;
    call.ret(i64::from(text.length))
}

pub(super) fn sub(call: &mut Call) -> NativeResult {
    let (text, first) = (call.text(1)?, call.integer(2)?);
    let last = call.optional(3, Call::integer)?.unwrap_or(-1);
    let part = call.new_substring(text, offsets(first, last, text.bytes().len()))?;
    call.ret(part)
}

pub(super) fn byte(call: &mut Call) -> NativeResult {
    let (text, first) = (call.text(1)?, call.optional(2, Call::integer)?.unwrap_or(1));
    let last = call.optional(3, Call::integer)?.unwrap_or(first);
    let bytes = &text.bytes()[offsets(first, last, text.bytes().len())];
    if let &[byte] = bytes {
        return call.ret(i64::from(byte));
    }
    if !call.make_room(bytes.len())? {
        return Err(call.error("stack overflow (string slice too long)"));
    }
    let start = call.count();
    bytes.iter().for_each(|&byte| call.push(i64::from(byte)));
    call.ret_from(start)
}

pub(super) fn char(call: &mut Call) -> NativeResult {
    fn byte_argument(call: &mut Call, number: usize) -> Result<u8, Pending> {
        u8::try_from(call.integer(number)?).map_err(|_| call.bad_argument(number, "value out of range"))
    }
    if call.count() == 1 {
        let byte = byte_argument(call, 1)?;
        let string = call.objects.byte_string(byte);
        return call.ret(string);
    }
    let (count, mut buffer) = (call.count(), Buffer::new(call));
    let out = buffer.room(call, count)?;
    for number in 1..=count {
        call.check_halt()?;
        out.push(byte_argument(call, number)?);
    }
    buffer.ret(call)
}

pub(super) fn lower(call: &mut Call) -> NativeResult {
    map_bytes(call, u8::to_ascii_lowercase)
}

pub(super) fn upper(call: &mut Call) -> NativeResult {
    map_bytes(call, u8::to_ascii_uppercase)
}

fn map_bytes(call: &mut Call, map: impl Fn(&u8) -> u8) -> NativeResult {
    let text = call.text(1)?;
    let mapped = call.build_string(text.bytes().len(), |offset, piece| {
        piece.iter_mut().zip(&text.bytes()[offset..]).for_each(|(to, from)| *to = map(from));
    })?;
    call.ret(mapped)
}

pub(super) fn reverse(call: &mut Call) -> NativeResult {
    let text = call.text(1)?;
    let length = text.bytes().len();
    let reversed = call.build_string(length, |offset, piece| {
        piece.iter_mut().zip(text.bytes()[..length - offset].iter().rev()).for_each(|(to, from)| *to = *from);
    })?;
    call.ret(reversed)
}

pub(super) fn rep(call: &mut Call) -> NativeResult {
    let (text, count) = (call.text(1)?, call.integer(2)?.max(0) as u64);
    let separator = call.optional(3, Call::text)?;
    let (text, separator) = (text.bytes(), separator.as_deref().map_or(&[][..], |separator| separator.bytes()));
    let period = text.len() + separator.len();
    let Some(total) = count.checked_mul(period as u64).filter(|&total| total <= MAX_STRING_LENGTH as u64) else {
        return Err(call.error("resulting string too large"));
    };
    let repeated = call.build_string((total as usize).saturating_sub(separator.len()), |offset, piece| {
        if let ([byte], []) = (text, separator) {
            return piece.fill(*byte);
        }
        // One period from wherever this piece starts in it, and then copies of what has been written.
        let (mut skipped, mut filled) = (offset % period, 0);
        for part in [text, separator, text, separator] {
            let rest = part.get(skipped..).unwrap_or_default();
            let length = rest.len().min(period.min(piece.len()) - filled);
            piece[filled..filled + length].copy_from_slice(&rest[..length]);
            (skipped, filled) = (skipped.saturating_sub(part.len()), filled + length);
        }
        while filled < piece.len() {
            let length = filled.min(piece.len() - filled);
            piece.copy_within(..length, filled);
            filled += length;
        }
    })?;
    call.ret(repeated)
}
