//! Lua's operators, with their metamethods.

use std::ffi::c_int;

use perilune_vm::number::ArithOp::{self, *};
use perilune_vm::object::{Event, Pending, Value};

use crate::abi::*;
use crate::api::Api;
use crate::export::{fallible, infallible};

/// By their codes.
const OPERATORS: [ArithOp; 14] = [Add, Sub, Mul, Mod, Pow, Div, FloorDiv, BitAnd, BitOr, BitXor, Shl, Shr, Neg, BitNot];

infallible!(
    fn lua_rawequal(lua: &mut Api, left: c_int, right: c_int) -> c_int {
        lua.get(left).zip(lua.get(right)).is_some_and(|(left, right)| left.raw_equals(right)).into()
    }
);

fallible!(
    fn lua_arith(lua: &mut Api, code: c_int) -> Result<(), Pending> {
        let operator = *OPERATORS.get(code as usize).unwrap_or_else(|| lua.misuse("invalid operator"));
        let first = lua.place_of_last(if code < LUA_OPUNM { 2 } else { 1 });
        let (left, [right]) = (lua.arg(first + 1), lua.last());
        let result = lua.nested(|context| context.arithmetic(operator, left, right))?;
        lua.stack.truncate(first);
        lua.push(result);
        Ok(())
    }

    fn lua_compare(lua: &mut Api, left: c_int, right: c_int, code: c_int) -> Result<c_int, Pending> {
        let Some((left, right)) = lua.get(left).zip(lua.get(right)) else { return Ok(0) };
        let compare = match code {
            LUA_OPEQ => perilune_vm::Context::equals,
            LUA_OPLT => perilune_vm::Context::less_than,
            LUA_OPLE => perilune_vm::Context::less_equal,
            _ => lua.misuse("invalid option"),
        };
        let is_plain = |value: Value| value.as_number().is_some() || value.as_string().is_some();
        if is_plain(left) && left.tag() == right.tag() {
            return compare(lua, left, right).map(c_int::from);
        }
        Ok(lua.nested(|context| compare(context, left, right).map(Value::from))?.is_truthy().into())
    }

    fn lua_len(lua: &mut Api, index: c_int) -> Result<(), Pending> {
        let length = lua.length_at(index)?;
        lua.push(length);
        Ok(())
    }

    fn lua_concat(lua: &mut Api, count: c_int) -> Result<(), Pending> {
        let first = lua.place_of_last(count);
        let joined = match count {
            0 => lua.objects.string("").into(),
            1 => return Ok(()),
            _ => lua.concat_nested(first)?,
        };
        lua.stack.truncate(first);
        lua.push_new(joined)
    }
);

impl Api<'_> {
    /// `#value`, which is not rooted. It may collect.
    pub(crate) fn length_at(&mut self, index: c_int) -> Result<Value, Pending> {
        let value = self.value(index);
        if self.objects.metamethod(value, Event::Len).is_nil() {
            return self.length(value);
        }
        self.nested(|context| context.length(value))
    }
}
