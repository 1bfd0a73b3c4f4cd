//! Where scripts get the time: from the system, or from a clock that the host supplies.

use crate::Context;
use crate::native::{Call, NativeResult};
use crate::object::Pending;
use crate::platform;

const NO_CLOCK: &str = "this platform has no clock, and the host has not supplied one";

/// A host's source of time, for a platform that has none or for scripts that must run the same way each time.
pub trait Clock {
    /// Seconds since 1970, for `os.time` and `os.date`.
    fn unix_time(&mut self) -> i64;
    /// What `os.clock` answers.
    fn cpu_seconds(&mut self) -> f64;
}

#[derive(Default)]
struct HostClock(Option<Box<dyn Clock>>);

/// Makes this runtime's scripts use `clock` in place of the system's.
pub fn set_clock(context: &mut Context, clock: Box<dyn Clock>) {
    context.extensions.get::<HostClock>().0 = Some(clock);
}

pub(super) fn now(call: &mut Call) -> Result<i64, Pending> {
    let time = call.extensions.get::<HostClock>().0.as_mut().map(|clock| clock.unix_time());
    time.or_else(platform::unix_time).ok_or_else(|| call.error(NO_CLOCK))
}

pub(super) fn clock(call: &mut Call) -> NativeResult {
    let seconds = call.extensions.get::<HostClock>().0.as_mut().map(|clock| clock.cpu_seconds());
    let seconds = seconds.or_else(platform::cpu_seconds).ok_or_else(|| call.error(NO_CLOCK))?;
    call.ret(seconds)
}
