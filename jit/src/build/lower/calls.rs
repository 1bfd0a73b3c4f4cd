//! Calls: finding out what is called, and calling what is not inlined.

use std::rc::Rc;

use perilune_vm::bytecode::{CALL_HEADER, Opcode};
use perilune_vm::compiled::{InlinedFrame, Place, VirtualObject};
use perilune_vm::heap::Gc;
use perilune_vm::object::{Builtin, CallPath, Event, Intrinsic, Proto, Seen, Tag, Value};
use perilune_vm::runtime::Frame;

use super::{inline, intrinsics, metamethods, protect, results};
use crate::build::Builder;
use crate::build::facts::{Location, Scope};
use crate::build::state::{NIL, Outcome, State, Values, constant};
use crate::build::types::ANY;
use crate::effects::Regions;
use crate::ir::{Args, Callee, Cond, IntOp, Op, Reason, Rep, Var, Width, at, fixed};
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
    pub fn known(function: Value) -> Self {
        Self { function: constant(function), proto: function.as_closure().map(|closure| closure.proto()) }
    }
}

/// The site of an ordinary call from the current instruction.
pub(super) fn call_site(builder: &Builder) -> CallSite {
    let offset = builder.extent_when_waiting() + u32::from(CALL_HEADER);
    CallSite { caller: Some(builder.frame(true)), offset, is_tail: false }
}

pub(super) fn call_instruction(builder: &mut Builder) {
    let (feedback, instruction) = (builder.op().call(), builder.instruction());
    let (mut callee, arguments) =
        (builder.get(instruction.a), results::operands(builder, instruction.a + CALL_HEADER, instruction.b));
    let can_exit = arguments.rest.is_none();
    let is_blind = builder.lacks_feedback(feedback.count() > 0 || !can_exit);
    let is_unknown = can_exit && builder.tags(callee).contains(Tag::Builtin) && !matches!(callee, Place::Constant(_));
    let mut has_others = feedback.took(CallPath::BUILTIN | CallPath::OTHER);
    if let Some(builtin) = feedback.builtin().filter(|_| is_unknown && builder.may_speculate(Reason::Callee)) {
        if !feedback.took(CallPath::OTHER) && (feedback.prototypes().is_empty() || protect::is_protected_call(builtin))
        {
            callee = builder.expect_constant(callee, builtin.into(), Reason::Callee);
        } else if !protect::is_protected_call(builtin) {
            call_if_builtin(builder, callee, builtin, &arguments);
            has_others = feedback.took(CallPath::OTHER);
        }
    }
    if is_unknown && feedback.has_met_only_natives() && builder.may_speculate(Reason::Callee) {
        callee = builder.expect(callee, Tag::Native, Reason::Callee);
    }
    if let Place::Constant(function) = callee {
        call_intrinsic(builder, function, &arguments);
    }
    if can_exit
        && builder.op().receiver().is_some()
        && builder.tags(callee).contains(metamethods::receiver_tag(builder))
    {
        call_object(builder, callee, &arguments);
    }
    let uses_feedback = can_exit && !is_blind;
    let others =
        if uses_feedback && has_others { builder.branch_on_tag(callee, Tag::Closure) } else { State::default() };
    let mut build = |builder: &mut Builder, target: Target| {
        if instruction.opcode == Opcode::TailCall {
            let others = builder.branch_on_tag(target.function, Tag::Closure);
            tail_call(builder, Target { function: builder.resolve(target.function), ..target }, arguments.clone());
            builder.resume(others);
            let may_be_callable = !can_exit || is_blind || feedback.took(CallPath::OTHER);
            let callable = builder.check_tags(
                may_be_callable,
                target.function,
                Seen::of(Tag::Builtin).with(Tag::Native),
                Reason::Callee,
            );
            call_and_land(builder, target, arguments.clone());
            builder.resume_cold(callable);
            tail_call_callable(builder, target.function, arguments.clone());
        } else {
            call_and_land(builder, target, arguments.clone());
        }
    };
    for_each_target(builder, builder.resolve(callee), uses_feedback, &mut build);
    builder.resume(others);
    for_each_target(builder, builder.resolve(callee), false, build);
}

