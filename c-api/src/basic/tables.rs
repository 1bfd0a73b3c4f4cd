//! Reading and writing tables, metatables and user values.

use std::ffi::{c_char, c_int, c_void};

use perilune_vm::heap::Gc;
use perilune_vm::native::Call;
use perilune_vm::object::{Pending, Table, Userdata, Value};
use perilune_vm::runtime::Indexed;

use crate::abi::*;
use crate::api::{Api, type_code};
use crate::export::{fallible, infallible};

infallible!(
    fn lua_rawget(lua: &mut Api, index: c_int) -> c_int {
        let (table, [key]) = (lua.table_at(index), lua.last());
        let value = lua.objects.get(table, key);
        lua.replace(-1, value);
        type_code(Some(value))
    }

    fn lua_rawgeti(lua: &mut Api, index: c_int, key: lua_Integer) -> c_int {
        lua.push_typed(lua.table_at(index).get_integer(key))
    }

    fn lua_rawgetp(lua: &mut Api, index: c_int, key: *const c_void) -> c_int {
        let table = lua.table_at(index);
        let value = lua.objects.get(table, Value::light_userdata(key.addr()));
        lua.push_typed(value)
    }

    fn lua_getmetatable(lua: &mut Api, index: c_int) -> c_int {
        let value = lua.value(index);
        lua.objects.metatable(value).inspect(|&metatable| lua.push(metatable)).is_some().into()
    }

    fn lua_setmetatable(lua: &mut Api, index: c_int) -> c_int {
        let (object, metatable) = (lua.value(index), lua.pop());
        lua.require(metatable.is_nil() || metatable.as_table().is_some(), "table expected");
        lua.objects.set_metatable(object, metatable.as_table());
        1
    }

    fn lua_getiuservalue(lua: &mut Api, index: c_int, number: c_int) -> c_int {
        let value = lua.userdata_at(index).values().get((number as usize).wrapping_sub(1)).map(|slot| slot.get());
        lua.push(value);
        type_code(value)
    }

    fn lua_setiuservalue(lua: &mut Api, index: c_int, number: c_int) -> c_int {
        let (userdata, value, place) = (lua.userdata_at(index), lua.pop(), (number as usize).wrapping_sub(1));
        (place < userdata.values().len()).then(|| lua.objects.set_user_value(userdata, place, value)).is_some().into()
    }
);

fallible!(
    fn lua_gettable(lua: &mut Api, index: c_int) -> Result<c_int, Pending> {
        lua.index_by_last(lua.value(index))
    }

    fn lua_geti(lua: &mut Api, index: c_int, key: lua_Integer) -> Result<c_int, Pending> {
        let object = lua.value(index);
        if let Some(item) = object.as_table().and_then(|table| table.get_item(key)).filter(|item| !item.is_nil()) {
            return Ok(lua.push_typed(item));
        }
        lua.push(key);
        lua.index_by_last(object)
    }

    fn lua_getfield(lua: &mut Api, index: c_int, name: *const c_char) -> Result<c_int, Pending> {
        lua.push_field(lua.value(index), name.bytes())
    }

    fn lua_getglobal(lua: &mut Api, name: *const c_char) -> Result<c_int, Pending> {
        lua.push_field(lua.globals(), name.bytes())
    }

    fn lua_settable(lua: &mut Api, index: c_int) -> Result<(), Pending> {
        let [key, value] = lua.last();
        lua.store(lua.value(index), key, value, false).map(|()| lua.discard(2))
    }

    fn lua_seti(lua: &mut Api, index: c_int, key: lua_Integer) -> Result<(), Pending> {
        let [value] = lua.last();
        lua.store(lua.value(index), key.into(), value, false).map(|()| lua.discard(1))
    }

    fn lua_setfield(lua: &mut Api, index: c_int, name: *const c_char) -> Result<(), Pending> {
        lua.pop_into_field(lua.value(index), name.bytes())
    }

    fn lua_setglobal(lua: &mut Api, name: *const c_char) -> Result<(), Pending> {
        lua.pop_into_field(lua.globals(), name.bytes())
    }

    fn lua_rawset(lua: &mut Api, index: c_int) -> Result<(), Pending> {
        let (table, [key, value]) = (lua.table_at(index), lua.last());
        lua.check_key(key)?;
        lua.store_raw(table, key, value).map(|()| lua.discard(2))
    }

    fn lua_rawseti(lua: &mut Api, index: c_int, key: lua_Integer) -> Result<(), Pending> {
        let (table, [value]) = (lua.table_at(index), lua.last());
        lua.retry_after_collecting(|context| context.objects.try_set_integer(table, key, value))
            .map(|()| lua.discard(1))
    }

    fn lua_rawsetp(lua: &mut Api, index: c_int, key: *const c_void) -> Result<(), Pending> {
        let (table, [value]) = (lua.table_at(index), lua.last());
        lua.store_raw(table, Value::light_userdata(key.expose_provenance()), value).map(|()| lua.discard(1))
    }

    fn lua_next(lua: &mut Api, index: c_int) -> Result<c_int, Pending> {
        let (table, [key]) = (lua.table_at(index), lua.last());
        let entry = lua.objects.try_entry_after(table, key).map_or_else(|| entry_after(lua, table, key), Ok)?;
        let Some((key, value)) = entry else {
            lua.discard(1);
            return Ok(0);
        };
        lua.replace(-1, key);
        lua.push_typed(value);
        Ok(1)
    }
);

