//! The `coroutine` library.

use crate::Context;
use crate::exec::{Failure, Resumed};
use crate::heap::Gc;
use crate::limits::Halt;
use crate::native::{Call, NativeResult};
use crate::object::{Builtin, Intrinsic, NativeFn, Pending, Status, Thread, Value};
use crate::stack::MAX_RESULTS;

static FUNCTIONS: [Builtin; 8] = [
    Builtin::new("close", close),
    Builtin::new("create", create),
    Builtin::new("isyieldable", isyieldable),
    Builtin::new("resume", resume).intrinsic(Intrinsic::CoroutineResume),
    Builtin::new("running", running),
    Builtin::new("status", status),
    Builtin::new("wrap", wrap),
    Builtin::new("yield", |call| Err(call.yield_values())).intrinsic(Intrinsic::CoroutineYield),
];

/// One of the two functions that resume, in the pieces that compiled code needs to start it by itself.
pub struct Resumer {
    pub start: NativeFn,
    /// Its continuation.
    pub again: NativeFn,
    /// How many of its arguments are not passed on.
    pub first: usize,
    report: fn(&mut Call, Gc<Thread>, Resumed) -> NativeResult,
}

/// `coroutine.resume`.
pub static RESUME: Resumer =
    Resumer { start: resume, again: resume_again, first: 1, report: |call, _, resumed| report(call, resumed) };
/// The function that `coroutine.wrap` gives.
pub static RESUME_WRAPPED: Resumer =
    Resumer { start: resume_wrapped, again: resume_wrapped_again, first: 0, report: pass_on };

impl Resumer {
    /// Ends a call of this function whose coroutine is the running one, and has run as far as `outcome`.
    ///
    /// # Safety
    /// Compiled code has switched to that coroutine from a frame of this function, as a resume does.
    pub unsafe fn carry_on(&self, context: &mut Context, outcome: NativeResult) -> NativeResult {
        let thread = context.stack.thread();
        let resumed = context.resume_from(outcome)?;
        let returned = (self.report)(Call::new(context), thread, resumed)?;
        context.pop_frame(returned)
    }
}

/// Adds the library.
pub fn open(context: &mut Context) -> Result<(), Pending> {
    context.new_library("coroutine", &FUNCTIONS).map(drop)
}

fn new_coroutine(call: &mut Call) -> Result<Gc<Thread>, Pending> {
    let function = call.function(1)?;
    Ok(call.objects.new_thread(function))
}

fn create(call: &mut Call) -> NativeResult {
    let thread = new_coroutine(call)?;
    call.ret(thread)
}

fn resume(call: &mut Call) -> NativeResult {
    let thread = call.coroutine(1)?;
    let resumed = call.then_yieldable(resume_again).resume(thread, 1)?;
    report(call, resumed)
}

fn resume_again(call: &mut Call) -> NativeResult {
    let (_, resumed) = call.resume_again()?;
    report(call, resumed)
}

#[inline(always)]
fn report(call: &mut Call, resumed: Resumed) -> NativeResult {
    let error = match resumed {
        Resumed::Yielded(_) | Resumed::Finished(_) if call.stack.result_count() as usize > MAX_RESULTS => {
            call.objects.string("too many results to resume").into()
        }
        Resumed::Yielded(returned) | Resumed::Finished(returned) => {
            call.stack.truncate(1);
            call.set_arg(1, true);
            // SAFETY: nothing has run since the resume.
            unsafe { call.push_results(returned) }?;
            return call.ret_from(0);
        }
        Resumed::Failed(failure) => failure.value(),
        Resumed::Refused(reason) => call.objects.string(reason.message()).into(),
    };
    call.ret_all(&[Value::FALSE, error])
}

fn wrap(call: &mut Call) -> NativeResult {
    let thread = new_coroutine(call)?;
    let function = wrapper_of(call, thread);
    call.ret(function)
}

/// The function that `coroutine.wrap` gives for a coroutine.
pub fn wrapper_of(context: &mut Context, thread: Gc<Thread>) -> Value {
    context.objects.new_native(RESUME_WRAPPED.start, &[thread.into()], None).into()
}

