//! Host data that the vm owns.

use std::any::Any;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::rc::{Rc, Weak};

use perilune_vm::object::Foreign;

use super::{Session, WeakLua};

/// Host data beside its runtime. A panic in its `Drop` does not unwind into the collector.
///
/// It is only ever stored in that runtime, and dropped by the time that closes. So whoever has one holds the lock.
pub(crate) struct Guarded<T> {
    lua: WeakLua,
    data: ManuallyDrop<T>,
}

impl<T> Guarded<T> {
    pub(crate) fn new(session: &Session, data: T) -> Self {
        Self { lua: session.weak().clone(), data: ManuallyDrop::new(data) }
    }

    #[inline(always)]
    pub(crate) fn data(&self) -> &T {
        &self.data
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

/// The host's callbacks that parts of the vm call but do not own, since those parts last longer than the runtime is open.
#[derive(Default)]
pub(crate) struct Lodgers(pub(super) RefCell<Vec<Rc<dyn Any>>>);

impl Session {
    /// Keeps host data until the runtime closes, or until the reference has gone.
    pub(crate) fn lodge<T: 'static>(&self, data: T) -> Weak<Guarded<T>> {
        let data = Rc::new(Guarded::new(self, data));
        self.shared().lodgers.0.borrow_mut().push(data.clone());
        Rc::downgrade(&data)
    }

    pub(crate) fn drop_unused_lodgers(&self) {
        let lodgers = &self.shared().lodgers.0;
        let unused: Vec<_> = lodgers.borrow_mut().extract_if(.., |lodger| Rc::weak_count(lodger) == 0).collect();
        // Host data may come back here as it is dropped, so the list is no longer borrowed.
        drop(unused);
    }
}
