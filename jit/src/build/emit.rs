//! Adding nodes to the current path: their effects on what is known, and the guards and branches that split it.

use super::Builder;
use super::facts::Scope;
use super::state::State;
use crate::helpers::Helper;
use crate::ir::{Args, Base, Cond, Inserter, Op, Reason, Rep, Test, Var};

impl Builder<'_> {
    pub(super) fn open_graph(&mut self) {
        let block = self.graph.new_block(None);
        self.resume(State { block, is_dead: false, ..State::default() });
    }

    /// The end of the current path, for nodes that have no effects.
    pub(super) fn ir(&mut self) -> Inserter<'_> {
        self.graph.at_end(self.state.block, self.state.is_dead)
    }

    pub(super) fn add(&mut self, op: Op, args: &[Var], rep: Rep) -> Var {
        self.add_in(Scope::Any, op, args, rep)
    }

    /// Adds a node that writes only in `scope`. Every node with an effect comes through here, and ends the facts that it may
    /// make untrue.
    pub(super) fn add_in(&mut self, scope: Scope, op: Op, args: &[Var], rep: Rep) -> Var {
        self.state.facts.forget(op.effects().writes, scope, &self.graph);
        self.state.long_operations += u32::from(op.may_take_long());
        self.ir().append(op, args, rep)
    }

    /// Ends the block, and the path.
    pub(super) fn terminate(&mut self, op: Op, args: &[Var]) -> Var {
        let var = self.add(op, args, Rep::Nothing);
        self.state.is_dead = true;
        var
    }

    pub(super) fn helper(&mut self, helper: Helper, args: &[Var]) -> Var {
        self.add(Op::Helper(helper), args, helper.rep())
    }

    /// Calls a helper that takes the context first.
    pub(super) fn runtime(&mut self, helper: Helper, args: &[Var]) -> Var {
        self.runtime_in(Scope::Any, helper, args)
    }

    pub(super) fn runtime_in(&mut self, scope: Scope, helper: Helper, args: &[Var]) -> Var {
        let args: Args = [self.graph.base(Base::Context)].into_iter().chain(args.iter().copied()).collect();
        self.add_in(scope, Op::Helper(helper), &args, helper.rep())
    }

    /// [`Builder::runtime`] out of line, if `left` passes a test against `right`.
    pub(super) fn runtime_if(&mut self, test: impl Into<Test>, left: Var, right: i64, helper: Helper, args: &[Var]) {
        self.runtime_if_in(Scope::Any, test, (left, right), helper, args);
    }

    pub(super) fn runtime_if_in(
        &mut self,
        scope: Scope,
        test: impl Into<Test>,
        (left, right): (Var, i64),
        helper: Helper,
        args: &[Var],
    ) {
        let first = [left, self.graph.word(right), self.graph.base(Base::Context)];
        let args: Args = first.into_iter().chain(args.iter().copied()).collect();
        self.add_in(scope, Op::HelperIf(test.into(), helper), &args, Rep::Nothing);
    }

    /// Leaves the code unless the test holds.
    pub(super) fn guard(&mut self, test: impl Into<Test>, left: Var, right: Var, reason: Reason) {
        let test = test.into();
        match self.ir().decide(test, left, right) {
            Some(true) => {}
            Some(false) => self.exit(reason),
            None => {
                let guard = self.ir().pure(Op::Guard(test), &[left, right], Rep::Nothing);
                self.exits_here(guard, reason);
            }
        }
    }

    pub(super) fn guard_with(&mut self, test: impl Into<Test>, left: Var, right: i64, reason: Reason) {
        let right = self.graph.word(right);
        self.guard(test, left, right, reason);
    }

    /// Leaves the code if a helper has given 0.
    pub(super) fn guard_nonzero(&mut self, word: Var, reason: Reason) {
        self.guard_with(!Cond::Equal, word, 0, reason);
    }

    /// An integer that equals a float, or an exit.
    pub(super) fn float_to_int(&mut self, float: Var) -> Var {
        self.ir().find(Op::FloatToInt, &[float]).unwrap_or_else(|| {
            let var = self.ir().pure(Op::FloatToInt, &[float], Rep::Word);
            self.exits_here(var, Reason::Number);
            var
        })
    }

    /// Leaves the code.
    pub(super) fn exit(&mut self, reason: Reason) {
        let exit = self.add(Op::Exit, &[], Rep::Nothing);
        self.exits_here(exit, reason);
        self.mark_cold();
        self.state.is_dead = true;
    }

    /// Carries on where the test holds, and gives the path where it does not. Either may be dead.
    pub(super) fn branch(&mut self, test: impl Into<Test>, left: Var, right: Var) -> State {
        let test = test.into();
        match self.ir().decide(test, left, right) {
            _ if self.state.is_dead => return State::default(),
            Some(true) => return State::default(),
            Some(false) => return self.suspend(),
            None => {}
        }
        let (yes, no) = self.ir().branch(test, left, right);
        self.state.block = yes;
        State { block: no, ..self.state.clone() }
    }

    pub(super) fn branch_with(&mut self, test: impl Into<Test>, left: Var, right: i64) -> State {
        let right = self.graph.word(right);
        self.branch(test, left, right)
    }

    /// A branch if `may_fail`, and otherwise a guard.
    pub(super) fn check(
        &mut self,
        may_fail: bool,
        test: impl Into<Test>,
        [left, right]: [Var; 2],
        reason: Reason,
    ) -> State {
        if may_fail {
            return self.branch(test, left, right);
        }
        self.guard(test, left, right, reason);
        State::default()
    }
}
