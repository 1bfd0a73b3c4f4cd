//! Where a script's time comes from.

use std::time::Duration;

use perilune_vm::stdlib::os::{self, Clock};

use crate::state::WeakCallback;
use crate::{Lua, MaybeSend, Result};

/// A host's clock, as the vm holds it.
struct HostClock<F> {
    now: WeakCallback<F>,
    start: Duration,
}

impl<F: Fn() -> Duration> HostClock<F> {
    fn read(&self) -> Duration {
        self.now.isolate(|now| now()).unwrap_or(self.start)
    }
}

impl<F: Fn() -> Duration> Clock for HostClock<F> {
    fn unix_time(&mut self) -> i64 {
        self.read().as_secs().try_into().unwrap_or(i64::MAX)
    }

    fn cpu_seconds(&mut self) -> f64 {
        self.read().saturating_sub(self.start).as_secs_f64()
    }
}

impl Lua {
    /// Makes `os.time` and `os.date` ask `now` for the time since 1970, and `os.clock` give the time since this call.
    /// `now` cannot use this runtime. On WebAssembly those functions fail until the host has called this.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// lua.set_os_clock(|| std::time::Duration::from_secs(86_400))?;
    /// assert_eq!(lua.load("os.date('!%F'), os.clock()").eval::<(String, f64)>()?, ("1970-01-02".into(), 0.0));
    /// # perilune::Result::Ok(())
    /// ```
    pub fn set_os_clock(&self, now: impl Fn() -> Duration + MaybeSend + 'static) -> Result<()> {
        let start = now();
        let session = self.0.enter()?;
        session
            .lend_weakly(now, |now| session.with(|context| os::set_clock(context, Box::new(HostClock { now, start }))));
        session.check_halt()
    }
}
