//! Calls of Rust. With the trampoline, which is the way in, this is all that follows the target's calling convention.

use smallvec::SmallVec;

use super::moves::move_all;
use super::{Assembly, Output, safepoints};
use crate::helpers::Helper;
use crate::ir::{IntOp, Rep};
use crate::layout;
use crate::masm::{Destination, EQUAL, Label, MacroAssembler, Register, Source, word_at};
use crate::target::{CONTEXT, COUNT, FLOAT_SCRATCH, FRAME, NATIVE_STACK, S0, TARGET};

fn pass(asm: &mut Assembly, args: &[Source], registers: &[Register]) {
    assert!(args.len() <= registers.len(), "every argument has a register");
    move_all(asm, args.iter().copied().zip(registers.iter().map(|&register| register.into())));
}

/// Calls a function of words, from an aligned native stack. It returns a word in `S0`, or a pair in `TAG` and `PAYLOAD`.
pub(super) fn call(asm: &mut Assembly, function: *const (), args: &[Source]) {
    pass(asm, args, TARGET.convention.word_arguments);
    asm.call(Destination::Absolute(function as usize));
}

/// [`call`], for a function that may move the value stack. `FRAME` moves with it.
pub(super) fn call_moving(asm: &mut Assembly, function: *const (), args: &[Source]) {
    call_moving_to(asm, Destination::Absolute(function as usize), args);
}

fn call_moving_to(asm: &mut Assembly, destination: Destination, args: &[Source]) {
    pass(asm, args, TARGET.convention.word_arguments);
    asm.update(IntOp::Sub, FRAME, word_at(CONTEXT, layout::STACK_BASE));
    asm.call(destination);
    asm.update(IntOp::Add, FRAME, word_at(CONTEXT, layout::STACK_BASE));
}

/// Goes to `refused` unless `S0` is the direct entry of a native function, and that may be taken now.
pub(super) fn refuse_entry(asm: &mut Assembly, refused: Label) {
    asm.branch(EQUAL, S0, 0, refused);
    safepoints::jump_if_poll_is_wanted(asm, refused);
}

/// Runs `FRAME`, with its `COUNT` arguments, by the direct entry in `S0`.
pub(super) fn call_entry(asm: &mut Assembly) {
    call_moving_to(asm, Destination::Indirect(S0.into()), &[CONTEXT, FRAME, COUNT].map(Source::from));
}

/// Keeps registers of either kind on the native stack around `emit`.
pub(super) fn saving(asm: &mut Assembly, registers: impl Iterator<Item = Register>, emit: impl FnOnce(&mut Assembly)) {
    let registers: SmallVec<[Register; Register::COUNT]> = registers.collect();
    if registers.is_empty() {
        return emit(asm);
    }
    let room = (registers.len() * size_of::<u64>()).next_multiple_of(TARGET.convention.stack_alignment) as i32;
    let places = registers.iter().zip((0..).step_by(size_of::<u64>()).map(|offset| word_at(NATIVE_STACK, offset)));
    asm.update(IntOp::Sub, NATIVE_STACK, room);
    places.clone().for_each(|(&register, place)| asm.store(place, register));
    emit(asm);
    places.for_each(|(&register, place)| asm.load(register, place));
    asm.update(IntOp::Add, NATIVE_STACK, room);
}

/// Calls a helper, and keeps the live registers. A second result is left in `PAYLOAD`.
pub fn call_helper(asm: &mut Assembly, helper: Helper, args: &[Source], output: Output) {
    let (convention, is_float) = (&TARGET.convention, helper.rep() == Rep::Float);
    let function = helper.address() as *const ();
    asm.note_call_out();
    saving(asm, output.live.iter().filter(|register| !convention.preserved.contains(register)), |asm| {
        // A helper takes floats only if that is all that it takes.
        if is_float {
            pass(asm, args, convention.float_arguments);
            asm.call(Destination::Absolute(helper.address()));
            // The result's register may be among those that are about to be restored.
            asm.load(FLOAT_SCRATCH, convention.float_result);
        } else if helper == Helper::Gather {
            call_moving(asm, function, args);
        } else {
            call(asm, function, args);
        }
    });
    asm.note_return_from_call();
    output.set(asm, if is_float { FLOAT_SCRATCH } else { S0 });
}
