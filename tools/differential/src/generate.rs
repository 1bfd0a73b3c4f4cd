//! Expands the grammar into the program of a seed.

use std::fmt::Write;
use std::ops::Range;
use std::sync::LazyLock;

use fastrand::Rng;
use perilune::LuaVersion;

use crate::grammar::{self, Alternative, Directive, Grammar, Piece};
use crate::prune;

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| grammar::parse(include_str!("programs.grammar")));

/// Most programs are small, so that more of them can be run.
const LARGE_ONE_IN: u32 = 16;
/// The most times that a statement may run in one call of its function.
const MAX_REPEATS: u32 = 130;
/// The most expansions that a call may stand for, counted as often as it runs.
const MAX_CALL_COST: u64 = 6000;

/// The variables of the `program` rule, by kind. Those that start with `k` change only by a disturbance.
const GLOBALS: &[(&str, &[&str])] = &[
    ("int", &["ui", "gi", "ki"]),
    ("num", &["un", "um", "gn", "kn"]),
    ("str", &["us", "gs", "ks"]),
    ("bool", &["ub"]),
    ("any", &["ua", "ga"]),
    ("rec", &["r1", "r2", "gr"]),
    ("list", &["l1", "l2", "gl"]),
    ("map", &["m1", "gm"]),
    ("fn", &["uf"]),
    ("calls", &[""]),
];

/// Whether the program of a seed keeps to what PUC Lua must do in the same way.
pub fn is_portable(seed: u64) -> bool {
    seed.is_multiple_of(2)
}

/// Near seeds would give near draws.
fn scrambled(seed: u64) -> u64 {
    Rng::with_seed(seed).u64(..)
}

/// The version of Lua that a program's first line names.
pub fn version_of(source: &str) -> LuaVersion {
    LuaVersion::ALL.into_iter().find(|version| source.starts_with(&format!("-- {version}\n"))).unwrap_or_default()
}

pub fn program(seed: u64, version: LuaVersion) -> String {
    let mut random = Rng::with_seed(scrambled(seed));
    let is_large = random.u32(..LARGE_ONE_IN) == 0;
    let mut generator = Generator {
        seed,
        version,
        is_large,
        text: if version == LuaVersion::default() { String::new() } else { format!("-- {version}\n") },
        indent: 0,
        names: 0,
        cost: 0,
        optional: 0..0,
        max_length: 650 + random.usize(..if is_large { 4000 } else { 400 }),
        max_depth: (random.u32(1..=3), random.u32(1..=3)),
        expression_depth: 0,
        scope: Scope { variables: Vec::new(), repeats: 1, depth: 0 },
        outer: Vec::new(),
        random,
    };
    generator.expand("program");
    let Generator { text, optional, .. } = generator;
    let (body, _) = text[optional.end..].rsplit_once('\n').expect("a program has a last line");
    [&text[..optional.start], &prune::needed(&text[optional.clone()], "\n", body), &text[optional.end..], "\n"].concat()
}

#[derive(Clone)]
struct Variable {
    kind: &'static str,
    name: String,
    is_assignable: bool,
    /// For a function, the expansions that a call runs.
    cost: u64,
}

#[derive(Clone)]
struct Scope {
    variables: Vec<Variable>,
    repeats: u32,
    /// How many statements enclose it.
    depth: u32,
}

struct Generator {
    seed: u64,
    version: LuaVersion,
    is_large: bool,
    random: Rng,
    text: String,
    indent: usize,
    names: usize,
    cost: u64,
    /// The part of the text that is left out where it is not needed.
    optional: Range<usize>,
    /// Past this length after that, or these depths of statements and of expressions, leaves are chosen.
    max_length: usize,
    max_depth: (u32, u32),
    expression_depth: u32,
    scope: Scope,
    outer: Vec<Scope>,
}

impl Generator {
    fn candidates(&self, kind: &str, is_assigned: bool) -> impl Iterator<Item = &Variable> {
        let is_affordable = |variable: &Variable| {
            variable.kind == "test" || variable.cost * u64::from(self.scope.repeats) <= MAX_CALL_COST
        };
        let variables = self.scope.variables.iter();
        variables.filter(move |it| it.kind == kind && (it.is_assignable || !is_assigned) && is_affordable(it))
    }

    /// Whether the variables that a template uses, outside scopes of its own, are there.
    fn is_possible(&self, alternative: &Alternative) -> bool {
        let is_there = |piece: &Piece| match *piece {
            Piece::Variable { kind, is_assigned } => self.candidates(kind, is_assigned).next().is_some(),
            Piece::Requirement(kind) => self.candidates(kind, false).next().is_some(),
            Piece::Repeat(times) => self.scope.repeats * times <= MAX_REPEATS,
            Piece::Rule("loop") => self.scope.repeats * 3 <= MAX_REPEATS,
            _ => true,
        };
        (alternative.is_portable || !is_portable(self.seed))
            && alternative.only_in.is_none_or(|version| version == self.version)
            && (self.is_large || !alternative.is_large)
            && alternative.pieces.iter().all(is_there)
    }

