//! Comparisons and tests.

use perilune_vm::bytecode::{MAX_SHORT_STRING, Opcode};
use perilune_vm::compiled::Place;
use perilune_vm::object::{Event, OperatorPath, Seen, Tag, Value};

use super::{arithmetic, calls, metamethods, shapes, substring};
use crate::branches::Question;
use crate::build::Builder;
use crate::build::state::{State, Values};
use crate::build::types::{ANY, NO_PAYLOAD, TRUTHY};
use crate::helpers::Helper;
use crate::ir::{Cond, IntOp, Op, Reason, Test, Var, Width, fixed};
use crate::layout;

/// The integers up to this size are floats too.
const EXACT: i64 = 1 << 53;

/// Ends a path on which the current comparison holds, or does not.
fn conclude(builder: &mut Builder, state: State, holds: bool) {
    let instruction = builder.instruction();
    let pc = if holds == (instruction.c != 0) { instruction.x as usize } else { builder.unit().pc + 1 };
    builder.send(state, pc);
}

fn conclude_here(builder: &mut Builder, holds: bool) {
    let state = builder.suspend();
    conclude(builder, state, holds);
}

/// Whether the comparison holds on the path that falls through, which should be the one that is built next.
fn falls_through_if(builder: &Builder) -> bool {
    builder.instruction().c == 0
}

fn jump_on(builder: &mut Builder, test: impl Into<Test>, left: Var, right: Var) {
    let holds = falls_through_if(builder);
    let other = builder.branch(if holds { test.into() } else { !test.into() }, left, right);
    builder.profile(Question::FallsThrough, &other);
    conclude(builder, other, !holds);
    conclude_here(builder, holds);
}

fn jump_on_nonzero(builder: &mut Builder, word: Var) {
    let zero = builder.graph.word(0);
    jump_on(builder, !Cond::Equal, word, zero);
}

/// Ends a comparison that holds if the value has one of `tags`.
pub(super) fn jump_on_tags(builder: &mut Builder, place: Place, tags: Seen) {
    let holds = falls_through_if(builder);
    let other = builder.branch_on_tags(place, if holds { tags } else { !tags });
    builder.profile(Question::FallsThrough, &other);
    conclude(builder, other, !holds);
    conclude_here(builder, holds);
}

fn compare_generically(builder: &mut Builder, left: Place, right: Place) {
    let result = calls::perform(builder, Values::of(&[left, right]));
    jump_on_tags(builder, result, TRUTHY);
}

/// Carries on where a value has `tag`. Elsewhere, the comparison does not hold.
fn unequal_unless(builder: &mut Builder, place: Place, tags: Seen) {
    let other = builder.branch_on_tags(place, tags);
    conclude(builder, other, false);
}

pub(super) fn equals(builder: &mut Builder, left: Place, right: Place) {
    let feedback = builder.op().operator();
    match (left, right) {
        (Place::Constant(left), Place::Constant(right)) if !metamethods::OBJECT.contains(left.tag()) => {
            return conclude_here(builder, left.raw_equals(right));
        }
        (_, Place::Constant(value)) | (Place::Constant(value), _) if value.tag() <= Tag::True => {
            let other = if right == Place::Constant(value) { left } else { right };
            return jump_on_tags(builder, other, Seen::of(value.tag()));
        }
        _ => {}
    }
    builder.graph.place(builder.state.block);
    for (place, other) in [(left, right), (right, left)] {
        if let Place::Constant(value) = other
            && compare_type_name(builder, place, value)
        {
            return;
        }
    }
    let is_blind = !feedback.has_run() || !builder.may_speculate(Reason::Type);
    let may_call = feedback.took(OperatorPath::METAMETHOD)
        || !builder.may_speculate(Reason::Metamethod)
        || builder.request.is_complete && is_blind;
    if may_call && (builder.tags(left) & builder.tags(right)).overlaps(metamethods::OBJECT) {
        if feedback.took(OperatorPath::METAMETHOD) {
            equals_by_metamethod(builder, left, right);
        }
        return compare_generically(builder, left, right);
    }
    for (place, seen) in [(left, feedback.left_tags()), (right, feedback.right_tags())] {
        // A check is worth its risk only where it saves one for each kind of number.
        if !is_blind && seen.is_within(Seen::NUMBER) && builder.tags(place).overlaps(seen) {
            builder.expect_tags(place, seen, Reason::Type);
        }
    }
    let (left, right) = (builder.resolve(left), builder.resolve(right));
    let (left, right) = if builder.tags(right).only().is_some() { (left, right) } else { (right, left) };
    match builder.tags(right).only() {
        Some(tag) => equals_typed(builder, left, right, tag),
        None => equals_untyped(builder, left, right),
    }
}

