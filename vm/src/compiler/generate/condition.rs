//! Conditions as jumps, and the values of `and` and `or`.
//!
//! In a chain such as `a and b or c or d`, an operand that decides its operator skips the rest of that operator's run.
//! Only an operand of the final run (`b` or `c`) can skip to the end, and so be the value of the whole.

use super::Generator;
use super::builder::Jumps;
use super::value::Value;
use crate::bytecode::Register;
use crate::compiler::{Checked, step};
use crate::syntax::{BinaryOperator, ExpressionId, ExpressionKind, Literal, UnaryOperator};

/// One `and` or `or`.
struct Link {
    /// The truth of a left operand that decides it: true for `or`.
    decisive: bool,
    left: ExpressionId,
    right: ExpressionId,
    line: u32,
}

/// What is left of a logical chain once the runs before the final one are compiled.
struct FinalRun {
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
        self.branch_on(self.tree[id].line, id, when, jumps)
    }

    /// Like [`Self::branch`], with the last test on `line`.
    fn branch_on(&mut self, line: u32, id: ExpressionId, when: bool, jumps: &mut Jumps) -> Checked {
        step(self.meter)?;
        match self.tree[id].kind {
            _ if self.known(id).is_some() => self.branch_on_value(line, id, when, jumps),
            ExpressionKind::Parenthesized(inner) => self.branch_on(line, inner, when, jumps),
            ExpressionKind::Unary { operator: UnaryOperator::Not, operand, .. } => {
                self.branch_on(line, operand, !when, jumps)
            }
            kind if kind.is_logical() => self.branch_on_logical(line, id, when, jumps),
            _ => self.branch_on_value(line, id, when, jumps),
        }
    }

    fn branch_on_value(&mut self, line: u32, id: ExpressionId, when: bool, jumps: &mut Jumps) -> Checked {
        let base = self.builder.free;
        match self.tested_value(id, line)? {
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

    fn tested_value(&mut self, id: ExpressionId, line: u32) -> Checked<Value> {
        let mut value = self.value(id)?;
        if let Value::Upvalue(_) = value {
            value = self.hold(value)?;
        }
        self.builder.line = line;
        Ok(value)
    }

    fn branch_on_logical(&mut self, line: u32, id: ExpressionId, when: bool, jumps: &mut Jumps) -> Checked {
        let mut run = self.reach_final_run(id)?;
        let mut fall_through = Jumps::default();
        let mut operand = run.first;
        while let Some(link) = self.next_logical(run.floor) {
            let decided = if run.decisive == when { &mut *jumps } else { &mut fall_through };
            self.branch_on(link.line, operand, run.decisive, decided)?;
            self.builder.land(std::mem::take(&mut run.past_first));
            operand = link.right;
        }
        self.branch_on(line, operand, when, jumps)?;
        self.builder.land(fall_through);
        Ok(())
    }

    /// Pops an operator from the chain stack, unless that is down to `floor`.
    fn next_logical(&mut self, floor: usize) -> Option<Link> {
        let id = if self.chain.len() > floor { self.chain.pop()? } else { return None };
        self.as_logical(id)
    }

    fn as_logical(&self, id: ExpressionId) -> Option<Link> {
        match self.tree[id].kind {
            ExpressionKind::Binary { operator, left, right, line } if operator.is_logical() => {
                Some(Link { decisive: operator == BinaryOperator::Or, left, right, line })
            }
            _ => None,
        }
    }

    fn reach_final_run(&mut self, id: ExpressionId) -> Checked<FinalRun> {
        let floor = self.chain.len();
        let decisive = self.as_logical(id).is_some_and(|last| last.decisive);
        let mut operand = id;
        let mut run_end = floor;
        while let Some(link) = self.as_logical(operand) {
            run_end += usize::from(link.decisive == decisive && run_end == self.chain.len());
            self.chain.push(operand);
            operand = link.left;
        }
        let mut skipping = Jumps::default();
        let mut previous = None;
        while let Some(link) = self.next_logical(run_end) {
            let same_run = previous.replace(link.decisive) == Some(link.decisive);
            let arriving = if same_run { Jumps::default() } else { std::mem::take(&mut skipping) };
            self.branch_on(link.line, operand, link.decisive, &mut skipping)?;
            self.builder.land(arriving);
            operand = link.right;
        }
        Ok(FinalRun { decisive, first: operand, past_first: skipping, floor })
    }

    /// Computes an `and` or an `or` into `target`, which is a local or the next free register.
    pub(super) fn logical_into(&mut self, id: ExpressionId, target: Register) -> Checked {
        let base = self.builder.free;
        let mut run = self.reach_final_run(id)?;
        let (mut done, mut boolean) = (Jumps::default(), Jumps::default());
        let mut operand = run.first;
        while let Some(link) = self.next_logical(run.floor) {
            if self.is_boolean(operand) {
                self.branch_on(link.line, operand, run.decisive, &mut boolean)?;
            } else {
                self.leave_if_decisive(operand, &link, target, &mut done)?;
            }
            self.builder.land(std::mem::take(&mut run.past_first));
            operand = link.right;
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
    fn leave_if_decisive(&mut self, id: ExpressionId, link: &Link, target: Register, done: &mut Jumps) -> Checked {
        let (base, decisive) = (self.builder.free, link.decisive);
        match self.tested_value(id, link.line)? {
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
            _ if self.known(id).is_some() => false,
            ExpressionKind::Unary { operator, .. } => operator == UnaryOperator::Not,
            ExpressionKind::Binary { operator, .. } => operator.is_comparison(),
            _ => false,
        }
    }
}
