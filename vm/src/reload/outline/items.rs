//! Splits the statements of the top level into definitions and effects.

use super::digest::Walker;
use super::labels::{Crumb, setmetatable_arguments};
use super::survey::{EXPORT, TopStatement};
use super::{Definition, Digest, Initial, Item, Key, Outline, Place, Target, mix};
use crate::bytecode::Register;
use crate::compiler::scope::Scopes;
use crate::syntax::{
    Attribute, DeclarationId, Expression, ExpressionId, ExpressionKind, Field, FunctionId, List, Literal, StatementId,
    StatementKind, Tree,
};

pub(super) struct Lister<'a> {
    tree: &'a Tree,
    walker: Walker<'a>,
    items: Vec<Item>,
    /// The statement that is being listed.
    statement: StatementId,
    checkpoint: u32,
    registers: Register,
}

/// The left side of a definition.
struct Left {
    place: Place,
    bases: Vec<Place>,
    target: Target,
    crumb: Crumb,
}

impl<'a> Lister<'a> {
    pub fn new(tree: &'a Tree, scopes: &'a Scopes) -> Self {
        let walker = Walker::new(tree, scopes);
        Self { tree, walker, items: Vec::new(), statement: StatementId(0), checkpoint: 0, registers: 0 }
    }

    pub fn list(mut self, statements: &[TopStatement]) -> Option<Outline> {
        for (statement, checkpoint) in statements.iter().zip(0..) {
            (self.statement, self.checkpoint, self.registers) = (statement.id, checkpoint, statement.registers);
            let first = self.items.len();
            self.walker.prefix = 0;
            if statement.may_repeat || self.definitions().is_none() {
                let digest = self.walker.digest_of(|walker| walker.statement(statement.id));
                self.push(first_line(self.tree, statement.id), digest, None);
            }
            let jumps_out = self.walker.jumps.drain(..).any(|label| !self.walker.labels.contains(&label));
            let closes = matches!(self.tree[statement.id].kind, StatementKind::Local { variables, .. }
                if variables.iter().any(|variable| self.tree[variable].attribute == Attribute::Close));
            self.items[first..]
                .iter_mut()
                .for_each(|item| item.is_runnable = !(statement.may_repeat || jumps_out || closes));
        }
        for definition in self.items.iter_mut().filter_map(|item| item.definition.as_mut()) {
            definition.is_only_store = is_only_store(&self.walker, definition);
        }
        for item in &self.items {
            for function in &item.digest.functions {
                self.walker.functions[function.index()].statement = item.digest.hash;
            }
        }
        let mut children: Vec<_> = self.items.iter().flat_map(|item| item.digest.functions.iter().copied()).collect();
        children.sort_unstable_by_key(|child| child.0);
        children.dedup();
        self.walker.functions[self.tree.root().index()].children = children;
        (!self.walker.is_too_deep).then_some(Outline { functions: self.walker.functions, items: self.items })
    }

    fn push(&mut self, line: u32, digest: Digest, definition: Option<Definition>) {
        let Self { statement, checkpoint, registers, .. } = *self;
        let first_loop = self.items.last().map_or(0, |last| last.loops.end);
        let loops = first_loop..self.walker.functions[self.tree.root().index()].loops.len();
        self.items.push(Item { statement, checkpoint, registers, is_runnable: true, line, digest, loops, definition });
    }

    fn define(&mut self, Left { place, bases, target, .. }: Left, initial: Initial, line: u32, digest: Digest) {
        self.push(line, digest, Some(Definition { place, bases, target, initial, fields: 0, is_only_store: false }));
    }

