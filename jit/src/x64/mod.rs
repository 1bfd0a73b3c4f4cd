//! The x86-64 target: its description, instruction selection and encoding. It knows nothing of the runtime.
//!
//! General registers have the processor's numbers, and `xmm0` to `xmm15` follow them.

/// Assembles with dynasm.
macro_rules! asm {
    ($code:expr $(; $($line:tt)*)?) => {{
        #[allow(unused_imports)]
        use dynasmrt::{DynasmApi, DynasmLabelApi};
        dynasm::dynasm!($code ; .arch x64 $(; $($line)*)?)
    }};
}

mod assembler;
mod conditions;
#[cfg(feature = "disassembler")]
mod disassemble;
mod encode;
mod select;
mod vectors;

pub use assembler::Assembler;

use crate::masm::{CodeRules, Convention, Description, Register, RegisterFile, registers};

const RAX: Register = Register(0);
const RCX: Register = Register(1);
const RDX: Register = Register(2);
const RBX: Register = Register(3);
const RSP: Register = Register(4);
const RBP: Register = Register(5);
const RSI: Register = Register(6);
const RDI: Register = Register(7);
const XMM0: Register = xmm(0);
/// The selector keeps these two for itself.
const XMM14: Register = xmm(14);
const XMM15: Register = xmm(15);

const fn r(number: u8) -> Register {
    Register(number)
}

const fn xmm(number: u8) -> Register {
    Register(16 + number)
}

const SYSTEM_V: Convention = Convention {
    word_arguments: registers![RDI, RSI, RDX, RCX, r[8 9]],
    float_arguments: registers![xmm[0 1]],
    float_result: XMM0,
    callee: RAX,
    preserved: registers![RBX, RBP, r[12 13 14 15]],
    stack_alignment: 16,
    shadow_bytes: 0,
    has_pairs_in_memory: false,
};

const WINDOWS: Convention = Convention {
    word_arguments: registers![RCX, RDX, r[8 9]],
    preserved: registers![RBX, RBP, RSI, RDI, r[12 13 14 15], xmm[6 7 8 9 10 11 12 13 14 15]],
    shadow_bytes: 32,
    has_pairs_in_memory: true,
    ..SYSTEM_V
};

const FLOATS: &[Register] = match cfg!(windows) {
    true => registers![xmm[6 7 8 9 10 11 12 13 0 1 2 3 4 5]],
    false => registers![xmm[0 1 2 3 4 5 6 7 8 9 10 11 12 13]],
};

pub const DESCRIPTION: Description = Description {
    registers: RegisterFile {
        first_float: XMM0.0,
        words: registers![RBX, RBP, r[12 13], RSI, RDI, r[8 9 10 11]],
        floats: FLOATS,
        vectors: FLOATS,
        context: r(15),
        frame: r(14),
        stack: RSP,
        scratch: [RAX, RCX, RDX],
        float_scratch: XMM15,
        temporaries: [RSI, RDI, r(8)],
        preserved_temporary: RBX,
    },
    convention: if cfg!(windows) { WINDOWS } else { SYSTEM_V },
    code: CodeRules {
        // A cache line.
        alignment: 64,
        call_reach: i32::MAX as usize,
        relocate: assembler::relocate,
        // The processor keeps its caches coherent.
        flush: |_| {},
    },
    can_round: || std::arch::is_x86_feature_detected!("sse4.1"),
    vector_lanes: vectors::lanes,
    needs_register: None,
    #[cfg(feature = "disassembler")]
    disassemble: disassemble::disassemble,
};

fn is_float(register: Register) -> bool {
    DESCRIPTION.registers.is_float(register)
}
