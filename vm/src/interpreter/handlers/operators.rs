//! Arithmetic, comparisons, `#` and `..`.

use super::table_in;
use crate::interpreter::access::is_long_string;
use crate::interpreter::machine::{Machine, Step, Stop};
use crate::number::ArithOp::{self, BitAnd, BitNot, BitOr, BitXor, FloorDiv, Mod, Pow, Shl, Shr};
use crate::number::{self, Number};
use crate::object::{Event, OperatorPath, Tag, Value};

/// What a comparison asks.
#[derive(Clone, Copy)]
pub(super) enum Order {
    Less,
    LessOrEqual,
}

impl Order {
    #[inline(always)]
    fn holds<T: PartialOrd>(self, left: T, right: T) -> bool {
        match self {
            Self::Less => left < right,
            Self::LessOrEqual => left <= right,
        }
    }
}

/// Where an operator finds an operand.
#[derive(Clone, Copy)]
pub(super) enum Source {
    A,
    B,
    C,
    Constant,
    /// The constant of an opcode that takes only integers.
    Integer,
}

/// Two numbers as floats, if it is plain to see that both are exact.
#[inline(always)]
fn exact_floats(left: Value, right: Value) -> Option<(f64, f64)> {
    let exact = |integer: Value| i32::try_from(integer.bits() as i64).ok().map(f64::from);
    match (left.tag(), right.tag()) {
        (Tag::Float, Tag::Integer) => left.as_float().zip(exact(right)),
        (Tag::Integer, Tag::Float) => exact(left).zip(right.as_float()),
        _ => left.as_float().zip(right.as_float()),
    }
}

