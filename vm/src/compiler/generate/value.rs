//! Values whose last instruction is held back until their user says where it wants them.

use super::Generator;
use super::builder::{Jumps, instruction};
use crate::bytecode::{Instruction, MAX_SHORT_STRING, Opcode, Register};
use crate::compiler::Checked;
use crate::syntax::{DeclarationId, Literal};

#[derive(Clone, Copy, PartialEq)]
#[repr(u64)] // As for `Literal`.
pub(super) enum Value {
    Literal(Literal),
    Local(Register),
    /// A captured local. Like any local, it is read when its user runs, after the user's other operands.
    Cell(Register),
    Upvalue(u16),
    Temporary(Register),
    /// An instruction that lacks its `a`.
    Operation(Deferred),
    /// A jump that lacks its target, and that is taken if the value is true.
    Comparison(Deferred),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Deferred {
    pub instruction: Instruction,
    pub line: u32,
    /// The registers from here up hold its operands.
    pub base: Register,
}

/// The instructions that read and write a table with one kind of key, and their operands other than `a`.
pub(super) struct Access {
    pub get: Opcode,
    pub set: Opcode,
    pub b: u16,
    pub c: u16,
    pub x: u32,
}

impl Value {
    pub fn operation(opcode: Opcode, b: u16, c: u16, x: u32, base: Register, line: u32) -> Self {
        Self::Operation(Deferred { instruction: instruction(opcode, 0, b, c, x), line, base })
    }
}

impl Deferred {
    pub fn negated(self) -> Self {
        Self { instruction: Instruction { c: self.instruction.c ^ 1, ..self.instruction }, ..self }
    }
}

impl Generator<'_> {
    pub(super) fn variable(&self, variable: DeclarationId) -> Value {
        let register = self.registers[variable.index()];
        if self.scopes.variables[variable.index()].is_captured { Value::Cell(register) } else { Value::Local(register) }
    }

    /// Emits the rest of `value` so that it ends up in `target`.
    pub(super) fn put(&mut self, value: Value, target: Register) {
        match value {
            Value::Literal(Literal::Nil) => self.builder.load_nil(target, 1),
            Value::Literal(literal) => {
                let index = self.constant(literal);
                self.builder.emit(Opcode::LoadConst, target, 0, 0, index);
            }
            Value::Local(source) | Value::Temporary(source) if source == target => {}
            Value::Local(source) | Value::Temporary(source) => self.builder.emit(Opcode::Move, target, source, 0, 0),
            Value::Cell(cell) => self.builder.emit(Opcode::GetCell, target, cell, 0, 0),
            Value::Upvalue(index) => self.builder.emit(Opcode::GetUpvalue, target, index, 0, 0),
            Value::Operation(Deferred { instruction, line, .. }) => {
                self.builder.emit_on(line, Instruction { a: target, ..instruction });
            }
            Value::Comparison(comparison) => {
                let (mut if_false, mut done) = (Jumps::default(), Jumps::default());
                self.builder.jump_with(comparison.line, comparison.negated().instruction, &mut if_false);
                self.put(Value::Literal(Literal::Boolean(true)), target);
                self.builder.jump(&mut done);
                self.builder.land(if_false);
                self.put(Value::Literal(Literal::Boolean(false)), target);
                self.builder.land(done);
            }
        }
    }

    /// Puts the newest value in the lowest register that nothing else needs.
    pub(super) fn push(&mut self, value: Value) -> Checked<Register> {
        match value {
            Value::Temporary(register) => self.builder.free = register,
            Value::Operation(deferred) | Value::Comparison(deferred) => self.builder.free = deferred.base,
            _ => {}
        }
        let target = self.builder.reserve(1)?;
        self.put(value, target);
        Ok(target)
    }

    /// Gives a register that holds `value`, without moving one that is in a register already.
    pub(super) fn register(&mut self, value: Value) -> Checked<Register> {
        match value {
            Value::Local(register) | Value::Temporary(register) => Ok(register),
            _ => self.push(value),
        }
    }

    /// Like [`Self::register`], for an instruction on `line`. Lua has no cells, so reading one adds no line event.
    pub(super) fn operand(&mut self, value: Value, line: u32) -> Checked<Register> {
        let Value::Cell(cell) = value else { return self.register(value) };
        let target = self.builder.reserve(1)?;
        self.builder.emit_on(line, instruction(Opcode::GetCell, target, cell, 0, 0));
        Ok(target)
    }

    /// Finishes `value` far enough that other code can be emitted before its user.
    pub(super) fn hold(&mut self, value: Value) -> Checked<Value> {
        match value {
            Value::Upvalue(_) | Value::Operation(_) | Value::Comparison(_) => self.push(value).map(Value::Temporary),
            _ => Ok(value),
        }
    }

    /// Holds a value that will be indexed. Lua reads an upvalue only once the key is known.
    pub(super) fn hold_table(&mut self, table: Value) -> Checked<Value> {
        if let Value::Upvalue(_) = table { Ok(table) } else { self.hold(table) }
    }

    pub(super) fn short_string(&self, value: Value) -> Option<Literal> {
        match value {
            Value::Literal(literal @ Literal::String(symbol)) => {
                (self.tree.symbols[symbol].len() <= MAX_SHORT_STRING).then_some(literal)
            }
            _ => None,
        }
    }

    /// Chooses how to reach `table[key]`, which are both held, from an instruction on `line`.
    pub(super) fn access(&mut self, table: Value, key: Value, line: u32) -> Checked<Access> {
        use Opcode::*;
        if let Some(name) = self.short_string(key) {
            let x = self.constant(name);
            return Ok(match table {
                Value::Upvalue(b) => Access { get: GetGlobal, set: SetGlobal, b, c: 0, x },
                _ => Access { get: GetField, set: SetField, b: self.operand(table, line)?, c: 0, x },
            });
        }
        let b = self.operand(table, line)?;
        Ok(match key {
            Value::Literal(Literal::Integer(index @ 1..0x8000_0000)) => {
                Access { get: GetItem, set: SetItem, b, c: 0, x: index as u32 }
            }
            _ => Access { get: GetIndex, set: SetIndex, b, c: self.operand(key, line)?, x: 0 },
        })
    }
}
