//! `table.create`.

use crate::native::{Call, NativeResult};
use crate::object::{HashPart, Pending};
use crate::objects::MAX_ARRAY_LENGTH;

/// A table that expects more other keys than this is taken for a map, and not a record.
const MAX_FIELDS: usize = 32;

fn size(call: &mut Call, number: usize, size: i64) -> Result<usize, Pending> {
    call.check((0..=i32::MAX.into()).contains(&size), number, "out of range").map(|()| size as usize)
}

pub(super) fn create(call: &mut Call) -> NativeResult {
    let (items, keys) = (call.integer(1)?, call.optional(2, Call::integer)?.unwrap_or(0));
    let (items, keys) = (size(call, 1, items)?, size(call, 2, keys)?);
    if items > MAX_ARRAY_LENGTH || keys > HashPart::MAX_CAPACITY {
        return Err(call.runtime_error("table overflow"));
    }
    let table = if keys > MAX_FIELDS { call.objects.new_dictionary(0) } else { call.objects.new_table(keys, items) };
    call.push(table);
    if keys > MAX_FIELDS {
        call.retry_after_collecting(|context| context.objects.make_hash_part(table, keys))?;
    }
    call.retry_after_collecting(|context| context.objects.reserve_array(table, items))?;
    call.ret(table)
}