#[inline(always)]
fn wrapped(call: &mut Call) -> Result<Gc<Thread>, Pending> {
    call.upvalue(0).as_thread().ok_or_else(|| call.error("cannot resume dead coroutine"))
}

fn resume_wrapped(call: &mut Call) -> NativeResult {
    let thread = wrapped(call)?;
    let resumed = call.then_yieldable(resume_wrapped_again).resume(thread, 0)?;
    pass_on(call, thread, resumed)
}

fn resume_wrapped_again(call: &mut Call) -> NativeResult {
    let (thread, resumed) = call.resume_again()?;
    pass_on(call, thread, resumed)
}

#[inline(always)]
fn pass_on(call: &mut Call, thread: Gc<Thread>, resumed: Resumed) -> NativeResult {
    match resumed {
        Resumed::Yielded(returned) | Resumed::Finished(returned) => Ok(returned),
        Resumed::Refused(reason) => Err(call.error(reason.message())),
        Resumed::Failed(failure) => Err(rethrow(call, thread, failure)),
    }
}

#[cold]
fn rethrow(call: &mut Call, thread: Gc<Thread>, first: Failure) -> Pending {
    let failure = match call.close_thread(thread) {
        Some(last) if !last.value().is_identical(first.value()) => last,
        _ => first,
    };
    match (failure, failure.value().as_string()) {
        _ if call.limits.halt().is_some() => call.pending.raise_failure(Failure::Halt),
        (Failure::Error(_), Some(message)) => call.error(message.bytes()),
        _ => call.pending.raise_failure(failure),
    }
}

/// A host's resume of its first argument, which gives what that yields or returns. A coroutine that throws is left as it is,
/// with its error and its frames, and gives nothing.
pub static RESUME_FOR_HOST: Builtin = Builtin::hidden("resume", |call| {
    fn report(call: &mut Call, (thread, resumed): (Gc<Thread>, Resumed)) -> NativeResult {
        match resumed {
            Resumed::Failed(Failure::Error(_)) => call.ret_none(),
            other => pass_on(call, thread, other),
        }
    }
    let thread = call.coroutine(1)?;
    let again = |call: &mut Call| call.resume_again().and_then(|outcome| report(call, outcome));
    let resumed = call.then_yieldable(again).resume(thread, 1)?;
    report(call, (thread, resumed))
});

/// What `coroutine.status` answers.
pub fn status_name(context: &Context, thread: Gc<Thread>) -> &'static str {
    match thread.status.get() {
        Status::Fresh | Status::Yielded => "suspended",
        Status::Active if thread == context.stack.thread() => "running",
        Status::Active => "normal",
        Status::Finished | Status::Failed => "dead",
    }
}

fn status(call: &mut Call) -> NativeResult {
    let thread = call.coroutine(1)?;
    let name = status_name(call, thread);
    let name = call.objects.string(name);
    call.ret(name)
}

fn running(call: &mut Call) -> NativeResult {
    let results = [call.stack.thread().into(), (call.stack.thread() == call.stack.main_thread()).into()];
    call.ret_all(&results)
}

fn isyieldable(call: &mut Call) -> NativeResult {
    let thread = if call.count() == 0 { call.stack.thread() } else { call.coroutine(1)? };
    let is_yieldable = call.stack.is_yieldable(thread);
    call.ret(is_yieldable)
}

fn close(call: &mut Call) -> NativeResult {
    let closes_running = call.objects.version.rules().closes_running_coroutines;
    let thread = if closes_running && call.count() == 0 { call.stack.thread() } else { call.coroutine(1)? };
    if closes_running && thread == call.stack.thread() {
        return Err(match thread == call.stack.main_thread() {
            true => call.error("cannot close main thread"),
            false => call.raise_halt(Halt::Closed(thread.address())),
        });
    }
    if thread.status.get() == Status::Active {
        let message = format!("cannot close a {} coroutine", status_name(call, thread));
        return Err(call.error(message));
    }
    let failure = call.close_thread(thread);
    call.check_halt()?;
    match failure {
        Some(failure) => call.ret_all(&[Value::FALSE, failure.value()]),
        None => call.ret(true),
    }
}
