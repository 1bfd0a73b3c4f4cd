//! Holding the compiler, which knows no runtime, to a runtime's limits.

use std::cell::{Cell, RefCell};

use crate::Context;
use crate::object::Pending;
use crate::syntax::Meter;

/// A text this short compiles whatever the memory limit says, so that a full runtime can be told to let go of something.
const UNRESERVED: usize = 4 << 10;

impl Context {
    /// Runs passes over a text of `length` bytes, and fails if a limit stopped them. It may collect.
    pub(crate) fn metered<T>(&mut self, length: usize, passes: impl FnOnce(&Meter) -> T) -> Result<T, Pending> {
        // The copy that the chunk keeps, and those of its names and literals.
        let copies = length.saturating_mul(3);
        let reserve = |context: &mut Self, bytes: usize| match length > UNRESERVED {
            true => context.reserve(copies.saturating_add(bytes)),
            false => Ok(()),
        };
        reserve(self, 0)?;
        let (context, stopped) = (RefCell::new(self), Cell::new(None));
        let may_go_on = |bytes| {
            let mut context = context.borrow_mut();
            let outcome =
                stopped.take().map_or_else(|| context.check_halt().and_then(|()| reserve(&mut context, bytes)), Err);
            outcome.map_err(|pending| stopped.set(Some(pending))).is_ok()
        };
        let outcome = passes(&Meter::new(&may_go_on));
        stopped.take().map_or(Ok(outcome), Err)
    }
}
