//! Lets whoever asks for a compilation stop it part of the way through.

use std::cell::Cell;

/// How many tokens or nodes pass between two questions.
const PERIOD: usize = 1024;
/// About what all passes together allocate for a token of dense code. A name that is new takes twice as much.
const BYTES_PER_ITEM: usize = 96;

/// Counts the work of one compilation. A pass that it stops fails with an error that means nothing.
pub struct Meter<'a> {
    /// Is given the bytes that the compilation will need, as far as that is known.
    may_go_on: &'a dyn Fn(usize) -> bool,
    items: Cell<usize>,
    steps: Cell<usize>,
}

impl Default for Meter<'_> {
    /// One that stops nothing.
    fn default() -> Self {
        Self::new(&|_| true)
    }
}

impl<'a> Meter<'a> {
    pub fn new(may_go_on: &'a dyn Fn(usize) -> bool) -> Self {
        Self { may_go_on, items: Cell::new(0), steps: Cell::new(0) }
    }

    /// Counts an item of input, and says whether to go on.
    #[inline]
    pub(crate) fn take_item(&self) -> bool {
        self.items.set(self.items.get() + 1);
        self.step()
    }

    /// Counts a step of a later pass, and says whether to go on.
    #[inline]
    pub(crate) fn step(&self) -> bool {
        self.steps.set(self.steps.get() + 1);
        !self.steps.get().is_multiple_of(PERIOD) || self.ask()
    }

    #[cold]
    fn ask(&self) -> bool {
        (self.may_go_on)(self.items.get().saturating_mul(BYTES_PER_ITEM))
    }
}
