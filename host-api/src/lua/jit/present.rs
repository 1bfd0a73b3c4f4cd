//! The back end where there is a JIT.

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
