//! `string`.

use perilune_vm::compiled::Place;
use perilune_vm::object::{MAX_PIECE, Seen, Tag};

use crate::build::Builder;
use crate::build::lower::{arithmetic, items, length, results, substring};
use crate::build::state::State;
use crate::helpers::Helper;
use crate::ir::{Cond, IntOp, Reason, Var, Width, fixed};
use crate::layout;

/// The most bytes that `string.byte` loads one by one.
const MAX_BYTES: usize = 8;

pub(super) fn integer_argument(builder: &mut Builder, value: Place) -> Var {
    let value = match builder.may_speculate(Reason::ArgumentKind) && !builder.is(value, Tag::Float) {
        true => builder.expect(value, Tag::Integer, Reason::ArgumentKind),
        false => builder.expect_tags(value, Seen::NUMBER, Reason::Argument),
    };
    arithmetic::exact_integer(builder, value)
}

pub(super) fn string_len(builder: &mut Builder, string: Place) {
    let string = builder.expect(string, Tag::String, Reason::Argument);
    let length = length::string_length(builder, string);
    results::give(builder, &[Place::Tagged(Tag::Integer, length)]);
}

/// The byte at a position that counts from 1. Gives the path on which that is outside the string, if it `may_fail`.
fn byte_at(builder: &mut Builder, may_fail: bool, string: Place, position: Var) -> (Var, State) {
    let (index, length) = (builder.ir().int_with(IntOp::Add, position, -1), length::string_length(builder, string));
    let outside = items::check_index(builder, may_fail, Cond::Below, index, length);
    (load_byte(builder, string, index), outside)
}

/// The byte at an offset that is known to lie in the string.
pub(super) fn load_byte(builder: &mut Builder, string: Place, index: Var) -> Var {
    if let (Place::Constant(known), Some(index)) = (string, builder.graph.constant(index))
        && let Some(&byte) = known.as_string().as_deref().and_then(|known| known.bytes().get(index as usize))
    {
        return builder.graph.word(byte.into());
    }
    let string = builder.bits(string);
    let data = builder.ir().load_fixed(Width::Word, fixed(string, layout::STRING_DATA));
    builder.ir().load_fixed(Width::U8, fixed(data, 0).indexed(index, 1))
}

pub(super) fn string_byte(builder: &mut Builder, string: Place, position: Place) {
    let (string, position) =
        (builder.expect(string, Tag::String, Reason::Argument), integer_argument(builder, position));
    if builder.graph.constant(position).is_some_and(|position| position < 1) {
        return;
    }
    let may_fail = builder.op().usual_result_count() != Some(1) || !builder.may_speculate(Reason::Bounds);
    let (byte, outside) = byte_at(builder, may_fail, string, position);
    results::give(builder, &[Place::Tagged(Tag::Integer, byte)]);
    builder.resume(outside);
    builder.guard_with(!Cond::Less, position, 0, Reason::Argument);
    results::give(builder, &[]);
}

/// `string.byte` of a range that has always had the same few bytes.
pub(super) fn string_bytes(builder: &mut Builder, string: Place, first: Place, last: Place) {
    let Some(count @ 1..=MAX_BYTES) = builder
        .op()
        .usual_result_count()
        .filter(|_| builder.may_speculate(Reason::ArgumentKind) && builder.may_speculate(Reason::Bounds))
    else {
        return;
    };
    let string = builder.expect(string, Tag::String, Reason::Argument);
    let [first, last] = [first, last].map(|position| integer_argument(builder, position));
    let positions: Vec<Var> =
        (0..count as i64).map(|offset| builder.ir().int_with(IntOp::Add, first, offset)).collect();
    builder.guard(Cond::Equal, positions[count - 1], last, Reason::ArgumentKind);
    let byte = |position| Place::Tagged(Tag::Integer, byte_at(builder, false, string, position).0);
    let bytes: Vec<Place> = positions.into_iter().map(byte).collect();
    results::give(builder, &bytes);
}

