//! Access to a runtime's context.

use std::ops::Deref;

use perilune_vm::Context;
use perilune_vm::limits::Halt;
use perilune_vm::runtime::Root;

use super::shared::{Phase, Shared};
use super::{Locked, Lua, Raw, WeakLua};
use crate::{Error, Result};

/// A runtime whose lock this thread holds. Other crates cannot name it, and so can neither call nor override the trait
/// methods that deal in raw values.
#[repr(transparent)]
pub struct Session(WeakLua);

/// The lock, and a share in the runtime that keeps it open.
pub(crate) struct Entered<'a> {
    session: &'a Session,
    _locked: Locked<'a>,
}

/// The lock alone.
pub(crate) struct Inspecting<'a> {
    session: &'a Session,
    _locked: Locked<'a>,
}

impl WeakLua {
    /// Starts an operation that may do anything. The collector gets its turn first, since a host that runs no script
    /// reaches no other poll.
    #[inline(always)]
    pub(crate) fn enter(&self) -> Result<Entered<'_>> {
        let session = self.enter_to_call()?;
        if session.context().interrupts().wants_poll() {
            session.collect_if_due()?;
        }
        Ok(session)
    }

    /// [`WeakLua::enter`] for an operation that polls by itself.
    #[inline(always)]
    pub(crate) fn enter_to_call(&self) -> Result<Entered<'_>> {
        let Inspecting { session, _locked } = self.inspect();
        if self.0.phase.get() != Phase::Open {
            return Err(session.refusal());
        }
        self.add_owner();
        Ok(Entered { session, _locked })
    }

    /// Starts an operation that is allowed in any phase. It may use roots and settings, and read strings, tables and the
    /// status of threads.
    #[inline(always)]
    pub(crate) fn inspect(&self) -> Inspecting<'_> {
        let _locked = self.lock();
        // SAFETY: the lock is held for as long as the session can be reached.
        Inspecting { session: unsafe { Session::of(self) }, _locked }
    }
}

impl Drop for Entered<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.session.0.remove_owner();
    }
}

impl Deref for Entered<'_> {
    type Target = Session;

    #[inline(always)]
    fn deref(&self) -> &Session {
        self.session
    }
}

impl Deref for Inspecting<'_> {
    type Target = Session;

    #[inline(always)]
    fn deref(&self) -> &Session {
        self.session
    }
}

impl Session {
    /// # Safety
    /// This thread holds the lock, as it does whenever the vm calls out.
    #[inline(always)]
    pub(crate) unsafe fn of(lua: &WeakLua) -> &Self {
        // SAFETY: the type is a transparent wrapper.
        unsafe { &*std::ptr::from_ref(lua).cast() }
    }

    /// The context. Nothing that is borrowed from it may be kept while host code runs.
    #[inline(always)]
    #[allow(clippy::mut_from_ref, reason = "a runtime is re-entered by design")]
    pub(crate) fn context(&self) -> &mut Context {
        // SAFETY: the lock is held. The context is not `Unpin`, so the references that outer calls hold claim no exclusive
        // access, and the vm keeps none to its parts while it calls out.
        unsafe { &mut *self.0.0.runtime.as_ptr() }
    }

    #[inline(always)]
    pub(crate) fn lua(&self) -> &Lua {
        // SAFETY: both types are transparent wrappers, and a reference is never dropped as an owner.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    #[inline(always)]
    pub(crate) fn weak(&self) -> &WeakLua {
        &self.0
    }

    #[inline(always)]
    pub(crate) fn shared(&self) -> &Shared {
        &self.0.0
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.shared().phase.get() == Phase::Closed
    }

    #[cold]
    fn refusal(&self) -> Error {
        if self.is_closed() { Error::Closed } else { Error::Busy }
    }

    #[cold]
    fn collect_if_due(&self) -> Result<()> {
        self.release_dropped_pins();
        // Unlike a poll, this leaves an interrupt for the script that it is meant for.
        self.context().poll_unnoticed();
        self.run_finalizers()
    }

    /// Runs the finalizers that are due.
    pub(crate) fn run_finalizers(&self) -> Result<()> {
        self.context().run_finalizers();
        self.check_halt()
    }

    /// Fails if the outermost call is ending.
    #[inline(always)]
    pub(crate) fn check_halt(&self) -> Result<()> {
        if self.context().limits.halt().is_some() { Err(self.halt_error()) } else { Ok(()) }
    }

    /// The reason of the halt. The outermost entry takes it, and resumes it if it is a panic.
    #[cold]
    pub(crate) fn halt_error(&self) -> Error {
        let context = self.context();
        let error = match context.limits.halt() {
            Some(Halt::Exit { code, close }) => Error::Exit { code, close },
            Some(Halt::Panic) => Error::Panicked,
            Some(Halt::Deadline) => Error::TimedOut,
            Some(Halt::Memory) => Error::MemoryError("not enough memory".into()),
            Some(Halt::Interrupt | Halt::Cancelled) | None => Error::Interrupted,
        };
        if context.dispatchers.is_idle() {
            self.end_halt();
        }
        error
    }

    /// Keeps a value alive until the guard is dropped.
    #[inline(always)]
    pub(crate) fn keep(&self, value: Raw) -> Kept<'_> {
        Kept(value.is_collectable().then(|| (self, self.context().objects.roots.add(value))))
    }

    /// Drops what the host has stored beside the heap, since it may hold handles.
    pub(super) fn release_host_state(&self) {
        let shared = self.shared();
        drop(shared.lodgers.take());
        let app_data = shared.app_data.borrow_mut().take_unborrowed();
        self.drop_each(app_data);
        self.drop_each(shared.types.take());
        self.drop_each(shared.errors.kinds.take());
    }

    /// One by one, since a second panic in one `Drop` would abort.
    fn drop_each(&self, items: impl IntoIterator) {
        items.into_iter().for_each(|item| _ = self.contain(|| drop(item)));
    }
}

/// See [`Session::keep`].
pub(crate) struct Kept<'a>(Option<(&'a Session, Root)>);

impl Drop for Kept<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some((session, root)) = self.0 {
            session.context().objects.roots.release(root);
        }
    }
}
