//! What `TZ` means. The expected values are those of PUC Lua on glibc.

use std::path::Path;

use crate::run::perilune;

/// Noon UTC in January and in July of 2024, and whether `os.time` leads back to each.
fn shown_in(zone: &str) -> String {
    let script = "for _, time in ipairs { 1705320000, 1721044800 } do
        io.write(os.date('%H:%M %z %Z;', time)) assert(os.time(os.date('*t', time)) == time)
    end";
    perilune(["-e", script]).variable("TZ", zone).output()
}

#[test]
fn a_zone_may_be_spelled_out_with_or_without_its_dates() {
    for zone in ["CET-1CEST", ":CET-1CEST", "CET-1CEST,", "CET-1CEST-2", "CET-1CEST,M3.5.0,M10.5.0/3"] {
        assert_eq!(shown_in(zone), "13:00 +0100 CET;14:00 +0200 CEST;", "{zone}");
    }
    assert_eq!(shown_in("GMT0BST"), "12:00 +0000 GMT;13:00 +0100 BST;");
    assert_eq!(shown_in("<+0330>-3:30<+0430>"), "15:30 +0330 +0330;16:30 +0430 +0430;");
    assert_eq!(shown_in("Nowhere/Land"), "12:00 +0000 Nowhere;12:00 +0000 Nowhere;");
}

#[test]
fn a_zone_may_be_any_file_of_the_database() {
    for (zone, time) in [("Asia/Tokyo", "21:00"), ("posix/Asia/Tokyo", "21:00"), ("right/Asia/Tokyo", "20:59")] {
        if Path::new("/usr/share/zoneinfo").join(zone).exists() {
            assert_eq!(shown_in(zone), format!("{time} +0900 JST;").repeat(2), "{zone}");
        }
    }
}
