//! Arithmetic, bitwise operators and concatenation.

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::{Place, Watch};
use perilune_vm::number::{self, ArithOp};
use perilune_vm::object::{Seen, Slot, Tag, path};

use super::Builder;
use super::results::Values;
use super::state::constant;
use super::types::overlap;
use crate::helpers::Helper;
use crate::ir::{Cond, FloatOp, IntOp, Op, Reason, Rep, Rounding, Var};

const INTEGER: Seen = Seen::of(Tag::Integer);
const TEXT: Seen = Seen::NUMBER.with(Tag::String);

impl Builder<'_> {
    pub(super) fn arithmetic(&mut self, left: Place, right: Place) {
        let (op, instruction) = (self.op(), self.instruction());
        let Some(operator) = instruction.opcode.operator() else { unreachable!("the instruction is an operator") };
        if let (Place::Constant(left), Place::Constant(right)) = (left, right)
            && let Some(Ok(result)) =
                left.as_number().zip(right.as_number()).map(|(left, right)| number::arith(operator, left, right))
        {
            return self.finish(constant(result));
        }
        let is_typed = self.tags(left).is_within(Seen::NUMBER) && self.tags(right).is_within(Seen::NUMBER);
        let is_blind = self.lacks_feedback(is_typed || !op.seen.get().is_empty());
        let (left_tags, right_tags) = match is_blind {
            true => (self.tags(left), self.tags(right)),
            false => (self.likely_tags(left, op.seen.get()), self.likely_tags(right, op.seen_right())),
        };
        let may_fail = is_blind || op.took(path::META) || !Seen(left_tags.0 | right_tags.0).is_within(Seen::NUMBER);
        let mut others = Vec::new();
        if overlap(left_tags, Seen::NUMBER) && overlap(right_tags, Seen::NUMBER) {
            for (place, tags) in [(left, left_tags), (right, right_tags)] {
                others.push(self.check_tags(may_fail, place, Seen(tags.0 & Seen::NUMBER.0), Reason::Type));
            }
            self.on_numbers(operator, left, right, may_fail, &mut others);
        } else {
            others.push(self.suspend());
        }
        self.join(others);
        let is_flipped = matches!(instruction.opcode, Opcode::AddK | Opcode::MulK) && instruction.c != 0;
        let operands = if is_flipped { [right, left] } else { [left, right] };
        let shape = self
            .context
            .objects
            .shapes
            .existing(op.x.get())
            .filter(|_| left_tags == Seen::of(Tag::Table) && self.failures() == 0);
        let is_first = !is_flipped || self.numbers_lack_metatable();
        match is_first.then(|| self.known_metamethod(left, shape, operator.into())).flatten() {
            Some(handler) => self.finish_with_metamethod(handler, &operands),
            None => self.finish_generically(&operands),
        }
    }

    /// Whether numbers have no metatable. If so, the code relies on that.
    pub(super) fn numbers_lack_metatable(&mut self) -> bool {
        let is_bare = self.context.objects.type_metatable(Tag::Integer).is_none();
        if is_bare && !self.state.is_dead {
            self.assume(Watch::TypeMetatables);
        }
        is_bare
    }

    /// Ends the outcomes on two numbers. If `may_fail`, those that throw go to `others` instead of being exits.
    fn on_numbers(
        &mut self,
        operator: ArithOp,
        left: Place,
        right: Place,
        may_fail: bool,
        others: &mut Vec<super::State>,
    ) {
        use ArithOp::*;
        let is_bitwise = matches!(operator, BitAnd | BitOr | BitXor | Shl | Shr | BitNot);
        if is_bitwise && !may_fail {
            let [left, right] = [left, right].map(|place| self.exact_integer(place));
            let result = self.on_integers(operator, left, right);
            return self.finish(Place::Tagged(Tag::Integer, result));
        }
        if !matches!(operator, Div | Pow) && overlap(self.tags(left), INTEGER) && overlap(self.tags(right), INTEGER) {
            let floats = vec![self.branch_on_tags(left, INTEGER), self.branch_on_tags(right, INTEGER)];
            let (left, right) = (self.bits(left), self.bits(right));
            if matches!(operator, Mod | FloorDiv) {
                let zero = self.word(0);
                others.push(self.check(may_fail, !Cond::Equal, [right, zero], Reason::Number));
            }
            let result = self.on_integers(operator, left, right);
            self.finish(Place::Tagged(Tag::Integer, result));
            self.join(floats);
        }
        if is_bitwise {
            return others.push(self.suspend());
        }
        let (left, right) = (self.float(left), self.float(right));
        let result = self.on_floats(operator, left, right);
        self.finish(Place::Tagged(Tag::Float, result));
    }

    /// A number as the integer that it equals, or an exit.
    pub(super) fn exact_integer(&mut self, place: Place) -> Var {
        match self.resolve(place) {
            place if self.is(place, Tag::Integer) => self.bits(place),
            Place::Dynamic(tag, bits) => {
                // Converts a float, or a harmless zero in place of an integer, so that there is no branch.
                let (integer, zero) = (self.word(Tag::Integer as i64), self.word(0));
                let float = self.select(Cond::Equal, [tag, integer], zero, bits);
                let float = self.pure(Op::BitsFloat, &[float], Rep::Float);
                let converted = self.float_to_int(float);
                self.select(Cond::Equal, [tag, integer], bits, converted)
            }
            place => {
                let float = self.float(place);
                self.float_to_int(float)
            }
        }
    }

    fn on_integers(&mut self, operator: ArithOp, left: Var, right: Var) -> Var {
        let zero = self.word(0);
        match operator {
            ArithOp::Add => self.int(IntOp::Add, left, right),
            ArithOp::Sub => self.int(IntOp::Sub, left, right),
            ArithOp::Mul => self.int(IntOp::Mul, left, right),
            ArithOp::BitAnd => self.int(IntOp::And, left, right),
            ArithOp::BitOr => self.int(IntOp::Or, left, right),
            ArithOp::BitXor => self.int(IntOp::Xor, left, right),
            ArithOp::Neg => self.int(IntOp::Sub, zero, left),
            ArithOp::BitNot => self.int_with(IntOp::Xor, left, -1),
            ArithOp::Shl => self.shift(IntOp::Shl, IntOp::Shr, left, right),
            ArithOp::Shr => self.shift(IntOp::Shr, IntOp::Shl, left, right),
            ArithOp::Mod | ArithOp::FloorDiv => self.divide(operator == ArithOp::Mod, left, right),
            ArithOp::Div | ArithOp::Pow => unreachable!("these work on floats"),
        }
    }

    /// Lua's shifts: a negative count goes the other way, and a large one leaves nothing.
    fn shift(&mut self, forwards: IntOp, backwards: IntOp, value: Var, count: Var) -> Var {
        let (zero, width) = (self.word(0), self.word(64));
        let negated = self.int(IntOp::Sub, zero, count);
        let (forwards, backwards) = (self.int(forwards, value, count), self.int(backwards, value, negated));
        let otherwise = self.select(Cond::Below, [negated, width], backwards, zero);
        self.select(Cond::Below, [count, width], forwards, otherwise)
    }

    pub(super) fn real_op(&mut self, op: FloatOp, left: Var, right: Var) -> Var {
        self.pure(Op::Real(op), &[left, right], Rep::Float)
    }

    pub(super) fn round(&mut self, rounding: Rounding, float: Var) -> Var {
        let op = match rounding {
            _ if std::arch::is_x86_feature_detected!("sse4.1") => Op::Round(rounding),
            Rounding::Down => Op::Helper(Helper::Floor),
            Rounding::Up => Op::Helper(Helper::Ceil),
        };
        self.pure(op, &[float], Rep::Float)
    }

    fn on_floats(&mut self, operator: ArithOp, left: Var, right: Var) -> Var {
        let known = if let Op::Float(bits) = self.graph[right].op { f64::from_bits(bits) } else { f64::NAN };
        let is_power_of_two = known.is_normal() && known.to_bits() << 12 == 0 && known.recip().is_normal();
        match operator {
            ArithOp::Add => self.real_op(FloatOp::Add, left, right),
            ArithOp::Sub => self.real_op(FloatOp::Sub, left, right),
            ArithOp::Mul => self.real_op(FloatOp::Mul, left, right),
            ArithOp::Div if is_power_of_two => {
                let reciprocal = self.real(known.recip());
                self.real_op(FloatOp::Mul, left, reciprocal)
            }
            ArithOp::Div => self.real_op(FloatOp::Div, left, right),
            ArithOp::FloorDiv => {
                let quotient = self.on_floats(ArithOp::Div, left, right);
                self.round(Rounding::Down, quotient)
            }
            ArithOp::Pow if known == 2.0 => self.real_op(FloatOp::Mul, left, left),
            ArithOp::Pow => self.pure(Op::Helper(Helper::Pow), &[left, right], Rep::Float),
            ArithOp::Mod => self.pure(Op::Helper(Helper::FloatMod), &[left, right], Rep::Float),
            _ => {
                let sign = self.real(-0.0);
                self.real_op(FloatOp::Xor, left, sign)
            }
        }
    }

    pub(super) fn concat(&mut self, operands: Vec<Place>) {
        let seen = self.op().seen.get();
        if self.lacks_feedback(!seen.is_empty()) || !seen.is_within(TEXT) || self.failures() > 0 {
            return self.finish_generically(&operands);
        }
        let joined = self.join_text(&operands);
        self.finish(joined);
    }

    /// `..` on strings and numbers, or an exit.
    pub(super) fn join_text(&mut self, operands: &[Place]) -> Place {
        let known = |place: &Place| if let Place::Constant(value) = *place { Some(Slot::new(value)) } else { None };
        if let Some(values) = operands.iter().map(known).collect::<Option<Vec<_>>>()
            && values.iter().all(|value| value.get().as_string().is_none_or(|string| string.length < 128))
            && let Some(Ok(joined)) = self.context.objects.try_join(&values)
        {
            // Nothing else holds this string.
            self.built.kept.push(joined.into());
            return constant(joined);
        }
        let (slots, count) = self.store_outgoing(self.extent(), Values::of(operands));
        let joined = self.runtime(Helper::Join, &[slots, count]);
        self.guard_with(!Cond::Equal, joined, 0, Reason::Type);
        Place::Tagged(Tag::String, joined)
    }
}
