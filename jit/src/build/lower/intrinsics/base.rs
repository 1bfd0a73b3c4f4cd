//! The basic functions.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Event, Seen, Tag, Value};
use perilune_vm::stdlib::base::{IPAIRS_STEP, NEXT};

use super::string;
use crate::build::facts::Location;
use crate::build::lower::{concat, generic_for, items, keys, length, results, shapes};
use crate::build::state::{NIL, Values, constant};
use crate::build::types::TRUTHY;
use crate::build::{Builder, Effort};
use crate::effects::Regions;
use crate::helpers::Helper;
use crate::ir::{Base, Cond, IntOp, Reason, Width, at, fixed};
use crate::layout;

pub(super) fn assert(builder: &mut Builder, arguments: &Values) {
    let Some(condition) = arguments.fixed.first().copied().or(arguments.rest) else { return };
    let may_fail = arguments.rest.is_some() || !builder.may_speculate(Reason::Assertion) || builder.request.is_complete;
    let failed = builder.check_tags(may_fail, condition, TRUTHY, Reason::Assertion);
    results::land(builder, arguments.clone());
    builder.resume_cold(failed);
}

pub(super) fn select_arguments(builder: &mut Builder, arguments: &Values) {
    let Some((&selector, fixed)) = arguments.fixed.split_first() else { return };
    let known = if let Place::Constant(selector) = selector { selector } else { Value::NIL };
    if known.as_string().is_some_and(|selector| selector.bytes() == b"#") {
        let more = if arguments.rest.is_some() { results::result_count(builder) } else { builder.graph.word(0) };
        let count = builder.ir().int_with(IntOp::Add, more, fixed.len() as i64);
        return results::give(builder, &[Place::Tagged(Tag::Integer, count)]);
    }
    if let Some(index @ 1..) = known.as_integer()
        && let Some(kept) = fixed.get(index as usize - 1..).or(arguments.rest.is_none().then_some(&[]))
    {
        return results::land(builder, Values { fixed: kept.to_vec(), rest: arguments.rest });
    }
    if builder.instruction().c != 1 || arguments.rest.is_some() && !fixed.is_empty() {
        return;
    }
    // One value of many, as in a loop over `...`.
    let not_integer = builder.branch_on_tag(selector, Tag::Integer);
    let index = builder.bits(selector);
    let index = builder.ir().int_with(IntOp::Add, index, -1);
    let count =
        if arguments.rest.is_some() { results::result_count(builder) } else { builder.graph.word(fixed.len() as i64) };
    let outside = builder.branch(Cond::Below, index, count);
    for (position, &value) in (0..).zip(arguments.rest.iter().chain(fixed)) {
        let other = builder.branch_with(Cond::Equal, index, position);
        results::give(builder, &[value]);
        builder.resume(other);
    }
    let value = if arguments.rest.is_some() { results::later_result(builder, index, None) } else { NIL };
    results::give(builder, &[value]);
    builder.join(vec![not_integer, outside]);
}

pub(super) fn type_of(builder: &mut Builder, value: Place) {
    let tags = builder.tags(value);
    let mut names =
        Tag::ALL.into_iter().filter(|&tag| tags.contains(tag)).map(|tag| builder.heap.type_names()[tag as usize]);
    if let Some(name) = names.next().filter(|&name| names.all(|other| other == name)) {
        return results::give(builder, &[constant(name)]);
    }
    let (names, tag) = (builder.graph.word(builder.heap.type_names().as_ptr() as i64), builder.tag(value));
    let name = builder.ir().load_fixed(Width::Word, fixed(names, 0).indexed(tag, 8));
    results::give(builder, &[Place::Tagged(Tag::String, name)]);
}

pub(super) fn pairs(builder: &mut Builder, table: Place) {
    let table = builder.expect(table, Tag::Table, Reason::Argument);
    if !shapes::known_to_lack(builder, table, Event::Pairs) {
        let bits = builder.bits(table);
        shapes::expect_class_lacking(builder, bits, Event::Pairs);
    }
    results::give(builder, &[constant(&NEXT), table, NIL, NIL][..builder.heap.rules().pairs_results]);
}

pub(super) fn ipairs(builder: &mut Builder, list: Place) {
    results::give(builder, &[constant(&IPAIRS_STEP), list, constant(0)]);
}

pub(super) fn next_entry(builder: &mut Builder, table: Place, key: Place) {
    let table = builder.unbox(table, Tag::Table, Reason::Argument);
    let mut start = generic_for::begin_traversal(builder, table);
    if key != NIL {
        let [tag, bits] = builder.words(key);
        start = builder.runtime(Helper::CursorAfter, &[table, tag, bits]);
        builder.guard_with(!Cond::Equal, start, -1, Reason::Argument);
    }
    let args = [table, start, builder.graph.base(Base::Outgoing(0))];
    builder.graph.outgoing_slots = builder.graph.outgoing_slots.max(2);
    let cursor = builder.runtime(Helper::AdvanceOnce, &args);
    let empty = builder.branch_with(!Cond::Equal, cursor, 0);
    let entry =
        [0, layout::SLOT].map(|offset| builder.load_value(at(Regions::RUNTIME, args[2], offset), Seen::default()));
    results::give(builder, &entry);
    builder.resume(empty);
    results::give(builder, &[NIL]);
}

