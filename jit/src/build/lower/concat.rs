//! `..`. A string of a few short pieces is virtual, so it is made only if, and where, something reads it.

use perilune_vm::compiled::{Assembly, Place, VirtualObject};
use perilune_vm::object::{Event, MAX_PIECE, MAX_PIECES, OperatorPath, Seen, Tag};

use super::{generic, length, metamethods, results};
use crate::build::Builder;
use crate::build::state::{Values, constant};
use crate::helpers::Helper;
use crate::ir::{Cond, Reason};

pub(super) const TEXT: Seen = Seen::NUMBER.with(Tag::String);

pub(super) fn instruction(builder: &mut Builder, operands: &[Place]) {
    let feedback = builder.op().operator();
    let seen = feedback.left_tags();
    if builder.lacks_feedback(!seen.is_empty()) || !seen.is_within(TEXT) || !builder.may_speculate(Reason::Type) {
        if operands.len() == 2 && seen.overlaps(metamethods::OBJECT) {
            metamethods::call(builder, operands[0], Event::Concat, operands, |builder, result| builder.finish(result));
        }
        return generic::finish(builder, operands);
    }
    let joined = if feedback.took(OperatorPath::LONG) || operands.len() > MAX_PIECES {
        join_now(builder, operands)
    } else {
        let expect = |&operand| builder.expect_tags(operand, builder.likely_tags(operand, seen) & TEXT, Reason::Type);
        let pieces: Vec<Place> = operands.iter().map(expect).collect();
        join(builder, &pieces)
    };
    builder.finish(joined);
}

/// [`join_lazily`], unless the current instruction has turned out to have long strings.
pub(super) fn join(builder: &mut Builder, operands: &[Place]) -> Place {
    if builder.may_speculate(Reason::Length) { join_lazily(builder, operands) } else { join_now(builder, operands) }
}

/// Joins strings and numbers of any length, or exits.
fn join_now(builder: &mut Builder, operands: &[Place]) -> Place {
    let (slots, count) = results::store_outgoing(builder, builder.extent(), Values::of(operands));
    let joined = builder.runtime(Helper::Join, &[slots, count]);
    builder.guard_nonzero(joined, Reason::Type);
    Place::Tagged(Tag::String, joined)
}

/// The string of at most [`MAX_PIECES`] values that are known to be strings or numbers. It exits if one is long.
pub(super) fn join_lazily(builder: &mut Builder, operands: &[Place]) -> Place {
    let mut pieces = Vec::new();
    for (index, &operand) in operands.iter().enumerate() {
        let room = MAX_PIECES - pieces.len() - (operands.len() - 1 - index);
        match builder.virtual_object(operand) {
            Some(VirtualObject::Text(Assembly::Join, inner)) if inner.len() <= room => {
                inner.clone().into_iter().for_each(|piece| push(builder, &mut pieces, piece));
            }
            _ => {
                let piece = expect_short(builder, operand);
                push(builder, &mut pieces, piece);
            }
        }
    }
    match pieces[..] {
        [] => constant(builder.heap.string(b"")),
        [only] if builder.is(only, Tag::String) => only,
        _ => builder.new_object(Tag::String, (0, 0), VirtualObject::Text(Assembly::Join, pieces)),
    }
}

/// Adds a piece. A constant joins the one before it if it can.
fn push(builder: &mut Builder, pieces: &mut Vec<Place>, piece: Place) {
    let (Place::Constant(value), false) = (builder.resolve(piece), builder.state.is_dead) else {
        return pieces.push(piece);
    };
    let known = match pieces.last() {
        Some(&Place::Constant(last)) if last.as_string().is_some_and(|last| last.bytes().len() <= MAX_PIECE / 2) => {
            pieces.pop();
            vec![last, value]
        }
        _ => vec![value],
    };
    let joined = Some(builder.heap.join(&known)).filter(|joined| !joined.bytes().is_empty());
    pieces.extend(joined.map(constant));
}

/// Makes a string or a number fit to be a piece, or exits.
pub(super) fn expect_short(builder: &mut Builder, operand: Place) -> Place {
    let piece = builder.escape(operand);
    let number = builder.branch_on_tag(piece, Tag::String);
    let length = length::string_length(builder, builder.resolve(piece));
    builder.guard_with(Cond::BelowEqual, length, MAX_PIECE as i64, Reason::Length);
    builder.join(vec![number]);
    piece
}
