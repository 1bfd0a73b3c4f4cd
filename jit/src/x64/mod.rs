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

use crate::masm::{CodeRules, Convention, Description, Register, RegisterFile};

macro_rules! registers {
    ($($name:ident $number:literal)*) => {
        $(const $name: Register = Register($number);)*
    };
}

registers! {
    RAX 0 RCX 1 RDX 2 RBX 3 RSP 4 RBP 5 RSI 6 RDI 7 R8 8 R9 9 R10 10 R11 11 R12 12 R13 13 R14 14 R15 15
    XMM0 16 XMM1 17 XMM14 30 XMM15 31
}

/// All below `xmm14`, which the selector keeps for itself.
const ALLOCATED_FLOATS: [Register; 14] = {
    let (mut registers, mut index) = ([XMM0; 14], 0);
    while index < registers.len() {
        registers[index].0 += index as u8;
        index += 1;
    }
    registers
};

/// x86-64 under the System V calling convention.
pub const SYSTEM_V: Description = Description {
    registers: RegisterFile {
        first_float: XMM0.0,
        words: &[RBX, RBP, R12, R13, RSI, RDI, R8, R9, R10, R11],
        floats: &ALLOCATED_FLOATS,
        context: R15,
        frame: R14,
        stack: RSP,
        scratch: [RAX, RCX, RDX],
        float_scratch: XMM15,
        temporaries: [RSI, RDI, R8],
        preserved_temporary: RBX,
    },
    convention: Convention {
        word_arguments: &[RDI, RSI, RDX, RCX, R8, R9],
        float_arguments: &[XMM0, XMM1],
        float_result: XMM0,
        preserved: &[RBX, RBP, R12, R13, R14, R15],
        stack_alignment: 16,
    },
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
    #[cfg(feature = "disassembler")]
    disassemble: disassemble::disassemble,
};

fn is_float(register: Register) -> bool {
    SYSTEM_V.registers.is_float(register)
}
