//! Library functions that are built in place of a call.
//!
//! Each ends the outcomes that it can. Whatever it leaves on the current path goes on to a real call.

mod base;
mod format;
mod math;
mod metatable;
mod random;
mod search;
mod string;
mod table;

use perilune_vm::compiled::Place;
use perilune_vm::object::{Intrinsic, Value};

use crate::build::Builder;
use crate::build::lower::protect;
use crate::build::state::{NIL, Values, constant};
use crate::helpers::Helper;
use crate::ir::Reason;

/// The exits that an intrinsic has no way around but the call.
const UNAVOIDABLE: [Reason; 5] =
    [Reason::Argument, Reason::Number, Reason::Metamethod, Reason::Observed, Reason::Memory];

pub(super) fn call(builder: &mut Builder, intrinsic: Intrinsic, builtin: Value, arguments: &Values) {
    use Intrinsic::*;
    match intrinsic {
        _ if builder.state.is_dead => return,
        Pcall | Xpcall => return protect::call(builder, builtin, intrinsic == Xpcall, arguments),
        Error => return protect::throw(builder, builtin, arguments),
        Assert => return base::assert(builder, arguments),
        Select => return base::select_arguments(builder, arguments),
        // The others may need to exit.
        _ if arguments.rest.is_some() || builder.op().call().count() == 0 => return,
        _ if !UNAVOIDABLE.into_iter().all(|reason| builder.may_speculate(reason)) => return,
        _ => {}
    }
    match (intrinsic, &arguments.fixed[..]) {
        (Type, &[value, ..]) => base::type_of(builder, value),
        (GetMetatable, &[value, ..]) => metatable::get_metatable(builder, value),
        (SetMetatable, &[table, metatable, ..]) => metatable::set_metatable(builder, table, metatable),
        (Pairs, &[table, ..]) => base::pairs(builder, table),
        (Ipairs, &[list, ..]) => base::ipairs(builder, list),
        (Next, &[table]) => base::next_entry(builder, table, NIL),
        (Next, &[table, key, ..]) => base::next_entry(builder, table, key),
        (RawGet, &[table, key, ..]) => base::raw_get(builder, table, key),
        (RawSet, &[table, key, value, ..]) => base::raw_set(builder, table, key, value),
        (RawLen, &[table, ..]) => base::raw_length(builder, table),
        (IpairsStep, &[list, index, ..]) => base::step_ipairs(builder, list, index),
        (RawEqual, &[left, right, ..]) => base::raw_equal(builder, left, right),
        (ToNumber, &[value]) => base::convert_to_number(builder, value),
        (ToString, &[value]) => base::convert_to_string(builder, value),
        (MathFloor | MathCeil, &[number, ..]) => math::round_to_integer(builder, number, intrinsic == MathFloor),
        (MathAbs, &[number, ..]) => math::absolute(builder, number),
        (MathMin | MathMax, &[left, right]) => math::extreme(builder, left, right, intrinsic == MathMax),
        (MathMin | MathMax, numbers @ [_, _, _, ..]) => math::extreme_of_many(builder, numbers, intrinsic == MathMax),
        (MathAtan, &[y]) => math::arc_tangent(builder, y, constant(1.0)),
        (MathAtan, &[y, x]) => math::arc_tangent(builder, y, x),
        (MathFmod, &[dividend, divisor, ..]) => math::truncated_remainder(builder, dividend, divisor),
        (MathModf, &[number, ..]) => math::split(builder, number),
        (MathToInteger, &[value, ..]) => math::to_integer(builder, value),
        (MathType, &[value, ..]) => math::subtype(builder, value),
        (MathRandom, []) => random::float(builder),
        (MathRandom, &[high]) if high != constant(0) => random::integer(builder, constant(1), high),
        (MathRandom, &[low, high]) => random::integer(builder, low, high),
        (MathSqrt | MathSin | MathCos | MathTan | MathDeg | MathRad | MathExp | MathLog, &[number]) => {
            math::real_function(builder, intrinsic, number)
        }
        (StringFormat, &[Place::Constant(template), ref values @ ..]) => format::format(builder, template, values),
        (StringLen, &[string, ..]) => string::string_len(builder, string),
        (StringByte, &[string]) => string::string_byte(builder, string, constant(1)),
        (StringByte, &[string, index]) => string::string_byte(builder, string, index),
        (StringByte, &[string, first, last]) if first == last => string::string_byte(builder, string, first),
        (StringByte, &[string, first, last]) => string::string_bytes(builder, string, first, last),
        (StringLower, &[string, ..]) => string::edit(builder, Helper::Lower, string),
        (StringUpper, &[string, ..]) => string::edit(builder, Helper::Upper, string),
        (StringReverse, &[string, ..]) => string::edit(builder, Helper::Reverse, string),
        (StringRep, &[string, count]) => string::repeat(builder, string, count),
        (StringFind, &[string, text]) => search::find(builder, string, text, constant(1), NIL),
        (StringFind, &[string, text, position]) => search::find(builder, string, text, position, NIL),
        (StringFind, &[string, text, position, is_plain]) => search::find(builder, string, text, position, is_plain),
        (StringMatch, &[string, pattern]) => search::first_match(builder, string, pattern, constant(1)),
        (StringMatch, &[string, pattern, position]) => search::first_match(builder, string, pattern, position),
        (StringChar, codes @ [_, ..]) => string::string_char(builder, codes),
        (StringSub, &[string, first]) => string::string_sub(builder, string, first, constant(-1)),
        (StringSub, &[string, first, last]) => string::string_sub(builder, string, first, last),
        (TableInsert, &[list, value]) => table::push_item(builder, list, value),
        (TableRemove, &[list]) => table::pop_item(builder, list),
        (TableUnpack, &[list]) => table::unpack(builder, list),
        _ => {}
    }
}
