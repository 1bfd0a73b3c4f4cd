//! `table.insert`, `table.remove` and `table.move`.

use super::list::{EDIT, Measured, READ, WRITE, list, plain};
use super::transfer::{Transfer, Transferring};
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Event, Table, Tag, Value};

// The frame of `insert` and `remove`, once the arguments are in order.
const LIST: usize = 1;
const POSITION: usize = 2;
const ELEMENT: usize = 3;
/// The key that `remove` clears.
const LAST: usize = 4;

/// The most elements that are shifted without a look at the deadline.
const SHORT_SHIFT: i64 = 1024;

/// The table and the position's index in its array, if an edit there shifts only a few items and meets no metamethod.
#[inline(always)]
fn short_shift(call: &mut Call) -> Option<(Gc<Table>, usize)> {
    let (table, position) = (plain(call, call.arg(LIST), EDIT)?, call.arg(POSITION).as_integer()?);
    let length = table.border();
    ((length - SHORT_SHIFT).max(1)..=length).contains(&position).then(|| (table, position as usize - 1))
}

pub(super) fn insert(call: &mut Call) -> NativeResult {
    if call.count() == 2
        && let Some(table) = plain(call, call.arg(LIST), &[Event::NewIndex, Event::Len])
    {
        let element = call.arg(2);
        call.retry_after_collecting(|context| context.objects.try_set_integer(table, table.border() + 1, element))?;
        return call.ret_none();
    }
    if call.count() == 3
        && let Some((table, index)) = short_shift(call)
    {
        let length = table.array().len();
        call.retry_after_collecting(|context| context.objects.extend_array(table, length + 1))?;
        let (items, element) = (table.array(), call.arg(ELEMENT));
        items.part(index + 1..=length).copy_from(items.part(index..length));
        items.at(index).set(element);
        call.objects.barrier(table.into(), element);
        call.objects.after_moving_values(table);
        return call.ret_none();
    }
    list(call, LIST, EDIT)?;
    Insert::measure(call)
}

struct Insert;

impl Measured for Insert {
    fn with_length(call: &mut Call, length: i64) -> NativeResult {
        let end = length.wrapping_add(1);
        let position = match call.count() {
            2 => {
                let element = call.arg(2);
                call.push(element);
                end
            }
            3 => {
                let position = call.integer(POSITION)?;
                call.check((position as u64).wrapping_sub(1) < end as u64, POSITION, "position out of bounds")?;
                position
            }
            _ => return Err(call.error("wrong number of arguments to 'insert'")),
        };
        call.set_arg(POSITION, position);
        let (list, to, count) = (call.arg(LIST), position.wrapping_add(1), end.saturating_sub(position));
        Transfer { source: list, destination: list, from: position, to, count, backwards: true }.run::<Self>(call)
    }
}

impl Transferring for Insert {
    fn after_transfer(call: &mut Call) -> NativeResult {
        let (list, position, element) = (call.arg(LIST), call.arg(POSITION), call.arg(ELEMENT));
        call.then(Call::ret_none).assign(list, position, element)?;
        call.ret_none()
    }
}

pub(super) fn remove(call: &mut Call) -> NativeResult {
    if call.count() == 1
        && let Some(table) = plain(call, call.arg(LIST), &[Event::Len])
        && let Some(last) = table.item(table.border())
    {
        let element = last.get();
        last.set(Value::NIL);
        return call.ret(element);
    }
    if let Some((table, index)) = short_shift(call) {
        let (items, last) = (table.array(), table.array().len() - 1);
        let element = items.at(index).get();
        items.part(index..last).copy_from(items.part(index + 1..));
        items.at(last).set(Value::NIL);
        call.objects.after_moving_values(table);
        return call.ret(element);
    }
    list(call, LIST, EDIT)?;
    Remove::measure(call)
}

struct Remove;

impl Measured for Remove {
    fn with_length(call: &mut Call, length: i64) -> NativeResult {
        let position = call.optional(POSITION, Call::integer)?.unwrap_or(length);
        let is_in_bounds = position == length || (position as u64).wrapping_sub(1) <= length as u64;
        call.check(is_in_bounds, POSITION, "position out of bounds")?;
        call.resize(LAST);
        call.set_arg(POSITION, position);
        call.set_arg(LAST, position.max(length));
        let resumed = |call: &mut Call| {
            let element = call.take_result();
            Self::close_gap(call, element)
        };
        let list = call.arg(LIST);
        let element = call.then(resumed).index(list, position.into())?;
        Self::close_gap(call, element)
    }
}

impl Remove {
    fn close_gap(call: &mut Call, element: Value) -> NativeResult {
        call.set_arg(ELEMENT, element);
        let (list, to) = (call.arg(LIST), call.integer(POSITION)?);
        let (from, count) = (to.wrapping_add(1), call.integer(LAST)?.saturating_sub(to));
        Transfer { source: list, destination: list, from, to, count, backwards: false }.run::<Self>(call)
    }
}

impl Transferring for Remove {
    fn after_transfer(call: &mut Call) -> NativeResult {
        let finish = |call: &mut Call| call.ret(call.arg(ELEMENT));
        let (list, last) = (call.arg(LIST), call.arg(LAST));
        call.then(finish).assign(list, last, Value::NIL)?;
        finish(call)
    }
}

struct Move;

impl Move {
    const DESTINATION: usize = 5;

    /// Copies, now that it is known whether the two lists are equal and so may overlap.
    fn copy(call: &mut Call, backwards: bool) -> NativeResult {
        let (from, last, to) = (call.integer(2)?, call.integer(3)?, call.integer(4)?);
        let (source, destination) = (call.arg(LIST), call.arg(Self::DESTINATION));
        Transfer { source, destination, from, to, count: last - from + 1, backwards }.run::<Self>(call)
    }
}

impl Transferring for Move {
    fn after_transfer(call: &mut Call) -> NativeResult {
        call.ret(call.arg(Self::DESTINATION))
    }
}

pub(super) fn move_range(call: &mut Call) -> NativeResult {
    let (from, last, to) = (call.integer(2)?, call.integer(3)?, call.integer(4)?);
    let source = list(call, LIST, READ)?;
    let is_within_one = call.arg(Move::DESTINATION).tag() == Tag::Nil;
    let destination = list(call, if is_within_one { LIST } else { Move::DESTINATION }, WRITE)?;
    if last < from {
        return call.ret(destination);
    }
    call.check(from > 0 || last < i64::MAX + from, 3, "too many elements to move")?;
    call.check(to <= i64::MAX - (last - from), 4, "destination wrap around")?;
    call.resize(Move::DESTINATION);
    call.set_arg(Move::DESTINATION, destination);
    let resumed = |call: &mut Call| {
        let are_equal = call.take_result().is_truthy();
        Move::copy(call, are_equal)
    };
    let backwards = from < to && to <= last && call.then(resumed).equals(source, destination)?;
    Move::copy(call, backwards)
}
