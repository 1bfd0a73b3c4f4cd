//! Metamethods of tables and userdata that are functions: finding them by class or in the metatable, and calling or inlining them.

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::{Place, VirtualObject};
use perilune_vm::heap::Gc;
use perilune_vm::object::{Event, Metamethod, Proto, Seen, ShapeId, Tag};

use super::calls::{self, Target};
use super::shapes::{self, Placement};
use super::{fields, inline, keys};
use crate::build::Builder;
use crate::build::facts::Location;
use crate::build::state::{State, constant};
use crate::ir::{Cond, Reason};

/// The tags of the values that have metatables of their own.
pub(super) const OBJECT: Seen = Seen::of(Tag::Table).with(Tag::Userdata);

/// Which of those the current instruction is built for.
pub(super) fn receiver_tag(builder: &Builder) -> Tag {
    if builder.op().receiver().is_some_and(|receiver| receiver.is_userdata) { Tag::Userdata } else { Tag::Table }
}

/// Carries on where `object` has that tag, with a guard on its shape if the current instruction has met only one. Gives the
/// other path.
pub(super) fn branch_on_receiver(builder: &mut Builder, object: Place) -> State {
    let other = builder.branch_on_tag(object, receiver_tag(builder));
    shapes::expect_receiver_shape(builder, object);
    other
}

/// Calls the metamethod of `object` if that has the [`receiver_tag`], and ends the instruction by `finish` with its first result.
/// What it cannot call stays on the current path.
pub(super) fn call(
    builder: &mut Builder,
    object: Place,
    event: Event,
    arguments: &[Place],
    mut finish: impl FnMut(&mut Builder, Place),
) {
    let no_table = branch_on_receiver(builder, object);
    for_each_handler(builder, object, event, |builder, target| {
        calls::call_metamethod(builder, target, arguments, &mut finish);
    });
    builder.join(vec![no_table]);
}

/// Builds a call of the metamethod of a table or a userdata, once for each function that it is told apart as. Where it is no function, the
/// current path goes on.
pub(super) fn for_each_handler(
    builder: &mut Builder,
    object: Place,
    event: Event,
    mut build: impl FnMut(&mut Builder, Target),
) {
    if builder.state.is_dead {
        return;
    }
    let object = builder.resolve(object);
    let shape = shapes::shape_of(builder, object);
    match shape.and_then(|shape| builder.heap.metamethod(shape, event)) {
        Some(Metamethod::Value(function)) if function.is_function() => build(builder, Target::known(function)),
        Some(Metamethod::Value(_) | Metamethod::Table) => {}
        Some(Metamethod::Family(family)) => {
            let function = shape.map(|shape| read(builder, object, shape, event, Tag::Closure));
            function
                .into_iter()
                .for_each(|function| by_prototype(builder, function, builder.heap.proto(family), &mut build));
        }
        None => {
            let bits = builder.bits(object);
            let metatable = builder.load_word(Location::Metatable(bits));
            let mut others = vec![builder.branch_with(!Cond::Equal, metatable, 0)];
            let function =
                keys::find_value(builder, metatable, constant(builder.heap.event_name(event)), Seen::default());
            if builder.is(object, Tag::Userdata) {
                let no_native = builder.branch_on_tag(function, Tag::Native);
                if !builder.state.is_dead {
                    build(builder, Target { function: builder.resolve(function), proto: None });
                }
                builder.resume(no_native);
            }
            others.push(builder.branch_on_tag(function, Tag::Closure));
            by_prototype(builder, builder.resolve(function), likely_prototype(builder, event), &mut build);
            builder.join(others);
        }
    }
}

/// The prototype of the metamethod that the current instruction has called.
fn likely_prototype(builder: &Builder, event: Event) -> Option<Gc<Proto>> {
    let (op, shapes) = (builder.op(), builder.heap.shapes());
    let has_name = matches!(
        op.opcode(),
        Opcode::GetField | Opcode::SetField | Opcode::Method | Opcode::GetGlobal | Opcode::SetGlobal
    );
    let shape = if has_name { op.field().shapes().sample()? } else { op.receiver()?.shape };
    match shapes.class_of(shapes.existing(shape)?).metamethod(event)? {
        Metamethod::Value(function) => Some(function.as_closure()?.proto()),
        Metamethod::Family(family) => builder.heap.proto(family),
        Metamethod::Table => None,
    }
}

/// The metamethod of a table whose class says only that it has this tag.
pub(super) fn read(builder: &mut Builder, table: Place, shape: ShapeId, event: Event, tag: Tag) -> Place {
    let metatable = match builder.virtual_object(table) {
        Some(&mut VirtualObject::Table { metatable, .. }) => builder.resolve(metatable),
        _ => {
            let table = builder.bits(table);
            Place::Tagged(Tag::Table, builder.load_word(Location::Metatable(table)))
        }
    };
    let usual = builder.heap.shapes().existing(builder.heap.shapes().class_of(shape).usual_metatable_shape());
    let layout = shapes::shape_of(builder, metatable).or_else(|| {
        usual.filter(|_| builder.may_speculate(Reason::Metatable)).inspect(|&usual| {
            shapes::expect_shape(builder, metatable, usual, Placement::Either, Reason::Metatable);
        })
    });
    let (name, expected) = (builder.heap.event_name(event), Seen::of(tag));
    let metamethod = match layout {
        Some(layout) => fields::own_field(builder, metatable, layout, name, expected),
        None => {
            let metatable = builder.bits(metatable);
            keys::find_value(builder, metatable, constant(name), expected)
        }
    };
    builder.expect(metamethod, tag, Reason::Type)
}

/// Builds a call of a closure: inlined where it is of the `likely` prototype, and a real one elsewhere.
fn by_prototype(
    builder: &mut Builder,
    function: Place,
    likely: Option<Gc<Proto>>,
    build: &mut impl FnMut(&mut Builder, Target),
) {
    if builder.state.is_dead {
        return;
    }
    if let Some(proto) = calls::known_proto(builder, function) {
        return build(builder, Target { function, proto: Some(proto) });
    }
    if let Some(proto) = likely.filter(|&proto| inline::is_inlinable(builder, proto, 1)) {
        let may_differ = !builder.may_speculate(Reason::Callee);
        let (target, other) = calls::check_prototype(builder, may_differ, function, proto);
        build(builder, target);
        builder.resume(other);
    }
    if !builder.state.is_dead {
        build(builder, Target { function, proto: None });
    }
}
