//! Paths such as `servers[1]?.name`, for [`ObjectLike::get_path`](super::ObjectLike::get_path).

use crate::{Error, Result};

pub(super) enum Key {
    Name(String),
    Position(i64),
}

/// The keys of a path, each with whether a `?` follows it.
pub(super) fn parse(path: &str) -> Result<Vec<(Key, bool)>> {
    let (mut steps, mut rest) = (Vec::new(), path.trim());
    while !rest.is_empty() {
        let step = match (rest.strip_prefix('['), rest.strip_prefix('.')) {
            (Some(inside), _) => bracketed(inside.trim_start()),
            (_, Some(after)) => name(after),
            _ => name(rest).filter(|_| steps.is_empty()),
        };
        let (key, after) = step.ok_or_else(|| Error::runtime(format_args!("invalid path '{path}' near '{rest}'")))?;
        let optional = after.trim_start().strip_prefix('?');
        steps.push((key, optional.is_some()));
        rest = optional.unwrap_or(after).trim_start();
    }
    Ok(steps)
}

fn name(text: &str) -> Option<(Key, &str)> {
    let end = text.find(|character: char| character.is_whitespace() || ".[]?".contains(character));
    let (name, rest) = text.split_at(end.unwrap_or(text.len()));
    (!name.is_empty()).then(|| (Key::Name(name.into()), rest))
}

fn bracketed(text: &str) -> Option<(Key, &str)> {
    let mut characters = text.chars();
    let Some(quote @ ('"' | '\'')) = characters.next() else {
        let (digits, rest) = text.split_once(']')?;
        return Some((Key::Position(digits.trim_end().parse().ok()?), rest));
    };
    let mut name = String::new();
    loop {
        match characters.next()? {
            '\\' => name.push(characters.next()?),
            character if character == quote => break,
            character => name.push(character),
        }
    }
    Some((Key::Name(name), characters.as_str().trim_start().strip_prefix(']')?))
}
