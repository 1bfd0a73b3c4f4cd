//! What any thread may do to a runtime at any time, without its lock: interrupt it, and let go of a value.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use perilune_vm::runtime::{Request, Root, SharedInterrupts};

use super::{Lua, Raw, Session};

pub(super) struct Remote {
    interrupts: SharedInterrupts,
    is_gone: AtomicBool,
    /// The roots of dropped pins, which the runtime releases when it next looks.
    dropped: Mutex<Vec<Root>>,
}

impl Remote {
    pub(super) fn new(interrupts: SharedInterrupts) -> Self {
        Self { interrupts, is_gone: AtomicBool::new(false), dropped: Mutex::default() }
    }

    fn dropped(&self) -> MutexGuard<'_, Vec<Root>> {
        self.dropped.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn disconnect(&self) {
        self.is_gone.store(true, Ordering::Relaxed);
    }
}

/// Stops a runtime's script from any thread. It does nothing once the runtime has gone.
#[derive(Clone)]
pub struct InterruptHandle(Arc<Remote>);

impl InterruptHandle {
    /// Ends the running call with [`Error::Interrupted`](crate::Error::Interrupted), which no script can catch. If nothing is
    /// running, it ends the next call.
    pub fn interrupt(&self) {
        self.0.interrupts.request(Request::Halt);
    }

    /// Throws `"interrupted!"` in the running script, which may catch it. This is what Ctrl-C does in `lua`.
    ///
    /// It neither blocks nor allocates, so a signal handler may call it. It gives whether the request was made, which is always.
    pub fn throw_interrupted(&self) -> bool {
        self.0.interrupts.request(Request::Error);
        true
    }

    /// Has the script call the runtime's poll callback at its next poll. Says whether the runtime is still there.
    pub(crate) fn request_callback(&self) -> bool {
        self.0.interrupts.request(Request::Callback);
        !self.0.is_gone.load(Ordering::Relaxed)
    }

    /// Withdraws an interrupt that no call has met yet.
    pub fn reset(&self) {
        self.0.interrupts.take(Request::Halt);
        self.0.interrupts.take(Request::Error);
    }
}

impl fmt::Debug for InterruptHandle {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("InterruptHandle")
    }
}

impl Lua {
    /// A handle with which another thread can stop this runtime's script.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// let handle = lua.interrupt_handle();
    /// std::thread::spawn(move || handle.interrupt());
    /// assert!(matches!(lua.load("while true do end").exec(), Err(perilune::Error::Interrupted)));
    /// ```
    pub fn interrupt_handle(&self) -> InterruptHandle {
        InterruptHandle(self.0.0.remote.clone())
    }
}

/// A root that is always `Send + Sync`, and keeps nothing of its runtime. Only that runtime can read it.
pub(crate) struct Pin {
    remote: Arc<Remote>,
    root: Root,
}

impl Pin {
    pub(crate) fn new(session: &Session, value: Raw) -> Self {
        session.release_dropped_pins();
        Self { remote: session.shared().remote.clone(), root: session.with(|context| context.objects.roots.add(value)) }
    }

    /// A number that no other pin of its runtime has while this one lasts.
    pub(crate) fn number(&self) -> u32 {
        self.root.number()
    }

    pub(crate) fn is_of_same_runtime(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.remote, &other.remote)
    }

    /// The value, if `session` is its runtime.
    pub(crate) fn get(&self, session: &Session) -> Option<Raw> {
        Arc::ptr_eq(&self.remote, &session.shared().remote)
            .then(|| session.with(|context| context.objects.roots.get(self.root)))
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.remote.dropped().push(self.root);
    }
}

impl Session {
    pub(crate) fn release_dropped_pins(&self) {
        for root in self.shared().remote.dropped().drain(..) {
            self.with(|context| context.objects.roots.release(root));
        }
    }
}
