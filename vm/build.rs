//! Sets `debug_build` where forced inlining would make the interpreter's frame huge: without optimisation, or with checks.
//! Sets `unoptimised` where all frames are several times their usual size.
//! Sets `threaded` where the compiler can be expected to turn the calls between the interpreter's handlers into jumps.

use std::env::var_os;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(debug_build, threaded, unoptimised)");
    let is_unoptimised = var_os("OPT_LEVEL").is_some_and(|level| level == "0");
    if is_unoptimised {
        println!("cargo::rustc-cfg=unoptimised");
    }
    if is_unoptimised || var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_some() {
        println!("cargo::rustc-cfg=debug_build");
    } else if var_os("CARGO_CFG_TARGET_ARCH").is_some_and(|arch| arch == "x86_64" || arch == "aarch64")
        && var_os("CARGO_CFG_MIRI").is_none()
    {
        println!("cargo::rustc-cfg=threaded");
    }
}
