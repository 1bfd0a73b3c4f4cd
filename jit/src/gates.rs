//! The functions that stubs and routines call: the ways from compiled code into the vm that may signal.

use perilune_vm::Context;
use perilune_vm::compiled::RawResult;
use perilune_vm::heap::Gc;
use perilune_vm::object::{NativeFn, Op, Proto, Slot, Value};
use perilune_vm::runtime::{Frame, Signal};
use perilune_vm::stdlib::coroutine::Resumer;

use crate::foreign::{Foreign, Signature, foreign};
use crate::helpers::{Passed, Slots};

/// That of the direct entry of a native function.
pub const ENTRY: Signature = ENTER.signature;

pub const ENTER: Foreign = foreign!(fn(context: &mut Context, frame: Frame, count: u32) -> RawResult {
    // SAFETY: compiled code has laid out the call and linked it.
    unsafe { context.enter(frame, count as usize) }.into()
});

pub const ENTER_NATIVE: Foreign = foreign!(fn(context: &mut Context, frame: Frame, count: u32, function: NativeFn) -> RawResult {
    // SAFETY: as for `enter`.
    unsafe { context.enter_native(frame, function, count as usize) }.into()
});

/// Carries on with a resume that compiled code has started, from the outcome of the coroutine's frames so far.
pub const FINISH_RESUME: Foreign = foreign!(fn(context: &mut Context, outcome: RawResult, resumer: &Resumer) -> RawResult {
    // SAFETY: compiled code has switched to the coroutine from a frame of this function.
    unsafe { resumer.carry_on(context, outcome.unpack()) }.into()
});

pub const PERFORM: Foreign = foreign!(fn(context: &mut Context, op: &Op, operands: Slots, count: u32) -> RawResult {
    // SAFETY: compiled code waits in `op`, and has laid out its operands.
    unsafe { context.perform(op, operands.get(count as usize)) }.into()
});

pub const RUN_HANDLER: Foreign = foreign!(fn(context: &mut Context, handler: Passed) {
    if let Some(pending) = context.pending.in_flight().filter(|_| context.pending.signal() == Signal::Throw) {
        // The code looks at the slot next.
        let _ = context.run_handler(handler.get(), pending);
    }
});

pub const REPLACE_FRAME: Foreign = foreign!(fn(frame: Frame, parameters: u32, callee: Frame, count: u32) -> Frame {
    // SAFETY: compiled code passes its own frame, and a call that it has laid out above that.
    unsafe { frame.replace(parameters as usize, callee, count as usize) }
});

/// Gives the frame, or null on a signal.
pub const PLACE_ARGUMENTS: Foreign = foreign!(fn(
    context: &mut Context,
    frame: Frame,
    proto: Gc<Proto>,
    count: u32,
    slots: u32,
) -> *const Slot {
    // SAFETY: the frame is linked, and holds a call of `proto`.
    let placed = unsafe {
        match context.stack.is_too_deep_for_code(frame, slots as usize) {
            true => Err(context.interpret_instead(frame, proto, count as usize)),
            false => context.place_arguments(frame, proto, count as usize, slots as usize),
        }
    };
    placed.map_or(std::ptr::null(), Frame::base)
});

pub const DEOPTIMISE: Foreign = foreign!(fn(context: &mut Context) { deoptimise(context) });

/// Hands the top frame to the interpreter, and raises the signal that drops the native frames.
fn deoptimise(context: &mut Context) {
    let has_results = crate::driver::note_exit(context) == crate::ir::Reason::ResultCount;
    let (signal, payload) =
        if has_results { (Signal::Redeliver, context.pending.payload()) } else { (Signal::Resync, Value::NIL) };
    // SAFETY: the exit or the poll has saved the registers.
    unsafe { context.deoptimise_top_frame() };
    // The code returns the mark of a signal.
    let _ = context.pending.raise(signal, payload);
}

/// Says whether the code can carry on.
pub const POLL: Foreign = foreign!(fn(context: &mut Context) -> usize {
    let can_carry_on = context.poll_in_place();
    if !can_carry_on {
        deoptimise(context);
    }
    can_carry_on.into()
});

/// Takes a sample if one is due, as `frame` returns.
pub const SAMPLE: Foreign = foreign!(fn(context: &mut Context, frame: Frame, mark: usize) {
    // SAFETY: compiled code passes its own frame and mark.
    unsafe { context.sample_at_return(frame, mark as u32) }
});
