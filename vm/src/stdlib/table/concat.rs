//! `table.concat`.

use super::list::{Measured, READ, READ_ALL, list, plain};
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Item, Pending, Table, Value};
use crate::packed::Packed;
use crate::stdlib::buffer::Buffer;
use crate::stdlib::kept::Kept;

// The frame.
const LIST: usize = 1;
const SEPARATOR: usize = 2;
const FIRST: usize = 3;
const LAST: usize = 4;
const PROGRESS: usize = 5;

/// How many short elements room is made for at once.
const BATCH: usize = 64;

struct Progress {
    result: Buffer,
    /// The key of the next element.
    key: i64,
    last: i64,
}

pub(super) fn concat(call: &mut Call) -> NativeResult {
    list(call, LIST, READ_ALL)?;
    Progress::measure(call)
}

impl Measured for Progress {
    fn with_length(call: &mut Call, length: i64) -> NativeResult {
        let separator = call.optional(SEPARATOR, Call::text)?;
        let separator = separator.as_deref().map_or(&[][..], |separator| separator.bytes());
        let key = call.optional(FIRST, Call::integer)?.unwrap_or(1);
        let last = call.optional(LAST, Call::integer)?.unwrap_or(length);
        let mut progress = Progress { result: Buffer::new(call), key, last };
        if key > last {
            return progress.result.ret(call);
        }
        if let Some(table) = call.arg(LIST).as_table() {
            // A collection that makes room takes no string from the table, even if that is weak.
            let is_plain = plain(call, table.into(), READ).is_some();
            let short_separator = Packed::new(separator);
            loop {
                if let Some(separator) = short_separator {
                    progress.append_short_items(call, table, separator)?;
                }
                if !is_plain && table.item(progress.key).is_none_or(Item::is_nil) {
                    break;
                }
                if progress.append(call, table.get_integer(progress.key), separator)? {
                    return progress.result.ret(call);
                }
            }
        }
        call.resize(PROGRESS - 1);
        let kept = Kept::push(call, progress);
        concat_rest(call, &kept, None)
    }
}

/// Joins the remaining elements, reading them through metamethods. `fetched` is the next one, if it has been read.
fn concat_rest(call: &mut Call, kept: &Kept<Progress>, mut fetched: Option<Value>) -> NativeResult {
    let resumed = |call: &mut Call| {
        let element = call.take_result();
        concat_rest(call, &Kept::at(call, PROGRESS), Some(element))
    };
    let (list, separator, mut progress) = (call.arg(LIST), call.arg(SEPARATOR).as_string(), kept.borrow());
    loop {
        kept.set_size(call, progress.result.len());
        let element = fetched.take().map_or_else(|| call.then(resumed).index(list, progress.key.into()), Ok)?;
        // This roots the element. The argument that it replaces has been read.
        call.set_arg(FIRST, element);
        if progress.append(call, element, separator.as_deref().map_or(&[], |separator| separator.bytes()))? {
            kept.set_size(call, 0);
            return progress.result.ret(call);
        }
    }
}

impl Progress {
    /// Adds up to a batch of items for as long as they are short, and stops before the last element.
    #[inline(always)]
    fn append_short_items(&mut self, call: &mut Call, table: Gc<Table>, separator: Packed) -> Result<(), Pending> {
        let Ok(start) = usize::try_from(self.key.wrapping_sub(1)) else { return Ok(()) };
        let count = self.last.abs_diff(self.key).min(BATCH as u64) as usize;
        let out = self.result.room(call, count * 2 * Packed::CAPACITY)?;
        let Some(items) = table.array().get(start..start.saturating_add(count)) else { return Ok(()) };
        for item in items.values() {
            let Some(item) = item.packed() else { break };
            item.append_to(out);
            separator.append_to(out);
            self.key += 1;
        }
        Ok(())
    }

    /// Adds the next element, and says whether it was the last.
    #[inline(always)]
    fn append(&mut self, call: &mut Call, element: Value, separator: &[u8]) -> Result<bool, Pending> {
        if !self.result.append_text(call, element)? {
            let (type_name, key) = (element.type_name(), self.key);
            return Err(call.error(format!("invalid value ({type_name}) at index {key} in table for 'concat'")));
        }
        if self.key == self.last {
            return Ok(true);
        }
        self.result.append(call, separator)?;
        self.key += 1;
        call.check_halt()?;
        Ok(false)
    }
}
