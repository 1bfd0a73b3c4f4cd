//! The loop around a vectorised body. It takes every register.

use super::{Assembly, moves, safepoints};
use crate::ir::{IntOp, Kernel, Stream, VectorOp, VectorStep};
use crate::masm::{ABOVE_EQUAL, BELOW, MacroAssembler, Memory, NOT_EQUAL, Register, Size, Source, Vectors};
use crate::target::{PAYLOAD, S0, S1, S2, TARGET};

/// The iterations that are done, their negation, and how many may be.
const DONE: Register = S0;
const NEGATED: Register = S1;
const LIMIT: Register = S2;

fn vector(number: usize) -> Register {
    TARGET.registers.vectors[number]
}

/// The lowest address that the current group of iterations accesses.
fn group(stream: Stream, lanes: u8, size: Size) -> Memory {
    let (index, lowest) = if stream.stride > 0 { (DONE, 0) } else { (NEGATED, i32::from(lanes) - 1) };
    let (base, offset) = (TARGET.registers.words[stream.pointer], stream.offset + lowest * i32::from(stream.stride));
    Memory { size, base, index: Some((index, stream.stride.unsigned_abs())), offset }
}

/// The tags of the current group as one integer, and what that is when they are all `tag`.
fn tags(stream: Stream, lanes: u8, tag: u8) -> (Memory, i32) {
    let (size, ones) = if lanes == 2 { (Size::U16, 0x0101) } else { (Size::U32, 0x0101_0101) };
    (group(stream, lanes, size), ones * i32::from(tag))
}

/// Runs a kernel on the operands of an `Op::Vector`. It leaves the iterations done in `S0`, and the sum in `PAYLOAD`.
pub fn run_kernel(asm: &mut Assembly, kernel: &Kernel, operands: &[Source]) {
    let (lanes, pointers) = (kernel.lanes, &TARGET.registers.words[..kernel.pointers]);
    let splats = kernel.splats.iter().map(|&splat| vector(splat));
    let registers = [LIMIT].into_iter().chain(pointers.iter().copied()).chain(splats.clone());
    moves::move_all(asm, operands.iter().copied().zip(registers.map(Source::from)));
    splats.for_each(|splat| asm.splat(lanes, splat));
    let sum = kernel.sum.map(|vectors| vectors.map(vector));
    if let Some([sum, _]) = sum {
        asm.compute_vector(lanes, VectorOp::Int(IntOp::Xor), sum, [sum; 2]);
    }
    let (again, stop) = (asm.label(), asm.label());
    asm.load(DONE, 0);
    asm.load(NEGATED, 0);
    asm.update(IntOp::And, LIMIT, -i32::from(lanes));
    asm.branch(ABOVE_EQUAL, DONE, LIMIT, stop);
    asm.align();
    asm.bind(again);
    safepoints::jump_if_poll_is_wanted(asm, stop);
    for &(stream, tag) in &kernel.expected_tags {
        let (memory, expected) = tags(stream, lanes, tag);
        asm.branch(NOT_EQUAL, memory, expected, stop);
    }
    kernel.steps.iter().for_each(|&step| run_step(asm, lanes, step));
    if let Some([sum, next]) = sum {
        asm.copy_vector(lanes, sum, next);
    }
    asm.update(IntOp::Sub, NEGATED, i32::from(lanes));
    asm.update(IntOp::Add, DONE, i32::from(lanes));
    asm.branch(BELOW, DONE, LIMIT, again);
    asm.bind(stop);
    if let Some([sum, _]) = sum {
        asm.add_lanes(lanes, PAYLOAD, sum);
    }
    asm.leave_vectors(lanes);
}

fn run_step(asm: &mut Assembly, lanes: u8, step: VectorStep) {
    match step {
        VectorStep::Load(result, stream) => asm.load_vector(lanes, vector(result), group(stream, lanes, Size::Word)),
        VectorStep::Store(stream, value) => asm.store_vector(lanes, group(stream, lanes, Size::Word), vector(value)),
        VectorStep::StoreTags(stream, tag) => {
            let (memory, tags) = tags(stream, lanes, tag);
            asm.store(memory, tags);
        }
        VectorStep::Compute(op, result, operands) => {
            asm.compute_vector(lanes, op, vector(result), operands.map(vector))
        }
    }
}