/// Ends the outcomes of the current call that can be built in place, if `function` is a builtin.
fn call_intrinsic(builder: &mut Builder, function: Value, arguments: &Values) {
    if let Some(intrinsic) = function.as_builtin().and_then(|builtin| builtin.intrinsic) {
        // These call on from their own place, where the stack shows them.
        let calls_on = matches!(intrinsic, Intrinsic::Pcall | Intrinsic::Xpcall | Intrinsic::Error);
        builder.note_origin(function.as_builtin().filter(|_| !calls_on));
        intrinsics::call(builder, intrinsic, function, arguments);
        builder.note_origin(None);
    }
}

/// Ends the current call where it goes to a builtin, which is guarded to be this one.
fn call_if_builtin(builder: &mut Builder, callee: Place, builtin: &'static Builtin, arguments: &Values) {
    let others = builder.branch_on_tag(callee, Tag::Builtin);
    builder.expect_constant(callee, builtin.into(), Reason::Callee);
    call_intrinsic(builder, builtin.into(), arguments);
    call_and_land(builder, Target::known(builtin.into()), arguments.clone());
    builder.resume(others);
}

/// Ends the current call where it goes to the `__call` of a table or a userdata, and that is a function.
fn call_object(builder: &mut Builder, callee: Place, arguments: &Values) {
    let no_table = metamethods::branch_on_receiver(builder, callee);
    let arguments = Values::of(&[&[callee], &arguments.fixed[..]].concat());
    metamethods::for_each_handler(builder, callee, Event::Call, |builder, target| match builder.instruction().opcode {
        Opcode::TailCall if builder.is(target.function, Tag::Closure) => tail_call(builder, target, arguments.clone()),
        _ => call_and_land(builder, target, arguments.clone()),
    });
    builder.join(vec![no_table]);
}

fn call_and_land(builder: &mut Builder, target: Target, arguments: Values) {
    if builder.state.is_dead {
        return;
    }
    for outcome in call(builder, target, arguments, &call_site(builder)) {
        builder.state = outcome.state;
        builder.current = None;
        results::land(builder, outcome.values);
    }
}

/// The prototype of a function that is known to be a closure of one.
pub(super) fn known_proto(builder: &mut Builder, function: Place) -> Option<Gc<Proto>> {
    match (builder.resolve(function), builder.virtual_object(function)) {
        (_, Some(VirtualObject::Closure { proto, .. })) => Some(*proto),
        (Place::Constant(function), _) => function.as_closure().map(|closure| closure.proto()),
        _ => None,
    }
}

/// Builds a call once for each function that the feedback expects and that can be inlined, and once for the others.
pub(super) fn for_each_target(
    builder: &mut Builder,
    function: Place,
    uses_feedback: bool,
    mut build: impl FnMut(&mut Builder, Target),
) {
    let known = known_proto(builder, function);
    if builder.state.is_dead {
        return;
    }
    if known.is_some()
        || !uses_feedback
        || matches!(function, Place::Constant(_))
        || !builder.tags(function).contains(Tag::Closure)
    {
        return build(builder, Target { function, proto: known });
    }
    let function = builder.expect(function, Tag::Closure, Reason::Callee);
    let seen: Vec<Gc<Proto>> =
        builder.op().call().prototypes().iter().filter_map(|id| builder.heap.proto(id)).collect();
    let inlined: Vec<Gc<Proto>> =
        seen.iter().copied().filter(|&proto| inline::is_inlinable(builder, proto, seen.len())).collect();
    let is_closed = inlined.len() == seen.len() && builder.may_speculate(Reason::Callee);
    for (index, &proto) in inlined.iter().enumerate() {
        let (target, other) = check_prototype(builder, !is_closed || index + 1 < inlined.len(), function, proto);
        if !builder.state.is_dead {
            build(builder, target);
        }
        builder.resume(other);
    }
    if !builder.state.is_dead {
        build(builder, Target { function, proto: None });
    }
}

