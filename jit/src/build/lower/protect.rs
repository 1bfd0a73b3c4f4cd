//! `pcall` and `xpcall` as try regions. Each call inside one has an edge to its catch, and `error` inside one is a jump.

use std::rc::Rc;

use perilune_vm::compiled::{Body, InlinedFrame, Place, RawResult};
use perilune_vm::object::{Builtin, CallPath, Intrinsic, Seen, Tag, Value};
use perilune_vm::runtime::Signal;

use super::calls::{CallSite, Target};
use super::{calls, concat, results};
use crate::build::Builder;
use crate::build::facts::Scope;
use crate::build::flow::Try;
use crate::build::state::{NIL, Outcome, Values, constant};
use crate::build::types::ANY;
use crate::ir::{Cond, Op, Reason, Var, Width};
use crate::layout;

const FUNCTION: Seen = Seen::of(Tag::Builtin).with(Tag::Native).with(Tag::Closure);

pub(super) fn is_protected_call(builtin: &Builtin) -> bool {
    matches!(builtin.intrinsic, Some(Intrinsic::Pcall | Intrinsic::Xpcall))
}

/// Builds the current call of `builtin`, which is `pcall` or `xpcall`.
pub(super) fn call(builder: &mut Builder, builtin: Value, has_handler: bool, arguments: &Values) {
    let Some((own, rest)) = arguments.fixed.split_at_checked(1 + usize::from(has_handler)) else { return };
    let (passed, feedback) = (Values { fixed: rest.to_vec(), rest: arguments.rest }, builder.op().call());
    let can_exit = arguments.rest.is_none() && !builder.is_generic();
    let unusual = own.get(1).map(|&handler| builder.check_tags(!can_exit, handler, FUNCTION, Reason::Argument));
    let handler = own.get(1).map(|&handler| builder.escape(handler));
    let uses_feedback =
        can_exit && feedback.count() > 0 && feedback.builtin().is_some() && !feedback.took(CallPath::PROTECTS_OTHER);
    calls::for_each_target(builder, own[0], uses_feedback, |builder, target| {
        try_call(builder, builtin, handler, target, passed.clone())
    });
    builder.resume_cold(unusual.unwrap_or_default());
}

fn try_call(builder: &mut Builder, builtin: Value, handler: Option<Place>, target: Target, arguments: Values) {
    let (outer, registers) = (calls::call_site(builder), builder.saved_registers());
    let body = Body::Protected(handler.unwrap_or(constant(true)));
    let frame =
        InlinedFrame { caller: outer.caller, function: constant(builtin), offset: outer.offset, is_tail: false, body };
    let site = CallSite { caller: Some(Rc::new(frame)), offset: outer.offset + 3, ..outer };
    builder.tries.push(Try { offset: outer.offset, handler, caught: Vec::new() });
    let returned = calls::call(builder, target, arguments, &site);
    let caught = builder.tries.pop().map(|region| region.caught).unwrap_or_default();
    for (has_returned, outcomes) in [(true, returned), (false, caught)] {
        for Outcome { state, mut values } in outcomes {
            builder.state = state;
            builder.state.registers.clone_from(&registers);
            builder.current = None;
            values.fixed.insert(0, constant(has_returned));
            results::land(builder, values);
        }
    }
}

/// Ends the current path at the catch of the innermost try region.
fn jump_to_catch(builder: &mut Builder, error: Place) {
    if let Some(message) = builder.heap.rules().nil_error {
        let others = builder.branch_on_tag(error, Tag::Nil);
        if !builder.state.is_dead {
            let message = constant(builder.heap.string(message.as_bytes()));
            add_caught(builder, message);
        }
        builder.resume(others);
    }
    add_caught(builder, error);
}

fn add_caught(builder: &mut Builder, error: Place) {
    let outcome = results::outcome(builder, Values::of(&[error]));
    builder.tries.last_mut().expect("there is a try region").caught.extend(outcome);
}

/// Carries on where a call in a try region has returned. Where it gave the mark of a signal, takes the error.
pub(super) fn catch_signal(builder: &mut Builder, tag: Var) {
    let mut thrown = builder.branch_with(!Cond::Equal, tag, RawResult::SIGNAL.into());
    builder.on_path(&mut thrown, |builder| {
        let (signal, payload) = (builder.in_context(layout::SIGNAL), builder.in_context(layout::PAYLOAD));
        builder.mark_cold();
        let error = builder.load_value(payload, Seen::default());
        builder.store_constant(Width::U8, signal, Signal::Empty as i64);
        builder.store_value(Scope::Any, payload, NIL, ANY);
        jump_to_catch(builder, error);
    });
}

/// Builds the current call of `builtin`, which is `error`.
pub(super) fn throw(builder: &mut Builder, builtin: Value, arguments: &Values) {
    let level = match arguments.fixed.get(1) {
        _ if arguments.rest.is_some() => None,
        None => Some(1),
        Some(Place::Constant(level)) => level.as_integer(),
        Some(_) => None,
    };
    let error = arguments.fixed.first().copied().unwrap_or(NIL);
    if let Some(level) = level.filter(|_| builder.tries.last().is_some_and(|region| region.handler.is_none())) {
        let strings = builder.branch_on_tags(error, if level > 0 { !Seen::of(Tag::String) } else { ANY });
        jump_to_catch(builder, error);
        builder.resume(strings);
        if let Some(position) =
            position_at_level(builder, level).filter(|_| !builder.state.is_dead && builder.may_speculate(Reason::Type))
        {
            let position = builder.heap.string(&position);
            let message = concat::join(builder, &[constant(position), builder.resolve(error)]);
            jump_to_catch(builder, message);
        }
    }
    if !builder.state.is_dead {
        calls::call_out(
            builder,
            Target { function: constant(builtin), proto: None },
            arguments.clone(),
            &calls::call_site(builder),
        );
        builder.terminate(Op::Signal, &[]);
    }
}

/// What `error` puts before a message, if the function at that level is known.
fn position_at_level(builder: &Builder, level: i64) -> Option<Vec<u8>> {
    let frame = builder.frame(true);
    let mut text = Vec::new();
    if let Body::Script { proto, pc, .. } = frame.outwards().nth(usize::try_from(level).ok()?.checked_sub(1)?)?.body
        && let Some(line) = proto.prototype.line_at(pc as usize)
    {
        text = proto.prototype.source.short_name().into_owned();
        text.extend(format!(":{line}: ").bytes());
    }
    Some(text)
}
