//! The interpreter.
//!
//! Its loop keeps three things in registers: the context, the frame and the instruction. It stores the last two only before
//! something that may look at them. Calls between interpreted functions stay in the loop; anything else is a nested call.
//! It is built three times. With the JIT on, it also gathers feedback and counts heat. For a coroutine that has a hook, it
//! raises events, and makes every call and return by way of the dispatcher.
//!
//! An unoptimised build gives each inlined copy of a function its own stack, so the largest that the loop uses are forced
//! inline only without debug assertions.

mod access;
mod calls;
mod finish;
mod perform;
mod run;

use crate::Context;
use crate::object::{Pending, Returned};

impl Context {
    /// Runs the top frame, which is interpreted, from its instruction until it returns.
    #[inline]
    pub(crate) fn interpret(&mut self) -> Result<Returned, Pending> {
        if self.objects.code.resync.is_needed() && self.stack.thread().has_hook() {
            run::run::<false, true>(self)
        } else if self.jit.is_profiling {
            run::run::<true, false>(self)
        } else {
            run::run::<false, false>(self)
        }
    }

    /// Ends the instruction that the top frame waits in, and runs the frame.
    pub(crate) fn interpret_after(&mut self, returned: Returned) -> Result<Returned, Pending> {
        if self.objects.code.resync.is_needed() {
            self.stack.trace_resumption();
        }
        match self.finish_instruction(returned)? {
            Some(returned) => Ok(returned),
            None => self.interpret(),
        }
    }
}
