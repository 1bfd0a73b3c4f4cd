//! Holding an error that nothing catches, and going on from an earlier point once the code has been mended.
//!
//! The host's handler runs as a message handler does, on top of the frames that failed, and may reload. Those frames are then
//! *rewound*: to the start of a call, of an iteration, or of a statement of a main chunk. The same is done for each coroutine
//! that has died of the error, since a script often passes on what `coroutine.resume` has caught.

use std::rc::Rc;

use super::Frames;
use super::route::{Route, Router};
use super::survey::{Running, check_order, newest};
use crate::Context;
use crate::compiled::Catch;
use crate::exec::Failure;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Builtin, Event, Kind, Pending, Slot, Status, Thread, Value};
use crate::reload::instance::Owned;
use crate::signal::Signal;
use crate::stack::{Frame, Point};

/// Takes a handler, a function and its arguments, and calls the function. The handler gets each error that would end that call.
/// If it answers true, the frames that failed are rewound. Otherwise this error and all later ones take their course.
pub static RESTARTABLE: Builtin = Builtin::hidden("restartable", |call| {
    let count = call.count();
    call.resize(count.max(2));
    call.open_gap(2, 1);
    call.then(|call| call.ret_from(1)).call_at(1)?;
    call.ret_from(1)
});

/// The message handler that calls the host's.
static HOLD: Builtin = Builtin::hidden("hold", hold);

/// Stands above the frame of a coroutine that has been rewound, and has it carry on at the next resume.
static REWOUND: Builtin = Builtin::hidden("rewound", |call| {
    let rewound = call.stack.frame().caller();
    call.stack.set_frame(rewound);
    Err(call.pending.raise(Signal::Resync, Value::NIL))
});

/// The coroutines whose error is being held, which `HOLD` keeps alive. Each has the [`fingerprint`] of each of its calls.
#[derive(Default)]
struct Held(Vec<(Gc<Thread>, Vec<u64>)>);

/// How a coroutine goes on.
pub(super) struct Rewind {
    call: Running,
    /// How many of the calls that failed lie below that one.
    pub calls_below: usize,
    /// `None` if the call starts again.
    pub route: Option<Rc<Route>>,
}

impl Context {
    /// The message handler for an error that has passed `lowest`, the frame just above a boundary, if it is to be held.
    pub(crate) fn holder_of_errors(&self, lowest: Frame) -> Option<Value> {
        self.restartable_frame(lowest).map(|_| (&HOLD).into())
    }

    /// The frame of `RESTARTABLE` that such an error would reach. `coroutine.wrap` passes it on, and all else may catch it.
    fn restartable_frame(&self, mut lowest: Frame) -> Option<Frame> {
        let mut thread = self.stack.thread();
        while !is_call_of(lowest, &RESTARTABLE) {
            let resumer = thread.resumer.get().filter(|_| lowest.caller() == thread.bottom_frame())?;
            let top = Some(resumer.top_frame()).filter(|top| matches!(top.point(), Point::Native(_)))?;
            let Kind::Native(wrapper) = top.function().kind() else { return None };
            wrapper.values().first().filter(|first| first.get().is_identical(thread.into()))?;
            let mut frames = top.downwards().take_while(|frame| !frame.has(Frame::BOUNDARY));
            (thread, lowest) = (resumer, frames.try_fold(top, |_, frame| (!self.may_catch(frame)).then_some(frame))?);
        }
        lowest.slot(0).get().is_function().then_some(lowest)
    }

    fn may_catch(&self, frame: Frame) -> bool {
        match frame.point() {
            Point::Compiled(site) => self.objects.code.site(site).catch != Catch::Never,
            _ => frame.has(Frame::CATCHES | Frame::HANDLER),
        }
    }
}

fn is_call_of(frame: Frame, builtin: &'static Builtin) -> bool {
    matches!(frame.point(), Point::Native(_)) && frame.function().is_identical(builtin.into())
}

