//! Metatables that the registry keeps by name, and the metamethods that modules call themselves.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;

use perilune_vm::heap::Gc;
use perilune_vm::object::{Event, LuaStr, Pending, Value};
use perilune_vm::stdlib::base::{check_text_result, plain_text};

use crate::abi::*;
use crate::api::Api;
use crate::basic::read::memory_of;
use crate::export::fallible;

fallible!(
    fn luaL_newmetatable(lua: &mut Api, name: *const c_char) -> Result<c_int, Pending> {
        let registry = lua.objects.registry().into();
        if lua.push_field(registry, name.bytes())? != LUA_TNIL {
            return Ok(0);
        }
        let metatable = lua.objects.new_table(2, 0).into();
        lua.replace(-1, metatable);
        lua.push_text(name.bytes())?;
        lua.pop_into_field(metatable, b"__name")?;
        lua.push(metatable);
        lua.pop_into_field(registry, name.bytes()).map(|()| 1)
    }

    fn luaL_setmetatable(lua: &mut Api, name: *const c_char) -> Result<(), Pending> {
        let (metatable, [object]) = (lua.registered(name.bytes())?, lua.last());
        lua.objects.set_metatable(object, metatable.as_table());
        Ok(())
    }

    fn luaL_testudata(lua: &mut Api, index: c_int, name: *const c_char) -> Result<*mut c_void, Pending> {
        lua.memory_if_named(index, name.bytes())
    }

    fn luaL_checkudata(lua: &mut Api, index: c_int, name: *const c_char) -> Result<*mut c_void, Pending> {
        let name = name.bytes();
        Some(lua.memory_if_named(index, name)?)
            .filter(|memory| !memory.is_null())
            .ok_or_else(|| lua.wrong_type(index, name))
    }

    fn luaL_getmetafield(lua: &mut Api, index: c_int, name: *const c_char) -> Result<c_int, Pending> {
        let field = lua.metafield(index, name.bytes())?;
        Ok(if field.is_nil() { LUA_TNIL } else { lua.push_typed(field) })
    }

    fn luaL_callmeta(lua: &mut Api, index: c_int, name: *const c_char) -> Result<c_int, Pending> {
        match lua.metafield(index, name.bytes())? {
            method if method.is_nil() => Ok(0),
            method => lua.push_result_of(method, lua.value(index)).map(|()| 1),
        }
    }

    fn luaL_tolstring(lua: &mut Api, index: c_int, length: *mut usize) -> Result<*const c_char, Pending> {
        let text = lua.text_of(lua.value(index))?;
        lua.push_new(text)?;
        lua.text_at(-1, length)
    }

    fn luaL_len(lua: &mut Api, index: c_int) -> Result<lua_Integer, Pending> {
        lua.length_at(index)?.to_integer().ok_or_else(|| lua.error("object length is not an integer"))
    }
);

impl Api<'_> {
    /// What the registry has under a name.
    #[inline(always)]
    fn registered(&mut self, name: &[u8]) -> Result<Value, Pending> {
        let (registry, name) = (self.objects.registry(), self.new_string(name)?);
        Ok(self.objects.get(registry, name.into()))
    }

    /// The memory of the userdata at an index if its metatable is the one of that name, and otherwise null.
    #[inline(always)]
    fn memory_if_named(&mut self, index: c_int, name: &[u8]) -> Result<*mut c_void, Pending> {
        let (expected, value) = (self.registered(name)?.as_table(), self.value(index));
        Ok(if expected.is_some() && self.objects.metatable(value) == expected { memory_of(value) } else { null_mut() })
    }

    fn metafield(&mut self, index: c_int, name: &[u8]) -> Result<Value, Pending> {
        let value = self.value(index);
        let Some(metatable) = self.objects.metatable(value) else { return Ok(Value::NIL) };
        let name = self.new_string(name)?;
        Ok(self.objects.get(metatable, name.into()))
    }

    pub(super) fn push_result_of(&mut self, function: Value, argument: Value) -> Result<(), Pending> {
        self.push(function);
        self.push(argument);
        self.call_last(1, 1)
    }

    /// `tostring(value)`, which is not rooted.
    fn text_of(&mut self, value: Value) -> Result<Gc<LuaStr>, Pending> {
        let method = self.objects.metamethod(value, Event::ToString);
        if method.is_nil() {
            return Ok(plain_text(self, value));
        }
        self.push_result_of(method, value)?;
        let result = self.pop();
        check_text_result(self, result)
    }
}
