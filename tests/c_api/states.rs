use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;

use perilune::ffi::*;

use crate::support::{THROW, c, check, text};

#[test]
fn states_are_made_used_and_closed_on_any_thread() {
    unsafe extern "C-unwind" fn warn(log: *mut c_void, piece: *const c_char, _continues: c_int) {
        // SAFETY: the data is the test's string.
        unsafe { (*log.cast::<String>()).push_str(&text(piece)) };
    }
    // SAFETY: it follows the manual.
    let run = |number: i64| unsafe {
        let (state, mut log) = (luaL_newstate(), String::new());
        luaL_openlibs(state);
        lua_setwarnf(state, Some(warn), (&raw mut log).cast());
        lua_register(state, c"throw".as_ptr(), THROW.1);
        let script = c"kept = setmetatable({}, { __gc = function() warn('closed') end })
            local sum = 0 for i = 1, 10000 do sum = sum + select(2, pcall(throw, ...)) end return sum";
        luaL_loadstring(state, script.as_ptr());
        lua_pushinteger(state, number);
        assert_eq!(
            (lua_pcall(state, 1, 1, 0), lua_gettop(state), lua_tointeger(state, 1)),
            (LUA_OK, 1, number * 10000)
        );
        let address = state.expose_provenance();
        std::thread::spawn(move || lua_close(std::ptr::with_exposed_provenance_mut(address))).join().unwrap();
        assert_eq!(log, "closed");
    };
    std::thread::scope(|scope| (1..=4).for_each(|number| _ = scope.spawn(move || run(number))));
}

#[test]
fn a_function_has_a_state_of_its_own_with_only_the_libraries_that_it_opens() {
    let evaluate = c!(|state| {
        let own = luaL_newstate();
        luaL_requiref(own, LUA_GNAME, luaopen_base, 1);
        luaL_requiref(own, c"text".as_ptr(), luaopen_string, 1);
        luaL_dostring(own, lua_tostring(state, 1));
        lua_pushstring(state, lua_tostring(own, -1));
        lua_close(own);
        1
    });
    let script = "
        assert(evaluate 'return text.upper(tostring(string) .. tostring(io) .. tostring(evaluate))' == 'NILNILNIL')
        assert(evaluate 'error(\"inside\", 0)' == 'inside')";
    check(&[("evaluate", evaluate)], script);
}

#[test]
fn the_main_coroutine_of_a_new_state_can_be_resumed() {
    // SAFETY: it follows the manual.
    unsafe {
        let (state, mut count) = (luaL_newstate(), 0);
        luaL_openlibs(state);
        luaL_loadstring(state, c"collectgarbage() return coroutine.yield(...) * 2".as_ptr());
        lua_pushinteger(state, 20);
        assert_eq!((lua_resume(state, null_mut(), 1, &mut count), count, lua_tointeger(state, -1)), (LUA_YIELD, 1, 20));
        lua_gc(state, LUA_GCCOLLECT);
        assert_eq!((lua_resume(state, null_mut(), 1, &mut count), count, lua_tointeger(state, -1)), (LUA_OK, 1, 40));
        assert_eq!((luaL_dostring(state, c"return 1".as_ptr()), lua_gettop(state), lua_pushthread(state)), (0, 2, 1));
        lua_close(state);
    }
}

#[test]
fn the_collector_is_controlled_by_numbers() {
    // SAFETY: it follows the manual.
    unsafe {
        let state = luaL_newstate();
        assert_eq!([lua_gc(state, LUA_GCSTOP), lua_gc(state, LUA_GCISRUNNING)], [0, 0]);
        lua_gc(state, LUA_GCINC, 150, 0, 0);
        assert_eq!([lua_gc(state, LUA_GCSETPAUSE, 300), lua_gc(state, LUA_GCGEN, 0, 0)], [150, LUA_GCINC]);
        lua_newuserdata(state, 1 << 20);
        assert!(lua_gc(state, LUA_GCCOUNT) >= 1024);
        lua_settop(state, 0);
        assert!(lua_gc(state, LUA_GCCOLLECT) == 0 && lua_gc(state, LUA_GCCOUNT) < 1024);
        lua_close(state);
    }
}
