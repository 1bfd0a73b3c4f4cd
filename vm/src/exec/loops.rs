//! The bounds of a numeric loop.

use crate::Context;
use crate::number::{self, Number};
use crate::object::{Pending, Value};

impl Context {
    /// The start, last value and step of a numeric loop, all integers or all floats. `None` if it does not run.
    pub(crate) fn prepare_loop(
        &mut self,
        start: Value,
        limit: Value,
        step: Value,
    ) -> Result<Option<[Value; 3]>, Pending> {
        let integers = start.as_integer().zip(step.as_integer());
        if integers.is_some_and(|(_, step)| step == 0) {
            return Err(self.runtime_error("'for' step is zero"));
        }
        let mut number = |value: Value, part| value.to_number().ok_or_else(|| self.loop_error(part, value));
        let limit = number(limit, "limit")?;
        if let Some((start, step)) = integers {
            return Ok(last_loop_value(start, limit, step).map(|last| [start, last, step].map(Value::from)));
        }
        let step = number(step, "step")?.to_float();
        let (start, limit) = (number(start, "initial value")?.to_float(), limit.to_float());
        if step == 0.0 {
            return Err(self.runtime_error("'for' step is zero"));
        }
        let is_skipped = if step > 0.0 { limit < start } else { start < limit };
        Ok((!is_skipped).then(|| [start, limit, step].map(Value::from)))
    }
}

/// The last value that an integer loop takes, or `None` if it does not run. The step is not zero.
#[inline]
pub fn last_loop_value(start: i64, limit: Number, step: i64) -> Option<i64> {
    // Lua takes NaN for a limit below every integer.
    let limit = if limit.to_float().is_nan() { Number::Float(f64::NEG_INFINITY) } else { limit };
    let runs = match step > 0 {
        true => number::less_equal(Number::Integer(start), limit),
        false => number::less_equal(limit, Number::Integer(start)),
    };
    let limit = match limit {
        Number::Integer(limit) => limit,
        Number::Float(limit) if step > 0 => limit.floor() as i64,
        Number::Float(limit) => limit.ceil() as i64,
    };
    let overshoot = || if step.unsigned_abs() == 1 { 0 } else { (limit.abs_diff(start) % step.unsigned_abs()) as i64 };
    runs.then(|| if step > 0 { limit - overshoot() } else { limit + overshoot() })
}
