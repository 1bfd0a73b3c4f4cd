//! Protected calls: finding the catcher of an error, running its message handler, and dropping the frames between.

use crate::Context;
use crate::compiled::Catch;
use crate::native::Call;
use crate::object::{Builtin, Event, Pending, Resync, Returned, Value};
use crate::signal::Signal;
use crate::stack::{Frame, Point};

/// How often a message handler may fail, and so be called again on top of itself.
const MAX_HANDLERS: usize = 200;
/// How often it may fail after that, once it has been told of the overflow.
const SPARE_HANDLERS: usize = 20;
/// How often those calls may overflow the stack, which takes long.
const MAX_HANDLER_OVERFLOWS: u32 = 2;

/// Its arguments are the handler, the error, and the count of stack overflows so far.
static HANDLER: Builtin = Builtin::hidden("message handler", |call| {
    let (handler, error) = (call.arg(1), call.arg(2));
    let handled = call.then(rethrow_handled).call(handler, &[error])?;
    Err(call.pending.raise(Signal::Handled, handled))
});

fn rethrow_handled(call: &mut Call) -> Result<Returned, Pending> {
    let handled = call.take_result();
    Err(call.pending.raise(Signal::Handled, handled))
}

/// The body of `pcall` and `xpcall`. The frame holds the message handler or else `true`, and then a call.
#[inline]
pub(crate) fn protected_call(call: &mut Call) -> Result<Returned, Pending> {
    let position = call.stack.position(call.stack.frame().base());
    call.stack.frame().set_flags(Frame::CATCHES);
    let Err(mut pending) = call.then_yieldable(finish_protected_call).call_at(1) else {
        return finish_protected_call(call);
    };
    // The usual error is caught here, so that the native frames below can stay.
    let handler = call.stack.frame_at(position).slot(0).get();
    if call.pending.signal() == Signal::Throw && handler.is_function() && !call.objects.code.resync.is_needed() {
        pending = call.run_handler(handler, pending);
    }
    if !call.pending.signal().is_error() || call.objects.code.resync.is_needed() {
        return Err(pending);
    }
    if call.stack.thread().close_top.get() > position {
        call.objects.code.resync.add(Resync::CATCH);
        return Err(pending);
    }
    call.drop_frames(position, pending);
    close_and_fail(call)
}

/// The continuation of a protected call whose function has returned.
pub(super) fn finish_protected_call(call: &mut Call) -> Result<Returned, Pending> {
    call.set_arg(1, Value::TRUE);
    call.ret_from(0)
}

/// Closes the variables of the dropped frames. An error in a `__close` comes back here, in place of the first.
fn close_and_fail(call: &mut Call) -> Result<Returned, Pending> {
    call.stack.truncate(2);
    let position = call.stack.adopt_closing();
    while let Some(value) = call.stack.pop_closing(position) {
        let (closer, error) = (call.objects.metamethod(value, Event::Close), call.arg(2));
        call.then_yieldable(close_and_fail).call(closer, &[value, error])?;
    }
    call.set_arg(1, Value::FALSE);
    call.ret_from(0)
}

impl Context {
    /// Runs a message handler on top of the frames that threw. The slot then holds the handled error. If it holds
    /// anything else, that is for the dispatcher.
    pub fn run_handler(&mut self, handler: Value, pending: Pending) -> Pending {
        let (_, error) = self.pending.take(pending);
        self.stack.save_thread();
        let frame = Frame::for_callee(self.force_stack(self.stack.free_slot(&self.objects.code), 5));
        frame.function_slot().set((&HANDLER).into());
        frame.slot(0).set(handler);
        frame.slot(1).set(error);
        frame.slot(2).set(i64::from(self.stack.overflows()).into());
        let Err(pending) = self.call_frame(frame, 3, Frame::HANDLER) else {
            unreachable!("a handler's frame rethrows")
        };
        if self.pending.signal() != Signal::Handled {
            self.objects.code.resync.add(Resync::CATCH);
        }
        pending
    }

    /// Makes the protected call at `position` the top frame, with the error as its second value.
    fn drop_frames(&mut self, position: u32, pending: Pending) {
        let (_, error) = self.pending.take(pending);
        self.stack.set_frame(self.stack.frame_at(position));
        self.stack.set_top(self.stack.frame().base().wrapping_add(1));
        let error = self.as_caught(error);
        self.push(error);
    }

    /// Hands an error to its catcher, and gives the outcome of running that. Gives the error back if there is no catcher
    /// above the boundary.
    pub(super) fn catch(&mut self, pending: Pending) -> Result<Result<Returned, Pending>, Pending> {
        let (mut frame, mut callee, mut handlers, mut overflows) = (self.stack.frame(), None, 0, 0);
        while !frame.has(Frame::CATCHES) {
            if frame.has(Frame::BOUNDARY) {
                let is_new = self.pending.signal() == Signal::Throw && handlers == 0;
                return match callee.filter(|_| is_new).and_then(|lowest| self.holder_of_errors(lowest)) {
                    Some(holder) => Ok(Err(self.run_handler(holder, pending))),
                    None => Err(pending),
                };
            }
            if let Point::Compiled(site) = frame.point()
                && let (resume, site) = (self.objects.code.resume_point(site), self.objects.code.site(site))
                && site.catch != Catch::Never
            {
                let has_closing = self.stack.thread().close_top.get() >= self.stack.position(frame.base());
                if site.catch == Catch::InCode && resume != 0 && !has_closing && !self.stack.thread().has_hook() {
                    self.stack.set_frame(frame);
                    return Ok(self.resume_code(resume, Err(pending)));
                }
                frame = self.deoptimise(frame, callee);
                if callee.is_none() {
                    self.stack.return_to(frame);
                }
                continue;
            }
            if frame.has(Frame::HANDLER) {
                handlers += 1;
                overflows = self.stack.overflows().wrapping_sub(frame.slot(2).get().bits() as u32);
            }
            (callee, frame) = (Some(frame), frame.caller());
        }
        let handler = frame.slot(0).get();
        if self.pending.signal() != Signal::Throw || !handler.is_function() {
            self.drop_frames(self.stack.position(frame.base()), pending);
            return Ok(self.run_native(close_and_fail));
        }
        if handlers >= MAX_HANDLERS + SPARE_HANDLERS || overflows > MAX_HANDLER_OVERFLOWS {
            self.pending.take(pending);
            return Ok(Err(self.error_in_handler()));
        }
        if handlers == MAX_HANDLERS {
            self.pending.take(pending);
            let overflow = self.throw_message("C stack overflow");
            return Ok(Err(self.run_handler(handler, overflow)));
        }
        Ok(Err(self.run_handler(handler, pending)))
    }
}
