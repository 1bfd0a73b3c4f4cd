//! Threaded dispatch: each handler is a function that ends by calling the next.
//!
//! The optimiser makes those calls jumps, so the position stays in registers, and the processor predicts each handler's jump
//! separately. The language does not promise that, so nothing relies on it. A handler that runs in full returns to [`run`] if the
//! native stack is low. On a low stack, every back edge, call and return runs in full, and linking puts a checkpoint, which always
//! does, in any long stretch of code without those.

use super::leaf::{self, Exit, with_leaf_numbers};
use super::machine::{Flow, Machine, Position};
use crate::Context;
use crate::bytecode::Opcode;
use crate::object::{Form, Handler, Pending, Returned};

/// Why the handlers have stopped. It is one word, since the optimiser may take a larger result apart and put it together again,
/// and then a call is not the last thing that a handler does.
enum Outcome {
    /// The native stack may be low. The top frame carries on from where it stands.
    Paused,
    /// A frame has returned to a caller that this interpreter does not run. The context has the first result.
    Returned,
    Signal(Pending),
}

type Function = fn(&mut Context, Position) -> Outcome;

/// Runs the top frame.
#[inline(always)]
pub(super) fn run<const PROFILE: bool, const OBSERVED: bool>(context: &mut Context) -> Result<Returned, Pending> {
    loop {
        match dispatch::<PROFILE, OBSERVED>(context, Position::of(context)) {
            Outcome::Paused => {}
            Outcome::Returned => return super::run::leave::<OBSERVED>(context, Ok(context.returned)),
            Outcome::Signal(pending) => return super::run::leave::<OBSERVED>(context, Err(pending)),
        }
    }
}

#[inline(always)]
fn dispatch<const PROFILE: bool, const OBSERVED: bool>(context: &mut Context, position: Position) -> Outcome {
    functions::<PROFILE, OBSERVED>()[usize::from(position.op().handler.get().number())](context, position)
}

/// [`dispatch`] by a jump that the optimiser does not share with another, so that it is predicted by itself.
#[inline(always)]
fn dispatch_apart<const PROFILE: bool, const OBSERVED: bool>(context: &mut Context, position: Position) -> Outcome {
    let function = functions::<PROFILE, OBSERVED>()[usize::from(position.op().handler.get().number())];
    std::hint::black_box(());
    function(context, position)
}

#[inline(always)]
fn leave(context: &mut Context, returned: Returned) -> Outcome {
    context.returned = returned;
    Outcome::Returned
}

fn run_leaf<const NUMBER: u8, const PROFILE: bool, const OBSERVED: bool>(
    context: &mut Context,
    mut position: Position,
) -> Outcome {
    if OBSERVED {
        position.announce(context);
    }
    match leaf::run::<NUMBER, PROFILE>(context, &mut position) {
        Exit::Moved(Flow::Next) => dispatch::<PROFILE, OBSERVED>(context, position),
        Exit::Moved(Flow::Jumped) => dispatch_apart::<PROFILE, OBSERVED>(context, position),
        Exit::NeedsCall(opcode) => {
            functions::<PROFILE, OBSERVED>()[usize::from(Handler::checkpoint(opcode).number())](context, position)
        }
        Exit::Return(returned) => leave(context, returned),
    }
}

/// Never inlined, or its leaf would save the registers that it needs. It is cold so that the leaf is laid out to succeed.
#[cold]
#[inline(never)]
fn run_in_full<const OPCODE: usize, const PROFILE: bool, const OBSERVED: bool>(
    context: &mut Context,
    mut position: Position,
) -> Outcome {
    let form = const { Form::general(Opcode::ALL[OPCODE]) };
    if OBSERVED && let Some(outcome) = position.observe(context, form.opcode) {
        return outcome.map_or_else(Outcome::Signal, |returned| leave(context, returned));
    }
    if let Err(stop) = Machine::<PROFILE, false>::step(context, &mut position, form, false) {
        return stop.outcome().map_or_else(Outcome::Signal, |returned| leave(context, returned));
    }
    if context.interrupts().must_poll() {
        position.save(context);
        return Outcome::Paused;
    }
    dispatch::<PROFILE, OBSERVED>(context, position)
}

/// The function of each handler, by its number.
#[inline(always)]
fn functions<const PROFILE: bool, const OBSERVED: bool>() -> &'static [Function; 256] {
    static PLAIN: [Function; 256] = tabulate::<false, false>();
    static OBSERVING: [Function; 256] = tabulate::<false, true>();
    static PROFILING: [Function; 256] = tabulate::<true, true>();
    match (PROFILE, OBSERVED) {
        (false, false) => &PLAIN,
        (false, true) => &OBSERVING,
        (true, _) => &PROFILING,
    }
}

const fn tabulate<const PROFILE: bool, const OBSERVED: bool>() -> [Function; 256] {
    const OPCODES: usize = Opcode::ALL.len();
    let mut functions: [Function; 256] = [|_, _| unreachable!("no instruction has this handler"); 256];
    macro_rules! fill {
        ($($number:literal)*) => {$(
            functions[$number] = run_leaf::<$number, PROFILE, OBSERVED>;
            functions[Handler::LEAVES as usize + $number % OPCODES] = run_in_full::<{ $number % OPCODES }, PROFILE, OBSERVED>;
        )*};
    }
    with_leaf_numbers!(fill);
    functions
}
