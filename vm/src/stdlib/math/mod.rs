//! The `math` library.

mod exponent;
mod legacy;
mod random;

use std::f64::consts::PI;

pub use self::random::generator;
use crate::Context;
use crate::native::{Call, NativeResult};
use crate::number::{self, Number};
use crate::object::{Builtin, Intrinsic, Pending, Tag, Value};

pub const DEGREES_PER_RADIAN: f64 = 180.0 / PI;
pub const RADIANS_PER_DEGREE: f64 = PI / 180.0;

static FUNCTIONS: [Builtin; 25] = [
    Builtin::new("abs", abs).intrinsic(Intrinsic::MathAbs),
    Builtin::new("acos", |call| unary(call, f64::acos)),
    Builtin::new("asin", |call| unary(call, f64::asin)),
    Builtin::new("atan", atan).intrinsic(Intrinsic::MathAtan),
    Builtin::new("ceil", |call| round(call, f64::ceil)).intrinsic(Intrinsic::MathCeil),
    Builtin::new("cos", |call| unary(call, f64::cos)).intrinsic(Intrinsic::MathCos),
    Builtin::new("deg", |call| unary(call, |radians| radians * DEGREES_PER_RADIAN)).intrinsic(Intrinsic::MathDeg),
    Builtin::new("exp", |call| unary(call, f64::exp)).intrinsic(Intrinsic::MathExp),
    Builtin::new("floor", |call| round(call, f64::floor)).intrinsic(Intrinsic::MathFloor),
    Builtin::new("fmod", fmod).intrinsic(Intrinsic::MathFmod),
    Builtin::new("frexp", exponent::frexp),
    Builtin::new("ldexp", exponent::ldexp),
    Builtin::new("log", log).intrinsic(Intrinsic::MathLog),
    Builtin::new("max", extreme::<true>).intrinsic(Intrinsic::MathMax),
    Builtin::new("min", extreme::<false>).intrinsic(Intrinsic::MathMin),
    Builtin::new("modf", modf).intrinsic(Intrinsic::MathModf),
    Builtin::new("rad", |call| unary(call, |degrees| degrees * RADIANS_PER_DEGREE)).intrinsic(Intrinsic::MathRad),
    Builtin::new("random", random::random).intrinsic(Intrinsic::MathRandom),
    Builtin::new("randomseed", random::randomseed),
    Builtin::new("sin", |call| unary(call, f64::sin)).intrinsic(Intrinsic::MathSin),
    Builtin::new("sqrt", |call| unary(call, f64::sqrt)).intrinsic(Intrinsic::MathSqrt),
    Builtin::new("tan", |call| unary(call, f64::tan)).intrinsic(Intrinsic::MathTan),
    Builtin::new("tointeger", tointeger).intrinsic(Intrinsic::MathToInteger),
    Builtin::new("type", subtype).intrinsic(Intrinsic::MathType),
    Builtin::new("ult", ult),
];

/// Opens the library.
pub fn open(context: &mut Context) -> Result<(), Pending> {
    let library = context.new_library("math", &FUNCTIONS)?;
    if context.objects.version.rules().has_legacy_functions {
        context.add_builtins(library, &legacy::FUNCTIONS)?;
    }
    context.set_named(library, "huge", f64::INFINITY)?;
    context.set_named(library, "maxinteger", i64::MAX)?;
    context.set_named(library, "mininteger", i64::MIN)?;
    context.set_named(library, "pi", PI)
}

#[inline(always)]
fn unary(call: &mut Call, function: impl FnOnce(f64) -> f64) -> NativeResult {
    let operand = call.float(1)?;
    call.ret(function(operand))
}

/// An integral float as an integer, if it fits in one.
#[inline(always)]
fn narrow(integral: f64) -> Value {
    number::float_to_integer(integral).map_or(integral.into(), Value::from)
}

#[inline(always)]
fn round(call: &mut Call, function: impl FnOnce(f64) -> f64) -> NativeResult {
    let rounded = if call.arg(1).tag() == Tag::Integer { call.arg(1) } else { narrow(function(call.float(1)?)) };
    call.ret(rounded)
}