fn give_byte_string(builder: &mut Builder, byte: Var) {
    let entry = builder.in_context(layout::BYTE_STRINGS).indexed(byte, 8);
    let known = builder.load(Width::Word, entry);
    builder.runtime_if(Cond::Equal, known, 0, Helper::ByteString, &[byte]);
    let string = builder.load(Width::Word, entry);
    results::give(builder, &[Place::Tagged(Tag::String, string)]);
}

/// `string.char` of as many codes as fit in a word.
pub(super) fn string_char(builder: &mut Builder, codes: &[Place]) {
    if codes.len() > size_of::<u64>() {
        return;
    }
    let mut word = builder.graph.word(0);
    for (shift, &code) in (0..).step_by(8).zip(codes) {
        let code = integer_argument(builder, code);
        builder.guard_with(Cond::Below, code, 256, Reason::Argument);
        let shifted = builder.ir().int_with(IntOp::Shl, code, shift);
        word = builder.ir().int(IntOp::Or, shifted, word);
    }
    if codes.len() == 1 {
        return give_byte_string(builder, word);
    }
    let length = builder.graph.word(codes.len() as i64);
    give_new_string(builder, Helper::WordString, &[word, length]);
}

pub(super) fn string_sub(builder: &mut Builder, string: Place, first: Place, last: Place) {
    let string = builder.expect(string, Tag::String, Reason::Argument);
    let (first, last) = (integer_argument(builder, first), integer_argument(builder, last));
    if first == last {
        let length = length::string_length(builder, string);
        let position = match builder.graph.constant(first) {
            Some(from_end @ ..0) => builder.ir().int_with(IntOp::Add, length, from_end + 1),
            _ => first,
        };
        let (byte, outside) = byte_at(builder, true, string, position);
        give_byte_string(builder, byte);
        builder.resume_cold(outside);
    } else if let Some(part) = substring::put_off(builder, string, first, last) {
        return results::give(builder, &[part]);
    }
    let string = builder.bits(string);
    let part = builder.runtime(Helper::Substring, &[string, first, last]);
    builder.guard_nonzero(part, Reason::Memory);
    results::give(builder, &[Place::Tagged(Tag::String, part)]);
}

/// `lower`, `upper` or `reverse` of a short string. The others are left on the current path.
pub(super) fn edit(builder: &mut Builder, helper: Helper, string: Place) {
    let string = builder.expect(string, Tag::String, Reason::Argument);
    let length = length::string_length(builder, string);
    let long = check_short(builder, length);
    let string = builder.bits(string);
    give_new_string(builder, helper, &[string]);
    builder.resume(long);
}

/// `string.rep` with a short result. The others are left on the current path.
pub(super) fn repeat(builder: &mut Builder, string: Place, count: Place) {
    let (string, count) = (builder.expect(string, Tag::String, Reason::Argument), integer_argument(builder, count));
    let length = length::string_length(builder, string);
    let total = builder.ir().int(IntOp::Mul, length, count);
    let others = vec![check_short(builder, count), check_short(builder, total)];
    let string = builder.bits(string);
    give_new_string(builder, Helper::Repeat, &[string, count]);
    builder.join(others);
}

fn check_short(builder: &mut Builder, length: Var) -> State {
    let operands = [length, builder.graph.word(MAX_PIECE as i64)];
    builder.check(!builder.may_speculate(Reason::Length), Cond::BelowEqual, operands, Reason::Length)
}

/// The string that a helper makes, which is not made if nothing reads it.
pub(super) fn new_string(builder: &mut Builder, helper: Helper, args: &[Var]) -> Var {
    builder.state.virtual_allocations += 1;
    builder.runtime(helper, args)
}

fn give_new_string(builder: &mut Builder, helper: Helper, args: &[Var]) {
    let string = new_string(builder, helper, args);
    results::give(builder, &[Place::Tagged(Tag::String, string)]);
}
