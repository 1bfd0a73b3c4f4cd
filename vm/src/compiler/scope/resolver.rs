//! The walk that fills [`Scopes`]. It visits names in the order of the text, which fixes the order of upvalues.

use foldhash::HashSet;

use super::labels::{self, Labels, Time, is_label, spelling};
use super::{Captured, Destination, MAX_UPVALUES, Meaning, Retention, Scopes, split_final_labels};
use crate::compiler::{Checked, Fault, fold, step};
use crate::syntax::{
    self, Attribute, Block, Declaration, DeclarationId, Declarations, ExpressionId, ExpressionKind, Field, ForLoop,
    FunctionId, List, Literal, Meter, Offset, StatementId, StatementKind, Symbol, Tree,
};

/// Resolves every name and jump of a tree.
pub fn resolve(tree: &Tree) -> Result<Scopes, Box<Fault>> {
    resolve_with(tree, Retention::default(), None)
}

/// [`resolve`] for as long as `meter` allows.
pub fn resolve_metered(tree: &Tree, meter: &Meter) -> Result<Scopes, Box<Fault>> {
    resolve_with(tree, Retention::default(), Some(meter))
}

/// [`resolve`] for a reloadable module.
pub fn resolve_retaining(tree: &Tree, retention: Retention) -> Result<Scopes, Box<Fault>> {
    resolve_with(tree, retention, None)
}

fn resolve_with(tree: &Tree, retention: Retention, meter: Option<&Meter>) -> Result<Scopes, Box<Fault>> {
    let mut scopes = Scopes { retention, ..Scopes::default() };
    resolve_into(&mut scopes, tree, meter, &mut Buffers::default()).map(|()| scopes)
}

/// Fills `scopes`, which hold nothing but their retention.
pub(crate) fn resolve_into(scopes: &mut Scopes, tree: &Tree, meter: Option<&Meter>, buffers: &mut Buffers) -> Checked {
    scopes.cover(tree);
    buffers.reset(tree);
    let Buffers { bindings, by_name, functions, known_fields, chain } = buffers;
    let function = FunctionScope::default();
    let undeclared = if tree.is_excerpt { Undeclared::Declared(Attribute::None) } else { Undeclared::Free };
    let mut resolver = Resolver {
        undeclared,
        tree,
        meter,
        scopes,
        bindings,
        by_name,
        functions,
        function,
        block_depth: 0,
        known_fields,
        chain,
    };
    tree.upvalues.iter().for_each(|variable| resolver.bind(variable));
    let Scopes { variables, upvalues, retention, .. } = &mut *resolver.scopes;
    for (variable, index) in tree.upvalues.iter().chain(retention.variables.iter().copied()).zip(0..) {
        variables[variable.index()].root_upvalue = Some(index);
        upvalues[tree.root().index()].push(Captured { variable, outer_index: Some(index) });
    }
    resolver.function(tree.root())
}

/// The memory that a [`Resolver`] works in, which the next one can use again.
#[derive(Default)]
pub(crate) struct Buffers {
    bindings: Vec<Binding>,
    by_name: Vec<Option<u32>>,
    functions: Vec<FunctionId>,
    known_fields: HashSet<(ExpressionId, Symbol)>,
    chain: Vec<ExpressionId>,
}

impl Buffers {
    fn reset(&mut self, tree: &Tree) {
        self.bindings.clear();
        self.by_name.clear();
        self.by_name.resize(tree.symbols.count(), None);
        self.functions.clear();
        self.known_fields.clear();
        self.chain.clear();
    }
}

struct Resolver<'a> {
    tree: &'a Tree,
    meter: Option<&'a Meter<'a>>,
    scopes: &'a mut Scopes,
    /// The variables in scope, innermost last.
    bindings: &'a mut Vec<Binding>,
    /// For each symbol, the index of the binding that it names now.
    by_name: &'a mut Vec<Option<u32>>,
    /// The functions being walked, outermost first.
    functions: &'a mut Vec<FunctionId>,
    function: FunctionScope,
    block_depth: usize,
    undeclared: Undeclared,
    /// The named fields counted so far for the constructors in `later_fields`.
    known_fields: &'a mut HashSet<(ExpressionId, Symbol)>,
    /// Operators and suffixes that wait for their left operands.
    chain: &'a mut Vec<ExpressionId>,
}

