//! The memory of a context, and who owns it.
//!
//! The context and its interrupts share one allocation, so that one register leads to both. Other threads may keep the
//! interrupts after the context has been dropped, so the allocation is counted, and the context in it is dropped in place.

use std::cell::UnsafeCell;
use std::mem::{MaybeUninit, offset_of};
use std::ops::{Deref, DerefMut};
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use super::Context;
use crate::interrupts::{Interrupts, SharedInterrupts};
use crate::objects::Objects;

#[repr(C)]
pub(super) struct Allocation {
    interrupts: Interrupts,
    /// Initialised for as long as the [`Runtime`] lasts, and reached only through that.
    context: UnsafeCell<MaybeUninit<Context>>,
}

// SAFETY: all but the `Runtime`, which is neither `Send` nor `Sync`, reach only the interrupts.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}
impl RefUnwindSafe for Allocation {}

impl Allocation {
    pub(super) const CONTEXT_TO_INTERRUPTS: isize =
        offset_of!(Self, interrupts) as isize - offset_of!(Self, context) as isize;

    #[inline(never)]
    fn new() -> Arc<Self> {
        let context = UnsafeCell::new(MaybeUninit::uninit());
        let allocation = Arc::new(Self { interrupts: Interrupts::default(), context });
        // `Context::interrupts` finds its way back by an address.
        Arc::as_ptr(&allocation).expose_provenance();
        allocation
    }
}

impl AsRef<Interrupts> for Allocation {
    fn as_ref(&self) -> &Interrupts {
        &self.interrupts
    }
}

/// The owner of a [`Context`], as a `Box` would be.
pub struct Runtime {
    context: *mut Context,
    allocation: Arc<Allocation>,
}

impl Runtime {
    /// A runtime with no libraries and no JIT.
    ///
    /// # Safety
    /// The rest of this crate's API relies on rules that no type holds, and the caller takes them on here:
    ///
    /// - A [`Gc`](crate::heap::Gc) or a [`Value`](crate::object::Value) is used only with the runtime that made it, while
    ///   that lasts. After anything that may collect, it is used only if a root has reached it meanwhile.
    /// - What is borrowed from a table or a stack is not used after anything that may move it.
    /// - A value is stored in an object only by a method of the objects, which runs the write barrier.
    /// - A method that wants a native frame on top, or a coroutine that is not running, is called only when that holds.
    /// - Neither the context nor a part of it is moved out or swapped.
    pub unsafe fn new() -> Self {
        // A context is large, and the native stack may be nearly full. So each step keeps at most one copy of it there.
        let allocation = Allocation::new();
        let (interrupts, place) = (SharedInterrupts::new(allocation.clone()), allocation.context.get());
        let objects = Objects::new(interrupts.clone(), &crate::exec::ROUTINES);
        // SAFETY: the place is fresh, and nothing else reaches it.
        Context::init(unsafe { &mut *place }, objects, interrupts);
        let mut runtime = Self { context: place.cast(), allocation };
        runtime.collector().renew_budget();
        runtime
    }

    /// The context's interrupts, for other threads.
    pub fn shared_interrupts(&self) -> SharedInterrupts {
        SharedInterrupts::new(self.allocation.clone())
    }

    /// The context, for an owner that keeps track of its borrows itself.
    #[inline(always)]
    pub fn as_ptr(&self) -> *mut Context {
        self.context
    }
}

impl Deref for Runtime {
    type Target = Context;

    #[inline(always)]
    fn deref(&self) -> &Context {
        // SAFETY: it is initialised, and this is its owner.
        unsafe { &*self.context }
    }
}

impl DerefMut for Runtime {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Context {
        // SAFETY: as above.
        unsafe { &mut *self.context }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // SAFETY: as above, and nothing reaches it afterwards.
        unsafe { self.context.drop_in_place() };
    }
}
