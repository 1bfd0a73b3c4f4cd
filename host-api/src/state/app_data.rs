//! Rust values that a runtime keeps for the host, one of each type.

use std::any::{Any, TypeId};
use std::cell::{BorrowError, BorrowMutError, Ref, RefCell, RefMut};
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use super::{Locked, Lua, MaybeSend};

type Entry = Rc<RefCell<dyn Any>>;

/// An entry leaves the map only while it is not borrowed, so a borrow may outlast a look at the map.
#[derive(Default)]
pub(super) struct AppData(foldhash::HashMap<TypeId, Entry>);

impl AppData {
    pub(super) fn take_unborrowed(&mut self) -> Vec<Entry> {
        self.0.extract_if(|_, entry| entry.try_borrow_mut().is_ok()).map(|(_, entry)| entry).collect()
    }
}

/// A shared borrow of app data. Under the `send` feature it holds the runtime's lock.
pub struct AppDataRef<'a, T> {
    value: Ref<'a, T>,
    _locked: Locked<'a>,
}

/// A mutable borrow of app data. Under the `send` feature it holds the runtime's lock.
pub struct AppDataRefMut<'a, T> {
    value: RefMut<'a, T>,
    _locked: Locked<'a>,
}

macro_rules! borrows {
    ($($borrow:ident)*) => {$(
        impl<T> Deref for $borrow<'_, T> {
            type Target = T;

            fn deref(&self) -> &T {
                &self.value
            }
        }

        impl<T: fmt::Debug> fmt::Debug for $borrow<'_, T> {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.value.fmt(formatter)
            }
        }

        impl<T: fmt::Display> fmt::Display for $borrow<'_, T> {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.value.fmt(formatter)
            }
        }
    )*};
}

borrows!(AppDataRef AppDataRefMut);

impl<T> DerefMut for AppDataRefMut<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

const BORROWED: &str = "the app data is already borrowed";

impl Lua {
    /// Keeps a value for callbacks to find by its type, and gives the one that it replaces.
    ///
    /// ```
    /// struct Score(u32);
    ///
    /// let lua = perilune::Lua::new();
    /// lua.set_app_data(Score(0));
    /// lua.create_function(|lua, ()| Ok(lua.app_data_mut::<Score>().map(|mut score| score.0 += 1).is_some()))?.call::<()>(())?;
    /// assert_eq!(lua.app_data_ref::<Score>().unwrap().0, 1);
    /// # perilune::Result::Ok(())
    /// ```
    ///
    /// # Panics
    /// If the old one is borrowed. [`Lua::try_set_app_data`] does not.
    #[track_caller]
    pub fn set_app_data<T: MaybeSend + 'static>(&self, data: T) -> Option<T> {
        self.try_set_app_data(data).ok().expect(BORROWED)
    }

    /// [`Lua::set_app_data`], which gives `data` back if the old one is borrowed.
    pub fn try_set_app_data<T: MaybeSend + 'static>(&self, data: T) -> Result<Option<T>, T> {
        let session = self.0.inspect();
        let Ok(old) = self.try_remove_app_data() else { return Err(data) };
        session.shared().app_data.borrow_mut().0.insert(TypeId::of::<T>(), Rc::new(RefCell::new(Some(data))));
        Ok(old)
    }

    /// Takes the value of a type out of the runtime.
    ///
    /// # Panics
    /// If it is borrowed.
    #[track_caller]
    pub fn remove_app_data<T: 'static>(&self) -> Option<T> {
        self.try_remove_app_data().expect(BORROWED)
    }

    fn try_remove_app_data<T: 'static>(&self) -> Result<Option<T>, BorrowMutError> {
        let session = self.0.inspect();
        let Some(entry) = self.app_data_entry::<T>() else { return Ok(None) };
        let data = entry.try_borrow_mut()?.downcast_mut().and_then(Option::<T>::take);
        session.shared().app_data.borrow_mut().0.remove(&TypeId::of::<T>());
        Ok(data)
    }

    /// Borrows the value of a type.
    ///
    /// # Panics
    /// If it is mutably borrowed. [`Lua::try_app_data_ref`] does not.
    #[track_caller]
    pub fn app_data_ref<T: 'static>(&self) -> Option<AppDataRef<'_, T>> {
        self.try_app_data_ref().expect(BORROWED)
    }

    /// [`Lua::app_data_ref`], which fails if the value is mutably borrowed.
    pub fn try_app_data_ref<T: 'static>(&self) -> Result<Option<AppDataRef<'_, T>>, BorrowError> {
        let _locked = self.0.lock();
        let Some(entry) = self.app_data_entry::<T>() else { return Ok(None) };
        let value = Ref::filter_map(entry.try_borrow()?, |data| data.downcast_ref().and_then(Option::as_ref));
        Ok(value.ok().map(|value| AppDataRef { value, _locked }))
    }

    /// Mutably borrows the value of a type.
    ///
    /// # Panics
    /// If it is borrowed. [`Lua::try_app_data_mut`] does not.
    #[track_caller]
    pub fn app_data_mut<T: 'static>(&self) -> Option<AppDataRefMut<'_, T>> {
        self.try_app_data_mut().expect(BORROWED)
    }

    /// [`Lua::app_data_mut`], which fails if the value is borrowed.
    pub fn try_app_data_mut<T: 'static>(&self) -> Result<Option<AppDataRefMut<'_, T>>, BorrowMutError> {
        let _locked = self.0.lock();
        let Some(entry) = self.app_data_entry::<T>() else { return Ok(None) };
        let value = RefMut::filter_map(entry.try_borrow_mut()?, |data| data.downcast_mut().and_then(Option::as_mut));
        Ok(value.ok().map(|value| AppDataRefMut { value, _locked }))
    }

    /// The caller holds the lock, and borrows the entry at once or not at all.
    fn app_data_entry<T: 'static>(&self) -> Option<&RefCell<dyn Any>> {
        let entry = Rc::as_ptr(self.0.inspect().shared().app_data.borrow().0.get(&TypeId::of::<T>())?);
        // SAFETY: the map outlives `self`, and keeps the entry for as long as it is borrowed.
        Some(unsafe { &*entry })
    }
}
