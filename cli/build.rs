//! Exports Lua's C API from the command, since C modules look for it in the program that loads them.

fn main() {
    println!("cargo::rerun-if-changed=cli/build.rs");
    if std::env::var_os("CARGO_CFG_TARGET_OS").is_some_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg=-Wl,--export-dynamic-symbol=lua*");
    }
}
