//! Objects that carry Rust data: userdata, and native functions with state.

use std::any::Any;
use std::cell::Cell;

use super::{NativeFn, Slot, Table, Value};
use crate::heap::{Gc, Header};

/// Rust data that an object owns. It is dropped after the collection that finds the object dead.
pub trait Foreign: Any {
    /// Reports the values that the data keeps alive. Storing a new one needs `Objects::barrier` on the owner.
    fn trace(&self, _visit: &mut dyn FnMut(Value)) {}
}

/// Rust data with a metatable. Its user values follow it.
#[repr(C)]
pub struct Userdata {
    pub header: Header,
    pub(crate) count: u32,
    pub metatable: Cell<Option<Gc<Table>>>,
    /// The bytes charged to the heap for `data`.
    pub(crate) charged: Cell<usize>,
    pub(crate) data: Box<dyn Foreign>,
}

/// A native function with state. Its upvalues follow it.
#[repr(C)]
pub struct NativeClosure {
    pub header: Header,
    pub(crate) count: u32,
    pub function: NativeFn,
    pub(crate) charged: Cell<usize>,
    pub(crate) data: Option<Box<dyn Foreign>>,
}

/// Where the slots that follow a `T` start.
pub(crate) const fn slots_offset<T>() -> usize {
    size_of::<T>().next_multiple_of(align_of::<Slot>())
}

/// The slots of a userdata or a native function, given its own `count`.
#[inline(always)]
fn slots_after<T>(object: &T, count: u32) -> &[Slot] {
    let start = std::ptr::from_ref(object) as usize + slots_offset::<T>();
    // SAFETY: the object was allocated with that many slots there.
    unsafe { std::slice::from_raw_parts(start as *const Slot, count as usize) }
}

impl Userdata {
    /// A byte by which the host can tell its kinds of userdata apart. It starts as 0.
    #[inline(always)]
    pub fn kind(&self) -> &Cell<u8> {
        &self.header.aux
    }

    /// The data, if it is a `T`.
    #[inline]
    pub fn data<T: Foreign>(&self) -> Option<&T> {
        (&*self.data as &dyn Any).downcast_ref()
    }

    /// The data, without a look at its type.
    ///
    /// # Safety
    /// It is a `T`.
    #[inline(always)]
    pub unsafe fn data_unchecked<T: Foreign>(&self) -> &T {
        // SAFETY: the caller knows the type.
        unsafe { &*std::ptr::from_ref(&*self.data).cast() }
    }

    /// The user values. Store with `Objects::store`.
    pub fn values(&self) -> &[Slot] {
        slots_after(self, self.count)
    }
}

impl NativeClosure {
    /// Where the upvalues start.
    pub const VALUES_OFFSET: usize = slots_offset::<Self>();

    /// The data, if it is a `T`.
    #[inline]
    pub fn data<T: Foreign>(&self) -> Option<&T> {
        (self.data.as_deref()? as &dyn Any).downcast_ref()
    }

    /// The data, without a look at its type.
    ///
    /// # Safety
    /// There is data, and it is a `T`.
    #[inline(always)]
    pub unsafe fn data_unchecked<T: Foreign>(&self) -> &T {
        // SAFETY: the caller knows the type.
        unsafe { &*std::ptr::from_ref(self.data.as_deref().unwrap_unchecked()).cast() }
    }

    /// The upvalues. Store with `Objects::store`.
    #[inline]
    pub fn values(&self) -> &[Slot] {
        slots_after(self, self.count)
    }
}
