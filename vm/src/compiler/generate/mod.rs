//! Code generation. This file holds functions and the scopes of their locals.
//!
//! Between statements, the registers in use are exactly the locals in scope. Loops start only there, so no temporary
//! is live across a backward jump, which is what lets liveness be found in one pass.

mod assignment;
mod builder;
mod condition;
mod constants;
mod control;
mod expression;
mod operator;
mod retained;
mod table;
mod value;
mod varargs;

use std::sync::Arc;

use foldhash::fast::FixedState;

pub(crate) use self::retained::{Piece, Spans, generate_piece, generate_retaining};

use self::builder::{Builder, Jumps, SILENT, instruction};
use self::constants::Constants;
use self::varargs::Varargs;
use super::Checked;
use super::scope::{Scopes, split_final_labels};
use crate::bytecode::{Capture, Lines, LocalVariable, Opcode, Prototype, Register, Source, Upvalue, Upvalues};
use crate::compiler::step;
use crate::syntax::{
    Attribute, Block, DeclarationId, Declarations, ExpressionId, FunctionId, Literal, Meter, Spelling, StatementId,
    Tree,
};

/// The keys are indices that the compiler has chosen, so they need no seed.
type HashMap<K, V> = std::collections::HashMap<K, V, FixedState>;

/// For how many levels of nested functions the builders are kept between compilations.
const KEPT_BUILDERS: usize = 4;

/// Compiles the tree's branches before its root, so that the code of each can take the memory of those before it.
pub(super) fn generate_metered(
    tree: &mut Tree,
    scopes: &Scopes,
    source: &Arc<Source>,
    strip: bool,
    meter: &Meter,
    buffers: &mut Buffers,
) -> Checked<Arc<Prototype>> {
    let (branches, meter) = (std::mem::take(&mut tree.branches), Some(meter));
    let mut compiled = HashMap::default();
    buffers.reset(tree);
    for branch in branches {
        let mut generator = Generator { meter, ..Generator::new(tree, scopes, source, strip, buffers) };
        compiled.insert(branch.function, generator.function(branch.function)?);
        tree.free_through(branch);
    }
    Generator { meter, branches: compiled, ..Generator::new(tree, scopes, source, strip, buffers) }
        .function(tree.root())
}

/// The memory that a [`Generator`] works in, which the next one can use again.
#[derive(Default)]
pub(super) struct Buffers {
    registers: Vec<Register>,
    chain: Vec<ExpressionId>,
    constants: Constants,
    levels: Vec<(Builder, Frame)>,
}

impl Buffers {
    fn new(tree: &Tree) -> Self {
        let mut buffers = Self::default();
        buffers.reset(tree);
        buffers
    }

    /// Readies them for any number of generators of `tree`, one after another.
    fn reset(&mut self, tree: &Tree) {
        self.registers.clear();
        self.registers.resize(tree.declarations.len(), 0);
        self.chain.clear();
        self.constants.reset(&tree.symbols);
    }

    /// Lets go of the functions that a fault left unfinished, and of all but a few builders.
    pub fn trim(&mut self) {
        let is_unfinished = self.levels.iter().any(|(builder, _)| !builder.is_empty());
        self.levels.truncate(if is_unfinished { 0 } else { KEPT_BUILDERS });
    }
}

struct Generator<'a> {
    tree: &'a Tree,
    scopes: &'a Scopes,
    source: &'a Arc<Source>,
    strip: bool,
    /// Whether it compiles a [`Piece`] and not a whole tree.
    is_piece: bool,
    /// Kept only for a reloadable module.
    spans: Option<Spans>,
    meter: Option<&'a Meter<'a>>,
    /// By declaration.
    registers: &'a mut Vec<Register>,
    labels: HashMap<StatementId, Label>,
    /// Functions that have been compiled already, but for where they find their upvalues.
    branches: HashMap<FunctionId, Arc<Prototype>>,
    /// Operators and suffixes that wait for their left operands.
    chain: &'a mut Vec<ExpressionId>,
    builder: Builder,
    frame: Frame,
    constants: &'a mut Constants,
    /// The first `depth` are those that wait for the current function. The others are kept for their buffers.
    levels: &'a mut Vec<(Builder, Frame)>,
    depth: usize,
}

/// What is in scope in the current function.
#[derive(Default)]
struct Frame {
    varargs: Varargs,
    constants_mark: u32,
    /// Indices into the builder's locals.
    active: Vec<usize>,
    /// The registers of the values that are to be closed.
    open_values: Vec<Register>,
    loops: Vec<Loop>,
}

