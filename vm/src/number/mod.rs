//! Lua's numbers, apart from the heap: arithmetic, comparison, and conversion from and to text.
//!
//! The compiler's constant folder, the interpreter and the JIT's slow paths all take their meaning from here.

mod arith;
mod compare;
mod parse;
pub mod random;
mod write;

pub use arith::{
    ArithError, ArithOp, arith, float_mod, float_pow, floor_div, floor_mod, shift_left, shift_right, truncated_mod,
};
pub use compare::{equal, float_to_integer, less_equal, less_than};
pub use parse::{is_space, parse};
pub use write::{
    packed_integer, write_exponential, write_fixed, write_float, write_general, write_integer, write_unsigned,
};

/// A Lua number. `==` on this type compares representations; Lua's equality is [`equal`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// A 64-bit integer whose arithmetic wraps around.
    Integer(i64),
    /// An IEEE 754 double.
    Float(f64),
}

impl Number {
    /// The nearest float.
    #[inline(always)]
    pub fn to_float(self) -> f64 {
        match self {
            Number::Integer(integer) => integer as f64,
            Number::Float(float) => float,
        }
    }

    /// The integer with exactly this value, if there is one.
    #[inline(always)]
    pub fn to_integer(self) -> Option<i64> {
        match self {
            Number::Integer(integer) => Some(integer),
            Number::Float(float) => float_to_integer(float),
        }
    }
}

#[cfg(test)]
mod tests;
