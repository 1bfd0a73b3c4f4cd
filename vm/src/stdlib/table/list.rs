//! What the table functions accept as a list, and how they measure one.

use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Event, Items, Pending, Table, Tag, Value};

pub(super) const READ: &[Event] = &[Event::Index];
pub(super) const WRITE: &[Event] = &[Event::NewIndex];
pub(super) const READ_ALL: &[Event] = &[Event::Index, Event::Len];
pub(super) const EDIT: &[Event] = &[Event::Index, Event::NewIndex, Event::Len];

/// An argument that is a table, or that has all of these metamethods.
#[inline]
pub(super) fn list(call: &mut Call, number: usize, events: &[Event]) -> Result<Value, Pending> {
    let value = call.arg(number);
    if value.tag() == Tag::Table || events.iter().all(|&event| !call.objects.metamethod(value, event).is_nil()) {
        return Ok(value);
    }
    Err(call.bad_type(number, "table"))
}

/// `value` if it is a table with none of these metamethods.
#[inline(always)]
pub(super) fn plain(call: &mut Call, value: Value, events: &[Event]) -> Option<Gc<Table>> {
    let table = value.as_table()?;
    let lacks = |call: &mut Call, event| {
        call.objects.shapes.class_of(table.shape()).lacks(event) || call.objects.metamethod(value, event).is_nil()
    };
    (table.metatable.get().is_none() || events.iter().all(|&event| lacks(call, event))).then_some(table)
}

/// The items for `count` keys from `first` on, if the array part has them all.
#[inline(always)]
pub(super) fn span(table: &Table, first: i64, count: i64) -> Option<Items<'_>> {
    let start = usize::try_from(first).ok()?.checked_sub(1)?;
    table.array().get(start..)?.get(..usize::try_from(count).ok()?)
}

/// A function that starts by taking the length of its first argument.
pub(super) trait Measured {
    /// The rest of the function.
    fn with_length(call: &mut Call, length: i64) -> NativeResult;

    /// Takes the length, which may run script code, and goes on.
    #[inline]
    fn measure(call: &mut Call) -> NativeResult {
        fn go_on<Function: Measured + ?Sized>(call: &mut Call, length: Value) -> NativeResult {
            let length = length.to_integer().ok_or_else(|| call.error("object length is not an integer"))?;
            Function::with_length(call, length)
        }
        let list = call.arg(1);
        if let Some(table) = plain(call, list, &[Event::Len]) {
            return Self::with_length(call, table.border());
        }
        let resumed = |call: &mut Call| {
            let length = call.take_result();
            go_on::<Self>(call, length)
        };
        let length = call.then(resumed).length(list)?;
        go_on::<Self>(call, length)
    }
}
