//! What any thread may do to a runtime at any time, without its lock: interrupt it, and let go of a value or a borrow.

use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use perilune_vm::runtime::{Request, Root, SharedInterrupts};

use super::{Handle, Lua, MaybeSend, Raw, Session};

pub(super) struct Remote {
    interrupts: SharedInterrupts,
    is_gone: AtomicBool,
    has_dropped: AtomicBool,
    dropped: Mutex<Dropped>,
}

/// What the runtime lets go of when it next looks.
#[derive(Default)]
struct Dropped {
    roots: Vec<Root>,
    postponed: Vec<Postponed>,
    is_closed: bool,
}

/// What has to be dropped under the lock, and was let go of while another thread held that.
struct Postponed(#[expect(dead_code, reason = "it is only dropped")] Box<dyn Any>);

// SAFETY: two threads have a runtime only under the `send` feature, and then what is postponed is `Send`.
unsafe impl Send for Postponed {}

impl Remote {
    pub(super) fn new(interrupts: SharedInterrupts) -> Self {
        Self { interrupts, is_gone: false.into(), has_dropped: false.into(), dropped: Mutex::default() }
    }

    fn dropped(&self) -> MutexGuard<'_, Dropped> {
        self.dropped.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add_dropped(&self, add: impl FnOnce(&mut Dropped)) {
        let mut dropped = self.dropped();
        add(&mut dropped);
        self.has_dropped.store(true, Ordering::Relaxed);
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

    /// Has the script call the runtime's [poll callback](Lua::set_poll_callback). Says whether the runtime is still there.
    pub fn request_callback(&self) -> bool {
        self.0.interrupts.request(Request::Callback);
        !self.0.is_gone.load(Ordering::Relaxed)
    }

    /// Has the script call its debugger at its next poll.
    #[cfg(feature = "debugger")]
    pub(crate) fn request_debugger(&self) {
        self.0.interrupts.request(Request::Debugger);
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
    /// `None` once it has been released.
    root: Option<Root>,
    number: u32,
}

impl Pin {
    #[inline]
    pub(crate) fn new(session: &Session, value: Raw) -> Self {
        let root = session.with(|context| context.objects.roots.add(value));
        session.release_dropped_pins();
        Self { remote: session.shared().remote.clone(), root: Some(root), number: root.number() }
    }

    /// A number that no other pin of its runtime has while this one lasts.
    pub(crate) fn number(&self) -> u32 {
        self.number
    }

    pub(crate) fn is_of_same_runtime(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.remote, &other.remote)
    }

    #[inline]
    fn root_in(&self, session: &Session) -> Option<Root> {
        self.root.filter(|_| Arc::ptr_eq(&self.remote, &session.shared().remote))
    }

    /// The value, if `session` is its runtime.
    #[inline]
    pub(crate) fn get(&self, session: &Session) -> Option<Raw> {
        self.root_in(session).map(Root::value)
    }

    /// Lets the value go at once, if `session` is its runtime. Says whether it is.
    #[inline]
    pub(crate) fn release(mut self, session: &Session) -> bool {
        let Some(root) = self.root_in(session) else { return false };
        self.root = None;
        session.with(|context| context.objects.roots.release(root));
        true
    }
}

impl Drop for Pin {
    #[inline]
    fn drop(&mut self) {
        if let Some(root) = self.root {
            self.remote.add_dropped(|dropped| dropped.roots.push(root));
        }
    }
}

impl Handle {
    /// Drops what holds a handle, without waiting for a script that another thread runs. That may be waiting for this one.
    #[inline(always)]
    pub(crate) fn drop_without_waiting<T: AsRef<Self> + MaybeSend + 'static>(holder: T) {
        if !cfg!(feature = "send") {
            return drop(holder);
        }
        let lua = holder.as_ref().lua().uncounted();
        match lua.0.lock.try_lock() {
            // An open runtime keeps its memory, and so this lock.
            Some(_locked) if lua.is_open() => return drop(holder),
            Some(_) => {}
            None => return Self::postpone(holder),
        }
        drop(holder);
    }

    #[cold]
    fn postpone<T: AsRef<Self> + MaybeSend + 'static>(holder: T) {
        let (remote, mut holder) = (holder.as_ref().lua().0.remote.clone(), Some(holder));
        remote.add_dropped(|dropped| {
            let holder = holder.take_if(|_| !dropped.is_closed);
            dropped.postponed.extend(holder.map(|holder| Postponed(Box::new(holder))));
        });
    }
}

impl Session {
    /// Lets go of all that was dropped without the lock. It runs no host code while the runtime is open.
    #[inline(always)]
    pub(crate) fn release_dropped_pins(&self) {
        if self.shared().remote.has_dropped.load(Ordering::Relaxed) {
            self.release_dropped(false);
        }
    }

    /// Has each thread wait for the lock from now on, since no script will hold it again.
    pub(super) fn stop_postponing(&self) {
        self.release_dropped(true);
    }

    #[inline(never)]
    fn release_dropped(&self, is_closing: bool) {
        let remote = &self.shared().remote;
        let mut dropped = remote.dropped();
        remote.has_dropped.store(false, Ordering::Relaxed);
        dropped.is_closed |= is_closing;
        dropped.roots.drain(..).for_each(|root| _ = self.with(|context| context.objects.roots.release(root)));
        let _postponed = std::mem::take(&mut dropped.postponed);
        drop(dropped);
    }
}
