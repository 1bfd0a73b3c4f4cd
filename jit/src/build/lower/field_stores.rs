//! Stores to named fields and globals.

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::{Place, VirtualObject};
use perilune_vm::heap::Gc;
use perilune_vm::object::{Event, FieldPath, Lookup, LuaStr, Marks, Metamethod, Seen, ShapeId, Tag};

use super::shapes::{self, Placement};
use super::{fields, generic, index_stores, keys, metamethods, userdata, variables};
use crate::build::Builder;
use crate::build::allocate::MAX_VIRTUAL_SLOTS;
use crate::build::facts::{Location, Scope};
use crate::build::state::{NIL, State, constant};
use crate::build::types::{ANY, NOT_NIL};
use crate::effects::Regions;
use crate::helpers::Helper;
use crate::ir::{Address, Cond, IntOp, Reason, Var, Width, at};
use crate::layout;

pub(super) fn set(builder: &mut Builder, object: Place, value: Place) {
    let op = builder.op();
    let is_virtual = builder.virtual_shape(object).is_some();
    let is_blind = builder.lacks_feedback(is_virtual || op.field().has_run());
    if is_blind || op.field().took(FieldPath::NO_TABLE) {
        if !is_blind {
            userdata::expect_if_usual(builder, object);
            userdata::set(builder, object, value);
        }
        return generic::store(builder, &[object, value]);
    }
    let table = builder.expect(object, Tag::Table, Reason::Type);
    if op.field().took(FieldPath::OBSERVED) && op.key().event().is_some() && builder.is(value, Tag::Table) {
        // As in `self.__index = self`, which constructors repeat.
        let (bits, new) = (builder.bits(table), builder.bits(value));
        let old = keys::find_value(builder, bits, constant(op.key()), Seen::default());
        let mut changed = vec![builder.branch_on_tag(old, Tag::Table)];
        let old = builder.bits(old);
        changed.push(builder.branch(Cond::Equal, old, new));
        builder.next();
        builder.join(changed);
        builder.mark_cold();
        return generic::store(builder, &[object, value]);
    }
    shapes::for_each_shape(builder, table, |builder, shape| match shape {
        Some(shape) if !builder.state.is_dead => set_in_shape(builder, table, shape, value),
        _ => set_in_any_shape(builder, table, value),
    });
}

fn set_in_any_shape(builder: &mut Builder, table: Place, value: Place) {
    let op = builder.op();
    if op.opcode() == Opcode::InitField {
        return generic::store(builder, &[table, value]);
    }
    let (bits, value) = (builder.bits(table), builder.escape(value));
    if op.field().took(FieldPath::REPLACED) {
        index_stores::replace_value(builder, bits, constant(op.key()), value);
    }
    if op.field().took(FieldPath::METAMETHOD) {
        index_stores::call_new_index(builder, table, constant(op.key()), value);
    }
    let args = [[bits, builder.bits(constant(op.key()))], builder.words(value)].concat();
    let operands =
        [builder.runtime_in(Scope::Field(bits, op.key()), Helper::TrySetField, &args), builder.graph.word(0)];
    let may_fail =
        op.field().took(FieldPath::METAMETHOD | FieldPath::OBSERVED) || !builder.may_speculate(Reason::Memory);
    let refused = builder.check(may_fail, !Cond::Equal, operands, Reason::Memory);
    builder.next();
    builder.resume(refused);
    generic::store(builder, &[table, value]);
}

fn set_in_shape(builder: &mut Builder, table: Place, shape: ShapeId, value: Place) {
    let (op, key) = (builder.op(), builder.op().key());
    let is_init = op.opcode() == Opcode::InitField;
    let is_raw = is_init || builder.heap.metamethod(shape, Event::NewIndex).is_some_and(Metamethod::is_nil);
    let may_be_nil = op.field().took(FieldPath::NIL | FieldPath::METAMETHOD) || !builder.may_speculate(Reason::Absent);
    if let Place::Object(number) = builder.resolve(table)
        && builder.origins[number as usize].is_metatable
    {
        return generic::store(builder, &[table, value]);
    }
    let field = builder.heap.field_index(shape, key);
    if field == Lookup::IN_HASH {
        return set_in_dictionary(builder, table, value);
    }
    if !is_raw {
        let old = fields::own_field(builder, table, shape, key, Seen::default());
        let absent = builder.check_tags(may_be_nil || old == NIL, old, NOT_NIL, Reason::Absent);
        write_field(builder, table, (shape, shape), field.max(0) as usize, value);
        builder.resume(absent);
        metamethods::call(builder, table, Event::NewIndex, &[table, constant(key), value], |builder, _| builder.next());
        return generic::store(builder, &[table, value]);
    }
    if field >= 0 {
        return write_field(builder, table, (shape, shape), field as usize, value);
    }
    let Some(next) = builder.heap.shape_with_key(shape, key) else {
        return generic::store(builder, &[table, value]);
    };
    if !is_init {
        let nil = builder.check_tags(may_be_nil || value == NIL, value, NOT_NIL, Reason::Absent);
        builder.send(nil, builder.unit().pc + 1);
    }
    write_field(builder, table, (shape, next), builder.heap.shapes().get(shape).fields.into(), value);
}

