//! Comparisons and tests.

use perilune_vm::bytecode::{MAX_SHORT_STRING, Opcode};
use perilune_vm::compiled::Place;
use perilune_vm::object::{Event, Seen, Tag, Value, path};

use super::Builder;
use super::emit::at;
use super::results::Values;
use super::state::State;
use super::types::{ANY, NO_PAYLOAD, TRUTHY, overlap};
use crate::helpers::Helper;
use crate::ir::{Cond, IntOp, Op, Reason, Test, Var, Width};
use crate::layout;

/// The integers up to this size are floats too.
const EXACT: i64 = 1 << 53;
const WITH_EQ: Seen = Seen::of(Tag::Table).with(Tag::Userdata);

impl Builder<'_> {
    /// Ends a path on which the current comparison holds, or does not.
    fn conclude(&mut self, state: State, holds: bool) {
        let instruction = self.instruction();
        let pc = if holds == (instruction.c != 0) { instruction.x as usize } else { self.unit().pc + 1 };
        self.send(state, pc);
    }

    fn conclude_here(&mut self, holds: bool) {
        let state = self.suspend();
        self.conclude(state, holds);
    }

    /// Whether the comparison holds on the path that falls through, which should be the one that is built next.
    fn falls_through_if(&self) -> bool {
        self.instruction().c == 0
    }

    fn jump_on(&mut self, test: impl Into<Test>, left: Var, right: Var) {
        let holds = self.falls_through_if();
        let other = self.branch(if holds { test.into() } else { !test.into() }, left, right);
        self.conclude(other, !holds);
        self.conclude_here(holds);
    }

    fn jump_on_nonzero(&mut self, word: Var) {
        let zero = self.word(0);
        self.jump_on(!Cond::Equal, word, zero);
    }

    /// Ends a comparison that holds if the value has one of `tags`.
    pub(super) fn jump_on_tags(&mut self, place: Place, tags: Seen) {
        let holds = self.falls_through_if();
        let other = self.branch_on_tags(place, if holds { tags } else { Seen(!tags.0) });
        self.conclude(other, !holds);
        self.conclude_here(holds);
    }

    fn compare_generically(&mut self, left: Place, right: Place) {
        let result = self.perform(Values::of(&[left, right]));
        self.jump_on_tags(result, TRUTHY);
    }

    /// Carries on where a value has `tag`. Elsewhere, the comparison does not hold.
    fn unequal_unless(&mut self, place: Place, tags: Seen) {
        let other = self.branch_on_tags(place, tags);
        self.conclude(other, false);
    }

    pub(super) fn equals(&mut self, left: Place, right: Place) {
        let op = self.op();
        match (left, right) {
            (Place::Constant(left), Place::Constant(right)) if !WITH_EQ.contains(left.tag()) => {
                return self.conclude_here(left.raw_equals(right));
            }
            (_, Place::Constant(value)) | (Place::Constant(value), _) if value.tag() <= Tag::True => {
                let other = if right == Place::Constant(value) { left } else { right };
                return self.jump_on_tags(other, Seen::of(value.tag()));
            }
            _ => {}
        }
        self.place_block(self.state.block);
        for (place, other) in [(left, right), (right, left)] {
            if let Place::Constant(value) = other
                && self.compare_type_name(place, value)
            {
                return;
            }
        }
        let is_blind = op.seen.get().is_empty() || self.failures() >= 2;
        let may_call = op.took(path::META) || self.is_generic() || self.request.is_complete && is_blind;
        if may_call && overlap(Seen(self.tags(left).0 & self.tags(right).0), WITH_EQ) {
            return self.compare_generically(left, right);
        }
        for (place, seen) in [(left, op.seen.get()), (right, op.seen_right())] {
            // A check is worth its risk only where it saves one for each kind of number.
            if !is_blind && seen.is_within(Seen::NUMBER) && overlap(self.tags(place), seen) {
                self.expect_tags(place, seen, Reason::Type);
            }
        }
        let (left, right) = (self.resolve(left), self.resolve(right));
        let (left, right) = if self.tags(right).only().is_some() { (left, right) } else { (right, left) };
        match self.tags(right).only() {
            Some(tag) => self.equals_typed(left, right, tag),
            None => self.equals_untyped(left, right),
        }
    }

    /// Builds `type(value) == name` as a test of the value's tag, and says whether it was that.
    fn compare_type_name(&mut self, place: Place, name: Value) -> bool {
        let Place::Tagged(Tag::String, bits) = place else { return false };
        let (node, names) = (&self.graph[bits], self.context.objects.type_names());
        if !matches!(node.op, Op::Load(_)) || self.graph.constant(node.args[0]) != Some(names.as_ptr() as i64) {
            return false;
        }
        let matching = Tag::ALL.into_iter().filter(|&tag| name.as_string() == Some(names[tag as usize]));
        self.jump_on_tags(Place::Dynamic(node.args[1], bits), matching.fold(Seen::default(), Seen::with));
        true
    }

    fn equals_typed(&mut self, left: Place, right: Place, tag: Tag) {
        if matches!(tag, Tag::Integer | Tag::Float) {
            let other_kind = self.branch_on_tag(left, tag);
            self.compare_numbers(None, left, right);
            self.resume(other_kind);
            self.unequal_unless(left, Seen::NUMBER);
            return self.compare_numbers(None, left, right);
        }
        self.unequal_unless(left, Seen::of(tag));
        let left = self.resolve(left);
        if tag <= Tag::True || left == right {
            return self.conclude_here(true);
        }
        let is_virtual = |place| matches!(place, Place::Object(_));
        let lacks_eq = tag != Tag::Table && tag != Tag::Userdata
            || self.known_to_lack(left, Event::Eq) && self.known_to_lack(right, Event::Eq);
        if lacks_eq && (is_virtual(left) || is_virtual(right)) {
            return self.conclude_here(false);
        }
        let is_short = |place| matches!(place, Place::Constant(value) if value.as_string().is_some_and(|string| string.is_short()));
        let (left_bits, right_bits) = (self.bits(left), self.bits(right));
        if lacks_eq && (tag != Tag::String || is_short(left) || is_short(right)) {
            return self.jump_on(Cond::Equal, left_bits, right_bits);
        }
        let same = self.branch(!Cond::Equal, left_bits, right_bits);
        self.conclude(same, true);
        match tag {
            Tag::String => self.equals_distinct_strings(left, right),
            Tag::Table => {
                self.expect_lacking(left, Event::Eq);
                self.expect_lacking(right, Event::Eq);
                self.conclude_here(false);
            }
            _ => self.equals_without_metamethod(left, right),
        }
    }

    fn equals_distinct_strings(&mut self, left: Place, right: Place) {
        let (left, right) = (self.bits(left), self.bits(right));
        let length = self.load_fixed(Width::U32, at(left, layout::STRING_LENGTH));
        let long = self.branch_with(Cond::BelowEqual, length, MAX_SHORT_STRING as i64);
        self.conclude_here(false);
        self.resume_cold(long);
        let (order, zero) = (self.helper(Helper::CompareStrings, &[left, right]), self.word(0));
        self.jump_on(Cond::Equal, order, zero);
    }

    fn equals_without_metamethod(&mut self, left: Place, right: Place) {
        let words = [self.words(left), self.words(right)].concat();
        let lacks = self.runtime(Helper::LackEq, &words);
        self.guard_with(!Cond::Equal, lacks, 0, Reason::Metatable);
        self.conclude_here(false);
    }

    fn equals_untyped(&mut self, left: Place, right: Place) {
        let op = self.op();
        let likely = Seen(op.seen.get().0 & op.seen_right().0 & !NO_PAYLOAD.0);
        if let Some(tag) = likely.only() {
            let other = self.branch_on_tag(right, tag);
            self.equals_typed(left, self.resolve(right), tag);
            self.resume(other);
        }
        let ([left_tag, left_bits], [right_tag, right_bits]) = (self.words(left), self.words(right));
        let other_tag = self.branch(Cond::Equal, left_tag, right_tag);
        let (first, floats) =
            (self.branch_on_tags(left, Seen(!NO_PAYLOAD.0)), self.branch_on_tags(left, Seen(!Seen::of(Tag::Float).0)));
        self.conclude(first, true);
        let same = self.branch(!Cond::Equal, left_bits, right_bits);
        self.conclude(same, true);
        self.unequal_unless(left, WITH_EQ.with(Tag::String));
        let others = self.branch_on_tag(left, Tag::String);
        self.equals_distinct_strings(left, right);
        self.resume(others);
        self.equals_without_metamethod(left, right);
        self.resume(other_tag);
        self.unequal_unless(left, Seen::NUMBER);
        self.unequal_unless(right, Seen::NUMBER);
        let mixed = self.suspend();
        self.join(vec![floats, mixed]);
        let is_equal = self.helper(Helper::RawEquals, &[left_tag, left_bits, right_tag, right_bits]);
        self.jump_on_nonzero(is_equal);
    }

    /// `left < right`, or `<=`.
    pub(super) fn order(&mut self, left: Place, right: Place, is_strict: bool) {
        let op = self.op();
        let is_typed = self.tags(left).is_within(Seen::NUMBER) && self.tags(right).is_within(Seen::NUMBER);
        let is_blind = self.lacks_feedback(is_typed || !op.seen.get().is_empty());
        let seen = if is_blind { [ANY; 2] } else { [op.seen.get(), op.seen_right()] };
        let (left_tags, right_tags) = (self.likely_tags(left, seen[0]), self.likely_tags(right, seen[1]));
        let all = Seen(left_tags.0 | right_tags.0);
        if all == Seen::of(Tag::String) {
            let strings = [left, right].map(|place| self.unbox(place, Tag::String, Reason::Type));
            let (order, zero) = (self.helper(Helper::CompareStrings, &strings), self.word(0));
            return self.jump_on(if is_strict { Cond::Less } else { Cond::LessEqual }, order, zero);
        }
        let may_fail = !all.is_within(Seen::NUMBER);
        let others = [(left, left_tags), (right, right_tags)]
            .map(|(place, tags)| self.check_tags(may_fail, place, Seen(tags.0 & Seen::NUMBER.0), Reason::Type));
        self.compare_numbers(Some(is_strict), left, right);
        self.join(others.into());
        self.compare_generically(left, right);
    }

    /// Ends a comparison of two numbers: `<`, `<=`, or for `None`, `==`.
    fn compare_numbers(&mut self, is_strict: Option<bool>, left: Place, right: Place) {
        let (on_integers, on_floats) = match is_strict {
            Some(true) => (Cond::Less, Cond::FloatLess),
            Some(false) => (Cond::LessEqual, Cond::FloatLessEqual),
            None => (Cond::Equal, Cond::FloatEqual),
        };
        if self.tags(left).contains(Tag::Integer) && self.tags(right).contains(Tag::Integer) {
            let floats = vec![self.branch_on_tag(left, Tag::Integer), self.branch_on_tag(right, Tag::Integer)];
            let (left, right) = (self.bits(left), self.bits(right));
            self.jump_on(on_integers, left, right);
            self.join(floats);
        }
        let may_fail =
            self.failures() > 0 || self.instruction().opcode == Opcode::EqK && self.op().seen.get().is_empty();
        let inexact = vec![self.check_exact(may_fail, left), self.check_exact(may_fail, right)];
        let floats = (self.float(left), self.float(right));
        self.jump_on(on_floats, floats.0, floats.1);
        self.join(inexact);
        let words = [self.words(left), self.words(right)].concat();
        let holds = match is_strict {
            Some(is_strict) => {
                let is_strict = self.word(is_strict.into());
                self.helper(Helper::CompareNumbers, &[&words[..], &[is_strict]].concat())
            }
            None => self.helper(Helper::RawEquals, &words),
        };
        self.jump_on_nonzero(holds);
    }

    /// Carries on where a number is exactly a float.
    pub(super) fn check_exact(&mut self, may_fail: bool, place: Place) -> State {
        if !self.tags(place).contains(Tag::Integer) {
            return State::default();
        }
        let ([tag, bits], integer, zero) = (self.words(place), self.word(Tag::Integer as i64), self.word(0));
        let integer = self.select(Cond::Equal, [tag, integer], bits, zero);
        let shifted = self.int_with(IntOp::Add, integer, EXACT);
        let high = self.int_with(IntOp::Shr, shifted, (EXACT.ilog2() + 1).into());
        self.check(may_fail, Cond::Equal, [high, zero], Reason::Number)
    }
}
