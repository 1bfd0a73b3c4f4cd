//! Asking what a value is, and reading it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use perilune_vm::heap::Gc;
use perilune_vm::number::Number;
use perilune_vm::object::{Kind, Pending, Tag, Userdata, Value};

use crate::abi::*;
use crate::api::{Api, type_code};
use crate::export::{Out, fallible, infallible};
use crate::function::as_c_function;
use crate::state::State;

const TYPE_NAMES: [&CStr; LUA_NUMTYPES as usize + 1] =
    [c"no value", c"nil", c"boolean", c"userdata", c"number", c"string", c"table", c"function", c"userdata", c"thread"];

infallible!(
    fn lua_type(lua: &mut Api, index: c_int) -> c_int {
        type_code(lua.get(index))
    }

    fn lua_typename(lua: &mut Api, code: c_int) -> *const c_char {
        lua.type_name(code).as_ptr()
    }

    fn lua_isnumber(lua: &mut Api, index: c_int) -> c_int {
        to_float(lua.value(index)).is_some().into()
    }

    fn lua_isinteger(lua: &mut Api, index: c_int) -> c_int {
        (lua.value(index).tag() == Tag::Integer).into()
    }

    fn lua_isstring(lua: &mut Api, index: c_int) -> c_int {
        matches!(lua.value(index).tag(), Tag::String | Tag::Integer | Tag::Float).into()
    }

    fn lua_iscfunction(lua: &mut Api, index: c_int) -> c_int {
        matches!(lua.value(index).tag(), Tag::Builtin | Tag::Native).into()
    }

    fn lua_isuserdata(lua: &mut Api, index: c_int) -> c_int {
        matches!(lua.value(index).tag(), Tag::Userdata | Tag::LightUserdata).into()
    }

    fn lua_toboolean(lua: &mut Api, index: c_int) -> c_int {
        lua.value(index).is_truthy().into()
    }

    fn lua_tonumberx(lua: &mut Api, index: c_int, is_number: *mut c_int) -> lua_Number {
        let float = to_float(lua.value(index));
        is_number.set(float.is_some().into());
        float.unwrap_or(0.0)
    }

    fn lua_tointegerx(lua: &mut Api, index: c_int, is_integer: *mut c_int) -> lua_Integer {
        let integer = to_integer(lua.value(index));
        is_integer.set(integer.is_some().into());
        integer.unwrap_or(0)
    }

    fn lua_tocfunction(lua: &mut Api, index: c_int) -> Option<lua_CFunction> {
        as_c_function(lua.value(index))
    }

    fn lua_touserdata(lua: &mut Api, index: c_int) -> *mut c_void {
        memory_of(lua.value(index))
    }

    fn lua_tothread(lua: &mut Api, index: c_int) -> *mut lua_State {
        lua.value(index).as_thread().map_or(null_mut(), |thread| State::of(lua, thread).as_ptr())
    }

    fn lua_topointer(lua: &mut Api, index: c_int) -> *const c_void {
        lua.value(index).to_pointer().unwrap_or(0) as *const c_void
    }

    fn lua_rawlen(lua: &mut Api, index: c_int) -> usize {
        match lua.value(index).kind() {
            Kind::String(string) => string.bytes().len(),
            Kind::Table(table) => table.border() as usize,
            Kind::Userdata(userdata) => userdata.block().map_or(0, |block| block.len()),
            _ => 0,
        }
    }
);

fallible!(
    fn lua_tolstring(lua: &mut Api, index: c_int, length: *mut usize) -> Result<*const c_char, Pending> {
        lua.text_at(index, length)
    }
);

#[inline(always)]
pub(crate) fn to_float(value: Value) -> Option<f64> {
    #[cold]
    #[inline(never)]
    fn convert(value: Value) -> Option<f64> {
        value.to_number().map(Number::to_float)
    }
    value.as_number().map(Number::to_float).or_else(|| value.as_string().and_then(|_| convert(value)))
}

#[inline(always)]
pub(crate) fn to_integer(value: Value) -> Option<i64> {
    #[cold]
    #[inline(never)]
    fn convert(value: Value) -> Option<i64> {
        value.to_integer()
    }
    value.as_integer().or_else(|| convert(value))
}

/// What `lua_touserdata` gives.
#[inline(always)]
pub(crate) fn memory_of(value: Value) -> *mut c_void {
    /// Rust's data is not C's to read, but it has an address to be told apart by.
    #[cold]
    #[inline(never)]
    fn stand_in(userdata: Gc<Userdata>) -> *mut c_void {
        crate::files::stream_of(userdata).map_or(userdata.address() as *mut c_void, |stream| stream.as_ptr().cast())
    }
    match value.as_userdata() {
        Some(userdata) => userdata.block().map_or_else(|| stand_in(userdata), |block| block.as_ptr().cast()),
        None if value.tag() == Tag::LightUserdata => value.bits() as *mut c_void,
        None => null_mut(),
    }
}

impl Api<'_> {
    pub(crate) fn type_name(&self, code: c_int) -> &'static CStr {
        TYPE_NAMES.get(code.wrapping_add(1) as usize).unwrap_or_else(|| self.misuse("invalid type"))
    }

    /// The string at an index, or null. A number is turned into one in its place, which may collect.
    #[inline(always)]
    pub(crate) fn text_at(&mut self, index: c_int, length: Out<usize>) -> Result<*const c_char, Pending> {
        let Kind::String(string) = self.value(index).kind() else {
            return self.rarely(move |lua| lua.converted_text_at(index, length));
        };
        length.set(string.bytes().len());
        Ok(self.c_text(string))
    }

    fn converted_text_at(&mut self, index: c_int, length: Out<usize>) -> Result<*const c_char, Pending> {
        let value = self.value(index);
        let string = self.objects.coerce_to_string(value);
        length.set(string.map_or(0, |string| string.bytes().len()));
        let Some(string) = string else { return Ok(null()) };
        self.replace(index, string.into());
        self.poll_quietly().map(|()| self.c_text(string))
    }
}