#[derive(Default)]
struct FunctionScope {
    labels: Labels,
    loops: usize,
    open_values: usize,
    vararg_table: Option<DeclarationId>,
}

/// What a name means that nothing in scope declares.
#[derive(Clone, Copy, PartialEq)]
enum Undeclared {
    /// A global, until one is declared by name.
    Free,
    Refused,
    /// A global, by `global *`.
    Declared(Attribute),
}

#[derive(Clone, Copy)]
struct Binding {
    variable: DeclarationId,
    is_global: bool,
    shadowed: Option<u32>,
    function_depth: usize,
    block_depth: usize,
    time: Time,
    constructor: Option<ExpressionId>,
}

#[derive(Clone, Copy)]
struct BlockMark {
    bindings: usize,
    open_values: usize,
    labels: labels::Mark,
    undeclared: Undeclared,
}

impl Resolver<'_> {
    fn bind(&mut self, variable: DeclarationId) {
        let declaration = self.tree[variable];
        self.function.open_values += usize::from(declaration.attribute == Attribute::Close);
        let is_retained = self.scopes.variables[variable.index()].root_upvalue.is_some();
        self.bindings.push(Binding {
            variable,
            is_global: false,
            shadowed: self.by_name[declaration.name.index()].replace(self.bindings.len() as u32),
            function_depth: if is_retained { 0 } else { self.functions.len() },
            block_depth: self.block_depth,
            time: self.function.labels.now,
            constructor: None,
        });
    }

    fn bind_global(&mut self, variable: DeclarationId) {
        let declaration = self.tree[variable];
        if *self.tree.symbols[declaration.name] == *Declaration::ALL_GLOBALS {
            self.undeclared = Undeclared::Declared(declaration.attribute);
        } else if self.undeclared == Undeclared::Free {
            self.undeclared = Undeclared::Refused;
        }
        self.bind(variable);
        self.bindings.last_mut().expect("it has just been bound").is_global = true;
    }

    fn binding(&self, name: Symbol) -> Option<Binding> {
        self.by_name[name.index()].map(|index| self.bindings[index as usize])
    }

    fn enter_block(&mut self) -> BlockMark {
        self.block_depth += 1;
        let labels = self.function.labels.enter_block();
        BlockMark {
            bindings: self.bindings.len(),
            open_values: self.function.open_values,
            labels,
            undeclared: self.undeclared,
        }
    }

    fn end_variables(&mut self, block: BlockMark) {
        for binding in self.bindings.drain(block.bindings..).rev() {
            self.by_name[self.tree[binding.variable].name.index()] = binding.shadowed;
        }
        (self.function.open_values, self.undeclared) = (block.open_values, block.undeclared);
    }

    fn leave_block(&mut self, block: BlockMark) {
        self.end_variables(block);
        self.function.labels.leave_block(block.labels);
        self.block_depth -= 1;
    }

    fn function(&mut self, id: FunctionId) -> Checked {
        let function = &self.tree[id];
        let outer = std::mem::take(&mut self.function);
        self.functions.push(id);
        self.function.vararg_table = function.vararg_table.map(|table| table.variable);
        self.block_with(function.parameters.iter().chain(self.function.vararg_table), function.body)?;
        if !self.scopes.retention.idle_captures.is_empty() {
            self.capture_idle(id)?;
        }
        self.functions.pop();
        std::mem::replace(&mut self.function, outer).labels.finish(self.tree, function.next)
    }

    #[inline(never)]
    fn capture_idle(&mut self, function: FunctionId) -> Checked {
        for name in self.scopes.retention.idle_captures.remove(&function).unwrap_or_default() {
            if let Some(binding) = self.binding(name)
                && binding.function_depth > 0
                && !binding.is_global
                && !self.scopes.variables[binding.variable.index()].is_folded()
            {
                self.capture(binding, self.tree[function].next)?;
            }
        }
        Ok(())
    }

    fn block(&mut self, block: Block) -> Checked {
        self.block_with([], block)
    }

    fn block_with(&mut self, variables: impl IntoIterator<Item = DeclarationId>, block: Block) -> Checked {
        let mark = self.enter_block();
        variables.into_iter().for_each(|variable| self.bind(variable));
        let (statements, final_labels) = split_final_labels(self.tree, &self.tree[block.statements]);
        self.statements(statements, mark)?;
        self.end_variables(mark);
        self.labels(final_labels, mark)?;
        self.leave_block(mark);
        Ok(())
    }

    fn statements(&mut self, statements: &[StatementId], block: BlockMark) -> Checked {
        let tree = self.tree;
        for run in statements.chunk_by(|&first, &second| is_label(tree, first) && is_label(tree, second)) {
            if is_label(tree, run[0]) { self.labels(run, block)? } else { self.statement(run[0])? }
        }
        Ok(())
    }

    /// Lua defines adjacent labels from the last to the first, and its messages show that.
    fn labels(&mut self, run: &[StatementId], block: BlockMark) -> Checked {
        let tree = self.tree;
        for &label in run.iter().rev() {
            let StatementKind::Label(name) = tree[label].kind else { continue };
            let fault = |message| Err(Fault::rule(message, tree[run[run.len() - 1]].next));
            let destination = Destination { label, open_values: self.function.open_values };
            if let Err(other) = self.function.labels.define(name, destination) {
                return fault(format!("label '{}' already defined on line {}", spelling(tree, name), tree[other].line));
            }
            for (time, goto) in self.function.labels.take_waiting(name, block.labels) {
                let declared = &self.bindings[block.bindings..];
                if let Some(skipped) = declared.get(declared.partition_point(|binding| binding.time <= time)) {
                    let (name, local) = (spelling(tree, name), spelling(tree, tree[skipped.variable].name));
                    let (line, kind) = (tree[goto].line, tree.version.rules().skipped_declaration);
                    return fault(format!("<goto {name}> at line {line} jumps into the scope of {kind}'{local}'"));
                }
                self.scopes.gotos.insert(goto, destination);
            }
        }
        Ok(())
    }

    fn statement(&mut self, id: StatementId) -> Checked {
        step(self.meter)?;
        let tree = self.tree;
        match tree[id].kind {
            StatementKind::Local { variables, values } => self.local(variables, &tree[values]),
            StatementKind::LocalFunction { variable, function } => {
                self.bind(variable);
                self.function(function)?;
                let usage = &mut self.scopes.variables[variable.index()];
                usage.is_recursive = usage.is_captured;
                Ok(())
            }
            StatementKind::Global { variables, definition } => self.global(variables, definition),
            StatementKind::Function { target, function } => self.target(target).and_then(|()| self.function(function)),
            StatementKind::Assign { targets, values } => {
                tree[targets].iter().try_for_each(|&target| self.target(target))?;
                self.expressions(values)
            }
            StatementKind::Call(call) => self.expression(call).map(drop),
            StatementKind::Do(block) => self.block(block),
            StatementKind::While { condition, body } => {
                self.expression(condition).and_then(|_| self.loop_body(Declarations::default(), body, 0))
            }
            StatementKind::Repeat { body, condition } => self.repeat(body, condition),
            StatementKind::If { clauses, otherwise } => {
                for clause in &tree[clauses] {
                    self.expression(clause.condition)?;
                    self.block(clause.body)?;
                }
                otherwise.map_or(Ok(()), |block| self.block(block))
            }
            StatementKind::NumericFor(ref parts) => self.for_loop(parts, 0),
            StatementKind::GenericFor(ref parts) => self.for_loop(parts, 1),
            StatementKind::Return(values) => self.expressions(values),
            StatementKind::Break if self.function.loops == 0 => {
                self.function.labels.stray_break(id);
                Ok(())
            }
            StatementKind::Goto(name) => {
                self.scopes.gotos.extend(self.function.labels.goto(name, id).map(|destination| (id, destination)));
                Ok(())
            }
            StatementKind::Break | StatementKind::Label(_) => Ok(()),
        }
    }

    fn for_loop(&mut self, parts: &ForLoop, closing_values: usize) -> Checked {
        self.expressions(parts.values)?;
        self.loop_body(parts.variables, parts.body, closing_values)
    }

    fn loop_body(&mut self, variables: Declarations, body: Block, closing_values: usize) -> Checked {
        self.function.loops += 1;
        self.function.open_values += closing_values;
        self.block_with(variables.iter(), body)?;
        self.function.open_values -= closing_values;
        self.function.loops -= 1;
        Ok(())
    }

    fn repeat(&mut self, body: Block, condition: ExpressionId) -> Checked {
        self.function.loops += 1;
        let mark = self.enter_block();
        self.statements(&self.tree[body.statements], mark)?;
        self.expression(condition)?;
        self.leave_block(mark);
        self.function.loops -= 1;
        Ok(())
    }

    fn local(&mut self, variables: Declarations, values: &[ExpressionId]) -> Checked {
        let mut last_value = None;
        for &value in values {
            last_value = self.expression(value)?;
        }
        // `_ENV` is never folded, so that a global is always a field of a real variable.
        if let (Some(last), Some(value)) = (variables.iter().next_back(), last_value)
            && values.len() == variables.count()
            && self.tree[last].attribute == Attribute::Const
            && self.tree[last].name != Symbol::ENVIRONMENT
        {
            self.scopes.variables[last.index()].constant = Some(self.add_constant(value));
        }
        let first = self.bindings.len();
        variables.iter().for_each(|variable| self.bind(variable));
        for (binding, &value) in self.bindings[first..].iter_mut().zip(values) {
            binding.constructor = constructor_in(self.tree, value);
        }
        Ok(())
    }

    /// A function sees its own name, but values do not see the variables that they define.
    #[inline(never)]
    fn global(&mut self, variables: Declarations, definition: Option<StatementId>) -> Checked {
        let definition = definition.map(|definition| self.tree[definition].kind);
        if let Some(StatementKind::Assign { targets, values }) = definition {
            self.tree[targets].iter().try_for_each(|&target| self.global_name(target))?;
            self.expressions(values)?;
        }
        variables.iter().for_each(|variable| self.bind_global(variable));
        if let Some(StatementKind::Function { target, function }) = definition {
            self.global_name(target)?;
            self.function(function)?;
        }
        Ok(())
    }

    fn target(&mut self, target: ExpressionId) -> Checked {
        self.expression(target)?;
        match self.tree[target].kind {
            ExpressionKind::Name(name) => {
                let variable = self.binding(name).map(|binding| binding.variable);
                let attribute = match (variable, self.undeclared) {
                    (Some(variable), _) => self.tree[variable].attribute,
                    (None, Undeclared::Declared(attribute)) => attribute,
                    (None, _) => Attribute::None,
                };
                if attribute != Attribute::None {
                    let message = format!("attempt to assign to const variable '{}'", spelling(self.tree, name));
                    return Err(Fault::rule(message, self.tree[target].next));
                }
                variable.inspect(|variable| self.scopes.variables[variable.index()].is_assigned = true);
            }
            ExpressionKind::Field { object, name } => {
                self.note_store_in(object);
                self.count_later_field(object, name);
            }
            ExpressionKind::Index { object, .. } => self.note_store_in(object),
            _ => {}
        }
        Ok(())
    }

    fn note_store_in(&mut self, object: ExpressionId) {
        if let Meaning::Local(variable) = self.scopes.meaning(object) {
            self.scopes.variables[variable.index()].is_used_whole = true;
        }
    }

    fn count_later_field(&mut self, object: ExpressionId, name: Symbol) {
        let ExpressionKind::Name(variable) = self.tree[object].kind else { return };
        let binding = self.binding(variable).filter(|binding| binding.block_depth == self.block_depth);
        let Some(constructor) = binding.and_then(|binding| binding.constructor) else { return };
        let ExpressionKind::Table { fields, .. } = self.tree[constructor].kind else { return };
        let count = self.scopes.later_fields.entry(constructor).or_insert_with(|| {
            for field in &self.tree[fields] {
                if let Field::Named { name, .. } = *field {
                    self.known_fields.insert((constructor, name));
                }
            }
            0
        });
        *count += usize::from(self.known_fields.insert((constructor, name)));
    }

    fn expressions(&mut self, list: List<ExpressionId>) -> Checked {
        self.tree[list].iter().try_for_each(|&id| self.expression(id).map(drop))
    }

    /// Gives the expression's value if it is constant.
    #[inline]
    fn expression(&mut self, id: ExpressionId) -> Checked<Option<Literal>> {
        step(self.meter)?;
        match self.tree[id].kind {
            ExpressionKind::Literal(literal) => Ok(Some(literal.get())),
            ExpressionKind::Name(name) => self.name(id, name),
            _ => self.compound(id),
        }
    }

    #[inline(never)] // Keeps its large frame away from the simple cases.
    fn compound(&mut self, mut id: ExpressionId) -> Checked<Option<Literal>> {
        let floor = self.chain.len();
        while let Some(left) = self.tree[id].kind.left() {
            self.chain.push(id);
            id = left;
        }
        let mut value = if self.read_of_varargs(id, floor) { None } else { self.node(id, None)? };
        for index in (floor..self.chain.len()).rev() {
            step(self.meter)?;
            let link = self.chain[index];
            let is_member =
                matches!(self.tree[link].kind, ExpressionKind::Field { .. } | ExpressionKind::Method { .. });
            value = if is_member { None } else { self.node(link, value)? };
        }
        self.chain.truncate(floor);
        Ok(value)
    }

    /// Resolves the start of the chain above `floor`, if it names the function's vararg table and only a key of that is taken.
    #[inline]
    fn read_of_varargs(&mut self, start: ExpressionId, floor: usize) -> bool {
        let Some(table) = self.function.vararg_table else { return false };
        let is_table = matches!(self.tree[start].kind, ExpressionKind::Name(name)
            if self.binding(name).is_some_and(|binding| binding.variable == table));
        let takes_key = |&link: &ExpressionId| {
            matches!(self.tree[link].kind, ExpressionKind::Field { .. } | ExpressionKind::Index { .. })
        };
        let is_read = is_table && self.chain[floor..].last().is_some_and(takes_key);
        if is_read {
            self.scopes.set_meaning(start, Meaning::Local(table));
        }
        is_read
    }

    /// Visits what a node has besides its left operand, whose constant value is `left`.
    fn node(&mut self, id: ExpressionId, left: Option<Literal>) -> Checked<Option<Literal>> {
        let folded = match self.tree[id].kind {
            ExpressionKind::Literal(literal) => return Ok(Some(literal.get())),
            ExpressionKind::Name(name) => return self.name(id, name),
            ExpressionKind::Parenthesized(inner) => self.expression(inner)?,
            ExpressionKind::Unary { operator, operand, .. } => {
                self.expression(operand)?.and_then(|operand| fold::unary(operator, operand))
            }
            ExpressionKind::Binary { operator, right, .. } => {
                left.zip(self.expression(right)?).and_then(|(left, right)| fold::binary(operator, left, right))
            }
            ExpressionKind::Function(function) => return self.function(function).map(|()| None),
            ExpressionKind::Table { fields, .. } => return self.fields(fields).map(|()| None),
            ExpressionKind::Index { key, .. } => return self.expression(key).map(|_| None),
            ExpressionKind::Call { arguments, .. } => return self.expressions(arguments).map(|()| None),
            ExpressionKind::Vararg | ExpressionKind::Field { .. } | ExpressionKind::Method { .. } => None,
        };
        if let Some(value) = folded {
            let index = self.add_constant(value);
            self.scopes.set_meaning(id, Meaning::Constant(index));
        }
        Ok(folded)
    }

    fn fields(&mut self, fields: List<Field>) -> Checked {
        for field in &self.tree[fields] {
            match *field {
                Field::Item(value) | Field::Named { value, .. } => self.expression(value)?,
                Field::Keyed { key, value } => self.expression(key).and_then(|_| self.expression(value))?,
            };
        }
        Ok(())
    }

    fn add_constant(&mut self, value: Literal) -> u32 {
        self.scopes.constants.push(value);
        self.scopes.constants.len() as u32 - 1
    }

    fn name(&mut self, id: ExpressionId, name: Symbol) -> Checked<Option<Literal>> {
        let binding = match self.binding(name) {
            Some(binding) if !binding.is_global => binding,
            None if self.undeclared == Undeclared::Refused => {
                let message = format!("variable '{}' not declared", spelling(self.tree, name));
                return Err(Fault::rule(message, self.tree[id].next));
            }
            _ => return self.global_name(id).map(|()| None),
        };
        let variable = self.scopes.variables[binding.variable.index()];
        if let Some(index) = variable.constant {
            self.scopes.folded_names.extend(variable.root_upvalue.map(|upvalue| (id, upvalue)));
            self.scopes.set_meaning(id, Meaning::Constant(index));
            return Ok(Some(self.scopes.constants[index as usize]));
        }
        let meaning = self.reach(binding, id)?.map_or(Meaning::Local(binding.variable), Meaning::Upvalue);
        self.scopes.set_meaning(id, meaning);
        Ok(None)
    }

    /// Resolves a name as a field of `_ENV`.
    fn global_name(&mut self, id: ExpressionId) -> Checked {
        let Some(binding) = self.binding(Symbol::ENVIRONMENT).filter(|binding| !binding.is_global) else {
            let message = match self.tree[id].kind {
                ExpressionKind::Name(name) if !self.tree.is_excerpt => {
                    format!("_ENV is global when accessing variable '{}'", spelling(self.tree, name))
                }
                _ => "global name without an _ENV".into(),
            };
            return Err(Fault::rule(message, self.tree[id].next));
        };
        let meaning =
            self.reach(binding, id)?.map_or(Meaning::GlobalInLocal(binding.variable), Meaning::GlobalInUpvalue);
        self.scopes.set_meaning(id, meaning);
        Ok(())
    }

    /// Notes that the name `id` uses a variable, and gives its index if it is an upvalue here.
    #[inline]
    fn reach(&mut self, binding: Binding, id: ExpressionId) -> Checked<Option<u16>> {
        self.scopes.variables[binding.variable.index()].is_used_whole = true;
        if binding.function_depth == self.functions.len() {
            Ok(None)
        } else {
            self.capture(binding, self.tree[id].next)
        }
    }

    /// Passes a variable down through every function inside its own, and gives its index in the current one.
    fn capture(&mut self, binding: Binding, offset: Offset) -> Checked<Option<u16>> {
        let variable = binding.variable;
        let inner_functions = &self.functions[binding.function_depth..];
        let holder = inner_functions.iter().enumerate().rev().find_map(|(level, function)| {
            let index = self.scopes.upvalues[function.index()].iter().position(|known| known.variable == variable)?;
            Some((level + 1, Some(index as u16)))
        });
        let (level, mut outer_index) = holder.unwrap_or((0, None));
        for &function in &inner_functions[level..] {
            let upvalues = &mut self.scopes.upvalues[function.index()];
            if upvalues.len() >= MAX_UPVALUES {
                let message = syntax::limit_message("upvalues", MAX_UPVALUES, self.tree[function].first_line);
                return Err(Fault::limit(message, offset));
            }
            upvalues.push(Captured { variable, outer_index });
            outer_index = Some(upvalues.len() as u16 - 1);
            let usage = &mut self.scopes.variables[variable.index()];
            (usage.is_captured, usage.is_used_whole) = (true, true);
        }
        Ok(outer_index)
    }
}

/// The constructor in `{...}` or `setmetatable({...}, class)`.
fn constructor_in(tree: &Tree, value: ExpressionId) -> Option<ExpressionId> {
    let candidate = match tree[value].kind {
        ExpressionKind::Call { arguments, .. } => *tree[arguments].first()?,
        _ => value,
    };
    matches!(tree[candidate].kind, ExpressionKind::Table { .. }).then_some(candidate)
}
