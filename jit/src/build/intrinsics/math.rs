//! `math`.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Intrinsic, Seen, Tag};

use crate::build::Builder;
use crate::helpers::Helper;
use crate::ir::{Cond, FloatOp, IntOp, Op, Reason, Rep, Rounding};

impl Builder<'_> {
    pub(super) fn round_to_integer(&mut self, number: Place, is_down: bool) {
        let number = self.expect_tags(number, Seen::NUMBER, Reason::Argument);
        let integers = self.branch_on_tag(number, Tag::Float);
        let float = self.float(number);
        let rounded = self.round(if is_down { Rounding::Down } else { Rounding::Up }, float);
        let integer = self.float_to_int(rounded);
        self.give(&[Place::Tagged(Tag::Integer, integer)]);
        self.resume(integers);
        self.give(&[self.resolve(number)]);
    }

    /// Guards an argument to be a number of the kind that the call has given.
    fn like_result(&mut self, number: Place) -> Place {
        let seen = Seen(self.op().seen.get().0 & Seen::NUMBER.0);
        let is_likely = self.failures() == 0 && self.tags(number).0 & seen.0 != 0;
        self.expect_tags(number, if is_likely { seen } else { Seen::NUMBER }, Reason::Argument)
    }

    pub(super) fn absolute(&mut self, number: Place) {
        let number = self.like_result(number);
        let floats = self.branch_on_tag(number, Tag::Integer);
        let (integer, zero) = (self.bits(number), self.word(0));
        let negated = self.int(IntOp::Sub, zero, integer);
        let magnitude = self.select(Cond::Less, [integer, zero], negated, integer);
        self.give(&[Place::Tagged(Tag::Integer, magnitude)]);
        self.resume(floats);
        let (float, mask) = (self.float(number), self.real(f64::from_bits(u64::MAX >> 1)));
        let magnitude = self.real_op(FloatOp::And, float, mask);
        self.give(&[Place::Tagged(Tag::Float, magnitude)]);
    }

    /// `math.min` or `math.max`, which keeps the first unless the second is beyond it.
    pub(super) fn extreme(&mut self, first: Place, second: Place, is_max: bool) {
        let [first, second] = [first, second].map(|number| self.like_result(number));
        let ordered = if is_max { [first, second] } else { [second, first] };
        let floats = vec![self.branch_on_tag(first, Tag::Integer), self.branch_on_tag(second, Tag::Integer)];
        let (operands, [kept, beyond]) =
            (ordered.map(|number| self.bits(number)), [first, second].map(|number| self.bits(number)));
        let integer = self.select(Cond::Less, operands, beyond, kept);
        self.give(&[Place::Tagged(Tag::Integer, integer)]);
        self.join(floats);
        self.check_exact(false, first);
        self.check_exact(false, second);
        let [low, high] = ordered.map(|number| self.float(number));
        let stays = self.branch(Cond::FloatLess, low, high);
        self.give(&[second]);
        self.resume(stays);
        self.give(&[first]);
    }

    /// The same for more numbers, if they are all of one kind.
    pub(super) fn extreme_of_many(&mut self, numbers: &[Place], is_max: bool) {
        let Some(tag @ (Tag::Integer | Tag::Float)) = self.op().seen.get().only().filter(|_| self.failures() == 0)
        else {
            return;
        };
        if !numbers.iter().all(|&number| self.tags(number).contains(tag)) {
            return;
        }
        let mut best = self.expect(numbers[0], tag, Reason::Argument);
        for &number in &numbers[1..] {
            let number = self.expect(number, tag, Reason::Argument);
            let ordered = if is_max { [best, number] } else { [number, best] };
            let (cond, operands) = match tag {
                Tag::Float => (Cond::FloatLess, ordered.map(|number| self.float(number))),
                _ => (Cond::Less, ordered.map(|number| self.bits(number))),
            };
            let [kept, beyond] = [best, number].map(|number| self.bits(number));
            best = Place::Tagged(tag, self.select(cond, operands, beyond, kept));
        }
        self.give(&[best]);
    }

    pub(super) fn random_float(&mut self) {
        let bits = self.runtime(Helper::RandomFloat, &[]);
        self.give(&[Place::Tagged(Tag::Float, bits)]);
    }

    pub(super) fn random_integer(&mut self, low: Place, high: Place) {
        let [low, high] = [low, high].map(|bound| self.integer_argument(bound));
        self.guard(Cond::LessEqual, low, high, Reason::Argument);
        let limit = self.int(IntOp::Sub, high, low);
        let offset = self.runtime(Helper::RandomUpTo, &[limit]);
        let integer = self.int(IntOp::Add, offset, low);
        self.give(&[Place::Tagged(Tag::Integer, integer)]);
    }

    pub(super) fn real_function(&mut self, function: Intrinsic, number: Place) {
        let number = self.expect_tags(number, Seen::NUMBER, Reason::Argument);
        let op = match function {
            Intrinsic::MathSin => Op::Helper(Helper::Sin),
            Intrinsic::MathCos => Op::Helper(Helper::Cos),
            Intrinsic::MathExp => Op::Helper(Helper::Exp),
            Intrinsic::MathLog => Op::Helper(Helper::Log),
            _ => Op::Sqrt,
        };
        let float = self.float(number);
        let result = self.pure(op, &[float], Rep::Float);
        self.give(&[Place::Tagged(Tag::Float, result)]);
    }
}
