//! Checking a function's arguments, with Lua's messages.

use std::ffi::{c_char, c_int};

use perilune_vm::object::{Pending, Value};

use crate::abi::*;
use crate::api::{Api, type_code};
use crate::basic::read::{to_float, to_integer};
use crate::export::{Argument, Out, fallible};

fallible!(
    fn luaL_argerror(lua: &mut Api, index: c_int, problem: *const c_char) -> Result<c_int, Pending> {
        Err(lua.bad_index(index as isize, problem.bytes()))
    }

    fn luaL_typeerror(lua: &mut Api, index: c_int, expected: *const c_char) -> Result<c_int, Pending> {
        Err(lua.wrong_type(index, expected.bytes()))
    }

    fn luaL_checkany(lua: &mut Api, index: c_int) -> Result<(), Pending> {
        lua.get(index).map(drop).ok_or_else(|| lua.bad_index(index as isize, "value expected"))
    }

    fn luaL_checktype(lua: &mut Api, index: c_int, code: c_int) -> Result<(), Pending> {
        if type_code(lua.get(index)) == code {
            Ok(())
        } else {
            Err(lua.wrong_type(index, lua.type_name(code).to_bytes()))
        }
    }

    fn luaL_checkinteger(lua: &mut Api, index: c_int) -> Result<lua_Integer, Pending> {
        lua.check_integer(index, lua.value(index))
    }

    fn luaL_optinteger(lua: &mut Api, index: c_int, default: lua_Integer) -> Result<lua_Integer, Pending> {
        let value = lua.value(index);
        if value.is_nil() { Ok(default) } else { lua.check_integer(index, value) }
    }

    fn luaL_checknumber(lua: &mut Api, index: c_int) -> Result<lua_Number, Pending> {
        to_float(lua.value(index)).ok_or_else(|| lua.wrong_type(index, b"number"))
    }

    fn luaL_optnumber(lua: &mut Api, index: c_int, default: lua_Number) -> Result<lua_Number, Pending> {
        let value = lua.value(index);
        if value.is_nil() { Ok(default) } else { to_float(value).ok_or_else(|| lua.wrong_type(index, b"number")) }
    }

    fn luaL_checklstring(lua: &mut Api, index: c_int, length: *mut usize) -> Result<*const c_char, Pending> {
        lua.check_text(index, length)
    }

    fn luaL_optlstring(
        lua: &mut Api,
        index: c_int,
        default: *const c_char,
        length: *mut usize,
    ) -> Result<*const c_char, Pending> {
        if !lua.value(index).is_nil() {
            return lua.check_text(index, length);
        }
        length.set(default.bytes().len());
        Ok(default.as_ptr())
    }

    fn luaL_checkoption(
        lua: &mut Api,
        index: c_int,
        default: *const c_char,
        options: *const *const c_char,
    ) -> Result<c_int, Pending> {
        let chosen = match default.optional().filter(|_| lua.value(index).is_nil()) {
            Some(_) => default,
            // SAFETY: it is a C string, which the stack keeps alive.
            None => unsafe { lua.check_text(index, Out::NOWHERE)?.trust() },
        };
        // SAFETY: the list is of C strings, and is read only up to its null.
        let options = (0..).map(|place| unsafe { options.add(place).read().trust() });
        let chosen = chosen.bytes();
        let place = options.take_while(|option| !option.as_ptr().is_null()).position(|option| option.bytes() == chosen);
        let invalid = || lua.bad_index(index as isize, [b"invalid option '", chosen, b"'"].concat());
        place.map(|place| place as c_int).ok_or_else(invalid)
    }

    fn luaL_checkstack(lua: &mut Api, count: c_int, purpose: *const c_char) -> Result<(), Pending> {
        if lua.try_make_room(count) {
            return Ok(());
        }
        let purpose = purpose.optional().map(|purpose| [b" (", purpose, b")"].concat());
        Err(lua.error([&b"stack overflow"[..], &purpose.unwrap_or_default()].concat()))
    }

    fn luaL_checkversion_(lua: &mut Api, version: lua_Number, sizes: usize) -> Result<(), Pending> {
        if version != lua_Number::from(LUA_VERSION_NUM) {
            let (major, minor) = (version as i64 / 100, version as i64 % 100);
            Err(lua.error(format!("version mismatch: {}", crate::loader::built_for(&format!("{major}.{minor}")))))
        } else if sizes != LUAL_NUMSIZES {
            Err(lua.error("core and library have incompatible numeric types"))
        } else {
            Ok(())
        }
    }
);

impl Api<'_> {
    #[inline(always)]
    pub(super) fn wrong_type(&mut self, index: c_int, expected: &[u8]) -> Pending {
        self.rarely(move |lua| {
            let actual = lua.get(index);
            lua.bad_value(index as isize, actual, expected)
        })
    }

    #[inline(always)]
    fn check_integer(&mut self, index: c_int, value: Value) -> Result<lua_Integer, Pending> {
        to_integer(value).ok_or_else(|| self.rarely(move |lua| lua.not_an_integer(index)))
    }

    fn not_an_integer(&mut self, index: c_int) -> Pending {
        match self.value(index).to_number() {
            Some(_) => self.bad_index(index as isize, "number has no integer representation"),
            None => self.wrong_type(index, b"number"),
        }
    }

    #[inline(always)]
    fn check_text(&mut self, index: c_int, length: Out<usize>) -> Result<*const c_char, Pending> {
        Some(self.text_at(index, length)?)
            .filter(|text| !text.is_null())
            .ok_or_else(|| self.wrong_type(index, b"string"))
    }
}
