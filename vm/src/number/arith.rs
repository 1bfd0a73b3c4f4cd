//! The arithmetic and bitwise operators on numbers.

use super::Number::{self, Float, Integer};

/// An arithmetic or bitwise operator. The unary ones ignore their second operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum ArithOp {
    /// `a + b`
    Add,
    /// `a - b`
    Sub,
    /// `a * b`
    Mul,
    /// `a % b`
    Mod,
    /// `a ^ b`
    Pow,
    /// `a / b`
    Div,
    /// `a // b`
    FloorDiv,
    /// `a & b`
    BitAnd,
    /// `a | b`
    BitOr,
    /// `a ~ b`
    BitXor,
    /// `a << b`
    Shl,
    /// `a >> b`
    Shr,
    /// `-a`
    Neg,
    /// `~a`
    BitNot,
}

/// Why an operator has no result for two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArithError {
    /// An integer `//` by zero.
    DivideByZero,
    /// An integer `%` by zero.
    ModuloByZero,
    /// A bitwise operand is a float without an exact integer value.
    NoIntegerRepresentation,
}

impl ArithError {
    /// Lua's message for this error.
    pub fn message(self) -> &'static str {
        match self {
            ArithError::DivideByZero => "attempt to divide by zero",
            ArithError::ModuloByZero => "attempt to perform 'n%0'",
            ArithError::NoIntegerRepresentation => "number has no integer representation",
        }
    }
}

/// Applies `op`. With a constant `op` this inlines to that operator alone.
#[cfg_attr(debug_build, inline)]
#[cfg_attr(not(debug_build), inline(always))]
pub fn arith(op: ArithOp, left: Number, right: Number) -> Result<Number, ArithError> {
    let bits = |number: Number| number.to_integer().ok_or(ArithError::NoIntegerRepresentation);
    Ok(match (op, left, right) {
        (ArithOp::Add, Integer(a), Integer(b)) => Integer(a.wrapping_add(b)),
        (ArithOp::Add, ..) => Float(left.to_float() + right.to_float()),
        (ArithOp::Sub, Integer(a), Integer(b)) => Integer(a.wrapping_sub(b)),
        (ArithOp::Sub, ..) => Float(left.to_float() - right.to_float()),
        (ArithOp::Mul, Integer(a), Integer(b)) => Integer(a.wrapping_mul(b)),
        (ArithOp::Mul, ..) => Float(left.to_float() * right.to_float()),
        (ArithOp::Mod, Integer(_), Integer(0)) => return Err(ArithError::ModuloByZero),
        (ArithOp::Mod, Integer(a), Integer(b)) => Integer(floor_mod(a, b)),
        (ArithOp::Mod, ..) => Float(float_mod(left.to_float(), right.to_float())),
        (ArithOp::Pow, ..) => Float(float_pow(left.to_float(), right.to_float())),
        (ArithOp::Div, ..) => Float(left.to_float() / right.to_float()),
        (ArithOp::FloorDiv, Integer(_), Integer(0)) => return Err(ArithError::DivideByZero),
        (ArithOp::FloorDiv, Integer(a), Integer(b)) => Integer(floor_div(a, b)),
        (ArithOp::FloorDiv, ..) => Float((left.to_float() / right.to_float()).floor()),
        (ArithOp::BitAnd, ..) => Integer(bits(left)? & bits(right)?),
        (ArithOp::BitOr, ..) => Integer(bits(left)? | bits(right)?),
        (ArithOp::BitXor, ..) => Integer(bits(left)? ^ bits(right)?),
        (ArithOp::Shl, ..) => Integer(shift_left(bits(left)?, bits(right)?)),
        (ArithOp::Shr, ..) => Integer(shift_right(bits(left)?, bits(right)?)),
        (ArithOp::Neg, Integer(a), _) => Integer(a.wrapping_neg()),
        (ArithOp::Neg, Float(a), _) => Float(-a),
        (ArithOp::BitNot, ..) => Integer(!bits(left)?),
    })
}

/// The quotient rounded towards minus infinity. The divisor must not be zero.
#[inline(always)]
pub fn floor_div(dividend: i64, divisor: i64) -> i64 {
    let quotient = dividend.wrapping_div(divisor);
    if (dividend ^ divisor) < 0 && quotient.wrapping_mul(divisor) != dividend { quotient - 1 } else { quotient }
}

/// The remainder of [`floor_div`], which has the divisor's sign. The divisor must not be zero.
#[inline(always)]
pub fn floor_mod(dividend: i64, divisor: i64) -> i64 {
    let remainder = dividend.wrapping_rem(divisor);
    if remainder != 0 && (remainder ^ divisor) < 0 { remainder + divisor } else { remainder }
}

/// C's `fmod`, whose result has the sign of the dividend.
#[inline]
pub fn truncated_mod(dividend: f64, divisor: f64) -> f64 {
    let (magnitude, unit) = (dividend.abs(), divisor.abs());
    if magnitude < unit {
        return dividend;
    }
    let quotient = magnitude / unit;
    if quotient < (1u64 << 52) as f64 {
        // The quotient is right or one too large, and either way what is left is a float. So this is as exact as `fmod`.
        let rest = (-(quotient as i64) as f64).mul_add(unit, magnitude);
        return if rest < 0.0 { rest + unit } else { rest }.copysign(dividend);
    }
    match (super::float_to_integer(dividend), super::float_to_integer(divisor)) {
        (Some(a), Some(b)) if b > 0 => ((a % b) as f64).copysign(dividend),
        _ => dividend % divisor,
    }
}

/// `%` on floats.
#[inline]
pub fn float_mod(dividend: f64, divisor: f64) -> f64 {
    let remainder = truncated_mod(dividend, divisor);
    if (remainder > 0.0 && divisor < 0.0) || (remainder < 0.0 && divisor > 0.0) {
        remainder + divisor
    } else {
        remainder
    }
}

/// `^` on floats.
#[inline]
pub fn float_pow(base: f64, exponent: f64) -> f64 {
    if exponent == 2.0 { base * base } else { base.powf(exponent) }
}

/// A logical shift; a negative `count` shifts right.
#[inline(always)]
pub fn shift_left(value: i64, count: i64) -> i64 {
    match count {
        0..=63 => value << count,
        -63..=-1 => (value as u64 >> -count) as i64,
        _ => 0,
    }
}

/// A logical shift; a negative `count` shifts left.
#[inline(always)]
pub fn shift_right(value: i64, count: i64) -> i64 {
    match count {
        0..=63 => (value as u64 >> count) as i64,
        -63..=-1 => value << -count,
        _ => 0,
    }
}
