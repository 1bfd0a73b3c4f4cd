//! `...`, and the table that names it.
//!
//! A table that is only ever read by key is not made: each read goes to the arguments themselves. One that is made stands in for
//! the arguments from then on, so `...` sees what is stored in it.

use super::Generator;
use super::builder::{SILENT, instruction};
use super::value::Value;
use crate::bytecode::{OPEN, Opcode, Register, Routine};
use crate::compiler::{Checked, Fault};
use crate::syntax::{DeclarationId, ExpressionId, Literal, VarargTable};

/// Where a function's extra arguments are.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Varargs {
    #[default]
    None,
    InFrame,
    /// In the frame too, and the local in this register stands for their table.
    Indexed(Register),
    InTable(DeclarationId),
}

impl Generator<'_> {
    /// Declares the local after the parameters.
    pub(super) fn declare_varargs(&mut self, VarargTable { variable, count_key }: VarargTable) -> Checked {
        let (table, line) = (self.builder.reserve(1)?, std::mem::replace(&mut self.builder.line, SILENT));
        if self.scopes.variables[variable.index()].is_used_whole {
            let (next, key) = (self.builder.reserve(1)?, Literal::String(count_key));
            self.builder.emit(Opcode::NewTable, table, 1, 0, 0);
            self.put(Value::Literal(key), next);
            self.builder.emit(Opcode::GetVararg, next, next, 0, 0);
            let key = self.constant(key);
            self.builder.emit(Opcode::InitField, next, table, 0, key);
            self.builder.emit(Opcode::Vararg, next, 0, OPEN, 0);
            self.builder.emit(Opcode::InitList, table, next, OPEN, 0);
            (self.builder.free, self.frame.varargs) = (next, Varargs::InTable(variable));
        } else {
            self.builder.emit_on(SILENT, instruction(Opcode::LoadNil, table, 1, 0, 0));
            self.frame.varargs = Varargs::Indexed(table);
        }
        // Whatever follows must not extend the silent instructions.
        self.builder.target();
        self.builder.line = line;
        self.declare(std::iter::once(variable), table);
        Ok(())
    }

    pub(super) fn vararg(&mut self, id: ExpressionId) -> Checked<Value> {
        let line = self.tree[id].line;
        match self.frame.varargs {
            Varargs::None => Err(Fault::rule("cannot use '...' outside a vararg function".into(), self.tree[id].next)),
            Varargs::InTable(variable) => self.call_routine(Routine::UnpackVarargs, self.variable(variable), line),
            _ => Ok(Value::operation(Opcode::Vararg, 0, 1, 0, self.builder.free, line)),
        }
    }

    /// Whether `value` is a vararg table that has not been made.
    pub(super) fn stands_for_varargs(&self, value: Value) -> bool {
        matches!(value, Value::Local(register) if self.frame.varargs == Varargs::Indexed(register))
    }
}
