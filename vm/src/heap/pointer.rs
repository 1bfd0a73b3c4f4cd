//! Pointers to objects, and the header that every object starts with.

use std::cell::Cell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::ptr::NonNull;

/// The first four bytes of an object.
#[derive(Default)]
#[repr(C)]
pub struct Header {
    /// Belongs to the object's type.
    pub(crate) aux: Cell<u8>,
    /// Not 0 once the collector has scanned the object: storing a pointer in it then needs the write barrier.
    pub(crate) guard: Cell<u8>,
    pub(crate) flags: Cell<u8>,
    /// Belongs to the object's type.
    pub(crate) extra: Cell<u8>,
}

impl Header {
    /// A store needs `Objects::before_observed_store` if both the table and the key have this flag. On a cell,
    /// compiled code takes the content for a constant.
    pub const OBSERVED: u8 = 1;
    /// On a cell: a value in it has been replaced, so it is a poor guess for a constant.
    pub const OVERWRITTEN: u8 = 2;
    /// On a table: it is, or was, some table's metatable.
    pub const METATABLE: u8 = 4;
    /// The object's `__gc` has yet to run.
    pub const FINALIZABLE: u8 = 8;
    /// On a long string: `..` made it.
    pub const CONCATENATED: u8 = 16;
    /// On a string: its bytes are the start of a buffer, which it may share. On a table: it is a shared metatable.
    pub const SHARED: u8 = 32;
    /// On a string: its hash has been computed.
    pub const HASHED: u8 = 64;
    /// Values in ephemeron tables wait for this object to be reached.
    pub const AWAITED: u8 = 128;

    #[inline(always)]
    pub(crate) fn new(aux: u8, flags: u8) -> Self {
        Self { aux: Cell::new(aux), flags: Cell::new(flags), ..Self::default() }
    }

    /// Whether any of `flags` is set.
    #[inline(always)]
    pub fn has(&self, flags: u8) -> bool {
        self.flags.get() & flags != 0
    }

    #[inline(always)]
    pub(crate) fn set(&self, flags: u8) {
        self.flags.set(self.flags.get() | flags);
    }

    #[inline(always)]
    pub(crate) fn clear(&self, flags: u8) {
        self.flags.set(self.flags.get() & !flags);
    }
}

/// A pointer to an object of one runtime.
///
/// It is valid until that runtime next collects, and after that for as long as a root reaches the object. Only
/// functions that say so collect: polls, `reserve`, and whatever may run script code.
#[repr(transparent)]
pub struct Gc<T>(NonNull<T>);

impl<T> Gc<T> {
    /// # Safety
    /// `address` is that of a live `T` in the heap.
    #[inline(always)]
    pub unsafe fn from_address(address: usize) -> Self {
        debug_assert!(address.is_multiple_of(8), "no object lies at {address:#x}");
        // SAFETY: no object lies at null.
        Self(unsafe { NonNull::new_unchecked(address as *mut T) })
    }

    /// Moves `object` into a new cell.
    ///
    /// # Safety
    /// `cell` is fresh from the heap and has room for a `T`.
    #[inline(always)]
    pub(crate) unsafe fn emplace(cell: NonNull<u8>, object: T) -> Self {
        // SAFETY: the caller gives us the memory, and cells are aligned to 8.
        unsafe { cell.cast().write(object) };
        Self(cell.cast())
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }
}

impl<T> Deref for Gc<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: holders keep the type's rule, so the object is live. Objects change only through `Cell`s.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for Gc<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Gc<T> {}

impl<T> PartialEq for Gc<T> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Gc<T> {}

impl<T> Hash for Gc<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}

impl<T> fmt::Debug for Gc<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#x}", self.address())
    }
}
