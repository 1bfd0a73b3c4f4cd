//! The host's callbacks that parts of the vm call but do not own, since those parts last longer than the runtime is open.

use std::any::Any;
use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::{Guarded, Session};

pub(super) type WeakCallbacks = RefCell<Vec<Rc<dyn Any>>>;

/// Host data that lasts until the runtime closes, or until this has gone.
pub(crate) struct WeakCallback<T>(Weak<Guarded<T>>);

impl<T> WeakCallback<T> {
    /// Uses the data as [`Session::contain`] does. Gives `None` once the runtime has closed.
    pub(crate) fn contain<R>(&self, action: impl FnOnce(&Session, &T) -> R) -> Option<R> {
        let guarded = self.0.upgrade()?;
        guarded.session().contain(|| action(guarded.session(), guarded.data()))
    }

    /// Uses the data as [`Session::isolate`] does. Gives `None` once the runtime has closed.
    pub(crate) fn isolate<R>(&self, action: impl FnOnce(&T) -> R) -> Option<R> {
        let guarded = self.0.upgrade()?;
        guarded.session().isolate(|| action(guarded.data()))
    }
}

impl Session {
    /// Has `install` give the vm a weak reference to `data`, and drops the data of any that this replaces.
    pub(crate) fn lend_weakly<T: 'static, R>(&self, data: T, install: impl FnOnce(WeakCallback<T>) -> R) -> R {
        let (callbacks, data) = (&self.shared().callbacks, Rc::new(Guarded::new(self, data)));
        let callback = WeakCallback(Rc::downgrade(&data));
        callbacks.borrow_mut().push(data);
        let outcome = install(callback);
        let unused: Vec<_> = callbacks.borrow_mut().extract_if(.., |data| Rc::weak_count(data) == 0).collect();
        // Host data may come back here as it is dropped, so the list is no longer borrowed.
        drop(unused);
        outcome
    }
}