/// Carries on where a closure is of `proto`. Gives it as a target, and the other path if that `may_fail`.
pub(super) fn check_prototype(
    builder: &mut Builder,
    may_fail: bool,
    function: Place,
    proto: Gc<Proto>,
) -> (Target, State) {
    let closure = builder.bits(function);
    let (operands, function) = match builder.heap.sole_closure(proto) {
        Some(sole) => ([closure, builder.bits(constant(sole))], constant(sole)),
        None => ([builder.load_word(Location::Code(closure)), builder.bits(constant(proto))], function),
    };
    (Target { function, proto: Some(proto) }, builder.check(may_fail, Cond::Equal, operands, Reason::Callee))
}

/// Ends the current path with a call, and gives the ways in which that returns.
pub(super) fn call(builder: &mut Builder, target: Target, arguments: Values, site: &CallSite) -> Vec<Outcome> {
    if let Some(proto) =
        target.proto.filter(|&proto| arguments.rest.is_none() && inline::may_inline(builder, proto, site))
    {
        return inline::walk(builder, proto, target.function, arguments.fixed, site);
    }
    let first = call_out(builder, target, arguments, site);
    results::outcome(builder, Values::open(first)).into_iter().collect()
}

fn proto_of(builder: &mut Builder, target: Target) -> Var {
    let closure = builder.bits(target.function);
    match target.proto {
        Some(proto) => builder.bits(constant(proto)),
        None => builder.load_word(Location::Code(closure)),
    }
}

/// The direct entry of a native function, or 0.
fn entry_of(builder: &mut Builder, native: Place) -> Var {
    if let Place::Constant(native) = native {
        return builder.graph.word(native.as_native().and_then(|native| native.entry()).unwrap_or(0) as i64);
    }
    let native = builder.bits(native);
    builder.ir().load_fixed(Width::Word, fixed(native, layout::NATIVE_ENTRY))
}

/// Makes a real call, and gives its first result.
pub(super) fn call_out(builder: &mut Builder, target: Target, arguments: Values, site: &CallSite) -> Place {
    let (Some(caller), false) = (site.caller.clone(), builder.state.is_dead) else { return NIL };
    let extent = site.offset - u32::from(CALL_HEADER);
    let (frame, count) = results::store_outgoing(builder, extent, arguments);
    let function = builder.escape(target.function);
    let builtin = if let Place::Constant(function) = function { function.as_builtin() } else { None };
    let is_call = matches!(builder.instruction().opcode, Opcode::Call | Opcode::TailCall | Opcode::ForIn);
    let (callee, code) = match builtin {
        Some(builtin) => {
            let callee = match builtin.intrinsic {
                Some(Intrinsic::CoroutineResume) => Callee::Resume,
                Some(Intrinsic::CoroutineYield) => Callee::Yield,
                _ => Callee::Native,
            };
            if callee == Callee::Resume {
                builder.graph.outgoing_slots = builder.graph.outgoing_slots.max(Callee::RESUME_RESULTS);
            }
            (callee, builder.graph.word(builtin.function as usize as i64))
        }
        None if builder.is(function, Tag::Closure) => {
            (Callee::Closure, proto_of(builder, Target { function, ..target }))
        }
        None if is_call && builder.op().call().took(CallPath::WRAPPED) => (Callee::Wrapped, builder.graph.word(0)),
        None if builder.is(function, Tag::Native) => (Callee::Direct, entry_of(builder, function)),
        None => (Callee::Value, builder.graph.word(0)),
    };
    // The call itself stores a tag that it knows.
    let stored = if matches!(callee, Callee::Value | Callee::Wrapped) { ANY } else { builder.tags(function) };
    builder.store_value(Scope::Any, at(Regions::RUNTIME, frame, layout::FRAME_TAG), function, stored);
    checked_call(builder, callee, [count, code], if site.is_tail { Frame::TAIL } else { 0 }, caller, extent)
}

/// Has the vm perform the current instruction, and gives its result.
pub(super) fn perform(builder: &mut Builder, operands: Values) -> Place {
    if builder.state.is_dead {
        return NIL;
    }
    let (extent, op) = (builder.extent(), builder.graph.word(std::ptr::from_ref(builder.op()) as i64));
    let (_, count) = results::store_outgoing(builder, extent, operands);
    checked_call(builder, Callee::Perform, [count, op], 0, builder.frame(true), extent)
}

