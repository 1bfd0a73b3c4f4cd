//! The limit on nested calls of native functions.
//!
//! Runaway recursion through `pcall` often adds to its message at each level on the way back, which would take hours from
//! the top of a full stack. No call pays for the limit. Each nested one takes some native stack, so they are counted whenever
//! that is given back to make room for more, and when a stack grows. A count is kept in the frames that it passes, and the
//! next goes no further than those.

use super::{Context, FRAME_HEADER, Frame, Point};
use crate::compiled::Body;
use crate::object::Pending;

/// How many may be in progress above the nearest message handler, which must be able to run on top of too many.
const MAX_NATIVE_CALLS: usize = 1000;
/// A depth of stack that is too small to hold that many.
pub const UNCHECKED_STACK_BYTES: usize = MAX_NATIVE_CALLS * FRAME_HEADER;

impl Context {
    #[inline(always)]
    fn is_deep(&self) -> bool {
        self.position(self.frame.base()) as usize > UNCHECKED_STACK_BYTES
    }

    /// Throws if there are too many.
    #[inline(always)]
    pub(crate) fn check_nesting(&mut self) -> Result<(), Pending> {
        if self.is_deep() && self.count_native_calls() > MAX_NATIVE_CALLS {
            return Err(self.overflow("C stack overflow"));
        }
        Ok(())
    }

    /// Leaves [`Context::check_nesting`] to the next call, from a place that cannot throw.
    #[inline]
    pub(crate) fn check_nesting_soon(&mut self) {
        if self.is_deep() {
            self.stack_limit = self.stack_base.wrapping_byte_add(UNCHECKED_STACK_BYTES);
        }
    }

    #[cold]
    fn count_native_calls(&self) -> usize {
        let (mut total, mut uncounted) = (0, 0);
        for frame in self.frame.downwards().take_while(|frame| !frame.has(Frame::HANDLER)) {
            total += self.native_calls_in(frame);
            if frame.has(Frame::COUNTED) {
                total += usize::from(frame.header().native_calls_below.get());
                break;
            }
            uncounted += 1;
        }
        let mut below = total;
        for frame in self.frame.downwards().take(uncounted) {
            if below > 0 {
                below -= self.native_calls_in(frame);
            }
            frame.header().native_calls_below.set(below.try_into().unwrap_or(u16::MAX));
            frame.set_flags(Frame::COUNTED);
        }
        total
    }

    #[inline(always)]
    fn native_calls_in(&self, frame: Frame) -> usize {
        match frame.point() {
            Point::Interpreted(_) => 0,
            Point::Native(_) => (!frame.is_hidden()).into(),
            Point::Compiled(site) => {
                let inlined = self.compiled.site(site).state.innermost.outwards();
                inlined.filter(|frame| matches!(frame.body, Body::Protected(_))).count()
            }
        }
    }
}
