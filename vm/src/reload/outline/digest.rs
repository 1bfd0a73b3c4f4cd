//! The walk that hashes code, outlines the functions in it, and notes what the top level reads.

use std::hash::Hash;
use std::mem::{discriminant, replace, take};

use foldhash::{HashMap, HashSet};

use super::labels::{self, Crumb};
use super::{Digest, FunctionOutline, LoopKind, PROGRESS, Path, Place, Read, Usage, mix};
use crate::compiler::scope::{Meaning, Scopes};
use crate::platform::native_stack;
use crate::syntax::{
    Block, Declarations, ExpressionId, ExpressionKind, Field, FunctionId, List, Literal, PackedLiteral, StatementId,
    StatementKind, Symbol, Tree, UnaryOperator,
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
    /// The hash of the code so far in the function, or in the statement of the top level. What follows does not change it.
    pub prefix: u64,
    /// How many loops of the function lie around the current statement.
    pub loop_depth: u32,
    /// Whether the walk has left something out, for lack of native stack.
    pub is_too_deep: bool,
    pub function: FunctionId,
    conditions: u64,
    spellings: Vec<u64>,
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
            prefix: 0,
            loop_depth: 0,
            is_too_deep: false,
            conditions: 0,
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

    /// Runs `walk` as a part of the current digest. Gives the hash of that part alone, and whether it is opaque.
    pub fn part(&mut self, walk: impl FnOnce(&mut Self)) -> (u64, bool) {
        let (before, was_opaque) = (take(&mut self.digest.hash), take(&mut self.digest.is_opaque));
        walk(self);
        let part = (self.digest.hash, self.digest.is_opaque);
        self.add_structure(before);
        self.digest.is_opaque |= was_opaque;
        part
    }

    pub fn add(&mut self, part: impl Hash) {
        let part = mix(0, part);
        self.prefix = mix(self.prefix, part);
        self.add_structure(part);
    }

    /// Adds what depends on code that is yet to come, and so is no part of the prefix.
    fn add_structure(&mut self, part: impl Hash) {
        self.digest.hash = mix(self.digest.hash, part);
    }

    /// Whether the walk may go one level deeper.
    pub fn has_room(&mut self) -> bool {
        self.is_too_deep |= native_stack::is_exhausted();
        !self.is_too_deep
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
        let outer = (take(&mut self.prefix), take(&mut self.loop_depth), take(&mut self.conditions));
        let parent = replace(&mut self.function, id);
        // An expression may be walked twice.
        self.functions[id.index()] = FunctionOutline::default();
        let mut parameters = 0;
        let digest = self.digest_of(|walker| {
            walker.declarations(function.parameters);
            walker.add((
                function.is_vararg,
                function.vararg_table.map(|it| walker.spelling(walker.tree[it.variable].name)),
            ));
            parameters = walker.digest.hash;
            walker.block(function.body);
        });
        self.functions[id.index()] = FunctionOutline {
            label: labels::render(self.tree, &crumbs),
            surroundings,
            conditions: outer.2,
            role: labels::role(self.tree, &crumbs),
            parameters,
            body: digest.hash,
            whole: digest
                .functions
                .iter()
                .fold(digest.hash, |hash, child| mix(hash, self.functions[child.index()].whole)),
            parent: Some(parent),
            children: digest.functions,
            ..take(&mut self.functions[id.index()])
        };
        (self.prefix, self.loop_depth, self.conditions) = outer;
        (self.function, self.crumbs, self.surroundings) = (parent, crumbs, surroundings);
    }

    pub fn declarations(&mut self, variables: Declarations) {
        self.add(variables.count());
        for variable in variables.iter() {
            self.add((self.spelling(self.tree[variable].name), self.tree[variable].attribute as u8));
        }
    }

    /// Gives the hashes of its first statement and of its last.
    pub fn block(&mut self, block: Block) -> [u64; 2] {
        let statements = &self.tree[block.statements];
        self.add_structure(statements.len());
        let mut hashes = statements.iter().map(|&statement| self.part(|walker| walker.statement(statement)).0);
        let first = hashes.next().unwrap_or(0);
        [first, hashes.fold(first, |_, later| later)]
    }

    pub fn statement(&mut self, id: StatementId) {
        if !self.has_room() {
            return;
        }
        let tree = self.tree;
        self.add(discriminant(&tree[id].kind));
        match tree[id].kind {
            StatementKind::Local { variables, values } => self.local(id, variables, values),
            StatementKind::LocalFunction { variable, function } => {
                self.add(self.spelling(tree[variable].name));
                self.under(Crumb::Variable(variable), |walker| walker.function(function));
                self.local_function(id);
            }
            StatementKind::Function { target, function } => {
                self.target(target);
                self.under(Crumb::Target(target), |walker| walker.function(function));
            }
            StatementKind::Assign { targets, values } => {
                tree[targets].iter().for_each(|&target| self.target(target));
                self.values(values, tree[targets].iter().map(|&target| Crumb::Target(target)));
            }
            StatementKind::Global { variables, definition } => {
                self.declarations(variables);
                definition.into_iter().for_each(|definition| self.statement(definition));
            }
            StatementKind::Call(call) => _ = self.expression(call),
            StatementKind::Do(body) => _ = self.block(body),
            StatementKind::While { condition, body } => self.conditional_loop(id, (condition, true), body),
            StatementKind::Repeat { body, condition } => self.conditional_loop(id, (condition, false), body),
            StatementKind::If { clauses, otherwise } => {
                let (outer, conditions) = (self.surroundings, self.conditions);
                self.add_structure((tree[clauses].len(), otherwise.is_some()));
                for clause in &tree[clauses] {
                    let (condition, _) = self.part(|walker| _ = walker.expression(clause.condition));
                    (self.surroundings, self.conditions) = (mix(outer, condition), mix(self.conditions, condition));
                    self.block(clause.body);
                }
                (self.surroundings, self.conditions) = (mix(outer, "else"), mix(self.conditions, "else"));
                otherwise.into_iter().for_each(|block| _ = self.block(block));
                (self.surroundings, self.conditions) = (outer, conditions);
            }
            StatementKind::NumericFor(ref parts) => self.for_loop(id, LoopKind::Numeric, parts),
            StatementKind::GenericFor(ref parts) => self.for_loop(id, LoopKind::Generic, parts),
            StatementKind::Return(values) => {
                self.values(values, std::iter::repeat(if self.is_at_top() { Crumb::Export } else { Crumb::Result }));
            }
            StatementKind::Break => {}
            StatementKind::Goto(name) | StatementKind::Label(name) => self.jump_or_label(id, name),
        }
    }

    fn jump_or_label(&mut self, id: StatementId, name: Symbol) {
        self.add(self.spelling(name));
        self.note_backward_goto(id, name);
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
            _ => _ = self.expression(target),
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
        self.tree[values].iter().for_each(|&value| self.value(value, crumbs.next()));
    }

    pub fn value(&mut self, value: ExpressionId, crumb: Option<Crumb>) {
        let depth = self.crumbs.len();
        self.crumbs.extend(crumb);
        if let (Some(read), Some(Crumb::Argument(_))) = (self.expression(value), crumb) {
            self.digest.reads[read].usage = Usage::Argument;
        }
        self.crumbs.truncate(depth);
    }

    /// Gives the number of the read that the expression is, if it is one.
    pub fn expression(&mut self, mut id: ExpressionId) -> Option<usize> {
        if !self.has_room() {
            return None;
        }
        let floor = self.chain.len();
        while let Some(left) = self.tree[id].kind.left() {
            self.chain.push(id);
            id = left;
        }
        self.add(self.chain.len() - floor);
        let mut read = self.node(id, None);
        for index in (floor..self.chain.len()).rev() {
            read = self.node(self.chain[index], read);
        }
        self.chain.truncate(floor);
        read
    }

    /// Visits what a node has besides its left operand, which is the read `left`. Gives the read that the node is.
    fn node(&mut self, id: ExpressionId, left: Option<usize>) -> Option<usize> {
        let kind = &self.tree[id].kind;
        self.add(discriminant(kind));
        match *kind {
            ExpressionKind::Name(name) => return self.name(id, name),
            ExpressionKind::Field { name, .. } | ExpressionKind::Method { name, .. } => {
                self.add(self.spelling(name));
                return Some(self.read_field(left?, name));
            }
            ExpressionKind::Index { key, .. } => {
                let (computed, object) = (self.expression(key), left?);
                let path = match self.scopes.constant(self.tree, key) {
                    Some(key) => Path::Field { object, key },
                    None => Path::Index { object, key: computed? },
                };
                return Some(self.read(self.digest.reads[object].place.field(self.fixed_key(key)?), path));
            }
            ExpressionKind::Literal(literal) => self.add(self.literal(literal.get())),
            ExpressionKind::Vararg => {}
            ExpressionKind::Function(function) => self.function(function),
            ExpressionKind::Table { fields, .. } => self.fields(fields),
            ExpressionKind::Parenthesized(inner) => return self.expression(inner),
            ExpressionKind::Unary { operator, operand, .. } => {
                self.add(operator as u8);
                if let (Some(read), UnaryOperator::Length) = (self.expression(operand), operator) {
                    self.digest.reads[read].usage = Usage::Length;
                }
            }
            ExpressionKind::Binary { operator, right, .. } => {
                self.add(operator as u8);
                self.expression(right);
            }
            ExpressionKind::Call { callee, arguments, .. } => return self.call(id, callee, arguments),
        }
        None
    }

    fn call(&mut self, id: ExpressionId, callee: ExpressionId, arguments: List<ExpressionId>) -> Option<usize> {
        let tree = self.tree;
        match labels::setmetatable_arguments(tree, id) {
            Some(_) => self.values(arguments, [Crumb::Nothing, Crumb::Metatable].into_iter()),
            None => self.values(arguments, std::iter::repeat(Crumb::Argument(id))),
        }
        if let (ExpressionKind::Name(name), &[argument]) = (tree[callee].kind, &tree[arguments])
            && self.is_at_top()
            && *tree.symbols[name] == *b"require"
            && let ExpressionKind::Literal(PackedLiteral::String(module)) = tree[argument].kind
        {
            self.digest.requires = true;
            // No script can name this variable, so its fields are free to stand for the modules.
            return Some(self.read(Place::of(PROGRESS).field(self.spelling(module)), Path::Module(module)));
        }
        self.digest.is_opaque = true;
        None
    }

    /// In a function, the value of a folded name is part of the code. At the top level it is a place that is read.
    fn name(&mut self, id: ExpressionId, name: Symbol) -> Option<usize> {
        self.add(self.spelling(name));
        if !self.is_at_top() {
            self.add(self.literal(self.scopes.constant(self.tree, id)?));
            return None;
        }
        let (variable, key) = self.variable_of(id, name)?;
        let variable = self.read(variable, Path::Variable);
        Some(if key.is_some() { self.read_field(variable, name) } else { variable })
    }

    fn read_field(&mut self, object: usize, name: Symbol) -> usize {
        let place = self.digest.reads[object].place.field(self.spelling(name));
        self.read(place, Path::Field { object, key: Literal::String(name) })
    }

    fn read(&mut self, place: Place, path: Path) -> usize {
        self.digest.reads.push(Read { place, path, usage: Usage::Other });
        self.digest.reads.len() - 1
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
                Field::Keyed { key, .. } => _ = self.expression(key),
            }
            let (crumb, value) = Crumb::of_field(*field);
            self.under(crumb, |walker| _ = walker.expression(value));
        }
        self.surroundings = outer;
    }
}
