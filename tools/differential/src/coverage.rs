//! Which of the JIT's nodes, helpers and exit reasons the programs have reached.
//!
//! The names of all of them are read from the JIT's source, so that a new one is missed at once.

use std::collections::BTreeSet;

use perilune::JitStats;

const OPS: &str = include_str!("../../../jit/src/ir/op.rs");
const HELPERS: &str = include_str!("../../../jit/src/helpers.rs");
const REASONS: &str = include_str!("../../../jit/src/ir/reason.rs");

/// The names that have been seen.
#[derive(Default)]
pub struct Coverage(pub BTreeSet<String>);

/// The lines of a definition that start with a name.
fn items(source: &'static str, opening: &str) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
    let body = source.split_once(opening).map_or("", |parts| parts.1).lines().take_while(|line| *line != "}");
    let lines = body.filter_map(|line| line.strip_prefix("    ")).filter(|line| line.starts_with(char::is_uppercase));
    lines.map(|line| line.split_at(line.find(|letter: char| !letter.is_alphanumeric()).unwrap_or(line.len())))
}

/// The nodes, as a graph prints them. Immediates and parameters are on no line of their own.
fn nodes() -> Vec<String> {
    let names = |opening, prefix: &'static str| items(OPS, opening).map(move |item| format!("{prefix}{}", item.0));
    let is_plain = |name: &String| {
        !["Word", "Float", "Address", "Param", "Int", "Real", "Call", "Helper", "HelperIf"].contains(&&**name)
            && (name != "Copy" || cfg!(target_arch = "aarch64"))
    };
    (names("pub enum Op {", "").filter(is_plain))
        .chain(names("pub enum IntOp {", ""))
        .chain(names("pub enum FloatOp {", "Float"))
        .chain(names("pub enum Callee {", "CheckedCall "))
        .chain(items(HELPERS, "\nhelpers! {").map(|item| format!("Helper {}", item.0)))
        .collect()
}

/// The reasons for which code can be left, as statistics give them.
fn reasons() -> Vec<String> {
    let exits = items(REASONS, "\nreasons! {").filter(|item| item.0 != "Call");
    exits.filter_map(|item| item.1.split('"').nth(1)).map(str::to_owned).collect()
}

impl Coverage {
    pub fn note_graph(&mut self, graph: &str) {
        for line in graph.lines().filter_map(|line| line.strip_prefix("    ")) {
            let node = line.split_once(" = ").map_or(line, |parts| parts.1);
            let words = if node.starts_with("Helper") || node.starts_with("CheckedCall") { 2 } else { 1 };
            let name = &node[..node.match_indices([' ', '(']).nth(words - 1).map_or(node.len(), |end| end.0)];
            if !self.0.contains(name) {
                self.0.insert(name.into());
            }
        }
    }

    pub fn note_stats(&mut self, stats: &JitStats) {
        self.0.extend(stats.exits.iter().map(|exit| exit.reason.to_owned()));
    }

    pub fn report(&self) {
        for (what, all) in [("nodes and helpers compiled", nodes()), ("exit reasons taken", reasons())] {
            let missed: Vec<_> = all.iter().filter(|&name| !self.0.contains(name)).collect();
            println!("{what}: {} of {}; missed: {missed:?}", all.len() - missed.len(), all.len());
        }
    }
}
