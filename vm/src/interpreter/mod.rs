//! The interpreter.
//!
//! It keeps three things in registers: the context, the frame and the instruction. It stores the last two only before something
//! that may look at them. A call between interpreted functions only changes those two; anything else is a nested call.
//! It is built five times. **Observed**, it also says which instruction it is at, for a profile, and looks for a debugger's
//! traps. With the JIT on, it does that and gathers feedback and counts heat. For a coroutine that has a hook, it raises events,
//! and makes every call and return by way of the dispatcher. For one whose hook wants only an approximate count, it counts
//! instructions as it gathers feedback.
//!
//! `handlers` says what each instruction does to a `Machine`. `threaded` goes from one to the next in an optimised build for x86-64
//! or AArch64, and `run` in any other. `access`, `calls` and `finish` have the slow paths.
//!
//! An unoptimised build gives each inlined copy of a function its own stack, so there the large ones are not forced inline.

mod access;
mod calls;
mod finish;
mod handlers;
mod leaf;
mod machine;
mod perform;
mod run;
#[cfg(threaded)]
mod threaded;

use crate::Context;
use crate::object::{Pending, Returned};
#[cfg(not(threaded))]
use run::run;
#[cfg(threaded)]
use threaded::run;

impl Context {
    /// Runs the top frame, which is interpreted, from its instruction until it returns.
    #[inline]
    pub(crate) fn interpret(&mut self) -> Result<Returned, Pending> {
        if self.objects.code.resync.is_needed() && self.stack.thread().has_hook() {
            run::run_hooked(self)
        } else if self.jit.counts_instructions && self.stack.thread().hook.events().period != 0 {
            run::run_counted(self)
        } else if self.jit.is_profiling {
            run::<true, true>(self)
        } else if self.is_observed() {
            run::<false, true>(self)
        } else {
            run::<false, false>(self)
        }
    }

    /// Whether a profile needs to know each instruction that runs, or a debugger may have set traps.
    #[inline(always)]
    fn is_observed(&self) -> bool {
        // The module is smaller without that interpreter, and there is no thread to observe it.
        !cfg!(target_family = "wasm") && (self.objects.code.wants_origins || self.objects.traps.is_some())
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
