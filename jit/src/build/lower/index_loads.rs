//! Loads with computed keys.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Event, IndexPath, Seen, Tag};

use super::{fields, generic, items, keys, metamethods, shapes};
use crate::build::Builder;
use crate::build::facts::Location;
use crate::build::state::{NIL, State, constant};
use crate::build::types::NOT_NIL;
use crate::effects::Regions;
use crate::helpers::Helper;
use crate::ir::{Base, Cond, Reason, Width, at};
use crate::layout;

pub(super) fn get(builder: &mut Builder, object: Place, key: Place) {
    let feedback = builder.op().index();
    if let Place::Constant(known) = key
        && let Some(index) = known.as_integer()
        && let Some(items) = items::virtual_items(builder, object, Event::Index)
    {
        let item = items.get(index.wrapping_sub(1) as usize).copied().unwrap_or(NIL);
        return builder.finish(item);
    }
    if builder.lacks_feedback(feedback.has_run()) || feedback.took(IndexPath::NO_TABLE) {
        if metamethods::receiver_tag(builder) == Tag::Userdata {
            metamethods::call(builder, object, Event::Index, &[object, key], |builder, result| builder.finish(result));
        }
        return generic::finish(builder, &[object, key]);
    }
    let place = builder.expect(object, Tag::Table, Reason::Type);
    let expected = if feedback.took(IndexPath::METAMETHOD) { Seen::default() } else { builder.expected() };
    if let Some((name, shape)) = keys::as_field(builder, place, key) {
        let value = fields::own_field(builder, place, shape, name, expected);
        return finish_item(builder, place, key, value);
    }
    let (original, key) = (key, keys::expect_key(builder, key));
    let table = builder.bits(place);
    let is_plain = builder.may_speculate(Reason::Bounds);
    if (feedback.took(IndexPath::ARRAY | IndexPath::PAST_END) || !is_plain) && builder.tags(key).contains(Tag::Integer)
    {
        let mut others = vec![builder.branch_on_tag(key, Tag::Integer)];
        let (integer, may_fail) =
            (builder.bits(key), feedback.took(IndexPath::PAST_END | IndexPath::HASH) || !is_plain);
        let outside = items::check_readable(builder, may_fail, table, integer);
        let value = items::load_item(builder, table, integer, expected);
        finish_item(builder, place, original, value);
        builder.resume(outside);
        if feedback.took(IndexPath::PAST_END) {
            let operands = [builder.load(Width::Word, at(Regions::HASH, table, layout::HASH)), builder.graph.word(0)];
            let may_fail = feedback.took(IndexPath::HASH) || !is_plain;
            others.push(builder.check(may_fail, Cond::Equal, operands, Reason::Bounds));
            finish_item(builder, place, original, NIL);
        }
        builder.join(others);
    } else if builder.is(key, Tag::Integer) {
        let (integer, length) = (builder.bits(key), builder.load_word(Location::Length(table)));
        builder.guard(!Cond::BelowEqual, integer, length, Reason::Bounds);
    }
    let value = keys::find_value(builder, table, key, expected);
    finish_item(builder, place, original, value);
}

/// Ends the current load, given what the table itself has.
fn finish_item(builder: &mut Builder, table: Place, key: Place, value: Place) {
    let feedback = builder.op().index();
    if !builder.tags(value).contains(Tag::Nil) || shapes::known_to_lack(builder, table, Event::Index) {
        return builder.finish(value);
    }
    let needs_care = feedback.took(IndexPath::METAMETHOD | IndexPath::METATABLE)
        || !builder.may_speculate(Reason::Absent)
        || !builder.may_speculate(Reason::Metatable);
    if !needs_care && builder.op().result_tags().contains(Tag::Nil) {
        // One check of the metatable serves every later load, and a nil then needs no branch.
        shapes::expect_lacking(builder, table, Event::Index);
        return builder.finish(value);
    }
    let absent = builder.check_tags(needs_care, value, NOT_NIL, Reason::Absent);
    builder.finish(value);
    builder.resume(absent);
    if feedback.took(IndexPath::METAMETHOD) || !builder.may_speculate(Reason::Metamethod) {
        return get_missing(builder, table, key);
    }
    shapes::expect_lacking(builder, table, Event::Index);
    builder.finish(NIL);
}

/// Ends the current load, given that the table has nothing under its key and may have `__index`.
fn get_missing(builder: &mut Builder, table: Place, key: Place) {
    metamethods::call(builder, table, Event::Index, &[table, key], |builder, result| builder.finish(result));
    let shape = shapes::shape_of(builder, table).filter(|_| !builder.state.is_dead);
    if let Some(parent) = shape.and_then(|shape| builder.heap.metamethod(shape, Event::Index)?.value()?.as_table()) {
        let parent = builder.bits(constant(parent));
        let value = keys::find_value(builder, parent, key, Seen::default());
        let missing = builder.branch_on_tags(value, NOT_NIL);
        builder.finish(value);
        builder.resume(missing);
    }
    let (value, refused) = try_get(builder, true, table, key);
    builder.finish(value);
    builder.resume_cold(refused);
    generic::finish(builder, &[table, key]);
}

/// Has a helper follow `__index` tables. Gives the value, and the path on which it met a function if that `may_fail`.
pub(super) fn try_get(builder: &mut Builder, may_fail: bool, table: Place, key: Place) -> (Place, State) {
    let slot = builder.graph.base(Base::Outgoing(0));
    builder.graph.outgoing_slots = builder.graph.outgoing_slots.max(1);
    let args = [&[builder.bits(table)][..], &builder.words(key), &[slot]].concat();
    let operands = [builder.runtime(Helper::TryGet, &args), builder.graph.word(0)];
    let refused = builder.check(may_fail, !Cond::Equal, operands, Reason::Metamethod);
    (builder.load_value(at(Regions::RUNTIME, slot, 0), Seen::default()), refused)
}
