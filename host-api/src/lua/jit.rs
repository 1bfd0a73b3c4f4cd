//! Controlling the JIT, and asking what it has done. This is the only file that knows whether there is one.

use std::cell::RefCell;
use std::fmt;

use crate::{Lua, MaybeSend, Result};

/// What is compiled to machine code. Scripts behave the same in each mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JitMode {
    /// Nothing: the interpreter runs everything.
    Off,
    /// Functions and loops that have become hot.
    Tiered,
    /// Each function, before its first call. This is for testing.
    Eager,
}

impl JitMode {
    /// The modes that this platform has.
    pub const AVAILABLE: &[Self] = backend::MODES;
}

/// `Tiered` where there is a JIT, and otherwise `Off`.
impl Default for JitMode {
    fn default() -> Self {
        if Self::AVAILABLE.contains(&Self::Tiered) { Self::Tiered } else { Self::Off }
    }
}

/// A stage of compilation that can be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JitStage {
    /// The optimised intermediate form.
    Ir,
    /// The machine code.
    Asm,
}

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

impl Lua {
    /// Chooses what is compiled from now on. Where there is no JIT, only [`JitMode::Off`] is accepted.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// lua.set_jit_mode(perilune::JitMode::Off)?;
    /// lua.load("for _ = 1, 100000 do end").exec()?;
    /// assert_eq!(lua.jit_stats().compiled_functions, 0);
    /// # perilune::Result::Ok(())
    /// ```
    pub fn set_jit_mode(&self, mode: JitMode) -> Result<()> {
        backend::set_mode(self.0.enter()?.context(), mode)
    }

    /// What the JIT has done so far.
    pub fn jit_stats(&self) -> JitStats {
        self.0.enter_to_call().map_or_else(|_| JitStats::default(), |session| backend::stats(session.context()))
    }

    /// Gives `sink` the text of `stage` for each compilation from now on. The sink cannot use this runtime.
    pub fn set_jit_dump(&self, stage: JitStage, sink: impl FnMut(&str) + MaybeSend + 'static) -> Result<()> {
        let session = self.0.enter()?;
        let sink = session.lodge(RefCell::new(sink));
        backend::set_dump(
            session.context(),
            stage,
            Box::new(move |text| {
                if let Some(sink) = sink.upgrade() {
                    sink.session().isolate(|| sink.data().borrow_mut()(text));
                }
            }),
        )
    }
}

pub(super) use backend::tune;

type Sink = Box<dyn FnMut(&str)>;

#[cfg(all(target_arch = "x86_64", unix))]
mod backend {
    use perilune_jit::{Mode, Stage};
    use perilune_vm::Context;

    use super::{CompiledUnit, ExitCount, JitMode, JitStage, JitStats, Result, Sink};

    pub(super) const MODES: &[JitMode] = &[JitMode::Off, JitMode::Tiered, JitMode::Eager];

    pub(super) fn set_mode(context: &mut Context, mode: JitMode) -> Result<()> {
        let mode = match mode {
            JitMode::Off => Mode::Off,
            JitMode::Tiered => Mode::Tiered,
            JitMode::Eager => Mode::Eager,
        };
        perilune_jit::set_mode(context, mode);
        Ok(())
    }

    pub(super) fn set_dump(context: &mut Context, stage: JitStage, sink: Sink) -> Result<()> {
        perilune_jit::set_dump(context, if stage == JitStage::Ir { Stage::Ir } else { Stage::Asm }, sink);
        Ok(())
    }

    pub(in crate::lua) use perilune_jit::tune;

    pub(super) fn stats(context: &Context) -> JitStats {
        let stats = perilune_jit::stats(context);
        let unit = |perilune_jit::CompiledUnit { chunk, line, is_loop, inlined_calls, code_bytes }| CompiledUnit {
            chunk,
            line,
            is_loop,
            inlined_calls,
            code_bytes,
        };
        let exit = |perilune_jit::ExitCount { chunk, line, reason, count }| ExitCount { chunk, line, reason, count };
        JitStats {
            compiled_functions: stats.compiled_functions,
            mapped_bytes: stats.mapped_bytes,
            units: stats.units.into_iter().map(unit).collect(),
            exits: stats.exits.into_iter().map(exit).collect(),
            discarded: stats.discarded,
        }
    }
}

#[cfg(not(all(target_arch = "x86_64", unix)))]
mod backend {
    use perilune_vm::Context;

    use super::{JitMode, JitStage, JitStats, Result, Sink};
    use crate::Error;

    pub(super) const MODES: &[JitMode] = &[JitMode::Off];

    pub(super) fn set_mode(_: &mut Context, mode: JitMode) -> Result<()> {
        if mode == JitMode::Off { Ok(()) } else { Err(Error::JitUnavailable) }
    }

    pub(super) fn set_dump(_: &mut Context, _: JitStage, _: Sink) -> Result<()> {
        Err(Error::JitUnavailable)
    }

    pub(in crate::lua) fn tune(_: &mut Context, _: &str, _: u32) -> bool {
        false
    }

    pub(super) fn stats(_: &Context) -> JitStats {
        JitStats::default()
    }
}
