//! Numbers as decimal text, digit for digit what C's `printf` gives.
//!
//! Floats of everyday size are scaled exactly in 128-bit integers. The rest go through `core::fmt`, which is as exact
//! and slower. Both round ties to even.

use std::io::Write;

use crate::packed::Packed;
use crate::version::LuaVersion;

/// So many significant digits identify every float.
const ALL_DIGITS: usize = 17;

pub(super) const POWERS_OF_TEN: [u64; 20] = {
    let mut powers = [1; 20];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// The two digits of each number below 100, with the first in the low byte.
static DIGIT_PAIRS: [u16; 100] = {
    let mut pairs = [0; 100];
    let mut index = 0;
    while index < pairs.len() {
        pairs[index] = u16::from_le_bytes([b'0' + index as u8 / 10, b'0' + index as u8 % 10]);
        index += 1;
    }
    pairs
};

/// The four digits of a value below 10^4, with the first in the low byte.
#[inline(always)]
fn four_digits(value: u32) -> u64 {
    u64::from(DIGIT_PAIRS[value as usize / 100]) | u64::from(DIGIT_PAIRS[value as usize % 100]) << 16
}

/// The same for eight.
#[inline(always)]
fn eight_digits(value: u32) -> u64 {
    four_digits(value / 10_000) | four_digits(value % 10_000) << 32
}

/// `value` with zeros in front up to `least_digits`, which is from 1 to 16. It is below 10^16.
#[inline(always)]
fn packed_digits(value: u64, least_digits: usize) -> Packed {
    // The length does not wait for the digits, since whatever is written next waits for it.
    let length = |fewest: usize| {
        let exceeds = |digits: usize| usize::from(value >= POWERS_OF_TEN[digits]);
        least_digits.max(fewest + exceeds(fewest) + exceeds(fewest + 1) + exceeds(fewest + 2))
    };
    if value < POWERS_OF_TEN[4] && least_digits <= 4 {
        return Packed::from_end_of_word(four_digits(value as u32) << 32, length(1));
    }
    if (POWERS_OF_TEN[4]..POWERS_OF_TEN[8]).contains(&value) && least_digits <= 8 {
        return Packed::from_end_of_word(eight_digits(value as u32), length(5));
    }
    let (first, last) = ((value / POWERS_OF_TEN[8]) as u32, (value % POWERS_OF_TEN[8]) as u32);
    let digits = u128::from(eight_digits(first)) | u128::from(eight_digits(last)) << 64;
    Packed::from_end(digits, least_digits.max((value | 1).ilog10() as usize + 1))
}

/// An integer as `tostring` shows it, if it has at most 15 digits.
#[inline(always)]
pub fn packed_integer(value: i64) -> Option<Packed> {
    let digits = (value.unsigned_abs() < POWERS_OF_TEN[15]).then(|| packed_digits(value.unsigned_abs(), 1))?;
    if value < 0 { Packed::from_parts(b'-'.into(), 1).join(digits) } else { Some(digits) }
}

/// Appends an integer as `tostring` shows it.
#[inline]
pub fn write_integer(out: &mut Vec<u8>, value: i64) {
    if value < 0 {
        out.push(b'-');
    }
    write_unsigned(out, value.unsigned_abs(), 1);
}

/// Appends `value` with zeros in front up to `least_digits`, which is at least 1.
pub fn write_unsigned(out: &mut Vec<u8>, mut value: u64, mut least_digits: usize) {
    const LIMIT: u64 = POWERS_OF_TEN[Packed::CAPACITY];
    if value >= LIMIT || least_digits > Packed::CAPACITY {
        write_unsigned(out, value / LIMIT, least_digits.saturating_sub(Packed::CAPACITY).max(1));
        (value, least_digits) = (value % LIMIT, Packed::CAPACITY);
    }
    packed_digits(value, least_digits).append_to(out);
}

/// Appends a float as `tostring` shows it: as by `%g`, with `.0` if that looks like an integer.
pub fn write_float(out: &mut Vec<u8>, value: f64, version: LuaVersion) {
    if value.is_sign_negative() {
        out.push(b'-');
    }
    let (magnitude, rules) = (value.abs(), version.rules());
    if let Some(whole) = whole_below(magnitude, rules.float_digits) {
        write_unsigned(out, whole, 1);
        out.extend_from_slice(b".0");
    } else if magnitude.is_finite() {
        let start = out.len();
        let is_cut_short = rules.floats_read_back && !reads_back(magnitude, rules.float_digits);
        write_general(out, magnitude, if is_cut_short { ALL_DIGITS } else { rules.float_digits }, false);
        if out[start..].iter().all(u8::is_ascii_digit) {
            out.extend_from_slice(b".0");
        }
    } else {
        out.extend_from_slice(if value.is_nan() { b"nan" } else { b"inf" });
    }
}

/// Whether so many significant digits, at most 15, identify a finite, non-negative float.
fn reads_back(magnitude: f64, digits: usize) -> bool {
    match scale_to_precision(magnitude, digits) {
        // Both are exact as floats, so their quotient is rounded as reading the digits would be.
        Some((scaled, decimals)) => scaled as f64 / POWERS_OF_TEN[decimals] as f64 == magnitude,
        None => format!("{magnitude:.0$e}", digits - 1).parse() == Ok(magnitude),
    }
}

/// Appends a finite, non-negative float as `%.{decimals}f` does.
pub fn write_fixed(out: &mut Vec<u8>, magnitude: f64, decimals: usize) {
    match scale(magnitude, decimals) {
        Some(scaled) => write_scaled(out, scaled, decimals),
        None => write!(out, "{magnitude:.decimals$}").expect("a Vec accepts every write"),
    }
}

/// Appends a finite, non-negative float as `%.{decimals}e` does, and returns the exponent shown.
pub fn write_exponential(out: &mut Vec<u8>, magnitude: f64, decimals: usize) -> i32 {
    let exponent = match scale_to_precision(magnitude, decimals + 1) {
        Some((scaled, scale)) => {
            write_scaled(out, scaled, decimals);
            decimals as i32 - scale as i32
        }
        None => write_any_mantissa(out, magnitude, decimals),
    };
    out.extend_from_slice(if exponent < 0 { b"e-" } else { b"e+" });
    write_unsigned(out, exponent.unsigned_abs().into(), 2);
    exponent
}

/// Appends what `%e` shows before its `e`, and returns the exponent.
fn write_any_mantissa(out: &mut Vec<u8>, magnitude: f64, decimals: usize) -> i32 {
    write!(out, "{magnitude:.decimals$e}").expect("a Vec accepts every write");
    let marker = out.iter().rposition(|&byte| byte == b'e').expect("the exponent was just written");
    let sign = if out[marker + 1] == b'-' { -1 } else { 1 };
    sign * out.drain(marker..).filter(u8::is_ascii_digit).fold(0, |size, byte| size * 10 + i32::from(byte - b'0'))
}

/// Appends a finite, non-negative float as `%.{precision}g` does. `precision` is at least 1.
pub fn write_general(out: &mut Vec<u8>, magnitude: f64, precision: usize, keep_zeros: bool) {
    if !keep_zeros && let Some(whole) = whole_below(magnitude, precision) {
        return write_unsigned(out, whole, 1);
    }
    if let Some((scaled, decimals)) = scale_to_precision(magnitude, precision) {
        let (scaled, decimals) = if keep_zeros { (scaled, decimals) } else { without_final_zeros(scaled, decimals) };
        return write_scaled(out, scaled, decimals);
    }
    let start = out.len();
    let exponent = write_exponential(out, magnitude, precision - 1);
    if (-4..precision as i32).contains(&exponent) {
        out.truncate(start);
        write_fixed(out, magnitude, (precision as i32 - 1 - exponent) as usize);
    }
    if !keep_zeros && out[start..].contains(&b'.') {
        let end = out[start..].iter().position(|&byte| byte == b'e').map_or(out.len(), |at| start + at);
        let mut kept = end;
        while out[kept - 1] == b'0' {
            kept -= 1;
        }
        kept -= usize::from(out[kept - 1] == b'.');
        out.drain(kept..end);
    }
}

/// A non-negative float as an integer, if it is one of at most so many digits.
#[inline]
fn whole_below(magnitude: f64, digits: usize) -> Option<u64> {
    let whole = magnitude as i64;
    (whole as f64 == magnitude && (whole as u64) < POWERS_OF_TEN[digits.min(18)]).then_some(whole as u64)
}

/// Appends `scaled / 10^decimals`. There are at most 19 decimals.
fn write_scaled(out: &mut Vec<u8>, scaled: u64, decimals: usize) {
    write_unsigned(out, scaled / POWERS_OF_TEN[decimals], 1);
    if decimals > 0 {
        out.push(b'.');
        write_unsigned(out, scaled % POWERS_OF_TEN[decimals], decimals);
    }
}

/// The same number with as few decimals as it needs.
fn without_final_zeros(mut scaled: u64, mut decimals: usize) -> (u64, usize) {
    if decimals > 0 && scaled.is_multiple_of(10) {
        for zeros in [16, 8, 4, 2, 1] {
            if decimals >= zeros && scaled.is_multiple_of(POWERS_OF_TEN[zeros]) {
                (scaled, decimals) = (scaled / POWERS_OF_TEN[zeros], decimals - zeros);
            }
        }
    }
    (scaled, decimals)
}

/// The float rounded to `precision` digits and how many of them are decimals, if `%g` would show no exponent.
fn scale_to_precision(magnitude: f64, precision: usize) -> Option<(u64, usize)> {
    let limit = *POWERS_OF_TEN.get(precision)?;
    if !(1e-4..1e19).contains(&magnitude) {
        return None;
    }
    // 1233 / 4096 is just below log10(2), so this is the decimal exponent or one less.
    let exponent = ((((magnitude.to_bits() >> 52) as i32 - 1023) * 1233) >> 12).max(-4);
    let mut decimals = usize::try_from(precision as i32 - 1 - exponent).ok()?;
    loop {
        let scaled = scale(magnitude, decimals)?;
        if scaled < limit {
            return Some((scaled, decimals));
        }
        decimals = decimals.checked_sub(1)?;
    }
}

/// `magnitude * 10^decimals` rounded to an integer, if that can be had exactly and cheaply.
fn scale(magnitude: f64, decimals: usize) -> Option<u64> {
    let bits = magnitude.to_bits();
    let mantissa = bits & ((1 << 52) - 1) | 1 << 52;
    let product = u128::from(mantissa) * u128::from(*POWERS_OF_TEN.get(decimals)?);
    match 1075 - (bits >> 52) as i32 {
        shift @ 1..128 => shift_rounding(product, shift as u32).try_into().ok(),
        128.. => Some(0),
        _ => None,
    }
}

/// `value / 2^count`, with ties rounded to even. `count` is from 1 to 127.
pub(super) fn shift_rounding(value: u128, count: u32) -> u128 {
    let (quotient, remainder) = (value >> count, value & ((1 << count) - 1));
    quotient + u128::from(remainder + (quotient & 1) > 1 << (count - 1))
}
