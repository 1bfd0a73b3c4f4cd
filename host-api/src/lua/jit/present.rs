//! The back end where there is a JIT.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use perilune_jit::{Attempts, Mode, Stage};
use perilune_vm::Context;
use perilune_vm::profile::Sampled;

use super::{CompiledUnit, ExitCount, FunctionCost, JitMode, JitStage, JitStats, Result, Sink};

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
    if stage == JitStage::Asm && !cfg!(feature = "disassembler") {
        return Err(crate::Error::runtime("showing machine code needs the feature `disassembler`"));
    }
    perilune_jit::set_dump(context, if stage == JitStage::Ir { Stage::Ir } else { Stage::Asm }, sink);
    Ok(())
}

pub(in crate::lua) use perilune_jit::tune;

pub(super) fn stats(context: &mut Context) -> JitStats {
    let stats = perilune_jit::stats(context);
    let unit = |perilune_jit::CompiledUnit { chunk, line, is_loop, inlined_calls, code_bytes }| CompiledUnit {
        chunk,
        line,
        is_loop,
        inlined_calls,
        code_bytes,
    };
    let costs = costs(context, &stats.attempts);
    let mut counts = BTreeMap::<_, u64>::new();
    stats.exits.iter().for_each(|exit| *counts.entry(&exit.function).or_default() += exit.count);
    let exit = |perilune_jit::ExitCount { chunk, line, reason, count, function }: &perilune_jit::ExitCount| {
        let time = costs.get(function).map(FunctionCost::time).unwrap_or_default();
        let time = time.mul_f64(*count as f64 / counts[function] as f64);
        ExitCount { chunk: chunk.clone(), line: *line, reason, count: *count, time }
    };
    let mut exits: Vec<_> = stats.exits.iter().map(exit).collect();
    exits.sort_by_key(|exit| Reverse(exit.time));
    let mut costs: Vec<_> = costs.into_values().filter(|cost| !cost.time().is_zero()).collect();
    costs.sort_by_key(|cost| Reverse(cost.time()));
    JitStats {
        compiled_functions: stats.compiled_functions,
        mapped_bytes: stats.mapped_bytes,
        units: stats.units.into_iter().map(unit).collect(),
        costs,
        exits,
        discarded: stats.discarded,
    }
}

/// What the JIT and a running profile know of each function, by its chunk and first line.
fn costs(context: &mut Context, attempts: &BTreeMap<(String, u32), Attempts>) -> BTreeMap<(String, u32), FunctionCost> {
    let new = |(chunk, line): &(String, u32)| FunctionCost { chunk: chunk.clone(), line: *line, ..Default::default() };
    let cost = |(function, &Attempts { count, time, refusal }): (&(String, u32), _)| {
        (function.clone(), FunctionCost { compiling: time, attempts: count, refusal, ..new(function) })
    };
    let mut costs: BTreeMap<_, _> = attempts.iter().map(cost).collect();
    for sampled in context.samples().iter().flat_map(|samples| &samples.functions) {
        if let Sampled::Script(function) = sampled {
            let key = (String::from_utf8_lossy(&function.chunk).into_owned(), function.first_line);
            costs.entry(key).or_insert_with_key(new).interpreting += function.interpreted;
        }
    }
    costs
}
