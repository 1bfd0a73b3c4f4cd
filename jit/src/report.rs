//! What the JIT tells its host.

/// A stage of compilation that can be printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Ir,
    Asm,
}

/// One compilation.
#[derive(Clone, Debug)]
pub struct CompiledUnit {
    pub chunk: String,
    /// Where the function is defined, or the loop that it is entered at.
    pub line: u32,
    pub is_loop: bool,
    pub inlined_calls: u32,
    pub code_bytes: usize,
}

/// How often compiled code was left at one line for one reason.
#[derive(Clone, Debug)]
pub struct ExitCount {
    pub chunk: String,
    pub line: u32,
    pub reason: &'static str,
    pub count: u64,
}

/// What has been compiled, and why code was left.
#[derive(Clone, Debug, Default)]
pub struct Stats {
    /// How many compilations there have been, of functions and of loops.
    pub compiled_functions: usize,
    /// The bytes of executable memory that are mapped.
    pub mapped_bytes: usize,
    /// The most recent compilations, oldest first.
    pub units: Vec<CompiledUnit>,
    /// The most frequent first.
    pub exits: Vec<ExitCount>,
    /// How much code was thrown away or refused, and why.
    pub discarded: Vec<(&'static str, u64)>,
}
