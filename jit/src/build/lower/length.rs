//! `#`.

use perilune_vm::compiled::{Assembly, Place, VirtualObject};
use perilune_vm::object::{Event, OperatorPath, Seen, Tag};

use super::{generic, items, metamethods, shapes};
use crate::build::Builder;
use crate::build::facts::{Location, Scope};
use crate::build::state::constant;
use crate::effects::Regions;
use crate::ir::{IntOp, Op, Reason, Rep, Var, Width, fixed};
use crate::layout;

pub(super) fn measure(builder: &mut Builder, object: Place) {
    let feedback = builder.op().operator();
    if let Some(items) = items::virtual_items(builder, object, Event::Len) {
        let (count, last) = (items.len() as i64, items.last().copied());
        if last.is_none_or(|last| !builder.tags(last).contains(Tag::Nil)) {
            return builder.finish(constant(count));
        }
    }
    let tags = builder.likely_tags(object, feedback.left_tags());
    let is_simple = tags.is_within(Seen::of(Tag::String).with(Tag::Table))
        && !feedback.took(OperatorPath::METAMETHOD)
        && builder.may_speculate(Reason::Metamethod);
    if builder.lacks_feedback(feedback.has_run() || builder.is(object, Tag::String)) || !is_simple {
        if feedback.took(OperatorPath::METAMETHOD) {
            metamethods::call(builder, object, Event::Len, &[object, object], |builder, result| builder.finish(result));
        }
        return generic::finish(builder, &[object]);
    }
    let object = builder.expect_tags(object, tags, Reason::Type);
    let tables = builder.branch_on_tag(object, Tag::String);
    let length = string_length(builder, object);
    builder.finish(Place::Tagged(Tag::Integer, length));
    builder.resume(tables);
    shapes::expect_lacking(builder, builder.resolve(object), Event::Len);
    let table = builder.bits(object);
    let border = border(builder, table);
    builder.finish(Place::Tagged(Tag::Integer, border));
}

pub(super) fn string_length(builder: &mut Builder, string: Place) -> Var {
    if let Place::Constant(value) = string {
        return builder.graph.word(value.as_string().map_or(0, |string| string.length.into()));
    }
    if let Some(VirtualObject::Text(Assembly::Join, pieces)) = builder.virtual_object(string).cloned()
        && pieces.iter().all(|&piece| builder.is(piece, Tag::String))
    {
        return pieces.into_iter().fold(builder.graph.word(0), |sum, piece| {
            let length = string_length(builder, builder.resolve(piece));
            builder.ir().int(IntOp::Add, sum, length)
        });
    }
    let string = builder.bits(string);
    builder.ir().load_fixed(Width::U32, fixed(string, layout::STRING_LENGTH))
}

/// `#table` without metamethods, which is then the length of its array part.
pub(super) fn border(builder: &mut Builder, table: Var) -> Var {
    let has_last_value = |length: Var| !items::known_tags(builder, table, length).contains(Tag::Nil);
    if builder.knows(Location::Border(table))
        || builder.recall_word(Location::Length(table)).is_some_and(has_last_value)
    {
        return builder.load_word(Location::Length(table));
    }
    let border = builder.add_in(Scope::Table(table, Regions::empty()), Op::Border, &[table], Rep::Word);
    builder.learn_word(Location::Length(table), border);
    builder.establish(Location::Border(table));
    border
}
