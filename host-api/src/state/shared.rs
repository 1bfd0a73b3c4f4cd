//! The state behind a `Lua`, and its life from creation to closing.

use std::any::{Any, TypeId};
use std::cell::{Cell, OnceCell, RefCell};
use std::fmt;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;

use perilune_vm::Runtime;
use perilune_vm::heap::Gc;
use perilune_vm::object::Table;

use super::app_data::AppData;
use super::panics::CaughtPanic;
use super::remote::Remote;
use super::weak_callback::WeakCallbacks;
use super::{Lock, Raw, Ref};
use crate::{Error, Traceback};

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
    pub(super) runtime: Runtime,
    /// Whether a borrow of the context is in use. Only a checked build keeps it.
    pub(super) is_borrowed: Cell<bool>,
    pub(super) owners: Cell<usize>,
    /// The handles, and one more until it has closed. While there are any, a reference is kept for them.
    handles: Cell<usize>,
    pub(super) phase: Cell<Phase>,
    pub(super) remote: Arc<Remote>,
    pub(super) callbacks: WeakCallbacks,
    pub(super) panic: CaughtPanic,
    pub(super) app_data: RefCell<AppData>,
    pub(crate) errors: ErrorState,
    /// What has been built for each `'static` host type.
    pub(crate) types: RefCell<foldhash::HashMap<TypeId, Rc<dyn Any>>>,
}

/// Names the kind of an error, if it is of one type.
type Classifier = Ref<dyn Fn(&Error) -> Option<String>>;

/// What a runtime keeps for errors.
#[derive(Default)]
pub(crate) struct ErrorState {
    /// The settings, which all concern errors.
    pub(crate) options: crate::LuaOptions,
    /// That of the host's errors. It is made on first use, and rooted for good.
    pub(crate) metatable: OnceCell<Gc<Table>>,
    pub(crate) kinds: RefCell<Vec<Classifier>>,
    /// The host function that failed last, if it passed an error on, and where that error first arose.
    pub(crate) passed_on: Cell<Option<(Raw, Traceback)>>,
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
    pub(crate) fn bare(options: crate::LuaOptions) -> Self {
        // SAFETY: this crate keeps the vm's rules by those at the top of `state`.
        let mut runtime = unsafe { Runtime::new() };
        runtime.objects.version = options.version;
        let remote = Arc::new(Remote::new(runtime.shared_interrupts()));
        let lua = WeakLua(Ref::new(Shared {
            lock: Lock::default(),
            runtime,
            is_borrowed: Cell::new(false),
            owners: Cell::new(1),
            handles: Cell::new(0),
            phase: Cell::new(Phase::Open),
            remote,
            callbacks: WeakCallbacks::default(),
            panic: CaughtPanic::default(),
            app_data: RefCell::default(),
            errors: ErrorState { options, ..ErrorState::default() },
            types: RefCell::default(),
        }));
        lua.add_handle();
        // SAFETY: it is one word, which only handles read.
        let owner = unsafe { std::mem::transmute::<ManuallyDrop<WeakLua>, *const ()>(lua.uncounted()) };
        lua.inspect().with(|context| context.objects.roots.set_owner(owner));
        Self(lua)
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

    /// The runtime. If it has closed, calls on it give [`Error::Closed`].
    pub fn upgrade(&self) -> Lua {
        self.inspect().lua().clone()
    }

    #[inline(always)]
    pub(super) fn lock(&self) -> super::Locked<'_> {
        self.0.lock.lock()
    }

    /// Whether it has yet to close. The lock is held.
    #[inline(always)]
    pub(super) fn is_open(&self) -> bool {
        self.0.phase.get() != Phase::Closed
    }

    /// A copy that does not keep the runtime's memory.
    #[inline(always)]
    pub(super) fn uncounted(&self) -> ManuallyDrop<Self> {
        // SAFETY: the copy is not dropped.
        ManuallyDrop::new(unsafe { std::ptr::read(self) })
    }

    #[inline(always)]
    pub(super) fn add_handle(&self) {
        if self.0.handles.replace(self.0.handles.get() + 1) == 0 {
            self.keep_for_handles();
        }
    }

    #[cold]
    fn keep_for_handles(&self) {
        std::mem::forget(self.clone());
    }

    /// Gives the reference that was kept for the handles, if that was the last.
    #[inline(always)]
    pub(super) fn remove_handle(&self) -> Option<Self> {
        (self.0.handles.replace(self.0.handles.get() - 1) == 1).then(|| ManuallyDrop::into_inner(self.uncounted()))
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
        session.with(|context| context.shut_down());
        session.with(perilune_vm::stdlib::streams::flush_all);
        self.0.phase.set(Phase::Closed);
        session.stop_postponing();
        crate::userdata::spare_borrowed(&session);
        // SAFETY: a closed runtime refuses all but the reading of strings and tables.
        unsafe { session.with(|context| context.drop_all_objects()) };
        session.release_host_state();
        drop(self.remove_handle());
        session.end_halt();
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
