//! Accesses with computed keys, and list constructors.

use perilune_vm::compiled::{Place, VirtualObject};
use perilune_vm::object::{Event, IndexPath, Seen, Tag};

use super::{arithmetic, calls, fields, generic, metamethods, results, shapes, variables};
use crate::build::Builder;
use crate::build::allocate::MAX_VIRTUAL_SLOTS;
use crate::build::facts::{Location, Scope};
use crate::build::state::{NIL, State, constant};
use crate::build::types::{ANY, NOT_NIL};
use crate::effects::Regions;
use crate::helpers::Helper;
use crate::ir::{Address, Base, Cond, IntOp, Op, Reason, Rep, Var, Width, at};
use crate::layout;

/// The slot at an index of the array part, counting from 0.
pub(super) fn item_slot(builder: &mut Builder, table: Var, index: Var) -> Address {
    let array = builder.load_word(Location::Array(table));
    let is_near = |amount: i64| amount.abs() < 1 << 20;
    if let Some(index) = builder.graph.constant(index).filter(|&index| is_near(index.max(-1 << 30))) {
        return at(Regions::ITEM, array, index as i32 * layout::SLOT);
    }
    let (index, more) =
        Some(builder.graph.split_sum(index)).filter(|sum| is_near(sum.1.max(-1 << 30))).unwrap_or((index, 0));
    // An address scales by at most eight.
    let doubled = builder.ir().int(IntOp::Add, index, index);
    at(Regions::ITEM, array, more as i32 * layout::SLOT).indexed(doubled, 8)
}

/// Loads the item at an index that is in bounds.
pub(super) fn load_item(builder: &mut Builder, table: Var, index: Var, expected: Seen) -> Place {
    builder.recall(Location::Item(table, index)).unwrap_or_else(|| {
        let slot = item_slot(builder, table, index);
        let value = builder.load_value(slot, expected);
        builder.learn(Location::Item(table, index), value);
        value
    })
}

/// Stores at an index that is in bounds.
pub(super) fn store_item(builder: &mut Builder, table: Var, index: Var, value: Place) {
    let old = builder.recall(Location::Item(table, index)).map_or(ANY, |old| builder.tags(old));
    write_item(builder, table, index, value, old);
}

fn write_item(builder: &mut Builder, table: Var, index: Var, value: Place, old: Seen) {
    let slot = item_slot(builder, table, index);
    builder.store_value(Scope::Item(index), slot, value, old);
    builder.barrier(table, Tag::Table, value);
    builder.learn(Location::Item(table, index), value);
}

/// Carries on where `index` lies in the array part.
pub(super) fn check_bounds(builder: &mut Builder, may_fail: bool, table: Var, index: Var) -> State {
    let length = builder.load_word(Location::Length(table));
    if may_fail {
        // So that it is still known where the paths meet again.
        builder.load_word(Location::Array(table));
        // Key 0 is then likely to be all that has been outside.
        if builder.follows_key_zero(index) && builder.hoist_bounds_check(index, length) {
            return State::default();
        }
    }
    check_index(builder, may_fail, index, length)
}

