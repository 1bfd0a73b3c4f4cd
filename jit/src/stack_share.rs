//! Fitting a compilation into what is left of the native stack.

use perilune_vm::platform::native_stack::{self, MINIMUM};

/// What the builder takes when loops, inlined calls and virtual objects all nest as deeply as its limits allow.
const FULL_DEPTH: usize = 8 * MINIMUM;

/// How much of [`FULL_DEPTH`] there is room for. The limits on the builder's recursion shrink in proportion.
#[derive(Clone, Copy)]
pub struct StackShare(usize);

impl StackShare {
    /// `None` if there is no room for the work that does not recurse.
    pub fn here() -> Option<Self> {
        native_stack::room().checked_sub(MINIMUM).map(|room| Self(room.min(FULL_DEPTH)))
    }

    pub fn is_whole(self) -> bool {
        self.0 == FULL_DEPTH
    }

    /// What becomes of a limit on depth.
    pub fn of(self, limit: usize) -> usize {
        limit * self.0 / FULL_DEPTH
    }
}
