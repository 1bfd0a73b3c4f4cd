//! The walk that hashes code, outlines the functions in it, and notes what the top level reads.

use std::hash::Hash;
use std::mem::{discriminant, replace, take};

use foldhash::{HashMap, HashSet};

use super::labels::{self, Crumb};
use super::{Digest, FunctionOutline, Place, mix};
use crate::compiler::scope::{Meaning, Scopes};
use crate::syntax::{
    Block, Declarations, ExpressionId, ExpressionKind, Field, FunctionId, List, Literal, PackedLiteral, StatementId,
    StatementKind, Symbol, Tree,
};

pub(super) struct Walker<'a> {
    pub tree: &'a Tree,
    pub scopes: &'a Scopes,
    pub functions: Vec<FunctionOutline>,
    /// The way from the current statement to the current expression.
    pub crumbs: Vec<Crumb>,
    pub surroundings: u64,
    /// For the name of each field or global that is assigned to, the one target that does it, or `None` for several.
    pub stores: HashMap<Symbol, Option<ExpressionId>>,
    /// The labels of the top level that have been jumped to, and those that have been passed.
    pub jumps: Vec<StatementId>,
    pub labels: HashSet<StatementId>,
    spellings: Vec<u64>,
    function: FunctionId,
    digest: Digest,
    /// Operators and suffixes that wait for their left operands.
    chain: Vec<ExpressionId>,
}

impl<'a> Walker<'a> {
    pub fn new(tree: &'a Tree, scopes: &'a Scopes) -> Self {
        Self {
            tree,
            scopes,
            functions: vec![FunctionOutline::default(); tree.functions.len()],
            crumbs: Vec::new(),
            surroundings: 0,
            stores: HashMap::default(),
            jumps: Vec::new(),
            labels: HashSet::default(),
            spellings: tree.symbols.spellings().map(|spelling| mix(0, spelling)).collect(),
            function: tree.root(),
            digest: Digest::default(),
            chain: Vec::new(),
        }
    }

    /// The digest of what `walk` visits.
    pub fn digest_of(&mut self, walk: impl FnOnce(&mut Self)) -> Digest {
        let outer = take(&mut self.digest);
        walk(self);
        replace(&mut self.digest, outer)
    }

    fn add(&mut self, part: impl Hash) {
        self.digest.hash = mix(self.digest.hash, part);
    }

    fn is_at_top(&self) -> bool {
        self.function == self.tree.root()
    }

    /// A hash that is the same in every tree.
    pub fn literal(&self, literal: Literal) -> u64 {
        match literal {
            Literal::Nil => 0,
            Literal::Boolean(boolean) => mix(1, boolean),
            Literal::Integer(integer) => mix(2, integer),
            Literal::Float(float) => mix(3, float.to_bits()),
            Literal::String(symbol) => self.spellings[symbol.index()],
        }
    }

    pub fn spelling(&self, symbol: Symbol) -> u64 {
        self.spellings[symbol.index()]
    }

    /// The variable that a name of the top level stands for, and the key if it is a global.
    pub fn variable_of(&self, id: ExpressionId, name: Symbol) -> Option<(Place, Option<u64>)> {
        Some(match self.scopes.meaning(id) {
            Meaning::Upvalue(variable) => (Place::of(variable), None),
            Meaning::GlobalInUpvalue(variable) => (Place::of(variable), Some(self.spelling(name))),
            _ => (Place::of(*self.scopes.folded_names.get(&id)?), None),
        })
    }

    pub fn under(&mut self, crumb: Crumb, walk: impl FnOnce(&mut Self)) {
        self.crumbs.push(crumb);
        walk(self);
        self.crumbs.pop();
    }

    pub fn function(&mut self, id: FunctionId) {
        self.digest.functions.push(id);
        self.digest.is_opaque = true;
        let function = &self.tree[id];
        let (crumbs, surroundings) = (take(&mut self.crumbs), take(&mut self.surroundings));
        let parent = replace(&mut self.function, id);
        let mut parameters = 0;
        let digest = self.digest_of(|walker| {
            walker.declarations(function.parameters);
            walker.add(function.is_vararg);
            parameters = walker.digest.hash;
            walker.block(function.body);
        });
        self.functions[id.index()] = FunctionOutline {
            label: labels::render(self.tree, &crumbs),
            surroundings,
            parameters,
            body: digest.hash,
            whole: digest
                .functions
                .iter()
                .fold(digest.hash, |hash, child| mix(hash, self.functions[child.index()].whole)),
            parent: Some(parent),
            children: digest.functions,
        };
        (self.function, self.crumbs, self.surroundings) = (parent, crumbs, surroundings);
    }

