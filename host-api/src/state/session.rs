//! Access to a runtime's context.

use std::cell::Cell;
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
    /// Starts an operation that may do anything. The collector may run first, since a host that runs no script
    /// reaches no other poll.
    #[inline(always)]
    pub(crate) fn enter(&self) -> Result<Entered<'_>> {
        let session = self.enter_to_call()?;
        session.poll()?;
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

    /// Lends the context to `action`, which must not use the session: that would borrow it twice. A checked build asserts
    /// this. Host code that the vm calls meanwhile may, since it goes through [`Session::contain`].
    #[inline(always)]
    pub(crate) fn with<R>(&self, action: impl FnOnce(&mut Context) -> R) -> R {
        let borrow = self.mark_borrowed(true);
        debug_assert!(!borrow.before, "the context is borrowed twice");
        // SAFETY: the lock is held, and no borrow outlasts its `action`. So any other is that of a call into the vm which
        // waits for this host code, and `Context` allows for that.
        action(unsafe { &mut *self.shared().runtime.as_ptr() })
    }

    /// Has a checked build note whether a borrow of the context is in use, until the mark is dropped.
    #[inline(always)]
    pub(super) fn mark_borrowed(&self, is_borrowed: bool) -> BorrowMark<'_> {
        let flag = &self.shared().is_borrowed;
        BorrowMark { flag, before: cfg!(debug_assertions) && flag.replace(is_borrowed) }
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

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        !self.0.is_open()
    }

    #[cold]
    fn refusal(&self) -> Error {
        if self.is_closed() { Error::Closed } else { Error::Busy }
    }

    /// Lets the collector and the finalizers run, if they are due.
    #[inline(always)]
    pub(crate) fn poll(&self) -> Result<()> {
        if self.with(|context| context.interrupts().wants_poll()) { self.collect_if_due() } else { Ok(()) }
    }

    #[cold]
    fn collect_if_due(&self) -> Result<()> {
        self.release_dropped_pins();
        // Unlike a poll, this leaves an interrupt for the script that it is meant for.
        self.with(|context| context.poll_in_place());
        self.run_finalizers()
    }

    /// Runs the finalizers that are due.
    pub(crate) fn run_finalizers(&self) -> Result<()> {
        self.with(|context| context.run_finalizers());
        self.check_halt()
    }

    /// Fails if the outermost call is ending.
    #[inline(always)]
    pub(crate) fn check_halt(&self) -> Result<()> {
        if self.with(|context| context.limits.halt()).is_some() { Err(self.halt_error()) } else { Ok(()) }
    }

    /// The reason of the halt. The outermost entry takes it, and resumes it if it is a panic.
    #[cold]
    pub(crate) fn halt_error(&self) -> Error {
        let (halt, is_idle) = self.with(|context| (context.limits.halt(), context.dispatchers.is_idle()));
        let error = match halt {
            Some(Halt::Exit { code, close }) => Error::Exit { code, close },
            Some(Halt::Panic) => Error::Panicked,
            Some(Halt::Deadline) => Error::TimedOut,
            Some(Halt::Memory) => Error::MemoryError("not enough memory".into()),
            Some(Halt::Interrupt | Halt::Cancelled | Halt::Closed(_)) | None => Error::Interrupted,
        };
        crate::error::halts::note(&error, self.with(|context| context.limits.halt_position()));
        if is_idle {
            self.end_halt();
        }
        error
    }

    /// Keeps a value alive until the guard is dropped.
    #[inline(always)]
    pub(crate) fn keep(&self, value: Raw) -> Kept<'_> {
        Kept(value.is_collectable().then(|| (self, self.with(|context| context.objects.roots.add(value)))))
    }

    /// Drops what the host has stored beside the heap, since it may hold handles.
    pub(super) fn release_host_state(&self) {
        let shared = self.shared();
        drop(shared.callbacks.take());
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

/// See [`Session::mark_borrowed`].
pub(super) struct BorrowMark<'a> {
    flag: &'a Cell<bool>,
    before: bool,
}

impl Drop for BorrowMark<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if cfg!(debug_assertions) {
            self.flag.set(self.before);
        }
    }
}

/// See [`Session::keep`].
pub(crate) struct Kept<'a>(Option<(&'a Session, Root)>);

impl Drop for Kept<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some((session, root)) = self.0 {
            session.with(|context| context.objects.roots.release(root));
        }
    }
}
