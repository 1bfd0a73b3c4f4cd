//! Calls of Rust, and the way in from it. This is all that follows the target's calling convention.

use perilune_vm::compiled::RawResult;
use smallvec::SmallVec;

use super::convention::{Placement, pair_at};
use super::moves::{move_all, move_one};
use super::{Assembly, Output, safepoints};
use crate::foreign::{Foreign, Signature};
use crate::helpers::Helper;
use crate::ir::{IntOp, Rep};
use crate::masm::{Destination, EQUAL, Label, MacroAssembler, Memory, Register, Source, Vectors, word_at};
use crate::target::{CONTEXT, COUNT, FLOAT_SCRATCH, FRAME, NATIVE_STACK, PAYLOAD, S0, TAG, TARGET};
use crate::{gates, layout};

/// Whether a function may move the value stack. `FRAME` then moves with it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stack {
    Stays,
    MayMove,
}

/// Calls a function of words, from an aligned native stack. It returns a word in `S0`, or a pair in `TAG` and `PAYLOAD`.
pub(super) fn call(asm: &mut Assembly, function: Foreign, args: &[Source]) {
    call_at(asm, Source::pointer(function.address), function.signature, args, Stack::Stays);
}

/// [`call`], for a function that may move the value stack.
pub(super) fn call_moving(asm: &mut Assembly, function: Foreign, args: &[Source]) {
    call_at(asm, Source::pointer(function.address), function.signature, args, Stack::MayMove);
}

fn call_at(asm: &mut Assembly, address: Source, signature: Signature, args: &[Source], stack: Stack) {
    let Placement { words, addresses, result, bytes } = Placement::of(signature);
    assert_eq!(args.len(), words.len(), "the arguments are those of the function");
    let addresses = addresses.into_iter().chain(result).map(|(offset, to)| (Source::Address(NATIVE_STACK, offset), to));
    let mut moves: SmallVec<[_; 8]> = args.iter().copied().zip(words).chain(addresses).collect();
    let destination = if let Source::Word(address) = address {
        Destination::Absolute(address as usize)
    } else {
        moves.push((address, TARGET.convention.callee.into()));
        Destination::Indirect(TARGET.convention.callee.into())
    };
    with_room(asm, bytes, |asm| {
        pass(asm, moves);
        if stack == Stack::MayMove {
            asm.update(IntOp::Sub, FRAME, word_at(CONTEXT, layout::STACK_BASE));
        }
        asm.call(destination);
        if stack == Stack::MayMove {
            asm.update(IntOp::Add, FRAME, word_at(CONTEXT, layout::STACK_BASE));
        }
        if let Some((offset, _)) = result {
            let [tag, payload] = pair_at(word_at(NATIVE_STACK, offset));
            asm.load(TAG, tag);
            asm.load(PAYLOAD, payload);
        }
    });
}

/// Moves arguments to their places. No argument is in `S0` if another has to go through it, from memory to memory.
fn pass(asm: &mut Assembly, mut moves: SmallVec<[(Source, Source); 8]>) {
    while let Some(index) = moves.iter().position(|(_, to)| matches!(to, Source::Memory(_))) {
        let (from, to) = moves.remove(index);
        assert!(matches!(from, Source::Register(_)) || moves.iter().all(|&(from, _)| from != S0.into()));
        move_one(asm, from, to);
    }
    move_all(asm, moves);
}

/// Takes so many bytes of the native stack around `emit`.
fn with_room(asm: &mut Assembly, bytes: i32, emit: impl FnOnce(&mut Assembly)) {
    if bytes == 0 {
        return emit(asm);
    }
    asm.update(IntOp::Sub, NATIVE_STACK, bytes);
    emit(asm);
    asm.update(IntOp::Add, NATIVE_STACK, bytes);
}