impl<const PROFILE: bool, const HOOKED: bool> Machine<'_, PROFILE, HOOKED> {
    #[inline(always)]
    pub(super) fn see_operands(&self, left: Value, right: Value) {
        if PROFILE {
            self.op.operator().record_operands(left, right);
        }
    }

    #[inline(always)]
    fn read(&self, source: Source) -> Value {
        match source {
            Source::A => self.a(),
            Source::B => self.b(),
            Source::C => self.c(),
            Source::Constant => self.constant(),
            Source::Integer => (self.constant().bits() as i64).into(),
        }
    }

    /// Reads two floats again. The first reads went to integer registers, and moving them over would take longer.
    #[inline(always)]
    fn read_floats(&self, left: Source, right: Source) -> (f64, f64) {
        std::hint::black_box(());
        (f64::from_bits(self.read(left).bits()), f64::from_bits(self.read(right).bits()))
    }

    /// `R[a] = R[b] operator source`. The source has the operands the other way round if it `is_flipped`.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn arithmetic(&mut self, operator: ArithOp, source: Source, is_flipped: bool) -> Step {
        let (left, right) = (self.b(), self.read(source));
        self.see_operands(left, right);
        let divides = matches!(operator, Mod | FloorDiv);
        let is_bitwise = matches!(operator, BitAnd | BitOr | BitXor | Shl | Shr | BitNot);
        if operator == Pow {
            if let Some((base, 2.0)) = exact_floats(left, right) {
                return self.give(number::float_pow(base, 2.0).into());
            }
            self.needs_call()?;
        }
        if let (Some(left), Some(right)) = (left.as_integer(), right.as_integer())
            && let Ok(result) = number::arith(operator, Number::Integer(left), Number::Integer(right))
        {
            if PROFILE && divides && left >> 32 != 0 {
                self.op.operator().take(if left < 0 { OperatorPath::NEGATIVE } else { OperatorPath::WIDE });
            }
            return self.give(result.into());
        }
        if divides || is_bitwise {
            self.needs_call()?;
        }
        if (left.tag(), right.tag()) == (Tag::Float, Tag::Float)
            && let (left, right) = self.read_floats(Source::B, source)
            && let Ok(result) = number::arith(operator, Number::Float(left), Number::Float(right))
        {
            return self.give(result.into());
        }
        if let Some((left, right)) = exact_floats(left, right)
            && let Ok(result) = number::arith(operator, Number::Float(left), Number::Float(right))
        {
            return self.give(result.into());
        }
        self.needs_call()?;
        if let (Some(left), Some(right)) = (left.as_number(), right.as_number())
            && let Ok(result) = number::arith(operator, left, right)
        {
            return self.give(result.into());
        }
        if PROFILE {
            self.op.operator().record_metamethod(left, right);
        }
        let (left, right) = if is_flipped { (right, left) } else { (left, right) };
        let result = self.slowly(|context, _| context.arithmetic(operator, left, right))?;
        self.give(result)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn compare(&mut self, first: Source, order: Order, second: Source) -> Step {
        let (left, right) = (self.read(first), self.read(second));
        self.see_operands(left, right);
        if let (Some(left), Some(right)) = (left.as_integer(), right.as_integer()) {
            return self.jump_if(order.holds(left, right));
        }
        if (left.tag(), right.tag()) == (Tag::Float, Tag::Float) {
            let (left, right) = self.read_floats(first, second);
            return self.jump_if(order.holds(left, right));
        }
        if let Some((left, right)) = exact_floats(left, right) {
            return self.jump_if(order.holds(left, right));
        }
        self.needs_call()?;
        if PROFILE {
            self.op.record_receiver(&[left, right]);
        }
        let holds = self.slowly(|context, _| match order {
            Order::Less => context.less_than(left, right),
            Order::LessOrEqual => context.less_equal(left, right),
        })?;
        self.jump_if(holds)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn equal(&mut self) -> Step {
        let (left, right) = (self.a(), self.b());
        self.see_operands(left, right);
        if left.tag() != right.tag() {
            return self.equal_without_metamethods(left, right);
        }
        let is_equal = match left.tag() {
            Tag::Integer => left.bits() == right.bits(),
            Tag::Float => left.as_float() == right.as_float(),
            _ if left.is_identical(right) => true,
            Tag::Table | Tag::Userdata => {
                (self.may_have_eq(left)? || self.may_have_eq(right)?)
                    && self.slowly(|context, op| context.equals_at(op, left, right))?
            }
            _ => {
                is_long_string(left)
                    && self.slowly(|context, _| context.check_halt().map(|()| left.raw_equals(right)))?
            }
        };
        self.jump_if(is_equal)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn equal_constant(&mut self) -> Step {
        let (left, right) = (self.a(), self.constant());
        self.see_operands(left, right);
        if left.tag() == right.tag() && right.tag() != Tag::Float {
            return self.jump_if(right.is_identical(left));
        }
        self.equal_without_metamethods(left, right)
    }

    #[inline(always)]
    fn may_have_eq(&self, value: Value) -> Result<bool, Stop> {
        let Ok(table) = table_in(value) else { return Ok(true) };
        Ok(!self.lacks(table, Event::Eq)?)
    }

    /// `==` on two floats, or on values with different tags.
    #[inline(always)]
    fn equal_without_metamethods(&mut self, left: Value, right: Value) -> Step {
        let (Some(left_number), Some(right_number)) = (left.as_number(), right.as_number()) else {
            return self.jump_if(false);
        };
        if let Some((left, right)) = exact_floats(left, right) {
            return self.jump_if(left == right);
        }
        self.needs_call()?;
        self.jump_if(number::equal(left_number, right_number))
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn length(&mut self) -> Step {
        let value = self.b();
        if PROFILE {
            self.op.operator().record_left(value);
        }
        if let Ok(table) = table_in(value)
            && (table.metatable.get().is_none() || !Self::RECORDS_MISSES && self.lacks(table, Event::Len)?)
        {
            let length = i64::from(table.length.get());
            if length == 0 || table.get_item(length).is_some_and(|last| !last.is_nil()) {
                return self.give(length.into());
            }
            self.needs_call()?;
            return self.give(table.border().into());
        }
        let length = match value.as_string() {
            Some(string) => (string.bytes().len() as i64).into(),
            None => self.slowly(|context, op| context.length_at(op, value))?,
        };
        self.give(length)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn concat(&mut self) -> Step {
        self.needs_call()?;
        let registers = self.frame.registers(self.op.b, self.op.c.get());
        let operands = registers.slots(0, self.op.c.get().into());
        if PROFILE {
            self.op.operator().record_pieces(operands);
        }
        let result = self.slowly(|context, _| context.concat(operands))?;
        self.give(result)
    }
}
