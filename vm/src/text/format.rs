//! The directives of `string.format`, which write what C's `printf` writes on Linux.

use std::io::Write;

use crate::number;

/// The most bytes that a directive writes for anything but a string.
pub const MAX_ITEM: usize = 420;

/// The most flags and digits that may stand between a `%` and its letter.
const MAX_MODIFIERS: usize = 20;

const LEFT: u8 = 1;
const PLUS: u8 = 2;
const SPACE: u8 = 4;
const ALTERNATE: u8 = 8;
const ZERO: u8 = 16;

/// What a directive takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversion {
    /// `%c`
    Byte,
    /// `%d`, `%i`, `%u`, `%o`, `%x` and `%X`
    Integer,
    /// `%a`, `%e`, `%f`, `%g`, `%A`, `%E` and `%G`
    Float,
    /// `%p`
    Pointer,
    /// `%q`
    Literal,
    /// `%s`
    Text,
}

/// One `%` directive.
#[derive(Clone, Copy, Debug)]
pub struct Directive {
    /// What it takes.
    pub conversion: Conversion,
    /// How many bytes of the format it spans after its `%`.
    pub length: u8,
    letter: u8,
    flags: u8,
    width: u8,
    precision: Option<u8>,
}

/// A stretch of a format.
#[derive(Clone, Copy, Debug)]
pub enum Part<'a> {
    Literal(&'a [u8]),
    Directive(Directive),
    /// A malformed directive. It is the last part.
    Invalid,
}

/// The parts of a format, in order.
pub fn parts(mut format: &[u8]) -> impl Iterator<Item = Part<'_>> {
    std::iter::from_fn(move || {
        let (part, length) = match format {
            [] => return None,
            [b'%', b'%', ..] => (Part::Literal(b"%"), 2),
            [b'%', rest @ ..] => match Directive::parse(rest) {
                Ok(directive) => (Part::Directive(directive), 1 + usize::from(directive.length)),
                Err(_) => (Part::Invalid, format.len()),
            },
            _ => {
                let length = format.iter().take_while(|&&byte| byte != b'%').count();
                (Part::Literal(&format[..length]), length)
            }
        };
        format = &format[length..];
        Some(part)
    })
}

