//! Host data that the vm owns.

use std::mem::ManuallyDrop;

use perilune_vm::object::Foreign;

use super::{Session, WeakLua};

/// Host data beside its runtime. A panic in its `Drop` does not unwind into the collector.
///
/// It is only ever stored in that runtime, and dropped by the time that closes. So whoever has one holds the lock, and it
/// need not keep the runtime's memory.
pub(crate) struct Guarded<T> {
    lua: ManuallyDrop<WeakLua>,
    data: ManuallyDrop<T>,
}

impl<T> Guarded<T> {
    #[inline(always)]
    pub(crate) fn new(session: &Session, data: T) -> Self {
        Self { lua: session.weak().uncounted(), data: ManuallyDrop::new(data) }
    }

    #[inline(always)]
    pub(crate) fn data(&self) -> &T {
        &self.data
    }

    pub(crate) fn into_data(self) -> T {
        // SAFETY: the field is not used again.
        unsafe { ManuallyDrop::take(&mut ManuallyDrop::new(self).data) }
    }

    #[inline(always)]
    pub(crate) fn session(&self) -> &Session {
        // SAFETY: the lock is held, by the type's rule.
        unsafe { Session::of(&self.lua) }
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let data = unsafe { ManuallyDrop::take(&mut self.data) };
        self.session().contain(|| drop(data));
    }
}

impl<T: 'static> Foreign for Guarded<T> {}
