//! Instructions that are left to the vm.

use perilune_vm::compiled::Place;

use super::calls;
use crate::build::Builder;
use crate::build::state::Values;

/// Has the vm perform the current instruction, and ends it.
pub(super) fn finish(builder: &mut Builder, operands: &[Place]) {
    if !builder.state.is_dead {
        let result = calls::perform(builder, Values::of(operands));
        builder.finish(result);
    }
}

/// [`finish`] for an instruction with no result.
pub(super) fn store(builder: &mut Builder, operands: &[Place]) {
    if !builder.state.is_dead {
        calls::perform(builder, Values::of(operands));
        builder.next();
    }
}
