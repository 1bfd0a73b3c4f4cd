//! Register bytecode: what the compiler makes, and the interpreter and the JIT read.
//!
//! Bytecode is immutable and belongs to no runtime, so threads can share it. It never leaves the process.

mod opcode;
mod prototype;

pub use opcode::{CALL_HEADER, Instruction, OPEN, Opcode, Operand, Register};
pub use prototype::{Capture, Constant, LocalVariable, MAX_FRAME_SIZE, MAX_SHORT_STRING, Prototype, Source, Upvalue};
