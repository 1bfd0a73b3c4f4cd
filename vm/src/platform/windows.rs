//! What is particular to Windows.

use std::os::windows::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Instant;

pub use crate::platform::portable::*;
use crate::text::date::ZoneRule;

/// Elapsed time, which is what C's `clock` gives on Windows.
pub fn cpu_seconds() -> Option<f64> {
    static FIRST_CALL: LazyLock<Instant> = LazyLock::new(Instant::now);
    Some(FIRST_CALL.elapsed().as_secs_f64())
}

pub fn system_zone() -> impl Fn(i64) -> ZoneRule {
    let zone = jiff::tz::TimeZone::try_system().unwrap_or(jiff::tz::TimeZone::UTC);
    move |timestamp| {
        let info = zone.to_offset_info(jiff::Timestamp::from_second(timestamp).expect("within 4,400 years of 1970"));
        ZoneRule {
            offset: info.offset().seconds().into(),
            leap_seconds: 0,
            daylight_saving: info.dst().is_dst(),
            abbreviation: info.abbreviation().to_owned(),
        }
    }
}

pub fn shell(line: &[u8]) -> Command {
    let mut command = Command::new("cmd");
    command.arg("/C").raw_arg(os_string(line));
    command
}
