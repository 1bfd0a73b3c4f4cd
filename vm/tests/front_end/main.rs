//! The compiler and binary chunks, tested without running any code.

mod chunks;
mod code;
mod errors;
mod limits;
mod liveness;
mod names;
mod round_trip;
mod workspace;

use std::sync::Arc;

use perilune_vm::bytecode::{Opcode, Prototype, verify};
use perilune_vm::compiler::compile;

fn compiled(text: &str) -> Arc<Prototype> {
    let function = compile(text.as_bytes(), b"=test").unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(verify(&function), Ok(()));
    function
}

fn error_of(text: &str) -> String {
    compile(text.as_bytes(), b"=test").expect_err("the text should be refused").to_string()
}

fn last_pc_of(function: &Prototype, opcode: Opcode) -> usize {
    function.code.iter().rposition(|instruction| instruction.opcode == opcode).expect("the opcode should occur")
}
