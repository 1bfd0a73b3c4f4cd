//! The AArch64 target: its description, instruction selection and encoding. It knows nothing of the runtime.
//!
//! General registers have the processor's numbers, and `v0` to `v31` follow them. The code never touches `x18`, which belongs
//! to the system, nor `x29`, which keeps the chain of frame records whole. `sp` only ever moves by a multiple of 16.

/// Assembles with dynasm.
macro_rules! asm {
    ($code:expr $(; $($line:tt)*)?) => {{
        #[allow(unused_imports)]
        use dynasmrt::{DynasmApi, DynasmLabelApi};
        dynasm::dynasm!($code ; .arch aarch64 $(; $($line)*)?)
    }};
}

mod arithmetic;
mod assembler;
mod conditions;
mod constants;
#[cfg(feature = "disassembler")]
mod disassemble;
mod select;
mod transfers;
mod vectors;

pub use assembler::Assembler;
use dynasmrt::cache_control;

use crate::masm::{CodeRules, Convention, Description, Register, RegisterFile, registers};

const fn x(number: u8) -> Register {
    Register(number)
}

const fn v(number: u8) -> Register {
    Register(32 + number)
}

/// The number 31 is one or the other, by the instruction.
const SP: Register = x(31);
const ZERO: Register = x(31);

/// The assembler's own registers, for what x86-64 has as part of one instruction. Only [`constants`] writes the last.
const VALUE: Register = x(15);
const ADDRESS: Register = x(16);
const CONSTANT: Register = x(17);
/// The selector's, for float operands that are in no register.
const LEFT_FLOAT: Register = v(30);
const RIGHT_FLOAT: Register = v(31);

/// The convention is Arm's procedure call standard. Apple's differs only in what compiled code does not use.
pub const DESCRIPTION: Description = Description {
    registers: RegisterFile {
        first_float: v(0).0,
        words: registers![x[19 20 21 22 23 24 25 26 3 4 5 6 7 8 9 10 11 12 13 14]],
        floats: registers![v[8 9 10 11 12 13 14 15 0 1 2 3 4 5 6 7 16 17 18 19 20 21 22 23 24 25 26 27 28 29]],
        vectors: registers![v[0 2 4 6 8 10 12 14 16 18 20 22 24 26 28]],
        context: x(28),
        frame: x(27),
        stack: SP,
        scratch: [x(0), x(2), x(1)],
        float_scratch: RIGHT_FLOAT,
        temporaries: [x(3), x(4), x(5)],
        preserved_temporary: x(19),
    },
    convention: Convention {
        word_arguments: registers![x[0 1 2 3 4 5 6 7]],
        float_arguments: registers![v[0 1]],
        float_result: v(0),
        callee: x(8),
        preserved: registers![x[19 20 21 22 23 24 25 26 27 28], v[8 9 10 11 12 13 14 15]],
        stack_alignment: 16,
        shadow_bytes: 0,
        has_pairs_in_memory: false,
    },
    code: CodeRules {
        // A cache line.
        alignment: 64,
        call_reach: assembler::CALL_REACH,
        relocate: assembler::relocate,
        flush: |code| {
            cache_control::synchronize_icache(code);
            cache_control::prepare_for_execution(code);
        },
    },
    can_round: || true,
    vector_lanes: || vectors::MOST_LANES,
    needs_register: Some(select::needs_register),
    #[cfg(feature = "disassembler")]
    disassemble: disassemble::disassemble,
};

fn is_float(register: Register) -> bool {
    DESCRIPTION.registers.is_float(register)
}

/// The number by which an instruction names a register of either kind.
impl From<Register> for u8 {
    fn from(register: Register) -> Self {
        register.0 % 32
    }
}