/// Ends a comparison of two tables, if they are the same or the left has `__eq`.
fn equals_by_metamethod(builder: &mut Builder, left: Place, right: Place) {
    let others = [left, right].map(|place| builder.branch_on_tag(place, Tag::Table)).to_vec();
    let (left, right) = (builder.resolve(left), builder.resolve(right));
    let is_virtual = |place| matches!(place, Place::Object(_));
    if left == right {
        conclude_here(builder, true);
    } else if !is_virtual(left) && !is_virtual(right) {
        let (left, right) = (builder.bits(left), builder.bits(right));
        let same = builder.branch(!Cond::Equal, left, right);
        conclude(builder, same, true);
    }
    compare_by_metamethod(builder, Event::Eq, left, right);
    builder.join(others);
}

fn compare_by_metamethod(builder: &mut Builder, event: Event, left: Place, right: Place) {
    metamethods::call(builder, left, event, &[left, right], |builder, result| jump_on_tags(builder, result, TRUTHY));
}

/// Builds `type(value) == name` as a test of the value's tag, and says whether it was that.
fn compare_type_name(builder: &mut Builder, place: Place, name: Value) -> bool {
    let Place::Tagged(Tag::String, bits) = place else { return false };
    let (node, names) = (&builder.graph[bits], builder.heap.type_names());
    if !matches!(node.op, Op::Load(_)) || builder.graph.constant(node.args[0]) != Some(names.as_ptr() as i64) {
        return false;
    }
    let matching = Tag::ALL.into_iter().filter(|&tag| name.as_string() == Some(names[tag as usize]));
    jump_on_tags(builder, Place::Dynamic(node.args[1], bits), matching.fold(Seen::default(), Seen::with));
    true
}

fn equals_typed(builder: &mut Builder, left: Place, right: Place, tag: Tag) {
    if matches!(tag, Tag::Integer | Tag::Float) {
        let other_kind = builder.branch_on_tag(left, tag);
        compare_numbers(builder, None, left, right);
        builder.resume(other_kind);
        unequal_unless(builder, left, Seen::NUMBER);
        return compare_numbers(builder, None, left, right);
    }
    unequal_unless(builder, left, Seen::of(tag));
    let left = builder.resolve(left);
    if tag <= Tag::True || left == right {
        return conclude_here(builder, true);
    }
    if let Some(unequal) = substring::branch_on_equality(builder, left, right) {
        unequal.into_iter().for_each(|state| conclude(builder, state, false));
        return conclude_here(builder, true);
    }
    let is_virtual = |place| tag != Tag::String && matches!(place, Place::Object(_));
    let lacks_eq = tag != Tag::Table && tag != Tag::Userdata
        || shapes::known_to_lack(builder, left, Event::Eq) && shapes::known_to_lack(builder, right, Event::Eq);
    if lacks_eq && (is_virtual(left) || is_virtual(right)) {
        return conclude_here(builder, false);
    }
    let is_short =
        |place| matches!(place, Place::Constant(value) if value.as_string().is_some_and(|string| string.is_short()));
    let (left_bits, right_bits) = (builder.bits(left), builder.bits(right));
    if lacks_eq && (tag != Tag::String || is_short(left) || is_short(right)) {
        return jump_on(builder, Cond::Equal, left_bits, right_bits);
    }
    let same = builder.branch(!Cond::Equal, left_bits, right_bits);
    conclude(builder, same, true);
    match tag {
        Tag::String => equals_distinct_strings(builder, left, right),
        Tag::Table => {
            shapes::expect_lacking(builder, left, Event::Eq);
            shapes::expect_lacking(builder, right, Event::Eq);
            conclude_here(builder, false);
        }
        _ => equals_without_metamethod(builder, left, right),
    }
}

fn equals_distinct_strings(builder: &mut Builder, left: Place, right: Place) {
    let (left, right) = (builder.bits(left), builder.bits(right));
    let length = builder.ir().load_fixed(Width::U32, fixed(left, layout::STRING_LENGTH));
    let long = builder.branch_with(Cond::BelowEqual, length, MAX_SHORT_STRING as i64);
    conclude_here(builder, false);
    builder.resume_cold(long);
    let (order, zero) = (builder.helper(Helper::CompareStrings, &[left, right]), builder.graph.word(0));
    jump_on(builder, Cond::Equal, order, zero);
}

fn equals_without_metamethod(builder: &mut Builder, left: Place, right: Place) {
    let words = [builder.words(left), builder.words(right)].concat();
    let lacks = builder.runtime(Helper::LackEq, &words);
    builder.guard_nonzero(lacks, Reason::Metamethod);
    conclude_here(builder, false);
}

