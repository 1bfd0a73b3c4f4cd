//! Loads of named fields, methods and globals.

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::{Place, VirtualObject};
use perilune_vm::heap::Gc;
use perilune_vm::object::{Event, FieldPath, Lookup, LuaStr, Metamethod, Seen, ShapeId, Tag, Value};

use super::calls::Target;
use super::{calls, generic, metamethods, shapes, userdata};
use crate::build::Builder;
use crate::build::facts::Location;
use crate::build::state::{NIL, constant};
use crate::build::types::NOT_NIL;
use crate::effects::Regions;
use crate::ir::{Address, Cond, Op, Reason, Rep, Var, Width, at};
use crate::layout;

/// The most `__index` tables that a load follows.
const MAX_CHAIN: u32 = 8;

pub(super) fn get(builder: &mut Builder, object: Place) {
    let feedback = builder.op().field();
    let is_known = matches!(object, Place::Object(_));
    let is_blind = builder.lacks_feedback(is_known || feedback.has_run());
    if is_blind || builder.state.is_dead {
        return generic::finish(builder, &[object]);
    }
    let saw_tables = feedback.has_met_tables() || builder.is(object, Tag::Table);
    if feedback.took(FieldPath::STRING) || builder.is(object, Tag::String) {
        let other = builder.check_tags(
            saw_tables || feedback.took(FieldPath::NO_TABLE),
            object,
            Seen::of(Tag::String),
            Reason::Type,
        );
        get_string_method(builder, object);
        builder.resume(other);
    }
    userdata::expect_if_usual(builder, object);
    let other = builder.check_tags(feedback.took(FieldPath::NO_TABLE), object, Seen::of(Tag::Table), Reason::Type);
    get_from(builder, builder.resolve(object), object, 0);
    builder.resume(other);
    if !builder.state.is_dead {
        userdata::get(builder, object);
    }
    generic::finish(builder, &[object]);
}

fn get_string_method(builder: &mut Builder, string: Place) {
    match builder.heap.string_metamethod(Event::Index).and_then(Value::as_table) {
        Some(library) => get_from(builder, constant(library), string, 1),
        None => generic::finish(builder, &[string]),
    }
}

/// Ends the current load, from `table`, which lies `depth` steps of `__index` from `object`.
pub(super) fn get_from(builder: &mut Builder, table: Place, object: Place, depth: u32) {
    let key = builder.op().key();
    if builder.state.is_dead || depth > MAX_CHAIN {
        return generic::finish(builder, &[object]);
    }
    if let Place::Constant(value) = table
        && let Some(known) = value.as_table()
    {
        match builder.heap.constant_own_field(known, key) {
            Some(value) if value.is_nil() => {
                let shape = builder.heap.shape_of(known);
                return get_missing(builder, table, shape, object, depth);
            }
            Some(value) => return builder.finish(constant(value)),
            None => {}
        }
        if depth > 0 && !builder.may_speculate(Reason::Shape) {
            return get_from_any_shape(builder, table, object);
        }
    }
    shapes::for_each_shape(builder, table, |builder, shape| match shape {
        Some(shape) => get_from_shape(builder, table, shape, object, depth),
        None => get_from_any_shape(builder, table, object),
    });
}

fn get_from_any_shape(builder: &mut Builder, table: Place, object: Place) {
    look_through_parents(builder, table, builder.op().field().has_found_own_field());
    call_index(builder, table, object);
}

/// Ends the current load where it needs no call, starting at a table that is likely to have the key if it `is_own`.
fn look_through_parents(builder: &mut Builder, table: Place, is_own: bool) {
    let op = builder.op();
    let args =
        [builder.bits(table), builder.bits(constant(op.key())), builder.graph.word(op.key().short_hash().into())];
    let slot = builder.add(Op::FindInherited, &args[..2 + usize::from(is_own)], Rep::Word);
    finish_with_slot(
        builder,
        slot,
        op.field().took(FieldPath::METAMETHOD) || !builder.may_speculate(Reason::Metamethod),
    );
}

/// Ends the current load with what a slot holds. The current path goes on where it is null, if that `may_fail`.
pub(super) fn finish_with_slot(builder: &mut Builder, slot: Var, may_fail: bool) {
    let null = builder.graph.word(0);
    let other = builder.check(may_fail, !Cond::Equal, [slot, null], Reason::Metamethod);
    let value = builder.load_value(at(Regions::FIELD, slot, 0), Seen::default());
    builder.finish(value);
    builder.resume(other);
}

pub(super) fn field_slot(builder: &mut Builder, table: Var, shape: ShapeId, index: usize) -> Address {
    let fields = match builder.knows(Location::InlineFields(table, shape)) {
        true => at(Regions::FIELD, table, layout::TABLE_SIZE),
        false => at(Regions::FIELD, builder.load_word(Location::Fields(table, shape)), 0),
    };
    fields.plus(index as i32 * layout::SLOT)
}

