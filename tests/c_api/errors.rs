use perilune::ffi::*;
use perilune::{Error, Function, Lua, MultiValue};

use crate::support::{CALL, PCALL, THROW, c, check, check_with, runtime};

fn add_host_functions(lua: &Lua) {
    let call =
        lua.create_function(|_, (function, arguments): (Function, MultiValue)| function.call::<MultiValue>(arguments));
    lua.globals().set("rust_call", call.unwrap()).unwrap();
}

#[test]
fn an_error_keeps_its_identity_through_any_nesting() {
    let script = "
        local function script_call(f, ...) return (f(...)) end
        local function wrapped_call(f, ...) return coroutine.wrap(f)(...) end
        local callers, thrown = { c_call, rust_call, script_call, wrapped_call }, {}
        for _, outer in ipairs(callers) do for _, inner in ipairs(callers) do for _, throw in ipairs { c_throw, error } do
            assert(select(2, pcall(outer, inner, c_call, throw, thrown)) == thrown)
            local caught, status = c_pcall(nil, outer, inner, throw, thrown)
            assert(caught == thrown and status == 2 and outer(inner, math.abs, -1) == 1)
        end end end
        assert(select('#', c_pcall(nil, c_throw, nil)) == 2)";
    check_with(&[CALL, PCALL, THROW], add_host_functions, script);
}

#[test]
fn a_hosts_error_comes_back_with_its_type() {
    let lua = runtime(&[CALL]);
    let fail = lua.create_function(|_, ()| Err::<(), _>(Error::external(std::fmt::Error))).unwrap();
    let error = lua.load("c_call(c_call, ...)").call::<()>(fail).unwrap_err();
    assert!(error.downcast_ref::<std::fmt::Error>().is_some());
    assert_eq!(lua.load("return c_call(math.abs, -3)").eval::<i64>().unwrap(), 3);
}

#[test]
fn a_hosts_panic_crosses_c_and_cannot_be_caught() {
    let lua = runtime(&[PCALL]);
    let fail = lua.create_function(|_, ()| -> perilune::Result<()> { std::panic::resume_unwind(Box::new(7)) }).unwrap();
    let run = std::panic::AssertUnwindSafe(|| lua.load("c_pcall(nil, ...) caught = true").call::<()>(fail));
    assert_eq!(std::panic::catch_unwind(run).unwrap_err().downcast_ref(), Some(&7));
    assert!(lua.load("return caught == nil and c_pcall(nil, math.abs, -3) == 3").eval::<bool>().unwrap());
}

