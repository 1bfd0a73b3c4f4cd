//! Names for functions and for the items of the top level. A function is matched by its label, and reports show both.

use std::fmt::Write;

use super::{Key, Outline, Role, Target};
use crate::compiler::scope::Scopes;
use crate::syntax::{
    BinaryOperator, DeclarationId, ExpressionId, ExpressionKind, Field, FunctionId, Literal, PackedLiteral,
    StatementKind, Symbol, Tree, UnaryOperator,
};

/// How many links of a chain, and how many strings among a call's arguments, a label shows.
const MAX_PARTS: usize = 6;
/// How many bytes of a string a label shows.
const MAX_STRING: usize = 80;

/// One step on the way from a statement to a value in it.
#[derive(Clone, Copy)]
pub(super) enum Crumb {
    Nothing,
    Variable(DeclarationId),
    Target(ExpressionId),
    Export,
    Result,
    Named(Symbol),
    Keyed(ExpressionId),
    /// In the list of a constructor. Its position is left out, so that a function keeps its label when the list grows.
    Item,
    Metatable,
    /// An argument of this call.
    Argument(ExpressionId),
}

impl Crumb {
    /// The crumb of a field, and its value.
    pub fn of_field(field: Field) -> (Self, ExpressionId) {
        match field {
            Field::Item(value) => (Self::Item, value),
            Field::Named { name, value } => (Self::Named(name), value),
            Field::Keyed { key, value } => (Self::Keyed(key), value),
        }
    }
}

/// The two arguments, if this is a call of `setmetatable`.
pub(super) fn setmetatable_arguments(tree: &Tree, id: ExpressionId) -> Option<[ExpressionId; 2]> {
    let ExpressionKind::Call { callee, arguments, .. } = tree[id].kind else { return None };
    let is_known = matches!(tree[callee].kind, ExpressionKind::Name(name) if *tree.symbols[name] == *b"setmetatable");
    tree[arguments].try_into().ok().filter(|_| is_known)
}

/// The role of a function that these crumbs lead to.
pub(super) fn role(tree: &Tree, crumbs: &[Crumb]) -> Role {
    match crumbs {
        [.., Crumb::Argument(_)] => Role::Argument,
        _ if crumbs.iter().any(|crumb| matches!(crumb, Crumb::Argument(_))) => Role::Entry,
        &[Crumb::Target(target), ..] if is_end_of_list(tree, target) => Role::Entry,
        [Crumb::Variable(_), ..] => Role::Local,
        _ => Role::Other,
    }
}

/// Whether a target has the form `list[#list + 1]`.
fn is_end_of_list(tree: &Tree, target: ExpressionId) -> bool {
    let ExpressionKind::Index { key, .. } = tree[target].kind else { return false };
    matches!(tree[key].kind, ExpressionKind::Binary { operator: BinaryOperator::Add, left, .. }
        if matches!(tree[left].kind, ExpressionKind::Unary { operator: UnaryOperator::Length, .. }))
}

pub(super) fn render(tree: &Tree, crumbs: &[Crumb]) -> String {
    let mut label = Label { tree, text: String::new() };
    crumbs.iter().for_each(|&crumb| label.crumb(crumb));
    if label.text.is_empty() { "(anonymous)".into() } else { label.text }
}

struct Label<'a> {
    tree: &'a Tree,
    text: String,
}

