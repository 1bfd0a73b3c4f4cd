//! Finding what a table itself has under a computed key.

use perilune_vm::compiled::Place;
use perilune_vm::heap::Gc;
use perilune_vm::object::{IndexPath, LuaStr, Seen, ShapeId, Tag};

use super::{arithmetic, shapes};
use crate::build::Builder;
use crate::build::facts::Location;
use crate::effects::Regions;
use crate::ir::{Address, Cond, Op, Reason, Rep, Var, at};

/// Guards the key of the current access to be of the kind that it has been. A float that was an index becomes one.
pub(super) fn expect_key(builder: &mut Builder, key: Place) -> Place {
    let feedback = builder.op().index();
    let tags = builder.likely_tags(key, feedback.key_tags());
    if tags.only().is_none() && !tags.is_within(Seen::NUMBER) || !builder.may_speculate(Reason::Type) {
        return key;
    }
    let key = builder.expect_tags(key, tags, Reason::Type);
    let is_index = tags.contains(Tag::Float)
        && builder.may_speculate(Reason::Number)
        && feedback.took(IndexPath::ARRAY | IndexPath::PAST_END);
    if is_index { Place::Tagged(Tag::Integer, arithmetic::exact_integer(builder, key)) } else { key }
}

/// The key of the current access if it is a constant short string, with the shape of the table if that is known or likely.
pub(super) fn as_field(builder: &mut Builder, table: Place, key: Place) -> Option<(Gc<LuaStr>, ShapeId)> {
    let name = as_name(key)?;
    if has_met_only_shapes(builder) {
        shapes::expect_receiver_shape(builder, table);
    }
    Some((name, shapes::shape_of(builder, table)?))
}

pub(super) fn as_name(key: Place) -> Option<Gc<LuaStr>> {
    if let Place::Constant(key) = key { key.as_string().filter(|name| name.is_short()) } else { None }
}

/// What a table itself has under any key.
pub(super) fn find_value(builder: &mut Builder, table: Var, key: Place, expected: Seen) -> Place {
    let slot = find_slot(builder, table, key);
    let slot = address_of(builder, slot, key);
    builder.load_value(slot, expected)
}

/// Whether a key may be in the array part.
pub(super) fn may_be_item(builder: &mut Builder, table: Var, key: Place) -> bool {
    let Some(length) = builder.recall_word(Location::Length(table)).filter(|_| builder.is(key, Tag::Integer)) else {
        return builder.tags(key).overlaps(Seen::NUMBER);
    };
    let key = builder.bits(key);
    builder.ir().decide(Cond::BelowEqual.into(), key, length) != Some(false)
}

/// The address of a key's slot, or of a nil one. For an item it is that of a copy, which lasts until the next lookup.
pub(super) fn find_slot(builder: &mut Builder, table: Var, key: Place) -> Var {
    let [tag, bits] = builder.words(key);
    let only = builder.tags(key).only().filter(|_| !may_be_item(builder, table, key));
    // A payload that is no constant goes with one tag, and so stands for the key.
    let is_named = builder.is(key, Tag::String) || !builder.graph[bits].op.is_immediate();
    let location = (is_named && only.is_some()).then_some(Location::Slot(table, bits));
    if let Some(slot) = location.and_then(|location| builder.recall_word(location)) {
        return slot;
    }
    let op = match only {
        Some(Tag::String) if is_likely_shaped(builder, table, key) => Op::FindField,
        Some(Tag::String) => Op::FindString,
        Some(tag) if tag > Tag::True => Op::FindHashed,
        _ => Op::Find,
    };
    let slot = builder.add(op, &[table, tag, bits], Rep::Word);
    location.into_iter().for_each(|location| builder.learn_word(location, slot));
    slot
}

/// Whether a table in which the current instruction looks for a string is likely to have fields, as metatables and objects do.
fn is_likely_shaped(builder: &Builder, table: Var, key: Place) -> bool {
    if let Some(shape) = builder.state.facts.shape_of(table) {
        return !builder.heap.shapes().get(shape).is_dictionary;
    }
    let is_metatable = matches!(builder.graph[table].op, Op::Load(access) if access.region == Regions::METATABLE);
    if builder.op().has_computed_key() && !is_metatable { has_met_only_shapes(builder) } else { as_name(key).is_some() }
}

/// Whether the current access with a computed key has looked for names, and never in a dictionary.
fn has_met_only_shapes(builder: &Builder) -> bool {
    let feedback = builder.op().index();
    feedback.took(IndexPath::SHAPED) && !feedback.took(IndexPath::DICTIONARY)
}

/// A slot that was found for a key, in the regions that the value may be in.
pub(super) fn address_of(builder: &Builder, slot: Var, key: Place) -> Address {
    let regions = match builder.tags(key).contains(Tag::String) {
        true if as_name(key).is_some() => Regions::FIELD,
        // A long string is no field.
        true => Regions::FIELD | Regions::ITEM,
        false => Regions::ITEM,
    };
    at(regions, slot, 0)
}
