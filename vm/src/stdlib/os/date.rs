//! `os.date` and `os.time`.

use super::clock::now;
use crate::native::{Call, NativeResult};
use crate::object::{LuaStr, Pending, Value};
use crate::platform;
use crate::stdlib::buffer::Buffer;
use crate::text::date::{self, Date, ZoneRule};

/// The fields of a date table. `os.time` reads the first [`READ_FIELDS`] and writes them all.
const FIELDS: [&str; 9] = ["year", "month", "day", "hour", "min", "sec", "isdst", "yday", "wday"];
const READ_FIELDS: usize = 7;
/// For each numeric field that is read: its default, and what C subtracts from it before it must fit in 32 bits.
const NUMERIC_FIELDS: [(Option<i64>, i64); 6] =
    [(None, 1900), (None, 1), (None, 0), (Some(12), 0), (Some(0), 0), (Some(0), 0)];
/// The most that one conversion writes.
const MAX_CONVERSION: usize = 256;

// The frame of `os.time`. The fields follow the table as they are read. While they are written, the frame holds these
// four values and then the fields that remain, the next one last.
const TABLE: usize = 1;
const TIMESTAMP: usize = 2;
const KEY: usize = 3;
const VALUE: usize = 4;

fn field_values(date: &Date) -> [Value; 9] {
    let [year, month, day, hour, minute, second, year_day, weekday] =
        [date.year, date.month, date.day, date.hour, date.minute, date.second, date.year_day + 1, date.weekday + 1]
            .map(Value::from);
    [year, month, day, hour, minute, second, date.rule.daylight_saving.into(), year_day, weekday]
}

pub(super) fn date(call: &mut Call) -> NativeResult {
    let format = call.optional(1, Call::text)?;
    let format = format.as_deref().map_or(&b"%c"[..], LuaStr::bytes);
    let timestamp = call.optional(2, Call::integer)?.map_or_else(|| now(call), Ok)?;
    let (mut format, rule) = match format.strip_prefix(b"!") {
        Some(format) => (format, ZoneRule::universal()),
        None => (format, platform::local_zone()(timestamp)),
    };
    let date = Date::new(timestamp, rule);
    let date = date.ok_or_else(|| call.error("date result cannot be represented in this installation"))?;
    if format == b"*t" {
        let table = call.objects.new_table(FIELDS.len(), 0);
        FIELDS.into_iter().zip(field_values(&date)).try_for_each(|(name, value)| call.set_named(table, name, value))?;
        return call.ret(table);
    }
    let mut result = Buffer::new(call);
    while let Some(escape) = memchr::memchr(b'%', format) {
        call.poll()?;
        result.append(call, &format[..escape])?;
        let rest = &format[escape + 1..];
        let Some(length) = date.write_conversion(result.room(call, MAX_CONVERSION)?, rest) else {
            return Err(call.bad_argument(1, [b"invalid conversion specifier '%", rest, b"'"].concat()));
        };
        format = &rest[length..];
    }
    result.append(call, format)?;
    result.ret(call)
}

pub(super) fn time(call: &mut Call) -> NativeResult {
    if call.optional(TABLE, Call::table)?.is_none() {
        let timestamp = now(call)?;
        return call.ret(timestamp);
    }
    call.stack.truncate(TABLE);
    read_fields(call)
}

fn read_fields(call: &mut Call) -> NativeResult {
    let resumed = |call: &mut Call| {
        let value = call.take_result();
        push_field(call, value)?;
        read_fields(call)
    };
    for name in &FIELDS[call.count() - TABLE..READ_FIELDS] {
        let (table, key) = (call.arg(TABLE), call.objects.string(name));
        let value = call.then(resumed).index(table, key.into())?;
        push_field(call, value)?;
    }
    let fields = std::array::from_fn(|index| call.arg(TABLE + 1 + index).as_integer().unwrap_or(0));
    let daylight_saving = Some(call.arg(TABLE + READ_FIELDS)).filter(|value| !value.is_nil()).map(Value::is_truthy);
    let zone = platform::local_zone();
    let timestamp = date::timestamp(fields, daylight_saving, &zone);
    // C cannot tell the second before 1970 from a failure, so Lua refuses it too.
    let date = Date::new(timestamp, zone(timestamp)).filter(|_| timestamp != -1);
    let date = date.ok_or_else(|| call.error("time result cannot be represented in this installation"))?;
    call.stack.truncate(TABLE);
    call.push(timestamp);
    call.resize(VALUE);
    field_values(&date).into_iter().rev().for_each(|value| call.push(value));
    write_fields(call)
}

/// Checks the field that has just been read, and adds it to the frame.
fn push_field(call: &mut Call, value: Value) -> Result<(), Pending> {
    let index = call.count() - TABLE;
    let checked = match (NUMERIC_FIELDS.get(index), value.to_integer()) {
        (None, _) => Ok(value),
        (Some(&(_, origin)), Some(integer)) if i32::try_from(integer.saturating_sub(origin)).is_ok() => {
            Ok(integer.into())
        }
        (_, Some(_)) => Err("is out-of-bound"),
        (_, None) if !value.is_nil() => Err("is not an integer"),
        (Some((default, _)), None) => default.map(Value::from).ok_or("missing in date table"),
    };
    let checked = checked.map_err(|problem| call.error(format!("field '{}' {problem}", FIELDS[index])))?;
    call.push(checked);
    Ok(())
}

fn write_fields(call: &mut Call) -> NativeResult {
    let resumed = |call: &mut Call| {
        call.take_result();
        write_fields(call)
    };
    while let remaining @ 1.. = call.count() - VALUE {
        let (table, value) = (call.arg(TABLE), call.arg(VALUE + remaining));
        let key = call.objects.string(FIELDS[FIELDS.len() - remaining]);
        call.set_arg(KEY, key);
        call.set_arg(VALUE, value);
        call.stack.truncate(VALUE + remaining - 1);
        call.then(resumed).assign(table, key.into(), value)?;
    }
    call.ret(call.arg(TIMESTAMP))
}
