//! Calendar dates for `os.date` and `os.time`: what C's `localtime`, `mktime` and `strftime` give in the C locale.
//!
//! Years span 32 bits, far more than date crates cover, so the calendar is computed here. The caller supplies the zone,
//! as a function from a timestamp to the rule in force then.

use std::io::Write;

const DAY: i64 = 86_400;

/// The calendar repeats every 400 years, weekdays included.
pub const DAYS_PER_CYCLE: i64 = 146_097;

/// From 1 March of the year 0 to 1 January 1970.
const DAYS_TO_EPOCH: i64 = 719_468;

const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
];

/// How a zone's clocks stand at some instant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZoneRule {
    /// Seconds ahead of UTC.
    pub offset: i64,
    /// The leap seconds so far, in a zone whose timestamps count them.
    pub leap_seconds: i64,
    /// Whether daylight saving is in force.
    pub daylight_saving: bool,
    /// Such as "CET".
    pub abbreviation: String,
}

impl ZoneRule {
    /// Universal time.
    pub fn universal() -> Self {
        Self { offset: 0, leap_seconds: 0, daylight_saving: false, abbreviation: "GMT".into() }
    }

    /// What turns a timestamp into the time on the zone's clocks.
    fn shift(&self) -> i64 {
        self.offset - self.leap_seconds
    }
}

/// An instant as a clock and a calendar show it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Date {
    /// The year, with 0 before 1.
    pub year: i64,
    /// From 1 to 12.
    pub month: i64,
    /// From 1 to 31.
    pub day: i64,
    /// From 0 to 23.
    pub hour: i64,
    /// From 0 to 59.
    pub minute: i64,
    /// From 0 to 59.
    pub second: i64,
    /// Days since Sunday.
    pub weekday: i64,
    /// Days since 1 January.
    pub year_day: i64,
    /// The zone's rule at that instant.
    pub rule: ZoneRule,
}

/// Days from 1 January 1970. Months and days out of range carry over.
fn days_from_epoch(year: i64, month: i64, day: i64) -> i64 {
    // Years start in March here, which puts the leap day last.
    let (year, month) = (year + (month - 3).div_euclid(12), (month - 3).rem_euclid(12));
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    365 * year + leap_days + (153 * month + 2) / 5 + day - 1 - DAYS_TO_EPOCH
}

/// The timestamp at which the zone's clocks show `[year, month, day, hour, minute, second]`, each within 33 bits.
///
/// `daylight_saving` says which kind of time the fields are in. Without it, a time that occurs twice is the first,
/// and one that is skipped is read by the rule before the change.
pub fn timestamp(fields: [i64; 6], daylight_saving: Option<bool>, zone: impl Fn(i64) -> ZoneRule) -> i64 {
    let [year, month, day, hour, minute, second] = fields;
    let local = days_from_epoch(year, month, day) * DAY + hour * 3600 + minute * 60 + second;
    let (before, after) = (zone(local - DAY), zone(local + DAY));
    let holds = |rule: &ZoneRule| zone(local - rule.shift()).offset == rule.offset;
    let rule = if !holds(&before) && holds(&after) { after } else { before };
    let Some(wanted) = daylight_saving.filter(|&wanted| wanted != rule.daylight_saving) else {
        return local - rule.shift();
    };
    let nearby = (1..=53).flat_map(|weeks| [-weeks, weeks]).map(|weeks| zone(local + weeks * 7 * DAY));
    let assumed = rule.shift() + if wanted { 3600 } else { -3600 };
    local - nearby.into_iter().find(|rule| rule.daylight_saving == wanted).map_or(assumed, |rule| rule.shift())
}

impl Date {
    /// The date at `timestamp`, unless its year is beyond C's.
    pub fn new(timestamp: i64, rule: ZoneRule) -> Option<Date> {
        let local = timestamp.checked_add(rule.shift())?;
        let (days, seconds) = (local.div_euclid(DAY), local.rem_euclid(DAY));
        let estimate = 1970 + (days * 400).div_euclid(DAYS_PER_CYCLE);
        let year = (estimate - 1..=estimate + 1).rfind(|&year| days_from_epoch(year, 1, 1) <= days)?;
        i32::try_from(year - 1900).ok()?;
        let month = (1..=12).rfind(|&month| days_from_epoch(year, month, 1) <= days)?;
        Some(Date {
            year,
            month,
            day: days - days_from_epoch(year, month, 0),
            hour: seconds / 3600,
            minute: seconds / 60 % 60,
            second: seconds % 60,
            weekday: (days + 4).rem_euclid(7),
            year_day: days - days_from_epoch(year, 1, 1),
            rule,
        })
    }

    /// Appends the conversion that starts `format`, just after a `%`, and returns its length if it is valid.
    pub fn write_conversion(&self, out: &mut Vec<u8>, format: &[u8]) -> Option<usize> {
        let (letter, length) = match *format {
            [b'E', letter, ..] if b"cCxXyY".contains(&letter) => (letter, 2),
            [b'O', letter, ..] if b"deHImMSuUVwWy".contains(&letter) => (letter, 2),
            _ => (*format.first()?, 1),
        };
        self.write_field(out, letter).map(|()| length)
    }

