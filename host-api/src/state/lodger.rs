//! The host's callbacks that parts of the vm call but do not own, since those parts last longer than the runtime is open.

use std::any::Any;
use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::{Guarded, Session};

pub(super) type Lodgers = RefCell<Vec<Rc<dyn Any>>>;

/// Host data that lasts until the runtime closes, or until this has gone.
pub(crate) struct Lodger<T>(Weak<Guarded<T>>);

impl<T> Lodger<T> {
    /// Uses the data as [`Session::contain`] does. Gives `None` once the runtime has closed.
    pub(crate) fn contain<R>(&self, action: impl FnOnce(&Session, &T) -> R) -> Option<R> {
        let lodged = self.0.upgrade()?;
        lodged.session().contain(|| action(lodged.session(), lodged.data()))
    }

    /// Uses the data as [`Session::isolate`] does. Gives `None` once the runtime has closed.
    pub(crate) fn isolate<R>(&self, action: impl FnOnce(&T) -> R) -> Option<R> {
        let lodged = self.0.upgrade()?;
        lodged.session().isolate(|| action(lodged.data()))
    }
}

impl Session {
    /// Has `install` give the vm a lodger for `data`, and drops the data of any that this replaces.
    pub(crate) fn lodge<T: 'static, R>(&self, data: T, install: impl FnOnce(Lodger<T>) -> R) -> R {
        let (lodgers, data) = (&self.shared().lodgers, Rc::new(Guarded::new(self, data)));
        let lodger = Lodger(Rc::downgrade(&data));
        lodgers.borrow_mut().push(data);
        let outcome = install(lodger);
        let unused: Vec<_> = lodgers.borrow_mut().extract_if(.., |data| Rc::weak_count(data) == 0).collect();
        // Host data may come back here as it is dropped, so the list is no longer borrowed.
        drop(unused);
        outcome
    }
}
