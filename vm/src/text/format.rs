//! The directives of `string.format`, which write what C's `printf` writes on Linux.

use std::io::Write;

use crate::number;
use crate::packed::{self, Packed, splat};

/// The most bytes that a directive writes for anything but a string.
pub const MAX_ITEM: usize = 420;

/// The most flags and digits that may stand between a `%` and its letter.
const MAX_MODIFIERS: usize = 20;

const LEFT: u8 = 1;
const PLUS: u8 = 2;
const SPACE: u8 = 4;
const ALTERNATE: u8 = 8;
const ZERO: u8 = 16;
const PRECISION: u8 = 32;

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
    /// A malformed directive, from just after its `%` to the end of the format. See [`Directive::fault`].
    Invalid(&'a [u8]),
}

/// The parts of a format, in order.
#[inline(always)]
pub fn parts(format: &[u8]) -> Parts<'_> {
    Parts { rest: format }
}

/// See [`parts`].
pub struct Parts<'a> {
    /// What has yet to be read.
    pub rest: &'a [u8],
}

impl<'a> Iterator for Parts<'a> {
    type Item = Part<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Part<'a>> {
        let format = self.rest;
        let (part, length) = match format {
            [] => return None,
            [b'%', b'%', ..] => (Part::Literal(b"%"), 2),
            [b'%', rest @ ..] => match Directive::parse(rest) {
                Some(directive) => (Part::Directive(directive), 1 + usize::from(directive.length)),
                None => (Part::Invalid(rest), format.len()),
            },
            _ => {
                let length = format.iter().take_while(|&&byte| byte != b'%').count();
                (Part::Literal(&format[..length]), length)
            }
        };
        self.rest = &format[length..];
        Some(part)
    }
}

/// What a byte means in a directive.
#[derive(Clone, Copy, Default)]
struct Meaning {
    /// For a letter, what it takes and the modifiers that it allows.
    letter: Option<(Conversion, u8)>,
    flag: u8,
}

/// A `match` would be an indirect jump, which is slow where it is hard to predict.
static MEANINGS: [Meaning; 256] = {
    let mut meanings = [Meaning { letter: None, flag: 0 }; 256];
    let mut byte = 0;
    while byte < meanings.len() {
        meanings[byte].letter = match byte as u8 {
            b'c' => Some((Conversion::Byte, LEFT)),
            b'd' | b'i' => Some((Conversion::Integer, LEFT | PLUS | SPACE | ZERO | PRECISION)),
            b'u' => Some((Conversion::Integer, LEFT | ZERO | PRECISION)),
            b'o' | b'x' | b'X' => Some((Conversion::Integer, LEFT | ALTERNATE | ZERO | PRECISION)),
            b'a' | b'A' | b'e' | b'E' | b'f' | b'g' | b'G' => Some((Conversion::Float, u8::MAX)),
            b'p' => Some((Conversion::Pointer, LEFT)),
            b'q' => Some((Conversion::Literal, 0)),
            b's' => Some((Conversion::Text, LEFT | PRECISION)),
            _ => None,
        };
        meanings[byte].flag = match byte as u8 {
            b'-' => LEFT,
            b'+' => PLUS,
            b' ' => SPACE,
            b'#' => ALTERNATE,
            b'0' => ZERO,
            _ => 0,
        };
        byte += 1;
    }
    meanings
};

#[inline(always)]
fn meaning(byte: Option<&u8>) -> Meaning {
    byte.map_or_else(Meaning::default, |&byte| MEANINGS[usize::from(byte)])
}

impl Directive {
    /// Reads the directive that starts `format`, just after a `%`.
    #[inline(always)]
    pub fn parse(format: &[u8]) -> Option<Directive> {
        match meaning(format.first()).letter {
            Some((conversion, _)) => {
                Some(Directive { conversion, length: 1, letter: format[0], flags: 0, width: 0, precision: None })
            }
            None => Self::parse_with_modifiers(format),
        }
    }

    #[inline(always)]
    fn parse_with_modifiers(format: &[u8]) -> Option<Directive> {
        let (mut flags, mut precision, mut rest) = (0, None, format);
        while let flag @ 1.. = meaning(rest.first()).flag {
            (flags, rest) = (flags | flag, &rest[1..]);
        }
        let width = take_two_digits(&mut rest);
        if let [b'.', after_point @ ..] = rest {
            (flags, rest) = (flags | PRECISION, after_point);
            precision = Some(take_two_digits(&mut rest));
        }
        let ((conversion, allowed), modifiers) = (meaning(rest.first()).letter?, format.len() - rest.len());
        (flags & !allowed == 0 && modifiers <= MAX_MODIFIERS && conversion != Conversion::Literal).then(|| Directive {
            conversion,
            length: modifiers as u8 + 1,
            letter: rest[0],
            flags,
            width,
            precision,
        })
    }