pub(super) fn raw_get(builder: &mut Builder, table: Place, key: Place) {
    let table = builder.unbox(table, Tag::Table, Reason::Argument);
    let value = keys::find_value(builder, table, key, Seen::default());
    results::give(builder, &[value]);
}

pub(super) fn raw_set(builder: &mut Builder, table: Place, key: Place, value: Place) {
    let table = builder.expect(table, Tag::Table, Reason::Argument);
    let args = [&[builder.bits(table)][..], &builder.words(key), &builder.words(value)].concat();
    let is_done = builder.runtime(Helper::TrySetRaw, &args);
    builder.guard_nonzero(is_done, Reason::Memory);
    results::give(builder, &[builder.resolve(table)]);
}

pub(super) fn raw_length(builder: &mut Builder, table: Place) {
    let table = builder.unbox(table, Tag::Table, Reason::Argument);
    let border = length::border(builder, table);
    results::give(builder, &[Place::Tagged(Tag::Integer, border)]);
}

/// The iterator of `ipairs`, where the script calls it. Lists with a metatable have their ends left to the call.
pub(super) fn step_ipairs(builder: &mut Builder, list: Place, index: Place) {
    let (table, index) =
        (builder.unbox(list, Tag::Table, Reason::Argument), builder.unbox(index, Tag::Integer, Reason::Argument));
    let (entry, others) = items::next_item(builder, table, index, Seen::default());
    results::give(builder, &entry);
    builder.join(others);
    let length = builder.load_word(Location::Length(table));
    builder.guard(Cond::BelowEqual, index, length, Reason::Argument);
    let operands = [builder.load_word(Location::Metatable(table)), builder.graph.word(0)];
    let others = builder.check(!builder.may_speculate(Reason::Metatable), Cond::Equal, operands, Reason::Metatable);
    results::give(builder, &[NIL]);
    builder.resume(others);
}

pub(super) fn raw_equal(builder: &mut Builder, left: Place, right: Place) {
    let words = [builder.words(left), builder.words(right)].concat();
    let operands = [builder.helper(Helper::RawEquals, &words), builder.graph.word(0)];
    let is_equal = builder.boolean(!Cond::Equal, operands);
    results::give(builder, &[is_equal]);
}

pub(super) fn convert_to_number(builder: &mut Builder, value: Place) {
    if builder.tags(value).is_within(Seen::NUMBER) {
        return results::give(builder, &[value]);
    }
    let words = builder.words(value);
    let tag = builder.helper(Helper::ToNumber, &words);
    let number = builder.returned(tag);
    builder.ranges.declare(tag, Seen::NUMBER.with(Tag::Nil));
    results::give(builder, &[number]);
}

/// Whether `tostring` shows a value as `..` does.
pub(super) fn is_plain_text(builder: &mut Builder, value: Place) -> bool {
    let tags = builder.tags(value);
    tags.is_within(concat::TEXT)
        && (!tags.overlaps(Seen::NUMBER) || builder.heap.numbers_lack_metatable())
        && (!tags.contains(Tag::String) || builder.heap.string_metamethod(Event::ToString).is_some_and(Value::is_nil))
}

pub(super) fn convert_to_string(builder: &mut Builder, value: Place) {
    for tags in [Seen::of(Tag::String), Seen::NUMBER] {
        let other = builder.branch_on_tags(value, tags);
        if !builder.state.is_dead && is_plain_text(builder, value) {
            let text =
                if tags == Seen::NUMBER { concat::join_lazily(builder, &[value]) } else { builder.resolve(value) };
            results::give(builder, &[text]);
        }
        builder.join(vec![other]);
    }
    if builder.tags(value).contains(Tag::Table) && builder.request.effort == Effort::Thorough {
        give_table_name(builder, value);
    }
    for (tag, text) in [(Tag::True, "true"), (Tag::False, "false"), (Tag::Nil, "nil")] {
        let other = builder.branch_on_tag(value, tag);
        if !builder.state.is_dead && builder.heap.lack_metatable(tag) {
            let text = constant(builder.heap.string(text.as_bytes()));
            results::give(builder, &[text]);
        }
        builder.join(vec![other]);
    }
}

/// Ends `tostring` where it has a table with no metamethod for that.
fn give_table_name(builder: &mut Builder, value: Place) {
    // The paths meet again, so it is allocated before they part.
    let value = builder.escape(value);
    let other = builder.branch_on_tag(value, Tag::Table);
    let table = builder.bits(value);
    let name = string::new_string(builder, Helper::TableName, &[table]);
    let refused = builder.branch_with(!Cond::Equal, name, 0);
    results::give(builder, &[Place::Tagged(Tag::String, name)]);
    builder.join(vec![other, refused]);
}
