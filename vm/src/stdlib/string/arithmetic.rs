//! The metamethods that let strings which spell numbers take part in arithmetic.

use crate::native::{Call, NativeResult};
use crate::number::{self, ArithOp};
use crate::object::{Builtin, Event, Tag, Value};

pub(super) static METAMETHODS: [Builtin; 8] = [
    Builtin::new("__add", |call| operate(call, ArithOp::Add)),
    Builtin::new("__sub", |call| operate(call, ArithOp::Sub)),
    Builtin::new("__mul", |call| operate(call, ArithOp::Mul)),
    Builtin::new("__mod", |call| operate(call, ArithOp::Mod)),
    Builtin::new("__pow", |call| operate(call, ArithOp::Pow)),
    Builtin::new("__div", |call| operate(call, ArithOp::Div)),
    Builtin::new("__idiv", |call| operate(call, ArithOp::FloorDiv)),
    Builtin::new("__unm", |call| operate(call, ArithOp::Neg)),
];

fn operate(call: &mut Call, op: ArithOp) -> NativeResult {
    let (left, right) = (call.arg(1), call.arg(2));
    if let Some((left, right)) = left.to_number().zip(call.given(2).unwrap_or(left).to_number()) {
        let result = number::arith(op, left, right).map_err(|error| call.runtime_error(error.message()))?;
        return call.ret(result);
    }
    let event = Event::from(op);
    let handler = if right.tag() == Tag::String { Value::NIL } else { call.objects.metamethod(right, event) };
    if handler.is_nil() {
        let (verb, left, right) = (event.name().trim_start_matches('_'), left.type_name(), right.type_name());
        return Err(call.error(format!("attempt to {verb} a '{left}' with a '{right}'")));
    }
    let result = call.then(operate_resumed).call(handler, &[left, right])?;
    call.ret(result)
}

fn operate_resumed(call: &mut Call) -> NativeResult {
    let result = call.take_result();
    call.ret(result)
}
