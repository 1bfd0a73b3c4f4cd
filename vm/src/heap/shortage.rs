//! Running out of memory on purpose, in a checked build.

use std::cell::Cell;

/// Refuses one request for memory, and the retry that follows its collection.
#[derive(Default)]
pub struct Shortage {
    /// The requests up to and including those two. At 0, nothing is refused.
    remaining: Cell<u32>,
}

impl Shortage {
    /// A shortage at the request of this number, counting from 1.
    pub fn at(request: u32) -> Self {
        Self { remaining: request.saturating_add(1).into() }
    }

    #[inline(always)]
    pub(crate) fn refuses(&self) -> bool {
        cfg!(debug_assertions) && matches!(self.remaining.replace(self.remaining.get().saturating_sub(1)), 1 | 2)
    }
}
