//! Completion of names and fields. It only reads tables raw, so pressing Tab never runs a script's code.

use std::collections::BTreeSet;

use perilune::{Lua, Table, Value};

const KEYWORDS: [&str; 22] = [
    "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "goto", "if", "in", "local", "nil",
    "not", "or", "repeat", "return", "then", "true", "until", "while",
];

/// How many `__index` tables are followed. They may form a loop.
const MAX_INHERITANCE: usize = 32;

/// Completes the path, such as `string.fo` or `file:re`, at the end of `line`. Gives where its last name begins, and the
/// names that fit there.
pub fn complete(lua: &Lua, line: &str) -> (usize, Vec<String>) {
    let path = &line[line.trim_end_matches(|it| is_name_character(it) || it == '.' || it == ':').len()..];
    let path = path.rsplit("..").next().unwrap_or(path);
    let mut names = path.split(['.', ':']);
    let prefix = names.next_back().unwrap_or(path);
    let is_method = path[..path.len() - prefix.len()].ends_with(':');

    let owner = names.try_fold(Value::Table(lua.globals()), |owner, name| {
        searched_tables(lua, owner).find_map(|table| table.raw_get::<Value>(name).ok().filter(|value| !value.is_nil()))
    });
    let mut found = BTreeSet::new();
    for table in owner.into_iter().flat_map(|owner| searched_tables(lua, owner)) {
        for (key, value) in table.pairs::<Value, Value>().flatten() {
            if let Some(name) = key.as_string().map(|key| key.to_string_lossy())
                && name.starts_with(prefix)
                && is_name(&name)
                && (prefix.starts_with('_') || !name.starts_with("__"))
                && (value.is_function() || !is_method)
            {
                found.insert(name);
            }
        }
    }
    if path == prefix {
        found.extend(KEYWORDS.into_iter().filter(|word| word.starts_with(prefix)).map(String::from));
    }
    (line.len() - prefix.len(), found.into_iter().collect())
}

/// The tables in which indexing `value` looks, in order.
fn searched_tables(lua: &Lua, value: Value) -> impl Iterator<Item = Table> {
    let inherited = |value: &Value| lua.raw_metatable(value)?.raw_get::<Value>("__index").ok();
    std::iter::successors(Some(value), inherited).take(MAX_INHERITANCE).filter_map(|value| value.as_table().cloned())
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(is_name_character)
        && !KEYWORDS.contains(&text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn completions(setup: &str, line: &str) -> (usize, String) {
        let lua = Lua::new();
        lua.load(setup).exec().unwrap();
        let (start, names) = complete(&lua, line);
        (start, names.join(" "))
    }

    #[test]
    fn a_bare_name_completes_to_globals_and_keywords() {
        assert_eq!(completions("", "x = é..re"), (8, "repeat require return".to_owned()));
    }

    #[test]
    fn a_field_completes_through_nested_and_inherited_tables() {
        let setup = "a = { b = setmetatable({ one = 1, ['o o'] = 2, ['or'] = 3 }, { __index = { other = print } }) }";
        assert_eq!(completions(setup, "print(a.b.o"), (10, "one other".to_owned()));
        assert_eq!(completions(setup, "a.b:").1, "other");
        assert_eq!(completions(setup, "a.missing.").1, "");
    }

    #[test]
    fn strings_and_files_offer_their_methods() {
        assert_eq!(completions("s = ''", "s:re").1, "rep reverse");
        assert_eq!(completions("", "io.stdout:se").1, "seek setvbuf");
    }

    #[test]
    fn completion_runs_no_metamethod_and_survives_a_loop() {
        let setup = "t = setmetatable({ own = 1 }, { __index = os.exit, __pairs = os.exit })
                     loop = { one = 1 }; setmetatable(loop, { __index = loop })";
        assert_eq!(completions(setup, "t.o").1, "own");
        assert_eq!(completions(setup, "t.x.").1, "");
        assert_eq!(completions(setup, "loop.").1, "one");
    }
}
