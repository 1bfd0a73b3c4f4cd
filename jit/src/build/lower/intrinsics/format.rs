//! `string.format` with a constant template whose directives are `%s` and `%d`, which is `..` by another name.

use perilune_vm::compiled::Place;
use perilune_vm::object::{MAX_PIECE, MAX_PIECES, Tag, Value};

use super::{base, string};
use crate::build::Builder;
use crate::build::lower::{concat, results};
use crate::build::state::constant;
use crate::ir::Reason;

#[derive(Debug, PartialEq)]
enum Part {
    Literal(Vec<u8>),
    Text,
    Integer,
}

/// The parts of a template, unless it has another directive.
fn parse(template: &[u8]) -> Option<Vec<Part>> {
    let (mut parts, mut bytes) = (Vec::new(), template.iter().copied());
    while let Some(byte) = bytes.next() {
        match (if byte == b'%' { Some(bytes.next()?) } else { None }, parts.last_mut()) {
            (Some(b's'), _) => parts.push(Part::Text),
            (Some(b'd'), _) => parts.push(Part::Integer),
            (None | Some(b'%'), Some(Part::Literal(text))) => text.push(byte),
            (None | Some(b'%'), _) => parts.push(Part::Literal(vec![byte])),
            _ => return None,
        }
    }
    Some(parts)
}

pub(super) fn format(builder: &mut Builder, template: Value, values: &[Place]) {
    let template = template.as_string().filter(|template| template.bytes().len() <= MAX_PIECE);
    let Some(parts) = template.and_then(|template| parse(template.bytes())) else { return };
    if parts.len() > MAX_PIECES
        || parts.iter().filter(|part| !matches!(part, Part::Literal(_))).count() > values.len()
        || !builder.may_speculate(Reason::Length)
    {
        return;
    }
    let (mut pieces, mut values) = (Vec::new(), values.iter().copied());
    for part in parts {
        pieces.extend(match part {
            Part::Literal(text) => Some(constant(builder.heap.string(&text))),
            Part::Integer => {
                values.next().map(|value| Place::Tagged(Tag::Integer, string::integer_argument(builder, value)))
            }
            Part::Text => {
                let text = values.next().filter(|&value| builder.tags(value).overlaps(concat::TEXT));
                let text = text.map(|value| builder.expect_tags(value, concat::TEXT, Reason::Argument));
                let Some(text) = text.filter(|&text| base::is_plain_text(builder, text)) else { return };
                Some(text)
            }
        });
    }
    let text = concat::join_lazily(builder, &pieces);
    results::give(builder, &[text]);
}

#[cfg(test)]
mod tests {
    use super::Part::*;
    use super::*;

    #[test]
    fn only_bare_directives_are_parts() {
        assert_eq!(parse(b"%s: 100%%%d"), Some(vec![Text, Literal(b": 100%".to_vec()), Integer]));
        assert_eq!([parse(b"%5d"), parse(b"%q"), parse(b"a%")], [None, None, None]);
    }
}
