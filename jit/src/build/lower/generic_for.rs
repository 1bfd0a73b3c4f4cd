//! The instructions of generic `for` loops.

use perilune_vm::compiled::Place;
use perilune_vm::object::{CallPath, Event, Intrinsic, LoopPath, Seen, Table, Tag};
use perilune_vm::runtime::Cursor;
use perilune_vm::stdlib::base::NEXT;

use super::{calls, index_loads, items, results, shapes, traversal, variables};
use crate::build::Builder;
use crate::build::facts::Location;
use crate::build::state::{NIL, State, Values, constant};
use crate::build::types::{FALSY, NOT_NIL};
use crate::effects::Regions;
use crate::ir::{Cond, IntOp, Reason, Var, Width, at};
use crate::layout;

pub(super) fn leave_loop(builder: &mut Builder, state: State) {
    builder.send(state, builder.instruction().x as usize);
}

/// The iterator of the current loop instruction, which is guarded to be a builtin if it has always been that one.
fn expect_iterator(builder: &mut Builder) -> (Place, Option<Intrinsic>) {
    let (callees, mut iterator) = (builder.op().call(), builder.get(builder.instruction().a));
    if let Some(builtin) = callees.builtin().filter(|_| {
        callees.prototypes().is_empty() && !callees.took(CallPath::OTHER) && builder.may_speculate(Reason::Callee)
    }) && matches!(iterator, Place::Dynamic(..) | Place::Tagged(Tag::Builtin, _))
    {
        iterator = builder.expect_constant(iterator, builtin.into(), Reason::Callee);
    }
    (
        iterator,
        if let Place::Constant(function) = iterator {
            function.as_builtin().and_then(|builtin| builtin.intrinsic)
        } else {
            None
        },
    )
}

/// The first cursor of a table. One that has holes to shed is left to the interpreter, since that moves its parts.
pub(super) fn begin_traversal(builder: &mut Builder, table: Var) -> Var {
    let flags = builder.load(Width::U8, at(Regions::LAYOUT | Regions::RUNTIME, table, layout::EXTRA));
    builder.guard_with(Cond::Disjoint, flags, Table::SPARSE.into(), Reason::Poll);
    let [zero, array, start] =
        [Table::HAS_ZERO.into(), Cursor::ARRAY.0, Cursor::START.0].map(|it| builder.graph.word(it as i64));
    builder.ir().select(Cond::Disjoint, [flags, zero], array, start)
}

pub(super) fn start(builder: &mut Builder) {
    let (feedback, a) = (builder.op().generic_loop(), builder.instruction().a);
    let is_blind = builder.lacks_feedback(!feedback.closing_tags().is_empty());
    let (iterator, intrinsic) = expect_iterator(builder);
    if intrinsic == Some(Intrinsic::Next)
        && !is_blind
        && !feedback.took(LoopPath::NO_CURSOR)
        && feedback.closing_tags().is_within(FALSY)
        && builder.may_speculate(Reason::Type)
    {
        let table = builder.expect(builder.get(a + 1), Tag::Table, Reason::Type);
        builder.expect(builder.get(a + 2), Tag::Nil, Reason::Type);
        builder.expect_tags(builder.get(a + 3), FALSY, Reason::Type);
        let bits = builder.bits(table);
        let cursor = begin_traversal(builder, bits);
        builder.set(a + 1, table);
        builder.set(a + 3, Place::Tagged(Tag::Integer, cursor));
        builder.set(a, iterator);
        return builder.next();
    }
    // An integer there would pass for a cursor. The interpreter moves it away, if it can be closed at all.
    builder.expect_tags(builder.get(a + 3), !Seen::of(Tag::Integer), Reason::Type);
    builder.set(a, iterator);
    variables::mark_closing(builder, a + 3);
}

/// Ends one outcome of the current step, with the values that its variables take.
pub(super) fn enter_body(builder: &mut Builder, values: Values) {
    let instruction = builder.instruction();
    let values = results::take(builder, values, instruction.c.max(1).into());
    let done = builder.branch_on_tags(values[0], NOT_NIL);
    leave_loop(builder, done);
    builder.set(instruction.a + 2, builder.resolve(values[0]));
    (instruction.a + 4..).zip(values).for_each(|(register, value)| builder.set(register, value));
    builder.next();
}

/// The tags that the current step's second value is guarded to have, if there is one.
pub(super) fn expected_item(builder: &Builder) -> Seen {
    if builder.instruction().c > 1 {
        builder.trusted(builder.op().generic_loop().value_tags())
    } else {
        Seen::default()
    }
}

pub(super) fn step(builder: &mut Builder) {
    let (feedback, a) = (builder.op().generic_loop(), builder.instruction().a);
    let is_blind = builder.lacks_feedback(feedback.has_run());
    let is_next = builder.get(a) == constant(&NEXT);
    let has_cursor =
        feedback.took(LoopPath::ARRAY | LoopPath::PAST_ARRAY) || builder.is(builder.get(a + 3), Tag::Integer);
    if has_cursor || is_next || !builder.may_speculate(Reason::Type) {
        let others = vec![
            builder.branch_on_tag(builder.get(a + 3), Tag::Integer),
            builder.branch_on_tag(builder.get(a + 1), Tag::Table),
        ];
        traversal::step(builder);
        builder.join(others);
    } else {
        // The interpreter keeps its place in a cursor, which a call would leave behind.
        builder.expect_tags(builder.get(a + 3), !Seen::of(Tag::Integer), Reason::Type);
    }
    if builder.state.is_dead {
        return;
    }
    let (iterator, intrinsic) = expect_iterator(builder);
    if intrinsic == Some(Intrinsic::IpairsStep)
        && [Reason::Type, Reason::Bounds, Reason::Metamethod].into_iter().all(|reason| builder.may_speculate(reason))
        && !is_blind
    {
        step_ipairs(builder);
    }
    let arguments = Values::of(&[builder.get(a + 1), builder.get(a + 2)]);
    calls::for_each_target(
        builder,
        iterator,
        !is_blind && feedback.took(LoopPath::CALLED) && !builder.op().call().took(CallPath::BUILTIN | CallPath::OTHER),
        |builder, target| {
            for outcome in calls::call(builder, target, arguments.clone(), &calls::call_site(builder)) {
                builder.state = outcome.state;
                enter_body(builder, outcome.values);
            }
        },
    );
}

/// Ends the outcomes of a step of `ipairs` that need no metamethod. The others are left on the current path.
fn step_ipairs(builder: &mut Builder) {
    let (a, may_call) = (builder.instruction().a, builder.op().generic_loop().took(LoopPath::CALLED));
    let list = builder.expect(builder.get(a + 1), Tag::Table, Reason::Type);
    let (table, index) = (builder.bits(list), builder.unbox(builder.get(a + 2), Tag::Integer, Reason::Type));
    let (entry, others) = items::next_item(builder, table, index, expected_item(builder));
    enter_body(builder, Values::of(&entry));
    builder.join(others);
    let length = builder.load_word(Location::Length(table));
    builder.guard(Cond::BelowEqual, index, length, Reason::Bounds);
    if may_call {
        // An object with a class: its missing item is looked for through `__index` tables.
        let key = Place::Tagged(Tag::Integer, builder.ir().int_with(IntOp::Add, index, 1));
        let item = index_loads::try_get(builder, false, list, key).0;
        builder.expect(item, Tag::Nil, Reason::Metamethod);
    } else {
        shapes::expect_lacking(builder, list, Event::Index);
    }
    enter_body(builder, Values::of(&[NIL]));
}