struct Loop {
    exits: Jumps,
    /// How many values are still to be closed where `exits` land.
    open_values: usize,
}

enum Label {
    Ahead(Jumps),
    Behind(u32),
}

/// The state to go back to at the end of a block.
#[derive(Clone, Copy)]
struct Scope {
    active: usize,
    open_values: usize,
    free: Register,
}

impl<'a> Generator<'a> {
    fn new(tree: &'a Tree, scopes: &'a Scopes, source: &'a Arc<Source>, strip: bool, buffers: &'a mut Buffers) -> Self {
        let Buffers { registers, chain, constants, levels } = buffers;
        Self {
            tree,
            scopes,
            source,
            strip,
            is_piece: false,
            spans: None,
            meter: None,
            registers,
            labels: HashMap::default(),
            branches: HashMap::default(),
            chain,
            builder: Builder::default(),
            frame: Frame::default(),
            constants,
            levels,
            depth: 0,
        }
    }

    fn function(&mut self, id: FunctionId) -> Checked<Arc<Prototype>> {
        if !self.branches.is_empty()
            && let Some(mut branch) = self.branches.remove(&id)
        {
            Arc::get_mut(&mut branch).expect("nothing else has it yet").upvalues = self.upvalues_of(id);
            return Ok(branch);
        }
        let function = &self.tree[id];
        self.start_function(function.is_vararg);
        let scope = self.enter_scope();
        self.declare_given(function.parameters)?;
        function.vararg_table.into_iter().try_for_each(|table| self.declare_varargs(table))?;
        let (statements, final_labels) = split_final_labels(self.tree, &self.tree[function.body.statements]);
        self.statements(statements)?;
        self.builder.line = function.last_line.max(function.body.last_line);
        if !final_labels.is_empty() {
            self.leave_scope(scope);
            self.statements(final_labels)?;
        }
        self.builder.line = function.last_line.max(function.body.last_line);
        self.emit_return(0, 0);
        self.end_locals(scope);
        Ok(self.finish_function(id))
    }

    #[inline(never)] // Keeps a builder out of the frames of the recursion.
    fn start_function(&mut self, is_vararg: bool) {
        if self.depth == self.levels.len() {
            self.levels.push(Default::default());
        }
        self.swap_with_level();
        self.depth += 1;
        self.builder.reset();
        self.frame.active.clear();
        self.frame.open_values.clear();
        self.frame.loops.clear();
        self.frame.varargs = if is_vararg { Varargs::InFrame } else { Varargs::None };
        self.frame.constants_mark = self.constants.start_function();
    }

    #[inline(never)]
    fn finish_function(&mut self, id: FunctionId) -> Arc<Prototype> {
        let (upvalues, builder) = (self.upvalues_of(id), &mut self.builder);
        builder.thread_jumps();
        let constants = self.constants.finish_function(self.frame.constants_mark, &self.tree.symbols);
        let function = &self.tree[id];
        let mut prototype = Prototype {
            source: self.source.clone(),
            code: take_exactly(&mut builder.code),
            lines: Lines::new(if self.strip { &[] } else { &builder.lines }),
            constants,
            upvalues,
            children: take_exactly(&mut builder.children),
            locals: take_exactly(&mut builder.locals),
            parameters: function.parameters.count() as u16,
            is_vararg: function.is_vararg,
            makes_vararg_table: matches!(self.frame.varargs, Varargs::InTable(_)),
            frame_size: builder.frame_size.max(1),
            first_line: function.first_line,
            last_line: function.last_line,
            index: id.0,
            footprint: 0,
            liveness: Default::default(),
        };
        prototype.measure();
        self.depth -= 1;
        self.swap_with_level();
        Arc::new(prototype)
    }

    fn swap_with_level(&mut self) {
        let (builder, frame) = &mut self.levels[self.depth];
        std::mem::swap(&mut self.builder, builder);
        std::mem::swap(&mut self.frame, frame);
    }

    #[inline(always)]
    fn upvalues_of(&self, id: FunctionId) -> Upvalues {
        let upvalue = |captured: &super::scope::Captured| {
            let capture = match captured.outer_index {
                Some(index) => Capture::Upvalue(index),
                None => Capture::Local(self.registers[captured.variable.index()]),
            };
            Upvalue { name: self.name_of(captured.variable), capture }
        };
        match &self.scopes.upvalues[id.index()][..] {
            [only] => Upvalues::from_buf([upvalue(only)]),
            all => Upvalues::from_vec(all.iter().map(upvalue).collect()),
        }
    }

