//! Deadlines, interrupts, and the grace that cleanup gets after them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use perilune::{Error, Function, Lua};

use crate::{define_guards, in_every_mode, log, runaway_scripts, use_counting_clock};

const SHORT: Duration = Duration::from_millis(20);
const AMPLE: Duration = Duration::from_secs(600);

const ENDLESS: &[&str] = &[
    "while true do end",
    "for _ = 1, math.huge do end",
    "::again:: goto again",
    "local function again() return again() end again()",
    "for _ in function() return 1 end do end",
    "repeat until pcall(function() while true do end end)",
    "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
    "while true do xpcall(error, function() while true do end end) end",
    "table.sort({ 3, 2, 1 }, function() while true do end end)",
    "table.move({}, 1, math.maxinteger - 1, 2)",
    "table.concat(setmetatable({}, { __index = function() return '' end }), '', 1, math.maxinteger)",
    "('a'):rep(300):find(('a-'):rep(30) .. 'b')",
    "while true do load(function() while true do end end) end",
    "local _ <close> = setmetatable({}, { __close = function() while true do end end })",
    "for _ = 1, 1000 do setmetatable({}, { __gc = function() while true do end end }) end collectgarbage()",
    "local function again() local _ <close> = setmetatable({}, { __close = again }) while true do end end again()",
    "debug.sethook(function() debug.sethook() while true do end end, 'l')\nlocal _ = 1",
];

fn assert_all_time_out(lua: &Lua) {
    lua.set_cleanup_grace(SHORT);
    for source in ENDLESS {
        let outcome = lua.with_timeout(SHORT, || lua.load(format!("do end; {source}")).exec());
        assert!(matches!(outcome, Err(Error::TimedOut)), "{source}: {outcome:?}");
        // A slow machine may have ended the script before it collected its own garbage.
        _ = lua.with_timeout(SHORT, || lua.gc_collect());
        assert_eq!(lua.load("1 + 1").eval::<i64>().unwrap(), 2);
    }
}

#[test]
fn no_script_outlasts_a_deadline() {
    in_every_mode(assert_all_time_out);
}

#[test]
fn no_script_outlasts_a_deadline_without_a_timer_thread() {
    in_every_mode(|lua| {
        use_counting_clock(lua);
        assert_all_time_out(lua);
    });
}

#[test]
fn every_runaway_script_is_followed_by_a_call_that_answers() {
    for script in runaway_scripts() {
        in_every_mode(|lua| {
            lua.globals().set("print", lua.create_function(|_, ()| Ok(())).unwrap()).unwrap();
            lua.set_memory_limit(16 << 20).unwrap();
            lua.set_cleanup_grace(SHORT);
            let outcome = lua.with_timeout(SHORT * 5, || lua.load(&script).exec());
            assert!(outcome.is_err() || script.ends_with("deeply-nested-source.lua"), "{}", script.display());
        });
    }
}

#[test]
fn each_call_gets_the_whole_time_limit() {
    in_every_mode(|lua| {
        use_counting_clock(lua);
        lua.set_time_limit(Some(Duration::from_millis(100))).unwrap();
        let spin: Function = lua.load("function(turns) for _ = 1, turns do end end").eval().unwrap();
        (0..50).for_each(|_| spin.call::<()>(5000).unwrap());
        assert!(matches!(spin.call::<()>(i64::MAX), Err(Error::TimedOut)));
        spin.call::<()>(5000).unwrap();
        lua.set_time_limit(None).unwrap();
        spin.call::<()>(100_000).unwrap();
    });
}

#[test]
fn compiling_and_code_without_loops_are_under_the_deadline() {
    in_every_mode(|lua| {
        use_counting_clock(lua);
        let prepare = "long, twin, text = ('x'):rep(99), ('x'):rep(99), ('x = 1 '):rep(500000) keyed = { [long] = 1 }";
        lua.load(prepare).exec().unwrap();
        let straight = ["_ = long == twin ", "_ = long < twin ", "_ = keyed[twin] ", "keyed[twin] = 2 "];
        for source in straight.map(|statement| statement.repeat(20_000)).into_iter().chain(["load(text)".into()]) {
            let function = lua.load(&source).into_function().unwrap();
            let outcome = lua.with_timeout(Duration::from_millis(5), || function.call::<()>(()));
            assert!(matches!(outcome, Err(Error::TimedOut)), "{}: {outcome:?}", &source[..10]);
        }
    });
}

#[test]
fn an_interrupt_cannot_be_caught_by_scripts_or_host_functions() {
    in_every_mode(|lua| {
        let handle = lua.interrupt_handle();
        let stop = lua.create_function(move |_, ()| {
            let handle = handle.clone();
            std::thread::spawn(move || handle.interrupt());
            Ok(())
        });
        let swallow = lua.create_function(|_, body: Function| Ok(body.call::<()>(()).is_ok()));
        let source =
            "local stop, swallow = ... stop() while true do pcall(swallow, function() while true do end end) end";
        assert!(matches!(lua.load(source).call::<()>((stop.unwrap(), swallow.unwrap())), Err(Error::Interrupted)));
    });
}

