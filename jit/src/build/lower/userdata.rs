//! Named fields and methods of userdata. A check of the shape proves the metamethod, and a directory is read at compile time.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Event, Seen, ShapeId, Tag, Value};
use perilune_vm::runtime::{Directory, Member};

use super::calls::Target;
use super::{calls, fields, generic, keys, plain_fields, shapes};
use crate::build::Builder;
use crate::build::facts::Location;
use crate::build::state::{NIL, State, constant};
use crate::ir::{Cond, Op, Reason, Rep};

/// Guards that `object` is a userdata, if the current access has met those and no table.
pub(super) fn expect_if_usual(builder: &mut Builder, object: Place) {
    let feedback = builder.op().field();
    let is_usual = !feedback.has_met_tables() && !feedback.shapes().is_empty();
    if is_usual && builder.tags(object).contains(Tag::Userdata) && builder.may_speculate(Reason::Type) {
        builder.expect(object, Tag::Userdata, Reason::Type);
    }
}

/// Ends the current load where `object` is a userdata. The rest is left on the current path.
pub(super) fn get(builder: &mut Builder, object: Place) {
    let arguments = [object, constant(builder.op().key())];
    for_each_handler(builder, object, Event::Index, |builder, handler| {
        let no_table = builder.branch_on_tag(handler, Tag::Table);
        if let Place::Constant(_) = handler {
            fields::get_from(builder, handler, object, 1);
        } else {
            let args = [builder.bits(handler), builder.bits(arguments[1])];
            let slot = builder.add(Op::FindInherited, &args, Rep::Word);
            fields::finish_with_slot(builder, slot, true);
        }
        builder.join(vec![no_table]);
        call_handler(builder, handler, &arguments, |builder, result| builder.finish(result));
        generic::finish(builder, &[object]);
    });
}

/// Ends the current store where `object` is a userdata. The rest is left on the current path.
pub(super) fn set(builder: &mut Builder, object: Place, value: Place) {
    let arguments = [object, constant(builder.op().key()), value];
    for_each_handler(builder, object, Event::NewIndex, |builder, handler| {
        call_handler(builder, handler, &arguments, |builder, _| builder.next());
        generic::store(builder, &[object, value]);
    });
}

/// Has `end` end a path for each metamethod that a userdata is expected to have.
fn for_each_handler(builder: &mut Builder, object: Place, event: Event, mut end: impl FnMut(&mut Builder, Place)) {
    let mut others = vec![builder.branch_on_tag(object, Tag::Userdata)];
    if !builder.state.is_dead {
        shapes::for_each_shape(builder, builder.resolve(object), |builder, shape| {
            let handler = handler_of(builder, object, shape, event, &mut others);
            if !builder.state.is_dead {
                end(builder, handler);
            }
        });
    }
    builder.join(others);
}

/// The metamethod of a userdata. One that has no metatable may go to `others`.
fn handler_of(
    builder: &mut Builder,
    object: Place,
    shape: Option<ShapeId>,
    event: Event,
    others: &mut Vec<State>,
) -> Place {
    if let Some(handler) = shape.and_then(|shape| builder.heap.metamethod(shape, event)?.value()) {
        return constant(handler);
    }
    let userdata = builder.bits(object);
    let metatable = builder.load_word(Location::Metatable(userdata));
    others.push(builder.branch_with(!Cond::Equal, metatable, 0));
    keys::find_value(builder, metatable, constant(builder.heap.event_name(event)), Seen::default())
}

/// Ends the current access by `finish` where `handler` is a known function, or a native one.
fn call_handler(
    builder: &mut Builder,
    handler: Place,
    arguments: &[Place],
    mut finish: impl FnMut(&mut Builder, Place),
) {
    if builder.state.is_dead {
        return;
    }
    let Place::Constant(handler) = handler else {
        let other = builder.branch_on_tag(handler, Tag::Native);
        calls::call_metamethod(builder, Target { function: builder.resolve(handler), proto: None }, arguments, finish);
        return builder.resume(other);
    };
    match member(builder, handler) {
        Some(Member::Result(result)) => finish(builder, constant(result)),
        Some(Member::Call(native)) => {
            match (native.plain_field().filter(|_| builder.may_speculate(plain_fields::REASON)), arguments) {
                (Some(field), &[object, _]) if !field.is_written() => {
                    let value = plain_fields::load(builder, object, field);
                    finish(builder, value);
                }
                (Some(field), &[object, _, value]) if field.is_written() => {
                    plain_fields::store(builder, object, field, value);
                    finish(builder, NIL);
                }
                _ => calls::call_metamethod(builder, Target::known(native.into()), arguments, finish),
            }
        }
        _ if handler.is_function() => calls::call_metamethod(builder, Target::known(handler), arguments, finish),
        _ => {}
    }
}

/// What a directory does for the current key, if that is unlikely to change.
fn member(builder: &mut Builder, handler: Value) -> Option<Member> {
    let directory = Directory::of(handler)?;
    Some(directory.resolve(builder.heap.constant_own_field(directory.members, builder.op().key())?))
}