#[test]
fn a_message_handler_sees_the_frames_that_threw() {
    let script = "
        local function inner() local secret = 'seen'; c_throw('boom'); return secret end
        local function handler(message)
            return message .. select(2, debug.getlocal(3, 1)) .. debug.traceback('', 2)
        end
        for _, report in ipairs { select(2, xpcall(c_call, handler, c_call, inner)), (c_pcall(handler, c_call, inner)) } do
            assert(report:find(\"^boomseen\\nstack traceback:\\n\\t%[C%]: in function 'c_throw'\\n\\ttest:2:[^\\n]*\\n\\t%[C%]: in function 'c_call'\"), report)
        end
        assert(select(2, c_pcall(error, error)) == 5)";
    check(&[CALL, PCALL, THROW], script);
}

#[test]
fn variables_are_closed_as_an_error_leaves() {
    let script = "
        local function fail()
            local _ <close> = setmetatable({}, { __close = function(_, error) c_throw(error + 1) end })
            error(1)
        end
        assert(c_pcall(nil, c_call, fail) == 2 and select(2, pcall(c_call, fail)) == 2)";
    check(&[CALL, PCALL, THROW], script);
}

#[test]
fn bad_arguments_are_named_as_in_lua() {
    let take = c!(|state| {
        luaL_checkinteger(state, 1);
        luaL_checkstring(state, 2);
        let options = [c"on".as_ptr(), c"off".as_ptr(), std::ptr::null()];
        luaL_checkoption(state, 3, c"off".as_ptr(), options.as_ptr());
        luaL_error(state, c"got %f".as_ptr(), luaL_optnumber(state, 4, 0.5) + luaL_checknumber(state, -1))
    });
    let old = c!(|state| {
        luaL_checkversion_(state, 503.0, LUAL_NUMSIZES);
        0
    });
    let script = r##"
        local function message(...) return select(2, pcall(function(...) take(...) end, ...)) end
        assert(message() == "test:2: bad argument #1 to 'take' (number expected, got no value)")
        assert(message(1.5) == "test:2: bad argument #1 to 'take' (number has no integer representation)")
        assert(message('1', {}) == "test:2: bad argument #2 to 'take' (string expected, got table)")
        assert(message(1, 2, 'up') == "test:2: bad argument #3 to 'take' (invalid option 'up')")
        assert(message(1, 2, 'on') == "test:2: bad argument #-1 to 'take' (number expected, got string)")
        assert(message(1, 2) == 'test:2: got 2.5')
        assert(select(2, pcall(function() ({ take = take }):take() end)):find("calling 'take' on bad self"))
        assert(select(2, pcall(old)):find('built for Lua 5.3'))"##;
    check(&[("take", take), ("old", old)], script);
}

#[test]
fn endless_recursion_through_c_is_an_error() {
    let script = "
        local function recurse() c_call(recurse) end
        assert(select(2, pcall(recurse)):find('C stack overflow'))
        local function protect() local error, status = c_pcall(nil, protect) return status == 2 and 'caught ' .. error or error end
        assert(protect():find('^caught .*C stack overflow'))";
    check(&[CALL, PCALL], script);
}

#[test]
fn raw_code_runs_protected() {
    let lua = Lua::new();
    // SAFETY: it follows the manual.
    let failed = unsafe { lua.exec_raw::<()>("no table", |state| lua_len(state, lua_gettop(state) + 1)) };
    assert!(failed.unwrap_err().to_string().contains("attempt to get length of a nil value"));
    // SAFETY: as above.
    let sum = unsafe { lua.exec_raw::<i64>((3, 4), |state| lua_arith(state, LUA_OPADD)) };
    assert_eq!(sum.unwrap(), 7);
}

/// Runs one test of this program again in a process of its own, and gives what that said as it aborted.
fn last_words(test: &str, misbehave: impl FnOnce()) -> String {
    use std::os::unix::process::ExitStatusExt;
    if std::env::var_os("MISBEHAVE").is_some() {
        misbehave();
        std::process::exit(0);
    }
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    let output = command.args(["--exact", "--nocapture", test]).env("MISBEHAVE", "1").output().unwrap();
    assert_eq!(output.status.signal(), Some(6));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn an_error_with_nothing_to_catch_it_is_a_panic() {
    // SAFETY: it follows the manual.
    let misbehave = || _ = unsafe { luaL_error(luaL_newstate(), c"lost".as_ptr()) };
    let said = last_words("errors::an_error_with_nothing_to_catch_it_is_a_panic", misbehave);
    assert!(said.contains("PANIC: unprotected error in call to Lua API (lost)"), "{said}");
}

#[cfg(debug_assertions)]
#[test]
fn a_checked_build_catches_a_push_without_room() {
    let overflow = c!(|state| {
        (0..=LUA_MINSTACK).for_each(|_| lua_pushnil(state));
        0
    });
    let misbehave = || runtime(&[("overflow", overflow)]).load("overflow(1, 2)").exec().unwrap();
    let said = last_words("errors::a_checked_build_catches_a_push_without_room", misbehave);
    assert!(said.contains("misuse of Lua's C API in lua_pushnil: stack overflow"), "{said}");
}

#[cfg(debug_assertions)]
#[test]
fn a_checked_build_catches_an_index_below_the_stack() {
    let misbehave = || runtime(&[("read", c!(|state| lua_toboolean(state, -2)))]).load("read(1)").exec().unwrap();
    let said = last_words("errors::a_checked_build_catches_an_index_below_the_stack", misbehave);
    assert!(said.contains("misuse of Lua's C API in lua_toboolean: invalid index"), "{said}");
}