#[test]
fn a_halt_closes_variables_innermost_first_and_runs_no_message_handler() {
    in_every_mode(|lua| {
        use_counting_clock(lua);
        define_guards(lua);
        let source = "local _ <close> = guard('outer')
            xpcall(coroutine.wrap(function() local _ <close> = guard('inner') while true do end end),
              function() log[#log + 1] = 'handler' end)";
        assert!(matches!(lua.with_timeout(SHORT, || lua.load(source).exec()), Err(Error::TimedOut)));
        assert_eq!(log(lua), "inner: time limit exceeded, outer: time limit exceeded");
    });
}

#[test]
fn closers_share_one_grace_and_the_next_halt_has_a_new_one() {
    in_every_mode(|lua| {
        use_counting_clock(lua);
        let source = "closed = 0
            local slow = setmetatable({}, { __close = function() for _ = 1, 5000 do end closed = closed + 1 end })
            local function nest(depth) local _ <close> = slow while depth == 0 do end nest(depth - 1) end
            nest(100)";
        for _ in 0..2 {
            assert!(matches!(lua.with_timeout(SHORT, || lua.load(source).exec()), Err(Error::TimedOut)));
            assert!((1..20).contains(&lua.globals().get::<i64>("closed").unwrap()));
        }
    });
}

#[test]
fn a_timeout_in_a_host_function_ends_only_its_own_calls() {
    in_every_mode(|lua| {
        use_counting_clock(lua);
        let attempt = lua.create_function(|lua, (milliseconds, body): (u64, Function)| {
            Ok(lua.with_timeout(Duration::from_millis(milliseconds), || body.call::<()>(())).is_ok())
        });
        lua.globals().set("attempt", attempt.unwrap()).unwrap();
        let source = "local spin = function() while true do end end return attempt(5, spin), attempt(5, os.time)";
        assert_eq!(lua.with_timeout(AMPLE, || lua.load(source).eval::<(bool, bool)>()).unwrap(), (false, true));
        let source = "while true do attempt(1e9, function() while true do end end) end";
        assert!(matches!(lua.with_timeout(SHORT, || lua.load(source).exec()), Err(Error::TimedOut)));
    });
}

#[test]
fn dropping_a_runtime_is_bounded_once_the_host_has_limited_it() {
    let ways: [fn(&Lua); 2] =
        [|lua| lua.set_time_limit(Some(SHORT)).unwrap(), |lua| lua.with_timeout(SHORT, || Ok(())).unwrap()];
    for limit in ways {
        let (lua, has_run) = (Lua::new(), Arc::new(AtomicBool::new(false)));
        use_counting_clock(&lua);
        let flag = has_run.clone();
        let note = lua.create_function(move |_, ()| Ok(flag.swap(true, Ordering::Relaxed))).unwrap();
        let source = "first = setmetatable({}, { __gc = ... })
            second = setmetatable({}, { __gc = function() while true do end end })";
        lua.load(source).call::<()>(note).unwrap();
        limit(&lua);
        drop(lua);
        assert!(has_run.load(Ordering::Relaxed), "the finalizer behind the endless one had no grace");
    }
}

#[test]
fn an_interrupt_reaches_native_code_that_calls_a_function_that_calls_nothing() {
    let callers = [
        "table.sort(list, function(a, b) calls = calls + 1 if calls == 100000 then late.now = 1 end return a < b end)",
        "table.move(setmetatable({}, { __index = function() calls = calls + 1 if calls == 100000 then late.now = 1 end \
         end }), 1, 1e6, 1, {})",
    ];
    in_every_mode(|lua| {
        let handle = lua.interrupt_handle();
        let interrupt = lua
            .create_function(move |_, ()| {
                handle.interrupt();
                Ok(())
            })
            .unwrap();
        let source = "late = setmetatable({}, { __newindex = ... })
            list = {} for i = 1, 50000 do list[i] = i * 7919 % 50021 end";
        lua.load(source).call::<()>(interrupt).unwrap();
        for caller in callers {
            let outcome = lua.load(format!("calls = 0 {caller}")).exec();
            assert!(matches!(outcome, Err(Error::Interrupted)), "{caller}: {outcome:?}");
            assert!(lua.globals().get::<usize>("calls").unwrap() < 100_002, "{caller}");
        }
    });
}

#[test]
fn an_interrupt_handle_may_outlive_its_runtime() {
    let handle = perilune::Lua::new().interrupt_handle();
    let next = perilune::Lua::new();
    std::thread::spawn(move || handle.interrupt()).join().unwrap();
    next.load("for i = 1, 10 do end").exec().unwrap();
}
