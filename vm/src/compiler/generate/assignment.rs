//! Declarations and assignments.

use std::iter;

use smallvec::SmallVec;

use super::Generator;
use super::builder::{Jumps, SILENT, instruction};
use super::value::Value;
use crate::bytecode::{Opcode, Routine};
use crate::compiler::Checked;
use crate::syntax::{
    DeclarationId, Declarations, ExpressionId, ExpressionKind, FunctionId, Literal, StatementId, StatementKind,
};

/// The target of an assignment, with its operands held.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Variable(Value),
    Entry { table: Value, key: Value },
}

impl Generator<'_> {
    pub(super) fn local(&mut self, variables: Declarations, values: &[ExpressionId]) -> Checked {
        let is_folded = |last: DeclarationId| self.scopes.variables[last.index()].is_folded();
        let folded = usize::from(variables.iter().next_back().is_some_and(is_folded));
        let stored = variables.count() - folded;
        let first = if folded == 0 { self.push_adjusted(values, stored)? } else { self.push_each(&values[..stored])? };
        self.declare(variables.iter().take(stored), first);
        Ok(())
    }

    pub(super) fn local_function(&mut self, variable: DeclarationId, function: FunctionId) -> Checked {
        let register = self.builder.reserve(1)?;
        if !self.scopes.variables[variable.index()].is_recursive {
            let closure = self.closure(function)?;
            self.put(closure, register);
            self.declare(iter::once(variable), register);
            return Ok(());
        }
        self.builder.emit(Opcode::LoadNil, register, 1, 0, 0);
        self.declare(iter::once(variable), register);
        let closure = self.closure(function)?;
        let closure = self.push(closure)?;
        self.builder.emit_on(SILENT, instruction(Opcode::SetCell, register, closure, 0, 0));
        self.builder.free = closure;
        Ok(())
    }

    pub(super) fn function_statement(&mut self, target: ExpressionId, function: FunctionId) -> Checked {
        let base = self.builder.free;
        let place = self.place(target)?;
        let closure = self.closure(function)?;
        // Lua builds the closure on the line of its `end`, and stores it on the line of its name.
        let closure = self.hold(closure)?;
        self.builder.line = self.tree[function].first_line;
        self.store(place, closure)?;
        self.builder.free = base;
        Ok(())
    }

    /// Compiles the definition of a `global` statement.
    #[inline(never)]
    pub(super) fn define_globals(&mut self, definition: StatementId) -> Checked {
        let (tree, first) = (self.tree, self.builder.free);
        let targets = match &tree[definition].kind {
            StatementKind::Function { target, function } => {
                let closure = self.closure(*function)?;
                self.push(closure)?;
                std::slice::from_ref(target)
            }
            &StatementKind::Assign { targets, values } => {
                self.push_adjusted(&tree[values], tree[targets].len())?;
                &tree[targets]
            }
            _ => unreachable!("a definition is a function or an assignment"),
        };
        for (index, &target) in targets.iter().enumerate().rev() {
            let (register, place) = (first + index as u16, self.place(target)?);
            // A reload runs a statement of the top level again on purpose.
            if !(self.is_piece && self.depth == 1) {
                self.require_undefined(place)?;
            }
            self.store(place, Value::Temporary(register))?;
            self.builder.free = register;
        }
        self.builder.free = first;
        Ok(())
    }

    fn require_undefined(&mut self, global: Place) -> Checked {
        let Place::Entry { table, key } = global else { unreachable!("a global is a field") };
        let (base, line, mut is_new) = (self.builder.free, self.builder.line, Jumps::default());
        let access = self.access(table, key, line)?;
        let old = self.push(Value::operation(access.get, access.b, access.c, access.x, base, line))?;
        let nil = self.push(Value::Literal(Literal::Nil))?;
        self.builder.jump_with(line, instruction(Opcode::Eq, old, nil, 1, 0), &mut is_new);
        self.builder.free = base;
        self.call_routine(Routine::RefuseRedefinition, key, line)?;
        self.builder.land(is_new);
        self.builder.free = base;
        Ok(())
    }

    pub(super) fn assignment(&mut self, targets: &[ExpressionId], values: &[ExpressionId]) -> Checked {
        let base = self.builder.free;
        if let (&[target], &[value]) = (targets, values) {
            let place = self.place(target)?;
            self.assign(place, value)?;
        } else {
            self.multiple_assignment(targets, values)?;
        }
        self.builder.free = base;
        Ok(())
    }

    fn multiple_assignment(&mut self, targets: &[ExpressionId], mut values: &[ExpressionId]) -> Checked {
        let mut places = SmallVec::<[Place; 4]>::with_capacity(targets.len());
        for &target in targets {
            let place = self.place(target)?;
            if let Place::Variable(variable) = place {
                self.preserve(variable, &mut places)?;
            }
            places.push(place);
        }
        let direct = if places.len() == values.len() { places.pop().zip(values.split_off_last()) } else { None };
        let first = self.builder.free;
        if let Some((place, &last)) = direct {
            self.push_each(values)?;
            self.assign(place, last)?;
        } else {
            self.push_adjusted(values, places.len())?;
        }
        for (index, &place) in places.iter().enumerate().rev() {
            let register = first + index as u16;
            self.builder.free = register + 1;
            self.store(place, Value::Temporary(register))?;
        }
        Ok(())
    }

    /// Stores run from right to left, so the `earlier` places that index with `variable` need a copy of it.
    fn preserve(&mut self, variable: Value, earlier: &mut [Place]) -> Checked {
        let mut copy = None;
        for place in earlier {
            let Place::Entry { table, key } = place else { continue };
            for operand in [table, key].into_iter().filter(|operand| **operand == variable) {
                let register = copy.map_or_else(|| self.push(variable), Ok)?;
                copy = Some(register);
                *operand = Value::Temporary(register);
            }
        }
        Ok(())
    }

    pub(super) fn place(&mut self, target: ExpressionId) -> Checked<Place> {
        self.arrive_at(target);
        let (table, key) = match self.tree[target].kind {
            ExpressionKind::Name(name) => match self.name(target, name) {
                (variable, None) => return Ok(Place::Variable(variable)),
                (environment, Some(key)) => (environment, key),
            },
            ExpressionKind::Field { object, .. } | ExpressionKind::Index { object, .. } => {
                let table = self.value(object)?;
                self.table_and_key(target, table)?
            }
            _ => unreachable!("only a name, a field or an index is assignable"),
        };
        Ok(Place::Entry { table, key })
    }

    fn assign(&mut self, place: Place, id: ExpressionId) -> Checked {
        if let Place::Variable(Value::Local(register)) = place
            && self.tree[id].kind.is_logical()
        {
            return self.logical_into(id, register);
        }
        let value = self.value(id)?;
        self.store(place, value)
    }

    pub(super) fn store(&mut self, place: Place, value: Value) -> Checked {
        match place {
            Place::Variable(Value::Local(register)) => self.put(value, register),
            Place::Variable(Value::Cell(cell)) => {
                // For Lua the operation is itself the store.
                let line = if let Value::Operation(operation) = value { operation.line } else { self.builder.line };
                let source = self.register(value)?;
                self.builder.emit_on(line, instruction(Opcode::SetCell, cell, source, 0, 0));
            }
            Place::Variable(Value::Upvalue(index)) => {
                let source = self.register(value)?;
                self.builder.emit(Opcode::SetUpvalue, source, index, 0, 0);
            }
            Place::Variable(_) => unreachable!("a variable is a local, a cell or an upvalue"),
            Place::Entry { table, key } => {
                let source = self.register(value)?;
                let access = self.access(table, key, self.builder.line)?;
                self.builder.emit(access.set, source, access.b, access.c, access.x);
            }
        }
        Ok(())
    }
}
