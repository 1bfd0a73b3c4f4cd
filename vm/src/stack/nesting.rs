//! The limit on nested calls of native functions.
//!
//! Runaway recursion through `pcall` often adds to its message at each level on the way back, which would take hours from
//! the top of a full stack.
//!
//! Calls keep no counter. The frames are counted on two slow paths that any deep recursion must reach: when the native
//! stack unwinds to a dispatcher, and when the value stack grows. Each count is cached in the frames that it walks, so
//! the next one walks only the frames above them.

use super::{FRAME_HEADER, Frame, Point, Stack};
use crate::Context;
use crate::compiled::{Body, Compiled};
use crate::object::Pending;

/// How many may be in progress above the nearest message handler, which must be able to run on top of too many.
const MAX_NATIVE_CALLS: usize = 1000;
/// A depth of stack that is too small to hold that many.
pub const UNCHECKED_STACK_BYTES: usize = MAX_NATIVE_CALLS * FRAME_HEADER;

impl Context {
    /// Throws if there are too many.
    #[inline(always)]
    pub(crate) fn check_nesting(&mut self) -> Result<(), Pending> {
        if self.stack.is_deep() && self.stack.count_native_calls(&self.objects.code) > MAX_NATIVE_CALLS {
            return Err(self.overflow("C stack overflow"));
        }
        Ok(())
    }
}

impl Stack {
    #[inline(always)]
    fn is_deep(&self) -> bool {
        self.position(self.frame.base()) as usize > UNCHECKED_STACK_BYTES
    }

    /// Leaves [`Context::check_nesting`] to the next call, from a place that cannot throw.
    #[inline]
    pub(crate) fn check_nesting_soon(&mut self) {
        if self.is_deep() {
            self.limit = self.base.wrapping_byte_add(UNCHECKED_STACK_BYTES);
        }
    }

    #[cold]
    fn count_native_calls(&self, code: &Compiled) -> usize {
        let (mut total, mut uncounted) = (0, 0);
        for frame in self.frame.downwards().take_while(|frame| !frame.has(Frame::HANDLER)) {
            total += native_calls_in(frame, code);
            if frame.has(Frame::COUNTED) {
                total += usize::from(frame.header().native_calls_below.get());
                break;
            }
            uncounted += 1;
        }
        let mut below = total;
        for frame in self.frame.downwards().take(uncounted) {
            if below > 0 {
                below -= native_calls_in(frame, code);
            }
            frame.header().native_calls_below.set(below.try_into().unwrap_or(u16::MAX));
            frame.set_flags(Frame::COUNTED);
        }
        total
    }
}

#[inline(always)]
fn native_calls_in(frame: Frame, code: &Compiled) -> usize {
    match frame.point() {
        Point::Interpreted(_) => 0,
        Point::Native(_) => (!frame.is_hidden()).into(),
        Point::Compiled(site) => {
            let inlined = code.site(site).state.innermost.outwards();
            inlined.filter(|frame| matches!(frame.body, Body::Protected(_))).count()
        }
    }
}
