//! Resumes and yields that do not leave machine code. The twins are the vm's `resume` and `yield_values`.
//!
//! These serve a coroutine whose frames are compiled, and leave the same state behind as the vm at each step. So anything
//! unusual, before the switch or after it, is handed to the vm from where it stands.
//!
//! Each is emitted at its call, where the processor can learn which code that one resume leads to. It starts with the callee's
//! frame written, and the number of its values in `COUNT`. Where that number is `known`, it need not be tested.

use perilune_vm::compiled::RawResult;
use perilune_vm::object::{Status, Tag};
use perilune_vm::runtime::{Point, Signal};
use perilune_vm::stdlib::coroutine::{RESUME, RESUME_WRAPPED, Resumer};

use super::frames::Function;
use super::stubs::Stub;
use super::{Assembly, native};
use crate::ir::{Callee, IntOp};
use crate::masm::{
    ABOVE, ABOVE_EQUAL, BELOW, BELOW_EQUAL, DISJOINT, Destination, EQUAL, Label, MacroAssembler, Memory, NOT_EQUAL,
    Outcome, Register, Size, Source, i32_at, u8_at, u16_at, u32_at, word_at,
};
use crate::target::{CONTEXT, COUNT, FRAME, NATIVE_STACK, PAYLOAD, PRESERVED, S0, S1, S2, T0, T1, T2, TAG};
use crate::{gates, layout};

/// The coroutine that is about to run.
const NEXT: Register = PRESERVED;
/// What the number in an encoded [`Point`] is multiplied by, since the two low bits say which kind it is.
const POINT_SCALE: u8 = 4;

/// The payload of the slot that has this tag.
fn payload_of(tag: Memory) -> Memory {
    Memory { size: Size::Word, offset: tag.offset + layout::SLOT_BITS, ..tag }
}

/// Reads a slot into `TAG` and `PAYLOAD`.
fn load_value(asm: &mut Assembly, slot: Memory) {
    asm.load(TAG, slot);
    asm.load(PAYLOAD, payload_of(slot));
}

fn store_value(asm: &mut Assembly, slot: Memory) {
    asm.store(slot, TAG);
    asm.store(payload_of(slot), PAYLOAD);
}

/// Makes a frame a native one of `COUNT` values, whose continuation is in `S0`.
fn make_native(asm: &mut Assembly, frame: Register) {
    asm.store(word_at(frame, layout::FRAME_OWNER), S0);
    asm.scale(S0, COUNT, POINT_SCALE, Point::Native(0).encode() as i32);
    asm.store(word_at(frame, layout::FRAME_POINT), S0);
}

/// Makes the `count` values from `start` on the context's results.
fn set_results(asm: &mut Assembly, start: Register, count: Register) {
    asm.store(word_at(CONTEXT, layout::RESULTS), start);
    asm.store(u32_at(CONTEXT, layout::RESULT_COUNT), count);
}

/// Leaves the function by `coroutine.yield`, whose code is in `S0` and whose frame is at `offset`; or goes to `refused`.
pub(super) fn yield_values(asm: &mut Assembly, function: Function, offset: i32, known: Option<i32>, refused: Label) {
    // Deep in a stack, the vm counts the nested builtins.
    asm.load(S2, Source::Address(FRAME, -layout::UNCHECKED_STACK_BYTES));
    asm.branch(ABOVE, S2, word_at(CONTEXT, layout::STACK_BASE), refused);
    // The main coroutine never passes this: the host's entry refuses a yield.
    asm.load(S2, word_at(CONTEXT, layout::THREAD));
    asm.branch(NOT_EQUAL, i32_at(S2, layout::UNYIELDABLE_FROM), u32::MAX.cast_signed(), refused);

    let (frame, top, no_values) = (T0, COUNT, asm.near_label());
    asm.load(frame, Source::Address(FRAME, offset));
    make_native(asm, frame);
    asm.store(word_at(CONTEXT, layout::TOP_FRAME), frame);
    set_results(asm, frame, COUNT);
    if known.is_none_or(|count| count == 0) {
        asm.update_and_branch(IntOp::Shl, top, layout::SLOT_SHIFT, Outcome::Zero, no_values);
    } else {
        asm.update(IntOp::Shl, top, layout::SLOT_SHIFT);
    }
    load_value(asm, u8_at(frame, 0));
    store_value(asm, u8_at(CONTEXT, layout::PAYLOAD));
    asm.bind(no_values);
    asm.update(IntOp::Add, top, frame);
    asm.store(word_at(CONTEXT, layout::TOP), top);
    asm.store(u16_at(CONTEXT, layout::SIGNAL), Signal::Yield);
    asm.load(TAG, layout::SIGNAL_MARK);
    function.epilogue(asm);
}

