//! The list of a runtime's coroutines, in which a reload or a debugger finds their frames. It holds them weakly.

use super::Collector;
use super::work::Work;
use crate::Context;
use crate::heap::Gc;
use crate::object::Thread;

impl Collector<'_> {
    /// Forgets the dead, and says whether all have been looked at.
    pub(super) fn sweep_coroutines(&mut self, work: &mut Work) -> bool {
        while self.state.coroutines.next_dead(&self.objects.heap, work).is_some() {}
        self.state.coroutines.is_sorted()
    }
}

impl Context {
    /// The oldest come first. Dead ones stay until a collection ends. Those may be read, but nothing of them may be stored during
    /// a collection.
    pub(crate) fn coroutines(&self) -> impl Iterator<Item = Gc<Thread>> {
        self.gc.coroutines.iter().chain(self.objects.lists.coroutines.iter()).filter_map(|value| value.as_thread())
    }
}
