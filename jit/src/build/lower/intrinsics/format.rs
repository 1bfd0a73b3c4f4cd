//! `string.format` with a constant format, whose result is a virtual string.

use perilune_vm::compiled::{Assembly, Place, VirtualObject};
use perilune_vm::object::{MAX_PIECE, MAX_PIECES, Seen, Tag, Value};
use perilune_vm::text::format::{Conversion, Directive, Part, parts};

use super::{base, string};
use crate::build::Builder;
use crate::build::lower::{concat, results};
use crate::build::state::constant;
use crate::helpers::Helper;
use crate::ir::{Cond, Reason};

/// The directives of a format, if it is well formed and shows no address.
fn directives(format: &[u8]) -> Option<Vec<Directive>> {
    let is_usual = |it: &Directive| it.conversion != Conversion::Pointer;
    let directive = |part| if let Part::Directive(directive) = part { Some(directive).filter(is_usual) } else { None };
    parts(format).filter(|part| !matches!(part, Part::Literal(_))).map(directive).collect()
}

/// Guards a value to be of the type that a directive takes.
fn expect_argument(builder: &mut Builder, directive: Directive, value: Place) -> Option<Place> {
    match directive.conversion {
        Conversion::Integer | Conversion::Byte => {
            Some(Place::Tagged(Tag::Integer, string::integer_argument(builder, value)))
        }
        Conversion::Float => {
            let number = builder.expect_tags(value, Seen::NUMBER, Reason::Argument);
            Some(Place::Tagged(Tag::Float, builder.float(number)))
        }
        Conversion::Literal => (builder.tags(value).contains(Tag::String)
            && builder.may_speculate(Reason::ArgumentKind))
        .then(|| builder.expect(value, Tag::String, Reason::ArgumentKind)),
        _ if !builder.tags(value).overlaps(concat::TEXT) => None,
        _ => {
            let text = builder.expect_tags(value, concat::TEXT, Reason::Argument);
            let text = base::is_plain_text(builder, text).then_some(text)?;
            Some(if directive.has_modifiers() { expect_no_zero(builder, text) } else { text })
        }
    }
}

/// Exits if a string has a zero byte, which is an error for a `%s` with modifiers.
fn expect_no_zero(builder: &mut Builder, text: Place) -> Place {
    let text = builder.escape(text);
    let number = builder.branch_on_tag(text, Tag::String);
    let (string, zero) = (builder.bits(builder.resolve(text)), constant(builder.heap.string(b"\0")));
    let args = [string, builder.bits(zero), builder.graph.word(1)];
    let position = builder.helper(Helper::FindText, &args);
    builder.guard_with(Cond::Equal, position, 0, Reason::Argument);
    builder.join(vec![number]);
    text
}

pub(super) fn format(builder: &mut Builder, format: Value, values: &[Place]) {
    let Some(format) = format.as_string().filter(|format| format.bytes().len() <= MAX_PIECE) else { return };
    let Some(directives) = directives(format.bytes()) else { return };
    if directives.len() >= MAX_PIECES || directives.len() > values.len() || !builder.may_speculate(Reason::Length) {
        return;
    }
    let expect = |(&directive, &value)| expect_argument(builder, directive, value);
    let Some(values) = directives.iter().zip(values).map(expect).collect::<Option<Vec<Place>>>() else { return };
    let text = if directives.iter().all(Directive::is_plain) && parts(format.bytes()).count() <= MAX_PIECES {
        // It is `..` by another name, which folds constants and joins the strings around it.
        let mut values = values.into_iter();
        let piece = |part| match part {
            Part::Literal(text) => Some(constant(builder.heap.string(text))),
            _ => values.next(),
        };
        let pieces: Vec<Place> = parts(format.bytes()).filter_map(piece).collect();
        concat::join_lazily(builder, &pieces)
    } else {
        let pieces = [constant(format)].into_iter().chain(values).map(|it| concat::expect_short(builder, it)).collect();
        builder.new_object(Tag::String, (0, 0), VirtualObject::Text(Assembly::Format, pieces))
    };
    results::give(builder, &[text]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_or_a_fault_is_left_to_the_call() {
        assert_eq!(directives(b"%-5s: 100%%%5.2f%#x").map(|all| all.len()), Some(3));
        assert!([&b"%p"[..], b"%5q", b"a%", b"%y"].into_iter().all(|format| directives(format).is_none()));
    }
}