fn hold(call: &mut Call) -> NativeResult {
    let base = |call: &Call| {
        let lowest = call.stack.frame().downwards().take_while(|frame| !frame.has(Frame::BOUNDARY)).last()?;
        call.restartable_frame(lowest)
    };
    let (error, thread) = (call.arg(1), call.stack.thread());
    // After this the list has no dead coroutine, so those in it may be kept.
    call.collector().collect_fully();
    let has_died = |other: &Gc<Thread>| other.status() == Status::Failed && is_cause(other.error.get(), error);
    let dead: Vec<_> = call.coroutines().filter(has_died).collect();
    dead.iter().for_each(|&other| call.push(other));
    let held = dead
        .iter()
        .chain([&thread])
        .map(|&thread| (thread, failed_calls(call, thread).iter().map(|failed| fingerprint(call, failed)).collect()));
    let held = Held(held.collect());
    let outer = std::mem::replace(call.extensions.get(), held);
    let handler = base(call).map_or(Value::NIL, |frame| frame.slot(0).get());
    let outcome = match call.call_protected(handler, &[error]) {
        Ok(answer) if answer.is_truthy() => {
            dead.into_iter().for_each(|other| revive(call, other));
            rewind(call, error)
        }
        Err(Failure::Halt) => Err(call.pending.raise_failure(Failure::Halt)),
        _ => Ok(false),
    };
    *call.extensions.get() = outer;
    if outcome? {
        return Err(call.pending.raise(Signal::Resync, Value::NIL));
    }
    base(call).inspect(|frame| frame.slot(0).set(Value::NIL));
    call.ret(error)
}

/// Whether `thrown` is `error`, or a message that quotes it.
fn is_cause(error: Value, thrown: Value) -> bool {
    match error.as_string().zip(thrown.as_string()) {
        Some((error, thrown)) => memchr::memmem::find(thrown.bytes(), error.bytes()).is_some(),
        None => error.is_identical(thrown),
    }
}

/// The reloadable calls of a coroutine that its error has passed, innermost first.
fn failed_calls(context: &Context, thread: Gc<Thread>) -> Vec<Running> {
    let top = if thread == context.stack.thread() { context.stack.frame() } else { thread.top_frame() };
    let top = top.downwards().find(|&frame| is_call_of(frame, &HOLD)).unwrap_or(top);
    let bottom = top.downwards().find(|frame| frame.has(Frame::BOUNDARY)).unwrap_or(top);
    context.activations_of(thread).filter(|it| (bottom..=top).contains(&it.frame)).filter_map(Running::of).collect()
}

/// The hash of the newest code for a call: that of its function, or of the first statement that a main chunk has not finished.
fn fingerprint(context: &mut Context, call: &Running) -> u64 {
    let target = newest(call.proto);
    let Some(Frames { map, .. }) = Frames::of_proto(&target) else { return 0 };
    let first_ahead = map.statements.first().and_then(|_| Owned::with_root(context, target)?.first_ahead());
    first_ahead.map_or(map.body, |checkpoint| map.statements[checkpoint].1)
}

/// How a coroutine would go on now, if its error is being held and it can.
pub(super) fn rewind_of(context: &mut Context, thread: Gc<Thread>) -> Option<Rewind> {
    let before = context.extensions.get::<Held>().0.iter().find(|held| held.0 == thread)?.1.clone();
    let mut calls = failed_calls(context, thread);
    let edited = calls.iter().zip(before).rposition(|(call, before)| fingerprint(context, call) != before);
    // The cause lies elsewhere, and an iteration is the likeliest to meet it again.
    let in_loop = || calls.iter().position(|call| !call.frames().map.loops_around(call.pc).is_empty());
    let first = edited.or_else(in_loop).unwrap_or(0);
    let (index, route) = (first..calls.len()).find_map(|index| {
        let (call, is_last) = (&calls[index], index + 1 == calls.len());
        let (old, new) = (&call.proto.prototype, newest(call.proto));
        match route_back(context, call) {
            Some(route) => Some((index, Some(Rc::new(route)))),
            None if !call.frames().map.statements.is_empty() => None,
            // The frame has not kept the arguments that had no parameter, so its caller passes them again.
            None => (is_last || old.is_vararg || new.parameters <= old.parameters).then_some((index, None)),
        }
    })?;
    Some(Rewind { calls_below: calls.len() - index - 1, call: calls.swap_remove(index), route })
}

/// The route to the start of an iteration that a call is in, if the edits allow that, or else of a main chunk's statement.
fn route_back(context: &mut Context, call: &Running) -> Option<Route> {
    let (target, map) = (newest(call.proto), &call.frames().map);
    let mut router = Router::new(&call.proto, &target)?;
    router.unset.clone_from(&call.unset);
    let iteration = map.loops_around(call.pc).into_iter().find_map(|index| {
        let route = check_order(context, router.same_iteration(index, call.pc)).ok()?;
        // To start the call again would cost the locals of a loop that is meant to last.
        let lasts = map.outlines[index].is_endless && route.stale.is_empty();
        (lasts || router.has_same_prelude(index)).then_some(route)
    });
    iteration.or_else(|| {
        let start = map.statements[map.checkpoint_at(call.pc)?].0;
        let (statements, end) = (&Frames::of_proto(&target)?.map.statements, target.prototype.code.len() - 1);
        let first_ahead = Owned::with_root(context, target)?.first_ahead();
        router.between(start, first_ahead.map_or(end, |checkpoint| statements[checkpoint].0)).ok()
    })
}

