//! The array part of a table: its bounds, its items, and list constructors.

use perilune_vm::compiled::{Place, VirtualObject};
use perilune_vm::object::{Event, Seen, Table, Tag};

use super::{calls, results, shapes};
use crate::branches::Question;
use crate::build::allocate::MAX_VIRTUAL_SLOTS;
use crate::build::facts::{Fact, Kind, Location, Scope};
use crate::build::memory::Slot;
use crate::build::state::State;
use crate::build::types::{ANY, NOT_NIL, tagged};
use crate::build::{Builder, Effort};
use crate::effects::Regions;
use crate::ir::{Cond, IntOp, Reason, Var, Width, at};
use crate::layout;

/// The farthest that a constant part of a key goes in an address.
const MAX_OFFSET: u64 = 1 << 20;
/// The most lists that one store is guarded not to be in.
const MAX_LISTS_APART: usize = 2;

fn item_slot(builder: &mut Builder, table: Var, key: Var) -> Slot {
    let origin = at(Regions::ITEM, builder.load_word(Location::Array(table)), 0);
    if let Some(key) = builder.graph.constant(key).filter(|key| key.unsigned_abs() < MAX_OFFSET) {
        return Slot { tag: origin, payload: origin }.item(key as i32);
    }
    let (key, more) =
        Some(builder.graph.split_sum(key)).filter(|sum| sum.1.unsigned_abs() < MAX_OFFSET).unwrap_or((key, 0));
    let negation = builder.negation(key);
    Slot { tag: origin.indexed(negation, 1), payload: origin.indexed(key, layout::ITEM as u8) }.item(more as i32)
}

/// Loads the item under a key that is in bounds.
pub(super) fn load_item(builder: &mut Builder, table: Var, key: Var, expected: Seen) -> Place {
    builder.recall(Location::Item(table, key)).unwrap_or_else(|| {
        let slot = item_slot(builder, table, key);
        let value = match known_tags(builder, table, key).only() {
            Some(tag) => builder.load_payload(slot, tag),
            None => builder.load_value(slot, expected),
        };
        builder.learn(Location::Item(table, key), value);
        value
    })
}

/// The tags that the item under a key may have.
pub(super) fn known_tags(builder: &Builder, table: Var, key: Var) -> Seen {
    let item = builder.recall(Location::Item(table, key)).or_else(|| builder.recall(Location::ItemTag(table, key)));
    item.map_or(ANY, |item| builder.tags(item))
}

/// Stores under a key that may be written. It may exit first.
pub(super) fn store_item(builder: &mut Builder, table: Var, key: Var, value: Place) {
    let old = known_tags(builder, table, key);
    let mut spared = items_unlike(builder, old);
    if old.contains(Tag::Table) && !builder.tags(value).contains(Tag::Table) {
        spared.extend(rows_apart_from(builder, table));
    }
    write_item(builder, table, key, value, old, spared);
}

/// What is known of items that have none of `tags`, and so are not the one that has.
fn items_unlike(builder: &Builder, tags: Seen) -> Vec<Fact> {
    let is_unlike =
        |fact: &Fact| matches!(fact.location, Location::Item(..)) && !builder.tags(fact.value).overlaps(tags);
    builder.state.facts.iter().copied().filter(is_unlike).collect()
}

/// In a loop, guards that `table` is none of the lists whose items are known to be tables, and gives those facts. So a store
/// in `grid[y][x]` leaves `grid[y]` known.
fn rows_apart_from(builder: &mut Builder, table: Var) -> Vec<Fact> {
    let (mut lists, mut rows) = (Vec::new(), Vec::new());
    if builder.loop_depth == 0 || builder.request.effort != Effort::Thorough || !builder.may_speculate(Reason::Alias) {
        return rows;
    }
    for &fact in builder.state.facts.iter().rev().filter(|fact| fact.kind() == Kind::Row) {
        if let Location::Item(list, _) = fact.location
            && list != table
            && (lists.contains(&list) || lists.len() < MAX_LISTS_APART)
        {
            lists.extend((!lists.contains(&list)).then_some(list));
            rows.push(fact);
        }
    }
    lists.into_iter().for_each(|list| builder.guard(!Cond::Equal, table, list, Reason::Alias));
    rows
}

/// Stores in a place that has one of the `old` tags, and is none of those that the `spared` facts are about.
fn write_item(builder: &mut Builder, table: Var, key: Var, value: Place, old: Seen, spared: Vec<Fact>) {
    let (slot, alike) = (item_slot(builder, table, key), items_like(builder, value));
    builder.store_value(Scope::Item(table, key), slot, value, old);
    builder.barrier(table, Tag::Table, value);
    spared.into_iter().for_each(|fact| builder.learn(fact.location, fact.value));
    builder.learn(Location::Item(table, key), value);
    builder.state.last_item_store = Some((table, key));
    for (tag, table, key) in alike {
        if !builder.knows(Location::Item(table, key)) {
            let any = tagged(tag, builder.graph.word(0));
            builder.learn(Location::ItemTag(table, key), any);
        }
    }
}

/// The items that are known to have the one tag of `value`, and so still have it wherever that is stored.
fn items_like(builder: &Builder, value: Place) -> Vec<(Tag, Var, Var)> {
    let Some(tag) = builder.tags(value).only() else { return Vec::new() };
    let alike = |fact: &Fact| match fact.location {
        Location::Item(table, key) | Location::ItemTag(table, key) if builder.is(fact.value, tag) => {
            Some((tag, table, key))
        }
        _ => None,
    };
    builder.state.facts.iter().filter_map(alike).collect()
}

