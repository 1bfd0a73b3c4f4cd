//! To-be-closed variables. Each coroutine lists its own, with their values, so closing one needs nothing of its frame.

use super::Failure;
use crate::Context;
use crate::compiled::Watch;
use crate::heap::Gc;
use crate::limits::Halt;
use crate::native::Call;
use crate::object::{Builtin, Event, Pending, Proto, Returned, Slot, Value};
use crate::stack::Stack;

/// Closes the variables from the position in its first argument up, and returns its other arguments.
static CLOSE: Builtin = Builtin::hidden("close", close);

fn close(call: &mut Call) -> Result<Returned, Pending> {
    let position = call.arg(1).bits() as u32;
    while let Some(value) = call.stack.pop_closing(position) {
        let closer = call.objects.metamethod(value, Event::Close);
        let count = call.closer_arguments(false);
        call.then_yieldable(close_next).call(closer, &[value, Value::NIL][..count])?;
    }
    call.ret_from(1)
}

fn close_next(call: &mut Call) -> Result<Returned, Pending> {
    call.take_result();
    close(call)
}

impl Stack {
    /// Unmarks the highest variable, if it lies at `position` or above, and gives its value.
    #[inline]
    pub(crate) fn pop_closing(&mut self, position: u32) -> Option<Value> {
        let list = self.thread().closing.get().filter(|_| self.thread().close_top.get() >= position)?;
        let length = list.length.get().checked_sub(2)?;
        let [below, value] = [1, 2].map(|step| list.get_integer((length + step).into()));
        self.thread().close_top.set(below.bits() as u32);
        list.length.set(length);
        Some(value)
    }

    /// Gives the top frame the variables of the frames that were above it, and gives their position. Otherwise a closer, whose
    /// frame takes the place of those, would take them for its own.
    pub(super) fn adopt_closing(&mut self) -> u32 {
        let (position, thread) = (self.position(self.frame().base()), self.thread());
        if let Some(list) = thread.closing.get().filter(|_| thread.close_top.get() > position) {
            thread.close_top.set(position);
            let links = list.array().iter().step_by(2).rev();
            links
                .take_while(|link| link.get().bits() > position.into())
                .for_each(|link| link.set(i64::from(position).into()));
        }
        position
    }
}

impl Context {
    /// Marks `value`, which is neither nil nor false, as to be closed. It is the variable at `position`, of a function
    /// of `proto`. It may invalidate compiled code.
    pub fn mark_closing(&mut self, proto: Gc<Proto>, position: u32, value: Value) -> Result<(), Pending> {
        if self.objects.metamethod(value, Event::Close).is_nil() {
            return Err(self.not_closable_error());
        }
        if !proto.has_closed.replace(true) {
            self.objects.code.fire(Watch::NothingToClose(proto));
        }
        self.list_closing(position, value)
    }

    pub(super) fn list_closing(&mut self, position: u32, value: Value) -> Result<(), Pending> {
        let list = self.stack.thread().closing.get().unwrap_or_else(|| self.objects.new_table(0, 4));
        self.stack.thread().closing.set(Some(list));
        let below = i64::from(self.stack.thread().close_top.get());
        if self.objects.set_list(list, list.array().len(), &[Slot::new(below.into()), Slot::new(value)]).is_err() {
            return Err(self.out_of_memory());
        }
        self.stack.thread().close_top.set(position);
        Ok(())
    }

    /// Notes that the highest variables have moved, each from one position to another, and belong to a function of `proto` now.
    pub(crate) fn move_closing(&mut self, proto: Gc<Proto>, moves: &[(u32, u32)]) -> Result<(), Pending> {
        let moved: Vec<_> =
            moves.iter().rev().filter_map(|&(from, to)| Some((to, self.stack.pop_closing(from)?))).collect();
        moved.into_iter().rev().try_for_each(|(position, value)| self.mark_closing(proto, position, value))
    }

    /// How many a `__close` is given, of the value and the error.
    fn closer_arguments(&self, has_error: bool) -> usize {
        1 + usize::from(has_error || self.objects.version.rules().closes_with_nil)
    }

    /// Closes the variables from `position` up, and then returns `results`, which lie in the running stack. It may collect.
    pub(crate) fn close_from(&mut self, position: u32, results: &[Slot]) -> Result<Returned, Pending> {
        self.call_hidden(&CLOSE, i64::from(position).into(), results)
    }

    /// Closes the variables above the top frame, which is native, each in an entry of its own. Gives the last failure.
    pub(crate) fn close_abandoned(&mut self, mut failure: Option<Failure>) -> Option<Failure> {
        let position = self.stack.adopt_closing();
        // `os.exit(code, true)` waits for the variables of the main coroutine.
        let is_main = self.stack.thread() == self.stack.main_thread();
        let exit = if is_main { self.limits.postpone_exit() } else { None };
        // A coroutine that closes itself does so with all its variables, once its frames have gone.
        while !matches!(self.limits.halt(), Some(Halt::Closed(_)))
            && let Some(value) = self.stack.pop_closing(position)
        {
            self.limits.halt_if_late();
            if let Some(reason) = self.limits.halt().map(Halt::message) {
                self.with_grace(|context| {
                    let (closer, reason) =
                        (context.objects.metamethod(value, Event::Close), context.objects.string(reason));
                    // The halt is what the call reports, whatever the closer throws.
                    _ = context.call_protected(closer, &[value, reason.into()]);
                });
                failure = Some(Failure::Halt);
                continue;
            }
            let (closer, error) =
                (self.objects.metamethod(value, Event::Close), failure.map_or(Value::NIL, Failure::value));
            // The error stays rooted here, whatever the closer does with its argument.
            self.push(error);
            let count = self.closer_arguments(failure.is_some());
            failure = self.call_protected(closer, &[value, error][..count]).err().or(failure);
            self.stack.set_top(self.stack.top().wrapping_sub(1));
        }
        if let Some(exit) = exit {
            self.limits.resume_exit(exit);
            return Some(Failure::Halt);
        }
        failure
    }
}
