//! The dispatcher, which runs frames that have no native frame, down to the nearest boundary.

use crate::Context;
use crate::bytecode::OPEN;
use crate::interrupts::Activity;
use crate::object::{Pending, Returned};
use crate::platform::native_stack::{self, RESERVE};
use crate::signal::Signal;
use crate::stack::{Frame, Point};

/// How deeply dispatchers may nest: by resumes, and by host functions that call back.
pub const MAX_DEPTH: u32 = 196;
/// The native stack that calls use before they unwind to a dispatcher. WebAssembly can measure only its stack in
/// memory. The engine's own, of under 1 MiB, grows many times faster.
const NATIVE_WINDOW: usize = match (cfg!(target_family = "wasm"), cfg!(debug_build)) {
    (true, _) => 8 << 10,
    (false, false) => 128 << 10,
    // The interpreter's own frame is large when it is not optimised.
    (false, true) => 256 << 10,
};
/// What a nested dispatcher gets when that window is used up.
pub const NESTED_WINDOW: usize = if cfg!(target_family = "wasm") { 0 } else { 2 << 10 };
/// The native stack past which no dispatcher starts. Where the stack's end is unknown, it leaves a stack of 2 MiB room for the
/// host and the compiler.
const MAX_NATIVE_STACK: usize = if cfg!(target_family = "wasm") { 640 << 10 } else { 1280 << 10 };

/// The window of the first dispatcher on a stack. On a small one it leaves most of the room for nested dispatchers, which may
/// start from the window's far end.
#[inline(always)]
fn first_window() -> usize {
    if native_stack::has_room(RESERVE + 4 * NATIVE_WINDOW) {
        return NATIVE_WINDOW;
    }
    (native_stack::room().saturating_sub(RESERVE) / 4).clamp(NESTED_WINDOW, NATIVE_WINDOW)
}

/// The dispatchers that are running, and the native stack that they may use.
#[derive(Default)]
pub struct Dispatchers {
    depth: u32,
    /// The lowest address that the native stack may reach.
    native_limit: usize,
    /// The native stack pointer at the first dispatcher on the stack that is in use.
    native_start: usize,
    /// Whether compiled code is leaving at a poll that it could not answer.
    pub(super) is_poll_owed: bool,
    /// Whether one of them runs the poll callback.
    pub(super) is_in_callback: bool,
}

impl Dispatchers {
    pub const DEPTH_OFFSET: usize = std::mem::offset_of!(Self, depth);

    /// How many are running.
    #[inline]
    pub fn depth(&self) -> u32 {
        self.depth
    }

    #[inline]
    pub(super) fn native_limit(&self) -> usize {
        self.native_limit
    }

    /// The native stack that the running dispatchers take. `None` if a host function has moved to another stack before
    /// it called back.
    #[inline(always)]
    fn native_stack_in_use(&self) -> Option<usize> {
        Some(self.native_start.wrapping_sub(native_stack::position())).filter(|&bytes| bytes < 2 * MAX_NATIVE_STACK)
    }

    /// Whether one more dispatcher may run.
    #[inline(always)]
    pub(crate) fn can_nest(&self) -> bool {
        if self.depth == 0 {
            return native_stack::has_room(native_stack::MINIMUM);
        }
        self.depth < MAX_DEPTH
            && native_stack::has_room(RESERVE)
            && self.native_stack_in_use().is_none_or(|bytes| bytes < MAX_NATIVE_STACK)
    }

    /// Whether the native stack has reached its limit.
    #[inline(always)]
    pub(crate) fn is_native_stack_low(&self) -> bool {
        native_stack::position() < self.native_limit
    }

    /// Whether no script or native function is running.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.depth == 0
    }
}

impl Context {
    #[inline]
    fn set_native_limit(&mut self, limit: usize) {
        let old = std::mem::replace(&mut self.dispatchers.native_limit, limit);
        if old != limit {
            self.interrupts().move_native_limit(old, limit);
        }
    }

