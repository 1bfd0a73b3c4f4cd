//! The interpreter.
//!
//! Its loop keeps three things in registers: the context, the frame and the instruction. It stores the last two only before
//! something that may look at them. Calls between interpreted functions stay in the loop; anything else is a nested call.
//! It is built twice: with the JIT on, it also gathers feedback and counts heat.

mod access;
mod calls;
mod finish;
mod run;

use crate::Context;
use crate::object::{Pending, Returned};

impl Context {
    /// Runs the top frame, which is interpreted, from its instruction until it returns.
    #[inline]
    pub(crate) fn interpret(&mut self) -> Result<Returned, Pending> {
        if self.jit.is_profiling { run::run::<true>(self) } else { run::run::<false>(self) }
    }

    /// Ends the instruction that the top frame waits in, and runs the frame.
    pub(crate) fn interpret_after(&mut self, returned: Returned) -> Result<Returned, Pending> {
        match self.finish_instruction(returned)? {
            Some(returned) => Ok(returned),
            None => self.interpret(),
        }
    }
}
