//! The measure of the collector's work.

/// What a step may still do. Its unit is the time that it takes to scan one slot.
pub(super) struct Work(usize);

impl Work {
    /// Coming to an object, whatever it holds.
    pub(super) const VISIT: usize = 3;
    /// Looking at an object that nothing has prefetched.
    pub(super) const MISS: usize = 8;
    /// A call to the system's allocator.
    pub(super) const FREE: usize = 24;

    pub(super) fn new(slots: usize) -> Self {
        Self(slots)
    }

    pub(super) fn unlimited() -> Self {
        Self(usize::MAX)
    }

    #[inline(always)]
    pub(super) fn remains(&self) -> bool {
        self.0 > 0
    }

    #[inline(always)]
    pub(super) fn spend(&mut self, slots: usize) {
        // Unlimited work could be used up where a word has 32 bits.
        if self.0 != usize::MAX {
            self.0 = self.0.saturating_sub(slots);
        }
    }

    /// Makes sure that this much is left.
    pub(super) fn raise_to(&mut self, slots: usize) {
        self.0 = self.0.max(slots);
    }
}