/// Calls `coroutine.resume`, whose code is in `S0` and whose frame is in `FRAME`.
pub(super) fn resume(asm: &mut Assembly, known: Option<i32>) {
    let done = asm.label();
    let refused = asm.slow_path(done, |asm| asm.call(Stub::CallNative.into()));
    asm.branch(EQUAL, COUNT, 0, refused);
    asm.branch(NOT_EQUAL, u8_at(FRAME, 0), Tag::Thread, refused);
    asm.load(NEXT, payload_of(u8_at(FRAME, 0)));
    run_until_yield(asm, &RESUME, known, refused, done);
    prepend_true(asm);
    asm.bind(done);
}

/// Makes the frame's results `true` and then the yielded values, the first of which is in `TAG` and `PAYLOAD`.
fn prepend_true(asm: &mut Assembly) {
    let (end, yielded, copy, copied) = (S1, T0, asm.near_label(), asm.near_label());
    asm.load(end, u32_at(CONTEXT, layout::RESULT_COUNT));
    asm.load(yielded, word_at(CONTEXT, layout::RESULTS));
    asm.load(T1, Source::Address(end, 1));
    set_results(asm, FRAME, T1);
    asm.store(u8_at(FRAME, 0), Tag::True);
    store_value(asm, u8_at(FRAME, layout::SLOT));
    asm.update(IntOp::Shl, end, layout::SLOT_SHIFT);
    asm.bind(copy);
    asm.branch(BELOW_EQUAL, end, layout::SLOT, copied);
    load_value(asm, u8_at(yielded, -layout::SLOT).indexed(end, 1));
    store_value(asm, u8_at(FRAME, 0).indexed(end, 1));
    asm.update(IntOp::Sub, end, layout::SLOT);
    asm.jump(copy);
    asm.bind(copied);
    asm.load(TAG, Tag::True);
}

/// Calls any value, whose frame is in `FRAME`, and which is likely to be a function that `coroutine.wrap` made.
pub(super) fn call_wrapped(asm: &mut Assembly, known: Option<i32>) {
    let (closure, done) = (NEXT, asm.label());
    let refused = asm.slow_path(done, |asm| asm.call(Stub::CallValue.into()));
    asm.branch(NOT_EQUAL, u8_at(FRAME, layout::FRAME_TAG), Tag::Native, refused);
    asm.load(closure, word_at(FRAME, layout::FRAME_FUNCTION));
    asm.load(S0, Source::pointer(RESUME_WRAPPED.start as *const ()));
    asm.branch(NOT_EQUAL, S0, word_at(closure, layout::NATIVE_FUNCTION), refused);
    let upvalue = u8_at(closure, layout::NATIVE_VALUES);
    asm.branch(NOT_EQUAL, upvalue, Tag::Thread, refused);
    asm.load(NEXT, payload_of(upvalue));
    run_until_yield(asm, &RESUME_WRAPPED, known, refused, done);
    asm.bind(done);
}

