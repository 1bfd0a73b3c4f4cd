//! What Lua's headers define as macros, for Rust. C has its own, so nothing here is exported.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use crate::ffi::*;

macro_rules! macros {
    ($($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? = $body:expr;)*) => {$(
        #[doc = crate::export::safety!()]
        #[inline(always)]
        pub unsafe fn $name($($argument: $type),*) $(-> $result)? {
            // SAFETY: the caller follows the manual.
            unsafe { $body }
        }
    )*};
}

type L = *mut lua_State;
type Text = *const c_char;
type Buffer = *mut luaL_Buffer;

/// The pseudo-index of the running function's upvalue.
pub const fn lua_upvalueindex(number: c_int) -> c_int {
    LUA_REGISTRYINDEX - number
}

macros! {
    lua_getextraspace(state: L) -> *mut c_void = state.byte_sub(LUA_EXTRASPACE).cast();
    lua_call(state: L, arguments: c_int, results: c_int) = lua_callk(state, arguments, results, 0, None);
    lua_pcall(state: L, arguments: c_int, results: c_int, handler: c_int) -> c_int =
        lua_pcallk(state, arguments, results, handler, 0, None);
    lua_yield(state: L, count: c_int) -> c_int = lua_yieldk(state, count, 0, None);

    lua_pop(state: L, count: c_int) = lua_settop(state, -count - 1);
    lua_insert(state: L, index: c_int) = lua_rotate(state, index, 1);
    lua_remove(state: L, index: c_int) = { lua_rotate(state, index, -1); lua_pop(state, 1) };
    lua_replace(state: L, index: c_int) = { lua_copy(state, -1, index); lua_pop(state, 1) };
    lua_xpush(from: L, to: L, index: c_int) = { lua_pushvalue(from, index); lua_xmove(from, to, 1) };

    lua_isnone(state: L, index: c_int) -> c_int = (lua_type(state, index) == LUA_TNONE).into();
    lua_isnil(state: L, index: c_int) -> c_int = (lua_type(state, index) == LUA_TNIL).into();
    lua_isnoneornil(state: L, index: c_int) -> c_int = (lua_type(state, index) <= LUA_TNIL).into();
    lua_isboolean(state: L, index: c_int) -> c_int = (lua_type(state, index) == LUA_TBOOLEAN).into();
    lua_islightuserdata(state: L, index: c_int) -> c_int = (lua_type(state, index) == LUA_TLIGHTUSERDATA).into();
    lua_istable(state: L, index: c_int) -> c_int = (lua_type(state, index) == LUA_TTABLE).into();
    lua_isfunction(state: L, index: c_int) -> c_int = (lua_type(state, index) == LUA_TFUNCTION).into();
    lua_isthread(state: L, index: c_int) -> c_int = (lua_type(state, index) == LUA_TTHREAD).into();

    lua_tonumber(state: L, index: c_int) -> lua_Number = lua_tonumberx(state, index, null_mut());
    lua_tointeger(state: L, index: c_int) -> lua_Integer = lua_tointegerx(state, index, null_mut());
    lua_tostring(state: L, index: c_int) -> Text = lua_tolstring(state, index, null_mut());
    lua_tolightuserdata(state: L, index: c_int) -> *mut c_void =
        if lua_islightuserdata(state, index) != 0 { lua_touserdata(state, index) } else { null_mut() };

    lua_newtable(state: L) = lua_createtable(state, 0, 0);
    lua_newuserdata(state: L, size: usize) -> *mut c_void = lua_newuserdatauv(state, size, 1);
    lua_getuservalue(state: L, index: c_int) -> c_int = lua_getiuservalue(state, index, 1);
    lua_setuservalue(state: L, index: c_int) -> c_int = lua_setiuservalue(state, index, 1);
    lua_pushcfunction(state: L, function: lua_CFunction) = lua_pushcclosure(state, function, 0);
    lua_pushliteral(state: L, text: &'static CStr) = _ = lua_pushstring(state, text.as_ptr());
    lua_pushglobaltable(state: L) -> c_int = lua_rawgeti(state, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
    lua_register(state: L, name: Text, function: lua_CFunction) = { lua_pushcfunction(state, function); lua_setglobal(state, name) };

    luaL_checkversion(state: L) = luaL_checkversion_(state, LUA_VERSION_NUM.into(), LUAL_NUMSIZES);
    luaL_argcheck(state: L, holds: c_int, index: c_int, problem: Text) = if holds == 0 { luaL_argerror(state, index, problem); };
    luaL_argexpected(state: L, holds: c_int, index: c_int, name: Text) = if holds == 0 { luaL_typeerror(state, index, name); };
    luaL_checkstring(state: L, index: c_int) -> Text = luaL_checklstring(state, index, null_mut());
    luaL_optstring(state: L, index: c_int, default: Text) -> Text = luaL_optlstring(state, index, default, null_mut());
    luaL_typename(state: L, index: c_int) -> Text = lua_typename(state, lua_type(state, index));
    luaL_getmetatable(state: L, name: Text) = _ = lua_getfield(state, LUA_REGISTRYINDEX, name);
    luaL_pushfail(state: L) = lua_pushnil(state);

    luaL_loadfile(state: L, path: Text) -> c_int = luaL_loadfilex(state, path, null());
    luaL_loadbuffer(state: L, text: Text, length: usize, name: Text) -> c_int = luaL_loadbufferx(state, text, length, name, null());
    luaL_dofile(state: L, path: Text) -> c_int =
        (luaL_loadfile(state, path) != LUA_OK || lua_pcall(state, 0, LUA_MULTRET, 0) != LUA_OK).into();
    luaL_dostring(state: L, text: Text) -> c_int =
        (luaL_loadstring(state, text) != LUA_OK || lua_pcall(state, 0, LUA_MULTRET, 0) != LUA_OK).into();

    luaL_prepbuffer(buffer: Buffer) -> *mut c_char = luaL_prepbuffsize(buffer, LUAL_BUFFERSIZE);
    luaL_addchar(buffer: Buffer, byte: c_char) = luaL_addlstring(buffer, &byte, 1);
    luaL_addsize(buffer: Buffer, count: usize) = (*buffer).n += count;
    luaL_buffsub(buffer: Buffer, count: usize) = (*buffer).n -= count;
    luaL_bufflen(buffer: Buffer) -> usize = (*buffer).n;
    luaL_buffaddr(buffer: Buffer) -> *mut c_char = (*buffer).b;
}

#[doc = crate::export::safety!()]
#[inline(always)]
pub unsafe fn luaL_opt<T>(state: L, read: unsafe extern "C-unwind" fn(L, c_int) -> T, index: c_int, default: T) -> T {
    // SAFETY: the caller follows the manual.
    unsafe { if lua_isnoneornil(state, index) != 0 { default } else { read(state, index) } }
}
