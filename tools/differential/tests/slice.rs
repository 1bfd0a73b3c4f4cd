//! A slice of the long search.

#![cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", unix)))]

use std::process::Command;

fn check(search: &[&str], count: &str, expected: &str) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_perilune-differential"));
    let run = command.args(search).args(["--count", count, "--save", env!("CARGO_TARGET_TMPDIR")]).output().unwrap();
    let report = String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned();
    assert!(run.status.success() && report.starts_with(expected), "{report}");
}

#[test]
fn generated_programs_do_the_same_in_every_mode() {
    check(&["search"], "150", "150 programs");
}

#[test]
fn so_do_those_in_lua_55() {
    check(&["search", "--version", "5.5"], "50", "50 programs");
}

#[test]
fn edited_games_agree_with_a_fresh_start() {
    check(&["edits"], "60", "60 games");
}
