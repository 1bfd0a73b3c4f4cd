//! Controlling the collector.

use perilune_vm::gc::{self, GcSettings};

use crate::{Lua, Result};

/// Which collections run, and their settings.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum GcMode {
    /// Every collection looks at the whole heap, a little at a time.
    Incremental(GcIncParams),
    /// Most collections look only at young objects. This is the default.
    Generational(GcGenParams),
}

macro_rules! parameters {
    ($(#[$about:meta] $name:ident { $(#[$meaning:meta] $field:ident,)* })*) => {$(
        #[$about]
        #[derive(Clone, Copy, Debug, Default)]
        #[non_exhaustive]
        pub struct $name {
            $(#[$meaning]
            pub $field: Option<i32>,)*
        }

        impl $name {
            $(#[$meaning]
            #[must_use]
            pub fn $field(mut self, percent: i32) -> Self {
                self.$field = Some(percent);
                self
            })*
        }
    )*};
}

parameters! {
    /// The settings of [`GcMode::Incremental`]. `None` leaves one as it is.
    GcIncParams {
        /// The size at which a collection starts, as a percentage of what the last one left.
        pause,
        /// How much work each step does, as a percentage of the usual.
        step_multiplier,
        /// Accepted as mlua's, and ignored: a step follows each 128 KiB that is allocated.
        step_size,
    }
    /// The settings of [`GcMode::Generational`]. `None` leaves one as it is.
    GcGenParams {
        /// Accepted as mlua's, and ignored: the collector sizes the young generation itself.
        minor_multiplier,
        /// The percentage by which the heap may grow before the whole of it is collected.
        minor_to_major,
    }
}

impl Lua {
    /// The bytes that the heap holds, garbage included.
    pub fn used_memory(&self) -> usize {
        self.0.inspect().with(|context| context.objects.heap.size())
    }

    /// Collects all garbage, and runs its finalizers. What those release goes in the next collection.
    pub fn gc_collect(&self) -> Result<()> {
        self.collect(|context| context.collector().collect_fully())
    }

    /// Does one step of collection, and says whether that ended a cycle.
    pub fn gc_step(&self) -> Result<bool> {
        self.collect(|context| context.collector().collect_step(0))
    }

    fn collect<R: Default>(&self, work: impl FnOnce(&mut perilune_vm::Context) -> R) -> Result<R> {
        let session = self.0.enter_to_call()?;
        if session.with(|context| context.gc.is_finalizing()) {
            return Ok(R::default());
        }
        session.release_dropped_pins();
        let outcome = session.with(work);
        session.run_finalizers().map(|()| outcome)
    }

    /// Whether the collector runs by itself.
    pub fn gc_is_running(&self) -> bool {
        self.0.inspect().with(|context| context.gc.settings()).is_running
    }

    /// Keeps the collector from running by itself.
    pub fn gc_stop(&self) {
        self.adjust_collector(|settings| settings.is_running = false);
    }

    /// Undoes [`Lua::gc_stop`].
    pub fn gc_restart(&self) {
        self.adjust_collector(|settings| settings.is_running = true);
    }

    /// Makes the collector run at every chance and poison what it frees. It is very slow, and is for testing Perilune.
    #[doc(hidden)]
    pub fn gc_set_stress(&self, is_on: bool) {
        self.adjust_collector(|settings| settings.stress = is_on);
    }

    /// Changes the mode, and gives the one before.
    pub fn gc_set_mode(&self, mode: GcMode) -> GcMode {
        let update =
            |setting: &mut u32, percent: Option<i32>| *setting = percent.map_or(*setting, |new| new.max(0) as u32);
        let old = self.adjust_collector(|settings| match mode {
            GcMode::Incremental(parameters) => {
                settings.mode = gc::GcMode::Incremental;
                update(&mut settings.pause, parameters.pause);
                update(&mut settings.step_multiplier, parameters.step_multiplier);
            }
            GcMode::Generational(parameters) => {
                settings.mode = gc::GcMode::Generational;
                update(&mut settings.major_multiplier, parameters.minor_to_major);
            }
        });
        match old.mode {
            gc::GcMode::Incremental => GcMode::Incremental(
                GcIncParams::default().pause(old.pause as i32).step_multiplier(old.step_multiplier as i32),
            ),
            gc::GcMode::Generational => {
                GcMode::Generational(GcGenParams::default().minor_to_major(old.major_multiplier as i32))
            }
        }
    }

    /// Gives the settings as they were.
    fn adjust_collector(&self, change: impl FnOnce(&mut GcSettings)) -> GcSettings {
        let session = self.0.inspect();
        let old = session.with(|context| context.gc.settings());
        let mut new = old;
        change(&mut new);
        session.with(|context| context.collector().set_settings(new));
        old
    }
}
