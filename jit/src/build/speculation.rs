//! How far the current instruction may trust its feedback, given how its code has fared before.

use perilune_vm::object::Seen;

use super::{Builder, Effort};
use crate::history::{Failures, failures, has_given_up};
use crate::ir::Reason;

impl Builder<'_> {
    fn failures(&self) -> Failures {
        failures(self.unit().proto, self.unit().pc)
    }

    /// Whether it may have a guard that exits for this reason, where there is a slower way that needs none.
    pub(super) fn may_speculate(&self, reason: Reason) -> bool {
        self.failures().may_speculate(reason) && !has_given_up(self.unit().proto, reason)
    }

    /// Whether it has failed so often that it must not exit again.
    pub(super) fn is_generic(&self) -> bool {
        self.failures().is_hopeless()
    }

    /// Whether it is to be built with no assumptions. If it has never run, it may be an exit instead.
    pub(super) fn lacks_feedback(&mut self, has_run: bool) -> bool {
        if !has_run && !self.request.is_complete && self.may_speculate(Reason::Unreached) {
            self.exit(Reason::Unreached);
        }
        !has_run || self.is_generic()
    }

    /// Whether it may take numbers that have been of both kinds for floats. Such integers are mostly initial values, which very
    /// hot code has left behind.
    pub(super) fn expects_floats(&self) -> bool {
        self.request.effort == Effort::Thorough && self.may_speculate(Reason::Integers)
    }

    /// The tags that a load is guarded to give, if there is one.
    pub(super) fn expected(&self) -> Seen {
        self.trusted(self.op().result_tags())
    }

    /// Some tags from the feedback, or none if guards on tags have failed.
    pub(super) fn trusted(&self, tags: Seen) -> Seen {
        if self.may_speculate(Reason::Type) { tags } else { Seen::default() }
    }
}
