//! Back edges, and the starts and steps of `for` loops.

use super::{SLOT, fill_missing, table_in};
use crate::interpreter::machine::{Flow, Machine, Step, Stop};
use crate::object::{Intrinsic, LoopPath, Tag, Value};
use crate::objects::Cursor;

impl<const PROFILE: bool, const HOOKED: bool> Machine<'_, PROFILE, HOOKED> {
    /// Comes before the effects of an instruction that [jumps back](Machine::jump_back).
    #[inline(always)]
    pub(super) fn before_back_edge(&self) -> Result<(), Stop> {
        if PROFILE && self.op.aux.get() == 1 {
            self.needs_call()?;
        }
        self.before_poll()
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn jump_back(&mut self) -> Step {
        self.jump()?;
        if !self.is_leaf() && self.frame.proto().has_routes.get() {
            return self.transfer(|context, op| context.leave_old_loop(op));
        }
        self.poll()?;
        if PROFILE {
            let heat = &self.op.aux;
            heat.set(heat.get().wrapping_sub(1));
            if !self.is_leaf() && heat.get() == 0 {
                return self.transfer(|context, op| context.enter_hot_loop(op));
            }
        }
        Ok(Flow::Jumped)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn start_numeric_loop(&mut self) -> Step {
        let registers = self.frame.registers(self.op.a, 3);
        let (start, limit, step) = (registers.slot(0).get(), registers.slot(1).get(), registers.slot(2).get());
        self.see_operands(start, limit);
        self.see_operands(step, limit);
        let runs = match (start.as_integer(), limit.as_integer(), step.as_integer()) {
            (Some(start), Some(limit), Some(1)) => start <= limit,
            (Some(start), Some(limit), Some(-1)) => start >= limit,
            _ => self.slowly(|context, op| context.start_loop(op))?,
        };
        if !runs {
            return self.jump();
        }
        self.frame.registers(self.op.a, 4).slot(3).set(self.a());
        Ok(Flow::Next)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn step_numeric_loop(&mut self) -> Step {
        self.before_back_edge()?;
        let registers = self.frame.registers(self.op.a, 4);
        let (index, last, step) =
            (registers.slot(0).get().bits(), registers.slot(1).get().bits(), registers.slot(2).get());
        let index = if step.tag() == Tag::Integer {
            (index != last).then(|| Value::from(index.wrapping_add(step.bits()) as i64))
        } else {
            self.needs_call()?;
            let (limit, step) = (f64::from_bits(last), f64::from_bits(step.bits()));
            let index = f64::from_bits(index) + step;
            (if step > 0.0 { index <= limit } else { limit <= index }).then(|| index.into())
        };
        let Some(index) = index else { return Ok(Flow::Next) };
        registers.slot(0).set(index);
        registers.slot(3).set(index);
        self.jump_back()
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn start_generic_loop(&mut self) -> Step {
        self.slowly(|context, op| context.start_generic_loop(op))?;
        self.next_after_store()
    }

    /// Does what `next` or the iterator of `ipairs` would, and calls any other.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn step_generic_loop(&mut self) -> Step {
        let registers = self.frame.registers(self.op.a, 4);
        let (iterator, state) = (registers.slot(0).get(), registers.slot(1).get());
        if !HOOKED && let Ok(table) = table_in(state) {
            if let Some(cursor) = registers.slot(3).get().as_integer() {
                self.needs_call()?;
                let mut cursor = Cursor(cursor as u64);
                let entry = self.context.objects.advance(table, &mut cursor);
                registers.slot(3).set((cursor.0 as i64).into());
                if PROFILE {
                    self.op.generic_loop().take(if cursor.is_in_array() {
                        LoopPath::ARRAY
                    } else {
                        LoopPath::PAST_ARRAY
                    });
                }
                return self.enter_body(entry);
            }
            if let Some(index) = registers.slot(2).get().as_integer().map(|index| index.wrapping_add(1))
                && iterator.as_builtin().is_some_and(|builtin| builtin.intrinsic == Some(Intrinsic::IpairsStep))
            {
                let item = match table.get_item(index) {
                    Some(item) => item,
                    None => self.needs_call().map(|()| table.get_integer(index))?,
                };
                if !item.is_nil() || table.metatable.get().is_none() {
                    if PROFILE {
                        self.op.call().record_callee(iterator);
                    }
                    return self.enter_body((!item.is_nil()).then_some((index.into(), item)));
                }
            }
        }
        self.transfer(|context, op| context.call_iterator(op))
    }

    /// Sets the variables of a generic loop to a key and a value, or leaves the loop if there are none.
    #[inline(always)]
    fn enter_body(&mut self, entry: Option<(Value, Value)>) -> Step {
        let Some((key, value)) = entry else { return self.jump() };
        if PROFILE {
            self.op.generic_loop().record_values(key, value);
        }
        let (registers, count) = (self.frame.registers(self.op.a, 6), self.op.c.get());
        registers.slot(2).set(key);
        registers.slot(4).set(key);
        registers.slot(5).set(value);
        fill_missing(self.frame.registers(self.op.a + 4 * SLOT, count), 2, count);
        Ok(Flow::Next)
    }
}
