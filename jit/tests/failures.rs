//! A compilation that fails leaves its function to the interpreter.

#![cfg(any(
    all(target_arch = "x86_64", any(unix, windows)),
    all(target_arch = "aarch64", any(target_os = "linux", target_os = "macos"))
))]

use perilune_jit::{Mode, Stage};
use perilune_vm::{Runtime, compiler};

#[test]
fn a_panic_in_a_compilation_that_compiled_code_started_leaves_the_function_interpreted() {
    let source = "local function sum(n, f) local all = 0 for i = 1, n do all = all + f(i) end return all end
        local function refused(x) return x * 2 end
        return sum(10000, refused)";
    // SAFETY: the test roots what it keeps across a collection.
    let mut context = unsafe { Runtime::new() };
    perilune_jit::set_mode(&mut context, Mode::Eager);
    perilune_jit::set_dump(&mut context, Stage::Ir, Box::new(|ir| assert!(!ir.starts_with("function at test:2\n"))));
    let globals = context.objects.globals();
    let main = context.objects.instantiate(compiler::compile(source.as_bytes(), b"=test").unwrap(), globals.into());
    assert_eq!(context.call_protected(main.into(), &[]).unwrap().as_integer(), Some(10_000 * 10_001));
    let stats = perilune_jit::stats(&context);
    assert!(stats.discarded.contains(&("the compiler panicked", 1)), "{stats:?}");
    assert!(stats.units.iter().any(|unit| unit.line == 1));
}
