//! The one way into C, and the way out of it for a signal.

use std::cell::Cell;

use perilune_vm::exec::Failure;
use perilune_vm::limits::Halt;
use perilune_vm::object::Pending;
use perilune_vm::runtime::Point;
use perilune_vm::stdlib::streams;
use perilune_vm::{Context, IS_CHECKED};

use crate::arch;
use crate::state::State;

/// The innermost call into C that one runtime has in progress.
#[derive(Default)]
pub struct Landing {
    /// Where its trampoline has saved the registers, or 0 if there is no such call.
    registers: Cell<usize>,
    /// How many dispatchers were running. While there are more, frames of the vm lie above the call, and cannot be skipped.
    depth: Cell<u32>,
}

impl Landing {
    /// Whether only C has run since the call began.
    pub fn is_reachable(&self, context: &Context) -> bool {
        self.registers.get() != 0 && self.depth.get() == context.dispatchers.depth()
    }
}

/// What the body of a stub gives, and also the trampoline, in two registers.
#[repr(C)]
pub struct Outcome {
    pub bits: u64,
    /// The saved registers to escape to, or 0 for a return.
    pub landing: usize,
}

/// Calls C with the state's coroutine running and a native frame on top. Gives the bits of the result. It may collect.
///
/// # Safety
/// `function` is the address of a C function that takes a prefix of `arguments`, and keeps to the rules of the API.
#[inline(always)]
pub unsafe fn call_c(
    context: &mut Context,
    state: &State,
    function: usize,
    [a, b, c, d]: [usize; 4],
) -> Result<u64, Pending> {
    let (global, depth) = (state.global(), context.dispatchers.depth());
    let landing = &global.landing;
    let outer = (landing.registers.get(), landing.depth.replace(depth));
    let outer_room = IS_CHECKED.then(|| global.checks.begin_call(context));
    // SAFETY: as the caller promises. A stub escapes only to the innermost landing, which this now is.
    let outcome = unsafe { arch::enter(a, b, c, d, function, landing.registers.as_ptr()) };
    landing.registers.set(outer.0);
    landing.depth.set(outer.1);
    outer_room.inspect(|&room| global.checks.end_call(room));
    match outcome.landing {
        0 => Ok(outcome.bits),
        _ => Err(context.pending.in_flight().expect("a stub escapes only with a signal")),
    }
}

/// The outcome of a function of the API that has raised a signal.
#[cold]
pub fn escape(state: &State, pending: Pending) -> Outcome {
    // SAFETY: the function's own borrow has ended.
    let context = unsafe { &mut *state.context };
    let landing = &state.global().landing;
    if !landing.is_reachable(context) {
        fail_unprotected(context, state, pending);
    }
    Outcome { bits: 0, landing: landing.registers.get() }
}

/// Ends the process, as Lua does when C raises an error that nothing could catch.
fn fail_unprotected(context: &mut Context, state: &State, pending: Pending) -> ! {
    let failure =
        if context.dispatchers.is_idle() { context.unwind_all(pending) } else { context.take_failure(pending) };
    streams::flush_all(context);
    if let (Failure::Halt, Some(Halt::Exit { code, .. })) = (failure, context.limits.halt()) {
        std::process::exit(code);
    }
    let panic = state.global().panic.get().unwrap_or(crate::basic::states::report_panic);
    if !matches!(context.stack.point(), Point::Native(_)) {
        let _never_closed = context.open_entry();
    }
    context.push(failure.value());
    // SAFETY: it was given as a panic function. It may leave by a jump of its own, which skips nothing that needs `Drop`.
    unsafe { panic(State::of(context, context.stack.thread()).as_ptr()) };
    std::process::abort()
}
