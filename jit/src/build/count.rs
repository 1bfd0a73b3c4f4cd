//! The instructions of numeric `for` loops, and what they prove of their indices.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Seen, Tag};

use super::Builder;
use super::results::Values;
use super::state::constant;
use super::types::NOT_NIL;
use crate::helpers::Helper;
use crate::ir::{Cond, FloatOp, IntOp, Op, Reason, Var};

impl Builder<'_> {
    pub(super) fn start_numeric_loop(&mut self) {
        let (op, a) = (self.op(), self.instruction().a);
        let [start, limit, step] = [a, a + 1, a + 2].map(|register| self.get(register));
        let is_typed = [start, limit, step].iter().all(|&place| self.tags(place).is_within(Seen::NUMBER));
        let is_blind = self.lacks_feedback(is_typed || !op.seen.get().is_empty());
        let likely = [(start, op.seen.get()), (limit, op.seen_right()), (step, op.seen.get())]
            .map(|(place, seen)| (place, self.likely_tags(place, seen)));
        let (is_integral, is_real) = (
            [0, 2].iter().all(|&index| likely[index].1 == Seen::of(Tag::Integer)),
            [0, 2].iter().any(|&index| likely[index].1 == Seen::of(Tag::Float)),
        );
        let prepared =
            if !is_blind && (is_integral || is_real) && likely.iter().all(|entry| entry.1.is_within(Seen::NUMBER)) {
                let numbers = likely.map(|(place, tags)| self.expect_tags(place, tags, Reason::Type));
                if is_integral { self.start_integer_loop(numbers) } else { self.start_float_loop(numbers) }
            } else {
                let first = self.perform(Values::of(&[start, limit, step]));
                let skipped = self.branch_on_tags(first, NOT_NIL);
                self.leave_loop(skipped);
                let values = self.take(Values::open(first), 3);
                [values[0], values[1], values[2]]
            };
        (a..).zip(prepared).for_each(|(register, value)| self.set(register, value));
        self.set(a + 3, prepared[0]);
        self.next();
    }

    fn start_integer_loop(&mut self, [start, limit, step]: [Place; 3]) -> [Place; 3] {
        let (first, stride) = (self.bits(start), self.bits(step));
        let last =
            if let Some(direction @ (1 | -1)) = self.graph.constant(stride).filter(|_| self.is(limit, Tag::Integer)) {
                let last = self.bits(limit);
                let skipped = if direction > 0 {
                    self.branch(Cond::LessEqual, first, last)
                } else {
                    self.branch(Cond::LessEqual, last, first)
                };
                self.leave_loop(skipped);
                limit
            } else {
                self.guard_with(!Cond::Equal, stride, 0, Reason::Number);
                let [tag, bits] = self.words(limit);
                let tag = self.helper(Helper::LastLoopValue, &[first, tag, bits, stride]);
                let last = self.returned(tag);
                let skipped = self.branch_on_tag(last, Tag::Integer);
                self.leave_loop(skipped);
                self.resolve(last)
            };
        [start, last, step]
    }

    /// The two floats that must be in order for a loop with this step to go on.
    fn float_bounds(&mut self, index: Var, limit: Var, step: Var) -> [Var; 2] {
        // Negating both turns a loop that counts down into one that counts up.
        let sign = self.real(-0.0);
        let sign = match self.graph[step].op {
            Op::Float(bits) => {
                return if f64::from_bits(bits) > 0.0 { [index, limit] } else { [limit, index] };
            }
            _ => self.real_op(FloatOp::And, step, sign),
        };
        [index, limit].map(|float| self.real_op(FloatOp::Xor, float, sign))
    }

    fn start_float_loop(&mut self, numbers: [Place; 3]) -> [Place; 3] {
        let ([start, limit, step], zero) = (numbers.map(|number| self.float(number)), self.real(0.0));
        let magnitude = self.real(f64::from_bits(u64::MAX >> 1));
        let magnitude = if let Op::Float(bits) = self.graph[step].op {
            self.real(f64::from_bits(bits).abs())
        } else {
            self.real_op(FloatOp::And, step, magnitude)
        };
        self.guard(Cond::FloatLess, zero, magnitude, Reason::Number);
        let [low, high] = self.float_bounds(start, limit, step);
        let skipped = self.branch(!Cond::FloatLess, high, low);
        self.leave_loop(skipped);
        [start, limit, step].map(|float| Place::Tagged(Tag::Float, float))
    }

    /// Before the first turn of a numeric loop whose state starts at register `a`, computes what its steps compare with.
    pub(super) fn prepare_steps(&mut self, a: u16) {
        if let [last, step] = [a + 1, a + 2].map(|register| self.get(register))
            && self.is(last, Tag::Integer)
            && self.is(step, Tag::Integer)
        {
            let [last, step] = [last, step].map(|place| self.bits(place));
            self.int(IntOp::Add, last, step);
        }
    }

    /// Notes the bounds of a numeric loop's `index`, if it counts up by one from a constant.
    pub(super) fn note_counter(&mut self, a: u16, index: Place) {
        if let (Place::Tagged(Tag::Integer, index), Place::Constant(first)) = (index, self.get(a))
            && let (Some(first), Place::Tagged(Tag::Integer, last)) = (first.as_integer(), self.get(a + 1))
            && self.get(a + 2) == constant(1)
        {
            self.counters.insert(index, (first, last));
        }
    }

    /// Whether `index` is known to lie from 0 to below `length`, by the loop that counts it.
    pub(super) fn is_counted_within(&self, index: Var, length: Var) -> bool {
        let (counter, ahead) = self.split_sum(index);
        let Some(&(first, last)) = self.counters.get(&counter) else { return false };
        let ((measured, beyond), is_small) = (self.split_sum(last), |amount: i64| i32::try_from(amount).is_ok());
        measured == length
            && [first, ahead, beyond].into_iter().all(is_small)
            && first + ahead >= 0
            && beyond + ahead < 0
    }

    pub(super) fn step_numeric_loop(&mut self) {
        let (a, body, after) = (self.instruction().a, self.instruction().x as usize, self.unit().pc + 1);
        let places = [a, a + 1, a + 2].map(|register| self.get(register));
        let go_round = |builder: &mut Self, done, index| {
            builder.send(done, after);
            builder.set(a, index);
            builder.set(a + 3, index);
            builder.goto(body);
        };
        let floats = self.branch_on_tag(places[2], Tag::Integer);
        if !self.state.is_dead {
            let [index, last, step] = places.map(|place| self.bits(place));
            // Stepping first lets the test be the jump back. Both sums may wrap around.
            let (index, end) = (self.int(IntOp::Add, index, step), self.int(IntOp::Add, last, step));
            let done = self.branch(!Cond::Equal, index, end);
            go_round(self, done, Place::Tagged(Tag::Integer, index));
        }
        self.resume(floats);
        let [index, limit, step] = places.map(|place| {
            let payload = self.payload(place);
            self.float(Place::Tagged(Tag::Float, payload))
        });
        let index = self.real_op(FloatOp::Add, index, step);
        let [low, high] = self.float_bounds(index, limit, step);
        let done = self.branch(Cond::FloatLessEqual, low, high);
        go_round(self, done, Place::Tagged(Tag::Float, index));
    }
}