    fn declarations(&mut self, variables: Declarations) {
        self.add(variables.count());
        for variable in variables.iter() {
            self.add((self.spelling(self.tree[variable].name), self.tree[variable].attribute as u8));
        }
    }

    fn block(&mut self, block: Block) {
        self.add(self.tree[block.statements].len());
        self.tree[block.statements].iter().for_each(|&statement| self.statement(statement));
    }

    pub fn statement(&mut self, id: StatementId) {
        let tree = self.tree;
        self.add(discriminant(&tree[id].kind));
        match tree[id].kind {
            StatementKind::Local { variables, values } => {
                self.declarations(variables);
                self.values(values, variables.iter().map(Crumb::Variable));
            }
            StatementKind::LocalFunction { variable, function } => {
                self.add(self.spelling(tree[variable].name));
                self.under(Crumb::Variable(variable), |walker| walker.function(function));
            }
            StatementKind::Function { target, function } => {
                self.target(target);
                self.under(Crumb::Target(target), |walker| walker.function(function));
            }
            StatementKind::Assign { targets, values } => {
                tree[targets].iter().for_each(|&target| self.target(target));
                self.values(values, tree[targets].iter().map(|&target| Crumb::Target(target)));
            }
            StatementKind::Call(call) => self.expression(call),
            StatementKind::Do(body) => self.block(body),
            StatementKind::While { condition, body } | StatementKind::Repeat { body, condition } => {
                self.expression(condition);
                self.block(body);
            }
            StatementKind::If { clauses, otherwise } => {
                let outer = self.surroundings;
                self.add((tree[clauses].len(), otherwise.is_some()));
                for clause in &tree[clauses] {
                    let before = take(&mut self.digest.hash);
                    self.expression(clause.condition);
                    self.surroundings = mix(outer, self.digest.hash);
                    self.add(before);
                    self.block(clause.body);
                }
                self.surroundings = mix(outer, "else");
                otherwise.into_iter().for_each(|block| self.block(block));
                self.surroundings = outer;
            }
            StatementKind::NumericFor(ref parts) | StatementKind::GenericFor(ref parts) => {
                self.declarations(parts.variables);
                self.values(parts.values, std::iter::empty());
                self.block(parts.body);
            }
            StatementKind::Return(values) => {
                self.values(values, std::iter::repeat(if self.is_at_top() { Crumb::Export } else { Crumb::Result }));
            }
            StatementKind::Break => {}
            StatementKind::Goto(name) | StatementKind::Label(name) => self.jump_or_label(id, name),
        }
    }

    fn jump_or_label(&mut self, id: StatementId, name: Symbol) {
        self.add(self.spelling(name));
        match self.scopes.gotos.get(&id) {
            _ if !self.is_at_top() => {}
            Some(destination) => self.jumps.push(destination.label),
            None => _ = self.labels.insert(id),
        }
    }

    /// Visits the left side of an assignment, which is not a read of its own place.
    pub fn target(&mut self, target: ExpressionId) {
        self.note_store(target);
        match self.tree[target].kind {
            ExpressionKind::Name(name) => self.add(self.spelling(name)),
            ExpressionKind::Field { object, name } => {
                self.expression(object);
                self.add(self.spelling(name));
            }
            _ => self.expression(target),
        }
    }

    pub fn note_store(&mut self, target: ExpressionId) {
        if let ExpressionKind::Name(name) | ExpressionKind::Field { name, .. } = self.tree[target].kind {
            self.stores
                .entry(name)
                .and_modify(|only| *only = only.filter(|&only| only == target))
                .or_insert(Some(target));
        }
    }

    pub fn values(&mut self, values: List<ExpressionId>, mut crumbs: impl Iterator<Item = Crumb>) {
        self.add(self.tree[values].len());
        for &value in &self.tree[values] {
            let depth = self.crumbs.len();
            self.crumbs.extend(crumbs.next());
            self.expression(value);
            self.crumbs.truncate(depth);
        }
    }

    pub fn expression(&mut self, mut id: ExpressionId) {
        let floor = self.chain.len();
        while let Some(left) = self.tree[id].kind.left() {
            self.chain.push(id);
            id = left;
        }
        self.add(self.chain.len() - floor);
        let mut place = self.node(id, None);
        for index in (floor..self.chain.len()).rev() {
            place = self.node(self.chain[index], place);
        }
        self.chain.truncate(floor);
    }

