//! The host's own access to the value of a userdata.

use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use super::store::{AnyStore, Instance, end_borrow};
use crate::convert::short_type_name;
use crate::state::{Raw, Ref, Session};
use crate::{AnyUserData, Error, FromLua, Lua, Result, Value};

/// The userdata in which a `T` is looked for.
fn userdata_of<T>(value: Value) -> Result<AnyUserData> {
    match value {
        Value::UserData(userdata) => Ok(userdata),
        other => Err(Error::not_userdata(other.type_name(), &short_type_name::<T>())),
    }
}

macro_rules! borrows {
    ($($(#[$about:meta])* $name:ident: $begin:ident, exclusive = $is_exclusive:literal, $method:ident;)*) => {$(
        $(#[$about])*
        pub struct $name<T: 'static> {
            store: Ref<dyn AnyStore>,
            value: NonNull<T>,
            invariant: PhantomData<*mut T>,
        }

        // SAFETY: under this feature the count of borrows is atomic, and so is that of the store's references.
        #[cfg(feature = "send")]
        unsafe impl<T: Send + Sync> Send for $name<T> {}
        // SAFETY: a shared reference to it gives only a shared reference to the value.
        #[cfg(feature = "send")]
        unsafe impl<T: Send + Sync> Sync for $name<T> {}

        impl<T> $name<T> {
            #[inline]
            pub(super) fn new(instance: &Instance) -> Result<Self> {
                let store = instance.store_of::<T>()?;
                instance.refuse_scoped(store)?;
                let value = ManuallyDrop::new(store.$begin()?).value;
                Ok(Self { store: instance.store.clone(), value, invariant: PhantomData })
            }
        }

        impl<T> Drop for $name<T> {
            fn drop(&mut self) {
                end_borrow(self.store.borrows(), $is_exclusive);
            }
        }

        impl<T> Deref for $name<T> {
            type Target = T;

            fn deref(&self) -> &T {
                // SAFETY: the store is kept, and counts this borrow.
                unsafe { self.value.as_ref() }
            }
        }

        impl<T> FromLua for $name<T> {
            fn from_lua(value: Value, _: &Lua) -> Result<Self> {
                userdata_of::<T>(value)?.$method()
            }

            #[inline]
            fn from_raw(raw: Raw, session: &Session) -> Result<Self> {
                // SAFETY: nothing collects while the instance is used.
                match unsafe { Instance::of(raw) } {
                    Some(instance) => Self::new(instance),
                    None => Self::from_lua(Value::lift(raw, session), session.lua()),
                }
            }
        }

        impl<T: fmt::Debug> fmt::Debug for $name<T> {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                (**self).fmt(formatter)
            }
        }

        impl<T: fmt::Display> fmt::Display for $name<T> {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                (**self).fmt(formatter)
            }
        }
    )*};
}

borrows! {
    /// A shared borrow of a userdata's value. As the type of an argument, it borrows for the call.
    UserDataRef: share, exclusive = false, borrow;
    /// A mutable borrow of a userdata's value. As the type of an argument, it borrows for the call.
    UserDataRefMut: claim, exclusive = true, borrow_mut;
}

impl<T> DerefMut for UserDataRefMut<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the store is kept, and counts this as its only borrow.
        unsafe { self.value.as_mut() }
    }
}

/// As the type of an argument, takes the value out of a userdata.
pub struct UserDataOwned<T>(pub T);

impl<T: 'static> FromLua for UserDataOwned<T> {
    fn from_lua(value: Value, _: &Lua) -> Result<Self> {
        userdata_of::<T>(value)?.take().map(Self)
    }
}

impl<T> Deref for UserDataOwned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for UserDataOwned<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: fmt::Debug> fmt::Debug for UserDataOwned<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl<T: fmt::Display> fmt::Display for UserDataOwned<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
