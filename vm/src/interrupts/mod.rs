//! The words through which any thread asks running code for a poll, and says why.
//!
//! Other threads write them while the runtime's own thread has the context borrowed, so they are no part of it. They lie
//! just before it in the same allocation, where compiled code still finds them at a fixed offset.
//!
//! A request is stored before the poll is asked for, so the poll sees it. Nothing here blocks or allocates.

mod activity;

use std::ops::Deref;
use std::panic::RefUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

pub use activity::Activity;

use crate::platform::native_stack;

/// What a poll is to do.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// End the outermost call.
    Halt,
    /// Throw `"interrupted!"`, which scripts can catch.
    Error,
    /// Call the [`POLL_CALLBACK`](crate::exec::POLL_CALLBACK).
    Callback,
    /// Call the debugger.
    Debugger,
    /// Take a sample for the profile.
    Sample,
    /// Read the clock, since a limit may have passed.
    Alarm,
}

/// The poll limit that every stack pointer is below.
const POLL_WANTED: usize = usize::MAX;

/// See the module.
#[derive(Default)]
pub struct Interrupts {
    /// The lowest address that the native stack may reach, or [`POLL_WANTED`], so that one comparison tests for both.
    poll_limit: AtomicUsize,
    requests: [AtomicBool; Request::Alarm as usize + 1],
    /// An [`Activity`]. This one goes the other way: the runtime's thread writes it.
    activity: AtomicUsize,
}

impl Interrupts {
    pub const POLL_LIMIT_OFFSET: usize = std::mem::offset_of!(Self, poll_limit);

    /// Makes running code take the slow path of its next poll.
    #[inline]
    pub fn request_poll(&self) {
        self.poll_limit.store(POLL_WANTED, Ordering::Release);
    }

    #[inline(always)]
    pub fn wants_poll(&self) -> bool {
        self.poll_limit.load(Ordering::Relaxed) == POLL_WANTED
    }

    /// Whether a poll is wanted or the native stack is low.
    #[inline(always)]
    pub(crate) fn must_poll(&self) -> bool {
        native_stack::position() < self.poll_limit.load(Ordering::Relaxed)
    }

    /// Withdraws the request for a poll, as one starts.
    #[inline]
    pub(crate) fn accept_poll(&self, native_limit: usize) {
        self.poll_limit.swap(native_limit, Ordering::AcqRel);
    }

    /// Moves the native stack's limit, unless a poll has been requested, which must stand.
    #[inline]
    pub(crate) fn move_native_limit(&self, old: usize, new: usize) {
        _ = self.poll_limit.compare_exchange(old, new, Ordering::Relaxed, Ordering::Relaxed);
    }

    /// Has the next poll act on `request`.
    pub fn request(&self, request: Request) {
        self.requests[request as usize].store(true, Ordering::Release);
        self.request_poll();
    }

    #[inline]
    pub(crate) fn is_requested(&self, request: Request) -> bool {
        self.requests[request as usize].load(Ordering::Relaxed)
    }

    /// Withdraws a request, and says whether it had been made.
    #[inline]
    pub fn take(&self, request: Request) -> bool {
        self.is_requested(request) && self.requests[request as usize].swap(false, Ordering::Acquire)
    }
}

/// A runtime's [`Interrupts`], for any thread to keep. It keeps their memory, but not the runtime.
#[derive(Clone)]
pub struct SharedInterrupts {
    interrupts: NonNull<Interrupts>,
    _owner: Arc<dyn Send + Sync + RefUnwindSafe>,
}

// SAFETY: it stands for an `&Interrupts`, which are all atomic.
unsafe impl Send for SharedInterrupts {}
// SAFETY: as above.
unsafe impl Sync for SharedInterrupts {}

impl SharedInterrupts {
    pub(crate) fn new(owner: Arc<impl AsRef<Interrupts> + Send + Sync + RefUnwindSafe + 'static>) -> Self {
        Self { interrupts: NonNull::from((*owner).as_ref()), _owner: owner }
    }
}

impl Deref for SharedInterrupts {
    type Target = Interrupts;

    #[inline(always)]
    fn deref(&self) -> &Interrupts {
        // SAFETY: it was borrowed from the owner, which is alive and never borrowed mutably.
        unsafe { self.interrupts.as_ref() }
    }
}