/// Carries on where a key is from 0 to the length of the array part, and so may be read.
pub(super) fn check_readable(builder: &mut Builder, may_fail: bool, table: Var, key: Var) -> State {
    let (length, index) = (length_to_check(builder, may_fail, table), builder.ir().int_with(IntOp::Add, key, -1));
    if builder.ir().decide(Cond::Below.into(), index, length) == Some(true) {
        return State::default();
    }
    check_index(builder, may_fail, Cond::BelowEqual, key, length)
}

/// Carries on where a key is from 1 to that length. It may let 0 pass if the table has had that key.
pub(super) fn check_writable(builder: &mut Builder, may_fail: bool, table: Var, key: Var) -> State {
    if builder.knows(Location::HasZero(table)) || !known_tags(builder, table, key).contains(Tag::Nil) {
        return check_readable(builder, may_fail, table, key);
    }
    let (length, index) = (length_to_check(builder, may_fail, table), builder.ir().int_with(IntOp::Add, key, -1));
    check_index(builder, may_fail, Cond::Below, index, length)
}

fn length_to_check(builder: &mut Builder, may_fail: bool, table: Var) -> Var {
    if may_fail {
        // So that it is still known where the paths meet again.
        builder.load_word(Location::Array(table));
    }
    builder.load_word(Location::Length(table))
}

/// Guards that a table has had the key 0.
pub(super) fn expect_zero(builder: &mut Builder, table: Var) {
    if !builder.knows(Location::HasZero(table)) {
        let flags = builder.load(Width::U8, at(Regions::LAYOUT, table, layout::EXTRA));
        builder.guard_with(!Cond::Disjoint, flags, Table::HAS_ZERO.into(), Reason::Bounds);
        builder.establish(Location::HasZero(table));
    }
}

/// Carries on where `index` is `Below`, or `BelowEqual`, a `length` that takes at most 32 bits.
pub(super) fn check_index(builder: &mut Builder, may_fail: bool, cond: Cond, index: Var, length: Var) -> State {
    let is_first = cond == Cond::BelowEqual && builder.graph.constant(index) == Some(0);
    if is_first
        || builder.is_counted_within(cond, index, length)
        || !may_fail && builder.hoist_bounds_check(cond, index, length)
    {
        return State::default();
    }
    let outside = builder.check(may_fail, cond, [index, length], Reason::Bounds);
    builder.profile(Question::IsInArray, &outside);
    outside
}

/// Carries on where the array part has a value after the key `last`, and gives the key and that value. Gives the other paths too.
/// If only one tag is `expected`, a value is guarded to have it.
pub(super) fn next_item(builder: &mut Builder, table: Var, last: Var, expected: Seen) -> ([Place; 2], Vec<State>) {
    let length = length_to_check(builder, true, table);
    let outside = builder.branch(Cond::Below, last, length);
    let key = builder.ir().int_with(IntOp::Add, last, 1);
    let item = load_item(builder, table, key, Seen::default());
    let expected = expected.only().filter(|&tag| tag != Tag::Nil).map(Seen::of);
    let mut hole = builder.branch_on_tags(item, expected.unwrap_or(NOT_NIL));
    builder.on_path(&mut hole, |builder| builder.expect(item, Tag::Nil, Reason::Type));
    ([Place::Tagged(Tag::Integer, key), builder.resolve(item)], vec![outside, hole])
}

/// Stores under `key`, which is the one after the array part. Gives the paths on which that is not so simple.
pub(super) fn append(builder: &mut Builder, table: Var, key: Var, value: Place) -> [State; 2] {
    let nil = builder.branch_on_tags(value, NOT_NIL);
    let capacity = builder.load_word(Location::Capacity(table));
    let full = builder.branch(Cond::LessEqual, key, capacity);
    builder.profile(Question::HasRoom, &full);
    // The place may never have been written, whatever is known of an item that was once under this key.
    write_item(builder, table, key, value, ANY, items_unlike(builder, Seen::of(Tag::Nil)));
    builder.store_word(Location::Length(table), key);
    builder.establish(Location::Border(table));
    [nil, full]
}

/// Marks the current path cold, unless the current instruction often finds a list full, as it does with short ones.
pub(super) fn mark_cold_unless_full(builder: &mut Builder) {
    if !builder.is_often_no(Question::HasRoom) {
        builder.mark_cold();
    }
}

/// The items of a table that is still virtual, and has no metamethod for `event`.
pub(super) fn virtual_items<'a>(builder: &'a mut Builder, table: Place, event: Event) -> Option<&'a mut Vec<Place>> {
    builder.virtual_shape(table)?;
    let is_plain = shapes::known_to_lack(builder, table, event);
    match builder.virtual_object(table)? {
        VirtualObject::Table { items, .. } if is_plain => Some(items),
        _ => None,
    }
}

pub(super) fn init_list(builder: &mut Builder) {
    let instruction = builder.instruction();
    let (table, mut values) = (builder.get(instruction.a), results::operands(builder, instruction.b, instruction.c));
    if let Some(VirtualObject::Table { items, .. }) = builder.virtual_object(table)
        && values.rest.is_none()
        && items.is_empty()
        && instruction.x == 0
        && values.fixed.len() <= MAX_VIRTUAL_SLOTS
    {
        *items = values.fixed;
    } else {
        values.fixed.insert(0, table);
        calls::perform(builder, values);
    }
    builder.state.open = None;
    builder.next();
}