    /// Lua's message for a directive that cannot be read.
    #[cold]
    pub fn fault(format: &[u8]) -> String {
        let modifiers = format.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b' ' | b'#' | b'.'));
        let modifiers = modifiers.take(MAX_MODIFIERS + 1).count();
        let letter = format.get(modifiers).filter(|&&letter| letter != 0);
        let shown = String::from_utf8_lossy(&format[..modifiers + usize::from(letter.is_some())]);
        match meaning(letter).letter {
            _ if modifiers > MAX_MODIFIERS => "invalid format (too long)".into(),
            Some((Conversion::Literal, _)) => "specifier '%q' cannot have modifiers".into(),
            Some(_) => format!("invalid conversion specification: '%{shown}'"),
            None => format!("invalid conversion '%{shown}' to 'format'"),
        }
    }

    /// Whether it has flags, a width or a precision.
    #[inline]
    pub fn has_modifiers(&self) -> bool {
        self.length > 1
    }

    /// Whether it shows its value as `..` does.
    pub fn is_plain(&self) -> bool {
        !self.has_modifiers() && matches!(self.letter, b's' | b'd' | b'i')
    }

    /// Appends `text`, cut to the precision and padded to the width.
    #[inline]
    pub fn write_text(&self, out: &mut Vec<u8>, text: &[u8]) {
        let shown = &text[..self.precision.map_or(text.len(), |most| text.len().min(most.into()))];
        self.write_text_with(out, |out| packed::append(out, shown));
    }

    /// The same for the text that `write` appends.
    #[inline(always)]
    pub fn write_text_with(&self, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        let start = out.len();
        write(out);
        if self.has_modifiers() {
            out.truncate(self.precision.map_or(usize::MAX, |most| start + usize::from(most)));
            self.pad(out, start, None);
        }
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
        let least_digits = match self.precision {
            Some(precision) => precision.into(),
            None if self.has(ZERO) && !self.has(LEFT) => usize::from(self.width).saturating_sub(digits - start).max(1),
            None => 1,
        };
        if value != 0 || least_digits > 0 {
            let (magnitude, least_digits) =
                (if signed { value.unsigned_abs() } else { value as u64 }, least_digits.max(1));
            match self.letter.to_ascii_lowercase() {
                b'x' => write_hexadecimal_digits(out, magnitude, least_digits, self.letter == b'X'),
                b'o' => write!(out, "{magnitude:0least_digits$o}").expect("a Vec accepts every write"),
                _ => number::write_unsigned(out, magnitude, least_digits),
            }
        }
        if self.has(ALTERNATE) && self.letter == b'o' && out.get(digits) != Some(&b'0') {
            out.insert(digits, b'0');
        }
        self.pad(out, start, None);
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
            _ if self.has(LEFT) => packed::append_repeated(out, b' ', missing),
            Some(digits) if self.has(ZERO) => insert(out, digits, b'0', missing),
            _ => insert(out, start, b' ', missing),
        }
    }
}

#[inline(always)]
fn take_two_digits(text: &mut &[u8]) -> u8 {
    let (value, rest) = match *text {
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9', rest @ ..] => ((tens - b'0') * 10 + (ones - b'0'), rest),
        [ones @ b'0'..=b'9', rest @ ..] => (ones - b'0', rest),
        rest => (0, rest),
    };
    *text = rest;
    value
}

fn insert(out: &mut Vec<u8>, at: usize, byte: u8, count: usize) {
    if let Some(tail) = Packed::new(&out[at..]) {
        out.truncate(at);
        packed::append_repeated(out, byte, count);
        tail.append_to(out);
    } else {
        out.splice(at..at, std::iter::repeat_n(byte, count));
    }
}

/// Appends an address as `%p` does.
#[inline]
pub fn write_address(out: &mut Vec<u8>, address: usize) {
    out.extend_from_slice(b"0x");
    write_hexadecimal_digits(out, address as u64, 1, false);
}

/// Appends `value` in base 16, with zeros in front up to `least_digits`.
fn write_hexadecimal_digits(out: &mut Vec<u8>, value: u64, least_digits: usize, is_uppercase: bool) {
    let ten = if is_uppercase { b'A' } else { b'a' };
    let eight_digits = |value: u32| {
        // Each step moves the upper half of every lane to a lane of its own, until each digit has a byte.
        let spread = |lanes: u64, shift: u32, mask: u64| (lanes | lanes << shift) & mask;
        let digits =
            spread(spread(spread(value.into(), 16, 0xffff_0000_ffff), 8, 0x00ff_00ff_00ff_00ff), 4, splat(0xf));
        let letters = (digits + splat(6)) >> 4 & splat(1);
        (digits + splat(b'0') + letters * u64::from(ten - b'0' - 10)).swap_bytes()
    };
    if least_digits > Packed::CAPACITY {
        packed::append_repeated(out, b'0', least_digits - Packed::CAPACITY);
    }
    let length = least_digits.max((value | 1).ilog2() as usize / 4 + 1).min(Packed::CAPACITY);
    let last = eight_digits(value as u32);
    let digits = match length {
        ..=8 => Packed::from_end_of_word(last, length),
        _ => Packed::from_end(u128::from(eight_digits((value >> 32) as u32)) | u128::from(last) << 64, length),
    };
    digits.append_to(out);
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

#[inline]
fn count_escapes(text: &[u8]) -> usize {
    // Sums of a byte each are added up many at a time.
    let needs_escape = |&byte: &u8| u8::from(byte.is_ascii_control() | (byte == b'"') | (byte == b'\\'));
    text.chunks(u8::MAX.into()).map(|chunk| usize::from(chunk.iter().map(needs_escape).sum::<u8>())).sum()
}

/// An upper bound on what [`write_string_literal`] appends.
pub fn string_literal_size(text: &[u8]) -> usize {
    count_escapes(text).saturating_mul(3).saturating_add(text.len() + 2)
}

/// Appends a quoted string that Lua reads back as exactly `text`.
pub fn write_string_literal(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    if count_escapes(text) == 0 {
        packed::append(out, text)
    } else {
        write_escaped(out, text)
    }
    out.push(b'"');
}

fn write_escaped(out: &mut Vec<u8>, text: &[u8]) {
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
            assert_eq!(show_integer(format!("0{width}X")), format!("{integer:0width$X}"));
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