    #[inline(always)]
    fn name_of(&self, variable: DeclarationId) -> Option<Spelling> {
        (!self.strip).then(|| self.tree.symbols[self.tree[variable].name].clone())
    }

    fn constant(&mut self, literal: Literal) -> u32 {
        self.constants.index_of(literal)
    }

    fn emit_return(&mut self, first: Register, count: u16) {
        self.builder.emit(Opcode::Return, first, count, u16::from(!self.frame.open_values.is_empty()), 0);
    }

    fn enter_scope(&self) -> Scope {
        Scope { active: self.frame.active.len(), open_values: self.frame.open_values.len(), free: self.builder.free }
    }

    fn end_locals(&mut self, scope: Scope) {
        let end = self.builder.pc();
        for index in self.frame.active.drain(scope.active..) {
            self.builder.locals[index].end = end;
        }
        self.builder.free = scope.free;
    }

    fn leave_scope(&mut self, scope: Scope) {
        self.end_locals(scope);
        self.close_all_but(scope.open_values);
        self.frame.open_values.truncate(scope.open_values);
    }

    fn close_all_but(&mut self, kept: usize) {
        if let Some(&register) = self.frame.open_values.get(kept) {
            self.builder.emit(Opcode::Close, register, 0, 0, 0);
        }
    }

    fn block(&mut self, block: Block) -> Checked {
        self.block_with(Declarations::default(), block)
    }

    /// Compiles a block whose `variables` the instruction before it has set.
    fn block_with(&mut self, variables: Declarations, block: Block) -> Checked {
        let scope = self.enter_scope();
        self.declare_given(variables)?;
        let (statements, final_labels) = split_final_labels(self.tree, &self.tree[block.statements]);
        self.statements(statements)?;
        self.builder.line = block.last_line;
        self.leave_scope(scope);
        self.statements(final_labels)?;
        self.builder.line = block.last_line;
        Ok(())
    }

    fn statements(&mut self, statements: &[StatementId]) -> Checked {
        statements.iter().try_for_each(|&statement| {
            step(self.meter)?;
            if self.spans.is_some() { self.spanned_statement(statement) } else { self.statement(statement) }
        })
    }

    /// Declares parameters or loop variables.
    fn declare_given(&mut self, variables: Declarations) -> Checked {
        let first = self.builder.reserve(variables.count())?;
        self.declare(variables.iter(), first);
        Ok(())
    }

    /// Brings variables into scope, with the values in the registers from `first` up.
    fn declare(&mut self, variables: impl Iterator<Item = DeclarationId> + Clone, first: Register) {
        for (variable, register) in variables.clone().zip(first..) {
            self.registers[variable.index()] = register;
            self.start_local(self.name_of(variable), register, self.scopes.variables[variable.index()].is_captured);
        }
        for (variable, register) in variables.zip(first..) {
            if self.tree[variable].attribute == Attribute::Close {
                self.builder.emit(Opcode::MarkClose, register, 0, 0, 0);
                self.frame.open_values.push(register);
            }
            let usage = self.scopes.variables[variable.index()];
            if usage.is_captured {
                self.builder.emit_on(SILENT, instruction(Opcode::NewCell, register, 0, usage.is_assigned.into(), 0));
            }
        }
    }

    /// `control` is the register that the loop's first variable is copied from.
    fn declare_loop_state(&mut self, first: Register, count: u16, control: Register) {
        for register in first..first + count {
            let is_hidden = register == control && self.tree.version.rules().shares_loop_state;
            self.start_local((!self.strip).then(|| b"(for state)"[..].into()), register, false).is_hidden = is_hidden;
        }
    }

    fn start_local(&mut self, name: Option<Spelling>, register: Register, is_captured: bool) -> &mut LocalVariable {
        let start = self.builder.pc();
        self.frame.active.push(self.builder.locals.len());
        self.builder.locals.push(LocalVariable { name, register, start, end: start, is_captured, is_hidden: false });
        self.builder.locals.last_mut().expect("it has just been pushed")
    }
}

/// Empties a buffer into a box. A small one is copied and keeps its room, and a large one is handed over.
fn take_exactly<T>(buffer: &mut Vec<T>) -> Box<[T]> {
    if buffer.is_empty() {
        return Box::default();
    }
    if size_of_val(buffer.as_slice()) > 64 << 10 {
        return std::mem::take(buffer).into();
    }
    let mut exact = Vec::with_capacity(buffer.len());
    exact.append(buffer);
    exact.into()
}
