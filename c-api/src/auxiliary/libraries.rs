//! Loading chunks, making libraries, and opening the standard ones.

use std::ffi::{c_char, c_int};

use perilune_vm::object::{Pending, Value};
use perilune_vm::stdlib::LIBRARIES;
use perilune_vm::stdlib::base::compile_file;

use crate::abi::*;
use crate::api::Api;
use crate::basic::chunks::mode_of;
use crate::export::{Argument, Text, fallible};

const LOADED: &str = "_LOADED";

/// A [`luaL_Reg`] as C may fill it in.
#[repr(C)]
struct Registration {
    name: *const c_char,
    function: Option<lua_CFunction>,
}

fallible!(
    fn luaL_loadbufferx(
        lua: &mut Api,
        text: *const c_char,
        length: usize,
        name: *const c_char,
        mode: *const c_char,
    ) -> Result<c_int, Pending> {
        lua.load_with(|lua| lua.compile(text.prefix(length), name, mode))
    }

    fn luaL_loadstring(lua: &mut Api, text: *const c_char) -> Result<c_int, Pending> {
        lua.load_with(|lua| lua.compile(text.bytes(), text, Text::NULL))
    }

    fn luaL_loadfilex(lua: &mut Api, path: *const c_char, mode: *const c_char) -> Result<c_int, Pending> {
        lua.load_with(|lua| compile_file(lua, path.optional(), mode_of(&mode)))
    }

    fn luaL_setfuncs(lua: &mut Api, list: *const luaL_Reg, upvalues: c_int) -> Result<(), Pending> {
        let (library, first) = (lua.arg(lua.place_of_last(upvalues + 1) + 1), lua.place_of_last(upvalues));
        // SAFETY: the list is read only up to the entry without a name.
        let entries = (0..).map(|place| unsafe { list.cast::<Registration>().add(place).read() });
        for Registration { name, function } in entries.take_while(|entry| !entry.name.is_null()) {
            let function = function.map_or(Value::FALSE, |function| lua.new_closure(function, first));
            lua.push_new(function)?;
            // SAFETY: the name is a C string.
            lua.pop_into_field(library, unsafe { name.trust() }.bytes())?;
        }
        lua.discard(upvalues);
        Ok(())
    }

    fn luaL_getsubtable(lua: &mut Api, index: c_int, name: *const c_char) -> Result<c_int, Pending> {
        let object = lua.value(index);
        if lua.push_field(object, name.bytes())? == LUA_TTABLE {
            return Ok(1);
        }
        let table = lua.objects.new_table(0, 0).into();
        lua.replace(-1, table);
        lua.push_new(table)?;
        lua.pop_into_field(object, name.bytes()).map(|()| 0)
    }

    fn luaL_requiref(lua: &mut Api, name: *const c_char, open: lua_CFunction, is_global: c_int) -> Result<(), Pending> {
        let (name, loaded) = (name.bytes(), lua.registry_table(LOADED)?.into());
        lua.push(loaded);
        lua.push_field(loaded, name)?;
        if !lua.value(-1).is_truthy() {
            lua.discard(1);
            let (argument, open) = (lua.new_string(name)?, lua.new_closure(open, lua.count()));
            lua.push_result_of(open, argument.into())?;
            lua.copy_into_field(loaded, name)?;
        }
        lua.remove(lua.count() - 2, 1);
        if is_global != 0 { lua.copy_into_field(lua.globals(), name) } else { Ok(()) }
    }

    fn luaL_openlibs(lua: &mut Api) -> Result<(), Pending> {
        for (name, open) in LIBRARIES {
            let loaded = lua.registry_table(LOADED)?;
            if !lua.objects.get_named(loaded, name).is_truthy() {
                open(lua)?;
            }
        }
        Ok(())
    }
);

macro_rules! openers {
    ($($function:ident $name:literal;)*) => {$(
        fallible!(
            fn $function(lua: &mut Api) -> Result<c_int, Pending> {
                lua.push_library($name).map(|()| 1)
            }
        );
    )*};
}

openers! {
    luaopen_base "_G";
    luaopen_package "package";
    luaopen_coroutine "coroutine";
    luaopen_table "table";
    luaopen_io "io";
    luaopen_os "os";
    luaopen_string "string";
    luaopen_math "math";
    luaopen_utf8 "utf8";
    luaopen_debug "debug";
}

impl Api<'_> {
    fn copy_into_field(&mut self, object: Value, name: &[u8]) -> Result<(), Pending> {
        let [value] = self.last();
        self.push(value);
        self.pop_into_field(object, name)
    }

    /// Makes a standard library. The vm also registers it, which is for the caller to do here, so that is undone.
    fn push_library(&mut self, name: &str) -> Result<(), Pending> {
        let (_, open) = LIBRARIES.iter().find(|library| library.0 == name).expect("it is a standard library");
        let (loaded, globals) = (self.registry_table(LOADED)?, self.objects.globals());
        // Opening a library never collects.
        let [was_loaded, was_global] = [loaded, globals].map(|table| self.objects.get_named(table, name));
        open(self)?;
        let library = self.objects.get_named(loaded, name);
        self.push(library);
        self.set_named(loaded, name, was_loaded)?;
        if name == "_G" { Ok(()) } else { self.set_named(globals, name, was_global) }
    }
}
