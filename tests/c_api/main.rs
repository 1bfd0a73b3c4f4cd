//! Lua's C API, driven from Rust, so that these tests need no C compiler. `.ci/c-modules` loads real modules.

#![cfg(all(target_os = "linux", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]

mod coroutines;
mod debug;
mod errors;
mod files;
mod limits;
mod loading;
mod states;
mod support;
mod values;
