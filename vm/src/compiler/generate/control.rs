//! Statements that steer control. Each loop is one contiguous run of code, with its header first.

use super::builder::{Jumps, SILENT, instruction};
use super::value::Value;
use super::{Generator, Label, Loop};
use crate::bytecode::{CALL_HEADER, OPEN, Opcode};
use crate::compiler::Checked;
use crate::syntax::{Block, Clause, ExpressionId, ExpressionKind, ForLoop, Literal, StatementId, StatementKind};

impl Generator<'_> {
    pub(super) fn statement(&mut self, id: StatementId) -> Checked {
        let tree = self.tree;
        let statement = &tree[id];
        self.builder.line = statement.line;
        self.builder.offset = statement.next;
        self.checkpoint(id)?;
        match statement.kind {
            StatementKind::Local { variables, values } if variables.iter().any(|it| self.is_retained(it)) => {
                self.retained_local(variables, &tree[values])
            }
            StatementKind::LocalFunction { variable, function } if self.is_retained(variable) => {
                self.retained_function(variable, function)
            }
            StatementKind::Local { variables, values } => self.local(variables, &tree[values]),
            StatementKind::LocalFunction { variable, function } => self.local_function(variable, function),
            StatementKind::Global { definition, .. } => definition.map_or(Ok(()), |it| self.define_globals(it)),
            StatementKind::Function { target, function } => self.function_statement(target, function),
            StatementKind::Assign { targets, values } => self.assignment(&tree[targets], &tree[values]),
            StatementKind::Call(call) => self.push_results(call, 0),
            StatementKind::Do(block) => self.block(block),
            StatementKind::While { condition, body } => self.while_loop(condition, body),
            StatementKind::Repeat { body, condition } => self.repeat_loop(body, condition),
            StatementKind::If { clauses, otherwise } => self.if_statement(&tree[clauses], otherwise),
            StatementKind::NumericFor(ref parts) => self.numeric_for(parts),
            StatementKind::GenericFor(ref parts) => self.generic_for(parts, statement.line),
            StatementKind::Return(values) => self.return_statement(&tree[values], statement.line),
            StatementKind::Break | StatementKind::Goto(_) => self.jump_statement(id),
            StatementKind::Label(_) => {
                if let Some(Label::Ahead(jumps)) = self.labels.insert(id, Label::Behind(self.builder.target())) {
                    self.builder.land(jumps);
                }
                Ok(())
            }
        }
    }

    fn jump_statement(&mut self, id: StatementId) -> Checked {
        self.close_all_but(self.open_values_after(id));
        if let Some(target) = self.backward_target(id) {
            self.builder.emit(Opcode::JumpBack, 0, 0, 0, target);
            return Ok(());
        }
        self.with_forward_jumps(id, |generator, jumps| {
            generator.builder.jump(jumps);
            Ok(())
        })
    }

    /// How many values stay to be closed after a `break` or a `goto`.
    fn open_values_after(&self, jump: StatementId) -> usize {
        match self.scopes.gotos.get(&jump) {
            Some(destination) => destination.open_values,
            None => self.frame.loops.last().map_or(0, |innermost| innermost.open_values),
        }
    }

    fn backward_target(&self, jump: StatementId) -> Option<u32> {
        match self.labels.get(&self.scopes.gotos.get(&jump)?.label)? {
            Label::Behind(target) => Some(*target),
            Label::Ahead(_) => None,
        }
    }

    /// Lends `emit` the list of the jumps that land where a `break` or a forward `goto` does.
    fn with_forward_jumps(&mut self, id: StatementId, emit: impl FnOnce(&mut Self, &mut Jumps) -> Checked) -> Checked {
        let mut jumps = std::mem::take(self.forward_jumps(id));
        emit(self, &mut jumps)?;
        *self.forward_jumps(id) = jumps;
        Ok(())
    }

    fn forward_jumps(&mut self, jump: StatementId) -> &mut Jumps {
        let label = self.scopes.gotos.get(&jump).map(|destination| destination.label);
        let label = label.map(|label| self.labels.entry(label).or_insert(Label::Ahead(Jumps::default())));
        match (label, self.frame.loops.last_mut()) {
            (Some(Label::Ahead(jumps)), _) | (None, Some(Loop { exits: jumps, .. })) => jumps,
            _ => unreachable!("a forward jump has a label ahead or a loop around it"),
        }
    }

    /// The jump that is all of a clause's body, if the condition can go straight to its target.
    fn sole_jump(&self, clause: &Clause) -> Option<StatementId> {
        let &[id] = &self.tree[clause.body.statements] else { return None };
        let is_direct = match self.tree[id].kind {
            StatementKind::Break if self.tree.version.rules().tests_at_then => true,
            // On a line of its own, a jump raises a line event.
            StatementKind::Break | StatementKind::Goto(_) => {
                self.tree[id].line == self.tree[clause.condition].line && self.backward_target(id).is_none()
            }
            _ => false,
        };
        (is_direct && self.open_values_after(id) == self.frame.open_values.len()).then_some(id)
    }

    fn if_statement(&mut self, clauses: &[Clause], otherwise: Option<Block>) -> Checked {
        let mut done = Jumps::default();
        for (index, clause) in clauses.iter().enumerate() {
            if let Some(jump) = self.sole_jump(clause) {
                self.with_forward_jumps(jump, |generator, jumps| generator.branch(clause.condition, true, jumps))?;
                continue;
            }
            let mut next_clause = Jumps::default();
            self.branch(clause.condition, false, &mut next_clause)?;
            self.block(clause.body)?;
            if index + 1 < clauses.len() || otherwise.is_some() {
                self.builder.jump(&mut done);
            }
            self.builder.land(next_clause);
        }
        if let Some(block) = otherwise {
            self.block(block)?;
        }
        self.builder.land(done);
        Ok(())
    }

    fn enter_loop(&mut self, exits: Jumps) {
        self.frame.loops.push(Loop { exits, open_values: self.frame.open_values.len() });
    }

    fn leave_loop(&mut self) {
        if let Some(Loop { exits, .. }) = self.frame.loops.pop() {
            self.builder.land(exits);
        }
    }

    fn while_loop(&mut self, condition: ExpressionId, body: Block) -> Checked {
        let header = self.builder.target();
        let mut exits = Jumps::default();
        self.branch(condition, false, &mut exits)?;
        self.enter_loop(exits);
        self.block(body)?;
        self.builder.emit(Opcode::JumpBack, 0, 0, 0, header);
        self.leave_loop();
        Ok(())
    }

    fn repeat_loop(&mut self, body: Block, condition: ExpressionId) -> Checked {
        let header = self.builder.target();
        self.enter_loop(Jumps::default());
        let scope = self.enter_scope();
        self.statements(&self.tree[body.statements])?;
        self.arrive_at(condition);
        if !self.known(condition).is_some_and(Literal::is_truthy) {
            let mut finished = Jumps::default();
            self.branch(condition, true, &mut finished)?;
            self.close_all_but(scope.open_values);
            self.builder.emit(Opcode::JumpBack, 0, 0, 0, header);
            self.builder.land(finished);
        }
        self.leave_scope(scope);
        self.leave_loop();
        Ok(())
    }

    fn numeric_for(&mut self, parts: &ForLoop) -> Checked {
        let scope = self.enter_scope();
        let values = &self.tree[parts.values];
        let base = self.push_each(values)?;
        if values.len() == 2 {
            self.push(Value::Literal(Literal::Integer(1)))?;
        }
        self.declare_loop_state(base, 3, base);
        let mut exits = Jumps::default();
        self.builder.jump_with(parts.do_line, instruction(Opcode::ForPrep, base, 0, 0, 0), &mut exits);
        let body = self.builder.target();
        self.enter_loop(exits);
        self.block_with(parts.variables, parts.body)?;
        self.builder.emit_on(parts.line, instruction(Opcode::ForLoop, base, 0, 0, body));
        self.leave_loop();
        self.leave_scope(scope);
        Ok(())
    }

    fn generic_for(&mut self, parts: &ForLoop, last_line: u32) -> Checked {
        let scope = self.enter_scope();
        let base = self.push_adjusted(&self.tree[parts.values], 4)?;
        self.declare_loop_state(base, 4, base + 2);
        self.frame.open_values.push(base + 3);
        self.builder.emit_on(parts.do_line, instruction(Opcode::ForInPrep, base, 0, 0, 0));
        // Room for the call of the iterator, with its two arguments.
        self.builder.free = self.builder.reserve(usize::from(CALL_HEADER) + 2)?;
        let header = self.builder.target();
        let mut exits = Jumps::default();
        let step = instruction(Opcode::ForIn, base, 0, parts.variables.count() as u16, 0);
        self.builder.jump_with(parts.line, step, &mut exits);
        self.enter_loop(exits);
        self.block_with(parts.variables, parts.body)?;
        self.builder.emit_on(SILENT, instruction(Opcode::JumpBack, 0, 0, 0, header));
        self.leave_loop();
        self.builder.line = last_line;
        self.leave_scope(scope);
        Ok(())
    }

    fn return_statement(&mut self, values: &[ExpressionId], line: u32) -> Checked {
        let base = self.builder.free;
        let (first, count) = match *values {
            [] => (0, 0),
            [only] if !self.tree[only].kind.is_multiple() => {
                let value = self.value(only)?;
                (self.register(value)?, 1)
            }
            _ => (base, self.push_all(base, values)?),
        };
        if matches!(*values, [only] if matches!(self.tree[only].kind, ExpressionKind::Call { .. }))
            && self.frame.open_values.is_empty()
            && let Some(call) = self.builder.code.last_mut()
        {
            debug_assert_eq!(call.c, OPEN);
            *call = instruction(Opcode::TailCall, call.a, call.b, 0, 0);
        }
        self.builder.line = line;
        self.emit_return(first, count);
        self.builder.free = base;
        Ok(())
    }
}
