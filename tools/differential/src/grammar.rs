//! The notation of `programs.grammar`.
//!
//! A rule is a `[name]` and then one alternative a line: a weight, any flags, and a template. An indented line continues a
//! template. The flag `leaf` marks what may be chosen when there is no depth left, `own` what PUC Lua may do otherwise,
//! `large` what only a large program has, and `5.4` or `5.5` what only a program in that version of Lua has.
//!
//! | In a template | Meaning |
//! |---|---|
//! | `$rule` | An expansion of that rule. |
//! | `?1` | A fresh name, the same throughout the template. |
//! | `@kind`, `@=kind` | A variable of that kind, or one that may be assigned. `@?kind` only requires that there is one. |
//! | `!=kind1`, `!!kind1` | Declares the name `?1`, as assignable or not. |
//! | `!~kind1` | The same for the first variable of a loop, which only Lua 5.4 can assign. |
//! | `!{` and `!}` | Open and close a scope. |
//! | `!-kind` | Hides the variables of a kind. |
//! | `!*5` | The rest of the scope runs about five times. |
//! | `!number(1,6)` | A number in that range. |
//! | `!word` | One of the [`Directive`]s. |

use foldhash::HashMap;
use perilune::LuaVersion;

#[derive(Clone, Copy)]
pub enum Directive {
    Open,
    Close,
    Indent,
    Outdent,
    Line,
    /// Counts as one more level of statements.
    Deeper,
    /// Starts a function, which sees no outer loop, label or `...`.
    Function,
    /// Starts the lines that are kept only if the program, but for its last line, names what they define.
    Optional,
    /// Ends those lines, and declares their variables.
    Globals,
    /// Lists the innermost variables.
    Locals,
}

pub enum Piece {
    Text(&'static str),
    Rule(&'static str),
    Name(usize),
    /// From here on, the name is that of a global.
    MakeGlobal(usize),
    Variable {
        kind: &'static str,
        is_assigned: bool,
    },
    Requirement(&'static str),
    Declare {
        kind: &'static str,
        name: usize,
        is_assignable: bool,
    },
    LoopVariable {
        kind: &'static str,
        name: usize,
    },
    /// Declares a variable whose name is fixed.
    Provide {
        kind: &'static str,
        name: &'static str,
    },
    Hide(&'static str),
    Repeat(u32),
    Number(u32, u32),
    Directive(Directive),
}

pub struct Alternative {
    pub weight: u32,
    pub is_leaf: bool,
    pub is_large: bool,
    pub is_portable: bool,
    pub only_in: Option<LuaVersion>,
    pub pieces: Vec<Piece>,
}

#[derive(Default)]
pub struct Rule {
    pub number: usize,
    pub is_statement: bool,
    pub alternatives: Vec<Alternative>,
}

pub type Grammar = HashMap<&'static str, Rule>;

pub fn parse(text: &'static str) -> Grammar {
    let mut grammar = Grammar::default();
    let mut name = "";
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(header) = line.strip_prefix('[') {
            name = header.trim_end_matches(']');
            grammar.insert(name, Rule { number: grammar.len(), ..Rule::default() });
            continue;
        }
        let rule = grammar.get_mut(name).expect("an alternative follows a rule's name");
        if line == "!statement" {
            rule.is_statement = true;
        } else if let Some(more) = line.strip_prefix("  ") {
            let pieces = &mut rule.alternatives.last_mut().expect("there is a template to continue").pieces;
            pieces.push(Piece::Directive(Directive::Line));
            pieces.extend(template(more));
        } else {
            let mut rest = line;
            let weight = number(&mut rest);
            let [_, is_leaf, is_own, is_large] = [" ", "leaf ", "own ", "large "].map(|flag| skip(&mut rest, flag));
            let only_in =
                LuaVersion::ALL.into_iter().find(|version| skip(&mut rest, &format!("{} ", version.number())));
            let pieces = template(rest);
            rule.alternatives.push(Alternative { weight, is_leaf, is_large, is_portable: !is_own, only_in, pieces });
        }
    }
    grammar
}

fn skip(rest: &mut &'static str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

fn take_while(rest: &mut &'static str, is_wanted: impl Fn(char) -> bool) -> &'static str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|letter| !is_wanted(letter)).unwrap_or(rest.len()));
    taken
}

fn word(rest: &mut &'static str) -> &'static str {
    take_while(rest, |letter| letter.is_ascii_lowercase() || letter == '_')
}

fn number<T: std::str::FromStr>(rest: &mut &'static str) -> T {
    take_while(rest, |letter| letter.is_ascii_digit()).parse().unwrap_or_else(|_| panic!("no number before {rest:?}"))
}

fn template(mut text: &'static str) -> Vec<Piece> {
    let (rest, mut pieces) = (&mut text, Vec::new());
    while !rest.is_empty() {
        pieces.push(if skip(rest, "$") {
            Piece::Rule(word(rest))
        } else if skip(rest, "?") {
            Piece::Name(number(rest))
        } else if skip(rest, "@?") {
            Piece::Requirement(word(rest))
        } else if skip(rest, "@") {
            Piece::Variable { is_assigned: skip(rest, "="), kind: word(rest) }
        } else if skip(rest, "!") {
            directive(rest)
        } else {
            Piece::Text(take_while(rest, |letter| !"$?@!".contains(letter)))
        });
    }
    pieces
}

fn directive(rest: &mut &'static str) -> Piece {
    use Directive::*;
    let plain = [
        ("{", Open),
        ("}", Close),
        ("indent", Indent),
        ("outdent", Outdent),
        ("line", Line),
        ("deeper", Deeper),
        ("function", Function),
        ("optional ", Optional),
        ("globals ", Globals),
        ("locals", Locals),
    ];
    let fixed = [("dots", "dots", "..."), ("loop", "loop", ""), ("self", "rec", "self")];
    if let Some(&(_, directive)) = plain.iter().find(|entry| skip(rest, entry.0)) {
        Piece::Directive(directive)
    } else if let Some(&(_, kind, name)) = fixed.iter().find(|entry| skip(rest, entry.0)) {
        Piece::Provide { kind, name }
    } else if skip(rest, "number(") {
        let (low, _, high, _) = (number(rest), skip(rest, ","), number(rest), skip(rest, ")"));
        Piece::Number(low, high)
    } else if skip(rest, "global") {
        Piece::MakeGlobal(number(rest))
    } else if skip(rest, "-") {
        Piece::Hide(word(rest))
    } else if skip(rest, "~") {
        Piece::LoopVariable { kind: word(rest), name: number(rest) }
    } else if skip(rest, "*") {
        Piece::Repeat(number(rest))
    } else {
        let (is_assignable, _) = (skip(rest, "="), skip(rest, "!"));
        Piece::Declare { kind: word(rest), name: number(rest), is_assignable }
    }
}
