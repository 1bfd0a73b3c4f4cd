//! Limits, time slices and async calls, in every mode.

mod awaiting;
mod memory;
mod process;
mod recursion;
mod sandbox;
mod slices;
mod time;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use perilune::{JitMode, Lua};

/// Runs `test` on a new runtime in each mode that this platform has, and checks that the runtime answers afterwards.
fn in_every_mode(test: impl Fn(&Lua)) {
    for mode in [JitMode::Off, JitMode::Tiered, JitMode::Eager] {
        // SAFETY: the scripts are the tests' own.
        let lua = unsafe { Lua::unsafe_new() };
        if lua.set_jit_mode(mode).is_ok() {
            println!("in mode {mode:?}");
            test(&lua);
            assert_eq!(lua.load("6 * 7").eval::<i64>().unwrap(), 42);
        }
    }
}

/// Gives a runtime a clock that moves on by a millisecond whenever it is read, so that no limit depends on the machine.
fn use_counting_clock(lua: &Lua) {
    let readings = Arc::new(AtomicU64::new(0));
    lua.set_limit_clock(move || Duration::from_millis(readings.fetch_add(1, Ordering::Relaxed))).unwrap();
}

/// The scripts that a host must survive.
fn runaway_scripts() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/limits/scripts");
    let scripts: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!scripts.is_empty());
    scripts
}

/// What a script has appended to its global `log`.
fn log(lua: &Lua) -> String {
    lua.load("table.concat(log, ', ')").eval().unwrap()
}

/// Defines `log`, and `guard(name)`, a value that logs its name and its error when it is closed.
fn define_guards(lua: &Lua) {
    let source = "log = {}
        function guard(name)
          return setmetatable({}, { __close = function(_, error) log[#log + 1] = name .. ': ' .. tostring(error) end })
        end";
    lua.load(source).exec().unwrap();
}
