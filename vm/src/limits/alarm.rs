//! The process's one timer thread, which asks runtimes for a poll at the times that they name. It starts on first use, and
//! again on first use in a forked child.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::Context;

const STACK_SIZE: usize = 64 << 10;

/// The fields of a context that an alarm sets. A context withdraws its alarm before it is freed.
struct Bell {
    has_rung: *const AtomicBool,
    poll_limit: *const AtomicUsize,
}

// SAFETY: both point to atomics.
unsafe impl Send for Bell {}

impl Bell {
    fn ring(&self) {
        // SAFETY: a bell is reached only under the lock, which its context needs to withdraw it.
        unsafe {
            (*self.has_rung).store(true, Ordering::Release);
            (*self.poll_limit).store(usize::MAX, Ordering::Release);
        }
    }
}

struct Alarms {
    /// By time, and then by the address of the context.
    bells: BTreeMap<(Duration, usize), Bell>,
    /// `None` if the system has refused it.
    thread: OnceCell<Option<Thread>>,
}

static ALARMS: Mutex<Alarms> = Mutex::new(Alarms { bells: BTreeMap::new(), thread: OnceCell::new() });
static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

fn alarms() -> MutexGuard<'static, Alarms> {
    ALARMS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The time on the system's clock.
pub(super) fn now() -> Option<Duration> {
    Some(ORIGIN.elapsed())
}

/// Withdraws the alarm that `context` set for `old`, and sets one for `new`. Says whether one is set.
pub(super) fn replace(context: &Context, old: Option<Duration>, new: Option<Duration>) -> bool {
    #[cfg(unix)]
    if !*fork::IS_HANDLED {
        return false;
    }
    let (Alarms { bells, thread }, owner) = (&mut *alarms(), std::ptr::from_ref(context) as usize);
    if let Some(time) = old {
        bells.remove(&(time, owner));
    }
    let Some(time) = new else { return false };
    let Some(thread) = thread.get_or_init(start_thread) else { return false };
    if bells.first_key_value().is_none_or(|(first, _)| time < first.0) {
        thread.unpark();
    }
    bells.insert((time, owner), Bell { has_rung: &context.has_alarm_rung, poll_limit: &context.poll_limit });
    true
}

fn start_thread() -> Option<Thread> {
    let keep_time = || {
        loop {
            ring_due_alarms().map_or_else(thread::park, thread::park_timeout);
        }
    };
    let builder = thread::Builder::new().name("perilune timer".into()).stack_size(STACK_SIZE);
    builder.spawn(keep_time).ok().map(|handle| handle.thread().clone())
}

/// Gives the time until the next one, if there is one.
fn ring_due_alarms() -> Option<Duration> {
    let mut alarms = alarms();
    loop {
        let first = alarms.bells.first_entry()?;
        let wait = first.key().0.saturating_sub(ORIGIN.elapsed());
        if !wait.is_zero() {
            return Some(wait);
        }
        first.remove().ring();
    }
}

/// A forked child has only the thread that forked. That thread holds the lock across the fork, so that the child does not
/// inherit it from one that is gone.
#[cfg(unix)]
mod fork {
    use std::cell::Cell;
    use std::mem::ManuallyDrop;
    use std::sync::{LazyLock, MutexGuard};

    use super::{Alarms, Bell, alarms};

    pub(super) static IS_HANDLED: LazyLock<bool> = LazyLock::new(|| {
        // SAFETY: the handlers do not unwind, and the child's neither allocates nor waits.
        unsafe { libc::pthread_atfork(Some(prepare), Some(in_parent), Some(in_child)) == 0 }
    });

    thread_local! {
        /// It has no destructor, so that a thread can fork even as it ends.
        static HELD: Cell<Option<ManuallyDrop<MutexGuard<'static, Alarms>>>> = const { Cell::new(None) };
    }

    fn take_held() -> Option<MutexGuard<'static, Alarms>> {
        HELD.take().map(ManuallyDrop::into_inner)
    }

    extern "C" fn prepare() {
        HELD.set(Some(ManuallyDrop::new(alarms())));
    }

    extern "C" fn in_parent() {
        drop(take_held());
    }

    /// Each runtime that has an alarm sets it anew at its next poll, and the first of them starts a thread.
    extern "C" fn in_child() {
        if let Some(mut alarms) = take_held() {
            std::mem::forget(alarms.thread.take());
            alarms.bells.values().for_each(Bell::ring);
        }
    }
}