    /// Lists the definitions that the statement consists of, unless it is an effect.
    fn definitions(&mut self) -> Option<()> {
        let tree = self.tree;
        match tree[defining_part(tree, self.statement)].kind {
            StatementKind::Global { .. } => {}
            StatementKind::Local { variables, values } => {
                self.assignment(
                    variables.iter().map(|variable| self.variable(variable)).collect::<Option<_>>()?,
                    values,
                );
            }
            StatementKind::LocalFunction { variable, function } => self.function(self.variable(variable)?, function),
            StatementKind::Function { target, function } => {
                self.walker.note_store(target);
                self.function(self.assigned(target)?, function);
            }
            StatementKind::Assign { targets, values } => {
                let lefts: Vec<_> = tree[targets].iter().map(|&target| self.assigned(target)).collect::<Option<_>>()?;
                if tree[values].iter().any(|&value| self.reads_any(value, &lefts)) {
                    return None;
                }
                tree[targets].iter().for_each(|&target| self.walker.note_store(target));
                self.assignment(lefts, values);
            }
            StatementKind::Return(values) => {
                let &[value] = &tree[values] else { return None };
                let (place, target) = (Place::of(EXPORT), Target::Variable);
                self.value(Left { place, bases: Vec::new(), target, crumb: Crumb::Export }, value);
            }
            _ => return None,
        }
        Some(())
    }

    /// A statement such as `count = count + 1` updates its target, and does not define it.
    fn reads_any(&mut self, value: ExpressionId, lefts: &[Left]) -> bool {
        !matches!(self.tree[value].kind, ExpressionKind::Function(_) | ExpressionKind::Table { .. }) && {
            let reads = self.walker.digest_of(|walker| _ = walker.expression(value)).reads;
            lefts.iter().any(|left| reads.iter().any(|read| read.place == left.place))
        }
    }

    fn variable(&self, variable: DeclarationId) -> Option<Left> {
        let place = Place::of(self.walker.scopes.variables[variable.index()].root_upvalue?);
        Some(Left { place, bases: Vec::new(), target: Target::Variable, crumb: Crumb::Variable(variable) })
    }

    fn assigned(&self, target: ExpressionId) -> Option<Left> {
        let (mut keys, mut id) = (Vec::new(), target);
        let (variable, global) = loop {
            let (object, key) = match self.tree[id].kind {
                ExpressionKind::Name(name) => break self.walker.variable_of(id, name)?,
                ExpressionKind::Field { object, name } => (object, self.walker.spelling(name)),
                ExpressionKind::Index { object, key } => (object, self.walker.fixed_key(key)?),
                _ => return None,
            };
            keys.push(key);
            id = object;
        };
        let (mut place, mut bases) = (variable, Vec::new());
        for key in global.into_iter().chain(keys.into_iter().rev()) {
            bases.push(place);
            place = place.field(key);
        }
        let kind = if bases.is_empty() { Target::Variable } else { Target::Assigned(target) };
        Some(Left { place, bases, target: kind, crumb: Crumb::Target(target) })
    }

    fn assignment(&mut self, lefts: Vec<Left>, list: List<ExpressionId>) {
        let (values, line) = (&self.tree[list], first_line(self.tree, self.statement));
        let is_open = values.last().is_some_and(|&last| self.tree[last].kind.is_multiple());
        if values.len() > lefts.len() || (values.len() < lefts.len() && is_open) {
            let digest = self.walker.digest_of(|walker| walker.values(list, lefts.iter().map(|left| left.crumb)));
            for (position, left) in lefts.into_iter().enumerate() {
                self.define(left, Initial::Shared, line, Digest { hash: mix(digest.hash, position), ..digest.clone() });
            }
            return;
        }
        for (position, left) in lefts.into_iter().enumerate() {
            match values.get(position) {
                Some(&value) => self.value(left, value),
                None => self.define(left, Initial::Nothing, line, Digest::default()),
            }
        }
    }

    fn function(&mut self, left: Left, function: FunctionId) {
        let digest = self.walker.digest_of(|walker| walker.under(left.crumb, |walker| walker.function(function)));
        self.define(left, Initial::Function(function), self.tree[function].first_line, Digest { hash: 1, ..digest });
    }

