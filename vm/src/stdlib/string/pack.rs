//! `string.pack`, `string.packsize` and `string.unpack`.

use crate::native::{Call, NativeResult};
use crate::object::{Pending, Value};
use crate::stack::MAX_RESULTS;
use crate::stdlib::buffer::Buffer;
use crate::stdlib::position::start_offset;
use crate::text::pack::{Format, Item, Kind};

#[inline]
fn next_item(call: &mut Call, format: &mut Format, offset: usize) -> Result<Option<Item>, Pending> {
    call.poll()?;
    format.next_item(offset).map_err(|error| match error.blames_argument() {
        true => call.bad_argument(1, error.to_string()),
        false => call.error(error.to_string()),
    })
}

pub(super) fn pack(call: &mut Call) -> NativeResult {
    let text = call.text(1)?;
    // Lua calls the first missing argument nil.
    call.push(Value::NIL);
    let (mut format, mut result, mut number) = (Format::new(text.bytes(), call.objects.version), Buffer::new(call), 1);
    while let Some(item) = next_item(call, &mut format, result.len())? {
        let start = result.len() + item.padding;
        call.check(item.size <= isize::MAX as usize - start, number, "result too long")?;
        let out = result.room(call, item.padding + item.size)?;
        out.resize(start, 0);
        number += usize::from(item.kind != Kind::Padding);
        match item.kind {
            Kind::Padding => out.resize(start + item.size, 0),
            Kind::Float => item.write_float(out, call.float(number)?),
            Kind::Signed | Kind::Unsigned => {
                let fits = item.write_integer(out, call.integer(number)?);
                call.check(
                    fits,
                    number,
                    if item.kind == Kind::Signed { "integer overflow" } else { "unsigned overflow" },
                )?;
            }
            Kind::FixedString => {
                let string = call.text(number)?;
                call.check(string.bytes().len() <= item.size, number, "string longer than given size")?;
                out.extend_from_slice(string.bytes());
                out.resize(start + item.size, 0);
            }
            Kind::CountedString => {
                let string = call.text(number)?;
                let fits = item.write_integer(out, string.length.into());
                call.check(fits, number, "string length does not fit in given size")?;
                result.append(call, string.bytes())?;
            }
            Kind::TerminatedString => {
                let string = call.text(number)?;
                call.check(!string.bytes().contains(&0), number, "string contains zeros")?;
                result.append(call, string.bytes())?;
                result.append(call, &[0])?;
            }
        }
    }
    result.ret(call)
}

pub(super) fn packsize(call: &mut Call) -> NativeResult {
    let text = call.text(1)?;
    let (mut format, mut total) = (Format::new(text.bytes(), call.objects.version), 0);
    while let Some(item) = next_item(call, &mut format, total)? {
        call.check(!matches!(item.kind, Kind::CountedString | Kind::TerminatedString), 1, "variable-length format")?;
        call.check(item.padding + item.size <= format.max_size - total, 1, "format result too large")?;
        total += item.padding + item.size;
    }
    call.ret(total as i64)
}

pub(super) fn unpack(call: &mut Call) -> NativeResult {
    let (text, data) = (call.text(1)?, call.text(2)?);
    let (mut format, data, arguments) = (Format::new(text.bytes(), call.objects.version), data.bytes(), call.count());
    let start = start_offset(call.optional(3, Call::integer)?.unwrap_or(1), data.len());
    let mut rest = &data[start.ok_or_else(|| call.bad_argument(3, "initial position out of string"))?..];
    while let Some(item) = next_item(call, &mut format, data.len() - rest.len())? {
        let bytes = &take(call, &mut rest, item.padding + item.size)?[item.padding..];
        let value: Value = match item.kind {
            Kind::Padding => continue,
            Kind::Float => item.read_float(bytes).into(),
            Kind::Signed | Kind::Unsigned => read_integer(call, &item, bytes)?.into(),
            Kind::FixedString => call.new_string(bytes)?.into(),
            Kind::CountedString => {
                let length = usize::try_from(read_integer(call, &item, bytes)?).unwrap_or(usize::MAX);
                let bytes = take(call, &mut rest, length)?;
                call.new_string(bytes)?.into()
            }
            Kind::TerminatedString => {
                let length = memchr::memchr(0, rest);
                let length = length.ok_or_else(|| call.bad_argument(2, "unfinished string for format 'z'"))?;
                let bytes = take(call, &mut rest, length + 1)?;
                call.new_string(&bytes[..length])?.into()
            }
        };
        call.push(value);
        if call.count() >= MAX_RESULTS || !call.make_room(2)? {
            return Err(call.error("stack overflow (too many results)"));
        }
    }
    call.push((data.len() - rest.len()) as i64 + 1);
    call.ret_from(arguments)
}

fn take<'a>(call: &mut Call, rest: &mut &'a [u8], length: usize) -> Result<&'a [u8], Pending> {
    rest.split_off(..length).ok_or_else(|| call.bad_argument(2, "data string too short"))
}

fn read_integer(call: &mut Call, item: &Item, bytes: &[u8]) -> Result<i64, Pending> {
    let integer = item.read_integer(bytes);
    integer.ok_or_else(|| call.error(format!("{}-byte integer does not fit into Lua Integer", item.size)))
}
