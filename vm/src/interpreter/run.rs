//! Dispatch by a loop, which works everywhere.

use super::machine::{Machine, Position, Stop};
use crate::Context;
use crate::interrupts::Activity;
use crate::object::{Form, Pending, Returned};

/// Runs the top frame. An optimised build runs each instruction in full, so the loop has one copy of each handler. Any other
/// tries the leaves first, so that its checks cover them.
#[cfg(not(threaded))]
pub(super) fn run<const PROFILE: bool, const OBSERVED: bool>(context: &mut Context) -> Result<Returned, Pending> {
    use super::leaf::{self, Exit, with_leaf_numbers};

    let mut position = Position::of(context);
    loop {
        if OBSERVED {
            position.announce(context);
        }
        macro_rules! run_leaf {
            ($($number:literal)*) => {
                match position.op().handler.get().number() {
                    $($number => leaf::run::<$number, PROFILE>(context, &mut position),)*
                    _ => Exit::NeedsCall(position.op().opcode()),
                }
            };
        }
        let exit =
            if cfg!(debug_build) { with_leaf_numbers!(run_leaf) } else { Exit::NeedsCall(position.op().opcode()) };
        let opcode = match exit {
            Exit::Moved(_) => continue,
            Exit::NeedsCall(opcode) => opcode,
            Exit::Return(returned) => return leave::<OBSERVED>(context, Ok(returned)),
        };
        if OBSERVED && let Some(outcome) = position.observe(context, opcode) {
            return leave::<OBSERVED>(context, outcome);
        }
        if let Err(stop) = Machine::<PROFILE, false>::step(context, &mut position, Form::general(opcode), false) {
            return leave::<OBSERVED>(context, stop.outcome());
        }
    }
}

/// Runs the top frame of a coroutine that has a hook, one instruction at a time.
pub(super) fn run_hooked(context: &mut Context) -> Result<Returned, Pending> {
    let mut position = Position::of(context);
    loop {
        position.save(context);
        context.trace_instruction()?;
        position.frame = context.stack.frame();
        if let Some(outcome) = step_observed::<false, true>(context, &mut position) {
            return leave::<true>(context, outcome);
        }
    }
}

/// Runs the top frame of a coroutine whose hook wants only an approximate count. It enters compiled code as usual.
#[inline(never)]
pub(super) fn run_counted(context: &mut Context) -> Result<Returned, Pending> {
    let (thread, mut position) = (context.stack.thread(), Position::of(context));
    loop {
        if thread.hook.count_instruction() {
            position.save(context);
            context.answer_count()?;
            position.frame = context.stack.frame();
        }
        if let Some(outcome) = step_observed::<true, false>(context, &mut position) {
            return leave::<true>(context, outcome);
        }
    }
}

/// Runs one instruction in its general form, where a profile can see it. Gives the outcome if that ends the run.
#[inline(always)]
fn step_observed<const PROFILE: bool, const HOOKED: bool>(
    context: &mut Context,
    position: &mut Position,
) -> Option<Result<Returned, Pending>> {
    if let Some(outcome) = position.observe(context, position.op().opcode()) {
        return Some(outcome);
    }
    let form = Form::general(position.op().opcode());
    Machine::<PROFILE, HOOKED>::step(context, position, form, false).err().map(Stop::outcome)
}

/// Ends any interpreter's run.
#[inline(always)]
pub(super) fn leave<const OBSERVED: bool>(
    context: &Context,
    outcome: Result<Returned, Pending>,
) -> Result<Returned, Pending> {
    if OBSERVED {
        context.interrupts().set_activity(Activity::Native);
    }
    outcome
}

impl Stop {
    /// What the interpreter gives when a handler that has run in full stops.
    #[inline(always)]
    pub(super) fn outcome(self) -> Result<Returned, Pending> {
        match self {
            Self::Return(returned) => Ok(returned),
            Self::Signal(pending) => Err(pending),
            Self::NeedsCall => unreachable!("only a leaf needs a call"),
        }
    }
}