/// Resumes [`NEXT`] with the frame's values, less those that are the resumer's own. Falls through if it yields, with the first
/// value in `TAG` and `PAYLOAD`. If the vm has had to finish the call, it goes to `done`.
fn run_until_yield(asm: &mut Assembly, resumer: &'static Resumer, known: Option<i32>, refused: Label, done: Label) {
    let [not_compiled, hand_over, signalled] = [(); 3].map(|()| asm.label());
    let returned = asm.label();
    asm.slow_path(done, move |asm| {
        // The frame that yielded has returned, and its callers run in turn.
        asm.bind(returned);
        deliver(asm, returned, not_compiled);
        asm.jump(signalled);
        asm.bind(not_compiled);
        asm.store(word_at(CONTEXT, layout::TOP_FRAME), FRAME);
        asm.bind(hand_over);
        finish_in_vm(asm, resumer);
    });
    let (current, first) = (T0, resumer.first as i32);
    check_resumable(asm, current, refused);
    switch_in(asm, resumer, current, known);
    deliver(asm, returned, not_compiled);

    asm.bind(signalled);
    asm.branch(NOT_EQUAL, u16_at(CONTEXT, layout::SIGNAL), Signal::Yield, hand_over);
    let yielder = S1;
    asm.load(yielder, word_at(CONTEXT, layout::THREAD));
    // The collector has to hear that this coroutine's stack has changed.
    asm.branch(NOT_EQUAL, u8_at(yielder, layout::GUARD), 0, hand_over);
    if first > 0 {
        asm.branch(ABOVE_EQUAL, u32_at(CONTEXT, layout::RESULT_COUNT), Callee::RESUME_RESULTS as i32, hand_over);
    }
    switch_out(asm, yielder);
}

/// Goes to `refused` unless [`NEXT`] has yielded and no limit is near. Puts the running coroutine in `current`.
fn check_resumable(asm: &mut Assembly, current: Register, refused: Label) {
    asm.branch(NOT_EQUAL, u8_at(NEXT, layout::STATUS), Status::Yielded, refused);
    asm.branch(NOT_EQUAL, u8_at(NEXT, layout::HAS_HOOK), 0, refused);
    asm.branch(ABOVE_EQUAL, u32_at(CONTEXT, layout::DEPTH), layout::MAX_DEPTH, refused);
    asm.load(S2, Source::Address(NATIVE_STACK, -layout::NESTED_WINDOW));
    asm.branch(BELOW, S2, word_at(CONTEXT, layout::POLL_LIMIT), refused);
    // Unless a stack is past the largest size, as after an overflow, all of it may be used.
    asm.load(current, word_at(CONTEXT, layout::THREAD));
    asm.load(T1, u32_at(current, layout::THREAD_CAPACITY));
    asm.update(IntOp::Add, T1, u32_at(NEXT, layout::THREAD_CAPACITY));
    asm.branch(ABOVE, T1, layout::MAX_STACK_BYTES, refused);
}

/// Suspends `current` in the resumer's frame, and makes the values that are passed on the results of [`NEXT`]'s yield.
fn switch_in(asm: &mut Assembly, resumer: &Resumer, current: Register, known: Option<i32>) {
    let (values, first, no_values) = (T2, resumer.first as i32, asm.near_label());
    asm.load(S0, Source::pointer(resumer.again as *const ()));
    make_native(asm, FRAME);
    asm.load(values, Source::Address(FRAME, first * layout::SLOT));
    asm.update(IntOp::Sub, FRAME, word_at(CONTEXT, layout::STACK_BASE));
    asm.store(u32_at(current, layout::THREAD_FRAME), FRAME);
    // Reading these back through the coroutine would make each resume wait for all of the last one's loads.
    asm.push(&[FRAME, current]);
    asm.store(word_at(NEXT, layout::RESUMER), current);
    asm.store(u8_at(NEXT, layout::STATUS), Status::Active);
    asm.update_memory(IntOp::Add, u32_at(CONTEXT, layout::DEPTH), 1);
    asm.load(FRAME, u32_at(NEXT, layout::THREAD_FRAME));
    make_current(asm);

    if first > 0 {
        asm.update(IntOp::Sub, COUNT, first);
    }
    set_results(asm, values, COUNT);
    if known.is_none_or(|count| count <= first) {
        asm.load(TAG, Tag::Nil);
        asm.branch(EQUAL, COUNT, 0, no_values);
    }
    load_value(asm, u8_at(values, 0));
    asm.bind(no_values);
}

