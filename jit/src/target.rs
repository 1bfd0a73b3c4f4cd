//! The target that this build compiles for, and the names by which the layers above know its registers.
//!
//! This is the only module that names a target. The rest see [`Masm`] through the traits of [`masm`](crate::masm) alone.

#[cfg(target_arch = "aarch64")]
use crate::a64 as chosen;
use crate::masm::{Description, Register};
#[cfg(target_arch = "x86_64")]
use crate::x64 as chosen;

pub type Masm = chosen::Assembler;
pub const TARGET: &Description = &chosen::DESCRIPTION;

/// The runtime's context, and the running function's frame in the value stack.
pub const CONTEXT: Register = TARGET.registers.context;
pub const FRAME: Register = TARGET.registers.frame;
pub const NATIVE_STACK: Register = TARGET.registers.stack;

/// Scratch registers, which hold nothing from one node to the next.
pub const S0: Register = TARGET.registers.scratch[0];
pub const S1: Register = TARGET.registers.scratch[1];
pub const S2: Register = TARGET.registers.scratch[2];
pub const FLOAT_SCRATCH: Register = TARGET.registers.float_scratch;

/// The allocator's, and so free only around a call of a function, which keeps no register.
pub const T0: Register = TARGET.registers.temporaries[0];
pub const T1: Register = TARGET.registers.temporaries[1];
pub const T2: Register = TARGET.registers.temporaries[2];
/// As those, but it survives a call of Rust.
pub const PRESERVED: Register = TARGET.registers.preserved_temporary;

/// How many arguments a function is entered with.
pub const COUNT: Register = S1;
/// The first result of a function. The tag may be the mark of a signal instead.
pub const TAG: Register = S0;
pub const PAYLOAD: Register = S2;
