//! The ticks that wait for a sample: a queue with one writer, which may be a signal handler, and one reader.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use crate::interrupts::Activity;

const CAPACITY: usize = 128;

/// What the thread was doing at one moment, and the time that this stands for.
#[derive(Clone, Copy)]
pub(super) struct Tick {
    pub activity: Activity,
    /// That of the machine's instruction, or 0.
    pub address: usize,
    pub time: Duration,
}

#[derive(Default)]
struct Place {
    activity: AtomicUsize,
    address: AtomicUsize,
    micros: AtomicU64,
}

/// See the module.
pub(super) struct Ticks {
    places: [Place; CAPACITY],
    written: AtomicUsize,
    read: AtomicUsize,
    /// The time of those that found the queue full. One operation has then been running for long, so the last tick gets it.
    overflow_micros: AtomicU64,
}

impl Ticks {
    pub fn new() -> Self {
        let places = std::array::from_fn(|_| Place::default());
        Self { places, written: 0.into(), read: 0.into(), overflow_micros: 0.into() }
    }

    pub fn push(&self, tick: Tick) {
        let (written, micros) = (self.written.load(Ordering::Acquire), tick.time.as_micros() as u64);
        if written.wrapping_sub(self.read.load(Ordering::Acquire)) == CAPACITY {
            self.overflow_micros.fetch_add(micros, Ordering::Relaxed);
            return;
        }
        let place = &self.places[written % CAPACITY];
        place.activity.store(tick.activity.encode(), Ordering::Relaxed);
        place.address.store(tick.address, Ordering::Relaxed);
        place.micros.store(micros, Ordering::Relaxed);
        self.written.store(written.wrapping_add(1), Ordering::Release);
    }

    pub fn take_all(&self) -> Vec<Tick> {
        let (read, written) = (self.read.load(Ordering::Relaxed), self.written.load(Ordering::Acquire));
        let places = (0..written.wrapping_sub(read)).map(|index| &self.places[read.wrapping_add(index) % CAPACITY]);
        let mut ticks: Vec<Tick> = places
            .map(|place| Tick {
                activity: Activity::decode(place.activity.load(Ordering::Relaxed)),
                address: place.address.load(Ordering::Relaxed),
                time: Duration::from_micros(place.micros.load(Ordering::Relaxed)),
            })
            .collect();
        self.read.store(written, Ordering::Release);
        if let Some(last) = ticks.last_mut() {
            last.time += Duration::from_micros(self.overflow_micros.swap(0, Ordering::Relaxed));
        }
        ticks
    }
}
