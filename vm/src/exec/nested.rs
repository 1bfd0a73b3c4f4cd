//! Running script code for a native function whose own native frames must survive that, as those of C must.
//!
//! The code runs in an entry, so what only unwinds the native stack stops at that entry's dispatcher. What does leave, such as
//! an error or a yield, **dissolves** the entry: its frame becomes a hidden one that passes its results on. The signal then
//! travels as if there had been no entry, and a message handler further out still sees the frames that threw.

use super::{Failure, protected_call};
use crate::Context;
use crate::bytecode::OPEN;
use crate::native::{Call, NativeResult};
use crate::object::{Builtin, NativeFn, Pending, Returned, Value};
use crate::stack::{Frame, Point};

static DISSOLVED: Builtin = Builtin::label("nested call");
/// It holds a message handler or else `true`, and then a call.
static PROTECT: Builtin = Builtin::hidden("protected call", protected_call);

/// What lets a yield cross a nested call.
#[derive(Clone, Copy)]
pub struct AfterYield<'a> {
    /// Runs in the caller's frame once the call has ended. It is given `kept` and then the results.
    pub continuation: NativeFn,
    pub kept: &'a [Value],
}

fn pass_on(call: &mut Call) -> NativeResult {
    call.ret_from(0)
}

impl Context {
    /// Runs `start` on a new dispatcher, for the entry whose frame is on top. A signal dissolves the entry.
    #[inline(always)]
    fn dispatch_nested(
        &mut self,
        start: impl FnOnce(&mut Self) -> Result<Returned, Pending>,
    ) -> Result<Returned, Pending> {
        let position = self.stack.frame_position();
        let outcome = if self.dispatchers.can_nest() {
            self.dispatch(start)
        } else {
            Err(self.throw_message("C stack overflow"))
        };
        if outcome.is_err() {
            let frame = self.stack.frame_at(position);
            frame.function_slot().set((&DISSOLVED).into());
            frame.clear_flags(Frame::BOUNDARY);
            frame.set_continuation(pass_on);
            self.limits.end_entry();
        }
        outcome
    }

    /// Runs an operation that may call a metamethod, such as [`Context::index`], and gives its result, which is not rooted.
    /// The top frame is native, and roots the operands. It may collect.
    #[inline]
    pub fn nested(&mut self, operation: impl FnOnce(&mut Self) -> Result<Value, Pending>) -> Result<Value, Pending> {
        let entry = self.open_entry();
        let returned = self.dispatch_nested(|context| operation(context).map(Returned))?;
        self.close_entry(entry);
        Ok(returned.0)
    }

    /// Marks the end of the first `height` values of the top frame, which is native, for [`Context::recover`].
    #[inline]
    pub fn mark(&self, height: usize) -> Mark {
        Mark { position: self.stack.frame_position(), height }
    }

    /// Clears the slot, drops all that lies past a mark, and closes the variables there. It may collect.
    #[cold]
    pub fn recover(&mut self, mark: Mark, pending: Pending) -> Failure {
        self.stack.save_thread();
        self.stack.return_to(self.stack.frame_at(mark.position));
        self.stack.truncate(mark.height);
        let entry = self.open_entry();
        let failure = self.unwind_entry(&entry, pending);
        self.close_entry(entry);
        failure
    }
}

/// See [`Context::mark`].
#[derive(Clone, Copy)]
pub struct Mark {
    position: u32,
    height: usize,
}

impl Call {
    /// Calls the frame's value at `index` with all that follow it. All of its results take their place. It may collect.
    ///
    /// With a `handler`, which is a message handler or else `true`, the call is protected, and its results are those of
    /// `pcall`. With `after_yield` the coroutine must be yieldable.
    #[inline(always)]
    pub fn call_nested(
        &mut self,
        index: usize,
        handler: Option<Value>,
        after_yield: Option<AfterYield>,
    ) -> Result<(), Pending> {
        let (function, count) = (self.stack.values()[index].get(), self.count() - index - 1);
        let kept = after_yield.map_or(&[][..], |after| after.kept);
        // The entry holds what is kept, and then a call. A protected one holds the handler, and then the call itself.
        let first_argument = kept.len() + if handler.is_some() { 5 } else { 2 };
        let top = self.stack.top();
        self.ensure_stack(top, first_argument + 1)?;
        let caller = self.stack.frame();
        for offset in (0..count).rev() {
            caller.slot(index + 2 + first_argument + offset).set(caller.slot(index + 1 + offset).get());
        }
        self.stack.truncate(index);
        let entry = self.open_entry();
        let frame = self.stack.frame();
        if let Some(after) = after_yield {
            frame.clear_flags(Frame::NO_YIELD);
            frame.caller().set_continuation(after.continuation);
            kept.iter().enumerate().for_each(|(index, &value)| frame.slot(index).set(value));
        }
        frame.set_point(Point::Native(kept.len()));
        let callee = Frame::for_callee(frame.base().wrapping_add(kept.len()));
        match handler {
            Some(handler) => {
                callee.function_slot().set((&PROTECT).into());
                callee
                    .slots(0, 3)
                    .iter()
                    .zip([handler, function, Value::NIL])
                    .for_each(|(slot, value)| slot.set(value));
            }
            None => callee.function_slot().set(function),
        }
        let count = count + first_argument - kept.len() - 2;
        let returned = self.dispatch_nested(|context| context.call_frame(callee, count, 0))?;
        self.leave_entry(entry);
        let destination = self.stack.top();
        self.land_results(returned, destination, OPEN)
    }

    /// `..` over the frame's values but the first `skipped`, which are two or more. It may collect.
    pub fn concat_nested(&mut self, skipped: usize) -> Result<Value, Pending> {
        let count = self.count() - skipped;
        self.nested(|context| context.concat(context.stack.frame().caller().slots(skipped, count)))
    }

    /// Marks the value with this number as to be closed. It has a `__close`, and lies above any other such value.
    pub fn close_later(&mut self, number: usize) -> Result<(), Pending> {
        let (position, value) = (self.position_of(number), self.arg(number));
        self.list_closing(position, value)
    }

    /// Whether any value from this number on is to be closed.
    #[inline(always)]
    pub fn has_closing(&self, number: usize) -> bool {
        self.stack.thread().close_top.get() >= self.position_of(number)
    }

    /// Closes the values from this number on, in an entry. It may collect.
    pub fn close_nested(&mut self, number: usize) -> Result<(), Pending> {
        let position = self.position_of(number);
        self.nested(|context| Ok(context.close_from(position, &[])?.0)).map(drop)
    }

    /// Closes the frame's values, and then returns the last `count`. It may collect.
    pub fn close_and_ret(&mut self, count: usize) -> NativeResult {
        let (frame, position, first) = (self.stack.frame(), self.position_of(1), self.count() - count);
        self.then_yieldable(Self::ret_delivered).close_from(position, frame.slots(first, count))
    }

    /// A continuation that returns what it is given.
    pub fn ret_delivered(&mut self) -> NativeResult {
        self.ret_from(self.count() - self.stack.result_count() as usize)
    }

    #[inline(always)]
    fn position_of(&self, number: usize) -> u32 {
        self.stack.position(self.stack.frame().base().wrapping_add(number - 1))
    }
}