/// Carries on where `index` is from 0 to below `length`, which takes at most 32 bits.
pub(super) fn check_index(builder: &mut Builder, may_fail: bool, index: Var, length: Var) -> State {
    if builder.is_counted_within(index, length) || !may_fail && builder.hoist_bounds_check(index, length) {
        return State::default();
    }
    builder.check(may_fail, Cond::Below, [index, length], Reason::Bounds)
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

/// Guards the key of the current access to be of the kind that it has been. A float that was an index becomes one.
fn expect_key(builder: &mut Builder, key: Place) -> Place {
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

pub(super) fn get(builder: &mut Builder, object: Place, key: Place) {
    let feedback = builder.op().index();
    if let Place::Constant(known) = key
        && let Some(index) = known.as_integer()
        && let Some(items) = virtual_items(builder, object, Event::Index)
    {
        let item = items.get(index.wrapping_sub(1) as usize).copied().unwrap_or(NIL);
        return builder.finish(item);
    }
    if builder.lacks_feedback(feedback.has_run()) || feedback.took(IndexPath::NO_TABLE) {
        return generic::finish(builder, &[object, key]);
    }
    let place = builder.expect(object, Tag::Table, Reason::Type);
    if let Place::Constant(known) = key
        && let Some(name) = known.as_string().filter(|name| name.is_short())
        && let Some(shape) = shapes::shape_of(builder, place)
    {
        let value = fields::own_field(builder, place, shape, name, Seen::default());
        return finish_item(builder, place, key, value);
    }
    let (original, key) = (key, expect_key(builder, key));
    let table = builder.bits(place);
    let expected = if feedback.took(IndexPath::METAMETHOD) { Seen::default() } else { builder.expected() };
    let is_plain = builder.may_speculate(Reason::Bounds);
    if feedback.took(IndexPath::ARRAY | IndexPath::PAST_END) && builder.tags(key).contains(Tag::Integer) {
        let mut others = vec![builder.branch_on_tag(key, Tag::Integer)];
        let index = builder.bits(key);
        let index = builder.ir().int_with(IntOp::Add, index, -1);
        let outside =
            check_bounds(builder, feedback.took(IndexPath::PAST_END | IndexPath::HASH) || !is_plain, table, index);
        let value = load_item(builder, table, index, expected);
        finish_item(builder, place, original, value);
        builder.resume(outside);
        if feedback.took(IndexPath::ARRAY) && feedback.took(IndexPath::HASH) {
            builder.mark_cold();
        }
        if feedback.took(IndexPath::PAST_END) {
            let operands = [builder.load(Width::Word, at(Regions::HASH, table, layout::HASH)), builder.graph.word(0)];
            others.push(builder.check(
                feedback.took(IndexPath::HASH) || !is_plain,
                Cond::Equal,
                operands,
                Reason::Bounds,
            ));
            finish_item(builder, place, original, NIL);
        }
        others.push(builder.suspend());
        builder.join(others);
    }
    let value = find_value(builder, table, key, expected);
    finish_item(builder, place, original, value);
}

/// What a table itself has under any key.
pub(super) fn find_value(builder: &mut Builder, table: Var, key: Place, expected: Seen) -> Place {
    let slot = find_slot(builder, table, key);
    builder.load_value(at(values_under(builder, key), slot, 0), expected)
}

/// The address of a key's slot, or of a nil one.
fn find_slot(builder: &mut Builder, table: Var, key: Place) -> Var {
    let [tag, bits] = builder.words(key);
    // A payload that is no constant goes with one tag, and so stands for the key.
    let is_named = builder.is(key, Tag::String) || !builder.graph[bits].op.is_immediate();
    let location = (is_named && builder.tags(key).only().is_some()).then_some(Location::Slot(table, bits));
    if let Some(slot) = location.and_then(|location| builder.recall_word(location)) {
        return slot;
    }
    let op = if builder.is(key, Tag::String) { Op::FindString } else { Op::Find };
    let slot = builder.add(op, &[table, tag, bits], Rep::Word);
    location.into_iter().for_each(|location| builder.learn_word(location, slot));
    slot
}

/// The regions that the value under a key may be in.
fn values_under(builder: &Builder, key: Place) -> Regions {
    match builder.tags(key).contains(Tag::String) {
        // A long string is no field.
        true if matches!(key, Place::Constant(key) if key.as_string().is_some_and(|key| key.is_short())) => {
            Regions::FIELD
        }
        true => Regions::FIELD | Regions::ITEM,
        false => Regions::ITEM,
    }
}

/// Ends the current store where it only replaces a value. The other cases are left on the current path.
pub(super) fn replace_value(builder: &mut Builder, table: Var, key: Place, value: Place) {
    let slot = at(values_under(builder, key), find_slot(builder, table, key), 0);
    let old = builder.load(Width::U8, slot);
    let mut others = vec![builder.branch_with(!Cond::Equal, old, Tag::Nil as i64)];
    if builder.tags(key).contains(Tag::String) {
        others.push(variables::check_unobserved(builder, true, table));
    }
    let name = if let Place::Constant(key) = key { key.as_string() } else { None };
    let scope = match name {
        Some(name) if name.is_short() => Scope::Field(table, name),
        _ if builder.tags(key).overlaps(Seen::NUMBER) => Scope::Any,
        // Facts are kept only of the items of array parts.
        _ => Scope::Outside(Regions::ITEM),
    };
    builder.store_value(scope, slot, value, ANY);
    builder.barrier(table, Tag::Table, value);
    builder.next();
    builder.join(others);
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
        let value = find_value(builder, parent, key, Seen::default());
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

/// Ends the current store where the table has nothing under the key, and `__newindex` is a function.
pub(super) fn call_new_index(builder: &mut Builder, table: Place, key: Place, value: Place) {
    let bits = builder.bits(table);
    let old = find_value(builder, bits, key, Seen::default());
    let present = builder.branch_on_tag(old, Tag::Nil);
    metamethods::call(builder, table, Event::NewIndex, &[table, key, value], |builder, _| builder.next());
    let rest = builder.suspend();
    builder.join(vec![present, rest]);
}

pub(super) fn set(builder: &mut Builder, object: Place, key: Place, value: Place) {
    let (feedback, tags) = (builder.op().index(), builder.tags(value));
    if let Place::Constant(known) = key
        && let Some(index) = known.as_integer().map(|key| key.wrapping_sub(1) as usize)
        && let Some(items) = virtual_items(builder, object, Event::NewIndex)
        && (index < items.len() || index == items.len() && index < MAX_VIRTUAL_SLOTS && !tags.contains(Tag::Nil))
    {
        items.resize(items.len().max(index + 1), NIL);
        items[index] = value;
        return builder.next();
    }
    if builder.lacks_feedback(feedback.has_run()) || feedback.took(IndexPath::NO_TABLE) {
        return generic::store(builder, &[object, key, value]);
    }
    let place = builder.expect(object, Tag::Table, Reason::Type);
    if feedback.took(IndexPath::METAMETHOD) {
        let (table, value) = (builder.bits(place), builder.escape(value));
        replace_value(builder, table, key, value);
        call_new_index(builder, place, key, value);
        return generic::store(builder, &[object, key, value]);
    }
    let original = key;
    let key = expect_key(builder, key);
    let (table, value) = (builder.bits(place), builder.escape(value));
    if feedback.took(IndexPath::ARRAY | IndexPath::PAST_END) && builder.tags(key).contains(Tag::Integer) {
        let mut others = vec![builder.branch_on_tag(key, Tag::Integer)];
        let index = builder.bits(key);
        let index = builder.ir().int_with(IntOp::Add, index, -1);
        let is_plain = builder.may_speculate(Reason::Metatable);
        let may_add = feedback.took(IndexPath::PAST_END | IndexPath::HASH) || !builder.may_speculate(Reason::Bounds);
        let is_raw = shapes::known_to_lack(builder, place, Event::NewIndex)
            || is_plain && may_add && {
                shapes::expect_lacking(builder, place, Event::NewIndex);
                true
            };
        let outside = check_bounds(builder, may_add, table, index);
        if !is_raw
            && builder.recall(Location::Item(table, index)).is_none_or(|old| builder.tags(old).contains(Tag::Nil))
        {
            if is_plain {
                shapes::expect_lacking(builder, place, Event::NewIndex);
            } else {
                let old = load_item(builder, table, index, Seen::default());
                others.push(builder.branch_on_tags(old, NOT_NIL));
            }
        }
        store_item(builder, table, index, value);
        builder.next();
        builder.resume(outside);
        if feedback.took(IndexPath::PAST_END) && !builder.state.is_dead {
            if !is_raw {
                shapes::expect_lacking(builder, place, Event::NewIndex);
            }
            let length = builder.load_word(Location::Length(table));
            others.push(builder.branch(Cond::Equal, index, length));
            others.extend(append(builder, table, index, value));
            builder.next();
        }
        others.push(builder.suspend());
        builder.join(others);
        if !feedback.took(IndexPath::HASH) || feedback.took(IndexPath::ARRAY) && !feedback.took(IndexPath::INSERTED) {
            builder.mark_cold();
        }
    }
    if feedback.took(IndexPath::REPLACED) && !builder.state.is_dead {
        replace_value(builder, table, key, value);
        // The helper would end what is known of every list, as in a loop over one that starts at 0.
        let only_replaces = !feedback.took(IndexPath::INSERTED | IndexPath::PAST_END) && builder.is(key, Tag::Integer);
        if only_replaces && builder.may_speculate(Reason::Absent) {
            return builder.exit(Reason::Absent);
        }
    }
    let refused = try_set(builder, !builder.may_speculate(Reason::Memory), table, key, value);
    builder.next();
    builder.resume_cold(refused);
    generic::store(builder, &[object, original, value]);
}

/// Stores at `index`, which is the length of the array part. Gives the paths on which that is not so simple.
pub(super) fn append(builder: &mut Builder, table: Var, index: Var, value: Place) -> [State; 2] {
    let nil = builder.branch_on_tags(value, NOT_NIL);
    let capacity = builder.load_word(Location::Capacity(table));
    let full = builder.branch(Cond::Less, index, capacity);
    // The slot may never have been written, whatever is known of an item that was once at this index.
    write_item(builder, table, index, value, ANY);
    let length = builder.ir().int_with(IntOp::Add, index, 1);
    builder.store_word(Location::Length(table), length);
    [nil, full]
}

/// Has a helper store under any key. Gives the path on which it refused, if that `may_fail`.
pub(super) fn try_set(builder: &mut Builder, may_fail: bool, table: Var, key: Place, value: Place) -> State {
    let args = [&[table][..], &builder.words(key), &builder.words(value)].concat();
    let scope = if builder.tags(key).contains(Tag::String) {
        Scope::Any
    } else {
        Scope::Outside(Regions::SHAPE | Regions::FIELD)
    };
    let operands = [builder.runtime_in(scope, Helper::TrySet, &args), builder.graph.word(0)];
    builder.check(may_fail, !Cond::Equal, operands, Reason::Memory)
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
