//! Names for compiled code under Linux `perf`, which looks for them in `/tmp/perf-PID.map`.

use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;

use crate::CompiledUnit;

/// The map, if the environment asks for one. It is never a file that was there before, which could be anyone's.
static MAP: LazyLock<Option<File>> = LazyLock::new(|| {
    std::env::var_os("PERILUNE_PERF_MAP")?;
    File::options().append(true).create_new(true).open(format!("/tmp/perf-{}.map", std::process::id())).ok()
});

pub fn announce(unit: &CompiledUnit, address: usize) {
    if let Some(mut map) = MAP.as_ref() {
        let kind = if unit.is_loop { "loop" } else { "function" };
        let line =
            format!("{address:x} {:x} lua {kind} {}:{}\n", unit.code_bytes, unit.chunk.escape_debug(), unit.line);
        // A profile without a name is no reason to stop the program.
        let _ = map.write_all(line.as_bytes());
    }
}
