//! Making values.

use std::ffi::{c_char, c_int, c_void};

use perilune_vm::heap::Gc;
use perilune_vm::number;
use perilune_vm::object::{Pending, Userdata, Value};

use super::read::memory_of;
use crate::abi::*;
use crate::api::Api;
use crate::arch::VaList;
use crate::export::{fallible, infallible};

infallible!(
    fn lua_pushnil(lua: &mut Api) {
        lua.push(Value::NIL);
    }

    fn lua_pushboolean(lua: &mut Api, truth: c_int) {
        lua.push(truth != 0);
    }

    fn lua_pushinteger(lua: &mut Api, integer: lua_Integer) {
        lua.push(integer);
    }

    fn lua_pushnumber(lua: &mut Api, float: lua_Number) {
        lua.push(float);
    }

    fn lua_pushlightuserdata(lua: &mut Api, pointer: *mut c_void) {
        lua.push(Value::light_userdata(pointer.expose_provenance()));
    }

    fn lua_pushthread(lua: &mut Api) -> c_int {
        let state = lua.state;
        lua.push(state.thread);
        state.is_main().into()
    }

    fn lua_stringtonumber(lua: &mut Api, text: *const c_char) -> usize {
        let bytes = text.bytes();
        number::parse(bytes).inspect(|&number| lua.push(number)).map_or(0, |_| bytes.len() + 1)
    }
);

fallible!(
    fn lua_pushlstring(lua: &mut Api, text: *const c_char, length: usize) -> Result<*const c_char, Pending> {
        lua.push_text(text.prefix(length))
    }

    fn lua_pushstring(lua: &mut Api, text: *const c_char) -> Result<*const c_char, Pending> {
        let Some(bytes) = text.optional() else {
            lua.push(Value::NIL);
            return Ok(std::ptr::null());
        };
        lua.push_text(bytes)
    }

    fn lua_pushvfstring(
        lua: &mut Api,
        format: *const c_char,
        arguments: *mut VaList,
    ) -> Result<*const c_char, Pending> {
        // SAFETY: the caller follows the manual.
        let text = unsafe { crate::format::format(lua, format.bytes(), arguments) }?;
        lua.push_text(&text)
    }

    fn lua_pushcclosure(lua: &mut Api, function: lua_CFunction, upvalues: c_int) -> Result<(), Pending> {
        lua.require(upvalues <= LUA_MAX_UPVALUES, "upvalue index too large");
        let closure = lua.new_closure(function, lua.place_of_last(upvalues));
        lua.discard(upvalues);
        lua.push_new(closure)
    }

    fn lua_createtable(lua: &mut Api, items: c_int, fields: c_int) -> Result<(), Pending> {
        let items = items.max(0) as usize;
        let table = lua.objects.new_table(fields.max(0) as usize, items);
        lua.push(table);
        lua.retry_after_collecting(|context| context.objects.reserve_array(table, items))?;
        lua.poll_quietly()
    }

    fn lua_newuserdatauv(lua: &mut Api, size: usize, values: c_int) -> Result<*mut c_void, Pending> {
        let values = values.try_into().unwrap_or_else(|_| lua.misuse("invalid value"));
        let userdata = lua.new_block(size, values)?;
        lua.push_new(userdata).map(|()| memory_of(userdata.into()))
    }
);

impl Api<'_> {
    /// A userdata that is not rooted. It may collect.
    #[inline(always)]
    pub(crate) fn new_block(&mut self, size: usize, values: u16) -> Result<Gc<Userdata>, Pending> {
        self.retry_after_collecting(|context| context.objects.try_new_block(size, values))
    }
}