impl Label<'_> {
    fn crumb(&mut self, crumb: Crumb) {
        match crumb {
            Crumb::Nothing => {}
            Crumb::Variable(variable) => self.name("", self.tree[variable].name),
            Crumb::Target(target) => self.chain(target, true),
            Crumb::Export => self.text.push_str("(export)"),
            Crumb::Result => self.text.push_str("(result)"),
            Crumb::Named(name) => self.name(".", name),
            Crumb::Keyed(key) => self.key(key),
            Crumb::Item => self.text.push_str("[]"),
            Crumb::Metatable => self.text.push_str(".(metatable)"),
            Crumb::Argument(call) => {
                self.text.push_str(if self.text.is_empty() { "" } else { " = " });
                self.chain(call, true);
            }
        }
    }

    fn name(&mut self, before: &str, name: Symbol) {
        _ = write!(self.text, "{before}{}", self.tree.symbols[name].escape_ascii());
    }

    fn literal(&mut self, literal: Literal) {
        _ = match literal {
            Literal::Nil => write!(self.text, "nil"),
            Literal::Boolean(boolean) => write!(self.text, "{boolean}"),
            Literal::Integer(integer) => write!(self.text, "{integer}"),
            Literal::Float(float) => write!(self.text, "{float:?}"),
            Literal::String(text) => {
                let text = &self.tree.symbols[text];
                write!(self.text, "{:?}", String::from_utf8_lossy(&text[..text.len().min(MAX_STRING)]))
            }
        };
    }

    fn field(&mut self, key: Key) {
        match key {
            Key::Literal(Literal::String(name)) if self.tree.symbols[name].len() <= MAX_STRING => self.name(".", name),
            Key::Literal(literal) => {
                self.text.push('[');
                self.literal(literal);
                self.text.push(']');
            }
            Key::Computed(key) => self.key(key),
            Key::Metatable => self.crumb(Crumb::Metatable),
        }
    }

    fn key(&mut self, key: ExpressionId) {
        self.text.push('[');
        self.chain(key, false);
        self.text.push(']');
    }

    /// Writes a chain of suffixes. `is_full` adds the keys and the strings that are in brackets.
    fn chain(&mut self, last: ExpressionId, is_full: bool) {
        let tree = self.tree;
        let links: Vec<_> = std::iter::successors(Some(last), |&id| tree[id].kind.left()).take(MAX_PARTS).collect();
        for id in links.into_iter().rev() {
            match tree[id].kind {
                ExpressionKind::Literal(literal) => self.literal(literal.get()),
                ExpressionKind::Name(name) => self.name("", name),
                ExpressionKind::Field { name, .. } => self.name(".", name),
                ExpressionKind::Method { name, .. } => self.name(":", name),
                ExpressionKind::Index { key, .. } if is_full => self.key(key),
                ExpressionKind::Call { arguments, .. } => self.arguments(if is_full { &tree[arguments] } else { &[] }),
                _ => self.text.push('?'),
            }
        }
    }

    /// Strings and fields such as `Event.TICK` say what a handler is for. Numbers and variables are more often settings.
    fn arguments(&mut self, arguments: &[ExpressionId]) {
        let tree = self.tree;
        let shown = arguments.iter().take(MAX_PARTS).filter(|&&argument| {
            matches!(
                tree[argument].kind,
                ExpressionKind::Literal(PackedLiteral::String(_)) | ExpressionKind::Field { .. }
            )
        });
        self.text.push('(');
        for (index, &argument) in shown.enumerate() {
            self.text.push_str(if index == 0 { "" } else { ", " });
            self.chain(argument, false);
        }
        self.text.push(')');
    }
}

impl Outline {
    /// The label of a function, after those of the functions around it.
    pub fn function_name(&self, function: FunctionId) -> String {
        let outwards = std::iter::successors(Some(function), |inner| self.functions[inner.index()].parent);
        let mut labels: Vec<&str> = outwards.map(|function| &*self.functions[function.index()].label).collect();
        labels.pop();
        labels.reverse();
        if labels.is_empty() { "(main chunk)".into() } else { labels.join(" > ") }
    }

    /// The place that an item defines, the function that it calls, or its keyword.
    pub fn item_name(&self, tree: &Tree, scopes: &Scopes, index: usize) -> String {
        let target = |index: usize| self.items[index].definition.as_ref().map(|it| (it.target, it.place));
        let mut label = Label { tree, text: String::new() };
        let (mut outermost, mut keys) = (index, Vec::new());
        while let Some((Target::Field(table, key), _)) = target(outermost) {
            keys.push(key);
            outermost = table;
        }
        match target(outermost) {
            Some((Target::Assigned(target), _)) => label.chain(target, true),
            Some((_, place)) => {
                label
                    .crumb(Crumb::Variable(scopes.upvalues[tree.root().index()][usize::from(place.variable)].variable));
            }
            None => match tree[self.items[index].statement].kind {
                StatementKind::Call(call) => label.chain(call, false),
                StatementKind::Function { target, .. } => label.chain(target, true),
                StatementKind::Assign { targets, .. } => label.chain(tree[targets][0], true),
                ref other => label.text.push_str(keyword(other)),
            },
        }
        keys.into_iter().rev().for_each(|key| label.field(key));
        label.text
    }
}

fn keyword(statement: &StatementKind) -> &'static str {
    match statement {
        StatementKind::Local { .. } | StatementKind::LocalFunction { .. } => "local",
        StatementKind::Global { .. } => "global",
        StatementKind::While { .. } => "while",
        StatementKind::Repeat { .. } => "repeat",
        StatementKind::If { .. } => "if",
        StatementKind::NumericFor(_) | StatementKind::GenericFor(_) => "for",
        StatementKind::Return(_) => "return",
        StatementKind::Goto(_) => "goto",
        _ => "do",
    }
}
