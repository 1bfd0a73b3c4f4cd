//! The process's one timer thread, which asks runtimes for a poll at the times that they name. It starts on first use, and
//! again on first use in a forked child.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::interrupts::{Interrupts, Request, SharedInterrupts};

const STACK_SIZE: usize = 64 << 10;

struct Alarms {
    /// By time, and then by the address of the interrupts.
    waiting: BTreeMap<(Duration, usize), SharedInterrupts>,
    /// `None` if the system has refused it.
    thread: OnceCell<Option<Thread>>,
}

static ALARMS: Mutex<Alarms> = Mutex::new(Alarms { waiting: BTreeMap::new(), thread: OnceCell::new() });
static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

fn alarms() -> MutexGuard<'static, Alarms> {
    ALARMS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The time on the system's clock.
pub(super) fn now() -> Option<Duration> {
    Some(ORIGIN.elapsed())
}

/// Withdraws the alarm that the runtime with these `interrupts` set for `old`, and sets one for `new`. Says whether one is set.
pub(super) fn replace(interrupts: &SharedInterrupts, old: Option<Duration>, new: Option<Duration>) -> bool {
    #[cfg(unix)]
    if !*fork::IS_HANDLED {
        return false;
    }
    let (Alarms { waiting, thread }, owner) = (&mut *alarms(), std::ptr::from_ref::<Interrupts>(interrupts).addr());
    if let Some(time) = old {
        waiting.remove(&(time, owner));
    }
    let Some(time) = new else { return false };
    let Some(thread) = thread.get_or_init(start_thread) else { return false };
    if waiting.first_key_value().is_none_or(|(first, _)| time < first.0) {
        thread.unpark();
    }
    waiting.insert((time, owner), interrupts.clone());
    true
}

fn start_thread() -> Option<Thread> {
    let run_timer = || {
        loop {
            fire_due_alarms().map_or_else(thread::park, thread::park_timeout);
        }
    };
    let builder = thread::Builder::new().name("perilune timer".into()).stack_size(STACK_SIZE);
    builder.spawn(run_timer).ok().map(|handle| handle.thread().clone())
}

/// Gives the time until the next one, if there is one.
fn fire_due_alarms() -> Option<Duration> {
    let mut alarms = alarms();
    loop {
        let first = alarms.waiting.first_entry()?;
        let wait = first.key().0.saturating_sub(ORIGIN.elapsed());
        if !wait.is_zero() {
            return Some(wait);
        }
        first.remove().request(Request::Alarm);
    }
}

/// A forked child has only the thread that forked. That thread holds the lock across the fork, so that the child does not
/// inherit it from one that is gone.
#[cfg(unix)]
mod fork {
    use std::cell::Cell;
    use std::mem::ManuallyDrop;
    use std::sync::{LazyLock, MutexGuard};

    use super::{Alarms, Request, alarms};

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
            alarms.waiting.values().for_each(|interrupts| interrupts.request(Request::Alarm));
        }
    }
}
