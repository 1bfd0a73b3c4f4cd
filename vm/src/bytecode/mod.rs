//! Register bytecode: what the compiler makes, and the interpreter and the JIT read.
//!
//! Bytecode is immutable and belongs to no runtime, so threads can share it. It never leaves the process.

mod breakpoints;
mod definition;
mod disassemble;
mod effects;
mod lines;
mod liveness;
mod names;
mod opcode;
mod prototype;
mod register_set;
mod verify;

pub use disassemble::disassemble;
pub use lines::Lines;
pub use names::{VariableName, short_name};
pub use opcode::{CALL_HEADER, Instruction, OPEN, Opcode, Operand, Register};
pub use prototype::{
    Capture, Constant, LocalVariable, MAX_FRAME_SIZE, MAX_SHORT_STRING, Prototype, Routine, Source, Upvalue, Upvalues,
};
pub use register_set::RegisterSet;
pub use verify::verify;
