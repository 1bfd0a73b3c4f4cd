//! A `string.sub` that is about to be compared, as in a test for a prefix. It is virtual, and compared where it lies.

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::{Assembly, Place, VirtualObject};
use perilune_vm::object::{MAX_PIECE, Tag};

use super::length::string_length;
use crate::build::Builder;
use crate::build::state::State;
use crate::helpers::Helper;
use crate::ir::{Cond, IntOp, Reason, Var, Width, fixed};
use crate::layout;

/// How many instructions after a call are searched for the comparison.
const LOOKAHEAD: usize = 4;

/// The virtual result of the current call of `string.sub`, if that seems worth its guard on the length.
pub(super) fn put_off(builder: &mut Builder, string: Place, first: Var, last: Var) -> Option<Place> {
    let (unit, result) = (builder.unit(), builder.instruction().a);
    let is_compared = unit.proto.prototype.code[unit.pc + 1..].iter().take(LOOKAHEAD).any(|next| match next.opcode {
        Opcode::Eq => next.a == result || next.b == result,
        Opcode::EqK => next.a == result,
        _ => false,
    });
    if !is_compared || !builder.may_speculate(Reason::Length) {
        return None;
    }
    let string = builder.escape(string);
    let [start, end] = offsets(builder, string, first, last);
    let length = builder.ir().int(IntOp::Sub, end, start);
    builder.guard_with(Cond::BelowEqual, length, MAX_PIECE as i64, Reason::Length);
    let pieces = vec![string, Place::Tagged(Tag::Integer, start), Place::Tagged(Tag::Integer, end)];
    Some(builder.new_object(Tag::String, (0, 0), VirtualObject::Text(Assembly::Part, pieces)))
}

/// The twin of the vm's `position::offsets`.
fn offsets(builder: &mut Builder, string: Place, first: Var, last: Var) -> [Var; 2] {
    let (length, zero, one) = (string_length(builder, string), builder.graph.word(0), builder.graph.word(1));
    let mut ir = builder.ir();
    let past_end = ir.int_with(IntOp::Add, length, 1);
    let [first, last] = [(first, one), (last, zero)].map(|(position, least)| {
        let from_end = ir.int(IntOp::Add, past_end, position);
        let absolute = ir.select(Cond::Less, [position, zero], from_end, position);
        ir.select(Cond::Less, [absolute, least], least, absolute)
    });
    let (start, end) = (ir.int_with(IntOp::Add, first, -1), ir.select(Cond::Less, [length, last], length, last));
    [if start == zero { zero } else { ir.select(Cond::Less, [end, start], end, start) }, end]
}

/// If one of two strings is a virtual part, carries on where they are equal, and gives the paths where they are not.
pub(super) fn branch_on_equality(builder: &mut Builder, left: Place, right: Place) -> Option<[State; 2]> {
    let (pieces, other) =
        [(left, right), (right, left)].into_iter().find_map(|(part, other)| match builder.virtual_object(part) {
            Some(VirtualObject::Text(Assembly::Part, pieces)) => Some((pieces.clone(), other)),
            _ => None,
        })?;
    let other = builder.escape(other);
    let [string, start, end] = [0, 1, 2].map(|index| builder.bits(pieces[index]));
    let (length, other_length) = (builder.ir().int(IntOp::Sub, end, start), string_length(builder, other));
    let other_size = builder.branch(Cond::Equal, length, other_length);
    let known = if let Place::Constant(value) = other { value.as_string().and_then(|it| it.packed()) } else { None };
    let other_bytes = match known.map(|known| (known.bits() as i64, known.length() as i64)) {
        Some((_, 0)) => State::default(),
        Some((bytes, count @ ..=8)) => {
            // The word that ends where the part ends may start before the string, whose cell has room for that.
            let data = builder.ir().load_fixed(Width::Word, fixed(string, layout::STRING_DATA));
            let word = builder.ir().load_fixed(Width::Word, fixed(data, -8).indexed(end, 1));
            let part = builder.ir().int_with(IntOp::Shr, word, 64 - 8 * count);
            builder.branch_with(Cond::Equal, part, bytes)
        }
        _ => {
            let args = [string, start, builder.bits(other)];
            let is_there = builder.helper(Helper::HasTextAt, &args);
            builder.branch_with(!Cond::Equal, is_there, 0)
        }
    };
    Some([other_size, other_bytes])
}