/// Goes to `refused` unless `S0` is the direct entry of a native function, and that may be taken now.
pub(super) fn refuse_entry(asm: &mut Assembly, refused: Label) {
    asm.branch(EQUAL, S0, 0, refused);
    safepoints::jump_if_poll_is_wanted(asm, refused);
}

/// Runs `FRAME`, with its `COUNT` arguments, by the direct entry in `S0`.
pub(super) fn call_entry(asm: &mut Assembly) {
    call_at(asm, S0.into(), gates::ENTRY, &[CONTEXT, FRAME, COUNT].map(Source::from), Stack::MayMove);
}

/// Keeps registers of either kind on the native stack around `emit`, which is told how many bytes they take.
pub(super) fn saving(
    asm: &mut Assembly,
    registers: impl Iterator<Item = Register>,
    emit: impl FnOnce(&mut Assembly, i32),
) {
    const LANES: u8 = 2;
    // Compiled code has one float in a register, but its caller may have a vector in one that is preserved.
    let is_vector = |register| TARGET.registers.is_float(register) && TARGET.convention.preserved.contains(&register);
    let mut end = 0;
    let mut place = |register| {
        let place = word_at(NATIVE_STACK, end as i32);
        end += size_of::<u64>() * if is_vector(register) { LANES.into() } else { 1 };
        (register, place)
    };
    let places: SmallVec<[(Register, Memory); 16]> = registers.map(&mut place).collect();
    let bytes = end.next_multiple_of(TARGET.convention.stack_alignment) as i32;
    with_room(asm, bytes, |asm| {
        for &(register, place) in &places {
            if is_vector(register) { asm.store_vector(LANES, place, register) } else { asm.store(place, register) }
        }
        emit(asm, bytes);
        for &(register, place) in &places {
            if is_vector(register) { asm.load_vector(LANES, register, place) } else { asm.load(register, place) }
        }
    });
}

/// Calls a helper, and keeps the live registers. A second result is left in `PAYLOAD`.
pub fn call_helper(asm: &mut Assembly, helper: Helper, args: &[Source], output: Output) {
    let (convention, function, is_float) = (&TARGET.convention, helper.function(), helper.rep() == Rep::Float);
    asm.note_call_out();
    saving(asm, output.live.iter().filter(|register| !convention.preserved.contains(register)), |asm, _| {
        // A helper takes floats only if that is all that it takes.
        if is_float {
            move_all(asm, args.iter().copied().zip(convention.float_arguments.iter().map(|&to| to.into())));
            with_room(asm, convention.shadow_bytes as i32, |asm| {
                asm.call(Destination::Absolute(function.address as usize))
            });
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

/// A whole function that Rust can call with five words. `body` finds them in `parameters`, may change any register, and leaves a
/// pair in `TAG` and `PAYLOAD`.
pub(super) fn function(asm: &mut Assembly, parameters: [Register; 5], body: impl FnOnce(&mut Assembly)) {
    let placement = Placement::of(Signature { parameters: &[size_of::<u64>(); 5], result: size_of::<RawResult>() });
    let result_address = placement.result.map(|(_, place)| match place {
        Source::Register(register) => register,
        _ => unreachable!("the first argument has a register"),
    });
    asm.enter_native_frame();
    saving(asm, TARGET.convention.preserved.iter().copied().chain(result_address), |asm, saved| {
        // The return address takes as much as keeps the stack aligned.
        let depth = saved + TARGET.convention.stack_alignment as i32;
        let from_here = |place| match place {
            Source::Memory(memory) => Memory { offset: memory.offset + depth, ..memory }.into(),
            register => register,
        };
        move_all(asm, placement.words.into_iter().map(from_here).zip(parameters.map(Source::from)));
        body(asm);
    });
    if let Some(address) = result_address {
        let [tag, payload] = pair_at(word_at(address, 0));
        asm.store(tag, TAG);
        asm.store(payload, PAYLOAD);
        asm.load(S0, address);
    }
    asm.leave_native_frame();
    asm.ret();
}
