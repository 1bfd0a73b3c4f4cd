//! Strings that compiled code has put off making.

use crate::object::{Kind, Value};
use crate::packed;
use crate::text::format::{Conversion, Part, parts, write_string_literal};
use crate::version::LuaVersion;

/// How the pieces of a virtual string make its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assembly {
    /// As by `..`.
    Join,
    /// As by `string.format`. The first is the format, and each of the others is of the type that its directive takes.
    Format,
    /// As by `string.sub`: a string, and the offsets at which no more than `MAX_PIECE` of its bytes start and end.
    Part,
}

/// Appends the text of the pieces of an [`Assembly::Format`].
#[inline(always)]
pub(crate) fn write_formatted(mut pieces: impl Iterator<Item = Value>, out: &mut Vec<u8>, version: LuaVersion) {
    let format = pieces.next().and_then(Value::as_string).expect("a format comes first");
    for part in parts(format.bytes()) {
        match part {
            Part::Literal(text) => packed::append(out, text),
            Part::Directive(directive) => {
                let piece = pieces.next().expect("each directive has a piece");
                match (directive.conversion, piece.kind()) {
                    (Conversion::Integer, Kind::Integer(integer)) => directive.write_integer(out, integer),
                    (Conversion::Float, Kind::Float(float)) => directive.write_float(out, float),
                    (Conversion::Byte, Kind::Integer(code)) => directive.write_text(out, &[code as u8]),
                    (Conversion::Literal, Kind::String(string)) => write_string_literal(out, string.bytes()),
                    _ => directive.write_text_with(out, |out| _ = piece.append_to(out, version)),
                }
            }
            Part::Invalid(_) => unreachable!("the compiler has read the format"),
        }
    }
}
