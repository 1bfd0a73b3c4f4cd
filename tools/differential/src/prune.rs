//! Leaves out the definitions that a program never names, which would take most of the time of a small one.

use foldhash::HashSet;

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

/// The variables that a definition declares or adds to: the names before its first `=` or `(`, but those of fields.
fn subjects(definition: &str) -> impl Iterator<Item = &str> {
    let code = definition.lines().find(|line| !line.starts_with("--")).unwrap_or_default();
    let head = code.split(['=', '(']).next().unwrap_or_default();
    head.split([' ', ',']).filter_map(|part| names(part).next()).filter(|name| !["local", "function"].contains(name))
}

/// The definitions, each of which ends in `separator`, that `user` needs. One may use those before it.
pub fn needed(definitions: &str, separator: &str, user: &str) -> String {
    let mut wanted: HashSet<&str> = names(user).collect();
    let mut kept = Vec::new();
    for definition in definitions.split_inclusive(separator).collect::<Vec<_>>().into_iter().rev() {
        if subjects(definition).any(|name| wanted.contains(name)) {
            wanted.extend(names(definition));
            kept.push(definition);
        }
    }
    kept.into_iter().rev().collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_a_kept_definition_uses_or_is_added_to_it_is_kept_too() {
        let definitions = "local a, b = 1, 2;local A = {};function A:get() return b end;local function unused() end;";
        assert_eq!(super::needed(definitions, ";", "A:get()"), definitions.replace("local function unused() end;", ""));
        assert_eq!(super::needed(definitions, ";", "print(a)"), "local a, b = 1, 2;");
    }
}
