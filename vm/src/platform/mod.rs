//! All that the standard library needs of an operating system: files, processes, clocks and time zones.
//!
//! `hosted` serves systems with Rust's whole `std`. `bare` serves WebAssembly: it imports nothing, and what it lacks is
//! an `io::Error` or a `None` that scripts see as a Lua error. Nothing here runs until a script asks for it.

mod crlf;
mod device;
mod last_thread;
mod memory;
pub mod native_stack;
#[cfg(any(not(unix), target_family = "wasm"))]
mod portable;
#[cfg_attr(windows, path = "windows_probe.rs")]
#[cfg_attr(target_family = "wasm", path = "no_probe.rs")]
mod probe;
mod relay;
mod shared;
mod stream;

#[cfg_attr(target_family = "wasm", path = "bare.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "hosted.rs")]
mod system;

use std::io;

pub use device::{Device, Exit, OpenMode, execute};
pub use last_thread::LastThread;
pub use memory::{HUGE_PAGE, Pages, avoid_mappings_up_to, can_allocate, discard_pages, prefault, trim_allocator};
pub(crate) use probe::Probe;
pub use relay::Relay;
pub use shared::{Locked, SharedStream, Standard, flush_before_exit};
pub use stream::{Buffering, Stream};
pub use system::{
    HAS_SHELL, cpu_seconds, local_zone, os_string, remove, rename, temporary_file, temporary_name, unix_time,
};

/// What separates the directories in a path.
pub const DIRECTORY_SEPARATOR: &str = std::path::MAIN_SEPARATOR_STR;

/// Where `require` looks for Lua modules: where LuaRocks and then the system's packages put them, and then here. `{version}`
/// stands for the number of Lua's version. On Windows it is beside the program, and then here.
pub const DEFAULT_PATH: &str = if cfg!(unix) {
    "/usr/local/share/lua/{version}/?.lua;/usr/local/share/lua/{version}/?/init.lua;\
     /usr/local/lib/lua/{version}/?.lua;/usr/local/lib/lua/{version}/?/init.lua;\
     /usr/share/lua/{version}/?.lua;/usr/share/lua/{version}/?/init.lua;./?.lua;./?/init.lua"
} else if cfg!(windows) {
    concat!(
        r"!\lua\?.lua;!\lua\?\init.lua;!\?.lua;!\?\init.lua;",
        r"!\..\share\lua\{version}\?.lua;!\..\share\lua\{version}\?\init.lua;.\?.lua;.\?\init.lua"
    )
} else {
    "./?.lua;./?/init.lua"
};

/// Where `require` looks for C modules.
pub const DEFAULT_C_PATH: &str = if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
    "/usr/local/lib/lua/{version}/?.so;/usr/lib/x86_64-linux-gnu/lua/{version}/?.so;/usr/lib/lua/{version}/?.so;\
     /usr/local/lib/lua/{version}/loadall.so;./?.so"
} else if cfg!(all(target_os = "linux", target_arch = "aarch64")) {
    "/usr/local/lib/lua/{version}/?.so;/usr/lib/aarch64-linux-gnu/lua/{version}/?.so;/usr/lib/lua/{version}/?.so;\
     /usr/local/lib/lua/{version}/loadall.so;./?.so"
} else if cfg!(windows) {
    r"!\?.dll;!\..\lib\lua\{version}\?.dll;!\loadall.dll;.\?.dll"
} else {
    "/usr/local/lib/lua/{version}/?.so;/usr/lib/lua/{version}/?.so;./?.so"
};

/// A search path as it is used. On Windows, each `!` in it stands for the program's folder.
pub fn expand_search_path(path: Vec<u8>) -> Vec<u8> {
    let program = cfg!(windows).then(std::env::current_exe).and_then(Result::ok);
    let Some(folder) = program.as_ref().and_then(|program| program.parent()) else { return path };
    path.split(|&byte| byte == b'!').collect::<Vec<_>>().join(folder.as_os_str().as_encoded_bytes())
}

/// An error as C's `strerror` and `errno` give it.
pub fn describe(error: &io::Error) -> (String, i32) {
    #[cfg(windows)]
    if let Some((message, number)) = system::as_errno(error) {
        return (message.to_owned(), number);
    }
    let mut message = error.to_string();
    if let Some(suffix) = message.rfind(" (os error ") {
        message.truncate(suffix);
    }
    (message, error.raw_os_error().unwrap_or(0))
}

/// The value of an environment variable.
pub fn variable(name: &[u8]) -> Option<Vec<u8>> {
    std::env::var_os(os_string(name)).map(|value| value.into_encoded_bytes())
}

/// Unpredictable bits for a seed, as far as the system has any.
pub fn entropy() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0u8)
}

/// Asks the processor to fetch the memory at an address, which need not be valid.
#[inline(always)]
pub fn prefetch(_address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address as *const i8);
    }
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: it is only a hint, and never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nomem, nostack, preserves_flags));
    }
}
