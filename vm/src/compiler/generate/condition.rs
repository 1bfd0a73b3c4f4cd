//! Conditions as jumps, and the values of `and` and `or`.
//!
//! In a chain such as `a and b or c or d`, an operand that decides its operator skips the rest of that operator's run.
//! Only an operand of the final run (`b` or `c`) can skip to the end, and so be the value of the whole.

use super::Generator;
use super::builder::Jumps;
use super::value::Value;
use crate::bytecode::Register;
use crate::compiler::Checked;
use crate::syntax::{BinaryOperator, ExpressionId, ExpressionKind, Literal, UnaryOperator};

/// What is left of a logical chain once the runs before the final one are compiled.
struct FinalRun {
    /// The truth that decides its operator: true for `or`.
    decisive: bool,
    first: ExpressionId,
    /// Jumps from the run before, which land just after `first`.
    past_first: Jumps,
    /// Its operators are on the chain stack from here up, the last one lowest.
    floor: usize,
}

impl Generator<'_> {
    /// Jumps if the truth of `id` is `when`, and otherwise falls through.
    pub(super) fn branch(&mut self, id: ExpressionId, when: bool, jumps: &mut Jumps) -> Checked {
        match self.tree[id].kind {
            _ if self.known(id).is_some() => self.branch_on_value(id, when, jumps),
            ExpressionKind::Parenthesized(inner) => self.branch(inner, when, jumps),
            ExpressionKind::Unary { operator: UnaryOperator::Not, operand, .. } => self.branch(operand, !when, jumps),
            kind if kind.is_logical() => self.branch_on_logical(id, when, jumps),
            _ => self.branch_on_value(id, when, jumps),
        }
    }

    fn branch_on_value(&mut self, id: ExpressionId, when: bool, jumps: &mut Jumps) -> Checked {
        let base = self.builder.free;
        match self.value(id)? {
            Value::Literal(literal) if literal.is_truthy() == when => self.builder.jump(jumps),
            Value::Literal(_) => {}
            Value::Comparison(comparison) => {
                let jump = if when { comparison } else { comparison.negated() };
                self.builder.jump_with(jump.line, jump.instruction, jumps);
            }
            value => {
                let register = self.register(value)?;
                self.builder.test(register, when, jumps);
            }
        }
        self.builder.free = base;
        Ok(())
    }

    fn branch_on_logical(&mut self, id: ExpressionId, when: bool, jumps: &mut Jumps) -> Checked {
        let mut run = self.reach_final_run(id)?;
        let mut fall_through = Jumps::default();
        let mut operand = run.first;
        while let Some((_, next)) = self.next_logical(run.floor) {
            self.branch(operand, run.decisive, if run.decisive == when { jumps } else { &mut fall_through })?;
            self.builder.land(std::mem::take(&mut run.past_first));
            operand = next;
        }
        self.branch(operand, when, jumps)?;
        self.builder.land(fall_through);
        Ok(())
    }

    /// Pops an operator, and gives the truth that decides it and its right operand.
    fn next_logical(&mut self, floor: usize) -> Option<(bool, ExpressionId)> {
        let id = self.chain.drain(floor.max(self.chain.len().saturating_sub(1))..).next()?;
        self.logical_parts(id).map(|(decisive, _, right)| (decisive, right))
    }

    fn logical_parts(&self, id: ExpressionId) -> Option<(bool, ExpressionId, ExpressionId)> {
        match self.tree[id].kind {
            ExpressionKind::Binary { operator, left, right, .. } if operator.is_logical() => {
                Some((operator == BinaryOperator::Or, left, right))
            }
            _ => None,
        }
    }

    fn reach_final_run(&mut self, id: ExpressionId) -> Checked<FinalRun> {
        let floor = self.chain.len();
        let decisive = matches!(self.logical_parts(id), Some((true, ..)));
        let mut operand = id;
        let mut run_end = floor;
        while let Some((truth, left, _)) = self.logical_parts(operand) {
            run_end += usize::from(truth == decisive && run_end == self.chain.len());
            self.chain.push(operand);
            operand = left;
        }
        let mut skipping = Jumps::default();
        let mut previous = None;
        while let Some((truth, next)) = self.next_logical(run_end) {
            let same_run = previous.replace(truth) == Some(truth);
            let arriving = if same_run { Jumps::default() } else { std::mem::take(&mut skipping) };
            self.branch(operand, truth, &mut skipping)?;
            self.builder.land(arriving);
            operand = next;
        }
        Ok(FinalRun { decisive, first: operand, past_first: skipping, floor })
    }

    /// Computes an `and` or an `or` into `target`, which is a local or the next free register.
    pub(super) fn logical_into(&mut self, id: ExpressionId, target: Register) -> Checked {
        let base = self.builder.free;
        let mut run = self.reach_final_run(id)?;
        let (mut done, mut boolean) = (Jumps::default(), Jumps::default());
        let mut operand = run.first;
        while let Some((_, next)) = self.next_logical(run.floor) {
            if self.is_boolean(operand) {
                self.branch(operand, run.decisive, &mut boolean)?;
            } else {
                self.leave_if_decisive(operand, run.decisive, target, &mut done)?;
            }
            self.builder.land(std::mem::take(&mut run.past_first));
            operand = next;
        }
        let last = self.value(operand)?;
        self.put(last, target);
        self.builder.free = base;
        if !boolean.is_empty() {
            self.builder.jump(&mut done);
            self.builder.land(boolean);
            self.put(Value::Literal(Literal::Boolean(run.decisive)), target);
        }
        self.builder.land(done);
        Ok(())
    }

    /// A local `target` is written only on the way out, since later operands may read it.
    fn leave_if_decisive(&mut self, id: ExpressionId, decisive: bool, target: Register, done: &mut Jumps) -> Checked {
        let base = self.builder.free;
        match self.value(id)? {
            Value::Literal(literal) if literal.is_truthy() != decisive => {}
            value @ Value::Literal(_) => {
                self.put(value, target);
                self.builder.jump(done);
            }
            value => {
                let register = if target == base { self.push(value)? } else { self.register(value)? };
                if register == target {
                    self.builder.test(register, decisive, done);
                } else {
                    let mut undecided = Jumps::default();
                    self.builder.test(register, !decisive, &mut undecided);
                    self.put(Value::Local(register), target);
                    self.builder.jump(done);
                    self.builder.land(undecided);
                }
            }
        }
        self.builder.free = base;
        Ok(())
    }

    fn is_boolean(&self, id: ExpressionId) -> bool {
        match self.tree[self.unparenthesized(id)].kind {
            ExpressionKind::Unary { operator, .. } => operator == UnaryOperator::Not,
            ExpressionKind::Binary { operator, .. } => operator.is_comparison(),
            _ => false,
        }
    }
}
