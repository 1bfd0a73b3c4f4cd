use std::ffi::c_int;

use perilune::ffi::*;

use crate::support::{CALL, PCALL, c, check};

/// Returns the whole stack, the status and the context.
unsafe extern "C-unwind" fn report(state: *mut lua_State, status: c_int, context: lua_KContext) -> c_int {
    // SAFETY: it follows the manual.
    unsafe {
        lua_checkstack(state, 2);
        lua_pushinteger(state, status.into());
        lua_pushinteger(state, context as i64);
        lua_gettop(state)
    }
}

const SHOW: &str = "local function show(...) return table.concat({ ... }, ' ') end ";

#[test]
fn a_yield_goes_on_in_its_continuation() {
    let yield_last = c!(|state| lua_yieldk(state, 1, 77, Some(report)));
    let yield_all = c!(|state| lua_yield(state, lua_gettop(state)));
    let script = "
        local resume = coroutine.wrap(function() return show(yield_last('kept', 'out')), show(yield_all(1, 2)) end)
        assert(resume() == 'out' and show(resume('a', 'b')) == '1 2')
        assert(show(resume('c')) == 'kept a b 1 77 c')
        assert(select(2, pcall(yield_all)) == 'attempt to yield from outside a coroutine')
        assert(select(2, coroutine.resume(coroutine.create(c_call), yield_all)) == 'attempt to yield across a C-call boundary')";
    check(&[("yield_last", yield_last), ("yield_all", yield_all), CALL], &[SHOW, script].concat());
}

#[test]
fn a_continuation_runs_only_if_its_call_has_yielded_or_failed() {
    let call = c!(|state| {
        lua_callk(state, lua_gettop(state) - 2, 2, 5, Some(report));
        report(state, LUA_OK, 0)
    });
    let protect = c!(|state| {
        let status = lua_pcallk(state, 0, LUA_MULTRET, 1, 6, Some(report));
        report(state, status, 0)
    });
    let script = "
        local function busy() for _ = 1, 50 do local _ = {} end return 'a', 'b', 'c' end
        local function pause() coroutine.yield() return busy() end
        local function finish(...)
            local resume = coroutine.wrap(function(f, ...) return { f(...) } end)
            local results = resume(...)
            while not results do results = resume() end
            return show(table.unpack(results, 2))
        end
        assert(finish(call, 'kept', busy) == 'a b 0 0' and finish(call, 'kept', pause) == 'a b 1 5')
        assert(finish(call, 'kept', call, 'inner', pause) == 'inner a 1 5')
        assert(finish(protect, string.upper, busy) == 'a b c 0 0' and finish(protect, string.upper, pause) == 'a b c 1 6')
        assert(finish(protect, string.upper, function() error('early', 0) end) == 'EARLY 2 6')
        assert(finish(protect, string.upper, function() pause() error('late', 0) end) == 'LATE 2 6')
        assert(show(select(2, protect(string.upper, function() error('main', 0) end))) == 'MAIN 2 0')
        assert(finish(pcall, call, 'kept', function() pause() error('through', 0) end) == 'through')";
    check(&[("call", call), ("protect", protect)], &[SHOW, script].concat());
}

#[test]
fn c_resumes_and_closes_a_coroutine() {
    let create = c!(|state| {
        let thread = lua_newthread(state);
        lua_pushvalue(state, 1);
        lua_xmove(state, thread, 1);
        1
    });
    let resume = c!(|state| {
        let (thread, mut count) = (lua_tothread(state, 1), lua_gettop(state) - 1);
        lua_xmove(state, thread, count);
        let status = lua_resume(thread, state, count, &mut count);
        lua_pushinteger(state, status.into());
        lua_xmove(thread, state, if status > LUA_YIELD { 1 } else { count });
        lua_gettop(state) - 1
    });
    let close = c!(|state| {
        let thread = lua_tothread(state, 1);
        luaL_traceback(state, thread, std::ptr::null(), 0);
        lua_pushinteger(state, lua_status(thread).into());
        lua_pushinteger(state, lua_closethread(thread, state).into());
        lua_pushinteger(state, lua_gettop(thread).into());
        4
    });
    let script = "
        local thread = create(function(a, b) return a + coroutine.yield(a, b) + coroutine.yield() end)
        assert(coroutine.status(thread) == 'suspended' and show(resume(thread, 1, 2)) == '1 1 2')
        assert(coroutine.resume(thread, 10) and show(resume(thread, 100)) == '0 111' and coroutine.status(thread) == 'dead')
        assert(show(resume(thread)) == '2 cannot resume dead coroutine')
        assert(select(2, coroutine.resume(create(math.abs), -4)) == 4)
        assert(show(coroutine.wrap(resume)((coroutine.running()))) == '2 cannot resume non-suspended coroutine')
        local closed
        thread = coroutine.create(function(x)
            local _ <close> = setmetatable({}, { __close = function() closed = true end })
            return x.y
        end)
        assert(select(2, resume(thread)):find('attempt to index') and not closed)
        collectgarbage()
        local traceback, before, status, count = close(thread)
        assert(traceback:find('test:11:') and before == 2 and status == 2 and count == 1 and closed)";
    check(&[("create", create), ("resume", resume), ("close", close)], &[SHOW, script].concat());
}

#[test]
fn a_function_is_called_on_the_stack_of_a_coroutine_that_is_not_running() {
    let call_on = c!(|state| {
        let thread = lua_tothread(state, 1);
        let before = lua_gettop(thread);
        lua_xmove(state, thread, 1);
        lua_call(thread, 0, 1);
        lua_xmove(thread, state, 1);
        assert_eq!(lua_gettop(thread), before);
        1
    });
    let script = "
        local main, paused = coroutine.running(), coroutine.create(function() return coroutine.yield() + 1 end)
        coroutine.resume(paused)
        local function deep(depth) if depth == 0 then collectgarbage() return coroutine.running() end return (deep(depth - 1)) end
        local function visit_all(middle)
            local visitor = coroutine.running()
            for _, thread in ipairs { main, middle, paused, coroutine.create(print) } do
                assert(call_on(thread, function() return deep(200) end) == thread)
                assert(call_on(thread, function() return call_on(visitor, function() return deep(9) end) end) == visitor)
                assert(select(2, pcall(call_on, thread, function() error(thread) end)) == thread)
                assert(not pcall(call_on, thread, coroutine.yield))
            end
            coroutine.yield('back')
        end
        assert(coroutine.wrap(function() return coroutine.wrap(visit_all)((coroutine.running())) end)() == 'back')
        assert(select(2, coroutine.resume(paused, 1)) == 2)";
    check(&[("call_on", call_on), PCALL], script);
}

#[test]
fn each_coroutine_has_extra_space_that_starts_as_the_main_ones() {
    let swap = c!(|state| {
        lua_pushinteger(state, lua_getextraspace(state).cast::<i64>().replace(lua_tointeger(state, 1)));
        1
    });
    let script = "
        swap(5)
        assert(coroutine.wrap(function() return swap(6) * 10 + swap(7) end)() == 56 and swap(0) == 5)";
    check(&[("swap", swap)], script);
}
