//! The reference inside every table, function, string, thread and userdata that a host holds.

use std::ffi::c_void;
use std::fmt;

use perilune_vm::object::Tag;
use perilune_vm::runtime::Root;

use super::{Raw, Session, WeakLua};
use crate::{Error, Result};

/// A rooted value, and the runtime that it belongs to. Objects never move, so it has a copy of the value.
pub(crate) struct Handle {
    pub(crate) lua: WeakLua,
    bits: u64,
    root: Root,
    tag: Tag,
}

impl Handle {
    #[inline]
    pub(crate) fn new(session: &Session, value: Raw) -> Self {
        let root = session.with(|context| context.objects.roots.add(value));
        Self { lua: session.weak().clone(), bits: value.bits(), root, tag: value.tag() }
    }

    /// The value, for use in its own runtime.
    #[inline(always)]
    pub(crate) fn raw(&self) -> Raw {
        // SAFETY: the parts came from one value.
        unsafe { Raw::from_parts(self.tag, self.bits) }
    }

    /// The value, for use in `session`.
    #[inline(always)]
    pub(crate) fn raw_in(&self, session: &Session) -> Result<Raw> {
        if self.lua == *session.weak() { Ok(self.raw()) } else { Err(Error::MismatchedLua) }
    }

    pub(crate) fn to_pointer(&self) -> *const c_void {
        std::ptr::without_provenance(self.bits as usize)
    }
}

impl Clone for Handle {
    #[inline]
    fn clone(&self) -> Self {
        Self::new(&self.lua.inspect(), self.raw())
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        self.lua.inspect().with(|context| context.objects.roots.release(self.root));
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        self.lua == other.lua && self.raw().is_identical(other.raw())
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Ref({:#x})", self.bits)
    }
}
