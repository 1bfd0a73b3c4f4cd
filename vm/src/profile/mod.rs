//! Sampling for a profile.
//!
//! A sample is made in two steps, since the stack can be read only at a poll, and by then the time has been spent elsewhere.
//!
//! 1. At each **tick**, `timer` notes exactly what the thread is doing: its [`Activity`](crate::runtime::Activity), and in
//!    compiled code the address of its instruction. Then it asks for a poll.
//! 2. At the next poll or return, `sample` reads the calls in progress, and puts what the tick saw in place of the innermost.
//!
//! So that the stack has hardly changed by then, every return looks for a tick too: a native function's always, the
//! interpreter's since it stops for polls anyway, and compiled code's if it was compiled during a profile.
//!
//! A sample neither collects nor runs script code, so compiled code carries on after it.

mod sample;
mod samples;
mod ticks;
mod timer;

use std::io;

pub(crate) use sample::Occasion;
pub use samples::{Sampled, SampledFunction, Samples};
use timer::Timer;

use crate::Context;
use crate::object::Resync;

/// A profile that is running.
struct Profile {
    timer: Timer,
    samples: Samples,
}

impl Context {
    /// Starts to keep samples, and drops any that were kept. Code that has no origins is compiled again.
    pub fn start_sampling(&mut self) -> io::Result<()> {
        let timer = Timer::start(self.shared_interrupts.clone())?;
        *self.extensions.get() = Some(Profile { timer, samples: Samples::default() });
        self.objects.code.wants_origins = true;
        if !self.objects.code.has_all_origins() {
            self.objects.code.invalidate_all();
            self.with_compiler(|compiler, context| compiler.start_over(context));
        }
        self.objects.code.resync.add(Resync::OBSERVED);
        Ok(())
    }

    /// The samples so far, if a profile is running.
    pub fn samples(&mut self) -> Option<&Samples> {
        self.extensions.get::<Option<Profile>>().as_ref().map(|profile| &profile.samples)
    }

    /// Ends the profile and gives its samples, if one is running.
    pub fn stop_sampling(&mut self) -> Option<Samples> {
        self.objects.code.wants_origins = false;
        self.extensions.get::<Option<Profile>>().take().map(|profile| profile.samples)
    }
}