/// Carries on where no code takes the `field` of `key` for a constant, or no part of the table if it has yet to get
/// that field. Gives the other path.
fn check_unwatched(builder: &mut Builder, table: Var, key: Gc<LuaStr>, field: Option<Address>) -> State {
    if builder.knows(Location::Unobserved(table)) || builder.knows(Location::Unwatched(table, key)) {
        return State::default();
    }
    let may_fail = !builder.may_speculate(Reason::Observed);
    // A metamethod is relied on through its class, which leaves no mark on the field.
    let Some(field) = field.filter(|_| key.event().is_none()) else {
        return variables::check_unobserved(builder, may_fail || builder.op().field().took(FieldPath::OBSERVED), table);
    };
    let marks = field.plus(layout::SLOT_MARKS).within(Regions::WATCH);
    let operands = [builder.load(Width::U8, marks), builder.graph.word(Marks::WATCHED.bits().into())];
    let watched = builder.check(may_fail, Cond::Disjoint, operands, Reason::Observed);
    builder.establish(Location::Unwatched(table, key));
    watched
}

/// Ends the current store to a field, which takes the table from the first shape to the second.
fn write_field(builder: &mut Builder, table: Place, shapes: (ShapeId, ShapeId), index: usize, value: Place) {
    try_write_field(builder, table, shapes, (builder.op().key(), index), value);
    generic::store(builder, &[table, value]);
}

/// The same for any key, which names no event unless it is the instruction's own. Where the field is watched, the current
/// path goes on.
pub(super) fn try_write_field(
    builder: &mut Builder,
    place: Place,
    (shape, next): (ShapeId, ShapeId),
    (key, index): (Gc<LuaStr>, usize),
    value: Place,
) {
    if builder.state.is_dead {
        return;
    }
    builder.heap.hold_shape(next);
    if let Some(VirtualObject::Table { shape, fields, .. }) =
        builder.virtual_object(place).filter(|_| index < MAX_VIRTUAL_SLOTS)
    {
        *shape = next;
        fields.resize(fields.len().max(index + 1), NIL);
        fields[index] = value;
        return builder.next();
    }
    let (table, value) = (builder.bits(place), builder.escape(value));
    let field = (next == shape).then(|| fields::field_slot(builder, table, shape, index));
    let observed =
        if builder.heap.may_be_watched(key) { check_unwatched(builder, table, key, field) } else { State::default() };
    if let Some(field) = field {
        let old = builder.recall(Location::Field(table, key)).map_or(ANY, |old| builder.tags(old));
        builder.store_value(Scope::Field(table, key), field, value, old);
        builder.barrier(table, Tag::Table, value);
    } else {
        make_room(builder, table, shape, index);
        change_shape(builder, table, shape, next);
        let field = fields::field_slot(builder, table, next, index);
        builder.store_new_field(Scope::Field(table, key), field, value);
    }
    builder.learn(Location::Field(table, key), value);
    builder.next();
    builder.resume_cold(observed);
}

/// Makes sure that a table has room for the field at `index`, which is the next.
fn make_room(builder: &mut Builder, table: Var, shape: ShapeId, index: usize) {
    let room = builder.load(Width::U8, at(Regions::SHAPE, table, layout::AUX));
    if builder.op().field().took(FieldPath::BUFFERED) || !builder.may_speculate(Reason::Bounds) {
        let is_full = (room, index as i64);
        builder.runtime_if_in(Scope::Shape(table, shape), Cond::BelowEqual, is_full, Helper::GrowFields, &[table]);
    } else {
        builder.guard_with(!Cond::BelowEqual, room, index as i64, Reason::Bounds);
    }
}

/// Stores a table's new shape. The collector scans the table again, so what is stored with it needs no barrier.
pub(super) fn change_shape(builder: &mut Builder, table: Var, old: ShapeId, new: ShapeId) {
    let (address, mut word) = (at(Regions::SHAPE, table, layout::SHAPE), builder.shape_word(new));
    let placement =
        if builder.knows(Location::InlineFields(table, old)) { Placement::Inline } else { Placement::Either };
    if placement != Placement::Inline {
        let before = builder.load(Width::U32, address);
        word = builder.ir().int_with(IntOp::Add, before, i64::from(new.0) - i64::from(old.0));
    }
    builder.store_in(Scope::Shape(table, old), Width::U32, address, word);
    shapes::establish_shape(builder, table, new, placement);
    if !builder.knows(Location::Young(table)) {
        let guard = builder.load_guard(table);
        builder.runtime_if(!Cond::Equal, guard, 0, Helper::Remember, &[table]);
    }
}

fn set_in_dictionary(builder: &mut Builder, place: Place, value: Place) {
    let (op, key) = (builder.op(), builder.op().key());
    let may_be_observed =
        key.event().is_some() && op.field().took(FieldPath::OBSERVED) || !builder.may_speculate(Reason::Observed);
    if op.field().took(FieldPath::NIL) || !builder.may_speculate(Reason::Absent) || may_be_observed {
        return set_in_any_shape(builder, place, value);
    }
    let (table, value) = (builder.bits(place), builder.escape(value));
    let slot = at(Regions::FIELD, fields::dictionary_slot(builder, table, key), 0);
    let old = builder.recall(Location::Field(table, key)).map_or(ANY, |old| builder.tags(old));
    // Only the vm knows whether a removed key may have its entry again.
    if old.contains(Tag::Nil) {
        let tag = builder.load(Width::U8, slot);
        builder.guard_with(!Cond::Equal, tag, Tag::Nil as i64, Reason::Absent);
    }
    check_unwatched(builder, table, key, Some(slot));
    builder.store_value(Scope::Field(table, key), slot, value, old);
    builder.barrier(table, Tag::Table, value);
    builder.learn(Location::Field(table, key), value);
    builder.next();
}
