//! The thread that makes a profile's ticks.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::ticks::{Tick, Ticks};
use crate::interrupts::{Activity, Request, SharedInterrupts};
use crate::platform::Probe;

const INTERVAL: Duration = Duration::from_millis(1);

/// An activity that so many looks in a row have seen, a microsecond apart, is taken for a long one.
const LOOKS: usize = 16;

/// The thread ends when this is dropped.
pub(super) struct Timer {
    shared: Arc<Shared>,
    _running: Sender<()>,
}

struct Shared {
    interrupts: SharedInterrupts,
    ticks: Ticks,
    /// That of the thread on which the runtime was last seen.
    probe: Mutex<Option<Arc<Probe>>>,
}

impl Timer {
    pub fn start(interrupts: SharedInterrupts) -> io::Result<Self> {
        let shared = Arc::new(Shared { interrupts, ticks: Ticks::new(), probe: Mutex::new(Probe::of_this_thread()) });
        let (running, stopped) = mpsc::channel();
        let timer = Self { shared: shared.clone(), _running: running };
        std::thread::Builder::new().name("perilune profile".to_owned()).spawn(move || {
            let mut last = Instant::now();
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let before = std::mem::replace(&mut last, Instant::now());
                shared.tick(last - before);
            }
        })?;
        Ok(timer)
    }

    /// The ticks since this was last called. The calling thread is the one to watch from now on.
    pub fn take_ticks(&self) -> Vec<Tick> {
        *self.shared.probe.lock() = Probe::of_this_thread();
        self.shared.ticks.take_all()
    }
}

impl Shared {
    /// A signal finds the machine's instruction, and lets no time pass between the look and the request for a poll. But it
    /// would also break into a system call of the host's, so a long operation is noted from here.
    fn tick(&self, time: Duration) {
        let note = |address: usize| {
            let activity = self.interrupts.activity();
            if activity != Activity::Idle {
                self.ticks.push(Tick { activity, address, time });
                self.interrupts.request(Request::Sample);
            }
        };
        let probe = self.probe.lock().clone();
        if !probe.is_some_and(|probe| !self.is_in_long_operation() && probe.interrupt(&note)) {
            note(0);
        }
    }

    /// It always takes as long, or the moment of the tick would depend on what the thread does.
    fn is_in_long_operation(&self) -> bool {
        let first = self.interrupts.activity();
        let has_changed = |_: &usize| {
            let started = Instant::now();
            while started.elapsed() < Duration::from_micros(1) {}
            self.interrupts.activity() != first
        };
        first != Activity::Compiled && (0..LOOKS).filter(has_changed).count() == 0
    }
}
