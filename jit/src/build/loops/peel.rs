//! Peeling and unswitching.
//!
//! What a peeled iteration has checked and loaded is known in the loop itself, which is how invariants are hoisted without running
//! any that would not have run. If a small loop then still branches on an invariant, it is built once for each outcome.

use std::cell::Cell;

use perilune_vm::bytecode::RegisterSet;

use super::{Loop, Mark};
use crate::build::Builder;
use crate::ir::{Op, Test, Var};

/// The largest loop, in nodes, that is unswitched.
const MAX_UNSWITCHED: usize = 200;

impl Builder<'_> {
    /// Builds one iteration and then the loop, with the hint of this `site`.
    pub(super) fn peel(&mut self, range: Loop, written: RegisterSet, site: u64) {
        let again = self.walk_iteration(range);
        if again.is_empty() {
            return;
        }
        self.merge(again);
        let switch: Cell<Option<(Test, [Var; 2])>> = Cell::new(None);
        self.repeat_until_right(site, |builder, hint, is_last| {
            let Some((test, [left, right])) = switch.get() else {
                let mark = builder.mark();
                let is_right = builder.attempt_loop(range, written, hint, is_last);
                switch.set(builder.invariant_branch(mark).filter(|_| is_right && !is_last));
                return is_right && switch.get().is_none();
            };
            let other = builder.branch(test, left, right);
            for path in [builder.suspend(), other].into_iter().filter(|path| !path.is_dead) {
                builder.resume(path);
                builder.repeat_until_right(site, |builder, hint, is_last| {
                    builder.attempt_loop(range, written, hint, is_last)
                });
            }
            true
        });
    }

    /// The first branch that is worth unswitching in the loop that has been built since `mark`.
    fn invariant_branch(&self, mark: Mark) -> Option<(Test, [Var; 2])> {
        // One whose cold paths do harm is about to be built again.
        if self.graph.nodes.len() - mark.nodes > MAX_UNSWITCHED || self.unit().cold_paths.do_harm() {
            return None;
        }
        let is_invariant = |var: Var| var.index() < mark.nodes || self.graph[var].op.is_immediate();
        self.graph.order[mark.blocks..].iter().find_map(|&block| {
            let node = &self.graph[*self.graph[block].nodes.last()?];
            let Op::Branch(test, yes, no) = node.op else { return None };
            let operands = [node.args[0], node.args[1]];
            let is_worth_it = !self.graph[yes].is_cold && !self.graph[no].is_cold;
            (is_worth_it && operands.into_iter().all(is_invariant)).then_some((test, operands))
        })
    }
}