fn checked_call(
    builder: &mut Builder,
    callee: Callee,
    operands: [Var; 2],
    flags: u8,
    caller: Rc<InlinedFrame>,
    extent: u32,
) -> Place {
    let mut args = Args::from_slice(&operands);
    let (catch, handler) = builder.tries.last().map_or((None, None), |region| (Some(region.offset), region.handler));
    if let Some(handler) = handler {
        args.extend(builder.words(handler));
    }
    builder.charge_virtual_allocations();
    let snapshot = builder.snapshot_of(caller, extent, None);
    let tag = builder.add(Op::Call { callee, flags, catch }, &args, Rep::Word);
    builder.set_safepoint(tag, snapshot, Reason::Call);
    let first = builder.returned(tag);
    builder.state.calls += u32::from(!builder.is_cold(&builder.state));
    builder.current = None;
    if catch.is_some() {
        protect::catch_signal(builder, tag);
    }
    first
}

/// Ends the current path with a tail call of a closure.
fn tail_call(builder: &mut Builder, target: Target, arguments: Values) {
    if builder.state.is_dead {
        return;
    }
    let unit = builder.unit();
    let site = CallSite { caller: unit.caller.clone(), offset: unit.offset, is_tail: true };
    let can_inline =
        target.proto.is_some_and(|proto| arguments.rest.is_none() && inline::may_inline(builder, proto, &site));
    if site.caller.is_some() || can_inline {
        for outcome in call(builder, target, arguments, &site) {
            builder.state = outcome.state;
            results::return_values(builder, outcome.values);
        }
    } else if arguments.rest.is_some() || builder.request.proto.prototype.is_vararg {
        leave_by_tail_call(builder, target.function, arguments);
    } else {
        let mut args = vec![proto_of(builder, target), builder.bits(target.function)];
        arguments.fixed.iter().for_each(|&argument| args.extend(builder.words(argument)));
        builder.graph.outgoing_slots = builder.graph.outgoing_slots.max(arguments.fixed.len() as u32);
        builder.charge_virtual_allocations();
        builder.terminate(Op::TailCall, &args);
    }
}

fn leave_by_tail_call(builder: &mut Builder, function: Place, arguments: Values) {
    let (frame, count) = results::store_outgoing(builder, 0, arguments);
    builder.store_value(Scope::Any, at(Regions::RUNTIME, frame, layout::FRAME_TAG), function, ANY);
    builder.charge_virtual_allocations();
    builder.terminate(Op::TailCallOutgoing, &[count]);
}

/// Ends the current path with a tail call of what is no function. The vm follows `__call` while this frame is still
/// there to take the blame, and the function that it finds is then called.
fn tail_call_callable(builder: &mut Builder, callable: Place, mut arguments: Values) {
    if builder.state.is_dead {
        return;
    }
    arguments.fixed.insert(0, callable);
    let function = perform(builder, arguments);
    let (count, one) = (results::result_count(builder), builder.graph.word(1));
    let first = results::later_result(builder, one, None);
    let (results, result_count) = (builder.in_context(layout::RESULTS), builder.in_context(layout::RESULT_COUNT));
    let start = builder.load(Width::Word, results);
    let (start, count) =
        (builder.ir().int_with(IntOp::Add, start, layout::SLOT.into()), builder.ir().int_with(IntOp::Add, count, -1));
    builder.store(Width::Word, results, start);
    builder.store(Width::U32, result_count, count);
    let natives = builder.branch_on_tag(function, Tag::Closure);
    tail_call(builder, Target { function: builder.resolve(function), proto: None }, Values::open(first));
    builder.resume(natives);
    call_and_land(builder, Target { function, proto: None }, Values::open(first));
}

pub(super) fn call_metamethod(
    builder: &mut Builder,
    target: Target,
    arguments: &[Place],
    mut finish: impl FnMut(&mut Builder, Place),
) {
    if builder.state.is_dead {
        return;
    }
    for outcome in call(builder, target, Values::of(arguments), &call_site(builder)) {
        builder.state = outcome.state;
        let result = results::take(builder, outcome.values, 1)[0];
        finish(builder, result);
    }
}
