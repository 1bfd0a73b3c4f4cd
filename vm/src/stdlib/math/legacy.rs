//! The functions that Lua 5.4's manual has dropped, but that its standard build still has and old programs still call.

use super::{atan, unary};
use crate::native::{Call, NativeResult};
use crate::object::Builtin;

pub(super) static FUNCTIONS: [Builtin; 6] = [
    Builtin::new("atan2", atan),
    Builtin::new("cosh", |call| unary(call, f64::cosh)),
    Builtin::new("log10", |call| unary(call, f64::log10)),
    Builtin::new("pow", pow),
    Builtin::new("sinh", |call| unary(call, f64::sinh)),
    Builtin::new("tanh", |call| unary(call, f64::tanh)),
];

fn pow(call: &mut Call) -> NativeResult {
    let (base, exponent) = (call.float(1)?, call.float(2)?);
    call.ret(base.powf(exponent))
}
