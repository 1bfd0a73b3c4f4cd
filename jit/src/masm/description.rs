//! What the layers above need to know of a processor and its system, as data.

use super::Register;

pub struct Description {
    pub registers: RegisterFile,
    pub convention: Convention,
    pub code: CodeRules,
    /// Whether this processor rounds a float up or down in one instruction. If not, `Op::Round` may not be built.
    pub can_round: fn() -> bool,
    /// The words in a vector of this processor: 2 or 4.
    pub vector_lanes: fn() -> u8,
    /// Gives a line for each instruction, with its offset.
    #[cfg(feature = "disassembler")]
    pub disassemble: fn(&[u8]) -> String,
}

/// What each register is for.
pub struct RegisterFile {
    /// Those from this number on hold floats.
    pub first_float: u8,
    /// What the allocator hands out, in its order of preference. Those that the convention preserves come first.
    pub words: &'static [Register],
    pub floats: &'static [Register],
    /// These two are fixed in compiled code. The convention preserves them.
    pub context: Register,
    pub frame: Register,
    /// The native stack pointer.
    pub stack: Register,
    /// Never allocated. The first and the last are those in which the convention returns a pair of words.
    pub scratch: [Register; 3],
    /// Never allocated, nor used for an argument.
    pub float_scratch: Register,
    /// Some of `words`, for routines that run while the allocator has nothing in registers, or that save them first.
    pub temporaries: [Register; 3],
    /// One more of those, which the convention preserves.
    pub preserved_temporary: Register,
}

impl RegisterFile {
    pub fn is_float(&self, register: Register) -> bool {
        register.0 >= self.first_float
    }
}

/// How `extern "C"` functions are called.
pub struct Convention {
    pub word_arguments: &'static [Register],
    pub float_arguments: &'static [Register],
    pub float_result: Register,
    /// What a callee keeps. The number of words among them is even.
    pub preserved: &'static [Register],
    /// What the native stack pointer is a multiple of at a call.
    pub stack_alignment: usize,
}

/// How code is placed in memory and linked.
pub struct CodeRules {
    /// What the address of a function should be a multiple of.
    pub alignment: usize,
    /// How many bytes a relocated call can span.
    pub call_reach: usize,
    /// Makes the call or jump that starts `code` go to `distance` bytes from its own start.
    pub relocate: fn(code: &mut [u8], distance: isize),
    /// Makes the processor fetch what has just been written at the address where it will run.
    pub flush: fn(code: &[u8]),
}
