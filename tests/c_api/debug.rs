use std::mem::MaybeUninit;

use perilune::ffi::*;

use crate::support::{c, check};

#[test]
fn a_call_is_described_and_its_variables_are_changed() {
    let inspect = c!(|state| {
        let mut record = MaybeUninit::uninit();
        let record = record.as_mut_ptr();
        assert_eq!([lua_getstack(state, 99, record), lua_getstack(state, 1, record)], [0, 1]);
        assert_eq!(lua_getinfo(state, c"Slnuf".as_ptr(), record), 1);
        let upvalue = lua_getupvalue(state, -1, 1);
        lua_setupvalue(state, -2, 2);
        lua_pushliteral(state, c"new");
        let local = lua_setlocal(state, record, 1);
        let lua_Debug { name, namewhat, what, source, currentline, nparams, ref short_src, .. } = *record;
        let format = c"%s %s %s %s %s:%d %d %s %s".as_ptr();
        lua_pushfstring(
            state,
            format,
            namewhat,
            name,
            what,
            source,
            short_src.as_ptr(),
            currentline,
            i32::from(nparams),
            local,
            upvalue,
        );
        1
    });
    let script = "
        local first, second = 1, 2
        local function subject(parameter)
            local _, description = first + second, inspect()
            return description, parameter
        end
        local description, parameter = subject('old')
        assert(description == 'local subject Lua =test test:4 1 parameter first' and parameter == 'new' and second == 1)";
    check(&[("inspect", inspect)], script);
}

#[test]
fn a_hook_that_yields_shares_the_processor() {
    unsafe extern "C-unwind" fn pause(state: *mut lua_State, _: *mut lua_Debug) {
        // SAFETY: it follows the manual.
        unsafe { lua_yield(state, 0) };
    }
    let step = c!(|state| {
        let (thread, mut count) = (lua_tothread(state, 1), 0);
        lua_sethook(thread, Some(pause), LUA_MASKCOUNT, 7);
        let status = lua_resume(thread, state, 0, &mut count);
        assert_eq!(count, lua_gettop(thread));
        lua_xmove(thread, state, count);
        if status == LUA_YIELD { count } else { 1 }
    });
    let script = "
        local thread, steps, result = coroutine.create(function()
            local list = {}
            for i = 1, 20 do list[i] = { i .. '' } end
            return list[20][1]
        end), 0
        repeat result, steps = step(thread), steps + 1 collectgarbage() until result
        assert(result == '20' and steps > 10)";
    check(&[("step", step)], script);
}

#[test]
fn a_hook_sees_lines_and_can_end_a_loop() {
    unsafe extern "C-unwind" fn hook(state: *mut lua_State, record: *mut lua_Debug) {
        // SAFETY: it follows the manual.
        unsafe {
            if (*record).event == LUA_HOOKCOUNT {
                lua_sethook(state, None, 0, 0);
                luaL_error(state, c"too long".as_ptr());
            }
            lua_getinfo(state, c"n".as_ptr(), record);
            lua_getglobal(state, c"log".as_ptr());
            lua_pushfstring(state, c"%s:%d ".as_ptr(), (*record).name, (*record).currentline);
            lua_concat(state, 2);
            lua_setglobal(state, c"log".as_ptr());
        }
    }
    let watch = c!(|state| {
        let mask = lua_tointeger(state, 1) as i32;
        lua_sethook(state, Some(hook), mask, 100);
        assert_eq!((lua_gethookmask(state), lua_gethook(state).is_some()), (mask, mask != 0));
        0
    });
    let script = "
        local function traced()
            watch(4)
            local _ = 1
            watch(0)
        end
        log = ''
        traced()
        assert(log == 'traced:4 traced:5 ', log)
        assert(select(2, pcall(function() watch(8) while true do end end)):find('too long'))";
    check(&[("watch", watch)], script);
}