impl Directive {
    /// Reads the directive that starts `format`, just after a `%`. The error is Lua's message.
    #[inline]
    pub fn parse(format: &[u8]) -> Result<Directive, String> {
        let modifiers = format.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b' ' | b'#' | b'.'));
        let modifiers = modifiers.take(MAX_MODIFIERS + 1).count();
        if modifiers > MAX_MODIFIERS {
            return Err("invalid format (too long)".into());
        }
        let letter = format.get(modifiers).copied().unwrap_or(0);
        let shown = || String::from_utf8_lossy(&format[..modifiers + usize::from(letter != 0)]);
        let (conversion, allowed_flags) = match letter {
            b'c' => (Conversion::Byte, LEFT),
            b'd' | b'i' => (Conversion::Integer, LEFT | PLUS | SPACE | ZERO),
            b'u' => (Conversion::Integer, LEFT | ZERO),
            b'o' | b'x' | b'X' => (Conversion::Integer, LEFT | ALTERNATE | ZERO),
            b'a' | b'A' | b'e' | b'E' | b'f' | b'g' | b'G' => (Conversion::Float, u8::MAX),
            b'p' => (Conversion::Pointer, LEFT),
            b'q' if modifiers > 0 => return Err("specifier '%q' cannot have modifiers".into()),
            b'q' => (Conversion::Literal, 0),
            b's' => (Conversion::Text, LEFT),
            _ => return Err(format!("invalid conversion '%{}' to 'format'", shown())),
        };
        let mut directive =
            Directive { conversion, length: modifiers as u8 + 1, letter, flags: 0, width: 0, precision: None };
        if modifiers > 0 && !(directive.read_modifiers(&format[..modifiers]) && directive.flags & !allowed_flags == 0) {
            return Err(format!("invalid conversion specification: '%{}'", shown()));
        }
        Ok(directive)
    }

    /// Reads flags, width and precision, and tells whether they were all there was.
    fn read_modifiers(&mut self, mut rest: &[u8]) -> bool {
        while let Some(flag) = rest.first().and_then(|byte| b"-+ #0".iter().position(|flag| flag == byte)) {
            self.flags |= 1 << flag;
            rest = &rest[1..];
        }
        (self.width, rest) = two_digits(rest);
        if let (Some(after_point), false) = (rest.strip_prefix(b"."), matches!(self.letter, b'c' | b'p')) {
            let (precision, after) = two_digits(after_point);
            (self.precision, rest) = (Some(precision), after);
        }
        rest.is_empty()
    }

    /// Whether it has flags, a width or a precision.
    pub fn has_modifiers(&self) -> bool {
        self.length > 1
    }

    /// Whether it shows its value as `..` does.
    pub fn is_plain(&self) -> bool {
        !self.has_modifiers() && matches!(self.letter, b's' | b'd' | b'i')
    }

    /// Appends `text`, cut to the precision and padded to the width.
    pub fn write_text(&self, out: &mut Vec<u8>, text: &[u8]) {
        let start = out.len();
        out.extend_from_slice(&text[..self.precision.map_or(text.len(), |most| text.len().min(most.into()))]);
        self.pad(out, start, None);
    }

    /// Appends an integer.
    pub fn write_integer(&self, out: &mut Vec<u8>, value: i64) {
        let start = out.len();
        let signed = matches!(self.letter, b'd' | b'i');
        if signed {
            self.write_sign(out, value < 0);
        } else if self.has(ALTERNATE) && value != 0 && self.letter != b'o' {
            out.extend_from_slice(&[b'0', self.letter]);
        }
        let digits = out.len();
        match self.letter {
            _ if value == 0 && self.precision == Some(0) => {}
            b'o' => write_in_bits(out, value as u64, 3, b"01234567"),
            b'x' => write_in_bits(out, value as u64, 4, b"0123456789abcdef"),
            b'X' => write_in_bits(out, value as u64, 4, b"0123456789ABCDEF"),
            _ => number::write_unsigned(out, if signed { value.unsigned_abs() } else { value as u64 }, 1),
        }
        if let Some(precision) = self.precision {
            insert(out, digits, b'0', usize::from(precision).saturating_sub(out.len() - digits));
        }
        if self.has(ALTERNATE) && self.letter == b'o' && out.get(digits) != Some(&b'0') {
            out.insert(digits, b'0');
        }
        self.pad(out, start, self.precision.is_none().then_some(digits));
    }

    /// Appends a float.
    pub fn write_float(&self, out: &mut Vec<u8>, value: f64) {
        let start = out.len();
        self.write_sign(out, value.is_sign_negative());
        let mut digits = out.len();
        let precision = usize::from(self.precision.unwrap_or(6));
        match self.letter.to_ascii_lowercase() {
            _ if value.is_nan() => out.extend_from_slice(b"nan"),
            _ if value.is_infinite() => out.extend_from_slice(b"inf"),
            b'f' => number::write_fixed(out, value.abs(), precision),
            b'e' => _ = number::write_exponential(out, value.abs(), precision),
            b'g' => number::write_general(out, value.abs(), precision.max(1), self.has(ALTERNATE)),
            _ => {
                digits += "0x".len();
                write_hexadecimal(out, value.abs(), self.precision.map(usize::from));
            }
        }
        if self.has(ALTERNATE) && value.is_finite() && !out[digits..].contains(&b'.') {
            out.insert(digits + out[digits..].iter().take_while(|byte| byte.is_ascii_digit()).count(), b'.');
        }
        if self.letter.is_ascii_uppercase() {
            out[start..].make_ascii_uppercase();
        }
        self.pad(out, start, value.is_finite().then_some(digits));
    }

    fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    fn write_sign(&self, out: &mut Vec<u8>, negative: bool) {
        if negative {
            out.push(b'-');
        } else if self.has(PLUS | SPACE) {
            out.push(if self.has(PLUS) { b'+' } else { b' ' });
        }
    }

    /// Widens what was written since `start`. Zeros may go in front of `digits`, if it is given.
    #[inline]
    fn pad(&self, out: &mut Vec<u8>, start: usize, digits: Option<usize>) {
        let missing = usize::from(self.width).saturating_sub(out.len() - start);
        match digits {
            _ if missing == 0 => {}
            _ if self.has(LEFT) => out.resize(out.len() + missing, b' '),
            Some(digits) if self.has(ZERO) => insert(out, digits, b'0', missing),
            _ => insert(out, start, b' ', missing),
        }
    }
}

fn two_digits(text: &[u8]) -> (u8, &[u8]) {
    let (digits, rest) = text.split_at(text.iter().take(2).take_while(|byte| byte.is_ascii_digit()).count());
    (digits.iter().fold(0, |total, digit| total * 10 + (digit - b'0')), rest)
}

fn insert(out: &mut Vec<u8>, at: usize, byte: u8, count: usize) {
    let end = out.len();
    out.resize(end + count, byte);
    out.copy_within(at..end, at + count);
    out[at..at + count].fill(byte);
}

/// Appends `value` in the base that has `bits` bits to a digit.
/// Appends an address as `%p` does.
pub fn write_address(out: &mut Vec<u8>, address: usize) {
    out.extend_from_slice(b"0x");
    write_in_bits(out, address as u64, 4, b"0123456789abcdef");
}

