//! Sorting an array of integers, of floats or of strings by `<`, where no script can tell which algorithm ran.

use std::cmp::Ordering;

use crate::heap::Gc;
use crate::native::Call;
use crate::object::{Items, Kind, LuaStr, Pending, Table, Value};

/// The most keys that are sorted without a look at the deadline.
const STRETCH: usize = 1 << 16;
/// Comparing longer strings could make one stretch slow.
const MAX_STRING_KEY: u32 = 256;

/// A string, behind enough of its bytes to settle most comparisons without following the pointer.
#[derive(Clone, Copy)]
struct StringKey(u64, Gc<LuaStr>);

impl StringKey {
    fn new(string: Gc<LuaStr>) -> Self {
        Self((string.packed_from(0).bits() as u64).swap_bytes(), string)
    }

    fn compare(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0).then_with(|| self.1.bytes().cmp(other.1.bytes()))
    }
}

/// Sorts the first `length` items if they are all of one of those kinds, and says whether they were.
pub(super) fn sort_by_keys(call: &mut Call, table: Gc<Table>, length: usize) -> Result<bool, Pending> {
    let Some(items) = table.array().get(..length) else { return Ok(false) };
    let is_sorted = match items.at(0).get().kind() {
        Kind::Integer(_) => sort_items(call, items, Value::as_integer, i64::cmp, Value::from)?,
        Kind::Float(_) => {
            // NaN has no place in the order, and the two zeros share one.
            let is_ordered = |float: &f64| !float.is_nan() && (*float != 0.0 || float.is_sign_positive());
            sort_items(call, items, |value| value.as_float().filter(is_ordered), f64::total_cmp, Value::from)?
        }
        _ => {
            let key = |value: Value| value.as_string().filter(|string| string.length <= MAX_STRING_KEY);
            sort_items(call, items, |value| key(value).map(StringKey::new), StringKey::compare, |key| key.1.into())?
        }
    };
    call.objects.after_moving_values(table);
    Ok(is_sorted)
}

fn sort_items<Key>(
    call: &mut Call,
    items: Items,
    to_key: impl Fn(Value) -> Option<Key>,
    compare: impl Fn(&Key, &Key) -> Ordering + Copy,
    to_value: impl Fn(Key) -> Value,
) -> Result<bool, Pending> {
    let mut keys = Vec::new();
    if !call.objects.heap.has_room(items.len() * size_of::<Key>()) || keys.try_reserve_exact(items.len()).is_err() {
        return Ok(false);
    }
    keys.extend(items.values().map_while(to_key));
    if keys.len() < items.len() {
        return Ok(false);
    }
    sort_in_stretches(call, &mut keys, compare)?;
    items.iter().zip(keys).for_each(|(item, key)| item.set(to_value(key)));
    Ok(true)
}

fn sort_in_stretches<Key>(
    call: &mut Call,
    keys: &mut [Key],
    compare: impl Fn(&Key, &Key) -> Ordering + Copy,
) -> Result<(), Pending> {
    call.check_halt()?;
    if keys.len() <= STRETCH {
        keys.sort_unstable_by(compare);
        return Ok(());
    }
    let (below, _, above) = keys.select_nth_unstable_by(keys.len() / 2, compare);
    sort_in_stretches(call, below, compare)?;
    sort_in_stretches(call, above, compare)
}