    fn value(&mut self, left: Left, value: ExpressionId) {
        if !self.walker.has_room() {
            return;
        }
        let (tree, crumb) = (self.tree, left.crumb);
        let arguments = setmetatable_arguments(tree, value);
        let (constructor, metatable) = arguments.map_or((value, None), |[table, metatable]| (table, Some(metatable)));
        if let ExpressionKind::Table { fields, line, .. } = tree[constructor].kind
            && let Some(keys) = self.keys(&tree[fields])
        {
            let (index, place) = (self.items.len(), left.place);
            self.define(left, Initial::Table(value), line, Digest { hash: 2, is_opaque: true, ..Digest::default() });
            let field = |(key, hash), crumb| Left {
                place: place.field(hash),
                bases: Vec::new(),
                target: Target::Field(index, key),
                crumb,
            };
            let outer = self.walker.surroundings;
            self.walker.surroundings = self.walker.surroundings_in(&tree[fields]);
            self.walker.crumbs.push(crumb);
            for (key, (crumb, value)) in keys.into_iter().zip(tree[fields].iter().copied().map(Crumb::of_field)) {
                self.value(field(key, crumb), value);
            }
            self.walker.surroundings = outer;
            if let Some(metatable) = metatable {
                self.value(field((Key::Metatable, 5), Crumb::Metatable), metatable);
            }
            self.walker.crumbs.pop();
            let fields = self.items.len() - index - 1;
            self.items[index].definition.iter_mut().for_each(|definition| definition.fields = fields);
        } else if let ExpressionKind::Function(function) = tree[value].kind {
            self.function(left, function);
        } else {
            let digest = self.walker.digest_of(|walker| walker.under(crumb, |walker| _ = walker.expression(value)));
            self.define(left, Initial::Expression(value), start_line(tree, value), digest);
        }
    }

    /// The key of each field and its hash, if the text tells them all.
    fn keys(&self, fields: &[Field]) -> Option<Vec<(Key, u64)>> {
        if matches!(fields.last(), Some(&Field::Item(last)) if self.tree[last].kind.is_multiple()) {
            return None;
        }
        let (walker, mut length) = (&self.walker, 0);
        let literal = |literal| (Key::Literal(literal), walker.literal(literal));
        let keys = fields.iter().map(|field| match *field {
            Field::Item(_) => {
                length += 1;
                Some(literal(Literal::Integer(length)))
            }
            Field::Named { name, .. } => Some(literal(Literal::String(name))),
            Field::Keyed { key, .. } => {
                let hash = walker.fixed_key(key)?;
                Some((walker.scopes.constant(self.tree, key).map_or(Key::Computed(key), Key::Literal), hash))
            }
        });
        keys.collect()
    }
}

/// Fields are told apart by their last name alone, since any expression may give the table.
fn is_only_store(walker: &Walker, definition: &Definition) -> bool {
    match definition.target {
        Target::Variable => !walker.is_assigned(definition.place.variable),
        Target::Assigned(target) => match walker.tree[target].kind {
            ExpressionKind::Name(name) | ExpressionKind::Field { name, .. } => walker.stores.get(&name) != Some(&None),
            _ => false,
        },
        Target::Field(_, Key::Literal(Literal::String(name))) => !walker.stores.contains_key(&name),
        Target::Field(..) => false,
    }
}

/// A `global` with values defines what the same statement without that word would.
fn defining_part(tree: &Tree, id: StatementId) -> StatementId {
    if let StatementKind::Global { definition: Some(definition), .. } = tree[id].kind { definition } else { id }
}

fn start_line(tree: &Tree, id: ExpressionId) -> u32 {
    match tree[std::iter::successors(Some(id), |&id| tree[id].kind.left()).last().unwrap_or(id)] {
        Expression { kind: ExpressionKind::Table { line, .. }, .. } => line,
        first => first.line,
    }
}

/// The tree has no line for the first token of a statement, so this is that of its first part.
fn first_line(tree: &Tree, id: StatementId) -> u32 {
    let first = match tree[defining_part(tree, id)].kind {
        StatementKind::Local { values, .. } | StatementKind::Return(values) => tree[values].first().copied(),
        StatementKind::Assign { targets, .. } => tree[targets].first().copied(),
        StatementKind::Function { target: first, .. }
        | StatementKind::Call(first)
        | StatementKind::While { condition: first, .. } => Some(first),
        StatementKind::If { clauses, .. } => tree[clauses].first().map(|clause| clause.condition),
        StatementKind::NumericFor(ref parts) | StatementKind::GenericFor(ref parts) => return parts.line,
        _ => None,
    };
    first.map_or(tree[id].line, |first| start_line(tree, first))
}
