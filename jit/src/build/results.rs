//! Lists of values: arguments, results and varargs.

use perilune_vm::bytecode::{OPEN, Opcode};
use perilune_vm::compiled::Place;
use perilune_vm::object::Seen;

use super::Builder;
use super::emit::at;
use super::state::{NIL, Open, State};
use super::types::ANY;
use crate::helpers::{Helper, NIL_SLOT};
use crate::ir::{Base, Cond, IntOp, Op, Reason, Rep, Var, Width};
use crate::layout;

/// The most open values that are given registers on the strength of feedback.
const MAX_EXPECTED: usize = 8;

/// Some values, and perhaps any number more, as [`Open::rest`] describes.
#[derive(Clone, Default)]
pub(super) struct Values {
    pub fixed: Vec<Place>,
    pub rest: Option<Place>,
}

impl Values {
    pub fn of(places: &[Place]) -> Self {
        Self { fixed: places.to_vec(), rest: None }
    }

    pub fn open(first: Place) -> Self {
        Self { fixed: Vec::new(), rest: Some(first) }
    }
}

/// One way in which a call ends.
pub(super) struct Outcome {
    pub state: State,
    pub values: Values,
}

impl Builder<'_> {
    /// The values that the current instruction takes from `start` on.
    pub(super) fn operands(&self, start: u16, count: u16) -> Values {
        let open =
            self.state.open.filter(|_| count == OPEN).unwrap_or(Open { end: start.saturating_add(count), rest: None });
        Values { fixed: (start..open.end).map(|register| self.get(register)).collect(), rest: open.rest }
    }

    /// Ends the current path as an outcome.
    pub(super) fn outcome(&mut self, values: Values) -> Option<Outcome> {
        let state = self.suspend();
        (!state.is_dead).then_some(Outcome { state, values })
    }

    pub(super) fn result_count(&mut self) -> Var {
        let count = self.in_context(layout::RESULT_COUNT);
        self.load(Width::U32, count)
    }

    /// The open result at `index`, which is not the first.
    pub(super) fn later_result(&mut self, index: Var, count: Option<Var>) -> Place {
        let results = self.in_context(layout::RESULTS);
        let (results, offset) =
            (self.load(Width::Word, results), self.int_with(IntOp::Mul, index, layout::SLOT.into()));
        let mut slot = self.int(IntOp::Add, results, offset);
        if let Some(count) = count {
            let nil = self.word(NIL_SLOT.as_ptr() as i64);
            slot = self.select(Cond::Below, [index, count], slot, nil);
        }
        self.load_value(at(slot, 0), Seen::default())
    }

    /// Exactly `wanted` values.
    pub(super) fn take(&mut self, values: Values, wanted: usize) -> Vec<Place> {
        let Values { mut fixed, rest } = values;
        if let Some(first) = rest.filter(|_| fixed.len() < wanted) {
            let count = self.result_count();
            let more = wanted - fixed.len();
            fixed.push(first);
            for index in 1..more {
                let index = self.word(index as i64);
                fixed.push(self.later_result(index, Some(count)));
            }
        }
        fixed.resize(wanted, NIL);
        fixed
    }

    /// The open results, which are known to be `count`.
    fn take_exactly(&mut self, first: Place, count: usize) -> Vec<Place> {
        let mut values = vec![first; count.min(1)];
        for index in 1..count {
            let index = self.word(index as i64);
            values.push(self.later_result(index, None));
        }
        values
    }

    /// Ends one outcome of the current call, tail call or `...`, with its results.
    pub(super) fn land(&mut self, mut values: Values) {
        let instruction = self.instruction();
        let wanted = if instruction.opcode == Opcode::TailCall { OPEN } else { instruction.c };
        self.state.open = None;
        if wanted != OPEN {
            values = Values::of(&self.take(values, wanted.into()));
        } else if let (Some(first), true) = (values.rest, values.fixed.is_empty() && instruction.opcode == Opcode::Call)
            && let Some(count) = self.expected_count()
        {
            self.expect_result_count(first, count);
            values = Values::of(&self.take_exactly(first, count));
        }
        (instruction.a..).zip(&values.fixed).for_each(|(register, &value)| self.set(register, value));
        self.state.open =
            (wanted == OPEN).then_some(Open { end: instruction.a + values.fixed.len() as u16, rest: values.rest });
        self.next();
    }

    /// Ends one outcome of the current call.
    pub(super) fn give(&mut self, results: &[Place]) {
        self.land(Values::of(results));
    }

    fn expected_count(&self) -> Option<usize> {
        self.op().usual_result_count().filter(|&count| count <= MAX_EXPECTED && self.failures() < 2)
    }

    /// Leaves the code, handing the results to the interpreter, unless the call has given so many.
    fn expect_result_count(&mut self, first: Place, expected: usize) {
        let count = self.result_count();
        let mut other = self.branch_with(Cond::Equal, count, expected as i64);
        self.on_path(&mut other, |builder| {
            if !builder.state.is_dead {
                let payload = builder.in_context(layout::PAYLOAD);
                builder.store_value(payload, first, ANY);
                let snapshot = builder.snapshot_of(builder.frame(true), builder.extent(), None);
                builder.graph[builder.state.block].is_cold = true;
                let exit = builder.terminate(Op::Exit, &[]);
                builder.stop_at(exit, snapshot, Reason::ResultCount);
            }
        });
    }

    /// Stores values in the frame above `extent` slots, and gives its address and their count.
    pub(super) fn store_outgoing(&mut self, extent: u32, values: Values) -> (Var, Var) {
        let frame = self.base(Base::Outgoing(extent));
        let mut count = self.word(values.fixed.len() as i64);
        self.graph.outgoing_slots = self.graph.outgoing_slots.max(values.fixed.len() as u32);
        if let Some(first) = values.rest {
            // These go first, since they may lie where the others go.
            let [tag, bits] = self.words(first);
            let more = self.runtime(Helper::Gather, &[frame, count, tag, bits]);
            count = self.int(IntOp::Add, more, count);
        }
        for (offset, &value) in (0..).step_by(layout::SLOT as usize).zip(&values.fixed) {
            self.store_value(at(frame, offset), value, ANY);
        }
        (frame, count)
    }

    pub(super) fn build_return(&mut self) {
        let instruction = self.instruction();
        let mut values = self.operands(instruction.a, instruction.b);
        let (closing, position) = if instruction.c != 0 { self.branch_on_closing(0) } else { (State::default(), NIL) };
        self.return_values(values.clone());
        self.resume(closing);
        values.fixed.insert(0, position);
        let first = self.perform(values);
        self.return_values(Values::open(first));
    }

    /// Ends the current path by returning from the innermost function.
    pub(super) fn return_values(&mut self, values: Values) {
        self.state.open = None;
        if self.units.len() > 1 {
            let outcome = self.outcome(values);
            return self.unit_mut().returns.extend(outcome);
        }
        let first = values.fixed.first().copied().or(values.rest).unwrap_or(NIL);
        let (results, result_count) = (self.in_context(layout::RESULTS), self.in_context(layout::RESULT_COUNT));
        match (values.fixed.len(), values.rest) {
            (0, Some(_)) => {}
            (count @ ..=1, None) => self.store_constant(Width::U32, result_count, count as i64),
            _ => {
                let (frame, count) = self.store_outgoing(0, values);
                self.store(Width::Word, results, frame);
                self.store(Width::U32, result_count, count);
            }
        }
        let words = self.words(first);
        self.charge_virtual_allocations();
        self.terminate(Op::Return, &words);
    }

    pub(super) fn build_vararg(&mut self) {
        if let Some(varargs) = self.unit().varargs.clone() {
            return self.land(Values::of(&varargs));
        }
        let frame = self.base(Base::Frame);
        let count = self.load_fixed(Width::Word, at(frame, layout::VARARG_COUNT));
        let end = layout::VARARG_COUNT - layout::SLOT_BITS;
        if let Some(expected) = self.expected_count().filter(|_| self.failures() == 0) {
            self.guard_with(Cond::Equal, count, expected as i64, Reason::VarargCount);
            let slots = (0..expected as i32).map(|index| at(frame, end + (index - expected as i32) * layout::SLOT));
            let values: Vec<Place> = slots.map(|slot| self.load_value(slot, Seen::default())).collect();
            return self.land(Values::of(&values));
        }
        // The stack may move, so no address in it is ever reused.
        let size = self.int_with(IntOp::Mul, count, layout::SLOT.into());
        let below = self.add(Op::Int(IntOp::Sub), &[frame, size], Rep::Word);
        let (start, zero, nil) =
            (self.int_with(IntOp::Add, below, end.into()), self.word(0), self.word(NIL_SLOT.as_ptr() as i64));
        let (results, result_count) = (self.in_context(layout::RESULTS), self.in_context(layout::RESULT_COUNT));
        self.store(Width::Word, results, start);
        self.store(Width::U32, result_count, count);
        let slot = self.select(Cond::Equal, [count, zero], nil, start);
        let first = self.load_value(at(slot, 0), Seen::default());
        self.land(Values::open(first));
    }
}
