//! Any text is refused, or compiles to sound bytecode that a dump and a load give back.

#![no_main]

use perilune_vm::{bytecode, chunk, compiler};

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    if chunk::is_binary(source) {
        return;
    }
    if let Ok(function) = compiler::compile(source, b"=source") {
        bytecode::verify(&function).unwrap();
        let copy = chunk::load(&chunk::dump(&function, false), b"=copy").unwrap();
        assert_eq!((&copy.code, &copy.lines), (&function.code, &function.lines));
    }
});
