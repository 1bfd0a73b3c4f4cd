//! The indices of numeric loops, and the bounds checks that they make needless.

use perilune_vm::compiled::Place;
use perilune_vm::object::Tag;

use super::Builder;
use super::state::constant;
use crate::ir::{IntOp, Var};

impl Builder<'_> {
    /// Before the first iteration of a numeric loop whose state starts at register `a`, computes what its steps compare with.
    pub(super) fn prepare_steps(&mut self, a: u16) {
        if let [last, step] = [a + 1, a + 2].map(|register| self.get(register))
            && self.is(last, Tag::Integer)
            && self.is(step, Tag::Integer)
        {
            let [last, step] = [last, step].map(|place| self.bits(place));
            self.ir().int(IntOp::Add, last, step);
        }
    }

    /// Notes the bounds of a numeric loop's `index`, if it counts up by one from a constant.
    pub(super) fn note_counter(&mut self, a: u16, index: Place) {
        if let (Place::Tagged(Tag::Integer, index), Place::Constant(first)) = (index, self.get(a))
            && let (Some(first), Place::Tagged(Tag::Integer, last)) = (first.as_integer(), self.get(a + 1))
            && self.get(a + 2) == constant(1)
        {
            self.counters.insert(index, (first, last));
        }
    }

    /// Whether `index` is known to lie from 0 to below `length`, by the loop that counts it.
    pub(super) fn is_counted_within(&self, index: Var, length: Var) -> bool {
        let (counter, ahead) = self.graph.split_sum(index);
        let Some(&(first, last)) = self.counters.get(&counter) else { return false };
        let ((measured, beyond), is_small) = (self.graph.split_sum(last), |amount: i64| i32::try_from(amount).is_ok());
        measured == length
            && [first, ahead, beyond].into_iter().all(is_small)
            && first + ahead >= 0
            && beyond + ahead < 0
    }
}
