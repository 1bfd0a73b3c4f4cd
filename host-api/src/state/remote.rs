//! What any thread may do to a runtime at any time, without its lock: interrupt it, and let go of a value.

use std::fmt;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use perilune_vm::Context;
use perilune_vm::runtime::Root;

use super::{Lua, Raw, Session};

pub(super) struct Remote(Mutex<Mailbox>);

struct Mailbox {
    /// `None` once the context is about to be freed.
    context: Option<NonNull<Context>>,
    /// The roots of dropped pins, which the runtime releases when it next looks.
    dropped: Vec<Root>,
}

// SAFETY: only the context's atomic fields are reached through the pointer.
unsafe impl Send for Mailbox {}

impl Remote {
    pub(super) fn new(context: NonNull<Context>) -> Self {
        Self(Mutex::new(Mailbox { context: Some(context), dropped: Vec::new() }))
    }

    fn mailbox(&self) -> MutexGuard<'_, Mailbox> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn disconnect(&self) {
        self.mailbox().context = None;
    }
}

/// The fields of a context that other threads may touch.
struct Flags<'a> {
    interrupt: &'a AtomicBool,
    soft_interrupt: &'a AtomicBool,
    has_errand: &'a AtomicBool,
    unsampled_time: &'a AtomicU64,
    poll_limit: &'a AtomicUsize,
}

impl Mailbox {
    /// `None` if the context has gone.
    fn flags(&self) -> Option<Flags<'_>> {
        let context = self.context?.as_ptr();
        // SAFETY: the context is not freed while the mailbox is locked, and these fields are atomic.
        Some(unsafe {
            Flags {
                interrupt: &(*context).interrupt,
                soft_interrupt: &(*context).soft_interrupt,
                has_errand: &(*context).has_errand,
                unsampled_time: &(*context).unsampled_time,
                poll_limit: &(*context).poll_limit,
            }
        })
    }
}

/// Stops a runtime's script from any thread. It does nothing once the runtime has gone.
#[derive(Clone)]
pub struct InterruptHandle(Arc<Remote>);

impl InterruptHandle {
    /// Ends the running call with [`Error::Interrupted`](crate::Error::Interrupted), which no script can catch. If nothing is
    /// running, it ends the next call.
    pub fn interrupt(&self) {
        if let Some(flags) = self.0.mailbox().flags() {
            flags.interrupt.store(true, Ordering::Release);
            flags.poll_limit.store(usize::MAX, Ordering::Release);
        }
    }

    /// Throws `"interrupted!"` in the running script, which may catch it. This is what Ctrl-C does in `lua`.
    ///
    /// It neither blocks nor allocates, so a signal handler may call it. The price is that it does nothing, and gives
    /// `false`, at the rare moment when the handle is in use elsewhere.
    pub fn throw_interrupted(&self) -> bool {
        let Ok(mailbox) = self.0.0.try_lock() else { return false };
        if let Some(flags) = mailbox.flags() {
            flags.soft_interrupt.store(true, Ordering::Release);
            flags.poll_limit.store(usize::MAX, Ordering::Release);
        }
        true
    }

    /// Has the script call the runtime's errand at its next poll. Says whether the runtime is still there.
    pub(crate) fn request_errand(&self) -> bool {
        let mailbox = self.0.mailbox();
        let flags = mailbox.flags().inspect(|flags| {
            flags.has_errand.store(true, Ordering::Release);
            flags.poll_limit.store(usize::MAX, Ordering::Release);
        });
        flags.is_some()
    }

    /// Has the script's next poll charge `time` to the calls in progress.
    pub(crate) fn request_sample(&self, time: Duration) {
        if let Some(flags) = self.0.mailbox().flags() {
            flags.unsampled_time.fetch_add(time.as_micros() as u64, Ordering::Release);
            flags.poll_limit.store(usize::MAX, Ordering::Release);
        }
    }

    /// Withdraws an interrupt that no call has met yet.
    pub fn reset(&self) {
        if let Some(flags) = self.0.mailbox().flags() {
            flags.interrupt.store(false, Ordering::Release);
            flags.soft_interrupt.store(false, Ordering::Release);
        }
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
        Self { remote: session.shared().remote.clone(), root: session.context().roots.add(value) }
    }

    /// The value, if `session` is its runtime.
    pub(crate) fn get(&self, session: &Session) -> Option<Raw> {
        Arc::ptr_eq(&self.remote, &session.shared().remote).then(|| session.context().roots.get(self.root))
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.remote.mailbox().dropped.push(self.root);
    }
}

impl Session {
    pub(crate) fn release_dropped_pins(&self) {
        for root in self.shared().remote.mailbox().dropped.drain(..) {
            self.context().roots.release(root);
        }
    }
}