    fn expand(&mut self, name: &str) {
        let rule = GRAMMAR.get(name).unwrap_or_else(|| panic!("there is no rule {name}"));
        let has_leaves = rule.alternatives.iter().any(|alternative| alternative.is_leaf);
        let is_deep = match rule.is_statement {
            true => self.scope.depth >= self.max_depth.0 || self.text.len() > self.optional.end + self.max_length,
            false => self.expression_depth >= self.max_depth.1,
        };
        // Each program favours some alternatives and all but lacks others, so that it does a few things many times over.
        let weigh = |(index, alternative): (usize, &Alternative)| {
            let mut taste = Rng::with_seed(scrambled(self.seed << 20 ^ (rule.number << 10 | index) as u64));
            let is_allowed = (alternative.is_leaf || !(is_deep && has_leaves)) && self.is_possible(alternative);
            u32::from(is_allowed) * alternative.weight * [1, 1, 20, 20, 20, 100][taste.usize(..6)]
        };
        let weights: Vec<u32> = rule.alternatives.iter().enumerate().map(weigh).collect();
        let mut ticket = self.random.u32(..weights.iter().sum::<u32>());
        let chosen = weights.iter().position(|&weight| ticket.checked_sub(weight).map(|rest| ticket = rest).is_none());

        let depths = (self.scope.depth, self.expression_depth);
        self.scope.depth += u32::from(rule.is_statement);
        self.expression_depth += u32::from(has_leaves && !rule.is_statement);
        self.cost += u64::from(self.scope.repeats);
        self.fill(&rule.alternatives[chosen.expect("the ticket is below the sum")].pieces);
        (self.scope.depth, self.expression_depth) = depths;
    }

    fn fill(&mut self, pieces: &[Piece]) {
        let (first_name, first_cost) = (self.names, self.cost);
        let numbers =
            pieces.iter().filter_map(|piece| if let Piece::Name(number) = piece { Some(*number) } else { None });
        self.names += numbers.max().unwrap_or(0);
        let mut global = None;
        for piece in pieces {
            match *piece {
                Piece::Text(text) => self.text.push_str(text),
                Piece::Rule(name) => self.expand(name),
                Piece::Name(number) => write!(self.text, "v{}", first_name + number).expect("a string has room"),
                Piece::MakeGlobal(number) => global = Some(number),
                Piece::Variable { kind, is_assigned } => self.use_variable(kind, is_assigned),
                Piece::Requirement(_) => {}
                Piece::Declare { kind, name, is_assignable } => {
                    let name = format!("{}v{}", if global == Some(name) { "G" } else { "" }, first_name + name);
                    let is_called = matches!(kind, "pure" | "method" | "maker" | "variadic" | "factory");
                    let cost = if is_called { self.cost - first_cost } else { 0 };
                    self.scope.variables.push(Variable { kind, name, is_assignable, cost });
                }
                Piece::LoopVariable { kind, name } => {
                    self.provide(kind, &format!("v{}", first_name + name), self.version == LuaVersion::Lua54);
                }
                Piece::Provide { kind, name } => self.provide(kind, name, false),
                Piece::Hide(kind) => self.scope.variables.retain(|variable| variable.kind != kind),
                Piece::Repeat(times) => self.scope.repeats *= times,
                Piece::Number(low, high) => self.text.push_str(&self.random.u32(low..=high).to_string()),
                Piece::Directive(directive) => self.follow(directive),
            }
        }
    }

    fn provide(&mut self, kind: &'static str, name: &str, is_assignable: bool) {
        self.scope.variables.push(Variable { kind, name: name.into(), is_assignable, cost: 0 });
    }

    /// Prefers the innermost variables, as people do.
    fn use_variable(&mut self, kind: &str, is_assigned: bool) {
        let count = self.candidates(kind, is_assigned).count();
        let index = (0..3).map(|_| self.random.usize(..count)).max().unwrap_or(0);
        let variable = self.candidates(kind, is_assigned).nth(index).expect("it was counted").clone();
        self.cost += variable.cost * u64::from(self.scope.repeats);
        self.text.push_str(&variable.name);
    }

    fn follow(&mut self, directive: Directive) {
        match directive {
            Directive::Open => self.outer.push(self.scope.clone()),
            Directive::Close => self.scope = self.outer.pop().expect("scopes are balanced"),
            Directive::Indent | Directive::Outdent | Directive::Line => {
                self.indent += usize::from(matches!(directive, Directive::Indent));
                self.indent -= usize::from(matches!(directive, Directive::Outdent));
                // A semicolon keeps a statement that starts with a bracket from being a call of the one before.
                self.text.push_str(if matches!(directive, Directive::Outdent) { "\n" } else { ";\n" });
                self.text.push_str(&"  ".repeat(self.indent));
            }
            Directive::Deeper => self.scope.depth += 1,
            Directive::Function => {
                self.scope.variables.retain(|variable| !matches!(variable.kind, "loop" | "label" | "dots" | "returns"));
                self.provide("returns", "", false);
            }
            Directive::Optional => self.optional.start = self.text.len(),
            Directive::Globals => {
                self.optional.end = self.text.len();
                for (kind, name) in GLOBALS.iter().flat_map(|&(kind, names)| names.iter().map(move |name| (kind, name)))
                {
                    self.provide(kind, name, kind != "calls" && !name.starts_with('k'));
                }
            }
            Directive::Locals => {
                let values = self.scope.variables.iter().rev().filter(|variable| variable.is_assignable);
                self.text.push_str(&values.take(6).map(|variable| &*variable.name).collect::<Vec<_>>().join(", "));
            }
        }
    }
}
