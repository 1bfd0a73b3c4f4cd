//! Entering compiled code.

use crate::Context;
use crate::compiled::RawResult;
use crate::object::{Pending, Returned};
use crate::runtime::Frame;

impl Context {
    #[inline(always)]
    fn run_code(&mut self, frame: Frame, address: usize, first: u64, second: u64) -> Result<Returned, Pending> {
        let trampoline = self.jit.trampoline.expect("there is a trampoline wherever there is code");
        frame.clear_flags(Frame::INLINE_RETURN);
        // SAFETY: the address is an entry or a resume point of valid code, and the frame is in the form that it expects.
        unsafe { trampoline(self, frame.base(), address, first, second) }.unpack()
    }

    /// Runs a linked frame with `count` arguments from a function's entry, or an interpreted one from a loop's.
    #[inline(always)]
    pub(crate) fn enter_code(&mut self, frame: Frame, entry: usize, count: usize) -> Result<Returned, Pending> {
        self.run_code(frame, entry, count as u64, 0)
    }

    /// Hands the outcome of a call to the top frame, which waits for it at `address` in valid code.
    #[inline(always)]
    pub(crate) fn resume_code(
        &mut self,
        address: usize,
        outcome: Result<Returned, Pending>,
    ) -> Result<Returned, Pending> {
        let RawResult { tag, bits } = outcome.into();
        self.run_code(self.frame, address, tag, bits)
    }
}