    /// Runs `start`, and then whatever its frames have left to do. Ends when the boundary frame is handed its results, or
    /// on a signal that nothing above that frame stops.
    #[inline(always)]
    pub(crate) fn dispatch(
        &mut self,
        start: impl FnOnce(&mut Self) -> Result<Returned, Pending>,
    ) -> Result<Returned, Pending> {
        let (position, outer_start, limit) =
            (native_stack::position(), self.dispatchers.native_start, self.dispatchers.native_limit);
        if self.dispatchers.depth == 0 || self.dispatchers.native_stack_in_use().is_none() {
            self.dispatchers.native_start = position;
            self.set_native_limit(position.saturating_sub(first_window()));
        } else if position < limit + NESTED_WINDOW {
            self.set_native_limit(position.saturating_sub(NESTED_WINDOW));
        }
        self.dispatchers.depth += 1;
        self.interrupts().set_activity(Activity::Native);
        // What is cleared here still holds for the native frames below this dispatcher.
        let mut outer_resync = std::mem::replace(&mut self.objects.code.resync, self.stack.thread().resync.get());
        let mut outcome = start(self);
        let outcome = loop {
            outer_resync.add(std::mem::replace(&mut self.objects.code.resync, self.stack.thread().resync.get()));
            outcome = match outcome {
                Ok(_) if self.stack.frame().has(Frame::BOUNDARY) => break outcome,
                Ok(returned) => self.deliver(returned),
                Err(_) if matches!(self.pending.signal(), Signal::Yield | Signal::Suspend | Signal::Halt) => {
                    break outcome;
                }
                Err(pending) => match self.handle(pending) {
                    Ok(outcome) => outcome,
                    Err(uncaught) => break Err(uncaught),
                },
            };
        };
        self.dispatchers.depth -= 1;
        if self.dispatchers.depth > 0 {
            self.objects.code.resync = outer_resync;
            if self.dispatchers.native_limit != limit {
                self.dispatchers.native_start = outer_start;
                self.set_native_limit(limit);
            }
        } else {
            self.interrupts().set_activity(Activity::Idle);
        }
        outcome
    }

    /// Acts on a signal, and gives the outcome of what that ran. Gives the signal back if nothing here stops it.
    #[inline(never)]
    fn handle(&mut self, pending: Pending) -> Result<Result<Returned, Pending>, Pending> {
        self.stack.check_nesting_soon();
        if self.pending.signal().is_error() {
            return match self.reporter_of_errors() {
                Some(reporter) => Ok(Err(self.run_handler(reporter, pending))),
                None => self.catch(pending),
            };
        }
        Ok(match self.pending.take(pending) {
            (Signal::Redeliver, first) => Ok(Returned(first)),
            // Without this, a function with no loop would call its own code again, and never meet the interpreter's poll.
            _ if std::mem::take(&mut self.dispatchers.is_poll_owed) => self.safepoint().and_then(|()| self.restart()),
            _ => self.check_nesting().and_then(|()| self.restart()),
        })
    }

    /// Runs the top frame from where it stands.
    pub(crate) fn restart(&mut self) -> Result<Returned, Pending> {
        match self.stack.frame().point() {
            Point::Native(_) => self.run_native(self.stack.frame().continuation()),
            _ => self.interpret(),
        }
    }

    /// Hands results to the top frame, which waits for them, and runs it.
    #[inline(always)]
    pub(crate) fn deliver(&mut self, returned: Returned) -> Result<Returned, Pending> {
        if let Point::Compiled(site) = self.stack.frame().point()
            && let address @ 1.. = self.objects.code.resume_point(site)
            && !self.objects.code.resync.is_needed()
        {
            return self.resume_code(address, Ok(returned));
        }
        self.deliver_uncompiled(returned)
    }

    #[inline(never)]
    fn deliver_uncompiled(&mut self, returned: Returned) -> Result<Returned, Pending> {
        // SAFETY: the frame waits in a call, across which no value is in a register.
        unsafe { self.deoptimise_top_frame() };
        if let Point::Native(count) = self.stack.frame().point() {
            self.land_results(returned, self.stack.frame().base().wrapping_add(count), OPEN)?;
            return self.run_native(self.stack.frame().continuation());
        }
        self.interpret_after(returned)
    }
}
