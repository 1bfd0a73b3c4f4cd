//! The format language of `string.pack`, and the layout of its integers and floats.

use std::fmt;

use crate::version::LuaVersion;

/// The widest integer that a format may ask for, in bytes.
const MAX_INTEGER_SIZE: usize = 16;

/// The alignment that a bare `!` asks for.
const NATIVE_ALIGNMENT: usize = 8;

/// What a format item holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A two's complement integer.
    Signed,
    /// An unsigned integer.
    Unsigned,
    /// An IEEE 754 float of four or eight bytes.
    Float,
    /// A string of exactly the item's size.
    FixedString,
    /// A length of the item's size, then that many bytes.
    CountedString,
    /// A string ended by a zero.
    TerminatedString,
    /// Zeros, which take and give no value.
    Padding,
}

/// One item of a format.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    /// What it holds.
    pub kind: Kind,
    /// The size of its fixed part.
    pub size: usize,
    /// The zeros in front of it.
    pub padding: usize,
    little_endian: bool,
}

/// A fault in a format. It displays as Lua's message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FormatError {
    /// A letter that means nothing.
    UnknownOption(u8),
    /// An integer's size is not from 1 to 16.
    SizeOutOfLimits(usize),
    /// A `c` without a size.
    MissingSize,
    /// An `X` without an item to align to.
    NothingToAlign,
    /// An alignment that is not a power of two.
    OddAlignment,
}

impl FormatError {
    /// Whether Lua reports it as a bad first argument.
    pub fn blames_argument(self) -> bool {
        matches!(self, Self::NothingToAlign | Self::OddAlignment)
    }
}

impl fmt::Display for FormatError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::UnknownOption(letter) => write!(formatter, "invalid format option '{}'", char::from(letter)),
            Self::SizeOutOfLimits(size) => {
                write!(formatter, "integral size ({size}) out of limits [1,{MAX_INTEGER_SIZE}]")
            }
            Self::MissingSize => formatter.write_str("missing size for format option 'c'"),
            Self::NothingToAlign => formatter.write_str("invalid next option for option 'X'"),
            Self::OddAlignment => formatter.write_str("format asks for alignment not power of 2"),
        }
    }
}

/// Reads the items of a format in turn.
#[derive(Debug)]
pub struct Format<'a> {
    rest: &'a [u8],
    little_endian: bool,
    max_alignment: usize,
    /// The greatest size that it may name.
    pub max_size: usize,
}

impl<'a> Format<'a> {
    /// Starts on `format`, which ends at its first zero byte, if it has one.
    pub fn new(format: &'a [u8], version: LuaVersion) -> Self {
        Self {
            rest: format,
            little_endian: cfg!(target_endian = "little"),
            max_alignment: 1,
            max_size: version.rules().max_packed_size,
        }
    }

    /// The next item, aligned for data that is `offset` bytes long so far. A setting gives empty padding.
    #[inline]
    pub fn next_item(&mut self, offset: usize) -> Result<Option<Item>, FormatError> {
        let Some(letter) = self.letter() else { return Ok(None) };
        let (kind, size) = self.option(letter)?;
        let alignment = match (letter, kind) {
            (b'X', _) => match self.letter().map(|letter| self.option(letter)).transpose()? {
                None | Some((Kind::FixedString, _) | (_, 0)) => return Err(FormatError::NothingToAlign),
                Some((_, size)) => size,
            },
            (_, Kind::FixedString) => 1,
            _ => size.max(1),
        };
        let alignment = alignment.min(self.max_alignment);
        if !alignment.is_power_of_two() {
            return Err(FormatError::OddAlignment);
        }
        Ok(Some(Item {
            kind,
            size,
            padding: offset.wrapping_neg() & (alignment - 1),
            little_endian: self.little_endian,
        }))
    }

    fn letter(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied().filter(|&letter| letter != 0)
    }

    fn option(&mut self, letter: u8) -> Result<(Kind, usize), FormatError> {
        let integer = if letter.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
        match letter {
            b'b' | b'B' => return Ok((integer, 1)),
            b'h' | b'H' => return Ok((integer, 2)),
            b'i' | b'I' => return Ok((integer, self.integer_size(4)?)),
            b'l' | b'L' | b'j' | b'J' | b'T' => return Ok((integer, 8)),
            b'f' => return Ok((Kind::Float, 4)),
            b'd' | b'n' => return Ok((Kind::Float, 8)),
            b'c' => return Ok((Kind::FixedString, self.size().ok_or(FormatError::MissingSize)?)),
            b's' => return Ok((Kind::CountedString, self.integer_size(8)?)),
            b'z' => return Ok((Kind::TerminatedString, 0)),
            b'x' => return Ok((Kind::Padding, 1)),
            b'<' | b'>' => self.little_endian = letter == b'<',
            b'=' => self.little_endian = cfg!(target_endian = "little"),
            b'!' => self.max_alignment = self.integer_size(NATIVE_ALIGNMENT)?,
            b' ' | b'X' => {}
            _ => return Err(FormatError::UnknownOption(letter)),
        }
        Ok((Kind::Padding, 0))
    }

