//! What the JIT has done.

use std::fmt;

/// One compilation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompiledUnit {
    /// The name of the chunk.
    pub chunk: String,
    /// Where the function is defined, or where the loop is.
    pub line: u32,
    /// Whether the code is entered in a loop that was already running.
    pub is_loop: bool,
    /// How many calls were inlined.
    pub inlined_calls: u32,
    /// The size of the machine code.
    pub code_bytes: usize,
}

/// How often compiled code was left for the interpreter, at one line and for one reason.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExitCount {
    /// The name of the chunk.
    pub chunk: String,
    /// The line.
    pub line: u32,
    /// The assumption that failed.
    pub reason: &'static str,
    /// How often.
    pub count: u64,
}

/// What has been compiled, and why code was left. It shows as a report.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JitStats {
    /// How many compilations there have been, of functions and of loops.
    pub compiled_functions: usize,
    /// The bytes of executable memory that are mapped.
    pub mapped_bytes: usize,
    /// The most recent compilations, oldest first.
    pub units: Vec<CompiledUnit>,
    /// The exits, most frequent first.
    pub exits: Vec<ExitCount>,
    /// Why code was thrown away or refused, and how often.
    pub discarded: Vec<(&'static str, u64)>,
}

impl fmt::Display for JitStats {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "compiled functions: {} ({} KiB mapped)", self.compiled_functions, self.mapped_bytes / 1024)?;
        if !self.units.is_empty() {
            write!(out, "\n{:>10}  {:>7}  code", "bytes", "inlined")?;
        }
        for CompiledUnit { chunk, line, is_loop, inlined_calls, code_bytes } in &self.units {
            let kind = if *is_loop { "loop" } else { "function" };
            write!(out, "\n{code_bytes:>10}  {inlined_calls:>7}  {kind} at {chunk}:{line}")?;
        }
        write!(out, "\nexits to the interpreter: {}", self.exits.iter().map(|exit| exit.count).sum::<u64>())?;
        for ExitCount { chunk, line, reason, count } in &self.exits {
            write!(out, "\n{count:>10}  {chunk}:{line}: {reason}")?;
        }
        write!(out, "\ndiscarded or refused: {}", self.discarded.iter().map(|(_, count)| count).sum::<u64>())?;
        self.discarded.iter().try_for_each(|(reason, count)| write!(out, "\n{count:>10}  {reason}"))
    }
}
