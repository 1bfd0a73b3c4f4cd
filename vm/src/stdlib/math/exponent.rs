//! `math.frexp` and `math.ldexp`.

use crate::native::{Call, NativeResult};

const EXPONENT_SHIFT: u32 = 52;
const EXPONENT_BIAS: i64 = 1023;

/// 2 to a power in the range of normal floats.
fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + EXPONENT_BIAS) as u64) << EXPONENT_SHIFT)
}

/// A fraction from a half up to 1, and the power of two that scales it to `float`.
fn split(float: f64) -> (f64, i64) {
    if float == 0.0 || !float.is_finite() {
        return (float, 0);
    }
    let lift = if float.is_normal() { 0 } else { 64 };
    let bits = (float * power_of_two(lift)).to_bits();
    let exponent = (bits >> EXPONENT_SHIFT & 0x7ff) as i64 - (EXPONENT_BIAS - 1);
    (f64::from_bits(bits.wrapping_sub((exponent as u64) << EXPONENT_SHIFT)), exponent - lift)
}

pub(super) fn frexp(call: &mut Call) -> NativeResult {
    let (fraction, exponent) = split(call.float(1)?);
    call.ret_all(&[fraction.into(), exponent.into()])
}

pub(super) fn ldexp(call: &mut Call) -> NativeResult {
    let (fraction, exponent) = split(call.float(1)?);
    let exponent = (exponent + i64::from(call.integer(2)? as i32)).clamp(-2000, 2000);
    // The first product is exact, so the result is rounded once.
    call.ret(fraction * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2))
}
