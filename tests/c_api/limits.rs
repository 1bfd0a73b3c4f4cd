use std::task::Poll;
use std::time::Duration;

use perilune::ffi::*;
use perilune::{Budget, Error, JitMode};

use crate::support::{CALL, PCALL, c, runtime};

#[test]
fn a_deadline_takes_effect_at_the_next_call_or_on_return() {
    let persist = c!(|state| loop {
        lua_pushvalue(state, 1);
        lua_pcall(state, 0, 0, 0);
        lua_settop(state, 1);
    });
    let sleep = c!(|state| {
        std::thread::sleep(Duration::from_millis(lua_tointeger(state, 1) as u64));
        0
    });
    let lua = runtime(&[("persist", persist), ("sleep", sleep), PCALL]);
    lua.set_time_limit(Some(Duration::from_millis(20))).unwrap();
    for script in
        ["persist(function() end)", "persist(error)", "c_pcall(nil, function() while true do end end)", "sleep(500)"]
    {
        assert!(matches!(lua.load(format!("{script} late = true")).exec(), Err(Error::TimedOut)), "{script}");
        assert!(lua.globals().get::<Option<bool>>("late").unwrap().is_none());
    }
}

#[test]
fn userdata_counts_towards_the_limit_and_the_collectors_pace() {
    let churn = c!(|state| {
        for _ in 0..lua_tointeger(state, 2) {
            lua_newuserdatauv(state, lua_tointeger(state, 1) as usize, 0);
            lua_replace(state, 2);
        }
        1
    });
    let lua = runtime(&[("churn", churn), PCALL]);
    lua.load("churn(1 << 20, 2000) churn(500, 1000000)").exec().unwrap();
    assert!(lua.used_memory() < 64 << 20);
    lua.set_memory_limit(8 << 20).unwrap();
    lua.load("churn(1 << 20, 100) assert(select(2, c_pcall(nil, churn, 9 << 20, 1)) == 4)").exec().unwrap();
    for size in [100, 100_000] {
        let hoard = lua.load("local kept = {} for i = 1, math.huge do kept[i] = churn(..., 1) end").call::<()>(size);
        assert!(matches!(hoard, Err(Error::MemoryError(_))));
    }
}

#[test]
fn a_task_is_suspended_only_once_c_has_returned() {
    let lua = runtime(&[CALL]);
    let body = lua.load(
        "local sum = 0 for _ = 1, 20 do c_call(function() for i = 1, 999 do sum = sum + i end end) end return sum",
    );
    let mut task = body.into_function().unwrap().start::<i64>(()).unwrap();
    let slices = (1..100).find(|_| task.resume(Budget::Steps(50)).unwrap() == Poll::Ready(9_990_000));
    assert!(slices.unwrap() > 10);
}

#[test]
fn compiled_code_stays_compiled_around_c() {
    if !JitMode::AVAILABLE.contains(&JitMode::Tiered) {
        return;
    }
    let add = c!(|state| {
        lua_pushinteger(state, luaL_checkinteger(state, 1) + luaL_checkinteger(state, 2));
        1
    });
    let lua = runtime(&[("add", add), CALL]);
    let script = "local sum = 0 for i = 1, 200000 do sum = c_call(add, add(sum, i), 1) end return sum";
    assert_eq!(lua.load(script).eval::<i64>().unwrap(), 20_000_300_000);
    let stats = lua.jit_stats();
    assert!(stats.compiled_functions > 0 && stats.exits.iter().map(|exit| exit.count).sum::<u64>() < 5, "{stats:?}");
}
