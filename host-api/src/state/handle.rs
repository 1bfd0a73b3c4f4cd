//! The reference inside every table, function, string, thread and userdata that a host holds.

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;

use perilune_vm::runtime::Root;

use super::{Raw, Session, WeakLua};
use crate::{Error, Result};

/// A rooted value. It is one word, since the root has both the value and the way to its runtime.
///
/// All handles of a runtime share one reference to it, and are counted under its lock.
pub(crate) struct Handle(Root, PhantomData<WeakLua>);

impl Handle {
    /// The runtime that it belongs to.
    #[inline(always)]
    pub(crate) fn lua(&self) -> &WeakLua {
        // SAFETY: the owner of every root is a `WeakLua`, and this handle keeps the runtime's memory.
        unsafe { self.0.owner().cast().as_ref() }
    }

    #[inline(always)]
    pub(crate) fn new(session: &Session, value: Raw) -> Self {
        session.weak().add_handle();
        Self(session.with(|context| context.objects.roots.add(value)), PhantomData)
    }

    /// The value, for use in its own runtime.
    #[inline(always)]
    pub(crate) fn raw(&self) -> Raw {
        self.0.value()
    }

    /// The value, for use in `session`.
    #[inline(always)]
    pub(crate) fn raw_in(&self, session: &Session) -> Result<Raw> {
        if self.lua() == session.weak() { Ok(self.raw()) } else { Err(Error::MismatchedLua) }
    }

    pub(crate) fn to_pointer(&self) -> *const c_void {
        std::ptr::without_provenance(self.raw().bits() as usize)
    }
}

impl Clone for Handle {
    #[inline]
    fn clone(&self) -> Self {
        Self::new(&self.lua().inspect(), self.raw())
    }
}

impl Drop for Handle {
    #[inline(always)]
    fn drop(&mut self) {
        // The lock lies in what the last reference frees, so that is dropped after it.
        let _last = {
            let session = self.lua().inspect();
            session.with(|context| context.objects.roots.release(self.0));
            self.lua().remove_handle()
        };
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        self.lua() == other.lua() && self.raw().is_identical(other.raw())
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Ref({:#x})", self.raw().bits())
    }
}
