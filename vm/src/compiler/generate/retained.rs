//! The top level of a reloadable module, whose locals are upvalues of the root, and the pieces of it that a reload runs.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::builder::{SILENT, instruction};
use super::value::Value;
use super::{Buffers, Generator};
use crate::bytecode::{Opcode, Prototype, Register, Source};
use crate::compiler::Checked;
use crate::compiler::scope::Scopes;
use crate::syntax::{Attribute, DeclarationId, Declarations, ExpressionId, FunctionId, Literal, StatementId, Tree};

/// A part of the top level. It names no local of the root that is not retained, and no label outside itself.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Piece {
    Statement(StatementId),
    /// Returns the value of an expression.
    Value(ExpressionId),
    /// Returns a closure.
    Function(FunctionId),
    /// Assigns its first argument to a target.
    Store(ExpressionId),
}

/// The instructions of each statement, in the function that it lies in.
pub(crate) type Spans = HashMap<StatementId, Range<u32>>;

/// Compiles a reloadable module.
pub(crate) fn generate_retaining(
    tree: &Tree,
    scopes: &Scopes,
    source: Arc<Source>,
) -> Checked<(Arc<Prototype>, Spans)> {
    let mut buffers = Buffers::new(tree);
    let mut generator = Generator::new(tree, scopes, &source, false, &mut buffers);
    generator.spans = Some(Spans::default());
    Ok((generator.function(tree.root())?, generator.spans.unwrap_or_default()))
}

/// Compiles a piece on `line` as a vararg function with the upvalues of the root. It leaves the first `registers` alone,
/// which the root has in use there, so that its closures capture from the same registers as the root's.
pub(crate) fn generate_piece(
    (tree, scopes, source): (&Tree, &Scopes, Arc<Source>),
    piece: Piece,
    line: u32,
    registers: Register,
) -> Checked<Arc<Prototype>> {
    let mut buffers = Buffers::new(tree);
    let mut generator = Generator::new(tree, scopes, &source, false, &mut buffers);
    generator.is_piece = true;
    generator.start_function(true);
    generator.builder.line = line;
    generator.builder.reserve(registers.into())?;
    generator.piece(piece)?;
    let mut prototype = generator.finish_function(tree.root());
    if let Some(prototype) = Arc::get_mut(&mut prototype) {
        (prototype.first_line, prototype.last_line) = (line, line);
    }
    Ok(prototype)
}

impl Generator<'_> {
    fn piece(&mut self, piece: Piece) -> Checked {
        let result = match piece {
            Piece::Statement(statement) => self.statement(statement).map(|()| Value::Literal(Literal::Nil))?,
            Piece::Value(expression) => self.value(expression)?,
            Piece::Function(function) => self.closure(function)?,
            Piece::Store(target) => {
                let place = self.place(target)?;
                self.store(place, Value::operation(Opcode::Vararg, 0, 1, 0, self.builder.free, self.builder.line))?;
                Value::Literal(Literal::Nil)
            }
        };
        let result = self.register(result)?;
        self.emit_return(result, 1);
        Ok(())
    }

    /// Compiles a statement that a frame can enter at its start, so it shares no instruction with the one before.
    #[inline(never)]
    pub(super) fn spanned_statement(&mut self, statement: StatementId) -> Checked {
        let start = self.builder.target();
        self.statement(statement)?;
        self.spans.get_or_insert_default().insert(statement, start..self.builder.pc());
        Ok(())
    }

    pub(super) fn is_retained(&self, variable: DeclarationId) -> bool {
        self.scopes.variables[variable.index()].root_upvalue.is_some()
    }

    fn retain(&mut self, variable: DeclarationId, register: Register) {
        if let Some(upvalue) = self.scopes.variables[variable.index()].root_upvalue {
            self.builder.emit_on(SILENT, instruction(Opcode::SetUpvalue, register, upvalue, 0, 0));
        }
    }

    /// Records how far the root has come.
    #[inline]
    pub(super) fn checkpoint(&mut self, statement: StatementId) -> Checked {
        let retention = &self.scopes.retention;
        let Some(&number) = retention.checkpoints.get(&statement).filter(|_| !self.is_piece) else { return Ok(()) };
        let (register, constant) = (self.builder.reserve(1)?, self.constant(Literal::Integer(number.into())));
        self.builder.emit_on(SILENT, instruction(Opcode::LoadConst, register, 0, 0, constant));
        self.retain(retention.variables[0], register);
        self.builder.free = register;
        Ok(())
    }

    /// Even a folded variable is stored, since the next version may not fold it.
    pub(super) fn retained_local(&mut self, variables: Declarations, values: &[ExpressionId]) -> Checked {
        let first = self.push_adjusted(values, variables.count())?;
        variables.iter().zip(first..).for_each(|(variable, register)| self.retain(variable, register));
        if variables.iter().any(|variable| self.tree[variable].attribute == Attribute::Close) {
            self.declare(variables.iter(), first);
        } else {
            self.builder.free = first;
        }
        Ok(())
    }

    pub(super) fn retained_function(&mut self, variable: DeclarationId, function: FunctionId) -> Checked {
        let closure = self.closure(function)?;
        let register = self.push(closure)?;
        self.retain(variable, register);
        self.builder.free = register;
        Ok(())
    }
}
