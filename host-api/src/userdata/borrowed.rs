//! The host's own access to the value of a userdata.
//!
//! A borrow roots its userdata. It also stays good after the runtime has closed: the value is then dropped by its last borrow.

use std::collections::hash_map::Entry;
use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use perilune_vm::object::Foreign;

use super::Instance;
use crate::convert::{short_type_name, usual};
use crate::definitions::Type;
use crate::state::{Handle, Raw, Session};
use crate::{AnyUserData, Error, FromLua, Lua, Result, Value};

/// A loan that is counted in the instance of this userdata.
struct Borrow(Handle);

impl AsRef<Handle> for Borrow {
    #[inline(always)]
    fn as_ref(&self) -> &Handle {
        &self.0
    }
}

impl Drop for Borrow {
    #[inline(always)]
    fn drop(&mut self) {
        let session = self.0.lua().inspect();
        // SAFETY: the handle roots the userdata.
        let instance = unsafe { Instance::of_unchecked(self.0.raw()) };
        instance.end_loan();
        if session.is_closed() && !instance.is_borrowed() {
            drop_spared(&session, self.0.raw());
        }
    }
}

/// The data of the userdata that were borrowed as the runtime closed.
#[derive(Default)]
struct Spared(foldhash::HashMap<u64, Box<dyn Foreign>>);

/// Keeps the values that are borrowed from being dropped with all others, as the runtime closes.
pub(crate) fn spare_borrowed(session: &Session) {
    for value in session.with(|context| context.objects.roots.values()) {
        // SAFETY: nothing has been dropped yet, and nothing collects any more.
        let is_borrowed = unsafe { Instance::of(value) }.is_some_and(Instance::is_borrowed);
        let Some(userdata) = value.as_userdata().filter(|_| is_borrowed) else { continue };
        session.with(|context| {
            if let Entry::Vacant(entry) = context.extensions.get::<Spared>().0.entry(value.bits()) {
                // SAFETY: the box stays where it is, and a borrow reaches it by its address.
                unsafe { context.objects.take_data(userdata) }.map(|data| entry.insert(data));
            }
        });
    }
}

#[cold]
fn drop_spared(session: &Session, userdata: Raw) {
    drop(session.with(|context| context.extensions.get::<Spared>().0.remove(&userdata.bits())));
}

/// The userdata in which a `T` is looked for.
fn userdata_of<T>(value: Value) -> Result<AnyUserData> {
    match value {
        Value::UserData(userdata) => Ok(userdata),
        other => Err(Error::not_userdata(other.type_name(), &short_type_name::<T>())),
    }
}

macro_rules! borrows {
    ($($(#[$about:meta])* $name:ident: exclusive = $is_exclusive:literal, $method:ident;)*) => {$(
        $(#[$about])*
        pub struct $name<T: 'static> {
            borrow: ManuallyDrop<Borrow>,
            value: NonNull<T>,
            invariant: PhantomData<*mut T>,
        }

        // SAFETY: the count of borrows is changed only under the lock.
        #[cfg(feature = "send")]
        unsafe impl<T: Send + Sync> Send for $name<T> {}
        // SAFETY: a shared reference to it gives only a shared reference to the value.
        #[cfg(feature = "send")]
        unsafe impl<T: Send + Sync> Sync for $name<T> {}

        impl<T> $name<T> {
            /// Borrows the value of `userdata`, which has this instance.
            #[inline(always)]
            pub(super) fn new(session: &Session, userdata: Raw, instance: &Instance) -> Result<Self> {
                instance.expect_owned::<T>()?;
                let value = ManuallyDrop::new(instance.lend(session, $is_exclusive)?).value();
                let borrow = ManuallyDrop::new(Borrow(Handle::new(session, userdata)));
                Ok(Self { borrow, value, invariant: PhantomData })
            }
        }

        impl<T> Drop for $name<T> {
            #[inline(always)]
            fn drop(&mut self) {
                // SAFETY: the field is not used again.
                Handle::drop_without_waiting(unsafe { ManuallyDrop::take(&mut self.borrow) });
            }
        }

        impl<T> Deref for $name<T> {
            type Target = T;

            fn deref(&self) -> &T {
                // SAFETY: the value is kept, and its instance counts this borrow.
                unsafe { self.value.as_ref() }
            }
        }

        impl<T> FromLua for $name<T> {
            const FROM_TYPE: &'static Type = &Type::userdata::<T>();

            fn from_lua(value: Value, _: &Lua) -> Result<Self> {
                userdata_of::<T>(value)?.$method()
            }

            // SAFETY: nothing collects while the instance is used.
            usual!(|raw, session| Self::new(session, raw, unsafe { Instance::of(raw) }?).ok());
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
    UserDataRef: exclusive = false, borrow;
    /// A mutable borrow of a userdata's value. As the type of an argument, it borrows for the call.
    UserDataRefMut: exclusive = true, borrow_mut;
}

impl<T> DerefMut for UserDataRefMut<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the value is kept, and its instance counts this as its only borrow.
        unsafe { self.value.as_mut() }
    }
}

/// As the type of an argument, takes the value out of a userdata.
pub struct UserDataOwned<T>(pub T);

impl<T: 'static> FromLua for UserDataOwned<T> {
    const FROM_TYPE: &'static Type = &Type::userdata::<T>();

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
