//! References: integer keys of a table that are handed out and taken back.
//!
//! The free ones form a list through the table, so its sequence never has a hole. The head is under [`FREE_LIST`].

use std::ffi::c_int;

use perilune_vm::object::Pending;

use crate::abi::*;
use crate::api::Api;
use crate::export::fallible;

/// The first key that the registry does not need itself.
const FREE_LIST: lua_Integer = LUA_RIDX_LAST + 1;

fallible!(
    fn luaL_ref(lua: &mut Api, index: c_int) -> Result<c_int, Pending> {
        let (table, [value]) = (lua.table_at(index), lua.last());
        if value.is_nil() {
            lua.discard(1);
            return Ok(LUA_REFNIL);
        }
        let first_free = table.get_integer(FREE_LIST).as_integer().unwrap_or(0);
        let next_free = if first_free == 0 { 0.into() } else { table.get_integer(first_free) };
        lua.store_raw(table, FREE_LIST.into(), next_free)?;
        let key = if first_free == 0 { table.border() + 1 } else { first_free };
        lua.store_raw(table, key.into(), value)?;
        lua.discard(1);
        Ok(key as c_int)
    }

    fn luaL_unref(lua: &mut Api, index: c_int, key: c_int) -> Result<(), Pending> {
        if key < 0 {
            return Ok(());
        }
        let (table, key) = (lua.table_at(index), i64::from(key).into());
        lua.store_raw(table, key, table.get_integer(FREE_LIST))?;
        lua.store_raw(table, FREE_LIST.into(), key)
    }
);