    fn write_field(&self, out: &mut Vec<u8>, letter: u8) -> Option<()> {
        let (weekday, month) = (WEEKDAYS[self.weekday as usize], MONTHS[self.month as usize - 1]);
        let since_monday = (self.weekday + 6) % 7;
        let written = match letter {
            b'c' => return self.write_fields(out, b"a b e T Y"),
            b'D' | b'x' => return self.write_fields(out, b"m/d/y"),
            b'F' => return self.write_fields(out, b"Y-m-d"),
            b'r' => return self.write_fields(out, b"I:M:S p"),
            b'R' => return self.write_fields(out, b"H:M"),
            b'T' | b'X' => return self.write_fields(out, b"H:M:S"),
            b'a' => write!(out, "{weekday:.3}"),
            b'A' => write!(out, "{weekday}"),
            b'b' | b'h' => write!(out, "{month:.3}"),
            b'B' => write!(out, "{month}"),
            b'C' => write!(out, "{}", self.year.div_euclid(100)),
            b'd' => write!(out, "{:02}", self.day),
            b'e' => write!(out, "{:2}", self.day),
            b'g' => write!(out, "{:02}", self.iso_week().0.rem_euclid(100)),
            b'G' => write!(out, "{}", self.iso_week().0),
            b'H' => write!(out, "{:02}", self.hour),
            b'I' => write!(out, "{:02}", (self.hour + 11) % 12 + 1),
            b'j' => write!(out, "{:03}", self.year_day + 1),
            b'm' => write!(out, "{:02}", self.month),
            b'M' => write!(out, "{:02}", self.minute),
            b'n' => out.write_all(b"\n"),
            b'p' => out.write_all(if self.hour < 12 { b"AM" } else { b"PM" }),
            b'S' => write!(out, "{:02}", self.second),
            b't' => out.write_all(b"\t"),
            b'u' => write!(out, "{}", since_monday + 1),
            b'U' => write!(out, "{:02}", (self.year_day + 7 - self.weekday) / 7),
            b'V' => write!(out, "{:02}", self.iso_week().1),
            b'w' => write!(out, "{}", self.weekday),
            b'W' => write!(out, "{:02}", (self.year_day + 7 - since_monday) / 7),
            b'y' => write!(out, "{:02}", self.year.rem_euclid(100)),
            b'Y' => write!(out, "{}", self.year),
            b'z' => {
                let (sign, minutes) = (if self.rule.offset < 0 { '-' } else { '+' }, self.rule.offset.abs() / 60);
                write!(out, "{sign}{:02}{:02}", minutes / 60, minutes % 60)
            }
            b'Z' => out.write_all(self.rule.abbreviation.as_bytes()),
            b'%' => out.write_all(b"%"),
            _ => return None,
        };
        written.ok()
    }

    /// Appends a layout in which every letter is a field.
    fn write_fields(&self, out: &mut Vec<u8>, layout: &[u8]) -> Option<()> {
        for &byte in layout {
            if byte.is_ascii_alphabetic() { self.write_field(out, byte)? } else { out.push(byte) }
        }
        Some(())
    }

    /// The ISO 8601 year and week. A week belongs to the year of its Thursday.
    fn iso_week(&self) -> (i64, i64) {
        let thursday = days_from_epoch(self.year, self.month, self.day) - (self.weekday + 6) % 7 + 3;
        let started = |year| i64::from(days_from_epoch(year, 1, 1) <= thursday);
        let year = self.year - 1 + started(self.year) + started(self.year + 1);
        (year, (thursday - days_from_epoch(year, 1, 1)) / 7 + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::random::Xoshiro256;

    #[test]
    fn dates_round_trip_across_the_whole_range_of_years() {
        let mut random = Xoshiro256::new(11, 12);
        for _ in 0..20_000 {
            let instant = random.bits() as i64 >> (8 + random.up_to(40));
            let date = Date::new(instant, ZoneRule::universal()).unwrap();
            assert!((1..=31).contains(&date.day) && (0..366).contains(&date.year_day), "{date:?}");
            let fields = [date.year, date.month, date.day, date.hour, date.minute, date.second];
            assert_eq!(timestamp(fields, None, |_| ZoneRule::universal()), instant);
        }
        assert_eq!(Date::new(i64::MIN, ZoneRule::universal()), None);
    }

    #[test]
    fn skipped_and_repeated_hours_resolve_as_in_c() {
        let (spring, autumn) = (100 * DAY, 300 * DAY);
        let zone = |instant| {
            let summer = (spring..autumn).contains(&instant);
            ZoneRule { offset: 3600 * i64::from(summer), daylight_saving: summer, ..ZoneRule::universal() }
        };
        assert_eq!(timestamp([1970, 1, 101, 0, 30, 0], None, zone), spring + 1800);
        assert_eq!(timestamp([1970, 1, 301, 0, 30, 0], None, zone), autumn - 1800);
        assert_eq!(timestamp([1970, 1, 301, 0, 30, 0], Some(false), zone), autumn + 1800);
    }
}
