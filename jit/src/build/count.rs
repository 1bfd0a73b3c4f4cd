//! Counting instructions for a hook that wants only an approximate count.
//!
//! A path takes what it has run from its coroutine's countdown wherever it may repeat or leave. Paths that merge keep the lesser
//! count, so a script is never charged for what it has not run. A poll that finds the countdown spent exits, and the
//! interpreter calls the hook.

use perilune_vm::bytecode::Opcode;

use super::Builder;
use crate::effects::Regions;
use crate::ir::{Address, Cond, Reason, Width, at};
use crate::layout;

impl Builder<'_> {
    /// Counts the current instruction, which is about to be lowered.
    pub(super) fn count_instruction(&mut self) {
        if !self.heap.counts_instructions() {
            return;
        }
        self.state.uncounted += 1;
        let instruction = self.instruction();
        let goes_back = instruction.target().is_some_and(|target| target <= self.unit().pc);
        let leaves =
            instruction.opcode == Opcode::TailCall || instruction.opcode == Opcode::Return && self.units.len() == 1;
        if goes_back || leaves {
            let (countdown, count) = (self.countdown(), std::mem::take(&mut self.state.uncounted));
            self.add_in_place(countdown, -i64::from(count));
        }
    }

    /// Exits, at a poll, if a count event is due.
    pub(super) fn check_count(&mut self) {
        if self.heap.counts_instructions() {
            // At a loop's header, what came before the loop would be charged in every iteration.
            self.state.uncounted = 0;
            let countdown = self.countdown();
            let left = self.load(Width::Word, countdown);
            self.guard_with(!Cond::Less, left, 1, Reason::Poll);
        }
    }

    fn countdown(&mut self) -> Address {
        let thread = self.in_context(layout::THREAD);
        at(Regions::RUNTIME, self.load(Width::Word, thread), layout::HOOK_COUNTDOWN)
    }
}