    /// Reads digits for as long as another is sure to fit.
    fn size(&mut self) -> Option<usize> {
        let mut size = None;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.rest
            && size.unwrap_or(0) <= (self.max_size - 9) / 10
        {
            size = Some(size.unwrap_or(0) * 10 + usize::from(digit - b'0'));
            self.rest = rest;
        }
        size
    }

    fn integer_size(&mut self, default: usize) -> Result<usize, FormatError> {
        match self.size().unwrap_or(default) {
            size @ 1..=MAX_INTEGER_SIZE => Ok(size),
            size => Err(FormatError::SizeOutOfLimits(size)),
        }
    }
}

impl Item {
    /// Appends an integer or a length, or returns false if it does not fit.
    #[must_use]
    pub fn write_integer(&self, out: &mut Vec<u8>, value: i64) -> bool {
        let wide = self.widen(value);
        self.write_bits(out, wide as u128);
        self.extend(wide as u128) == wide
    }

    /// Appends a float.
    pub fn write_float(&self, out: &mut Vec<u8>, value: f64) {
        self.write_bits(out, if self.size == 4 { (value as f32).to_bits().into() } else { value.to_bits().into() });
    }

    /// The integer or length in `bytes`, which has the item's size, unless it is too wide for Lua.
    pub fn read_integer(&self, bytes: &[u8]) -> Option<i64> {
        let wide = self.extend(self.read_bits(bytes));
        (self.widen(wide as i64) == wide).then_some(wide as i64)
    }

    /// The float in `bytes`, which has the item's size.
    pub fn read_float(&self, bytes: &[u8]) -> f64 {
        let bits = self.read_bits(bytes);
        if self.size == 4 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
    }

    fn widen(&self, value: i64) -> i128 {
        if self.kind == Kind::Signed { value.into() } else { (value as u64).into() }
    }

    /// The value of the low `size` bytes of `bits`.
    fn extend(&self, bits: u128) -> i128 {
        let unused = 8 * (MAX_INTEGER_SIZE - self.size);
        if self.kind == Kind::Signed { (bits << unused) as i128 >> unused } else { (bits << unused >> unused) as i128 }
    }

    fn write_bits(&self, out: &mut Vec<u8>, bits: u128) {
        if self.little_endian {
            out.extend_from_slice(&bits.to_le_bytes()[..self.size]);
        } else {
            out.extend_from_slice(&bits.to_be_bytes()[MAX_INTEGER_SIZE - self.size..]);
        }
    }

    fn read_bits(&self, bytes: &[u8]) -> u128 {
        let append = |bits: u128, byte: &u8| bits << 8 | u128::from(*byte);
        if self.little_endian { bytes.iter().rfold(0, append) } else { bytes.iter().fold(0, append) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::random::Xoshiro256;

    #[test]
    fn an_integer_is_accepted_exactly_when_it_reads_back() {
        let mut random = Xoshiro256::new(9, 10);
        for _ in 0..20_000 {
            let (order, sign) = (["<", ">"][random.up_to(1) as usize], ["i", "I"][random.up_to(1) as usize]);
            let text = format!("{order}{sign}{}", random.up_to(15) + 1);
            let mut format = Format::new(text.as_bytes(), LuaVersion::Lua54);
            format.next_item(0).unwrap();
            let item = format.next_item(0).unwrap().unwrap();
            let (value, mut bytes) = (random.bits() as i64 >> random.up_to(63), Vec::new());
            let fits = item.write_integer(&mut bytes, value);
            assert_eq!(bytes.len(), item.size);
            assert_eq!(bytes[if order == "<" { 0 } else { item.size - 1 }], value as u8);
            assert_eq!(item.read_integer(&bytes) == Some(value), fits, "{text} {value}");
        }
    }

    #[test]
    fn items_align_to_their_size_up_to_the_limit() {
        let (mut format, mut offsets, mut offset) =
            (Format::new(b"!4 b i8 b Xh c3 d", LuaVersion::Lua54), Vec::new(), 0);
        while let Some(item) = format.next_item(offset).unwrap() {
            offset += item.padding;
            offsets.extend((item.kind != Kind::Padding).then_some(offset));
            offset += item.size;
        }
        assert_eq!(offsets, [0, 4, 12, 14, 20]);
    }
}
