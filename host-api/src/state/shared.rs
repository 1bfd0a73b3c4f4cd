//! The state behind a `Lua`, and its life from creation to closing.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use perilune_vm::Context;
use perilune_vm::runtime::Halt;

use super::guarded::Lodgers;
use super::remote::Remote;
use super::{Lock, Ref};
use crate::LuaOptions;
use crate::boundary::ErrorState;
use crate::lua::AppData;
use crate::userdata::HostTypes;

/// Whether a runtime takes calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Open,
    /// Host code is running at a point where the vm cannot be entered.
    Busy,
    Closed,
}

/// All but `lock` and `remote` is touched only under the lock.
pub(crate) struct Shared {
    pub(super) lock: Lock,
    pub(super) context: NonNull<Context>,
    pub(super) owners: Cell<usize>,
    pub(super) phase: Cell<Phase>,
    pub(super) remote: Arc<Remote>,
    pub(super) lodgers: Lodgers,
    pub(crate) options: LuaOptions,
    pub(crate) errors: ErrorState,
    pub(crate) app_data: RefCell<AppData>,
    pub(crate) types: HostTypes,
    #[cfg(feature = "serde")]
    pub(crate) serde: crate::serde::SerdeState,
}

// SAFETY: the lock guards the state, and under this feature all that a host can put in it is `Send`.
#[cfg(feature = "send")]
unsafe impl Send for Shared {}
// SAFETY: as above.
#[cfg(feature = "send")]
unsafe impl Sync for Shared {}

impl Drop for Shared {
    fn drop(&mut self) {
        self.remote.disconnect();
        // SAFETY: the context came from a box, and nothing else can reach it now.
        drop(unsafe { Box::from_raw(self.context.as_ptr()) });
    }
}

/// A Lua runtime. Clones share it, and it closes when the last one is dropped.
///
/// ```
/// let lua = perilune::Lua::new();
/// assert_eq!(lua.load("6 * 7").eval::<i64>()?, 42);
/// # perilune::Result::Ok(())
/// ```
///
/// A clone that the runtime itself holds, in a callback for example, keeps it open for ever. Use the `&Lua` that callbacks
/// are given, or a [`WeakLua`].
#[repr(transparent)]
pub struct Lua(pub(crate) WeakLua);

/// A reference to a runtime that does not keep it open.
#[derive(Clone)]
#[repr(transparent)]
pub struct WeakLua(pub(super) Ref<Shared>);

impl Lua {
    /// A runtime with no libraries.
    pub(crate) fn bare(options: LuaOptions) -> Self {
        let context = NonNull::from(Box::leak(Context::new()));
        Self(WeakLua(Ref::new(Shared {
            lock: Lock::default(),
            context,
            owners: Cell::new(1),
            phase: Cell::new(Phase::Open),
            remote: Arc::new(Remote::new(context)),
            lodgers: Lodgers::default(),
            options,
            errors: ErrorState::default(),
            app_data: RefCell::default(),
            types: HostTypes::default(),
            #[cfg(feature = "serde")]
            serde: Default::default(),
        })))
    }

    /// A reference that does not keep the runtime open.
    pub fn weak(&self) -> WeakLua {
        self.0.clone()
    }
}

impl Clone for Lua {
    fn clone(&self) -> Self {
        let _locked = self.0.lock();
        self.0.add_owner();
        Self(self.weak())
    }
}

impl Drop for Lua {
    fn drop(&mut self) {
        let _locked = self.0.lock();
        self.0.remove_owner();
    }
}

impl WeakLua {
    /// The runtime, unless it has closed.
    pub fn try_upgrade(&self) -> Option<Lua> {
        let session = self.inspect();
        (!session.is_closed()).then(|| session.lua().clone())
    }

    /// The runtime. If it has closed, calls on it give [`Error::Closed`](crate::Error::Closed).
    pub fn upgrade(&self) -> Lua {
        self.inspect().lua().clone()
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> super::Locked<'_> {
        self.0.lock.lock()
    }

    #[inline(always)]
    pub(super) fn add_owner(&self) {
        self.0.owners.set(self.0.owners.get() + 1);
    }

    #[inline(always)]
    pub(super) fn remove_owner(&self) {
        self.0.owners.set(self.0.owners.get() - 1);
        if self.0.owners.get() == 0 {
            self.close();
        }
    }

    #[cold]
    fn close(&self) {
        // This owner never goes, so the runtime closes once even if a finalizer clones it.
        self.add_owner();
        let session = self.inspect();
        // An interrupt that came too late for the last call is not meant for the finalizers.
        session.lua().interrupt_handle().reset();
        session.context().shut_down();
        perilune_vm::stdlib::streams::flush_all(session.context());
        self.0.phase.set(Phase::Closed);
        // SAFETY: a closed runtime refuses all but the reading of strings and tables.
        unsafe { session.context().drop_all_objects() };
        session.release_host_state();
        if let Some(Halt::Panic(payload)) = session.context().halt.take()
            && !std::thread::panicking()
        {
            std::panic::resume_unwind(payload);
        }
    }
}

impl PartialEq for WeakLua {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        Ref::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for WeakLua {}

impl fmt::Debug for Lua {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Lua({:p})", Ref::as_ptr(&self.0.0))
    }
}

impl fmt::Debug for WeakLua {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "WeakLua({:p})", Ref::as_ptr(&self.0))
    }
}
