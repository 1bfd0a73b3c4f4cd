//! The process's one timer thread, which asks runtimes for a poll at the times that they name. It starts on first use.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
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

/// By time, and then by the address of the context.
type Alarms = BTreeMap<(Duration, usize), Bell>;

static ALARMS: Mutex<Alarms> = Mutex::new(BTreeMap::new());
static HAS_EARLIER_ALARM: Condvar = Condvar::new();
static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
static HAS_THREAD: LazyLock<bool> = LazyLock::new(|| {
    std::thread::Builder::new().name("perilune timer".into()).stack_size(STACK_SIZE).spawn(ring_alarms).is_ok()
});

fn alarms() -> MutexGuard<'static, Alarms> {
    ALARMS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The time on the system's clock.
pub(super) fn now() -> Option<Duration> {
    Some(ORIGIN.elapsed())
}

/// Withdraws the alarm that `context` set for `old`, and sets one for `new`. Says whether there is a thread to ring it.
pub(super) fn replace(context: &Context, old: Option<Duration>, new: Option<Duration>) -> bool {
    if !*HAS_THREAD {
        return false;
    }
    let (mut alarms, owner) = (alarms(), std::ptr::from_ref(context) as usize);
    if let Some(time) = old {
        alarms.remove(&(time, owner));
    }
    if let Some(time) = new {
        if alarms.first_key_value().is_none_or(|(first, _)| time < first.0) {
            HAS_EARLIER_ALARM.notify_one();
        }
        alarms.insert((time, owner), Bell { has_rung: &context.has_alarm_rung, poll_limit: &context.poll_limit });
    }
    true
}

fn ring_alarms() {
    let mut alarms = alarms();
    loop {
        let Some(first) = alarms.first_entry() else {
            alarms = HAS_EARLIER_ALARM.wait(alarms).unwrap_or_else(PoisonError::into_inner);
            continue;
        };
        let wait = first.key().0.saturating_sub(ORIGIN.elapsed());
        if !wait.is_zero() {
            alarms = HAS_EARLIER_ALARM.wait_timeout(alarms, wait).unwrap_or_else(PoisonError::into_inner).0;
            continue;
        }
        let bell = first.remove();
        // SAFETY: the alarm had not been withdrawn, and its context cannot do so while the lock is held.
        unsafe {
            (*bell.has_rung).store(true, Ordering::Release);
            (*bell.poll_limit).store(usize::MAX, Ordering::Release);
        }
    }
}
