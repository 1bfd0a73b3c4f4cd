//! Exact comparison of integers with floats, which never rounds an integer to a float that differs from it.

use super::Number::{self, Float, Integer};

/// The least float above every integer. Its negation is the least integer.
const TWO_TO_63: f64 = 9_223_372_036_854_775_808.0;

/// The integer with exactly this value, if there is one.
#[inline(always)]
pub fn float_to_integer(float: f64) -> Option<i64> {
    let integer = float as i64;
    // The cast saturates, and `i64::MAX` rounds back up to 2^63.
    (integer as f64 == float && integer != i64::MAX).then_some(integer)
}

// Rounding is monotonic, so an integer's nearest float orders it against every float but that one.
// In a tie the float is integral and converts exactly, unless it is 2^63.

/// Lua's `<`.
#[inline(always)]
pub fn less_than(left: Number, right: Number) -> bool {
    match (left, right) {
        (Integer(a), Integer(b)) => a < b,
        (Float(a), Float(b)) => a < b,
        (Integer(a), Float(b)) if a as f64 == b => b == TWO_TO_63 || a < b as i64,
        (Integer(a), Float(b)) => (a as f64) < b,
        (Float(a), Integer(b)) if a == b as f64 => a != TWO_TO_63 && (a as i64) < b,
        (Float(a), Integer(b)) => a < b as f64,
    }
}

/// Lua's `<=`.
#[inline(always)]
pub fn less_equal(left: Number, right: Number) -> bool {
    match (left, right) {
        (Integer(a), Integer(b)) => a <= b,
        (Float(a), Float(b)) => a <= b,
        (Integer(a), Float(b)) if a as f64 == b => a <= b as i64,
        (Integer(a), Float(b)) => (a as f64) < b,
        (Float(a), Integer(b)) if a == b as f64 => a != TWO_TO_63 && a as i64 <= b,
        (Float(a), Integer(b)) => a < b as f64,
    }
}

/// Lua's `==`.
#[inline(always)]
pub fn equal(left: Number, right: Number) -> bool {
    match (left, right) {
        (Integer(a), Integer(b)) => a == b,
        (Float(a), Float(b)) => a == b,
        (Integer(integer), Float(float)) | (Float(float), Integer(integer)) => float_to_integer(float) == Some(integer),
    }
}
