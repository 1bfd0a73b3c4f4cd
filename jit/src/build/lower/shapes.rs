//! What shapes and classes prove of a table, and the checks that establish it.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Event, FieldFeedback, FieldPath, Metamethod, ShapeId, Tag};

use crate::build::facts::Location;
use crate::build::{Builder, Effort};
use crate::effects::Regions;
use crate::helpers::Helper;
use crate::ir::{Cond, IntOp, Reason, Var, Width, at};
use crate::layout;

/// The most shapes that an access tells apart where a cache would do.
const FEW_SHAPES: usize = 4;

/// The shape that a table or a userdata is known to have.
pub(super) fn shape_of(builder: &mut Builder, table: Place) -> Option<ShapeId> {
    builder.virtual_shape(table).or_else(|| match builder.resolve(table) {
        table @ (Place::Tagged(Tag::Table | Tag::Userdata, _) | Place::Constant(_)) => {
            let table = builder.bits(table);
            builder.state.facts.shape_of(table)
        }
        _ => None,
    })
}

/// Where a table is expected to have its fields. A check of its shape proves that too, if it is one of the first two.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placement {
    Inline,
    Buffered,
    Either,
}

impl Placement {
    fn seen(feedback: FieldFeedback) -> Self {
        match (feedback.took(FieldPath::INLINE), feedback.took(FieldPath::BUFFERED)) {
            (true, false) => Self::Inline,
            (false, true) => Self::Buffered,
            _ => Self::Either,
        }
    }
}

/// What a table's shapes are told apart by.
fn load_layout(builder: &mut Builder, table: Var, placement: Placement) -> Var {
    let word = builder.load(Width::U32, at(Regions::SHAPE, table, layout::SHAPE));
    builder.ir().int_with(
        IntOp::And,
        word,
        if placement == Placement::Either { (!layout::OWNS_FIELDS).into() } else { -1 },
    )
}

/// What that is for `shape`.
fn layout_of(builder: &mut Builder, shape: ShapeId, placement: Placement) -> Var {
    let word = builder.shape_word(shape);
    builder.ir().int_with(
        IntOp::Or,
        word,
        if placement == Placement::Buffered { layout::OWNS_FIELDS.into() } else { 0 },
    )
}

pub(super) fn establish_shape(builder: &mut Builder, table: Var, shape: ShapeId, placement: Placement) {
    builder.establish(Location::Shape(table, shape));
    if placement == Placement::Inline {
        builder.establish(Location::InlineFields(table, shape));
    }
}

pub(super) fn expect_shape(builder: &mut Builder, table: Place, shape: ShapeId, placement: Placement, reason: Reason) {
    let tag = if builder.is(table, Tag::Userdata) { Tag::Userdata } else { Tag::Table };
    let table = builder.unbox(table, tag, Reason::Type);
    let (loaded, expected) = (load_layout(builder, table, placement), layout_of(builder, shape, placement));
    builder.guard(Cond::Equal, loaded, expected, reason);
    establish_shape(builder, table, shape, placement);
}

/// Guards that a table has the shape of the current instruction's receivers, if they have all had one.
pub(super) fn expect_receiver_shape(builder: &mut Builder, table: Place) {
    if let Some(receiver) = builder.op().receiver().filter(|receiver| receiver.is_only_shape)
        && let Some(shape) = builder.heap.shapes().existing(receiver.shape)
        && !builder.state.is_dead
        && builder.heap.shapes().class_of(shape).is_known()
        && shape_of(builder, table).is_none()
        && builder.may_speculate(Reason::Shape)
    {
        let placement = if receiver.is_inline { Placement::Inline } else { Placement::Either };
        expect_shape(builder, table, shape, placement, Reason::Shape);
    }
}

pub(super) fn known_to_lack(builder: &mut Builder, table: Place, event: Event) -> bool {
    shape_of(builder, table).and_then(|shape| builder.heap.metamethod(shape, event)).is_some_and(Metamethod::is_nil)
        || builder.heap.is_unused(event)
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
    if !builder.knows(Location::Lacks(table, event)) && !builder.heap.is_unused(event) {
        let metatable = builder.load_word(Location::Metatable(table));
        let none = builder.branch_with(!Cond::Equal, metatable, 0);
        let event_word = builder.graph.word(event as i64);
        let lacks = builder.runtime(Helper::Lacks, &[table, event_word]);
        builder.guard_nonzero(lacks, Reason::Metamethod);
        builder.join(vec![none]);
        builder.establish(Location::Lacks(table, event));
    }
}

/// The shapes that the current instruction has seen, if they are few.
fn seen_shapes(builder: &Builder) -> Option<Vec<ShapeId>> {
    let (targets, shapes) = (builder.op().field().shapes(), builder.heap.shapes());
    let mut seen: Vec<ShapeId> = targets.iter().filter_map(|number| shapes.existing(number)).collect();
    let is_current = |shape: &ShapeId| !shapes.is_retired(*shape);
    if seen.iter().any(is_current) {
        seen.retain(is_current);
    }
    // The cache finds a table's own field with no branch to mispredict.
    let has_good_cache = builder.request.effort != Effort::Thorough || builder.op().field().has_found_own_field();
    let most = if has_good_cache { FEW_SHAPES } else { usize::MAX };
    ((1..=most).contains(&seen.len()) && builder.may_speculate(Reason::Shape)).then_some(seen)
}

/// Builds an access once for each shape that a table is expected to have, or with none if there are too many.
pub(super) fn for_each_shape(
    builder: &mut Builder,
    table: Place,
    mut build: impl FnMut(&mut Builder, Option<ShapeId>),
) {
    let constant = if let Place::Constant(value) = table { value.as_table() } else { None };
    let (shapes, placement) = match (shape_of(builder, table), constant) {
        (Some(shape), _) => return build(builder, Some(shape)),
        (None, Some(table)) if builder.may_speculate(Reason::Shape) => (
            Some(vec![builder.heap.shape_of(table)]),
            if table.owns_fields() { Placement::Buffered } else { Placement::Inline },
        ),
        (None, _) => (seen_shapes(builder), Placement::seen(builder.op().field())),
    };
    let Some(shapes) = shapes else { return build(builder, None) };
    let table = builder.bits(table);
    let loaded = load_layout(builder, table, placement);
    for (index, &shape) in shapes.iter().enumerate() {
        let expected = layout_of(builder, shape, placement);
        let other = builder.check(index + 1 < shapes.len(), Cond::Equal, [loaded, expected], Reason::Shape);
        establish_shape(builder, table, shape, placement);
        build(builder, Some(shape));
        builder.resume(other);
    }
}
