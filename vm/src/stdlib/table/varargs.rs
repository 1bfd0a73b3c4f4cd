//! `table.pack` and `table.unpack`.

use super::list::{Measured, READ, plain, span};
use crate::native::{Call, NativeResult};

// The frame of `unpack`. The elements follow.
const LIST: usize = 1;
const FIRST: usize = 2;
const LAST: usize = 3;

pub(super) fn pack(call: &mut Call) -> NativeResult {
    let count = call.count();
    let table = call.objects.new_table(1, count);
    call.push(table);
    call.retry_after_collecting(|context| context.objects.extend_array(table, count))?;
    for (index, item) in table.array().iter().enumerate() {
        item.set(call.arg(index + 1));
    }
    call.objects.remember(table.into());
    call.set_named(table, "n", count as i64)?;
    call.ret(table)
}

pub(super) fn unpack(call: &mut Call) -> NativeResult {
    match call.optional(LAST, Call::integer)? {
        Some(last) => Unpack::with_length(call, last),
        None => Unpack::measure(call),
    }
}

struct Unpack;

impl Measured for Unpack {
    #[inline]
    fn with_length(call: &mut Call, last: i64) -> NativeResult {
        let first = call.optional(FIRST, Call::integer)?.unwrap_or(1);
        if first > last {
            return call.ret_none();
        }
        let count = usize::try_from(last.abs_diff(first)).map_or(usize::MAX, |gaps| gaps.saturating_add(1));
        if !call.make_room(count)? {
            return Err(call.error("too many results to unpack"));
        }
        let (list, arguments) = (call.arg(LIST), call.count());
        if let Some(table) = list.as_table()
            && let Some(items) = span(&table, first, count as i64)
            && (plain(call, list, READ).is_some() || !items.has_nil())
        {
            items.values().for_each(|value| call.push(value));
            return call.ret_from(arguments);
        }
        call.resize(LAST);
        call.set_arg(FIRST, first);
        call.set_arg(LAST, last);
        unpack_rest(call)
    }
}

fn unpack_rest(call: &mut Call) -> NativeResult {
    let resumed = |call: &mut Call| {
        let element = call.take_result();
        call.push(element);
        unpack_rest(call)
    };
    let (list, first, last) = (call.arg(LIST), call.integer(FIRST)?, call.integer(LAST)?);
    for offset in (call.count() - LAST) as i64..=last - first {
        call.poll()?;
        let element = call.then(resumed).index(list, (first + offset).into())?;
        call.push(element);
    }
    call.ret_from(LAST)
}
