//! The instructions of generic `for` loops.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Event, Intrinsic, Seen, Table, Tag, path};
use perilune_vm::runtime::Cursor;

use super::Builder;
use super::emit::at;
use super::results::Values;
use super::state::{NIL, constant};
use super::types::{FALSY, NOT_NIL};
use crate::helpers::Helper;
use crate::ir::{Base, Cond, IntOp, Reason, Var, Width};
use crate::layout;

impl Builder<'_> {
    pub(super) fn leave_loop(&mut self, state: super::State) {
        self.send(state, self.instruction().x as usize);
    }

    /// The iterator of the current loop instruction, which is guarded to be a builtin if it has always been that one.
    fn iterator(&mut self) -> (Place, Option<Intrinsic>) {
        let (op, mut iterator) = (self.op(), self.get(self.instruction().a));
        if let Some(builtin) =
            op.builtin().filter(|_| op.targets.iter().next().is_none() && !op.took(path::OTHER) && self.failures() < 2)
            && matches!(iterator, Place::Dynamic(..) | Place::Tagged(Tag::Builtin, _))
        {
            iterator = self.expect_constant(iterator, builtin.into(), Reason::Callee);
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
    pub(super) fn begin_traversal(&mut self, table: Var) -> Var {
        let flags = self.load(Width::U8, at(table, layout::EXTRA));
        self.guard_with(Cond::Disjoint, flags, Table::SPARSE.into(), Reason::Poll);
        let [zero, array, start] =
            [Table::HAS_ZERO.into(), Cursor::ARRAY.0, Cursor::START.0].map(|it| self.word(it as i64));
        self.select(Cond::Disjoint, [flags, zero], array, start)
    }

    pub(super) fn start_generic_loop(&mut self) {
        let (op, a) = (self.op(), self.instruction().a);
        let is_blind = self.lacks_feedback(!op.seen.get().is_empty());
        let (iterator, intrinsic) = self.iterator();
        if intrinsic == Some(Intrinsic::Next)
            && !is_blind
            && !op.took(path::OTHER)
            && op.seen.get().is_within(FALSY)
            && self.failures() < 2
        {
            let table = self.expect(self.get(a + 1), Tag::Table, Reason::Type);
            self.expect(self.get(a + 2), Tag::Nil, Reason::Type);
            self.expect_tags(self.get(a + 3), FALSY, Reason::Type);
            let bits = self.bits(table);
            let cursor = self.begin_traversal(bits);
            self.set(a + 1, table);
            self.set(a + 3, Place::Tagged(Tag::Integer, cursor));
            self.set(a, iterator);
            return self.next();
        }
        // An integer there would pass for a cursor. The interpreter moves it away, if it can be closed at all.
        self.expect_tags(self.get(a + 3), Seen(!Seen::of(Tag::Integer).0), Reason::Type);
        self.set(a, iterator);
        self.mark_closing(a + 3);
    }

    /// Ends one outcome of the current step, with the values that its variables take.
    fn enter_body(&mut self, values: Values) {
        let instruction = self.instruction();
        let values = self.take(values, instruction.c.max(1).into());
        let done = self.branch_on_tags(values[0], NOT_NIL);
        self.leave_loop(done);
        self.set(instruction.a + 2, self.resolve(values[0]));
        (instruction.a + 4..).zip(values).for_each(|(register, value)| self.set(register, value));
        self.next();
    }

    /// The tags that the current step's second value is guarded to have, if there is one.
    fn expected_item(&self) -> Seen {
        if self.failures() == 0 && self.instruction().c > 1 { Seen(self.op().aux.get()) } else { Seen::default() }
    }

    pub(super) fn step_generic_loop(&mut self) {
        let (op, a) = (self.op(), self.instruction().a);
        let is_blind = self.lacks_feedback(op.paths.get() != 0 || op.targets.iter().next().is_some());
        let is_next = self.get(a) == constant(&perilune_vm::stdlib::base::NEXT);
        let has_cursor = op.took(path::ARRAY | path::HASH | path::PAST_END) || self.is(self.get(a + 3), Tag::Integer);
        if has_cursor || is_next || self.failures() > 0 {
            let others = vec![
                self.branch_on_tag(self.get(a + 3), Tag::Integer),
                self.branch_on_tag(self.get(a + 1), Tag::Table),
            ];
            self.step_cursor();
            self.join(others);
        } else {
            // The interpreter keeps its place in a cursor, which a call would leave behind.
            self.expect_tags(self.get(a + 3), Seen(!Seen::of(Tag::Integer).0), Reason::Type);
        }
        if self.state.is_dead {
            return;
        }
        let (iterator, intrinsic) = self.iterator();
        if intrinsic == Some(Intrinsic::IpairsStep) && self.failures() < 2 && !is_blind {
            self.step_ipairs();
        }
        let arguments = Values::of(&[self.get(a + 1), self.get(a + 2)]);
        self.for_each_target(
            iterator,
            !is_blind && op.took(path::META) && !op.took(path::BUILTIN | path::OTHER),
            |builder, target| {
                for outcome in builder.call(target, arguments.clone(), &builder.call_site()) {
                    builder.state = outcome.state;
                    builder.enter_body(outcome.values);
                }
            },
        );
    }

    fn step_cursor(&mut self) {
        let (op, a) = (self.op(), self.instruction().a);
        if self.state.is_dead {
            return;
        }
        let (table, cursor) = (self.bits(self.get(a + 1)), self.bits(self.get(a + 3)));
        if op.took(path::ARRAY) {
            let outside = self.check_bounds(true, table, cursor);
            let item = self.load_item(table, cursor, Seen::default());
            let hole = self.branch_on_tags(item, NOT_NIL);
            let key = Place::Tagged(Tag::Integer, self.int_with(IntOp::Add, cursor, 1));
            self.set(a + 3, key);
            self.enter_body(Values::of(&[key, item]));
            self.join(vec![outside, hole]);
        }
        let slots = self.base(Base::Outgoing(0));
        self.graph.outgoing_slots = self.graph.outgoing_slots.max(2);
        let cursor = self.runtime(Helper::Advance, &[table, cursor, slots]);
        let done = self.branch_with(!Cond::Equal, cursor, -1);
        self.leave_loop(done);
        let key = self.load_value(at(slots, 0), if self.failures() == 0 { op.seen.get() } else { Seen::default() });
        let value = self.load_value(at(slots, layout::SLOT), Seen::default());
        if let Place::Dynamic(tag, _) = key {
            self.limit_tags(tag, NOT_NIL);
        }
        self.set(a + 3, Place::Tagged(Tag::Integer, cursor));
        self.enter_body(Values::of(&[key, value]));
    }

    /// Ends the outcomes of a step of `ipairs` that need no metamethod. The others are left on the current path.
    fn step_ipairs(&mut self) {
        let (a, may_call) = (self.instruction().a, self.op().took(path::META));
        if may_call && self.failures() > 0 {
            return;
        }
        let list = self.expect(self.get(a + 1), Tag::Table, Reason::Type);
        let (table, index) = (self.bits(list), self.unbox(self.get(a + 2), Tag::Integer, Reason::Type));
        let outside = self.check_bounds(true, table, index);
        let item = self.load_item(table, index, Seen::default());
        let hole = self.branch_on_tags(item, NOT_NIL);
        let item = match self.expected_item().only() {
            Some(tag) => self.expect(item, tag, Reason::Type),
            None => item,
        };
        let key = Place::Tagged(Tag::Integer, self.int_with(IntOp::Add, index, 1));
        self.enter_body(Values::of(&[key, item]));
        self.join(vec![outside, hole]);
        let length = self.array_length(table);
        self.guard(Cond::BelowEqual, index, length, Reason::Bounds);
        if may_call {
            // An object with a class: its missing item is looked for through `__index` tables.
            let (tag, key) = (self.word(Tag::Integer as i64), self.int_with(IntOp::Add, index, 1));
            let is_nil = self.runtime(Helper::IsCertainlyNil, &[table, tag, key]);
            self.guard_with(!Cond::Equal, is_nil, 0, Reason::Metatable);
        } else {
            self.expect_lacking(list, Event::Index);
        }
        self.enter_body(Values::of(&[NIL]));
    }
}
