//! `table.sort`: carries out the steps of a [`Quicksort`] on a list.
//!
//! An order function may do anything to the list, so each step looks its elements up afresh.

use super::list::{EDIT, Measured, list};
use super::quicksort::{Quicksort, Step};
use super::sort_keys::sort_by_keys;
use crate::native::{Call, NativeResult};
use crate::object::{Pending, Value};
use crate::stdlib::kept::Kept;

// The frame.
const LIST: usize = 1;
const ORDER: usize = 2;
/// The two elements of a step, when they have to be read one by one.
const LEFT: usize = 3;
const RIGHT: usize = 4;
const PROGRESS: usize = 5;

/// The part of a step that is under way.
#[derive(Clone, Copy)]
enum Stage {
    ReadLeft,
    ReadRight,
    Compare,
    WriteLeft,
    WriteRight,
}

struct Progress {
    quicksort: Quicksort,
    stage: Stage,
}

pub(super) fn sort(call: &mut Call) -> NativeResult {
    list(call, LIST, EDIT)?;
    Progress::measure(call)
}

impl Measured for Progress {
    fn with_length(call: &mut Call, length: i64) -> NativeResult {
        if length <= 1 {
            return call.ret_none();
        }
        call.check(length < i32::MAX.into(), LIST, "array too big")?;
        if call.optional(ORDER, Call::function)?.is_none()
            && let Some(table) = call.arg(LIST).as_table()
            && sort_by_keys(call, table, length as usize)?
        {
            return call.ret_none();
        }
        call.resize(PROGRESS - 1);
        let progress = Progress { quicksort: Quicksort::new(length as u32), stage: Stage::Compare };
        Kept::push(call, progress).borrow().run(call, false)
    }
}

fn sort_resumed(call: &mut Call) -> NativeResult {
    let result = call.take_result();
    let kept = Kept::<Progress>::at(call, PROGRESS);
    let mut progress = kept.borrow();
    let answer = progress.finish_step(call, Some(result))?;
    progress.run(call, answer)
}

#[inline(always)]
fn is_less(call: &mut Call, order: Value, left: Value, right: Value) -> Result<bool, Pending> {
    if order.is_nil() {
        call.check_halt()?;
        return call.less_than(left, right);
    }
    Ok(call.call_back(order, &[left, right])?.is_truthy())
}

impl Progress {
    /// Sorts to the end. `answer` is that of the last step.
    fn run(&mut self, call: &mut Call, mut answer: bool) -> NativeResult {
        let (table, order) = (call.arg(LIST).as_table(), call.arg(ORDER));
        let call = call.then(sort_resumed);
        loop {
            self.quicksort.advance(answer);
            let (left, right) = match self.quicksort.step {
                Step::Less(left, right) | Step::Swap(left, right) => (left, right),
                Step::Invalid => return Err(call.error("invalid order function for sorting")),
                Step::Done => return call.ret_none(),
            };
            let items = table.as_deref().and_then(|table| table.item(left.into()).zip(table.item(right.into())));
            match items.filter(|(left, right)| !left.is_nil() && !right.is_nil()) {
                Some((left, right)) if matches!(self.quicksort.step, Step::Less(..)) => {
                    self.stage = Stage::Compare;
                    answer = is_less(call, order, left.get(), right.get())?;
                }
                Some((left, right)) => {
                    let displaced = left.get();
                    left.set(right.get());
                    right.set(displaced);
                    table.into_iter().for_each(|table| call.objects.after_moving_values(table));
                }
                None => {
                    self.stage = Stage::ReadLeft;
                    answer = self.finish_step(call, None)?;
                }
            }
        }
    }

    /// Does the rest of the step through metamethods, and gives its answer. `result` ends the stage under way.
    #[inline(never)]
    fn finish_step(&mut self, call: &mut Call, mut result: Option<Value>) -> Result<bool, Pending> {
        let (Step::Less(left_key, right_key) | Step::Swap(left_key, right_key)) = self.quicksort.step else {
            return Ok(false);
        };
        let (left_key, right_key) = (i64::from(left_key).into(), i64::from(right_key).into());
        loop {
            if let Some(result) = result {
                self.stage = match self.stage {
                    Stage::ReadLeft => {
                        call.set_arg(LEFT, result);
                        Stage::ReadRight
                    }
                    Stage::ReadRight => {
                        call.set_arg(RIGHT, result);
                        if matches!(self.quicksort.step, Step::Less(..)) { Stage::Compare } else { Stage::WriteLeft }
                    }
                    Stage::WriteLeft => Stage::WriteRight,
                    Stage::Compare | Stage::WriteRight => return Ok(result.is_truthy()),
                };
            }
            call.poll()?;
            let [list, order, left, right] = [LIST, ORDER, LEFT, RIGHT].map(|number| call.arg(number));
            let call = call.then(sort_resumed);
            result = Some(match self.stage {
                Stage::ReadLeft => call.index(list, left_key)?,
                Stage::ReadRight => call.index(list, right_key)?,
                Stage::Compare => is_less(call, order, left, right)?.into(),
                Stage::WriteLeft => call.assign(list, left_key, right).map(|()| Value::NIL)?,
                Stage::WriteRight => call.assign(list, right_key, left).map(|()| Value::NIL)?,
            });
        }
    }
}
