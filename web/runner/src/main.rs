//! Runs a Lua chunk inside WebAssembly, for `tools/lua-tests.js`.
//!
//! It imports nothing, so it also shows that `perilune` needs no imports. Bytes go in and out one call at a time, which
//! works the same way on both targets.

mod embedding;

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use perilune::{Lua, LuaOptions, LuaVersion, Result, StdLib};

/// The chunk until it runs, and then what it printed.
static BYTES: Mutex<VecDeque<u8>> = Mutex::new(VecDeque::new());

fn bytes() -> MutexGuard<'static, VecDeque<u8>> {
    BYTES.lock().expect("nothing panics while it holds the bytes")
}

struct Output;

impl Write for Output {
    fn write(&mut self, written: &[u8]) -> io::Result<usize> {
        bytes().write(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Adds a byte to the chunk.
#[unsafe(no_mangle)]
pub extern "C" fn give(byte: u8) {
    bytes().push_back(byte);
}

/// The next byte of the output, or -1 after the last.
#[unsafe(no_mangle)]
pub extern "C" fn take() -> i32 {
    bytes().pop_front().map_or(-1, i32::from)
}

/// Runs the chunk with the clock stopped at `unix_time`, and says whether it succeeded. If not, the output ends with
/// the error.
#[unsafe(no_mangle)]
pub extern "C" fn execute(unix_time: u32) -> bool {
    std::panic::set_hook(Box::new(|panic| bytes().extend(panic.to_string().bytes())));
    let chunk = Vec::from(std::mem::take(&mut *bytes()));
    let outcome = run(chunk, Duration::from_secs(unix_time.into()));
    outcome.map_err(|error| bytes().extend(error.to_string().bytes())).is_ok()
}

fn run(chunk: Vec<u8>, now: Duration) -> Result<()> {
    let version = if chunk.starts_with(b"-- Lua 5.5\n") { LuaVersion::Lua55 } else { LuaVersion::Lua54 };
    // SAFETY: the scripts are tests that the developer chose.
    let lua = unsafe { Lua::unsafe_new_with(StdLib::ALL, LuaOptions::new().version(version)) };
    lua.set_stdout(Output)?;
    embedding::install(&lua)?;
    lua.set_os_clock(move || now)?;
    lua.load(chunk).set_name("=launcher").exec()
}

/// Emscripten links only a program with a `main`.
fn main() {}
