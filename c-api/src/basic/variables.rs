//! The locals of calls in progress, and the upvalues of functions.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null;

use perilune_vm::exec::Local;
use perilune_vm::object::Value;
use perilune_vm::stdlib::debug::{find_upvalue, parameter_name, set_upvalue, upvalue_name};

use crate::abi::*;
use crate::api::Api;
use crate::export::infallible;

infallible!(
    fn lua_getlocal(lua: &mut Api, record: *const lua_Debug, number: c_int) -> *const c_char {
        let texts = &lua.global().texts;
        let Some(record) = record else {
            let [function] = lua.last();
            return parameter_name(function, place(number)).map_or(null(), |name| texts.name(&name));
        };
        let Some(local) = lua.local(record, number) else { return null() };
        lua.push(local.value);
        texts.name(&local.name)
    }

    fn lua_setlocal(lua: &mut Api, record: *const lua_Debug, number: c_int) -> *const c_char {
        let Some(local) = record.and_then(|record| lua.local(record, number)) else { return null() };
        let value = lua.pop();
        lua.set_local(&local, value);
        lua.global().texts.name(&local.name)
    }

    fn lua_getupvalue(lua: &mut Api, index: c_int, number: c_int) -> *const c_char {
        let upvalue = (lua.value(index), place(number));
        let Some((_, value)) = find_upvalue(upvalue) else { return null() };
        lua.push(value);
        lua.global().texts.name(&upvalue_name(upvalue))
    }

    fn lua_setupvalue(lua: &mut Api, index: c_int, number: c_int) -> *const c_char {
        let (upvalue, [value]) = ((lua.value(index), place(number)), lua.last());
        if !set_upvalue(lua, upvalue, value) {
            return null();
        }
        lua.discard(1);
        lua.global().texts.name(&upvalue_name(upvalue))
    }

    fn lua_upvalueid(lua: &mut Api, index: c_int, number: c_int) -> *mut c_void {
        find_upvalue((lua.value(index), place(number))).map_or(0, |(address, _)| address) as *mut c_void
    }

    fn lua_upvaluejoin(lua: &mut Api, target: c_int, target_number: c_int, source: c_int, source_number: c_int) {
        let with_upvalue = |function: Value, number| {
            let closure = function.as_closure().filter(|closure| place(number) < closure.cells().len());
            closure.unwrap_or_else(|| lua.misuse("invalid upvalue index"))
        };
        let (target, source) =
            (with_upvalue(lua.value(target), target_number), with_upvalue(lua.value(source), source_number));
        lua.objects.join_upvalue(target, place(target_number), source.cells()[place(source_number)].get());
    }
);

/// The place of what C counts from 1. Less than that lies past every end.
fn place(number: c_int) -> usize {
    (number as usize).wrapping_sub(1)
}

impl Api<'_> {
    fn local(&mut self, record: &lua_Debug, number: c_int) -> Option<Local> {
        let (thread, level) = (self.state.thread, self.level_of(record.call));
        let activation = self.interpreted_activation(thread, level)?;
        self.stack.local(thread, activation, number.into())
    }
}