fn equals_untyped(builder: &mut Builder, left: Place, right: Place) {
    let feedback = builder.op().operator();
    let likely = Seen(feedback.left_tags().0 & feedback.right_tags().0 & !NO_PAYLOAD.0);
    if let Some(tag) = likely.only() {
        let other = builder.branch_on_tag(right, tag);
        equals_typed(builder, left, builder.resolve(right), tag);
        builder.resume(other);
    }
    let ([left_tag, left_bits], [right_tag, right_bits]) = (builder.words(left), builder.words(right));
    let other_tag = builder.branch(Cond::Equal, left_tag, right_tag);
    let (first, floats) =
        (builder.branch_on_tags(left, !NO_PAYLOAD), builder.branch_on_tags(left, !Seen::of(Tag::Float)));
    conclude(builder, first, true);
    let same = builder.branch(!Cond::Equal, left_bits, right_bits);
    conclude(builder, same, true);
    unequal_unless(builder, left, metamethods::OBJECT.with(Tag::String));
    let others = builder.branch_on_tag(left, Tag::String);
    equals_distinct_strings(builder, left, right);
    builder.resume(others);
    equals_without_metamethod(builder, left, right);
    builder.resume(other_tag);
    unequal_unless(builder, left, Seen::NUMBER);
    unequal_unless(builder, right, Seen::NUMBER);
    builder.join(vec![floats]);
    let is_equal = builder.helper(Helper::RawEquals, &[left_tag, left_bits, right_tag, right_bits]);
    jump_on_nonzero(builder, is_equal);
}

/// `left < right`, or `<=`.
pub(super) fn order(builder: &mut Builder, left: Place, right: Place, is_strict: bool) {
    let feedback = builder.op().operator();
    let is_typed = builder.tags(left).is_within(Seen::NUMBER) && builder.tags(right).is_within(Seen::NUMBER);
    let is_blind = builder.lacks_feedback(is_typed || feedback.has_run());
    let seen = if is_blind { [ANY; 2] } else { [feedback.left_tags(), feedback.right_tags()] };
    let (left_tags, right_tags) = (builder.likely_tags(left, seen[0]), builder.likely_tags(right, seen[1]));
    let all = left_tags | right_tags;
    if all == Seen::of(Tag::String) {
        let strings = [left, right].map(|place| builder.unbox(place, Tag::String, Reason::Type));
        let (order, zero) = (builder.helper(Helper::CompareStrings, &strings), builder.graph.word(0));
        return jump_on(builder, if is_strict { Cond::Less } else { Cond::LessEqual }, order, zero);
    }
    let may_fail = !all.is_within(Seen::NUMBER);
    let others = arithmetic::check_numbers(builder, may_fail, [(left, left_tags), (right, right_tags)]);
    compare_numbers(builder, Some(is_strict), left, right);
    builder.join(others);
    if !is_blind && left_tags.contains(Tag::Table) {
        compare_by_metamethod(builder, if is_strict { Event::Lt } else { Event::Le }, left, right);
    }
    compare_generically(builder, left, right);
}

/// Ends a comparison of two numbers: `<`, `<=`, or for `None`, `==`.
fn compare_numbers(builder: &mut Builder, is_strict: Option<bool>, left: Place, right: Place) {
    let (on_integers, on_floats) = match is_strict {
        Some(true) => (Cond::Less, Cond::FloatLess),
        Some(false) => (Cond::LessEqual, Cond::FloatLessEqual),
        None => (Cond::Equal, Cond::FloatEqual),
    };
    let may_fail = !builder.may_speculate(Reason::Number)
        || builder.instruction().opcode == Opcode::EqK && !builder.op().operator().has_run();
    let mut inexact = Vec::new();
    arithmetic::for_each_kind(builder, [left, right], |builder| {
        if builder.is(left, Tag::Integer) && builder.is(right, Tag::Integer) {
            let (left, right) = (builder.bits(left), builder.bits(right));
            return jump_on(builder, on_integers, left, right);
        }
        inexact.extend([left, right].map(|number| check_exact(builder, may_fail, number)));
        let floats = (builder.float(left), builder.float(right));
        jump_on(builder, on_floats, floats.0, floats.1);
    });
    builder.join(inexact);
    let words = [builder.words(left), builder.words(right)].concat();
    let holds = match is_strict {
        Some(is_strict) => {
            let is_strict = builder.graph.word(is_strict.into());
            builder.helper(Helper::CompareNumbers, &[&words[..], &[is_strict]].concat())
        }
        None => builder.helper(Helper::RawEquals, &words),
    };
    jump_on_nonzero(builder, holds);
}

/// Carries on where a number is exactly a float.
pub(super) fn check_exact(builder: &mut Builder, may_fail: bool, place: Place) -> State {
    if !builder.tags(place).contains(Tag::Integer) {
        return State::default();
    }
    let ([tag, bits], integer, zero) =
        (builder.words(place), builder.graph.word(Tag::Integer as i64), builder.graph.word(0));
    let integer = builder.ir().select(Cond::Equal, [tag, integer], bits, zero);
    let shifted = builder.ir().int_with(IntOp::Add, integer, EXACT);
    let range = builder.graph.word(2 * EXACT);
    builder.check(may_fail, Cond::Below, [shifted, range], Reason::Number)
}