#[inline]
fn write_in_bits(out: &mut Vec<u8>, value: u64, bits: u32, alphabet: &[u8]) {
    let last_place = value.checked_ilog2().unwrap_or(0) / bits;
    out.extend((0..=last_place).rev().map(|place| alphabet[(value >> (place * bits)) as usize & (alphabet.len() - 1)]));
}

/// Appends a finite, non-negative float as `%a` does.
fn write_hexadecimal(out: &mut Vec<u8>, magnitude: f64, precision: Option<usize>) {
    const DIGITS: usize = 13;
    let (biased, fraction) = ((magnitude.to_bits() >> 52) as i32, magnitude.to_bits() & ((1 << 52) - 1));
    let exponent = if magnitude == 0.0 { 0 } else { biased.max(1) - 1023 };
    let mut mantissa = u64::from(biased != 0) << 52 | fraction;
    let shown = precision.unwrap_or(DIGITS.saturating_sub(fraction.trailing_zeros() as usize / 4));
    if shown < DIGITS {
        let dropped = 4 * (DIGITS - shown);
        mantissa += (1 << (dropped - 1)) - 1 + (mantissa >> dropped & 1);
    }
    out.extend_from_slice(&[b'0', b'x', b'0' + (mantissa >> 52) as u8]);
    if shown > 0 {
        out.push(b'.');
        let end = out.len() + shown;
        write!(out, "{:013x}", mantissa & ((1 << 52) - 1)).expect("a Vec accepts every write");
        out.resize(end, b'0');
    }
    write!(out, "p{exponent:+}").expect("a Vec accepts every write");
}

/// Appends a numeral that Lua reads back as exactly `value`.
pub fn write_number_literal(out: &mut Vec<u8>, value: number::Number) {
    match value {
        // In decimal it would be read as a float and then negated.
        number::Number::Integer(i64::MIN) => out.extend_from_slice(b"0x8000000000000000"),
        number::Number::Integer(integer) => number::write_integer(out, integer),
        number::Number::Float(float) if float.is_nan() => out.extend_from_slice(b"(0/0)"),
        number::Number::Float(float) => {
            if float.is_sign_negative() {
                out.push(b'-');
            }
            if float.is_finite() { write_hexadecimal(out, float.abs(), None) } else { out.extend_from_slice(b"1e9999") }
        }
    }
}

/// An upper bound on what [`write_string_literal`] appends.
pub fn string_literal_size(text: &[u8]) -> usize {
    let escapes = text.iter().filter(|&&byte| byte.is_ascii_control() || byte == b'"' || byte == b'\\').count();
    escapes.saturating_mul(3).saturating_add(text.len() + 2)
}

/// Appends a quoted string that Lua reads back as exactly `text`.
pub fn write_string_literal(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    for (index, &byte) in text.iter().enumerate() {
        if matches!(byte, b'"' | b'\\' | b'\n') {
            out.extend_from_slice(&[b'\\', byte]);
        } else if byte.is_ascii_control() {
            out.push(b'\\');
            let digit_follows = text.get(index + 1).is_some_and(u8::is_ascii_digit);
            number::write_unsigned(out, byte.into(), if digit_follows { 3 } else { 1 });
        } else {
            out.push(byte);
        }
    }
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::Number;
    use crate::number::random::Xoshiro256;

    fn directive(text: &str) -> Directive {
        Directive::parse(text.as_bytes()).unwrap()
    }

    fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        write(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn widths_signs_and_precisions_agree_with_rusts_formatter() {
        let mut random = Xoshiro256::new(5, 6);
        for _ in 0..10_000 {
            let (width, precision) = (random.up_to(30) as usize + 1, random.up_to(22) as usize);
            let integer = random.bits() as i64 >> random.up_to(63);
            let float = integer as f64 / (1u64 << random.up_to(63)) as f64;
            let show_integer = |text: String| written(|out| directive(&text).write_integer(out, integer));
            assert_eq!(show_integer(format!("+0{width}d")), format!("{integer:+0width$}"));
            assert_eq!(show_integer(format!("-{width}x")), format!("{integer:<width$x}"));
            assert_eq!(show_integer(format!("{width}o")), format!("{integer:width$o}"));
            let shown = written(|out| directive(&format!("0{width}.{precision}f")).write_float(out, float));
            assert_eq!(shown, format!("{float:0width$.precision$}"));
        }
    }

    #[test]
    fn number_literals_read_back_exactly() {
        let mut random = Xoshiro256::new(7, 8);
        for _ in 0..10_000 {
            let float = f64::from_bits(random.bits() >> random.up_to(13));
            let text = written(|out| write_number_literal(out, Number::Float(float)));
            assert_eq!(number::parse(text.as_bytes()), (!float.is_nan()).then_some(Number::Float(float)), "{text}");
        }
    }

    #[test]
    fn the_longest_item_fits_its_bound() {
        assert!(written(|out| directive("+#99.99f").write_float(out, f64::MIN)).len() <= MAX_ITEM);
    }
}
