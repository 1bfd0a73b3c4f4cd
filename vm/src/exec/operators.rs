//! Lua's operators in full. These may collect, and call script code as [`Context::call`] does.

use crate::Context;
use crate::native::Call;
use crate::number::{self, ArithOp};
use crate::object::{Builtin, Event, Kind, Pending, Returned, Slot, Tag, Value};
use crate::signal::Culprit;

/// Joins its arguments but the first, from the right, where some need `__concat`.
static CONCAT: Builtin = Builtin::hidden("concat", concat);

/// `a <= b` where there is only `__lt`: `not (b < a)`, as in PUC Lua's default build.
static NOT_LESS: Builtin = Builtin::hidden("le", |call| {
    let (less, operands) = (call.arg(1), [call.arg(2), call.arg(3)]);
    let is_less = call.then_yieldable(negate_result).call(less, &operands)?;
    call.ret(!is_less.is_truthy())
});

fn negate_result(call: &mut Call) -> Result<Returned, Pending> {
    let is_less = call.take_result();
    call.ret(!is_less.is_truthy())
}

fn is_text(value: Value) -> bool {
    matches!(value.tag(), Tag::String | Tag::Integer | Tag::Float)
}

fn concat(call: &mut Call) -> Result<Returned, Pending> {
    while call.count() > 2 {
        let count = call.count();
        let (left, right) = (call.arg(count - 1), call.arg(count));
        let run = call.stack.values()[1..].iter().rev().take_while(|slot| is_text(slot.get())).count();
        let (used, joined) = if run >= 2 {
            let frame = call.stack.frame();
            let operands = frame.slots(count - run, run);
            (run, call.concat(operands)?)
        } else {
            let handler = call.binary_metamethod(left, right, Event::Concat);
            if handler.is_nil() {
                let (value, number) = if is_text(left) { (right, count) } else { (left, count - 1) };
                return Err(call.type_error("concatenate", value, Culprit::Operand(number as u16 - 2)));
            }
            (2, call.then_yieldable(concat_next).call(handler, &[left, right])?)
        };
        call.stack.truncate(count - used);
        call.push(joined);
    }
    call.ret_from(1)
}

fn concat_next(call: &mut Call) -> Result<Returned, Pending> {
    let (joined, count) = (call.take_result(), call.count());
    call.stack.truncate(count - 2);
    call.push(joined);
    concat(call)
}

impl Context {
    fn binary_metamethod(&mut self, left: Value, right: Value, event: Event) -> Value {
        let handler = self.objects.metamethod(left, event);
        if handler.is_nil() { self.objects.metamethod(right, event) } else { handler }
    }

    /// Any arithmetic or bitwise operator. A unary one takes its operand twice.
    pub fn arithmetic(&mut self, op: ArithOp, left: Value, right: Value) -> Result<Value, Pending> {
        let failure = match left.as_number().zip(right.as_number()) {
            Some((left, right)) => match number::arith(op, left, right) {
                Ok(result) => return Ok(result.into()),
                Err(error @ number::ArithError::NoIntegerRepresentation) => Some((error, left)),
                Err(error) => return Err(self.number_error(error, left)),
            },
            None => None,
        };
        let handler = self.binary_metamethod(left, right, op.into());
        match failure {
            _ if !handler.is_nil() => self.call(handler, &[left, right]),
            Some((error, left)) => Err(self.number_error(error, left)),
            None => Err(self.arithmetic_error(op, left, right)),
        }
    }

    /// `left == right`.
    pub fn equals(&mut self, left: Value, right: Value) -> Result<bool, Pending> {
        let is_equal = left.raw_equals(right);
        if is_equal || left.tag() != right.tag() || !matches!(left.tag(), Tag::Table | Tag::Userdata) {
            return Ok(is_equal);
        }
        let handler = self.binary_metamethod(left, right, Event::Eq);
        Ok(!handler.is_nil() && self.call(handler, &[left, right])?.is_truthy())
    }

    /// `left < right`.
    #[inline]
    pub fn less_than(&mut self, left: Value, right: Value) -> Result<bool, Pending> {
        self.compare(left, right, Event::Lt)
    }

    /// `left <= right`.
    #[inline]
    pub fn less_equal(&mut self, left: Value, right: Value) -> Result<bool, Pending> {
        self.compare(left, right, Event::Le)
    }

    fn compare(&mut self, left: Value, right: Value, event: Event) -> Result<bool, Pending> {
        let is_strict = event == Event::Lt;
        if let Some((left, right)) = left.as_number().zip(right.as_number()) {
            return Ok(if is_strict { number::less_than(left, right) } else { number::less_equal(left, right) });
        }
        if let Some((left, right)) = left.as_string().zip(right.as_string()) {
            // Code with no loop and no call may hold any number of these, and each may be long.
            self.check_halt()?;
            return Ok(if is_strict { left.compare(&right).is_lt() } else { left.compare(&right).is_le() });
        }
        let handler = self.binary_metamethod(left, right, event);
        if !handler.is_nil() {
            return Ok(self.call(handler, &[left, right])?.is_truthy());
        }
        let less = if is_strict || !self.objects.version.rules().derives_less_equal {
            Value::NIL
        } else {
            self.binary_metamethod(right, left, Event::Lt)
        };
        if less.is_nil() {
            return Err(self.comparison_error(left, right));
        }
        Ok(self.call((&NOT_LESS).into(), &[less, right, left])?.is_truthy())
    }

    /// `#value`.
    pub fn length(&mut self, value: Value) -> Result<Value, Pending> {
        if let Some(string) = value.as_string() {
            return Ok(i64::from(string.length).into());
        }
        let handler = self.objects.metamethod(value, Event::Len);
        match value.kind() {
            _ if !handler.is_nil() => self.call(handler, &[value, value]),
            Kind::Table(table) => Ok(table.border().into()),
            _ => Err(self.type_error("get length of", value, Culprit::Operand(0))),
        }
    }

    /// `..` over two or more rooted values that lie in the running stack.
    #[inline]
    pub(crate) fn concat(&mut self, operands: &[Slot]) -> Result<Value, Pending> {
        match self.retry_after_collecting(|context| context.objects.try_join(operands).transpose())? {
            Some(string) => Ok(string.into()),
            None => Ok(self.call_hidden(&CONCAT, Value::NIL, operands)?.0),
        }
    }
}
