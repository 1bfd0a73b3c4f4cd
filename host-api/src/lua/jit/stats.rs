//! What the JIT has done.

use std::fmt;
use std::time::Duration;

use crate::profile::milliseconds;

/// How many functions the report starts with.
const REPORTED_COSTS: usize = 10;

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
    /// Its share, by that count, of the [`FunctionCost`] of the function that was left.
    pub time: Duration,
}

/// The time that one function has spent outside compiled code.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FunctionCost {
    /// The name of the chunk.
    pub chunk: String,
    /// Where the function is defined.
    pub line: u32,
    /// How long the interpreter has run it. This is measured only [during a profile](crate::Lua::start_profile).
    pub interpreting: Duration,
    /// How long the JIT has worked on it and its loops.
    pub compiling: Duration,
    /// How often.
    pub attempts: u32,
    /// Why it could not be compiled, if it once could not.
    pub refusal: Option<&'static str>,
}

impl FunctionCost {
    /// The sum of its times.
    pub fn time(&self) -> Duration {
        self.interpreting + self.compiling
    }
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
    /// What each function has cost, the most first.
    pub costs: Vec<FunctionCost>,
    /// The exits, the costliest first.
    pub exits: Vec<ExitCount>,
    /// Why code was thrown away or refused, and how often.
    pub discarded: Vec<(&'static str, u64)>,
}

impl fmt::Display for JitStats {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "compiled functions: {} ({} KiB mapped)", self.compiled_functions, self.mapped_bytes / 1024)?;
        if !self.costs.is_empty() {
            write!(
                out,
                "\ntime outside compiled code:\n{:>14}  {:>12}  {:>8}",
                "interpreted ms", "compiling ms", "attempts"
            )?;
        }
        for FunctionCost { chunk, line, interpreting, compiling, attempts, refusal } in
            self.costs.iter().take(REPORTED_COSTS)
        {
            let [interpreting, compiling] = [*interpreting, *compiling].map(milliseconds);
            write!(out, "\n{interpreting:>14.1}  {compiling:>12.1}  {attempts:>8}  function at {chunk}:{line}")?;
            refusal.iter().try_for_each(|refusal| write!(out, ": {refusal}"))?;
        }
        write!(out, "\nexits to the interpreter: {}", self.exits.iter().map(|exit| exit.count).sum::<u64>())?;
        if !self.exits.is_empty() {
            write!(out, "\n{:>10}  {:>7}", "ms", "count")?;
        }
        for ExitCount { chunk, line, reason, count, time } in &self.exits {
            write!(out, "\n{:>10.1}  {count:>7}  {chunk}:{line}: {reason}", milliseconds(*time))?;
        }
        write!(out, "\ndiscarded or refused: {}", self.discarded.iter().map(|(_, count)| count).sum::<u64>())?;
        self.discarded.iter().try_for_each(|(reason, count)| write!(out, "\n{count:>10}  {reason}"))?;
        if !self.units.is_empty() {
            write!(out, "\ncompilations:\n{:>10}  {:>7}", "bytes", "inlined")?;
        }
        self.units.iter().try_for_each(|CompiledUnit { chunk, line, is_loop, inlined_calls, code_bytes }| {
            let kind = if *is_loop { "loop" } else { "function" };
            write!(out, "\n{code_bytes:>10}  {inlined_calls:>7}  {kind} at {chunk}:{line}")
        })
    }
}