/// Suspends the coroutine that has yielded, goes back to its resumer, and takes the first value from the signal slot.
fn switch_out(asm: &mut Assembly, yielder: Register) {
    asm.load(S0, word_at(CONTEXT, layout::TOP_FRAME));
    asm.update(IntOp::Sub, S0, word_at(CONTEXT, layout::STACK_BASE));
    asm.store(u32_at(yielder, layout::THREAD_FRAME), S0);
    asm.store(u8_at(yielder, layout::STATUS), Status::Yielded);
    asm.pop(&[FRAME, NEXT]);
    asm.store(word_at(yielder, layout::RESUMER), 0);
    asm.update_memory(IntOp::Sub, u32_at(CONTEXT, layout::DEPTH), 1);
    make_current(asm);
    load_value(asm, u8_at(CONTEXT, layout::PAYLOAD));
    asm.store(u8_at(CONTEXT, layout::PAYLOAD), Tag::Nil);
    asm.store(u16_at(CONTEXT, layout::SIGNAL), Signal::Empty);
}

/// Has the vm carry on with the resume, from the outcome in `TAG` and `PAYLOAD`.
fn finish_in_vm(asm: &mut Assembly, resumer: &'static Resumer) {
    asm.update_memory(IntOp::Sub, u32_at(CONTEXT, layout::DEPTH), 1);
    asm.pop(&[FRAME, NEXT]);
    let args = [CONTEXT.into(), TAG.into(), PAYLOAD.into(), Source::pointer(resumer)];
    native::call(asm, gates::FINISH_RESUME, &args);
    asm.update(IntOp::Add, FRAME, word_at(CONTEXT, layout::STACK_BASE));
}

/// Makes [`NEXT`] the running coroutine, and the position in `FRAME` an address in its stack.
fn make_current(asm: &mut Assembly) {
    let (base, limit) = (T0, T1);
    asm.store(word_at(CONTEXT, layout::THREAD), NEXT);
    asm.load(base, word_at(NEXT, layout::THREAD_STACK));
    asm.load(limit, u32_at(NEXT, layout::THREAD_CAPACITY));
    asm.update(IntOp::Add, limit, base);
    asm.update(IntOp::Add, FRAME, base);
    asm.store(word_at(CONTEXT, layout::STACK_BASE), base);
    asm.store(word_at(CONTEXT, layout::STACK_LIMIT), limit);
}

/// Gives the result of the frame in `FRAME` to its caller, and runs that. Falls through if it leaves with a signal.
fn deliver(asm: &mut Assembly, returned: Label, not_compiled: Label) {
    let (point, compiled_bit) = (S1, Point::Compiled(0).encode() as u8);
    asm.load(S1, u32_at(FRAME, layout::FRAME_BACK));
    asm.update(IntOp::Sub, FRAME, S1);
    asm.load(point, word_at(FRAME, layout::FRAME_POINT));
    asm.branch_on_byte(DISJOINT, point, compiled_bit, not_compiled);
    // The table has an address for each site, which is null once its code is invalid. The point indexes it as it is.
    let scale = size_of::<usize>() as u8 / POINT_SCALE;
    asm.load(T0, word_at(CONTEXT, layout::RESUME_POINTS));
    asm.load(S1, word_at(T0, -i32::from(compiled_bit * scale)).indexed(point, scale));
    asm.branch(EQUAL, S1, 0, not_compiled);
    asm.call(Destination::Indirect(S1.into()));
    asm.branch_on_byte(NOT_EQUAL, TAG, RawResult::SIGNAL, returned);
}