    /// Visits what a node has besides its left operand, which is the place `left`. Gives the place that the node is.
    fn node(&mut self, id: ExpressionId, left: Option<Place>) -> Option<Place> {
        let kind = &self.tree[id].kind;
        self.add(discriminant(kind));
        match *kind {
            ExpressionKind::Name(name) => return self.name(id, name),
            ExpressionKind::Field { name, .. } | ExpressionKind::Method { name, .. } => {
                self.add(self.spelling(name));
                return self.read(left?.field(self.spelling(name)));
            }
            ExpressionKind::Index { key, .. } => {
                self.expression(key);
                return self.read(left?.field(self.fixed_key(key)?));
            }
            ExpressionKind::Literal(literal) => self.add(self.literal(literal.get())),
            ExpressionKind::Vararg => {}
            ExpressionKind::Function(function) => self.function(function),
            ExpressionKind::Table { fields, .. } => self.fields(fields),
            ExpressionKind::Parenthesized(inner) => self.expression(inner),
            ExpressionKind::Unary { operator, operand, .. } => {
                self.add(operator as u8);
                self.expression(operand);
            }
            ExpressionKind::Binary { operator, right, .. } => {
                self.add(operator as u8);
                self.expression(right);
            }
            ExpressionKind::Call { arguments, .. } => {
                self.digest.is_opaque = true;
                match labels::setmetatable_arguments(self.tree, id) {
                    Some(_) => self.values(arguments, [Crumb::Nothing, Crumb::Metatable].into_iter()),
                    None => self.values(arguments, std::iter::repeat(Crumb::Argument(id))),
                }
            }
        }
        None
    }

    /// In a function, the value of a folded name is part of the code. At the top level it is a place that is read.
    fn name(&mut self, id: ExpressionId, name: Symbol) -> Option<Place> {
        self.add(self.spelling(name));
        if !self.is_at_top() {
            self.add(self.literal(self.scopes.constant(self.tree, id)?));
            return None;
        }
        let (variable, key) = self.variable_of(id, name)?;
        self.read(variable);
        key.map_or(Some(variable), |key| self.read(variable.field(key)))
    }

    fn read(&mut self, place: Place) -> Option<Place> {
        self.digest.reads.push(place);
        Some(place)
    }

    /// The hash of a key of the top level, if it is a constant, or a chain of names that the module does not assign to.
    pub fn fixed_key(&self, mut key: ExpressionId) -> Option<u64> {
        if let Some(constant) = self.scopes.constant(self.tree, key) {
            return (constant != Literal::Nil).then(|| self.literal(constant));
        }
        let mut hash = 4;
        while let ExpressionKind::Field { object, name } = self.tree[key].kind {
            (hash, key) = (mix(hash, self.spelling(name)), object);
        }
        let ExpressionKind::Name(name) = self.tree[key].kind else { return None };
        let (place, _) = self.variable_of(key, name)?;
        (!self.is_assigned(place.variable)).then(|| mix(hash, self.spelling(name)))
    }

    /// Whether an upvalue of the root is the target of an assignment.
    pub fn is_assigned(&self, upvalue: u16) -> bool {
        let variable = self.scopes.upvalues[self.tree.root().index()][usize::from(upvalue)].variable;
        self.scopes.variables[variable.index()].is_assigned
    }

    /// The surroundings of the functions in a constructor.
    pub fn surroundings_in(&self, fields: &[Field]) -> u64 {
        fields.iter().fold(self.surroundings, |hash, field| match *field {
            Field::Item(value) | Field::Named { value, .. } | Field::Keyed { value, .. } => match self.tree[value].kind
            {
                ExpressionKind::Literal(PackedLiteral::String(text)) => mix(hash, self.spelling(text)),
                _ => hash,
            },
        })
    }

    fn fields(&mut self, fields: List<Field>) {
        let fields = &self.tree[fields];
        let (outer, inner) = (self.surroundings, self.surroundings_in(fields));
        self.surroundings = inner;
        self.digest.is_opaque = true;
        self.add(fields.len());
        for field in fields {
            self.add(discriminant(field));
            match *field {
                Field::Item(_) => {}
                Field::Named { name, .. } => self.add(self.spelling(name)),
                Field::Keyed { key, .. } => self.expression(key),
            }
            let (crumb, value) = Crumb::of_field(*field);
            self.under(crumb, |walker| walker.expression(value));
        }
        self.surroundings = outer;
    }
}