/// The address of a short string's slot in a dictionary, or of a nil one.
pub(super) fn dictionary_slot(builder: &mut Builder, table: Var, key: Gc<LuaStr>) -> Var {
    let name = builder.bits(constant(key));
    if let Some(slot) = builder.recall_word(Location::Slot(table, name)) {
        return slot;
    }
    let args = [
        builder.load(Width::Word, at(Regions::HASH, table, layout::HASH)),
        name,
        builder.graph.word((key.short_hash() as i32).into()),
    ];
    let slot = builder.add(Op::FindEntry, &args, Rep::Word);
    builder.learn_word(Location::Slot(table, name), slot);
    slot
}

/// What a table of `shape` has itself under `key`.
pub(super) fn own_field(builder: &mut Builder, table: Place, shape: ShapeId, key: Gc<LuaStr>, expected: Seen) -> Place {
    let field = builder.heap.field_index(shape, key);
    if field == Lookup::ABSENT {
        return NIL;
    }
    if let Some(VirtualObject::Table { fields, .. }) = builder.virtual_object(table) {
        let value = fields[field as usize];
        return builder.resolve(value);
    }
    let table = builder.bits(table);
    builder.recall(Location::Field(table, key)).unwrap_or_else(|| {
        let slot = match field {
            Lookup::IN_HASH => at(Regions::FIELD, dictionary_slot(builder, table, key), 0),
            index => field_slot(builder, table, shape, index as usize),
        };
        let value = builder.load_value(slot, expected);
        builder.learn(Location::Field(table, key), value);
        value
    })
}

fn get_from_shape(builder: &mut Builder, table: Place, shape: ShapeId, object: Place, depth: u32) {
    let op = builder.op();
    let is_final = builder.heap.metamethod(shape, Event::Index).is_some_and(Metamethod::is_nil)
        || op.field().took(FieldPath::NIL) && is_never_inherited(builder, shape);
    let is_inherited = builder.heap.shapes().get(shape).is_dictionary && op.opcode() == Opcode::Method;
    let may_be_nil =
        op.field().took(FieldPath::NIL) || !builder.may_speculate(Reason::Absent) || depth > 0 || is_inherited;
    let value = own_field(
        builder,
        table,
        shape,
        op.key(),
        if is_final || !may_be_nil { builder.expected() } else { Seen::default() },
    );
    if is_final {
        return builder.finish(value);
    }
    let missing = builder.check_tags(may_be_nil || value == NIL, value, NOT_NIL, Reason::Absent);
    builder.finish(value);
    builder.resume(missing);
    get_missing(builder, table, shape, object, depth);
}

/// Whether the `__index` tables of `shape` lack the current key, and are unlikely to get it.
fn is_never_inherited(builder: &mut Builder, mut shape: ShapeId) -> bool {
    for _ in 0..MAX_CHAIN {
        let Some(handler) = builder.heap.metamethod(shape, Event::Index).and_then(Metamethod::value) else { break };
        let Some(parent) = handler.as_table() else { return handler.is_nil() };
        if !builder.heap.constant_own_field(parent, builder.op().key()).is_some_and(Value::is_nil) {
            break;
        }
        builder.heap.hold(handler);
        shape = builder.heap.shape_of(parent);
    }
    false
}

/// Ends the current load, given that `table` has nothing under its key.
fn get_missing(builder: &mut Builder, table: Place, shape: ShapeId, object: Place, depth: u32) {
    let index = builder.heap.metamethod(shape, Event::Index).filter(|_| !builder.state.is_dead);
    if index == Some(Metamethod::Table) {
        let parent = metamethods::read(builder, table, shape, Event::Index, Tag::Table);
        look_through_parents(builder, parent, true);
        return generic::finish(builder, &[object]);
    }
    match index.and_then(Metamethod::value) {
        Some(handler) if handler.is_nil() => builder.finish(NIL),
        Some(handler) if handler.tag() == Tag::Table => get_from(builder, constant(handler), object, depth + 1),
        Some(handler) if handler.is_function() => {
            let arguments = [table, constant(builder.op().key())];
            calls::call_metamethod(builder, Target::known(handler), &arguments, |builder, result| {
                builder.finish(result)
            });
        }
        _ => call_index(builder, table, object),
    }
}

/// Ends the current load by the `__index` function of a table that has nothing under its key, or else by the vm.
fn call_index(builder: &mut Builder, table: Place, object: Place) {
    let arguments = [table, constant(builder.op().key())];
    metamethods::call(builder, table, Event::Index, &arguments, |builder, result| builder.finish(result));
    generic::finish(builder, &[object]);
}
