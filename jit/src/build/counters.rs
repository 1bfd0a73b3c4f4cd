//! The counters of numeric loops, and the bounds checks that they make needless or let the loop's entry do.

use perilune_vm::compiled::Place;
use perilune_vm::object::Tag;

use super::{Builder, Effort};
use crate::ir::{BlockId, Cond, IntOp, Op, Reason, Rep, SnapshotId, Var};

/// The most sums and differences between a counter and an index.
const MAX_TERMS: u32 = 4;

/// The index of an integer loop whose step is a constant.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    /// Its least and its greatest value.
    bounds: [Var; 2],
    /// The block that jumps to the loop's header, and the frame state there, if it may have guards for the whole loop.
    entry: Option<(BlockId, SnapshotId)>,
}

impl Builder<'_> {
    /// Before the first iteration of a numeric loop whose state starts at register `a`, computes what its steps compare with.
    pub(super) fn prepare_steps(&mut self, a: u16) {
        let [last, step] = [a + 1, a + 2].map(|register| self.get(register));
        if self.is(last, Tag::Integer) && self.is(step, Tag::Integer) {
            let [last, step] = [last, step].map(|place| self.bits(place));
            self.ir().int(IntOp::Add, last, step);
        }
    }

    /// How many iterations a numeric loop whose state starts at register `a` has left, with the present one, if that is known.
    pub(super) fn remaining_iterations(&self, a: u16) -> Option<u64> {
        let known = |register| if let Place::Constant(value) = self.get(register) { value.as_integer() } else { None };
        known(a)?.abs_diff(known(a + 1)?).checked_div(known(a + 2)?.unsigned_abs())?.checked_add(1)
    }

    /// Notes the bounds of a numeric loop's `index`. The current path is about to enter the loop.
    pub(super) fn note_counter(&mut self, a: u16, index: Place) {
        let [first, last, step] = [a, a + 1, a + 2].map(|register| self.get(register));
        if let (Place::Tagged(Tag::Integer, index), Place::Constant(step)) = (index, step)
            && let Some(step) =
                step.as_integer().filter(|_| self.is(first, Tag::Integer) && self.is(last, Tag::Integer))
        {
            let [first, last] = [first, last].map(|bound| self.bits(bound));
            // After the outer header of a loop with side paths, the index goes on from where that one has got to.
            let outer = self.counters.get(&self.graph.split_sum(first).0).filter(|_| self.is_in_inner_loop());
            let bounds = outer.map_or(if step > 0 { [first, last] } else { [last, first] }, |outer| outer.bounds);
            let may_guard =
                self.request.effort == Effort::Thorough && !self.state.is_dead && self.may_speculate(Reason::LoopRange);
            let entry = may_guard.then(|| (self.state.block, self.current_snapshot()));
            self.counters.insert(index, Counter { bounds, entry });
        }
    }

    /// Whether `index` is known to be `Below`, or `BelowEqual`, a `length`, by the loop that counts it.
    pub(super) fn is_counted_within(&self, cond: Cond, index: Var, length: Var) -> bool {
        let (counter, ahead) = self.graph.split_sum(index);
        let Some(&Counter { bounds: [least, greatest], .. }) = self.counters.get(&counter) else { return false };
        let ((measured, beyond), is_small) =
            (self.graph.split_sum(greatest), |amount: i64| i32::try_from(amount).is_ok());
        self.graph.constant(least).is_some_and(|least| {
            measured == length
                && [least, ahead, beyond].into_iter().all(is_small)
                && least + ahead >= 0
                && beyond + ahead < i64::from(cond == Cond::BelowEqual)
        })
    }

    /// Has the entry of a loop guard the same for every iteration, and says whether it could.
    pub(super) fn hoist_bounds_check(&mut self, cond: Cond, index: Var, length: Var) -> bool {
        let Some((counter, is_rising)) = self.find_counter(index, MAX_TERMS) else { return false };
        let Counter { bounds: [least, greatest], entry: Some((block, snapshot)), .. } = self.counters[&counter] else {
            return false;
        };
        if !self.is_known_in(block, length) || self.state.is_dead {
            return false;
        }
        let jump = self.graph[block].nodes.pop();
        let [low, high] = if is_rising { [least, greatest] } else { [greatest, least] }
            .map(|bound| self.substitute(block, index, (counter, bound)));
        // The first also rules out an index that wraps around on its way.
        let can_hold = [(Cond::BelowEqual, [low, high]), (cond, [high, length])].into_iter().all(|(cond, operands)| {
            self.graph.at_end(block, false).decide(cond.into(), operands[0], operands[1]).unwrap_or_else(|| {
                let guard = self.graph.at_end(block, false).pure(Op::Guard(cond.into()), &operands, Rep::Nothing);
                self.set_safepoint(guard, snapshot, Reason::LoopRange);
                true
            })
        });
        self.graph[block].nodes.extend(jump);
        can_hold
    }

    fn is_known_in(&self, block: BlockId, var: Var) -> bool {
        self.graph.dominates(self.graph[var].block, block)
    }

    /// The counter that `var` follows, give or take what is known before its loop, and whether the two rise together.
    fn find_counter(&self, var: Var, terms: u32) -> Option<(Var, bool)> {
        if self.counters.contains_key(&var) {
            return Some((var, true));
        }
        let (Op::Int(op @ (IntOp::Add | IntOp::Sub)), 1..) = (self.graph[var].op, terms) else { return None };
        (0..2).find_map(|side| {
            let (counter, is_rising) = self.find_counter(self.graph[var].args[side], terms - 1)?;
            let is_invariant = self.is_known_in(self.counters[&counter].entry?.0, self.graph[var].args[1 - side]);
            is_invariant.then_some((counter, is_rising != (op == IntOp::Sub && side == 1)))
        })
    }

    /// Computes in `block` what `var` is when the counter that it follows has a value.
    fn substitute(&mut self, block: BlockId, var: Var, (counter, value): (Var, Var)) -> Var {
        match self.graph[var].op {
            _ if var == counter => value,
            Op::Int(op) if !self.is_known_in(block, var) => {
                let [left, right] =
                    [0, 1].map(|side| self.substitute(block, self.graph[var].args[side], (counter, value)));
                self.graph.at_end(block, false).int(op, left, right)
            }
            _ => var,
        }
    }
}
