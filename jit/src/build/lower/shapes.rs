//! What shapes and classes prove of a table, and the checks that establish it.

use perilune_vm::compiled::Place;
use perilune_vm::object::{ClassId, Event, ShapeId, Tag, Value};

use crate::build::Builder;
use crate::build::facts::Location;
use crate::build::state::State;
use crate::effects::Regions;
use crate::helpers::Helper;
use crate::ir::{Cond, Reason, Var, Width, at};
use crate::layout;

/// The shape that a table is known to have.
pub(super) fn shape_of(builder: &mut Builder, table: Place) -> Option<ShapeId> {
    builder.virtual_shape(table).or_else(|| match builder.resolve(table) {
        table @ (Place::Tagged(Tag::Table, _) | Place::Constant(_)) => {
            let table = builder.bits(table);
            builder.state.facts.shape_of(table)
        }
        _ => None,
    })
}

/// Carries on where a table has `shape`. Gives the other path if that `may_fail`.
pub(super) fn check_shape(builder: &mut Builder, may_fail: bool, table: Var, loaded: Var, shape: ShapeId) -> State {
    let expected = builder.shape_word(shape);
    let other = builder.check(may_fail, Cond::Equal, [loaded, expected], Reason::Shape);
    builder.establish(Location::Shape(table, shape));
    other
}

pub(super) fn expect_shape(builder: &mut Builder, table: Place, shape: ShapeId) {
    let table = builder.unbox(table, Tag::Table, Reason::Type);
    let loaded = builder.load(Width::U32, at(Regions::SHAPE, table, layout::SHAPE));
    check_shape(builder, false, table, loaded, shape);
}

/// A function that is the metamethod of a table, given the table's shape or a guess at it.
pub(super) fn known_metamethod(
    builder: &mut Builder,
    table: Place,
    guess: Option<ShapeId>,
    event: Event,
) -> Option<Value> {
    let known = shape_of(builder, table);
    let shape = known.or(guess).filter(|_| !builder.state.is_dead)?;
    let metamethod = builder.heap.metamethod(shape, event).filter(|metamethod| metamethod.is_function())?;
    if known.is_none() {
        expect_shape(builder, table, shape);
    }
    Some(metamethod)
}

pub(super) fn known_to_lack(builder: &mut Builder, table: Place, event: Event) -> bool {
    shape_of(builder, table).and_then(|shape| builder.heap.metamethod(shape, event)).is_some_and(Value::is_nil)
}

/// Guards that a table has no metamethod for `event`.
pub(super) fn expect_lacking(builder: &mut Builder, table: Place, event: Event) {
    if known_to_lack(builder, table, event) {
        return;
    }
    let table = builder.bits(table);
    if builder.may_speculate(Reason::Metatable) && !builder.op().has_met_metatable() {
        let metatable = builder.load_word(Location::Metatable(table));
        return builder.guard_with(Cond::Equal, metatable, 0, Reason::Metatable);
    }
    expect_class_lacking(builder, table, event);
}

/// [`expect_lacking`] for a table that may well have a metatable.
pub(super) fn expect_class_lacking(builder: &mut Builder, table: Var, event: Event) {
    if !builder.knows(Location::Lacks(table, event)) {
        let metatable = builder.load_word(Location::Metatable(table));
        let none = builder.branch_with(!Cond::Equal, metatable, 0);
        let event_word = builder.graph.word(event as i64);
        let lacks = builder.runtime(Helper::Lacks, &[table, event_word]);
        builder.guard_nonzero(lacks, Reason::Metamethod);
        let lacking = builder.suspend();
        builder.join(vec![lacking, none]);
        builder.establish(Location::Lacks(table, event));
    }
}

/// The shapes that the current instruction has seen, if they are few.
fn seen_shapes(builder: &Builder) -> Option<Vec<ShapeId>> {
    let (targets, shapes) = (builder.op().field().shapes(), builder.heap.shapes());
    let mut seen: Vec<ShapeId> = targets.iter().filter_map(|number| shapes.existing(number)).collect();
    let is_current =
        |shape: &ShapeId| shapes.class_of(*shape).is_known() || shapes.get(*shape).class == ClassId::OPAQUE;
    if seen.iter().any(is_current) {
        seen.retain(is_current);
    }
    (!seen.is_empty() && builder.may_speculate(Reason::Shape)).then_some(seen)
}

/// Builds an access once for each shape that a table is expected to have, or with none if there are too many.
pub(super) fn for_each_shape(
    builder: &mut Builder,
    table: Place,
    mut build: impl FnMut(&mut Builder, Option<ShapeId>),
) {
    let constant = if let Place::Constant(value) = table { value.as_table() } else { None };
    let shapes = match shape_of(builder, table) {
        Some(shape) => return build(builder, Some(shape)),
        None if builder.may_speculate(Reason::Shape) && constant.is_some() => {
            constant.map(|table| vec![builder.heap.shape_of(table)])
        }
        None => seen_shapes(builder),
    };
    let Some(shapes) = shapes else { return build(builder, None) };
    let bits = builder.bits(table);
    let loaded = builder.load(Width::U32, at(Regions::SHAPE, bits, layout::SHAPE));
    for (index, &shape) in shapes.iter().enumerate() {
        let other = check_shape(builder, index + 1 < shapes.len(), bits, loaded, shape);
        build(builder, Some(shape));
        builder.resume(other);
    }
}
