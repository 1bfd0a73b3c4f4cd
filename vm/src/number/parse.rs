//! Lua's conversion from text to a number, shared by the lexer, `tonumber` and string coercion.

use super::Number;
use super::write::{POWERS_OF_TEN, shift_rounding};

/// Whether C's `isspace` holds, which unlike Rust's includes the vertical tab.
#[inline]
pub const fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Reads a numeral with an optional sign and surrounding white space.
///
/// A decimal integer that overflows becomes a float, and a hexadecimal one wraps around.
#[inline]
pub fn parse(text: &[u8]) -> Option<Number> {
    short_decimal(text).or_else(|| any_numeral(text))
}

/// The commonest numerals: a few digits, perhaps with a point. So few are exact as a float, and so is the power of ten, so
/// their quotient is rounded correctly.
#[inline]
fn short_decimal(text: &[u8]) -> Option<Number> {
    const MAX_LENGTH: usize = 15;
    if text.len() > MAX_LENGTH || !text.first()?.is_ascii_digit() {
        return None;
    }
    let (mut digits, mut decimals) = (0, None);
    for (index, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' if decimals.is_none() => decimals = Some(text.len() - 1 - index),
            _ => return None,
        }
    }
    Some(decimals.map_or(Number::Integer(digits), |decimals| {
        Number::Float(digits as f64 / POWERS_OF_TEN[decimals] as i64 as f64)
    }))
}

fn any_numeral(text: &[u8]) -> Option<Number> {
    let start = text.iter().position(|&byte| !is_space(byte))?;
    let end = text.iter().rposition(|&byte| !is_space(byte))?;
    let (negative, numeral) = split_sign(&text[start..=end]);
    let magnitude = match numeral {
        [b'0', b'x' | b'X', digits @ ..] => hexadecimal(digits)?,
        _ => decimal(numeral, negative)?,
    };
    Some(match magnitude {
        Number::Integer(integer) if negative => Number::Integer(integer.wrapping_neg()),
        Number::Float(float) if negative => Number::Float(-float),
        _ => magnitude,
    })
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

fn decimal(numeral: &[u8], negative: bool) -> Option<Number> {
    // This keeps out what Rust would accept and Lua does not: a second sign, "inf" and "nan".
    if !matches!(numeral.first()?, b'0'..=b'9' | b'.') {
        return None;
    }
    let integer = numeral.iter().try_fold(0u64, |total, &byte| {
        byte.is_ascii_digit().then_some(())?;
        total.checked_mul(10)?.checked_add(u64::from(byte - b'0'))
    });
    match integer {
        Some(integer) if integer <= i64::MAX as u64 + u64::from(negative) => Some(Number::Integer(integer as i64)),
        _ => str::from_utf8(numeral).ok()?.parse().ok().map(Number::Float),
    }
}

fn hexadecimal(numeral: &[u8]) -> Option<Number> {
    let digit = |byte: u8| char::from(byte).to_digit(16).map(u64::from);
    if let Some(integer) = numeral.iter().try_fold(0u64, |total, &byte| Some(total << 4 | digit(byte)?)) {
        return (!numeral.is_empty()).then_some(Number::Integer(integer as i64));
    }
    let (digits, mut exponent) = match numeral.iter().position(|byte| matches!(byte, b'p' | b'P')) {
        Some(at) => (&numeral[..at], binary_exponent(&numeral[at + 1..])?),
        None => (numeral, 0),
    };
    let (mut mantissa, mut after_point, mut any_digit) = (0u64, false, false);
    for &byte in digits {
        if byte == b'.' && !after_point {
            after_point = true;
            continue;
        }
        let digit = digit(byte)?;
        any_digit = true;
        if mantissa >> 60 == 0 {
            mantissa = mantissa << 4 | digit;
        } else {
            // Digits far below the precision matter only in that they break a tie.
            mantissa |= u64::from(digit != 0);
            exponent += 4;
        }
        if after_point {
            exponent -= 4;
        }
    }
    any_digit.then(|| Number::Float(nearest_float(mantissa, exponent)))
}

fn binary_exponent(text: &[u8]) -> Option<i64> {
    const BEYOND_ANY_FLOAT: i64 = 1 << 56;
    let (negative, digits) = split_sign(text);
    if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let magnitude = digits.iter().fold(0, |total, &byte| (total * 10 + i64::from(byte - b'0')).min(BEYOND_ANY_FLOAT));
    Some(if negative { -magnitude } else { magnitude })
}

/// `mantissa * 2^exponent`, rounded once, to even.
fn nearest_float(mantissa: u64, exponent: i64) -> f64 {
    if mantissa == 0 {
        return 0.0;
    }
    let leading_exponent = exponent + i64::from(mantissa.ilog2());
    if leading_exponent > 1023 {
        return f64::INFINITY;
    }
    if leading_exponent < -1075 {
        return 0.0;
    }
    let unit_exponent = (leading_exponent - 52).max(-1074);
    let units = match unit_exponent - exponent {
        dropped @ 1.. => shift_rounding(u128::from(mantissa), dropped as u32) as u64,
        added => mantissa << -added,
    };
    // The leading bit of `units`, and any carry out of it, lands in the exponent field, where it belongs.
    f64::from_bits((((unit_exponent + 1074) as u64) << 52) + units)
}
