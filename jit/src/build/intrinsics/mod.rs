//! Library functions that are built in place of a call.
//!
//! Each ends the outcomes that it can. Whatever it leaves on the current path goes on to a real call.

mod base;
mod math;
mod string;
mod table;

use perilune_vm::object::{Intrinsic, Value};

use super::Builder;
use super::results::Values;
use super::state::{NIL, constant};

impl Builder<'_> {
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, builtin: Value, arguments: &Values) {
        use Intrinsic::*;
        match intrinsic {
            _ if self.state.is_dead => return,
            Pcall | Xpcall => return self.protected_call(builtin, intrinsic == Xpcall, arguments),
            Error => return self.throw(builtin, arguments),
            Assert => return self.assert(arguments),
            Select => return self.select_arguments(arguments),
            // The others may need to stop.
            _ if arguments.rest.is_some() || self.failures() >= 2 || self.op().aux.get() == 0 => return,
            _ => {}
        }
        match (intrinsic, &arguments.fixed[..]) {
            (Type, &[value, ..]) => self.type_of(value),
            (GetMetatable, &[value, ..]) => self.get_metatable(value),
            (SetMetatable, &[table, metatable, ..]) => self.set_metatable(table, metatable),
            (Pairs, &[table, ..]) => self.pairs(table),
            (Ipairs, &[list, ..]) => self.ipairs(list),
            (Next, &[table]) => self.next_entry(table, NIL),
            (Next, &[table, key, ..]) => self.next_entry(table, key),
            (RawGet, &[table, key, ..]) => self.raw_get(table, key),
            (RawEqual, &[left, right, ..]) => self.raw_equal(left, right),
            (ToNumber, &[value]) => self.convert_to_number(value),
            (ToString, &[value]) => self.convert_to_string(value),
            (MathFloor | MathCeil, &[number, ..]) => self.round_to_integer(number, intrinsic == MathFloor),
            (MathAbs, &[number, ..]) => self.absolute(number),
            (MathMin | MathMax, &[left, right]) => self.extreme(left, right, intrinsic == MathMax),
            (MathMin | MathMax, numbers @ [_, _, _, ..]) => self.extreme_of_many(numbers, intrinsic == MathMax),
            (MathRandom, []) => self.random_float(),
            (MathRandom, &[high]) if high != constant(0) => self.random_integer(constant(1), high),
            (MathRandom, &[low, high]) => self.random_integer(low, high),
            (MathSqrt | MathSin | MathCos | MathExp | MathLog, &[number]) => self.real_function(intrinsic, number),
            (StringLen, &[string, ..]) => self.string_len(string),
            (StringByte, &[string]) => self.string_byte(string, constant(1)),
            (StringByte, &[string, index]) => self.string_byte(string, index),
            (StringByte, &[string, first, last]) if first == last => self.string_byte(string, first),
            (StringByte, &[string, first, last]) => self.string_bytes(string, first, last),
            (StringChar, &[code]) => self.string_char(code),
            (StringSub, &[string, first]) => self.string_sub(string, first, constant(-1)),
            (StringSub, &[string, first, last]) => self.string_sub(string, first, last),
            (TableInsert, &[list, value]) => self.push_item(list, value),
            (TableRemove, &[list]) => self.pop_item(list),
            (TableUnpack, &[list]) => self.unpack(list),
            _ => {}
        }
    }
}