fn abs(call: &mut Call) -> NativeResult {
    match call.arg(1).as_integer() {
        Some(integer) => call.ret(integer.wrapping_abs()),
        None => unary(call, f64::abs),
    }
}

fn atan(call: &mut Call) -> NativeResult {
    let (y, x) = (call.float(1)?, call.optional(2, Call::float)?.unwrap_or(1.0));
    call.ret(y.atan2(x))
}

fn fmod(call: &mut Call) -> NativeResult {
    if let Some((dividend, divisor)) = call.arg(1).as_integer().zip(call.arg(2).as_integer()) {
        call.check(divisor != 0, 2, "zero")?;
        return call.ret(dividend.wrapping_rem(divisor));
    }
    // Of two bad arguments, PUC Lua names the second.
    let (divisor, dividend) = (call.float(2)?, call.float(1)?);
    call.ret(number::truncated_mod(dividend, divisor))
}

fn log(call: &mut Call) -> NativeResult {
    let operand = call.float(1)?;
    let logarithm = match call.optional(2, Call::float)? {
        None => operand.ln(),
        Some(2.0) => operand.log2(),
        Some(10.0) => operand.log10(),
        Some(base) => operand.ln() / base.ln(),
    };
    call.ret(logarithm)
}

fn modf(call: &mut Call) -> NativeResult {
    if call.arg(1).tag() == Tag::Integer {
        return call.ret_all(&[call.arg(1), 0.0.into()]);
    }
    let float = call.float(1)?;
    let whole = float.trunc();
    call.ret_all(&[narrow(whole), (if float == whole { 0.0 } else { float - whole }).into()])
}

/// The greatest or the least argument by `<`, which may be a metamethod. The best so far is the first.
fn extreme<const GREATEST: bool>(call: &mut Call) -> NativeResult {
    let better = |best: Number, number: usize| {
        let candidate = call.arg(number).as_number()?;
        let (low, high) = if GREATEST { (best, candidate) } else { (candidate, best) };
        Some(if number::less_than(low, high) { candidate } else { best })
    };
    if let Some(best) = call.arg(1).as_number().and_then(|first| (2..=call.count()).try_fold(first, better)) {
        return call.ret(best);
    }
    call.any(1)?;
    call.push(Value::NIL);
    extreme_from::<GREATEST>(call, 2)
}

/// Goes on from argument `next`. The frame's last value is the number of the argument that is being compared.
fn extreme_from<const GREATEST: bool>(call: &mut Call, next: usize) -> NativeResult {
    let cursor = call.count();
    for number in next..cursor {
        call.check_halt()?;
        call.set_arg(cursor, number as i64);
        let (best, candidate) = (call.arg(1), call.arg(number));
        let (low, high) = if GREATEST { (best, candidate) } else { (candidate, best) };
        if call.then(extreme_resumed::<GREATEST>).less_than(low, high)? {
            call.set_arg(1, candidate);
        }
    }
    call.ret(call.arg(1))
}

fn extreme_resumed<const GREATEST: bool>(call: &mut Call) -> NativeResult {
    let is_better = call.take_result().is_truthy();
    let number = call.integer(call.count())? as usize;
    if is_better {
        call.set_arg(1, call.arg(number));
    }
    extreme_from::<GREATEST>(call, number + 1)
}

fn tointeger(call: &mut Call) -> NativeResult {
    let integer = call.any(1)?.to_integer();
    call.ret(integer)
}

fn subtype(call: &mut Call) -> NativeResult {
    let name = match call.any(1)?.tag() {
        Tag::Integer => Some(call.objects.string("integer")),
        Tag::Float => Some(call.objects.string("float")),
        _ => None,
    };
    call.ret(name)
}

fn ult(call: &mut Call) -> NativeResult {
    let (left, right) = (call.integer(1)? as u64, call.integer(2)? as u64);
    call.ret(left < right)
}