/// Where the running coroutine would go on, as `chunk:line`, if its error is being held and it can.
pub fn restart_point(context: &mut Context) -> Option<String> {
    let Rewind { call, route, .. } = rewind_of(context, context.stack.thread())?;
    let target = &newest(call.proto).prototype;
    let line = route.and_then(|route| target.line_at(route.entry)).unwrap_or(target.first_line);
    Some(format!("{}:{line}", String::from_utf8_lossy(&target.source.short_name())))
}

/// Rewinds the running coroutine, and says whether it could. Its top frame is then an interpreted one that is about to run.
fn rewind(context: &mut Context, error: Value) -> Result<bool, Pending> {
    let thread = context.stack.thread();
    loop {
        let Some(Rewind { call, route, .. }) = rewind_of(context, thread) else { return Ok(false) };
        if let Point::Compiled(_) = call.frame.point() {
            context.deoptimise_frames(thread, call.frame);
            continue;
        }
        let position = context.stack.position(call.frame.base());
        let dropped = context.stack.position(call.frame.slot(route.as_ref().map_or(0, |route| route.height.into())));
        if thread.close_top.get() < dropped {
            match route {
                Some(route) => context.take_route(position, &route)?,
                None => call_again(context, call.frame)?,
            }
            return Ok(true);
        }
        // A closer may do anything, even reload, so the way is found again afterwards.
        while let Some(value) = context.stack.pop_closing(dropped) {
            let closer = context.objects.metamethod(value, Event::Close);
            if let Err(Failure::Halt) = context.call_protected(closer, &[value, error]) {
                return Err(context.pending.raise_failure(Failure::Halt));
            }
        }
    }
}

/// Starts an interpreted frame again, with what its parameters hold now. The top frame is native.
fn call_again(context: &mut Context, frame: Frame) -> Result<(), Pending> {
    let (position, function, parameters) =
        (context.stack.position(frame.base()), frame.function(), frame.proto().parameters);
    let closure = function.as_closure().expect("an interpreted frame has a closure");
    let slots = frame.slots(0, parameters.into()).iter().chain(frame.varargs()).map(Slot::get);
    let arguments: Vec<_> = slots.map(|value| value.as_cell().map_or(value, |cell| cell.get())).collect();
    let index = context.push_callee(function);
    arguments.iter().for_each(|&argument| context.push(argument));
    let (frame, callee) = (context.stack.frame_at(position), Frame::for_callee(context.stack.frame().slot(index)));
    let was_tail = frame.has(Frame::TAIL);
    // SAFETY: all that lies above the frame is given up, and `callee` has just been filled.
    let frame = unsafe { frame.replace(parameters.into(), callee, arguments.len()) };
    frame.clear_flags(if was_tail { 0 } else { Frame::TAIL });
    let proto = context.current_proto(closure);
    let frame = context.lay_out(frame, proto, arguments.len())?;
    context.stack.set_frame(frame);
    Ok(())
}

/// Rewinds a coroutine that has died, and leaves it suspended there.
fn revive(context: &mut Context, thread: Gc<Thread>) {
    if thread.status() != Status::Failed {
        return;
    }
    context.switch_to(thread);
    push_native(context, &HOLD);
    let is_rewound =
        rewind(context, thread.error.get()).map_err(|pending| context.pending.take(pending)).is_ok_and(|it| it);
    if is_rewound {
        thread.error.set(Value::NIL);
        // A resume returns from the upper of the two, as it would from a yield.
        (0..2).for_each(|_| push_native(context, &REWOUND));
    }
    context.switch_back(if is_rewound { Status::Yielded } else { Status::Failed });
}

/// Pushes an empty frame of a builtin, without running it.
fn push_native(context: &mut Context, builtin: &'static Builtin) {
    context.stack.save_thread();
    let frame = Frame::for_callee(context.force_stack(context.stack.free_slot(&context.objects.code), 2));
    frame.function_slot().set(builtin.into());
    frame.link(context.stack.frame(), 0);
    context.stack.start_native(frame, builtin.function, 0);
}
