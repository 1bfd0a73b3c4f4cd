//! `pcall` and `xpcall` as try regions. Each call inside one has an edge to its catch, and `error` inside one is a jump.

use std::rc::Rc;

use perilune_vm::compiled::{Body, InlinedFrame, Place, RawResult};
use perilune_vm::object::{Builtin, Intrinsic, Seen, Tag, Value, path};
use perilune_vm::runtime::Signal;

use super::Builder;
use super::calls::{CallSite, Target};
use super::results::{Outcome, Values};
use super::state::{NIL, constant};
use super::types::ANY;
use crate::ir::{Cond, Op, Reason, Var, Width};
use crate::layout;

const FUNCTION: Seen = Seen::of(Tag::Builtin).with(Tag::Native).with(Tag::Closure);

/// A protected call that is being built.
pub(super) struct Try {
    /// Where its frame would start in the interpreter, in slots.
    pub offset: u32,
    pub handler: Option<Place>,
    /// The paths that throw, each with its error.
    pub caught: Vec<Outcome>,
}

pub(super) fn is_protected_call(builtin: &Builtin) -> bool {
    matches!(builtin.intrinsic, Some(Intrinsic::Pcall | Intrinsic::Xpcall))
}

impl Builder<'_> {
    /// Builds the current call of `builtin`, which is `pcall` or `xpcall`.
    pub(super) fn protected_call(&mut self, builtin: Value, has_handler: bool, arguments: &Values) {
        let Some((own, rest)) = arguments.fixed.split_at_checked(1 + usize::from(has_handler)) else { return };
        let (passed, op) = (Values { fixed: rest.to_vec(), rest: arguments.rest }, self.op());
        let can_stop = arguments.rest.is_none() && !self.is_generic();
        let unusual = own.get(1).map(|&handler| self.check_tags(!can_stop, handler, FUNCTION, Reason::Argument));
        let handler = own.get(1).map(|&handler| self.escape(handler));
        let uses_feedback = can_stop && op.aux.get() > 0 && op.builtin().is_some() && !op.took(path::META);
        self.for_each_target(own[0], uses_feedback, |builder, target| {
            builder.try_call(builtin, handler, target, passed.clone())
        });
        self.resume_cold(unusual.unwrap_or_default());
    }

    fn try_call(&mut self, builtin: Value, handler: Option<Place>, target: Target, arguments: Values) {
        let (outer, registers) = (self.call_site(), self.saved_registers());
        let body = Body::Protected(handler.unwrap_or(constant(true)));
        let frame = InlinedFrame {
            caller: outer.caller,
            function: constant(builtin),
            offset: outer.offset,
            is_tail: false,
            body,
        };
        let site = CallSite { caller: Some(Rc::new(frame)), offset: outer.offset + 3, ..outer };
        self.tries.push(Try { offset: outer.offset, handler, caught: Vec::new() });
        let returned = self.call(target, arguments, &site);
        let caught = self.tries.pop().map(|region| region.caught).unwrap_or_default();
        for (has_returned, outcomes) in [(true, returned), (false, caught)] {
            for Outcome { state, mut values } in outcomes {
                self.state = state;
                self.state.registers.clone_from(&registers);
                self.current = None;
                values.fixed.insert(0, constant(has_returned));
                self.land(values);
            }
        }
    }

    /// Ends the current path at the catch of the innermost try region.
    fn jump_to_catch(&mut self, error: Place) {
        let outcome = self.outcome(Values::of(&[error]));
        self.tries.last_mut().expect("there is a try region").caught.extend(outcome);
    }

    /// Carries on where a call in a try region has returned. Where it gave the mark of a signal, takes the error.
    pub(super) fn catch_signal(&mut self, tag: Var) {
        let mut thrown = self.branch_with(!Cond::Equal, tag, RawResult::SIGNAL.into());
        self.on_path(&mut thrown, |builder| {
            let (signal, payload) = (builder.in_context(layout::SIGNAL), builder.in_context(layout::PAYLOAD));
            builder.graph[builder.state.block].is_cold = true;
            let error = builder.load_value(payload, Seen::default());
            builder.store_constant(Width::U8, signal, Signal::Empty as i64);
            builder.store_value(payload, NIL, ANY);
            builder.jump_to_catch(error);
        });
    }

    /// Builds the current call of `builtin`, which is `error`.
    pub(super) fn throw(&mut self, builtin: Value, arguments: &Values) {
        let level = match arguments.fixed.get(1) {
            _ if arguments.rest.is_some() => None,
            None => Some(1),
            Some(Place::Constant(level)) => level.as_integer(),
            Some(_) => None,
        };
        let error = arguments.fixed.first().copied().unwrap_or(NIL);
        if let Some(level) = level.filter(|_| self.tries.last().is_some_and(|region| region.handler.is_none())) {
            let strings = self.branch_on_tags(error, if level > 0 { Seen(!Seen::of(Tag::String).0) } else { ANY });
            self.jump_to_catch(error);
            self.resume(strings);
            if let Some(position) =
                self.position_at_level(level).filter(|_| !self.state.is_dead && self.failures() == 0)
            {
                let position = self.context.objects.string(position);
                self.built.kept.push(position.into());
                let message = self.join_text(&[constant(position), self.resolve(error)]);
                self.jump_to_catch(message);
            }
        }
        if !self.state.is_dead {
            self.call_out(Target { function: constant(builtin), proto: None }, arguments.clone(), &self.call_site());
            self.terminate(Op::Signal, &[]);
        }
    }

    /// What `error` puts before a message, if the function at that level is known.
    fn position_at_level(&self, level: i64) -> Option<Vec<u8>> {
        let frame = self.frame(true);
        let mut text = Vec::new();
        if let Body::Script { proto, pc, .. } = frame.outwards().nth(usize::try_from(level).ok()?.checked_sub(1)?)?.body
            && let Some(line) = proto.prototype.line_at(pc as usize)
        {
            text = proto.prototype.source.short_name();
            text.extend(format!(":{line}: ").bytes());
        }
        Some(text)
    }
}
