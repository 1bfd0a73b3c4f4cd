//! Settings that make rare paths common, for testing the runtime itself.
//!
//! Those that would cost a hot path anything work only in a checked build: one with debug assertions.

use super::Context;
use crate::IS_CHECKED;
use crate::object::Resync;

/// See the module. Collecting at every poll is [`crate::gc::GcSettings::stress`].
#[derive(Default)]
pub struct Stress {
    /// Traces the whole heap again after each collection, to see that it freed nothing reachable.
    pub verifies_heap: bool,
    /// Moves the stack at every call, and poisons the old one.
    pub moves_stack: bool,
    /// Polls at every chance, and at about every other poll sends all native frames back to the dispatcher.
    pub resyncs: bool,
    /// Compiled code that was made to fail its guards counts this down at each, and fails the one that ends it.
    pub guard_countdown: i32,
    seed: u32,
}

impl Stress {
    /// A number below `bound`, from a sequence that is the same in every run.
    pub fn random(&mut self, bound: u32) -> u32 {
        self.seed = self.seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        ((u64::from(self.seed) * u64::from(bound)) >> 32) as u32
    }
}

impl Context {
    /// Puts changed [`Context::stress`] settings into force.
    pub fn apply_stress(&mut self) {
        self.stack.set_moves_at_every_call(self.stress.moves_stack);
        self.gc.set_verifies_heap(self.stress.verifies_heap);
        self.interrupts().request_poll();
    }

    /// Does what [`Stress::resyncs`] asks of a poll.
    #[inline(always)]
    pub(crate) fn stress_poll(&mut self) {
        if IS_CHECKED && self.stress.resyncs {
            if self.dispatchers.depth() > 0 && self.stress.random(2) == 0 {
                self.objects.code.resync.add(Resync::STRESS);
            }
            self.interrupts().request_poll();
        }
    }
}
