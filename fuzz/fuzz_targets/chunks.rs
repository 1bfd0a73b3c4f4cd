//! Any payload in an intact envelope is refused, or compiles to sound bytecode that can be dumped again.
//!
//! An input that is Lua source stands for its own dump, with one byte changed, so that source files can seed the corpus.

#![no_main]

use perilune_vm::{bytecode, chunk, compiler};

/// The header, the marker and the version, which come before a length and a checksum.
const FIXED_BYTES: usize = 40;
const ENVELOPE_BYTES: usize = FIXED_BYTES + 8 + 4;

fn dump_of(source: &[u8]) -> Option<Vec<u8>> {
    Some(chunk::dump(&*compiler::compile(source, b"=source").ok()?, false))
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let hash = crc32fast::hash(input) as usize;
    let payload = dump_of(input).map_or(input.to_vec(), |mut dump| {
        let mut payload = dump.split_off(ENVELOPE_BYTES);
        let index = (hash >> 8) % payload.len();
        payload[index] = hash as u8 >> (hash >> 29);
        payload
    });
    let (length, checksum) = ((payload.len() as u64).to_le_bytes(), crc32fast::hash(&payload).to_le_bytes());
    let sealed = [&dump_of(b"").unwrap()[..FIXED_BYTES], &length, &checksum, &payload].concat();
    if let Ok(function) = chunk::load(&sealed, b"=chunk") {
        bytecode::verify(&function).unwrap();
        assert_eq!(chunk::load(&chunk::dump(&function, false), b"=copy").unwrap().code, function.code);
    }
});
