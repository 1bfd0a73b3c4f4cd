//! Calls: finding out what is called, and calling what is not inlined.

use std::rc::Rc;

use perilune_vm::bytecode::{CALL_HEADER, Opcode};
use perilune_vm::compiled::{InlinedFrame, Place, VirtualObject, Watch};
use perilune_vm::heap::Gc;
use perilune_vm::object::{Intrinsic, Proto, Seen, Tag, Value, path};
use perilune_vm::runtime::Frame;

use super::Builder;
use super::emit::at;
use super::facts::Alias;
use super::results::{Outcome, Values};
use super::state::{NIL, constant};
use super::types::ANY;
use crate::ir::{Args, Callee, Cond, Op, Reason, Rep, Var, Width};
use crate::layout;

/// Where a callee goes.
#[derive(Clone)]
pub(super) struct CallSite {
    /// The frame that gets its results. `None` for a tail call that takes over the compiled frame.
    pub caller: Option<Rc<InlinedFrame>>,
    /// Where its frame would start in the interpreter, in slots.
    pub offset: u32,
    pub is_tail: bool,
}

/// What a callee has turned out to be on one path.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub function: Place,
    pub proto: Option<Gc<Proto>>,
}

impl Target {
    fn known(function: Value) -> Self {
        Self { function: constant(function), proto: function.as_closure().map(|closure| closure.proto.get()) }
    }
}

