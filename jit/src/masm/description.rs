//! What the layers above need to know of a processor and its system, as data.

use super::Register;
use crate::ir::Op;

/// A list of registers. `kind[1 2]` stands for `kind(1), kind(2)`.
macro_rules! registers {
    (@ [$($done:expr),*]) => { &[$($done),*] };
    (@ [$($done:expr),*] $kind:ident[$($number:literal)*] $(, $($rest:tt)*)?) => {
        registers!(@ [$($done,)* $($kind($number)),*] $($($rest)*)?)
    };
    (@ [$($done:expr),*] $name:ident $(, $($rest:tt)*)?) => { registers!(@ [$($done,)* $name] $($($rest)*)?) };
    ($($list:tt)*) => { registers!(@ [] $($list)*) };
}
pub(crate) use registers;

pub struct Description {
    pub registers: RegisterFile,
    pub convention: Convention,
    pub code: CodeRules,
    /// Whether this processor rounds a float up or down in one instruction. If not, `Op::Round` may not be built.
    pub can_round: fn() -> bool,
    /// The words in a vector of this processor: 2 or 4.
    pub vector_lanes: fn() -> u8,
    /// `None` if instructions can take nearly any constant, in themselves or from memory.
    pub needs_register: Option<ConstantTest>,
    #[cfg(feature = "disassembler")]
    pub disassemble: Disassembler,
}

/// Says whether a node takes an instruction more if the operand at some index is a constant with these bits.
pub type ConstantTest = fn(Op, usize, u64) -> bool;

/// Gives the text and the length of the instruction that starts some code.
#[cfg(feature = "disassembler")]
pub type Disassembler = fn(&[u8]) -> Option<(String, usize)>;

/// What each register is for.
pub struct RegisterFile {
    /// Those from this number on hold floats.
    pub first_float: u8,
    /// What the allocator hands out, in its order of preference. Those that the convention preserves come first.
    pub words: &'static [Register],
    pub floats: &'static [Register],
    /// Those of `floats` that stand for a kernel's vectors.
    pub vectors: &'static [Register],
    /// These two are fixed in compiled code. The convention preserves them.
    pub context: Register,
    pub frame: Register,
    /// The native stack pointer.
    pub stack: Register,
    /// Never allocated. The convention returns a word in the first, and any pair of words in the first and the last.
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
    /// Has the address of a function while its arguments are put in place.
    pub callee: Register,
    /// What a callee keeps. Of a float register that may be two lanes.
    pub preserved: &'static [Register],
    /// What the native stack pointer is a multiple of at a call.
    pub stack_alignment: usize,
    /// What a caller leaves to the callee at the top of the native stack. Arguments that have no register follow.
    pub shadow_bytes: usize,
    /// Whether a pair of words is passed as its address, and returned at an address that comes before the arguments.
    pub has_pairs_in_memory: bool,
}

/// How code is placed in memory and linked.
pub struct CodeRules {
    /// What the address of a function should be a multiple of.
    pub alignment: usize,
    /// How many bytes a relocated call can span.
    pub call_reach: usize,
    /// Makes the call or jump that starts `code` go to `distance` bytes from its own start.
    pub relocate: fn(code: &mut [u8], distance: isize),
    /// Makes this thread's processor fetch what has just been written at the address where it will run.
    pub flush: fn(code: &[u8]),
}
