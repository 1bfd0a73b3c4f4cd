//! Exports Lua's C API from the command, since C modules look for it in the program that loads them.

fn main() {
    println!("cargo::rerun-if-changed=cli/build.rs");
    let is = |name, value: &str| std::env::var_os(name).is_some_and(|given| given == value);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg=-Wl,--export-dynamic-symbol=lua*");
    }
}