#[inline(never)]
fn entry_after(call: &mut Call, table: Gc<Table>, key: Value) -> Result<Option<(Value, Value)>, Pending> {
    let cursor = call.objects.cursor_after(table, key).ok_or_else(|| call.runtime_error("invalid key to 'next'"))?;
    Ok(call.objects.advance_once(table, cursor))
}

/// Where these take an object, a key or a value, the stack or the registry keeps it alive.
impl Api<'_> {
    fn userdata_at(&self, index: c_int) -> Gc<Userdata> {
        self.value(index).as_userdata().unwrap_or_else(|| self.misuse("full userdata expected"))
    }

    /// Replaces the key on top by `object[key]`, and gives the type of that.
    #[inline]
    fn index_by_last(&mut self, object: Value) -> Result<c_int, Pending> {
        let [key] = self.last();
        let value = match self.objects.follow_index(object, key) {
            Indexed::Value(value) => value,
            _ => self.index_nested(object, key)?,
        };
        self.replace(-1, value);
        Ok(type_code(Some(value)))
    }

    #[inline(never)]
    fn index_nested(&mut self, object: Value, key: Value) -> Result<Value, Pending> {
        self.nested(|context| context.index(object, key))
    }

    /// Pushes `object[name]`, and gives its type.
    #[inline]
    pub(crate) fn push_field(&mut self, object: Value, name: &[u8]) -> Result<c_int, Pending> {
        let key = self.new_string(name)?;
        self.push(key);
        self.index_by_last(object)
    }

    /// Pops a value, and assigns it to `object[name]`.
    #[inline]
    pub(crate) fn pop_into_field(&mut self, object: Value, name: &[u8]) -> Result<(), Pending> {
        let ([value], key) = (self.last(), self.new_string(name)?);
        self.push(key);
        // Such a name is mostly spelled out in the module's source, so it gets a field as it would in a script's.
        self.store(object, key.into(), value, key.is_short()).map(|()| self.discard(2))
    }

    #[inline]
    fn store(&mut self, object: Value, key: Value, value: Value, is_named: bool) -> Result<(), Pending> {
        if object.as_table().is_some_and(|table| self.objects.try_assign(table, key, value, is_named)) {
            return Ok(());
        }
        self.store_nested(object, key, value, is_named)
    }

    #[inline(never)]
    fn store_nested(&mut self, object: Value, key: Value, value: Value, is_named: bool) -> Result<(), Pending> {
        self.nested(|context| context.assign_key(object, key, value, is_named).map(|()| Value::NIL)).map(drop)
    }

    #[inline(always)]
    pub(crate) fn store_raw(&mut self, table: Gc<Table>, key: Value, value: Value) -> Result<(), Pending> {
        self.retry_after_collecting(|context| context.objects.try_set(table, key, value))
    }
}
