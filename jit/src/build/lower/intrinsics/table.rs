//! `table`.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Event, Seen, Tag};

use crate::build::Builder;
use crate::build::lower::{index_stores, items, length, results, shapes};
use crate::build::state::NIL;
use crate::ir::{Cond, IntOp, Reason, Var};

/// The most items that `table.unpack` loads one by one.
const MAX_UNPACKED: usize = 8;

/// A list that has no metamethod for `events`, and its length.
fn plain_list(builder: &mut Builder, list: Place, events: &[Event]) -> (Var, Var) {
    let list = builder.expect(list, Tag::Table, Reason::Argument);
    events.iter().for_each(|&event| shapes::expect_lacking(builder, list, event));
    let table = builder.bits(list);
    (table, length::border(builder, table))
}

pub(super) fn push_item(builder: &mut Builder, list: Place, value: Place) {
    let value = builder.escape(value);
    let (table, length) = plain_list(builder, list, &[Event::Len, Event::NewIndex]);
    let key = builder.ir().int_with(IntOp::Add, length, 1);
    let others = items::append(builder, table, key, value);
    results::give(builder, &[]);
    builder.join(others.into());
    items::mark_cold_unless_full(builder);
    index_stores::try_set(builder, false, table, Place::Tagged(Tag::Integer, key), value);
    results::give(builder, &[]);
}

pub(super) fn pop_item(builder: &mut Builder, list: Place) {
    let (table, length) = plain_list(builder, list, &[Event::Len]);
    let operands = [length, builder.graph.word(0)];
    let empty = builder.check(
        !builder.may_speculate(Reason::Bounds) || builder.op().result_tags().contains(Tag::Nil),
        !Cond::Equal,
        operands,
        Reason::Bounds,
    );
    let item = items::load_item(builder, table, length, Seen::default());
    items::store_item(builder, table, length, NIL);
    results::give(builder, &[item]);
    builder.resume(empty);
}

pub(super) fn unpack(builder: &mut Builder, list: Place) {
    let Some(count) = builder
        .op()
        .usual_result_count()
        .filter(|&count| count <= MAX_UNPACKED && builder.may_speculate(Reason::ArgumentKind))
    else {
        return;
    };
    if let Some(items) = items::virtual_items(builder, list, Event::Len).cloned()
        && items.iter().all(|&item| !builder.tags(item).contains(Tag::Nil))
    {
        return results::give(builder, &items);
    }
    let (table, length) = plain_list(builder, list, &[Event::Len, Event::Index]);
    builder.guard_with(Cond::Equal, length, count as i64, Reason::ArgumentKind);
    let mut items = Vec::new();
    for key in 1..=count {
        let key = builder.graph.word(key as i64);
        items.push(items::load_item(builder, table, key, Seen::default()));
    }
    results::give(builder, &items);
}