impl Builder<'_> {
    /// The site of an ordinary call from the current instruction.
    pub(super) fn call_site(&self) -> CallSite {
        let offset = self.extent_when_waiting() + u32::from(CALL_HEADER);
        CallSite { caller: Some(self.frame(true)), offset, is_tail: false }
    }

    pub(super) fn build_call(&mut self) {
        let (op, instruction) = (self.op(), self.instruction());
        let (mut callee, arguments) =
            (self.get(instruction.a), self.operands(instruction.a + CALL_HEADER, instruction.b));
        let can_stop = arguments.rest.is_none();
        let is_blind = self.lacks_feedback(op.aux.get() > 0 || !can_stop);
        if let Some(builtin) = op.builtin().filter(|_| can_stop && self.failures() < 2 && !op.took(path::OTHER))
            && (op.targets.iter().next().is_none() || super::protect::is_protected_call(builtin))
            && self.tags(callee).contains(Tag::Builtin)
            && !matches!(callee, Place::Constant(_))
        {
            callee = self.expect_constant(callee, builtin.into(), Reason::Callee);
        }
        if let Place::Constant(function) = callee
            && let Some(intrinsic) = function.as_builtin().and_then(|builtin| builtin.intrinsic)
        {
            self.intrinsic(intrinsic, function, &arguments);
        }
        let uses_feedback = can_stop && !is_blind && !op.took(path::BUILTIN | path::OTHER);
        self.for_each_target(callee, uses_feedback, |builder, target| {
            if instruction.opcode == Opcode::TailCall {
                let others = builder.branch_on_tag(target.function, Tag::Closure);
                builder.tail_call(Target { function: builder.resolve(target.function), ..target }, arguments.clone());
                builder.resume(others);
                let may_be_callable = !can_stop || is_blind || op.took(path::OTHER);
                let callable = builder.check_tags(
                    may_be_callable,
                    target.function,
                    Seen::of(Tag::Builtin).with(Tag::Native),
                    Reason::Callee,
                );
                builder.call_and_land(target, arguments.clone());
                builder.resume_cold(callable);
                builder.tail_call_callable(target.function, arguments.clone());
            } else {
                builder.call_and_land(target, arguments.clone());
            }
        });
    }

    fn call_and_land(&mut self, target: Target, arguments: Values) {
        if self.state.is_dead {
            return;
        }
        for outcome in self.call(target, arguments, &self.call_site()) {
            self.state = outcome.state;
            self.current = None;
            self.land(outcome.values);
        }
    }

    /// The prototype of a function that is known to be a closure of one.
    fn known_proto(&mut self, function: Place) -> Option<Gc<Proto>> {
        match (self.resolve(function), self.virtual_object(function)) {
            (_, Some(VirtualObject::Closure { proto, .. })) => Some(*proto),
            (Place::Constant(function), _) => function.as_closure().map(|closure| closure.proto.get()),
            _ => None,
        }
    }

    /// Builds a call once for each function that the feedback expects and that can be inlined, and once for the others.
    pub(super) fn for_each_target(
        &mut self,
        function: Place,
        uses_feedback: bool,
        mut build: impl FnMut(&mut Self, Target),
    ) {
        let (op, known) = (self.op(), self.known_proto(function));
        if self.state.is_dead {
            return;
        }
        if known.is_some()
            || !uses_feedback
            || matches!(function, Place::Constant(_))
            || !self.tags(function).contains(Tag::Closure)
        {
            return build(self, Target { function, proto: known });
        }
        let function = self.expect(function, Tag::Closure, Reason::Callee);
        let seen: Vec<Gc<Proto>> = op.targets.iter().filter_map(|id| self.context.objects.protos.get(id)).collect();
        let inlined: Vec<Gc<Proto>> = seen
            .iter()
            .copied()
            .filter(|&proto| !op.targets.is_many() && self.is_inlinable(proto, seen.len()))
            .collect();
        let is_closed = inlined.len() == seen.len() && self.failures() < 2;
        for (index, &proto) in inlined.iter().enumerate() {
            let closure = self.bits(function);
            let (operands, function) = match proto.sole_closure.get() {
                Some(sole) => {
                    self.assume(Watch::SoleClosure(proto));
                    ([closure, self.bits(constant(sole))], constant(sole))
                }
                None => (
                    [
                        self.load_word(Alias::Code, Width::Word, closure, layout::CLOSURE_PROTO),
                        self.bits(constant(proto)),
                    ],
                    function,
                ),
            };
            let other = self.check(!is_closed || index + 1 < inlined.len(), Cond::Equal, operands, Reason::Callee);
            if !self.state.is_dead {
                build(self, Target { function, proto: Some(proto) });
            }
            self.resume(other);
        }
        if !self.state.is_dead {
            build(self, Target { function, proto: None });
        }
    }

    /// Ends the current path with a call, and gives the ways in which that returns.
    pub(super) fn call(&mut self, target: Target, arguments: Values, site: &CallSite) -> Vec<Outcome> {
        if let Some(proto) = target.proto.filter(|&proto| arguments.rest.is_none() && self.may_inline(proto, site)) {
            return self.inline(proto, target.function, arguments.fixed, site);
        }
        let first = self.call_out(target, arguments, site);
        self.outcome(Values::open(first)).into_iter().collect()
    }

    fn proto_of(&mut self, target: Target) -> Var {
        let closure = self.bits(target.function);
        match target.proto {
            Some(proto) => self.bits(constant(proto)),
            None => self.load_word(Alias::Code, Width::Word, closure, layout::CLOSURE_PROTO),
        }
    }

    /// Makes a real call, and gives its first result.
    pub(super) fn call_out(&mut self, target: Target, arguments: Values, site: &CallSite) -> Place {
        let (Some(caller), false) = (site.caller.clone(), self.state.is_dead) else { return NIL };
        let extent = site.offset - u32::from(CALL_HEADER);
        let (frame, count) = self.store_outgoing(extent, arguments);
        let function = self.escape(target.function);
        let builtin = if let Place::Constant(function) = function { function.as_builtin() } else { None };
        let (callee, code) = match builtin {
            Some(builtin) => {
                let callee = match builtin.intrinsic {
                    Some(Intrinsic::CoroutineResume) => Callee::Resume,
                    Some(Intrinsic::CoroutineYield) => Callee::Yield,
                    _ => Callee::Native,
                };
                if callee == Callee::Resume {
                    self.graph.outgoing_slots = self.graph.outgoing_slots.max(Callee::RESUME_RESULTS);
                }
                (callee, self.word(builtin.function as usize as i64))
            }
            None if self.is(function, Tag::Closure) => (Callee::Closure, self.proto_of(Target { function, ..target })),
            None if self.op().took(path::WRAPPED) => (Callee::Wrapped, self.word(0)),
            None => (Callee::Value, self.word(0)),
        };
        // The call itself stores a tag that it knows.
        let stored = if matches!(callee, Callee::Value | Callee::Wrapped) { ANY } else { self.tags(function) };
        self.store_value(at(frame, layout::FRAME_TAG), function, stored);
        self.checked_call(callee, [count, code], if site.is_tail { Frame::TAIL } else { 0 }, caller, extent)
    }

    /// Has the vm perform the current instruction, and gives its result.
    pub(super) fn perform(&mut self, operands: Values) -> Place {
        if self.state.is_dead {
            return NIL;
        }
        let (extent, op) = (self.extent(), self.word(std::ptr::from_ref(self.op()) as i64));
        let (_, count) = self.store_outgoing(extent, operands);
        self.checked_call(Callee::Perform, [count, op], 0, self.frame(true), extent)
    }

    fn checked_call(
        &mut self,
        callee: Callee,
        operands: [Var; 2],
        flags: u8,
        caller: Rc<InlinedFrame>,
        extent: u32,
    ) -> Place {
        let mut args = Args::from_slice(&operands);
        let (catch, handler) = self.tries.last().map_or((None, None), |region| (Some(region.offset), region.handler));
        if let Some(handler) = handler {
            args.extend(self.words(handler));
        }
        self.charge_virtual_allocations();
        let snapshot = self.snapshot_of(caller, extent, None);
        let tag = self.add(Op::Call { callee, flags, catch }, &args, Rep::Word);
        self.stop_at(tag, snapshot, Reason::Call);
        let first = self.returned(tag);
        self.state.facts.clear();
        self.state.calls += 1;
        self.current = None;
        if catch.is_some() {
            self.catch_signal(tag);
        }
        first
    }

    /// Ends the current path with a tail call of a closure.
    fn tail_call(&mut self, target: Target, arguments: Values) {
        if self.state.is_dead {
            return;
        }
        let unit = self.unit();
        let site = CallSite { caller: unit.caller.clone(), offset: unit.offset, is_tail: true };
        let can_inline = target.proto.is_some_and(|proto| arguments.rest.is_none() && self.may_inline(proto, &site));
        if site.caller.is_some() || can_inline {
            for outcome in self.call(target, arguments, &site) {
                self.state = outcome.state;
                self.return_values(outcome.values);
            }
        } else if arguments.rest.is_some() || self.request.proto.prototype.is_vararg {
            self.leave_by_tail_call(target.function, arguments);
        } else {
            let mut args = vec![self.proto_of(target), self.bits(target.function)];
            arguments.fixed.iter().for_each(|&argument| args.extend(self.words(argument)));
            self.graph.outgoing_slots = self.graph.outgoing_slots.max(arguments.fixed.len() as u32);
            self.charge_virtual_allocations();
            self.terminate(Op::TailCall, &args);
        }
    }

    fn leave_by_tail_call(&mut self, function: Place, arguments: Values) {
        let (frame, count) = self.store_outgoing(0, arguments);
        self.store_value(at(frame, layout::FRAME_TAG), function, ANY);
        self.charge_virtual_allocations();
        self.terminate(Op::TailCallOutgoing, &[count]);
    }

    /// Ends the current path with a tail call of what is no function. The vm follows `__call` while this frame is still
    /// there to take the blame, and the function that it finds is then called.
    fn tail_call_callable(&mut self, callable: Place, mut arguments: Values) {
        if self.state.is_dead {
            return;
        }
        arguments.fixed.insert(0, callable);
        let function = self.perform(arguments);
        let (count, one) = (self.result_count(), self.word(1));
        let first = self.later_result(one, None);
        let (results, result_count) = (self.in_context(layout::RESULTS), self.in_context(layout::RESULT_COUNT));
        let start = self.load(Width::Word, results);
        let (start, count) = (
            self.int_with(crate::ir::IntOp::Add, start, layout::SLOT.into()),
            self.int_with(crate::ir::IntOp::Add, count, -1),
        );
        self.store(Width::Word, results, start);
        self.store(Width::U32, result_count, count);
        let natives = self.branch_on_tag(function, Tag::Closure);
        self.tail_call(Target { function: self.resolve(function), proto: None }, Values::open(first));
        self.resume(natives);
        self.call_and_land(Target { function, proto: None }, Values::open(first));
    }

    pub(super) fn call_metamethod(
        &mut self,
        target: Target,
        arguments: &[Place],
        mut finish: impl FnMut(&mut Self, Place),
    ) {
        if self.state.is_dead {
            return;
        }
        for outcome in self.call(target, Values::of(arguments), &self.call_site()) {
            self.state = outcome.state;
            let result = self.take(outcome.values, 1)[0];
            finish(self, result);
        }
    }

    /// Ends the current instruction with what a metamethod gives.
    pub(super) fn finish_with_metamethod(&mut self, handler: Value, arguments: &[Place]) {
        self.call_metamethod(Target::known(handler), arguments, Self::finish);
    }

    /// Ends the current store by calling a metamethod.
    pub(super) fn store_with_metamethod(&mut self, handler: Value, arguments: &[Place]) {
        self.call_metamethod(Target::known(handler), arguments, |builder, _| builder.next());
    }
}
