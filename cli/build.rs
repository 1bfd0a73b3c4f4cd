//! Exports Lua's C API from the command, since C modules look for it in the program that loads them. On Windows, asks for as
//! much native stack as other systems give.

const STACK_BYTES: usize = 8 << 20;

fn main() {
    println!("cargo::rerun-if-changed=cli/build.rs");
    let [system, environment] =
        ["CARGO_CFG_TARGET_OS", "CARGO_CFG_TARGET_ENV"].map(|name| std::env::var(name).unwrap_or_default());
    match (&*system, &*environment) {
        ("linux", "gnu") => println!("cargo::rustc-link-arg=-Wl,--export-dynamic-symbol=lua*"),
        ("windows", "gnu") => println!("cargo::rustc-link-arg=-Wl,--stack,{STACK_BYTES}"),
        ("windows", "msvc") => println!("cargo::rustc-link-arg=/STACK:{STACK_BYTES}"),
        _ => {}
    }
}
